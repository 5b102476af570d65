"""Replays traces by the puzzles' rules, many at a time.

A state in a trace is never parsed. The rules work out what it must be, and its text must be that state's text.
So whatever a model writes, only states that the rules made are ever indexed with.
"""

from typing import NamedTuple

import numpy as np

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.problem import apply, key_of, read_with_rules
from datagen.lintree.puzzles.rng import hash_bytes, mix
from datagen.lintree.puzzles.rules import MAX_ACTIONS, PIECE_BYTES, STATE_BYTES, unpack
from datagen.lintree.search.hash_table import find_slot, new_table, set_slot
from datagen.lintree.search.tree import nth_state
from datagen.lintree.traces.surplus import measure_surplus
from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, int64, kernel, stack_array
from datagen_formats.lintree.faults import FaultCode
from datagen_formats.lintree.lines import BLOCKED, EXPANSION, GOAL, ROOT
from datagen_formats.lintree.parse import NO_BUDGET, OUTLINE, new_line_buffer, parse
from datagen_formats.ragged import Ragged, row_of
from datagen_formats.text import SPACE, equal, put, skip_blanks

_FLAGS = ("explicit", "valid", "correct", "reached_goal", "drafted", "plan_is_path")
_COUNTS = ("code", "line", "expansions", "nodes", "ambiguous", "plan_length", "action", "action_end")
_SIZES = ("step_bytes", "surplus_bytes")

# `nodes` were made before the first fault. `fault_state` is the state in which the fault arose, and `action` to
# `action_end` is the faulty step's action in the text. `plan_length` counts the plan's actions up to the first illegal
# one. `plan_is_path` and the sizes hold only for a row with no fault; surplus.py says what they mean.
VERDICT = np.dtype(
    [
        ("key", np.uint64),
        *((name, np.int32) for name in (*_COUNTS, *_SIZES)),
        *((name, np.bool_) for name in _FLAGS),
        ("fault_state", np.int8, STATE_BYTES),
    ],
    align=True,
)

_NONE = -1
_TABLE_FULL = -2
_AMBIGUOUS = 1 << 30


class ReplayResult(NamedTuple):
    verdicts: Records
    parents: Ragged
    """Of the nodes before the first fault."""
    domains: Ints
    problems: Ragged


class ReplayBuffers(NamedTuple):
    lines: Records
    outline: Record
    states: Bytes
    steps: Ints
    """For each node, the place of its line in `lines`."""
    table: Records
    """For an implicit trace: from the text of a step to the earliest node that it can come from."""


def replay(
    prompts: Ragged | None, completions: Ragged, max_expansions: int | None = None, hints: Ragged | None = None
) -> ReplayResult:
    """With no prompts, only structure is checked. `hints` are parents to prefer where a step could have several."""
    rows, lengths = completions.rows, completions.lengths
    nothing = np.zeros(rows + 1, np.int32)
    domains, puzzle_rules, problems = read_with_rules(prompts or Ragged(np.empty(0, np.int8), nothing))
    lines = new_line_buffer(lengths.max(initial=0))
    states = np.empty((len(lines) + 1) * STATE_BYTES, np.int8)
    verdicts, parents = np.zeros(rows, VERDICT), Ragged.empty(rows, len(new_line_buffer(lengths.sum())), np.int32)
    hints, budget = hints or Ragged(np.empty(0, np.int32), nothing), min(max_expansions or NO_BUDGET, NO_BUDGET)
    done, steps = 0, 2 * len(lines)
    while done < rows:
        buffers = ReplayBuffers(
            lines, np.zeros(1, OUTLINE)[0], states, np.empty(len(lines), np.int32), new_table(steps)
        )
        given = (puzzle_rules, domains, problems, completions, hints, prompts is not None, budget)
        done, steps = _replay_from(done, *given, buffers, verdicts, parents), 4 * steps
    return ReplayResult(verdicts, parents, domains, problems)


@kernel
def _replay_from(
    first: int,
    puzzle_rules: Records,
    domains: Ints,
    problems: Ragged,
    completions: Ragged,
    hints: Ragged,
    has_prompts: bool,
    budget: int,
    buffers: ReplayBuffers,
    verdicts: Records,
    out: Ragged,
) -> int:
    """Replay until the table is too small, and give the row that was reached."""
    outline = buffers.outline
    for row in range(first, len(verdicts)):
        text, problem, verdict = row_of(completions, row), row_of(problems, row), verdicts[row]
        parse(text, budget, buffers.lines, outline)
        verdict.explicit, verdict.expansions, verdict.nodes = outline.explicit, outline.expansions, outline.nodes
        verdict.code, verdict.line, verdict.ambiguous = outline.code, outline.fault_line, 0
        verdict.drafted, verdict.surplus_bytes = outline.drafted, 0
        parents, count = out.data[out.offsets[row] :], 0
        for line in buffers.lines[: outline.lines]:
            if line.kind == EXPANSION:
                parents[count], count = line.parent, count + 1
        if len(problem):
            rules, verdict.key = puzzle_rules[domains[row]], key_of(problem)
            world, start = unpack(problem)
            if not _replay_trace(rules, world, start, text, buffers, row + 1, row_of(hints, row), parents, verdict):
                return row
        elif has_prompts:
            verdict.code, verdict.nodes = FaultCode.BAD_PROMPT, 0
        verdict.valid = verdict.code == FaultCode.NONE or verdict.code == FaultCode.MISSING_PLAN
        if len(problem) and outline.plan_line:
            world, start = unpack(problem)
            _replay_plan(puzzle_rules[domains[row]], world, start, text[: outline.plan_end], buffers, verdict)
            if verdict.code == FaultCode.NONE:
                measure_surplus(text, buffers.lines[: outline.lines], parents, buffers.steps, verdict)
        out.offsets[row + 1] = out.offsets[row] + max(0, verdict.nodes - 1)
    return len(verdicts)


