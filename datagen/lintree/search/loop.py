"""The search loop, which every strategy and every scorer shares.

`start_search` adds the root. Each call of `advance` then expands one node and adds its children, scored by the rule
heuristic. A compiled search simply calls `advance` again. A Python scorer first overwrites the children's scores with
its own. tree.py describes the fields that are used here, and strategies.py decides which node comes next.
"""

import math

import numpy as np

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.problem import apply, hash_of, heuristic_of, whole_estimate
from datagen.lintree.puzzles.rng import hash_bytes, uniform
from datagen.lintree.puzzles.rules import MAX_ACTIONS, NUMBERED_MOVE
from datagen.lintree.search.hash_table import find_slot, set_slot
from datagen.lintree.search.strategies import admit_children, allows_repeat, choose_next
from datagen.lintree.search.tree import ASTAR, BEAM, NO_NODE, WAITING, SearchTree, nth_state
from datagen_formats.kernel import Bytes, Record, helper, int64, kernel, reinterpret, stack_array
from datagen_formats.text import put

# The names of the first five codes below. RUNNING and FULL mean that the search has not ended yet.
ENDINGS = ("solved", "exhausted", "over_budget", "pruned", "invalid")
SOLVED, EXHAUSTED, OVER_BUDGET, PRUNED, INVALID, RUNNING, FULL = range(7)

_FEW_CHILDREN = 4
_NO_KEY = np.uint64(0)
_TAKEN = 2**31 - 1
_NUMBERED_MOVES_BYTES = MAX_ACTIONS * NUMBERED_MOVE.itemsize


@kernel
def start_search(tree: SearchTree, rules: Record, world: Bytes, start: Bytes) -> None:
    """Empty the tree, and add the root node."""
    counters = tree.counters
    counters.generation += 1
    counters.width, counters.proposing = len(start), NO_NODE
    counters.nodes = counters.listed = counters.expanded = counters.queued = counters.goals = (
        counters.level_expanded
    ) = 0
    counters.too_deep = counters.pruned = counters.unscored = 0
    counters.admitted = counters.level_start = 1
    # MCTS rescales values to this range, widened by those that it meets; values between 0 and 1 stay as they are.
    counters.lowest, counters.highest = 0.0, 1.0
    tree.random[0] = hash_bytes(hash_bytes(tree.settings.seed, world), start)

    put(tree.states, 0, start)
    root = _add_node(tree, NO_NODE, 0, 0, 0, _estimate(tree, rules, world, start))
    root.key, root.visits = hash_of(start), 1
    set_slot(tree.table, find_slot(tree.table, counters.generation, root.key), counters.generation, root.key, 0)


@kernel
def advance(tree: SearchTree, rules: Record, world: Bytes) -> int:
    """Expand one node and add its children. Return how the search ended, or `RUNNING` if it goes on.

    `FULL` means that the tree is too small. The caller then enlarges the tree and calls again.
    """
    counters, settings = tree.counters, tree.settings
    if counters.proposing == NO_NODE:
        index = _next_node(tree, rules, world) if counters.expanded else 0
        if index == NO_NODE:
            return _ending_of_empty_frontier(counters)
        node = tree.nodes[index]
        node.sid, tree.expanded[counters.expanded] = counters.expanded, index
        counters.expanded += 1
        counters.level_expanded += index > 0
        if rules.is_goal:
            node.is_goal = rule.is_goal(rules, world, nth_state(tree.states, counters.width, index))
        counters.goals += node.is_goal
        if counters.goals == settings.candidates or (counters.goals and index == 0):
            return SOLVED
        if node.sid == settings.max_expansions:
            return SOLVED if counters.goals else OVER_BUDGET
        if node.is_goal or node.depth == settings.max_depth:
            counters.too_deep += node.depth == settings.max_depth
            return RUNNING
        counters.proposing = index
    return _add_children(tree, rules, world)


@helper
def run_search(tree: SearchTree, rules: Record, world: Bytes, start: Bytes) -> int:
    """Run a whole search with the rule or the random scorer, and return how it ended."""
    start_search(tree, rules, world, start)
    return advance_to_end(tree, rules, world)


