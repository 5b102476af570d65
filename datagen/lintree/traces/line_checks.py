"""Checks the lines of one parsed trace, and its plan, against the puzzle's rules.

A state in a trace is never parsed. The rules compute what the state must be, and the text in the trace must equal the
text of that state. So nothing that a model writes is ever used as an index. The results go into `verdict`, whose fields
replay.py describes.
"""

from typing import NamedTuple

import numpy as np

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.problem import accepted_actions, apply, is_goal, put_action
from datagen.lintree.puzzles.rules import MAX_ACTIONS, STATE_BYTES, TEXT_BYTES
from datagen.lintree.search.tree import nth_state
from datagen.lintree.traces.implicit_parents import NO_PARENT, TABLE_FULL, find_parent, index_actions, index_steps
from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, int64, stack_array
from datagen_formats.lintree.faults import FaultCode
from datagen_formats.lintree.lines import BLOCKED, EXPANSION, GOAL, NO_PLAN, ROOT
from datagen_formats.text import SPACE, equal, put, skip_blanks

_NOT_BLOCKED = -1


class ReplayBuffers(NamedTuple):
    """The working memory of a replay, which is reused for one trace after another."""

    lines: Records
    outline: Record
    states: Bytes
    steps: Ints
    """For each node, the index of its line in `lines`."""
    table: Records
    """The hash table in which the parents of an implicit trace are looked up."""


@helper
def check_search(
    rules: Record,
    world: Bytes,
    start: Bytes,
    text: Bytes,
    buffers: ReplayBuffers,
    generation: int,
    hints: Ints,
    parents: Ints,
    verdict: Record,
) -> bool:
    """Record the first line that breaks the rules, if it comes before any fault that the parser found.

    The parents of an implicit trace are written into `parents`. Return false if the hash table is too small.
    """
    lines, states, width = buffers.lines[: buffers.outline.lines], buffers.states, put(buffers.states, 0, start)
    free_slots = len(buffers.table) * 3 // 4
    if not verdict.explicit:
        free_slots -= index_actions(rules, world, text, lines, buffers.table, generation)
    nodes, at_goal, blocked_seen, last_blocked = 0, False, 0, _NOT_BLOCKED
    for place in range(len(lines)):
        line = lines[place]
        code, fault_state, stated = FaultCode.NONE, max(0, nodes - 1), text[line.body : line.end]
        if line.kind == ROOT:
            code = FaultCode.NONE if _shows_as(rules, world, start, stated) else FaultCode.WRONG_ROOT
        elif line.kind == BLOCKED:
            nth = _which_blocked(rules, world, nth_state(states, width, fault_state), stated)
            code = FaultCode.FALSE_BLOCKED if nth == _NOT_BLOCKED else FaultCode.NONE
            # A repeated BLOCKED line is surplus. One bit remembers each of a node's first 63 blocked moves, and any
            # further move counts as new only if it comes in order.
            bit = 1 << nth if 0 <= nth < 63 else 0
            if at_goal or blocked_seen & bit or (not bit and nth <= last_blocked):
                verdict.surplus_bytes += line.end - line.start + 1
            blocked_seen, last_blocked = blocked_seen | bit, max(last_blocked, nth)
        elif line.kind == GOAL:
            code = FaultCode.NONE if at_goal else FaultCode.FALSE_GOAL
        elif line.kind in (EXPANSION, NO_PLAN) and at_goal:
            code = FaultCode.PAST_GOAL
        elif line.kind == EXPANSION:
            action, child = text[line.action : line.action_end], nth_state(states, width, nodes)
            parent, hint = int64(line.parent), NO_PARENT
            if not verdict.explicit:
                parent, is_ambiguous = find_parent(buffers.table, generation, action, stated)
                if is_ambiguous:
                    verdict.ambiguous += 1
                    hint = hints[nodes - 1] if nodes <= len(hints) and 0 <= hints[nodes - 1] < nodes else NO_PARENT
            code = FaultCode.NO_PARENT
            for candidate in (int64(hint), parent):
                if candidate != NO_PARENT and code != FaultCode.NONE:
                    fault_state = parents[nodes - 1] = candidate
                    code = _check_step(rules, world, nth_state(states, width, candidate), action, stated, child)

        if code != FaultCode.NONE:
            verdict.code, verdict.line, verdict.nodes = code, line.number, nodes
            verdict.action, verdict.action_end = line.action, line.action_end
            _keep_fault_state(verdict, nth_state(states, width, fault_state))
            break
        if line.kind in (ROOT, EXPANSION):
            state = nth_state(states, width, nodes)
            buffers.steps[nodes], blocked_seen, last_blocked = place, 0, _NOT_BLOCKED
            at_goal = is_goal(rules, world, state)
            if not (verdict.explicit or at_goal):
                free_slots = index_steps(rules, world, state, nodes, buffers.table, generation, free_slots)
                if free_slots == TABLE_FULL:
                    return False
            nodes += 1
    verdict.reached_goal = at_goal
    return True


