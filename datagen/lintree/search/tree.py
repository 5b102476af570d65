"""The memory of one search, which every strategy shares.

A node is a (parent, action) pair with the state that it gives. It waits on the frontier until it is made, and then
has a sid. The made nodes, in order, are the trace.
"""

from typing import NamedTuple

import numpy as np

from datagen.lintree.puzzles.problem import apply
from datagen.lintree.puzzles.rng import Random, seed_of
from datagen.lintree.puzzles.rules import MAX_ACTIONS, STATE_BYTES
from datagen.lintree.search.hash_table import new_table, rehash
from datagen.lintree.search.settings import MAX_EXPANSIONS, STRATEGIES, SearchSettings
from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, kernel, view
from datagen_formats.ragged import Ragged
from datagen_formats.text import put

BEST_FIRST, BREADTH_FIRST, DEPTH_FIRST, ASTAR, BEAM, MCTS = range(len(STRATEGIES))
WAITING, DROPPED = -1, -2
NO_NODE = -1


def _record_type(whole: str, real: str = "", bits: str = "") -> np.dtype[np.void]:
    kinds = ((bits, np.uint64), (real, np.float64), (whole, np.int32))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# `value` is the verifier's score, `policy` the step's log-probability, `path_policy` their sum from the root, and
# `depth` the cost. `prior`, `visits`, `total` and `spent` serve MCTS.
NODE = _record_type(
    "parent action depth sid heuristic first_child children order visits spent",
    "value policy path_policy prior priority total",
    "key",
)

# Nodes before `admitted` have been scored and ranked. `proposing` is a made node whose children are still to come.
COUNTERS = _record_type(
    "generation width nodes listed admitted expanded queued goals proposing level_start level_expanded "
    "too_deep pruned unscored",
    "lowest highest",
)

SETTINGS = _record_type(
    "strategy max_expansions max_depth beam_width candidates random_scores is_lazy skips_dead_ends",
    "policy_weight cost_weight exploration temperature",
    "seed",
)


class SearchTree(NamedTuple):
    nodes: Records
    states: Bytes
    expanded: Ints
    """The node of each sid."""
    queue: Ints
    actions: Ints
    estimates: Ints
    """The legal actions of the made nodes, and the heuristic that each leads to."""
    table: Records
    """From a state to the node that stands for it."""
    counters: Record
    settings: Record
    """The settings, as kernels read them."""
    random: Random


def new_tree(
    settings: SearchSettings, random_scores: bool = False, rule_scores: bool = False, capacity: int = 2048
) -> SearchTree:
    """`random_scores` scores steps by chance. `rule_scores` promises that the heuristic's scores will stand."""
    # These two take siblings in the order of their heuristics, and a repeated state only after its first occurrence.
    may_be_lazy = settings.strategy in ("best-first", "astar") and not (settings.temperature or settings.max_depth)
    given = vars(settings) | {
        "strategy": STRATEGIES.index(settings.strategy),
        "max_depth": settings.max_depth or MAX_EXPANSIONS,
        "random_scores": random_scores,
        "is_lazy": rule_scores and may_be_lazy,
        "skips_dead_ends": False,
        "seed": seed_of(settings.seed),
    }
    packed = np.array([tuple(given[name] for name in SETTINGS.names or ())], SETTINGS)[0]
    return SearchTree(*_arrays(capacity), np.zeros(1, COUNTERS)[0], packed, np.zeros(1, np.uint64))


def enlarged(tree: SearchTree) -> SearchTree:
    """The same search, with room for four times the nodes."""
    larger = SearchTree(*_arrays(4 * len(tree.nodes)), tree.counters, tree.settings, tree.random)
    for name in ("nodes", "states", "expanded", "queue", "actions", "estimates"):
        old = getattr(tree, name)
        getattr(larger, name)[: len(old)] = old
    rehash(tree.table, larger.table, tree.counters["generation"])
    return larger


def _arrays(capacity: int) -> tuple[Records, Bytes, Ints, Ints, Ints, Ints, Records]:
    expanded, queue, actions, estimates = (
        np.empty(capacity + spare, np.int32) for spare in (0, 0, MAX_ACTIONS, MAX_ACTIONS)
    )
    return (
        np.empty(capacity, NODE),
        np.empty(capacity * STATE_BYTES, np.int8),
        expanded,
        queue,
        actions,
        estimates,
        new_table(capacity),
    )


@view
def nth_state(states: Bytes, width: int, index: int) -> Bytes:
    return states[index * width : (index + 1) * width]


EVENT = np.dtype([("parent", np.int32), ("action", np.int32)])

# `scored` counts the steps put to the scorer, and `illegal` those that it proposed against the rules.
OUTCOME = np.dtype(
    [(name, np.int32) for name in ("ending", "expansions", "plan_length", "scored", "calls", "tokens", "illegal")]
    + [("seconds", np.float32)]
)


class SearchResults(NamedTuple):
    outcomes: Records
    events: Ragged
    """Up to the first goal; none for a problem that was not solved."""


@kernel
def record_outcome(tree: SearchTree, ending: int, outcome: Record, events: Records) -> int:
    """Write down a finished search, and give the number of events."""
    outcome.ending, outcome.expansions, outcome.scored = ending, tree.counters.expanded - 1, tree.counters.nodes - 1
    for sid in range(1, tree.counters.expanded if tree.counters.goals else 0):
        node = tree.nodes[tree.expanded[sid]]
        events[sid - 1].parent, events[sid - 1].action = tree.nodes[node.parent].sid, node.action
        if node.heuristic == 0:
            outcome.plan_length = node.depth
            return sid
    return 0


@helper
def replay_events(rules: Record, world: Bytes, start: Bytes, events: Records, states: Bytes) -> None:
    """Write the state of each sid."""
    width = put(states, 0, start)
    for index in range(len(events)):
        parent = nth_state(states, width, events[index].parent)
        apply(rules, world, parent, events[index].action, nth_state(states, width, index + 1))