@kernel
def advance_to_end(tree: SearchTree, rules: Record, world: Bytes) -> int:
    ending = RUNNING
    while ending == RUNNING:
        ending = advance(tree, rules, world)
    return ending


@helper
def _ending_of_empty_frontier(counters: Record) -> int:
    """Tell how a search ended that has no node left to expand."""
    if counters.goals:
        return SOLVED
    if counters.unscored:
        return INVALID
    if counters.too_deep:
        return OVER_BUDGET
    return PRUNED if counters.pruned else EXHAUSTED


@helper
def _add_children(tree: SearchTree, rules: Record, world: Bytes) -> int:
    """Add the children of the node that was just expanded, except those whose states are already in the tree."""
    counters, is_astar = tree.counters, tree.settings.strategy == ASTAR
    parent, state = tree.nodes[counters.proposing], nth_state(tree.states, counters.width, counters.proposing)
    actions, estimates = tree.actions[counters.listed :], tree.estimates[counters.listed :]
    if rules.numbered_moves:
        return _add_numbered_children(tree, rules, world, state)
    count = rule.actions(rules, world, state, actions)
    if counters.listed + count >= len(tree.nodes):
        return FULL
    uses_bound = is_astar and rules.bound != 0
    has_shortcut = (rules.bounds_after if uses_bound else rules.heuristics_after) != 0
    if has_shortcut and uses_bound:
        rule.bounds_after(rules, world, state, parent.heuristic, actions[:count], estimates)
    elif has_shortcut:
        rule.heuristics_after(rules, world, state, parent.heuristic, actions[:count], estimates)

    if has_shortcut and tree.settings.is_lazy and count > _FEW_CHILDREN:
        parent.first_child, parent.children = counters.listed, count
        counters.listed += count
        _offer_next_child(tree, int64(counters.proposing))
    else:
        parent.first_child = counters.nodes
        for nth in range(count):
            child = nth_state(tree.states, counters.width, counters.nodes)
            apply(rules, world, state, actions[nth], child)
            if tree.settings.skips_dead_ends and is_dead_end(rules, world, child):
                continue
            key = hash_of(child)
            if _reserve(tree, rules, key):
                estimate = float(estimates[nth]) if has_shortcut else _estimate(tree, rules, world, child)
                _add_child(tree, rules, world, int64(actions[nth]), key, estimate)
        parent.children = counters.nodes - parent.first_child
    counters.proposing = NO_NODE
    return RUNNING


@helper
def _add_numbered_children(tree: SearchTree, rules: Record, world: Bytes, state: Bytes) -> int:
    """Do as `_add_children` does for a puzzle in plain Python, which gives all the children in one call."""
    counters, room = tree.counters, stack_array(_NUMBERED_MOVES_BYTES, np.int8)
    count = rule.numbered_moves(rules, world, state, rules.real_heuristic != 0, room)
    if counters.listed + count >= len(tree.nodes):
        return FULL
    parent = tree.nodes[counters.proposing]
    parent.first_child = counters.nodes
    for move in reinterpret(room, NUMBERED_MOVE)[:count]:
        child = nth_state(tree.states, counters.width, counters.nodes)
        reinterpret(child, np.int32)[0] = move.state
        key = hash_of(child)
        if _reserve(tree, rules, key):
            _add_child(tree, rules, world, int64(move.action), key, move.estimate)
    parent.children, counters.proposing = counters.nodes - parent.first_child, NO_NODE
    return RUNNING


@helper
def _reserve(tree: SearchTree, rules: Record, key: np.uint64) -> bool:
    """Register the next node for the state with this hash. Return false if the state may not have another node."""
    counters, table = tree.counters, tree.table
    slot, depth = find_slot(table, counters.generation, key), tree.nodes[counters.proposing].depth + 1
    if table[slot].generation == counters.generation:
        known = tree.nodes[table[slot].value]
        # A heuristic that may fall by more than one in a step can make A* expand a state before its shortest path is
        # known. A puzzle that has no goal test of its own promises a heuristic that does not.
        reopens = rules.is_goal != 0 and tree.settings.strategy == ASTAR and depth < known.depth
        if not (allows_repeat(tree.settings, known, depth) or reopens):
            return False
    set_slot(table, slot, counters.generation, key, counters.nodes)
    return True


