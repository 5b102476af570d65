"""The one search loop.

`advance` makes one node and proposes its children, scored by the rule heuristic. A kernel just calls it again;
a scorer outside the kernel first writes its own scores over those.
"""

import math

import numpy as np

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.problem import apply, key_of
from datagen.lintree.puzzles.rng import hash_bytes, uniform
from datagen.lintree.search.strategies import admit, choose, wants_again
from datagen.lintree.search.table import fill, slot_of
from datagen.lintree.search.tree import ASTAR, BEAM, NO_NODE, WAITING, Tree, nth_state
from datagen_formats.kernel import Bytes, Record, helper, kernel, whole
from datagen_formats.text import put

ENDINGS = ("solved", "exhausted", "over_budget", "pruned", "invalid")
SOLVED, EXHAUSTED, OVER_BUDGET, PRUNED, INVALID, RUNNING, FULL = range(7)

_FEW_CHILDREN = 4
_NO_KEY = np.uint64(0)
_TAKEN = 2**31 - 1


@kernel
def begin(tree: Tree, rules: Record, world: Bytes, start: Bytes) -> None:
    tally = tree.tally
    tally.era += 1
    tally.width, tally.growing = len(start), NO_NODE
    tally.nodes = tally.listed = tally.made = tally.queued = tally.goals = tally.level_made = 0
    tally.too_deep = tally.pruned = tally.unscored = 0
    tally.admitted = tally.level_start = 1
    # MCTS rescales values to this range, widened by those that it meets; values between 0 and 1 stay as they are.
    tally.lowest, tally.highest = 0.0, 1.0
    tree.random[0] = hash_bytes(hash_bytes(tree.plan.seed, world), start)

    put(tree.states, 0, start)
    root = _add(tree, NO_NODE, 0, 0, 0, _estimate(tree, rules, world, start))
    root.key, root.visits = key_of(start), 1
    fill(tree.table, slot_of(tree.table, tally.era, root.key), tally.era, root.key, 0)


@kernel
def advance(tree: Tree, rules: Record, world: Bytes) -> int:
    """Give an ending, or `RUNNING`, or `FULL` to ask for the same call on an enlarged tree."""
    tally, plan = tree.tally, tree.plan
    if tally.growing == NO_NODE:
        index = _next_node(tree, rules, world) if tally.made else 0
        if index == NO_NODE:
            return _why_empty(tally)
        node = tree.nodes[index]
        node.sid, tree.made[tally.made] = tally.made, index
        tally.made += 1
        tally.level_made += index > 0
        tally.goals += node.heuristic == 0
        if tally.goals == plan.candidates or (tally.goals and index == 0):
            return SOLVED
        if node.sid == plan.max_expansions:
            return SOLVED if tally.goals else OVER_BUDGET
        if node.heuristic == 0 or node.depth == plan.max_depth:
            tally.too_deep += node.depth == plan.max_depth
            return RUNNING
        tally.growing = index
    return _propose(tree, rules, world)


@helper
def finish(tree: Tree, rules: Record, world: Bytes, start: Bytes) -> int:
    """Search with no scorer but the kernel's own."""
    begin(tree, rules, world, start)
    return advance_to_end(tree, rules, world)


@kernel
def advance_to_end(tree: Tree, rules: Record, world: Bytes) -> int:
    ending = RUNNING
    while ending == RUNNING:
        ending = advance(tree, rules, world)
    return ending


@helper
def _why_empty(tally: Record) -> int:
    if tally.goals:
        return SOLVED
    if tally.unscored:
        return INVALID
    if tally.too_deep:
        return OVER_BUDGET
    return PRUNED if tally.pruned else EXHAUSTED


