"""`solve`, which searches single problems from Python and returns the whole search tree."""

import math
from collections.abc import Iterable, Mapping, Sequence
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
from datagen.lintree.search.settings import SearchOptions, SearchSettings
from datagen.lintree.search.tree import DROPPED, EVENT
from datagen.lintree.traces.render import render
from datagen.lintree.traces.texts import Text, given_text
from datagen.llm.options import ServerOptions
from datagen_formats.chunking import chunks
from datagen_formats.kernel import Records
from datagen_formats.lintree.schema import FORMATS
from datagen_formats.ragged import Ragged, offsets_of


class Candidate(Struct, frozen=True, gc=False):
    """A step that the search considered, with the parts of its score."""

    step: Step
    parent: int
    sid: int | None
    """The step's number in the trace, or None if it was never expanded."""
    value: float
    log_prob: float | None
    """The step's log-probability, or None if the scorer gave none and the strategy needs none."""
    dropped: bool
    """Whether the scorer pruned it, or A* found a cheaper path to its state."""
    visits: int
    """How often MCTS visited the step."""


@dataclass(frozen=True)
class _FinishedTree:
    """The nodes and states of a finished search. They become Python objects only when they are asked for."""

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
        """Return one event for each expansion, whether or not the search reached a goal."""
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
    """The result of one search: how it ended, its trace in both formats if it was solved, and what it cost."""

    ending: str
    """`solved`, `exhausted`, `over_budget`, `pruned`, or `invalid` if it ran out for lack of a scorer's verdicts."""
    explicit: str | None
    implicit: str | None
    plans: tuple[tuple[str, ...], ...]
    """One plan for each goal that was reached."""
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
        """Return the search's lines in this format, without `GOAL_REACHED` and a plan. It works for failed searches
        too.
        """
        return _texts(self._tree.problem, self._tree.events())[format].rpartition("GOAL_REACHED")[0]


def solve(
    prompt: Text,
    *,
    search: str = "best-first",
    scorer: ScorerChoice = "rule",
    seed: int = SearchSettings.seed,
    temperature: float = SearchSettings.temperature,
    candidates: int = SearchSettings.candidates,
    max_expansions: int = SearchOptions.max_expansions,
    max_depth: int | None = SearchOptions.max_depth,
    beam_width: int = SearchOptions.beam_width,
    policy_weight: float = SearchOptions.policy_weight,
    cost_weight: float = SearchOptions.cost_weight,
    exploration: float = SearchOptions.exploration,
    max_scorer_calls: int | None = SearchOptions.max_scorer_calls,
    max_scorer_tokens: int | None = SearchOptions.max_scorer_tokens,
    max_scorer_seconds: float | None = SearchOptions.max_scorer_seconds,
    base_url: str | Sequence[str] = ServerOptions.base_url,
    vllm_args: str | None = ServerOptions.vllm_args,
    concurrency: int = ServerOptions.concurrency,
    top_p: float | None = ServerOptions.top_p,
    max_tokens: int = ServerOptions.max_tokens,
    extra_body: str | Mapping[str, Any] | None = ServerOptions.extra_body,
    timeout_s: float = ServerOptions.timeout_s,
    retries: int = ServerOptions.retries,
    fresh: bool = ServerOptions.fresh,
) -> Solution:
    """Search one problem, and return its trace with every step that was considered.

    Args:
        prompt: The problem, as text or chat messages.
        search: `best-first`, `breadth-first`, `depth-first`, `astar`, `beam` or `mcts`.
        scorer: `rule`, `random`, `oracle`, `rate:MODEL`, `propose:MODEL`, `head:FOLDER`, or a function of `Step`s.
        seed: Decides the draws of the random scorer, and those made at a temperature.
        temperature: Above zero, each expansion is drawn from the softmax of the frontier's ranking.
        candidates: The number of goals to reach before stopping.
        max_expansions, max_depth: Give up on a problem after this many expansions; expand no node deeper than this.
        beam_width, policy_weight, cost_weight: For a beam: its width, and the weights of log-probability and cost.
        exploration: For MCTS: the constant c of PUCT.
        max_scorer_calls, max_scorer_tokens, max_scorer_seconds: What a scorer may spend on one problem.
        base_url, vllm_args, concurrency, timeout_s, retries: Where a scorer's model is served, and how it is reached.
        top_p, max_tokens, extra_body: How that model's replies are sampled.
        fresh: Ask that model again instead of using its cached replies.

    Example:
        solution = datagen.solve(row["prompt"], search="beam", beam_width=8)
        print(solution.ending, solution.plans)
    """
    arguments = dict(locals())
    return solve_many([arguments.pop("prompt")], **arguments)[0]


