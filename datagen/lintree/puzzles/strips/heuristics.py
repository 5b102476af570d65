"""Heuristics for STRIPS from the *relaxed* problem, in which a literal that has once been true stays true.

`relaxed_plan_length` is the FF heuristic (Hoffmann and Nebel, 2001), which guides the greedy searches. `landmark_cut`
(Helmert and Domshlak, 2009) never overestimates, so A* and the exact labels use it. "This atom is false" is a literal
like any other here, so negative conditions count too.
"""

from typing import NamedTuple

import numpy as np

from datagen.lintree.puzzles.rules import MAX_ACTIONS
from datagen.lintree.puzzles.strips.tables import (
    ACHIEVERS,
    EFFECTS,
    MAX_LITERALS,
    NEED_COUNTS,
    NEEDS,
    UNCONDITIONAL,
    USERS,
    Shorts,
    count_actions,
    count_atoms,
    goal_of,
    is_true,
    of_action,
    of_literal,
    of_task,
    shorts,
)
from datagen_formats.kernel import Bytes, helper, int64, kernel, stack_array, view

_NEVER = 2**15 - 1
_NO_LITERAL = MAX_LITERALS
# A literal joins the queue at most once at each end, and the queue starts in the middle.
_LITERALS, _QUEUE = MAX_LITERALS + 1, 2 * MAX_LITERALS + 2


class _Exploration(NamedTuple):
    levels: Shorts
    """For each literal, the cost of reaching it, or `_NEVER`."""
    achievers: Shorts
    """For each literal, the action that first reached it."""
    costs: Bytes
    """For each action, 0 or 1."""
    missing: Shorts
    """For each action, how many of its conditions have not been reached."""
    last_needs: Shorts
    """For each action that was reached, the costliest of its conditions."""
    queue: Shorts


@view
def _new_exploration(world: Bytes) -> _Exploration:
    costs = stack_array(MAX_ACTIONS, np.int8)
    costs[: count_actions(world)] = 1
    return _Exploration(
        stack_array(_LITERALS, np.int16),
        stack_array(_LITERALS, np.int16),
        costs,
        stack_array(MAX_ACTIONS, np.int16),
        stack_array(MAX_ACTIONS, np.int16),
        stack_array(_QUEUE, np.int16),
    )


@helper
def _explore(world: Bytes, state: Bytes, seen: _Exploration, stops_at_goal: bool) -> int:
    """Reach the literals from `state`, cheapest first, and return the goal's costliest literal.

    That is `_NO_LITERAL` if the goal costs nothing. An action costs its own cost plus that of its costliest condition.
    """
    levels, queue, goal = seen.levels, seen.queue, goal_of(world)
    is_closed, head = stack_array(_LITERALS, np.int8), int64(MAX_LITERALS)
    queue[head], levels[_NO_LITERAL], is_closed[_NO_LITERAL], tail = _NO_LITERAL, 0, False, head + 1
    for literal in range(2 * count_atoms(world)):
        is_closed[literal], levels[literal], queue[tail] = False, 0 if is_true(state, literal) else _NEVER, literal
        tail += levels[literal] == 0
    counts = shorts(of_task(world, NEED_COUNTS))
    for action in range(len(counts)):
        seen.missing[action] = counts[action]

    reached = 0
    while head < tail:
        while reached < len(goal) and levels[goal[reached]] != _NEVER:
            reached += 1
        if stops_at_goal and reached == len(goal):
            break
        literal, head = int64(queue[head]), head + 1
        if is_closed[literal]:
            continue
        is_closed[literal] = True
        users = of_task(world, UNCONDITIONAL) if literal == _NO_LITERAL else of_literal(world, literal, USERS)
        for action in shorts(users):
            seen.missing[action] -= 1
            if seen.missing[action] > 0:
                continue
            seen.last_needs[action], level = literal, levels[literal] + seen.costs[action]
            for effect in shorts(of_action(world, int64(action), EFFECTS)):
                if level < levels[effect]:
                    levels[effect], seen.achievers[effect] = level, action
                    head, tail = head - 1 + seen.costs[action], tail + seen.costs[action]
                    queue[tail - 1 if seen.costs[action] else head] = effect
    costliest = int64(_NO_LITERAL)
    for wanted in goal:
        costliest = int64(wanted) if levels[wanted] > levels[costliest] else costliest
    return costliest


@helper
def _dead_end(world: Bytes) -> int:
    """The estimate for a state from which not even the relaxed problem can be solved. No other estimate is as high."""
    return count_actions(world) + 1


@kernel
def relaxed_plan_length(world: Bytes, state: Bytes) -> int:
    """Count the actions of a relaxed plan, which is found by going back from the goal through first achievers."""
    seen = _new_exploration(world)
    if seen.levels[_explore(world, state, seen, True)] == _NEVER:
        return _dead_end(world)
    waiting, length = _push_unmet(goal_of(world), seen, int64(0)), 0
    while waiting:
        action, waiting = int64(seen.achievers[seen.queue[waiting - 1]]), waiting - 1
        if seen.costs[action]:
            seen.costs[action], length = 0, length + 1
            waiting = _push_unmet(shorts(of_action(world, action, NEEDS)), seen, waiting)
    return length


@helper
def _push_unmet(literals: Shorts, seen: _Exploration, waiting: int) -> int:
    """Stack up those of the literals that still need an action, and return the new height of the stack."""
    for literal in literals:
        if seen.levels[literal]:
            seen.levels[literal], seen.queue[waiting] = 0, literal
            waiting += 1
    return waiting


@kernel
def landmark_cut(world: Bytes, state: Bytes) -> int:
    """Count disjoint sets of actions such that every plan takes an action from each.

    The *goal zone* is the goal's costliest literal, and whatever leads to it by free actions. The actions that enter
    that zone form one set. They are then made free, and this is repeated until the goal costs nothing.
    """
    seen, in_zone, cuts = _new_exploration(world), stack_array(_LITERALS, np.int8), 0
    while True:
        costliest = _explore(world, state, seen, False)
        if seen.levels[costliest] == 0 or seen.levels[costliest] == _NEVER:
            return _dead_end(world) if seen.levels[costliest] else cuts
        in_zone[: 2 * count_atoms(world)] = in_zone[_NO_LITERAL] = False
        zone, size, done = seen.queue, 1, 0
        zone[0], in_zone[costliest] = costliest, True
        while done < size:
            for action in shorts(of_literal(world, int64(zone[done]), ACHIEVERS)):
                if seen.missing[action] <= 0 and not seen.costs[action] and not in_zone[seen.last_needs[action]]:
                    zone[size], in_zone[seen.last_needs[action]] = seen.last_needs[action], True
                    size += 1
            done += 1
        for literal in zone[:size]:
            for action in shorts(of_literal(world, int64(literal), ACHIEVERS)):
                if seen.missing[action] <= 0 and not in_zone[seen.last_needs[action]]:
                    seen.costs[action] = 0
        cuts += 1
