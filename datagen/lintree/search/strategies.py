"""What sets the strategies apart: which children they keep, how they rank them, and which node they expand next.

All strategies but MCTS keep their frontier in the binary heap at the end of this file, lowest priority first. tree.py
describes the fields of a node and of the counters.
"""

import math

from datagen.lintree.puzzles.rng import uniform
from datagen.lintree.search.tree import (
    ASTAR,
    BEAM,
    BEST_FIRST,
    BREADTH_FIRST,
    DEPTH_FIRST,
    DROPPED,
    MCTS,
    NO_NODE,
    WAITING,
    SearchTree,
)
from datagen_formats.kernel import Ints, Record, Records, helper


@helper
def allows_repeat(settings: Record, known: Record, depth: int) -> bool:
    """Tell whether a state that already has the node `known` gets a second node at `depth`.

    If A* has found a shorter path to a waiting node, that node is dropped here.
    """
    if known.sid == DROPPED or (known.is_goal and settings.candidates > 1):
        return True
    if known.sid == WAITING and settings.strategy == ASTAR and depth < known.depth:
        known.sid = DROPPED
        return True
    # In a beam both paths to the state compete, since their log-probabilities differ.
    return bool(known.sid == WAITING and settings.strategy == BEAM)


@helper
def admit_children(tree: SearchTree) -> None:
    """Put the newest nodes, which are siblings and have just been scored, on the frontier. Drop the pruned ones."""
    counters, settings = tree.counters, tree.settings
    siblings = tree.nodes[counters.admitted : counters.nodes]
    for node in siblings:
        if not node.value > -math.inf:
            node.sid = DROPPED
            counters.unscored += math.isnan(node.value)
            counters.pruned += 1
    if settings.strategy == MCTS or (settings.strategy == BEAM and settings.policy_weight):
        _fill_in_policy(siblings, tree.nodes)
    for index in range(counters.admitted, counters.nodes):
        node = tree.nodes[index]
        _rank(settings, node)
        if node.sid == WAITING and settings.strategy not in (BEAM, MCTS):
            push(tree, index)
    counters.admitted = counters.nodes


@helper
def _rank(settings: Record, node: Record) -> None:
    """Set the node's priority; the lowest goes first."""
    node.priority = 0.0
    if settings.strategy == BEST_FIRST:
        node.priority = -node.value
    elif settings.strategy == BREADTH_FIRST:
        node.priority = node.depth
    elif settings.strategy == DEPTH_FIRST:
        node.priority = -node.depth
    elif settings.strategy == ASTAR:
        node.priority = node.depth - node.value
    elif settings.strategy == BEAM:
        weight = settings.policy_weight
        node.priority = -(weight * node.path_policy + (1 - weight) * node.value - settings.cost_weight * node.depth)


@helper
def _fill_in_policy(siblings: Records, nodes: Records) -> None:
    """Set each sibling's log-probability to the log-softmax of their values, unless the scorer gave one."""
    best, total = -math.inf, 0.0
    for node in siblings:
        best = max(best, node.value) if node.sid == WAITING else best
    for node in siblings:
        total += math.exp(node.value - best) if node.sid == WAITING else 0.0
    scale = best + math.log(total)
    for node in siblings:
        node.policy = node.value - scale if math.isnan(node.policy) else node.policy
        node.path_policy = nodes[node.parent].path_policy + node.policy
        node.prior = math.exp(node.policy)


@helper
def choose_next(tree: SearchTree) -> int:
    """Return the node that the strategy expands next, or `NO_NODE`."""
    if tree.settings.strategy == MCTS:
        return _select_and_back_up(tree)
    counters, is_beam = tree.counters, tree.settings.strategy == BEAM
    while True:
        if is_beam and (counters.level_expanded == tree.settings.beam_width or not counters.queued):
            _start_level(tree)
        if not counters.queued:
            return NO_NODE
        index = pop(tree)
        if tree.nodes[index].sid == WAITING:
            return index
        # A goal that was reached earlier keeps its place in the beam, but is not expanded again.
        counters.level_expanded += tree.nodes[index].sid >= 0