def solve_many(
    prompts: Iterable[Text],
    *,
    search: str = "best-first",
    scorer: ScorerChoice = "rule",
    seed: int = SearchSettings.seed,
    temperature: float = SearchSettings.temperature,
    candidates: int = SearchSettings.candidates,
    max_expansions: int = SearchOptions.max_expansions,
    max_depth: int | None = SearchOptions.max_depth,
    beam_width: int = SearchOptions.beam_width,
    policy_weight: float = SearchOptions.policy_weight,
    cost_weight: float = SearchOptions.cost_weight,
    exploration: float = SearchOptions.exploration,
    max_scorer_calls: int | None = SearchOptions.max_scorer_calls,
    max_scorer_tokens: int | None = SearchOptions.max_scorer_tokens,
    max_scorer_seconds: float | None = SearchOptions.max_scorer_seconds,
    base_url: str | Sequence[str] = ServerOptions.base_url,
    vllm_args: str | None = ServerOptions.vllm_args,
    concurrency: int = ServerOptions.concurrency,
    top_p: float | None = ServerOptions.top_p,
    max_tokens: int = ServerOptions.max_tokens,
    extra_body: str | Mapping[str, Any] | None = ServerOptions.extra_body,
    timeout_s: float = ServerOptions.timeout_s,
    retries: int = ServerOptions.retries,
    fresh: bool = ServerOptions.fresh,
) -> list[Solution]:
    """Search many problems in lockstep, so that each batch for the scorer holds steps from all of them.

    Args:
        prompts: The problems, as text or chat messages. The other arguments are those of `solve`.

    Example:
        solved = [solution.ending == "solved" for solution in datagen.solve_many(prompts, scorer=my_scorer)]
    """
    arguments = dict(locals())
    settings = SearchSettings.take(arguments | {"strategy": search})
    # Here `temperature` belongs to the search, so a scorer's server keeps its own default.
    server = ServerOptions.take(arguments | {"temperature": None})
    scorer_config = parse_scorer(scorer, server)
    refuse_unused_options(settings, [search], [scorer_config], server)
    solutions: list[Solution] = []
    with scorer_config.start() as started_scorer:
        # The compiled scorers gain nothing from batching, so one search tree at a time is enough, and saves memory.
        for group in [prompts] if callable(started_scorer) else chunks(prompts, 1):
            searches = [SteppedSearch(Problem.parse(given_text(prompt)), settings, started_scorer) for prompt in group]
            run_in_lockstep(searches, started_scorer)
            solutions += map(_solution_of, searches)
    return solutions


def _texts(problem: Problem, events: Records) -> dict[str, str]:
    rendered = next(render(problem.puzzle, Ragged.of([problem.packed]), Ragged(events, offsets_of([len(events)]))))
    return {name: column[0].as_py() for name, column in rendered.completions.items()}


def _solution_of(search: SteppedSearch) -> Solution:
    problem, nodes = search.problem, search.tree.nodes[: search.tree.counters["nodes"]]
    tree = _FinishedTree(problem, nodes.copy(), search.tree.states[: len(nodes) * len(problem.start)].tobytes())

    def plan_to(node: int) -> tuple[str, ...]:
        actions = []
        while node:
            parent = int(nodes["parent"][node])
            actions.append(problem.show_action(search.state(parent), int(nodes["action"][node])))
            node = parent
        return tuple(reversed(actions))

    expanded = search.tree.expanded[: search.tree.counters["expanded"]].tolist()
    plans = tuple(plan_to(node) for node in expanded if nodes["is_goal"][node])
    texts: Mapping[str, Any] = _texts(problem, search.events) if plans else dict.fromkeys(FORMATS)
    costs = {name: search.outcome[name].item() for name in ("expansions", "calls", "tokens", "illegal", "seconds")}
    return Solution(ENDINGS[search.outcome["ending"]], plans=plans, _tree=tree, **texts, **costs)
