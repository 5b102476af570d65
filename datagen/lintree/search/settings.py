"""How to search, and at what cost at most."""

from dataclasses import dataclass
from typing import Annotated

from datagen.runtime.options import Options, at_least, flag
from datagen_formats.errors import UsageError

STRATEGIES = ("best-first", "breadth-first", "depth-first", "astar", "beam", "mcts")
MAX_EXPANSIONS = 1_000_000
SOLVER_STATES, MAX_SOLVER_STATES = 170_000, 10_000_000


@dataclass(frozen=True, kw_only=True)
class SearchOptions(Options):
    max_expansions: Annotated[int, "Give up on a problem after this many expansions."] = 350
    max_depth: Annotated[int | None, "Make no node more actions than this from the start."] = None
    beam_width: Annotated[int, "Beam: the nodes kept at each depth."] = 4
    policy_weight: Annotated[float, "Beam: the weight λ of the path's log-probability; the value has 1 − λ."] = 0.0
    cost_weight: Annotated[float, "Beam: the cost μ of each action on the path."] = 0.0
    exploration: Annotated[float, "MCTS: the constant c of PUCT."] = 1.0
    max_scorer_calls: Annotated[int | None, "Give up on a problem once a model scorer has had this many calls."] = None
    max_scorer_tokens: Annotated[int | None, "The same for its tokens."] = None
    max_scorer_seconds: Annotated[float | None, "The same for its time. Rows then depend on the machine."] = None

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
    strategy: str = "best-first"
    seed: int = 0
    temperature: float = 0.0
    """Above zero, each expansion is drawn from the softmax of the ranking instead of being its best."""
    candidates: int = 1
    """The goals to reach before stopping. The trace still ends at the first."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strategy not in STRATEGIES:
            raise UsageError(f"there is no search {self.strategy!r}; use {', '.join(STRATEGIES)}")