@helper
def _start_level(tree: SearchTree) -> None:
    """Move the beam one level down: prune the nodes still waiting, and queue the children of those expanded."""
    counters = tree.counters
    counters.pruned += counters.queued
    counters.queued = counters.level_expanded = 0
    for index in range(counters.level_start, counters.nodes):
        if tree.nodes[index].sid == WAITING:
            push(tree, index)
    counters.level_start = counters.nodes
    if counters.queued and counters.goals:
        for index in tree.expanded[: counters.expanded]:
            if tree.nodes[index].is_goal:
                push(tree, index)


@helper
def _select_and_back_up(tree: SearchTree) -> int:
    """Descend by PUCT to a node that is not yet expanded, add its value to every node on the path, and return it."""
    nodes, counters, index = tree.nodes, tree.counters, 0
    while nodes[index].sid != WAITING:
        child = _best_child(tree, nodes[index])
        if child != NO_NODE:
            index = child
        elif index == 0:
            return NO_NODE
        else:
            # Nothing is left to expand below this node, so no descent may come here again.
            nodes[index].spent = True
            index = nodes[index].parent

    value, above = nodes[index].value, index
    counters.lowest, counters.highest = min(counters.lowest, value), max(counters.highest, value)
    while above != NO_NODE:
        nodes[above].visits += 1
        nodes[above].total += value
        above = nodes[above].parent
    return index


@helper
def _best_child(tree: SearchTree, parent: Record) -> int:
    """Return the child with the highest PUCT score among those that still have something to expand."""
    # A node's own first visit is the 1 in √(ΣN + 1).
    reach = tree.settings.exploration * math.sqrt(parent.visits)
    lowest, spread = tree.counters.lowest, tree.counters.highest - tree.counters.lowest
    best, best_score = NO_NODE, -math.inf
    for index in range(parent.first_child, parent.first_child + parent.children):
        child = tree.nodes[index]
        if child.sid != DROPPED and not child.spent:
            quality = (child.total / child.visits - lowest) / spread if child.visits else 0.0
            score = quality + reach * child.prior / (1 + child.visits)
            if score > best_score:
                best, best_score = index, score
    return best


@helper
def push(tree: SearchTree, node: int) -> None:
    """Add a node to the frontier."""
    nodes, queue, prefer_deep = tree.nodes, tree.queue, tree.settings.strategy == ASTAR
    at = tree.counters.queued
    tree.counters.queued += 1
    while at > 0 and _goes_first(nodes, node, queue[(at - 1) >> 1], prefer_deep):
        queue[at] = queue[(at - 1) >> 1]
        at = (at - 1) >> 1
    queue[at] = node


@helper
def pop(tree: SearchTree) -> int:
    """Remove the best node from the frontier and return it. At a temperature above zero, a node is drawn instead."""
    tree.counters.queued -= 1
    queue, last = tree.queue[: tree.counters.queued], tree.queue[tree.counters.queued]
    at = _draw(tree.nodes, tree.queue[: len(queue) + 1], tree) if tree.settings.temperature else 0
    taken, prefer_deep = tree.queue[at], tree.settings.strategy == ASTAR
    while 2 * at + 1 < len(queue):
        child = 2 * at + 1
        child += child + 1 < len(queue) and _goes_first(tree.nodes, queue[child + 1], queue[child], prefer_deep)
        if _goes_first(tree.nodes, last, queue[child], prefer_deep):
            break
        queue[at], at = queue[child], child
    tree.queue[at] = last
    return int(taken)


@helper
def _goes_first(nodes: Records, node: int, other: int, prefer_deep: bool) -> bool:
    if nodes[node].priority != nodes[other].priority:
        return bool(nodes[node].priority < nodes[other].priority)
    # Of two equally promising paths, A* finishes sooner on the one that has less left to go.
    if prefer_deep and nodes[node].depth != nodes[other].depth:
        return bool(nodes[node].depth > nodes[other].depth)
    # Insertion order breaks ties, so traces repeat.
    return bool(nodes[node].order < nodes[other].order)


@helper
def _draw(nodes: Records, queue: Ints, tree: SearchTree) -> int:
    """Draw a position in the queue from the softmax of the scores, by taking the highest score plus Gumbel noise."""
    best, best_score = 0, -math.inf
    for at in range(len(queue)):
        score = -nodes[queue[at]].priority / tree.settings.temperature - math.log(-math.log(uniform(tree.random)))
        if score > best_score:
            best, best_score = at, score
    return best