@helper
def _check_step(rules: Record, world: Bytes, state: Bytes, action: Bytes, stated: Bytes, child: Bytes) -> FaultCode:
    """Check that the action is legal in `state` and gives the state `stated`, which is written into `child`."""
    if not _apply_written_action(rules, world, state, action, child):
        return FaultCode.ILLEGAL_ACTION
    return FaultCode.NONE if _shows_as(rules, world, child, stated) else FaultCode.WRONG_STATE


@helper
def _apply_written_action(rules: Record, world: Bytes, state: Bytes, written: Bytes, child: Bytes) -> bool:
    """Apply the legal action that has this text. Return false if there is none."""
    actions, text_buffer = stack_array(MAX_ACTIONS, np.int32), stack_array(TEXT_BYTES, np.int8)
    read = rule.read_action(rules, world, written) if rules.read_action else 0
    for action in actions[: accepted_actions(rules, world, state, actions)]:
        if rules.read_action and action != read:
            continue
        if equal(written, text_buffer[: put_action(text_buffer, int64(0), rules, world, state, int64(action))]):
            apply(rules, world, state, action, child)
            return True
    return False


@helper
def _shows_as(rules: Record, world: Bytes, state: Bytes, stated: Bytes) -> bool:
    text_buffer = stack_array(TEXT_BYTES, np.int8)
    return equal(stated, text_buffer[: rule.show_state(rules, world, state, text_buffer, 0)])


@helper
def _which_blocked(rules: Record, world: Bytes, state: Bytes, stated: Bytes) -> int:
    """Return the index of the stated move among those that are blocked in the state, or `_NOT_BLOCKED`."""
    text_buffer, nth = stack_array(TEXT_BYTES, np.int8), 0
    while True:
        end = rule.show_blocked(rules, world, state, nth, text_buffer, 0)
        if not end or equal(stated, text_buffer[:end]):
            return nth if end else _NOT_BLOCKED
        nth += 1


@helper
def check_plan(rules: Record, world: Bytes, start: Bytes, text: Bytes, buffers: ReplayBuffers, verdict: Record) -> None:
    """Check that the plan's actions are legal and lead from the start to a goal."""
    outline, sid = buffers.outline, 0
    state, child = stack_array(STATE_BYTES, np.int8)[: len(start)], stack_array(STATE_BYTES, np.int8)[: len(start)]
    put(state, 0, start)
    code, at, verdict.plan_length = FaultCode.NONE, skip_blanks(text, int64(outline.plan)), 0
    while at < len(text) and code == FaultCode.NONE:
        end = at
        while end < len(text) and text[end] != SPACE:
            end += 1
        if _apply_written_action(rules, world, state, text[at:end], child):
            put(state, 0, child)
            verdict.plan_length += 1
            if verdict.code == FaultCode.NONE and not verdict.explicit:
                sid = _next_node_on_plan(text, buffers, verdict.nodes, sid, text[at:end], state)
        else:
            code = FaultCode.ILLEGAL_PLAN
        at = skip_blanks(text, end)
    if code == FaultCode.NONE and not is_goal(rules, world, state):
        code = FaultCode.PLAN_MISSES_GOAL
    verdict.correct, verdict.plan_is_path = code == FaultCode.NONE, sid == verdict.nodes - 1
    if verdict.code == FaultCode.NONE and not verdict.correct:
        verdict.code, verdict.line = code, outline.plan_line
        _keep_fault_state(verdict, state)


@helper
def _next_node_on_plan(text: Bytes, buffers: ReplayBuffers, nodes: int, after: int, action: Bytes, state: Bytes) -> int:
    """Return the first node after `after` that has this action and this state, or `nodes` if there is none.

    An implicit step may have several parents, so a plan is a path of the tree if any choice of parents makes it one.
    """
    for sid in range(after + 1, nodes):
        line = buffers.lines[buffers.steps[sid]]
        own_state, own_action = nth_state(buffers.states, len(state), sid), text[line.action : line.action_end]
        if equal(state, own_state) and equal(action, own_action):
            return sid
    return nodes


@helper
def _keep_fault_state(verdict: Record, state: Bytes) -> None:
    for index in range(len(state)):
        verdict.fault_state[index] = state[index]