@helper
def _add_child(tree: SearchTree, rules: Record, world: Bytes, action: int, key: np.uint64, estimate: float) -> None:
    """Add the child whose state has just been written past the last node's."""
    counters = tree.counters
    parent, state = int64(counters.proposing), nth_state(tree.states, counters.width, counters.nodes)
    node = _add_node(tree, parent, action, tree.nodes[parent].depth + 1, int64(counters.listed), estimate)
    node.key = key
    counters.listed += 1
    # A search for several goals lets a goal repeat, so it must know them before they are expanded.
    if rules.is_goal and tree.settings.candidates > 1:
        node.is_goal = rule.is_goal(rules, world, state)


@helper
def _offer_next_child(tree: SearchTree, index: int) -> None:
    """Add the best child of this node that has not been added yet.

    When a node has many children, few of them are ever expanded. So a lazy search adds them one at a time, each when
    the one before leaves the frontier. A child's state is not computed, or found to be a repeat, until then. The trace
    is the same as if all had been added at once.
    """
    parent = tree.nodes[index]
    estimates, best, least = tree.estimates[parent.first_child : parent.first_child + parent.children], 0, _TAKEN
    for estimate in estimates:
        least = min(least, estimate)
    if least != _TAKEN:
        while estimates[best] != least:
            best += 1
        estimates[best], order = _TAKEN, parent.first_child + best
        _add_node(tree, index, int64(tree.actions[order]), parent.depth + 1, order, float(least)).key = _NO_KEY


@helper
def _next_node(tree: SearchTree, rules: Record, world: Bytes) -> int:
    """Return the node to expand next, or `NO_NODE`. Nodes whose state has already been expanded are skipped."""
    may_repeat = tree.settings.strategy == BEAM or tree.settings.is_lazy
    while True:
        admit_children(tree)
        index = choose_next(tree)
        if index == NO_NODE or not may_repeat or _claim(tree, rules, world, index):
            return index


@helper
def _claim(tree: SearchTree, rules: Record, world: Bytes, index: int) -> bool:
    """Register this node as the one for its state. Return false if another node with that state has been expanded.

    The state of a child that was added lazily is computed here, and its next sibling joins the frontier.
    """
    node, generation, width = tree.nodes[index], tree.counters.generation, tree.counters.width
    if node.key == _NO_KEY:
        state = nth_state(tree.states, width, index)
        apply(rules, world, nth_state(tree.states, width, node.parent), node.action, state)
        node.key = hash_of(state)
        _offer_next_child(tree, int64(node.parent))
    slot = find_slot(tree.table, generation, node.key)
    if tree.table[slot].generation == generation:
        known = tree.nodes[tree.table[slot].value]
        if known.sid >= 0 and not known.is_goal:
            return False
    set_slot(tree.table, slot, generation, node.key, index)
    return True


@helper
def is_dead_end(rules: Record, world: Bytes, state: Bytes) -> bool:
    return rules.is_dead_end != 0 and rule.is_dead_end(rules, world, state)


@helper
def _estimate(tree: SearchTree, rules: Record, world: Bytes, state: Bytes) -> float:
    """Return the state's heuristic or, for A*, the puzzle's tighter bound if it has one."""
    if rules.bound and tree.settings.strategy == ASTAR:
        return float(rule.bound(rules, world, state))
    return heuristic_of(rules, world, state)


@helper
def _add_node(tree: SearchTree, parent: int, action: int, depth: int, order: int, estimate: float) -> Record:
    node = tree.nodes[tree.counters.nodes]
    tree.counters.nodes += 1
    node.parent, node.action, node.depth, node.order, node.sid = parent, action, depth, order, WAITING
    node.heuristic, node.is_goal = whole_estimate(estimate), estimate == 0
    node.value = -uniform(tree.random) if tree.settings.random_scores else 0 - estimate
    node.children = node.visits = node.spent = 0
    node.policy, node.path_policy, node.total = math.nan, 0.0, 0.0
    return node
