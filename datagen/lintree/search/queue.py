"""The frontier: a binary heap of nodes, lowest priority first."""

import math

from datagen.lintree.puzzles.rng import uniform
from datagen.lintree.search.tree import ASTAR, Tree
from datagen_formats.kernel import Ints, Records, helper


@helper
def push(tree: Tree, node: int) -> None:
    nodes, queue, prefer_deep = tree.nodes, tree.queue, tree.plan.strategy == ASTAR
    at = tree.tally.queued
    tree.tally.queued += 1
    while at > 0 and _goes_first(nodes, node, queue[(at - 1) >> 1], prefer_deep):
        queue[at] = queue[(at - 1) >> 1]
        at = (at - 1) >> 1
    queue[at] = node


@helper
def pop(tree: Tree) -> int:
    """Take the first node or, at a temperature, a drawn one."""
    tree.tally.queued -= 1
    queue, last = tree.queue[: tree.tally.queued], tree.queue[tree.tally.queued]
    at = _draw(tree.nodes, tree.queue[: len(queue) + 1], tree) if tree.plan.temperature else 0
    taken, prefer_deep = tree.queue[at], tree.plan.strategy == ASTAR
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
def _draw(nodes: Records, queue: Ints, tree: Tree) -> int:
    """The highest of the scores plus Gumbel noise is a draw from their softmax."""
    best, best_score = 0, -math.inf
    for at in range(len(queue)):
        score = -nodes[queue[at]].priority / tree.plan.temperature - math.log(-math.log(uniform(tree.random)))
        if score > best_score:
            best, best_score = at, score
    return best
