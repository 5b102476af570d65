"""The memory of one search, which every strategy shares.

A node is a (parent, action) pair with the state that it gives. It waits on the frontier until it is made, and then
has a sid. The made nodes, in order, are the trace.
"""

from typing import NamedTuple

import numpy as np

from datagen.lintree.puzzles.rng import Random, seed_of
from datagen.lintree.puzzles.rules import MAX_ACTIONS, STATE_BYTES
from datagen.lintree.search.settings import MOST_EXPANSIONS, STRATEGIES, SearchSettings
from datagen.lintree.search.table import new_table, rehash
from datagen_formats.kernel import Bytes, Ints, Record, Records, view

BEST_FIRST, BREADTH_FIRST, DEPTH_FIRST, ASTAR, BEAM, MCTS = range(len(STRATEGIES))
WAITING, DROPPED = -1, -2
NO_NODE = -1


def _record(whole: str, real: str = "", bits: str = "") -> np.dtype[np.void]:
    kinds = ((bits, np.uint64), (real, np.float64), (whole, np.int32))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# `value` is the verifier's score, `policy` the step's log-probability, `path_policy` their sum from the root, and
# `depth` the cost. `prior`, `visits`, `total` and `spent` serve MCTS.
NODE = _record(
    "parent action depth sid heuristic first_child children order visits spent",
    "value policy path_policy prior priority total",
    "key",
)

# Nodes before `admitted` have been scored and ranked. `growing` is a made node whose children are still to come.
TALLY = _record(
    "era width nodes listed admitted made queued goals growing level_start level_made too_deep pruned unscored",
    "lowest highest",
)

PLAN = _record(
    "strategy max_expansions max_depth beam_width candidates at_random is_lazy skips_dead_ends",
    "policy_weight cost_weight exploration temperature",
    "seed",
)


class Tree(NamedTuple):
    nodes: Records
    states: Bytes
    made: Ints
    """The node of each sid."""
    queue: Ints
    actions: Ints
    estimates: Ints
    """The legal actions of the made nodes, and the heuristic that each leads to."""
    table: Records
    """From a state to the node that stands for it."""
    tally: Record
    plan: Record
    """The settings, as kernels read them."""
    random: Random


def new_tree(settings: SearchSettings, at_random: bool = False, by_rule: bool = False, room: int = 2048) -> Tree:
    """`at_random` scores steps by chance. `by_rule` promises that the heuristic's scores will stand."""
    # These two take siblings in the order of their heuristics, and a repeated state only after its first occurrence.
    may_be_lazy = settings.strategy in ("best-first", "astar") and not (settings.temperature or settings.max_depth)
    given = vars(settings) | {
        "strategy": STRATEGIES.index(settings.strategy),
        "max_depth": settings.max_depth or MOST_EXPANSIONS,
        "at_random": at_random,
        "is_lazy": by_rule and may_be_lazy,
        "skips_dead_ends": False,
        "seed": seed_of(settings.seed),
    }
    plan = np.array([tuple(given[name] for name in PLAN.names or ())], PLAN)[0]
    return Tree(*_arrays(room), np.zeros(1, TALLY)[0], plan, np.zeros(1, np.uint64))


def enlarged(tree: Tree) -> Tree:
    """The same search, with room for four times the nodes."""
    larger = Tree(*_arrays(4 * len(tree.nodes)), tree.tally, tree.plan, tree.random)
    for name in ("nodes", "states", "made", "queue", "actions", "estimates"):
        old = getattr(tree, name)
        getattr(larger, name)[: len(old)] = old
    rehash(tree.table, larger.table, tree.tally["era"])
    return larger


def _arrays(room: int) -> tuple[Records, Bytes, Ints, Ints, Ints, Ints, Records]:
    made, queue, actions, estimates = (np.empty(room + spare, np.int32) for spare in (0, 0, MAX_ACTIONS, MAX_ACTIONS))
    return np.empty(room, NODE), np.empty(room * STATE_BYTES, np.int8), made, queue, actions, estimates, new_table(room)


@view
def nth_state(states: Bytes, width: int, index: int) -> Bytes:
    return states[index * width : (index + 1) * width]
