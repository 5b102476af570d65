"""Runs the search loop over many problems: inside one kernel, or in lockstep so that a Python scorer gets batches."""

import math
import time
from collections.abc import Sequence
from typing import Literal

import numpy as np

from datagen.lintree.puzzles.problem import Problem, as_array
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.rules import unpack
from datagen.lintree.search.loop import (
    FULL,
    OVER_BUDGET,
    RUNNING,
    SOLVED,
    advance,
    advance_to_end,
    run_search,
    start_search,
)
from datagen.lintree.search.scorers import Oracle, Score, Scorer, Step
from datagen.lintree.search.settings import SearchSettings
from datagen.lintree.search.tree import EVENT, OUTCOME, SearchRecords, SearchTree, enlarged, new_tree, record_outcome
from datagen_formats.errors import DatagenError
from datagen_formats.kernel import Record, Records, kernel
from datagen_formats.ragged import Ragged, offsets_of, row_of

AnyScorer = Literal["rule", "random"] | Scorer
"""A scorer that is ready for use: the name of one of the two compiled scorers, or a Python function."""

SEARCHES_PER_BATCH = 64
"""The number of searches whose steps reach a Python scorer in one batch."""


def search_all(
    puzzle: Puzzle, problems: Ragged, settings: SearchSettings, scorer: AnyScorer, exact_costs: bool = False
) -> SearchRecords:
    """Search each packed problem, and return the outcomes and the events.

    Without `exact_costs` the search may add children lazily. It is then quicker and gives the same traces, but it
    undercounts the steps scored.
    """
    if callable(scorer):
        # The oracle holds the state graph of one problem at a time, so it gets one search at a time.
        group = 1 if isinstance(scorer, Oracle) else SEARCHES_PER_BATCH
        outcomes, events = np.zeros(problems.rows, OUTCOME), [np.empty(0, EVENT)]
        for first in range(0, problems.rows, group):
            rows = range(first, min(first + group, problems.rows))
            searches = [SteppedSearch(Problem(puzzle, problems.row(row).tobytes()), settings, scorer) for row in rows]
            run_in_lockstep(searches, scorer)
            outcomes[first : rows.stop] = [search.outcome for search in searches]
            events += [search.events for search in searches]
        return SearchRecords(outcomes, Ragged(np.concatenate(events), offsets_of([len(own) for own in events[1:]])))

    tree, outcomes = (
        new_tree(settings, scorer == "random", scorer == "rule" and not exact_costs),
        np.zeros(problems.rows, OUTCOME),
    )
    out = Ragged.empty(problems.rows, 128 * problems.rows, EVENT)
    done = 0
    while (done := _search_from(tree, puzzle.rules, problems, done, outcomes, out)) < problems.rows:
        if outcomes[done]["ending"] == FULL:
            tree = enlarged(tree)
        else:
            out = Ragged(np.resize(out.data, 2 * len(out.data) + len(tree.nodes)), out.offsets)
    return SearchRecords(outcomes, out)


@kernel
def _search_from(tree: SearchTree, rules: Record, problems: Ragged, first: int, outcomes: Records, out: Ragged) -> int:
    """Search from row `first` on, until the tree or `out` is too small. Return the row that was reached."""
    for row in range(first, len(outcomes)):
        world, start = unpack(row_of(problems, row))
        ending, events = run_search(tree, rules, world, start), out.data[out.offsets[row] :]
        outcomes[row].ending = ending
        if ending == FULL or tree.counters.expanded > len(events):
            return row
        out.offsets[row + 1] = out.offsets[row] + record_outcome(tree, ending, outcomes[row], events)
    return len(outcomes)


class SteppedSearch:
    """One search that pauses whenever it has steps for a Python scorer. Call `next_steps` and `set_scores` in turn."""

    def __init__(self, problem: Problem, settings: SearchSettings, scorer: AnyScorer) -> None:
        self.problem, self._settings, self._has_python_scorer = problem, settings, callable(scorer)
        self.tree = new_tree(settings, scorer == "random", capacity=256)
        self.outcome = np.zeros(1, OUTCOME)[0]
        self.events = np.empty(0, EVENT)
        start_search(self.tree, problem.puzzle.rules, problem.world, as_array(problem.start))

    def state(self, node: int) -> bytes:
        width = len(self.problem.start)
        return self.tree.states[node * width : (node + 1) * width].tobytes()

    def step(self, node: int) -> Step:
        parent, action, depth = (int(self.tree.nodes[name][node]) for name in ("parent", "action", "depth"))
        return Step(self.problem, self.state(parent), action, self.state(node), depth)

    def next_steps(self) -> list[Step]:
        """Advance the search until there are steps to score, and return them. Return none once the search has ended."""
        counters, go_on = self.tree.counters, advance if self._has_python_scorer else advance_to_end
        while (ending := go_on(self.tree, self.problem.puzzle.rules, self.problem.world)) in (RUNNING, FULL):
            if ending == FULL:
                self.tree = enlarged(self.tree)
            elif counters["admitted"] < counters["nodes"]:
                if self._has_scorer_budget():
                    return [self.step(node) for node in range(counters["admitted"], counters["nodes"])]
                ending, counters["nodes"] = SOLVED if counters["goals"] else OVER_BUDGET, counters["admitted"]
                break
        events = np.empty(counters["expanded"], EVENT)
        self.events = events[: record_outcome(self.tree, ending, self.outcome, events)]
        return []

    def set_scores(self, scores: Sequence[float | Score], seconds: float) -> None:
        """Store the scores of the steps that `next_steps` returned, and add up what they cost."""
        for node, given in enumerate(scores, int(self.tree.counters["admitted"])):
            score = given if isinstance(given, Score) else Score(float(given))
            if math.inf in (score.value, score.log_prob):
                raise DatagenError("the scorer gave a step +inf; give a finite number, or -inf to prune it")
            self.tree.nodes["value"][node] = -math.inf if score.log_prob == -math.inf else score.value
            self.tree.nodes["policy"][node] = math.nan if score.log_prob is None else score.log_prob
            for name in ("calls", "tokens", "illegal"):
                self.outcome[name] += getattr(score, name)
        self.outcome["seconds"] += seconds

    def _has_scorer_budget(self) -> bool:
        limits = {name: getattr(self._settings, f"max_scorer_{name}") for name in ("calls", "tokens", "seconds")}
        return all(limit is None or self.outcome[name] < limit for name, limit in limits.items())


def run_in_lockstep(searches: Sequence[SteppedSearch], scorer: AnyScorer) -> None:
    """Run the searches to their ends, scoring the next steps of all of them in one batch."""
    while asked := [(search, steps) for search in searches if (steps := search.next_steps())]:
        searches = [search for search, _ in asked]
        assert callable(scorer)
        batch = [step for _, steps in asked for step in steps]
        started = time.perf_counter()
        scores = list(scorer(batch))
        seconds_each = (time.perf_counter() - started) / len(batch)
        if len(scores) != len(batch):
            raise DatagenError(f"the scorer gave {len(scores)} scores for {len(batch)} steps; give one for each")
        at = 0
        for search, steps in asked:
            search.set_scores(scores[at : at + len(steps)], seconds_each * len(steps))
            at += len(steps)
