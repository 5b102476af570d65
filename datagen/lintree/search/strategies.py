"""What sets the strategies apart: which successors they keep, how they rank them, and which they make next."""

import math

from datagen.lintree.search.queue import pop, push
from datagen.lintree.search.tree import ASTAR, BEAM, BEST_FIRST, DEPTH_FIRST, DROPPED, MCTS, NO_NODE, WAITING, Tree
from datagen_formats.kernel import Record, Records, helper


@helper
def wants_again(plan: Record, known: Record, depth: int) -> bool:
    """Whether a state that already has a node gets another one, at `depth`."""
    if known.sid == DROPPED or (known.heuristic == 0 and plan.candidates > 1):
        return True
    if known.sid == WAITING and plan.strategy == ASTAR and depth < known.depth:
        known.sid = DROPPED
        return True
    # In a beam the two paths compete, since their log-probabilities differ.
    return bool(known.sid == WAITING and plan.strategy == BEAM)


@helper
def admit(tree: Tree) -> None:
    """Rank the newest nodes, which are siblings and have just been scored."""
    tally, plan = tree.tally, tree.plan
    siblings = tree.nodes[tally.admitted : tally.nodes]
    for node in siblings:
        if not node.value > -math.inf:
            node.sid = DROPPED
            tally.unscored += math.isnan(node.value)
            tally.pruned += 1
    if plan.strategy == MCTS or (plan.strategy == BEAM and plan.policy_weight):
        _fill_in_policy(siblings, tree.nodes)
    for index in range(tally.admitted, tally.nodes):
        node = tree.nodes[index]
        _rank(plan, node)
        if node.sid == WAITING and plan.strategy not in (BEAM, MCTS):
            push(tree, index)
    tally.admitted = tally.nodes


@helper
def _rank(plan: Record, node: Record) -> None:
    """The lowest priority goes first. Breadth-first leaves all equal, so the oldest does."""
    node.priority = 0.0
    if plan.strategy == BEST_FIRST:
        node.priority = -node.value
    elif plan.strategy == DEPTH_FIRST:
        node.priority = -node.depth
    elif plan.strategy == ASTAR:
        node.priority = node.depth - node.value
    elif plan.strategy == BEAM:
        weight = plan.policy_weight
        node.priority = -(weight * node.path_policy + (1 - weight) * node.value - plan.cost_weight * node.depth)


@helper
def _fill_in_policy(siblings: Records, nodes: Records) -> None:
    """Where the scorer gave no log-probability, it is the log-softmax of the siblings' values."""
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
def choose(tree: Tree) -> int:
    """The node to make next, or `NO_NODE`."""
    if tree.plan.strategy == MCTS:
        return _select_and_back_up(tree)
    tally, is_beam = tree.tally, tree.plan.strategy == BEAM
    while True:
        if is_beam and (tally.level_made == tree.plan.beam_width or not tally.queued):
            _start_level(tree)
        if not tally.queued:
            return NO_NODE
        index = pop(tree)
        if tree.nodes[index].sid == WAITING:
            return index
        # A finished candidate keeps its place in the beam, and is not made again.
        tally.level_made += tree.nodes[index].sid >= 0


@helper
def _start_level(tree: Tree) -> None:
    """Prune what is left of this level, and rank all the children of the beam against each other."""
    tally = tree.tally
    tally.pruned += tally.queued
    tally.queued = tally.level_made = 0
    for index in range(tally.level_start, tally.nodes):
        if tree.nodes[index].sid == WAITING:
            push(tree, index)
    tally.level_start = tally.nodes
    if tally.queued and tally.goals:
        for index in tree.made[: tally.made]:
            if tree.nodes[index].heuristic == 0:
                push(tree, index)


@helper
def _select_and_back_up(tree: Tree) -> int:
    """Descend by PUCT to a node not yet made, and add its value to every node on the way."""
    nodes, tally, index = tree.nodes, tree.tally, 0
    while nodes[index].sid != WAITING:
        child = _best_child(tree, nodes[index])
        if child != NO_NODE:
            index = child
        elif index == 0:
            return NO_NODE
        else:
            # Nothing is left to make below this node, so no descent may come here again.
            nodes[index].spent = True
            index = nodes[index].parent

    value, above = nodes[index].value, index
    tally.lowest, tally.highest = min(tally.lowest, value), max(tally.highest, value)
    while above != NO_NODE:
        nodes[above].visits += 1
        nodes[above].total += value
        above = nodes[above].parent
    return index


@helper
def _best_child(tree: Tree, parent: Record) -> int:
    # A node's own first visit is the 1 in √(ΣN + 1).
    reach = tree.plan.exploration * math.sqrt(parent.visits)
    lowest, spread = tree.tally.lowest, tree.tally.highest - tree.tally.lowest
    best, best_score = NO_NODE, -math.inf
    for index in range(parent.first_child, parent.first_child + parent.children):
        child = tree.nodes[index]
        if child.sid != DROPPED and not child.spent:
            quality = (child.total / child.visits - lowest) / spread if child.visits else 0.0
            score = quality + reach * child.prior / (1 + child.visits)
            if score > best_score:
                best, best_score = index, score
    return best
