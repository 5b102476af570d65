"""The options that choose which searches become rows: bounds on difficulty, several samples, and failed searches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from datagen.lintree.search.settings import MAX_SOLVER_STATES, SOLVER_STATES
from datagen.runtime.options import Options, at_least, flag, range_text, read_range, refuse_unused
from datagen_formats.errors import UsageError

MAX_SAMPLES = 1024


def label_budget(labels: bool, solver_states: int) -> int | None:
    """Check the options for labels. Return the most states that one label may take, or None if there are no labels."""
    if not labels and solver_states != SOLVER_STATES:
        refuse_unused("without --labels", {"solver_states": solver_states})
    if not 1 <= solver_states <= MAX_SOLVER_STATES:
        raise UsageError(f"--solver-states {solver_states} is out of range; use 1 to {MAX_SOLVER_STATES:,}")
    return solver_states if labels else None


@dataclass(frozen=True, kw_only=True)
class RowOptions(Options):
    """Which searches become rows. Each field is a keyword of `make_traces` and `stream_traces`, and a flag."""

    min_expansions: Annotated[int, "Keep only traces with at least this many expansions."] = 0
    min_backtracks: Annotated[int, "Keep only traces that go back to an earlier node at least this often."] = 0
    plan_length: Annotated[int | str | None, "Keep only plans of this many actions, such as 12 or 10-20."] = None
    samples: Annotated[int | None, "Up to this many different traces of each problem; by default one a --search."] = (
        None
    )
    search_temperature: Annotated[float, "Above 0, draw each expansion from the softmax of the frontier's ranking."] = (
        0.0
    )
    keep_failed: Annotated[bool, "Keep the searches that reach no goal, as rows that end in NO_PLAN."] = False

    def __post_init__(self) -> None:
        at_least(0, **self.changed("min_expansions", "min_backtracks", "search_temperature"))
        if self.samples is not None and not 1 <= self.samples <= MAX_SAMPLES:
            raise UsageError(f"--samples {self.samples} is out of range; use 1 to {MAX_SAMPLES:,}")
        if self.plan_length is not None:
            object.__setattr__(self, "plan_length", range_text(read_range("plan_length", self.plan_length)))

    @property
    def plan_lengths(self) -> range:
        return range(2**31) if self.plan_length is None else read_range("plan_length", self.plan_length)

    def check_against(self, strategies: Sequence[str], max_expansions: int, has_random_scorer: bool) -> None:
        """Refuse bounds that no search within the budget could meet, and samples that could only repeat."""
        if not self.plan_lengths[-1]:
            raise UsageError("--plan-length 0 leaves no problem to solve; use 1 or more")
        least = {"min_expansions": self.min_expansions, "min_backtracks": self.min_backtracks}
        for name, value in (least | {"plan_length": self.plan_lengths[0]}).items():
            if value > max_expansions:
                raise UsageError(
                    f"{flag(name)} {getattr(self, name)} needs more than --max-expansions {max_expansions}; raise that"
                )
        if set(strategies) == {"mcts"}:
            refuse_unused("with --search mcts, which ranks no frontier", self.changed("search_temperature"))
        samples = self.samples or len(strategies)
        if samples < len(strategies):
            raise UsageError(f"--samples {samples} leaves a --search out; use {len(strategies)} or more")
        if samples > len(set(strategies)) and not (self.search_temperature or has_random_scorer):
            raise UsageError(
                f"{samples} samples of a problem would repeat one search; add --search-temperature 1, "
                "or give a different --search for each sample"
            )
