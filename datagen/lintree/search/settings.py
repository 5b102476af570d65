"""The settings of a search: its strategy, the strategy's parameters, and its budgets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from datagen.runtime.options import Options, at_least, flag
from datagen_formats.errors import UsageError

STRATEGIES = ("best-first", "breadth-first", "depth-first", "astar", "beam", "mcts")
MAX_EXPANSIONS = 1_000_000
SOLVER_STATES, MAX_SOLVER_STATES = 170_000, 10_000_000


@dataclass(frozen=True, kw_only=True)
class SearchOptions(Options):
    """The options that `datagen traces` and `datagen compare` share. Each field is a keyword and a flag."""

    max_expansions: Annotated[int, "Give up on a problem after this many expansions."] = 350
    max_depth: Annotated[int | None, "Expand no node that is more than this many actions from the start."] = None
    beam_width: Annotated[int, "Beam: the nodes kept at each depth."] = 4
    policy_weight: Annotated[float, "Beam: the weight λ of the path's log-probability; the value has 1 − λ."] = 0.0
    cost_weight: Annotated[float, "Beam: the cost μ of each action on the path."] = 0.0
    exploration: Annotated[float, "MCTS: the constant c of PUCT."] = 1.0
    max_scorer_calls: Annotated[int | None, "Give up on a problem once a model scorer has had this many calls."] = None
    max_scorer_tokens: Annotated[int | None, "Give up on a problem once a model scorer has used this many tokens."] = (
        None
    )
    max_scorer_seconds: Annotated[
        float | None, "Give up on a problem after this many seconds of scoring. Rows then depend on the machine."
    ] = None

    def __post_init__(self) -> None:
        at_least(
            0,
            **{name: value for name, value in vars(self).items() if isinstance(value, int | float) and name != "seed"},
        )
        for name in ("max_expansions", "max_depth", "beam_width", "candidates"):
            if (value := getattr(self, name, None)) is not None and not 1 <= value <= MAX_EXPANSIONS:
                raise UsageError(f"{flag(name)} {value} is out of range; use 1 to {MAX_EXPANSIONS:,}")
        if self.policy_weight > 1:
            raise UsageError(f"--policy-weight {self.policy_weight} is out of range; use 0 to 1")


@dataclass(frozen=True, kw_only=True)
class SearchSettings(SearchOptions):
    """Everything that decides how one search runs, apart from its scorer."""

    strategy: str = "best-first"
    seed: int = 0
    temperature: float = 0.0
    """Above zero, the next node is drawn from the softmax of the frontier's ranking instead of being the best one."""
    candidates: int = 1
    """The number of goals to reach before stopping. The trace still ends at the first goal."""
    keep_failed: bool = False
    """Whether the events of a search that reached no goal are recorded too."""

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any], strategy: str = "best-first") -> Self:
        """Build the settings from the arguments of a function in which `temperature` is meant for a scorer's server."""
        return cls.take({**arguments, "strategy": strategy, "temperature": 0.0})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strategy not in STRATEGIES:
            raise UsageError(f"there is no search {self.strategy!r}; use {', '.join(STRATEGIES)}")