@helper
def _propose(tree: Tree, rules: Record, world: Bytes) -> int:
    """Add the children of the growing node, unless their states have been seen."""
    tally, table, is_astar = tree.tally, tree.table, tree.plan.strategy == ASTAR
    parent, state = tree.nodes[tally.growing], nth_state(tree.states, tally.width, tally.growing)
    actions, estimates = tree.actions[tally.listed :], tree.estimates[tally.listed :]
    count = rule.actions(rules, world, state, actions)
    if tally.listed + count >= len(tree.nodes):
        return FULL
    uses_bound = is_astar and rules.bound != 0
    has_shortcut = (rules.bounds_after if uses_bound else rules.heuristics_after) != 0
    if has_shortcut and uses_bound:
        rule.bounds_after(rules, world, state, parent.heuristic, actions[:count], estimates)
    elif has_shortcut:
        rule.heuristics_after(rules, world, state, parent.heuristic, actions[:count], estimates)

    if has_shortcut and tree.plan.is_lazy and count > _FEW_CHILDREN:
        parent.first_child, parent.children = tally.listed, count
        tally.listed += count
        _offer_next_child(tree, whole(tally.growing))
    else:
        parent.first_child, depth = tally.nodes, parent.depth + 1
        for nth in range(count):
            child = nth_state(tree.states, tally.width, tally.nodes)
            apply(rules, world, state, actions[nth], child)
            if tree.plan.skips_dead_ends and is_dead_end(rules, world, child):
                continue
            key = key_of(child)
            slot = slot_of(table, tally.era, key)
            if table[slot].era != tally.era or wants_again(tree.plan, tree.nodes[table[slot].value], depth):
                fill(table, slot, tally.era, key, tally.nodes)
                estimate = estimates[nth] if has_shortcut else _estimate(tree, rules, world, child)
                _add(tree, whole(tally.growing), whole(actions[nth]), depth, whole(tally.listed), estimate).key = key
                tally.listed += 1
        parent.children = tally.nodes - parent.first_child
    tally.growing = NO_NODE
    return RUNNING


@helper
def _offer_next_child(tree: Tree, index: int) -> None:
    """Of many siblings few are ever made, so they join the frontier one at a time, each when the last has left it.

    The trace is the same. A child's state is not worked out, or found to be a repeat, until its turn comes.
    """
    parent = tree.nodes[index]
    estimates, best, least = tree.estimates[parent.first_child : parent.first_child + parent.children], 0, _TAKEN
    for estimate in estimates:
        least = min(least, estimate)
    if least != _TAKEN:
        while estimates[best] != least:
            best += 1
        estimates[best], order = _TAKEN, parent.first_child + best
        _add(tree, index, whole(tree.actions[order]), parent.depth + 1, order, least).key = _NO_KEY


@helper
def _next_node(tree: Tree, rules: Record, world: Bytes) -> int:
    may_repeat = tree.plan.strategy == BEAM or tree.plan.is_lazy
    while True:
        admit(tree)
        index = choose(tree)
        if index == NO_NODE or not may_repeat or _claim(tree, rules, world, index):
            return index


@helper
def _claim(tree: Tree, rules: Record, world: Bytes, index: int) -> bool:
    """Let this node stand for its state, unless another path to that state has been made."""
    node, era, width = tree.nodes[index], tree.tally.era, tree.tally.width
    if node.key == _NO_KEY:
        state = nth_state(tree.states, width, index)
        apply(rules, world, nth_state(tree.states, width, node.parent), node.action, state)
        node.key = key_of(state)
        _offer_next_child(tree, whole(node.parent))
    slot = slot_of(tree.table, era, node.key)
    if tree.table[slot].era == era and tree.nodes[tree.table[slot].value].sid >= 0 and node.heuristic:
        return False
    fill(tree.table, slot, era, node.key, index)
    return True


@helper
def is_dead_end(rules: Record, world: Bytes, state: Bytes) -> bool:
    return rules.is_dead_end != 0 and rule.is_dead_end(rules, world, state)


@helper
def _estimate(tree: Tree, rules: Record, world: Bytes, state: Bytes) -> int:
    if rules.bound and tree.plan.strategy == ASTAR:
        return rule.bound(rules, world, state)
    return rule.heuristic(rules, world, state)


@helper
def _add(tree: Tree, parent: int, action: int, depth: int, order: int, estimate: int) -> Record:
    node = tree.nodes[tree.tally.nodes]
    tree.tally.nodes += 1
    node.parent, node.action, node.depth, node.order, node.sid = parent, action, depth, order, WAITING
    node.heuristic, node.value = estimate, -uniform(tree.random) if tree.plan.at_random else -estimate
    node.children = node.visits = node.spent = 0
    node.policy, node.path_policy, node.total = math.nan, 0.0, 0.0
    return node