@helper
def _replay_trace(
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
    """Note the first line that breaks the rules, if it comes before the parser's fault. False asks for more room."""
    lines, states, width = buffers.lines[: buffers.outline.lines], buffers.states, put(buffers.states, 0, start)
    spare = len(buffers.table) * 3 // 4
    if not verdict.explicit:
        spare -= _index_actions(rules, world, text, lines, buffers.table, generation)
    nodes, at_goal, noted, last_noted = 0, False, 0, _NONE
    for place in range(len(lines)):
        line = lines[place]
        code, fault_state, stated = FaultCode.NONE, max(0, nodes - 1), text[line.body : line.end]
        if line.kind == ROOT:
            code = FaultCode.NONE if _shows_as(rules, world, start, stated) else FaultCode.WRONG_ROOT
        elif line.kind == BLOCKED:
            nth = _which_blocked(rules, world, nth_state(states, width, fault_state), stated)
            code = FaultCode.FALSE_BLOCKED if nth == _NONE else FaultCode.NONE
            # A node's first 63 blocked moves each have a bit. Later ones count as new only if they come in order.
            bit = 1 << nth if 0 <= nth < 63 else 0
            if at_goal or noted & bit or (not bit and nth <= last_noted):
                verdict.surplus_bytes += line.end - line.start + 1
            noted, last_noted = noted | bit, max(last_noted, nth)
        elif line.kind == GOAL:
            code = FaultCode.NONE if at_goal else FaultCode.FALSE_GOAL
        elif line.kind == EXPANSION and at_goal:
            code = FaultCode.PAST_GOAL
        elif line.kind == EXPANSION:
            action, child = text[line.action : line.action_end], nth_state(states, width, nodes)
            parent, hint = int64(line.parent), _NONE
            if not verdict.explicit:
                slot = buffers.table[find_slot(buffers.table, generation, hash_bytes(key_of(action), stated))]
                parent = slot.value & ~_AMBIGUOUS if slot.generation == generation else _NONE
                if parent != _NONE and slot.value & _AMBIGUOUS:
                    verdict.ambiguous += 1
                    hint = hints[nodes - 1] if nodes <= len(hints) and 0 <= hints[nodes - 1] < nodes else _NONE
            code = FaultCode.NO_PARENT
            for candidate in (int64(hint), parent):
                if candidate != _NONE and code != FaultCode.NONE:
                    fault_state = parents[nodes - 1] = candidate
                    code = _check_step(rules, world, nth_state(states, width, candidate), action, stated, child)

        if code != FaultCode.NONE:
            verdict.code, verdict.line, verdict.nodes = code, line.number, nodes
            verdict.action, verdict.action_end = line.action, line.action_end
            keep_fault_state(verdict, nth_state(states, width, fault_state))
            break
        if line.kind in (ROOT, EXPANSION):
            state = nth_state(states, width, nodes)
            buffers.steps[nodes], noted, last_noted = place, 0, _NONE
            at_goal = rule.heuristic(rules, world, state) == 0
            if not (verdict.explicit or at_goal):
                spare = _index_steps(rules, world, state, nodes, buffers.table, generation, spare)
                if spare == _TABLE_FULL:
                    return False
            nodes += 1
    verdict.reached_goal = at_goal
    return True


@helper
def _index_actions(rules: Record, world: Bytes, text: Bytes, lines: Records, table: Records, generation: int) -> int:
    """Put the trace's actions in the table, so that steps by any other action need not be worked out."""
    for line in lines:
        if line.kind == EXPANSION:
            key = _key_of_text(rules, world, text[line.action : line.action_end])
            set_slot(table, find_slot(table, generation, key), generation, key, 0)
    return len(lines)


@helper
def _index_steps(
    rules: Record, world: Bytes, state: Bytes, sid: int, table: Records, generation: int, spare: int
) -> int:
    """Put the steps from a node in the table, and give the number of slots that may still be filled."""
    actions, piece = stack_array(MAX_ACTIONS, np.int32), stack_array(PIECE_BYTES, np.int8)
    child = stack_array(STATE_BYTES, np.int8)[: len(state)]
    for action in actions[: rule.actions(rules, world, state, actions)]:
        if table[find_slot(table, generation, _key_of_action(rules, world, int64(action)))].generation == generation:
            apply(rules, world, state, action, child)
            key = key_of(piece[: rule.show_action(rules, world, action, piece, 0)])
            key = hash_bytes(key, piece[: rule.show_state(rules, world, child, piece, 0)])
            slot = find_slot(table, generation, key)
            if table[slot].generation == generation:
                table[slot].value |= _AMBIGUOUS
            elif spare > 0:
                set_slot(table, slot, generation, key, sid)
                spare -= 1
            else:
                return _TABLE_FULL
    return spare


@helper
def _key_of_text(rules: Record, world: Bytes, written: Bytes) -> np.uint64:
    """A hash that is `_key_of_action` of the action that is written so."""
    return mix(np.uint64(0), rule.read_action(rules, world, written)) if rules.read_action else key_of(written)


@helper
def _key_of_action(rules: Record, world: Bytes, action: int) -> np.uint64:
    if rules.read_action:
        return mix(np.uint64(0), action)
    piece = stack_array(PIECE_BYTES, np.int8)
    return key_of(piece[: rule.show_action(rules, world, action, piece, 0)])


@helper
def _check_step(rules: Record, world: Bytes, state: Bytes, action: Bytes, stated: Bytes, child: Bytes) -> FaultCode:
    if not apply_written_action(rules, world, state, action, child):
        return FaultCode.ILLEGAL_ACTION
    return FaultCode.NONE if _shows_as(rules, world, child, stated) else FaultCode.WRONG_STATE


@helper
def apply_written_action(rules: Record, world: Bytes, state: Bytes, written: Bytes, child: Bytes) -> bool:
    """Apply the legal action that is written so, if there is one."""
    actions, piece = stack_array(MAX_ACTIONS, np.int32), stack_array(PIECE_BYTES, np.int8)
    read = rule.read_action(rules, world, written) if rules.read_action else 0
    for action in actions[: rule.actions(rules, world, state, actions)]:
        is_likely = action == read or not rules.read_action
        if is_likely and equal(written, piece[: rule.show_action(rules, world, action, piece, 0)]):
            apply(rules, world, state, action, child)
            return True
    return False


@helper
def _shows_as(rules: Record, world: Bytes, state: Bytes, stated: Bytes) -> bool:
    piece = stack_array(PIECE_BYTES, np.int8)
    return equal(stated, piece[: rule.show_state(rules, world, state, piece, 0)])


@helper
def _which_blocked(rules: Record, world: Bytes, state: Bytes, stated: Bytes) -> int:
    """The number of the stated move among those that are blocked in the state, or `_NONE`."""
    piece, nth = stack_array(PIECE_BYTES, np.int8), 0
    while True:
        end = rule.show_blocked(rules, world, state, nth, piece, 0)
        if not end or equal(stated, piece[:end]):
            return nth if end else _NONE
        nth += 1


@helper
def _replay_plan(
    rules: Record, world: Bytes, start: Bytes, text: Bytes, buffers: ReplayBuffers, verdict: Record
) -> None:
    outline, sid = buffers.outline, 0
    state, child = stack_array(STATE_BYTES, np.int8)[: len(start)], stack_array(STATE_BYTES, np.int8)[: len(start)]
    put(state, 0, start)
    code, at, verdict.plan_length = FaultCode.NONE, skip_blanks(text, int64(outline.plan)), 0
    while at < len(text) and code == FaultCode.NONE:
        end = at
        while end < len(text) and text[end] != SPACE:
            end += 1
        if apply_written_action(rules, world, state, text[at:end], child):
            put(state, 0, child)
            verdict.plan_length += 1
            if verdict.code == FaultCode.NONE and not verdict.explicit:
                sid = _next_made_by(text, buffers, verdict.nodes, sid, text[at:end], state)
        else:
            code = FaultCode.ILLEGAL_PLAN
        at = skip_blanks(text, end)
    if code == FaultCode.NONE and rule.heuristic(rules, world, state):
        code = FaultCode.PLAN_MISSES_GOAL
    verdict.correct, verdict.plan_is_path = code == FaultCode.NONE, sid == verdict.nodes - 1
    if verdict.code == FaultCode.NONE and not verdict.correct:
        verdict.code, verdict.line = code, outline.plan_line
        keep_fault_state(verdict, state)


@helper
def _next_made_by(text: Bytes, buffers: ReplayBuffers, nodes: int, after: int, action: Bytes, state: Bytes) -> int:
    """The first node after `after` that this action made with this state, or `nodes` if there is none.

    An implicit step may have several parents, so a plan is a path of the tree if any choice of them makes it one.
    """
    for sid in range(after + 1, nodes):
        line = buffers.lines[buffers.steps[sid]]
        if equal(state, nth_state(buffers.states, len(state), sid)) and equal(
            action, text[line.action : line.action_end]
        ):
            return sid
    return nodes


@helper
def keep_fault_state(verdict: Record, state: Bytes) -> None:
    for index in range(len(state)):
        verdict.fault_state[index] = state[index]
