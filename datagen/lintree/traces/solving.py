"""`solve`: the whole tree of a search, for looking at single problems from Python."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.search.loop import ENDINGS
from datagen.lintree.search.run import SteppedSearch, run_in_lockstep
from datagen.lintree.search.scorer_config import ScorerChoice, parse_scorer, refuse_unused_options
from datagen.lintree.search.scorers import Step
from datagen.lintree.search.settings import SearchSettings
from datagen.lintree.search.tree import DROPPED, EVENT
from datagen.lintree.traces.render import render
from datagen.lintree.traces.texts import Text, given_text
from datagen_formats.chunking import chunks
from datagen_formats.kernel import Records
from datagen_formats.lintree.schema import FORMATS
from datagen_formats.ragged import Ragged, offsets_of


class Candidate(Struct, frozen=True, gc=False):
    """A step that the search considered, with the parts of its score."""

    step: Step
    parent: int
    sid: int | None
    """None if it was never made."""
    value: float
    log_prob: float | None
    """None where the strategy has no use for one and the scorer gave none."""
    dropped: bool
    """Whether the scorer pruned it, or A* found a cheaper path to its state."""
    visits: int
    """By MCTS."""


@dataclass(frozen=True)
class _FinishedTree:
    """What is kept of a finished search. Its records become objects only when they are asked for."""

    problem: Problem
    nodes: Records
    states: bytes

    def candidates(self) -> tuple[Candidate, ...]:
        width, sids = len(self.problem.start), self.nodes["sid"].tolist()
        states = [self.states[at : at + width] for at in range(0, len(self.states), width)]
        fields = self.nodes[["parent", "action", "depth", "sid", "value", "policy", "visits"]].tolist()
        return tuple(
            Candidate(
                Step(self.problem, states[parent], action, state, depth),
                sids[parent],
                sid if sid >= 0 else None,
                value,
                None if math.isnan(policy) else policy,
                sid == DROPPED,
                visits,
            )
            for state, (parent, action, depth, sid, value, policy, visits) in zip(states[1:], fields[1:], strict=True)
        )

    def events(self) -> Records:
        """One for each expansion."""
        sids = self.nodes["sid"]
        expanded = self.nodes[sids > 0]
        events = np.empty(len(expanded), EVENT)
        events["parent"][expanded["sid"] - 1], events["action"][expanded["sid"] - 1] = (
            sids[expanded["parent"]],
            expanded["action"],
        )
        return events


@dataclass(frozen=True)
class Solution:
    ending: str
    """`solved`, `exhausted`, `over_budget`, `pruned`, or `invalid` if it ran out for lack of a scorer's verdicts."""
    explicit: str | None
    implicit: str | None
    plans: tuple[tuple[str, ...], ...]
    """One for each goal reached."""
    expansions: int
    calls: int
    tokens: int
    illegal: int
    seconds: float
    _tree: _FinishedTree = field(repr=False, compare=False)

    @cached_property
    def candidates(self) -> tuple[Candidate, ...]:
        """Every step that was scored, in the order in which it came up."""
        return self._tree.candidates()

    def unfinished(self, format: str) -> str:
        """The lines of a search's expansions in this format, without `GOAL_REACHED` and a plan."""
        return _texts(self._tree.problem, self._tree.events())[format].rpartition("GOAL_REACHED")[0]


def solve(prompt: Text, *, search: str = "best-first", scorer: ScorerChoice = "rule", **options: Any) -> Solution:
    """Search one problem. `options` are those of `make_traces`, and `seed`, `temperature` and `candidates`."""
    return solve_many([prompt], search=search, scorer=scorer, **options)[0]


def solve_many(
    prompts: Iterable[Text], *, search: str = "best-first", scorer: ScorerChoice = "rule", **options: Any
) -> list[Solution]:
    """Search the problems side by side, so that the scorer gets the steps of all of them in each batch."""
    options = {"strategy": search, **options}
    settings = SearchSettings.pop(options)
    choice = parse_scorer(scorer, options)
    refuse_unused_options(settings, [settings.strategy], [choice], options)
    solutions: list[Solution] = []
    with choice.start() as ready:
        # A tree takes far more memory than its solution, and the kernel's own scorers gain nothing from company.
        for group in [prompts] if callable(ready) else chunks(prompts, 1):
            searches = [SteppedSearch(Problem.parse(given_text(prompt)), settings, ready) for prompt in group]
            run_in_lockstep(searches, ready)
            solutions += map(solution_of, searches)
    return solutions


def _texts(problem: Problem, events: Records) -> dict[str, str]:
    rendered = next(render(problem.puzzle, Ragged.of([problem.packed]), Ragged(events, offsets_of([len(events)]))))
    return {name: column[0].as_py() for name, column in rendered.completions.items()}


def solution_of(search: SteppedSearch) -> Solution:
    problem, nodes = search.problem, search.tree.nodes[: search.tree.counters["nodes"]]
    kept = _FinishedTree(problem, nodes.copy(), search.tree.states[: len(nodes) * len(problem.start)].tobytes())

    def plan_to(node: int) -> tuple[str, ...]:
        actions = []
        while node:
            actions.append(problem.show_action(int(nodes["action"][node])))
            node = int(nodes["parent"][node])
        return tuple(reversed(actions))

    expanded = search.tree.expanded[: search.tree.counters["expanded"]].tolist()
    plans = tuple(plan_to(node) for node in expanded if nodes["heuristic"][node] == 0)
    texts: Mapping[str, Any] = _texts(problem, search.events) if plans else dict.fromkeys(FORMATS)
    costs = {name: search.outcome[name].item() for name in ("expansions", "calls", "tokens", "illegal", "seconds")}
    return Solution(ENDINGS[search.outcome["ending"]], plans=plans, _tree=kept, **texts, **costs)
