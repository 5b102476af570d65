"""The data of a search: the tree that it builds, and the events that are kept when it has ended.

A node is a parent and an action, with the state that they give. It waits on the frontier until it is *expanded*, and
then gets a *sid*, its number in the trace. The expanded nodes, in order, are the `EXPAND` lines of the trace.

A finished search is stored as one *event* for each expansion. The states and the text can be rebuilt from those.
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


def _record_type(integers: str, floats: str = "", hashes: str = "") -> np.dtype[np.void]:
    """Build a numpy record type from the space-separated names of its fields of each type."""
    kinds = ((hashes, np.uint64), (floats, np.float64), (integers, np.int32))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# The fields of a node:
#   parent, action         the index of the parent node, and the action that leads from it to this node
#   depth                  the number of actions from the root, which is the cost of the path
#   sid                    the node's number in the trace, or else WAITING or DROPPED
#   heuristic, key         the rule heuristic of the node's state, and the hash of that state
#   is_goal                whether that state is a goal; a puzzle's own goal test may be put off until the expansion
#   first_child, children  where the node's children start, and how many there are
#   order                  when the node was proposed, which breaks ties
#   value, policy          the scorer's value and log-probability for the step
#   path_policy            the sum of the log-probabilities from the root
#   priority               the node's rank on the frontier, lowest first
#   prior, visits, total   for MCTS: the probability of the step, its visits, and the sum of the values backed up
#   spent                  for MCTS: whether nothing is left to expand below the node
NODE = _record_type(
    "parent action depth sid heuristic is_goal first_child children order visits spent",
    "value policy path_policy prior priority total",
    "key",
)

# The progress of a search:
#   generation                   which slots of the hash table belong to this search
#   width                        the length of a state in bytes
#   nodes, listed, expanded      how much of the arrays `nodes`, `actions` and `expanded` is in use
#   queued, goals                the size of the frontier, and the number of goals reached
#   admitted                     the nodes before this index have been scored and ranked
#   proposing                    an expanded node whose children are still to be added, or NO_NODE
#   level_start, level_expanded  for a beam: the first node of the next level, and the nodes expanded in this one
#   too_deep, pruned, unscored   the nodes given up for each reason, which decide how a failed search ends
#   lowest, highest              for MCTS: the range of the values seen
COUNTERS = _record_type(
    "generation width nodes listed admitted expanded queued goals proposing level_start level_expanded "
    "too_deep pruned unscored",
    "lowest highest",
)

SETTINGS = _record_type(
    "strategy max_expansions max_depth beam_width candidates random_scores is_lazy skips_dead_ends keep_failed",
    "policy_weight cost_weight exploration temperature",
    "seed",
)


class SearchTree(NamedTuple):
    """The preallocated arrays of one search. The same tree can be reused for one problem after another."""

    nodes: Records
    states: Bytes
    """The state of each node, one after another."""
    expanded: Ints
    """For each sid, the index of its node."""
    queue: Ints
    """The frontier, as a binary heap of node indexes."""
    actions: Ints
    """The legal actions of the expanded nodes."""
    estimates: Ints
    """For each of those actions, the heuristic of the state that it gives."""
    table: Records
    """A hash table from each state to its node."""
    counters: Record
    settings: Record
    """The search settings, as a record that kernels can read."""
    random: Random


def new_tree(
    settings: SearchSettings, random_scores: bool = False, rule_scores: bool = False, capacity: int = 2048
) -> SearchTree:
    """Allocate a tree for `capacity` nodes.

    With `random_scores`, each step gets a random value. With `rule_scores`, the caller promises that no scorer will
    replace the heuristic's values, which lets the search add children lazily.
    """
    # A lazy search adds a node's children one at a time, best first. That gives the same trace only for these two
    # strategies, which take siblings in the order of their heuristics anyway.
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
    """Copy a search in progress into a tree for four times as many nodes."""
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


# One expansion: the sid of the parent, and the action taken from it.
EVENT = np.dtype([("parent", np.int32), ("action", np.int32)])

# How a search ended and what it cost. `scored` counts the steps given to the scorer, and `illegal` counts the actions
# that a scorer proposed against the rules.
OUTCOME = np.dtype(
    [(name, np.int32) for name in ("ending", "expansions", "plan_length", "scored", "calls", "tokens", "illegal")]
    + [("seconds", np.float32)]
)


class SearchRecords(NamedTuple):
    """The outcome and the events of each of many searches."""

    outcomes: Records
    events: Ragged
    """The events up to the first goal. The row of an unsolved problem is empty, unless `keep_failed` is set."""


@kernel
def record_outcome(tree: SearchTree, ending: int, outcome: Record, events: Records) -> int:
    """Write the outcome and the events of a finished search, and return the number of events."""
    outcome.ending, outcome.expansions, outcome.scored = ending, tree.counters.expanded - 1, tree.counters.nodes - 1
    count = tree.counters.expanded - 1 if tree.counters.goals or tree.settings.keep_failed else 0
    for sid in range(1, count + 1):
        node = tree.nodes[tree.expanded[sid]]
        events[sid - 1].parent, events[sid - 1].action = tree.nodes[node.parent].sid, node.action
        if node.is_goal:
            outcome.plan_length = node.depth
            return sid
    return count


@helper
def replay_events(rules: Record, world: Bytes, start: Bytes, events: Records, states: Bytes) -> None:
    """Rebuild the state of each sid from a search's events, and write them one after another into `states`."""
    width = put(states, 0, start)
    for index in range(len(events)):
        parent = nth_state(states, width, events[index].parent)
        apply(rules, world, parent, events[index].action, nth_state(states, width, index + 1))
