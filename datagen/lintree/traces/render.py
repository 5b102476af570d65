"""Turns the events of searches into dataset rows in both formats, writing the text straight into Arrow's buffers."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.problem import as_array, hash_of, put_action, put_prompt
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.rules import PROMPT_BYTES, STATE_BYTES, TEXT_BYTES, unpack
from datagen.lintree.search.tree import nth_state, replay_events
from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, int64, kernel, stack_array
from datagen_formats.lintree.lines import (
    put_blocked,
    put_expansion,
    put_goal,
    put_no_plan,
    put_plan,
    put_planned,
    put_root,
)
from datagen_formats.lintree.schema import FORMATS
from datagen_formats.ragged import Ragged, numbers, row_of
from datagen_formats.shards import BATCH_BYTES
from datagen_formats.text import put

_LINE_BYTES = 3 * TEXT_BYTES
_HEX = np.frombuffer(b"0123456789abcdef", np.int8)


class RenderedRows(NamedTuple):
    """The columns of a run of rows."""

    rows: slice
    completions: dict[str, pa.Array]
    columns: dict[str, pa.Array]


class _TextBuffers(NamedTuple):
    ids: Ragged
    prompts: Ragged
    explicit: Ragged
    implicit: Ragged
    actions: Ragged
    plans: Ints
    """For each row, the index in `actions` at which its plan starts."""
    wants_explicit: bool
    wants_implicit: bool


def render(
    puzzle: Puzzle,
    problems: Ragged,
    events: Ragged,
    solved: NDArray[np.bool_] | None = None,
    formats: Collection[str] = FORMATS,
) -> Iterator[RenderedRows]:
    """Yield the rows of searches in these formats, a few megabytes at a time. By default, all count as solved."""
    name, rows, most_nodes = as_array(puzzle.name.encode()), problems.rows, int(events.lengths.max(initial=0)) + 1
    states, path = np.empty(most_nodes * STATE_BYTES, np.int8), np.empty(most_nodes, np.int32)
    solved, text_bytes, done = np.ones(rows, np.bool_) if solved is None else solved, BATCH_BYTES, 0
    while done < rows:
        texts = _new_buffers(rows - done, len(name), len(events.data), text_bytes, formats)
        searches = (problems.between(done), events.between(done), solved[done:])
        if not (count := _render_all(puzzle.rules, name, *searches, states, path, texts)):
            text_bytes *= 2
            continue
        ids, prompts, explicit, implicit = (text.between(0, count).strings() for text in texts[:4])
        own_events, starts = events.between(done, done + count), problems.offsets[done : done + count]
        parents = events.data["parent"][own_events.offsets[0] : own_events.offsets[-1]]
        plans = texts.plans[: count + 1]
        columns = {
            "id": ids,
            "domain": Ragged.repeated(puzzle.name, count).strings(),
            "prompt": prompts,
            "plan": pa.ListArray.from_arrays(numbers(plans), texts.actions.between(0, plans[-1]).strings()),
            "parents": own_events.lists(numbers(parents)),
            "expansions": numbers(own_events.lengths),
            "size": numbers(problems.data[starts + 1 + problems.data[starts]].astype(np.int32)),
            "backtracks": numbers(count_backtracks(Ragged(events.data["parent"], own_events.offsets))),
        }
        completions = {"explicit": explicit, "implicit": implicit}
        yield RenderedRows(slice(done, done + count), {format: completions[format] for format in formats}, columns)
        done += count


def count_backtracks(parents: Ragged) -> Ints:
    """For each row of parents, count the expansions that go on from another node than the newest one."""
    newest = np.arange(parents.offsets[0], parents.offsets[-1], dtype=np.int32) - np.repeat(
        parents.offsets[:-1], parents.lengths
    )
    return parents.count_in_rows(parents.data[parents.offsets[0] : parents.offsets[-1]] != newest)


def _new_buffers(rows: int, name_bytes: int, events: int, text_bytes: int, formats: Collection[str]) -> _TextBuffers:
    def texts(rows: int, room: int) -> Ragged:
        # Arrow's allocator reuses the memory of earlier batches, where numpy's would get new pages from the system.
        return Ragged(np.frombuffer(pa.allocate_buffer(room), np.int8), np.zeros(rows + 1, np.int32))

    return _TextBuffers(
        ids=Ragged.empty(rows, rows * (name_bytes + 17)),
        prompts=texts(rows, text_bytes + PROMPT_BYTES),
        explicit=texts(rows, text_bytes),
        implicit=texts(rows, text_bytes),
        actions=texts(min(events, text_bytes // len("EXPAND ACT")), text_bytes),
        plans=np.zeros(rows + 1, np.int32),
        wants_explicit="explicit" in formats,
        wants_implicit="implicit" in formats,
    )


@kernel
def _render_all(
    rules: Record,
    name: Bytes,
    problems: Ragged,
    events: Ragged,
    solved: NDArray[np.bool_],
    states: Bytes,
    path: Ints,
    texts: _TextBuffers,
) -> int:
    """Render rows until a buffer is full, and return how many were rendered."""
    ids, prompts = texts.ids, texts.prompts
    for row in range(len(problems.offsets) - 1):
        problem, own_events = row_of(problems, row), row_of(events, row)
        world, start = unpack(problem)
        replay_events(rules, world, start, own_events, states)
        if prompts.offsets[row] + PROMPT_BYTES > len(prompts.data):
            return row
        if not _put_search(texts, row, rules, world, len(start), own_events, solved[row], states):
            return row
        if not _put_ending(texts, row, rules, world, len(start), own_events, solved[row], states, path):
            return row
        ids.offsets[row + 1] = _put_id(ids.data, ids.offsets[row], name, hash_of(problem))
        prompts.offsets[row + 1] = put_prompt(prompts.data, int64(prompts.offsets[row]), rules, name, world, start)
    return len(problems.offsets) - 1


@helper
def _put_search(
    texts: _TextBuffers, row: int, rules: Record, world: Bytes, width: int, events: Records, solved: bool, states: Bytes
) -> bool:
    """Write the `EXPAND` and `BLOCKED` lines in the wanted formats. Return false if they do not fit."""
    explicit, implicit = texts.explicit.data, texts.implicit.data
    at, implicit_at = int64(texts.explicit.offsets[row]), int64(texts.implicit.offsets[row])
    text_buffer, action_buffer = stack_array(TEXT_BYTES, np.int8), stack_array(TEXT_BYTES, np.int8)
    last_start = len(explicit) - _LINE_BYTES
    for sid in range(len(events) + 1):
        if max(at, implicit_at) > last_start:
            return False
        state = nth_state(states, width, sid)
        shown = text_buffer[: rule.show_state(rules, world, state, text_buffer, 0)]
        if sid == 0:
            at = put_root(explicit, at, True, shown) if texts.wants_explicit else at
            implicit_at = put_root(implicit, implicit_at, False, shown) if texts.wants_implicit else implicit_at
        else:
            parent = int64(events[sid - 1].parent)
            before, code = nth_state(states, width, parent), int64(events[sid - 1].action)
            action = action_buffer[: put_action(action_buffer, int64(0), rules, world, before, code)]
            if texts.wants_explicit:
                at = put_expansion(explicit, at, True, parent, action, sid, shown)
            if texts.wants_implicit:
                implicit_at = put_expansion(implicit, implicit_at, False, parent, action, sid, shown)
        nth = 0
        while (sid < len(events) or not solved) and max(at, implicit_at) <= last_start:
            move = text_buffer[: rule.show_blocked(rules, world, state, nth, text_buffer, 0)]
            if not len(move):
                break
            at = put_blocked(explicit, at, move) if texts.wants_explicit else at
            implicit_at = put_blocked(implicit, implicit_at, move) if texts.wants_implicit else implicit_at
            nth += 1
    texts.explicit.offsets[row + 1], texts.implicit.offsets[row + 1] = at, implicit_at
    return True


@helper
def _put_ending(
    texts: _TextBuffers,
    row: int,
    rules: Record,
    world: Bytes,
    width: int,
    events: Records,
    solved: bool,
    states: Bytes,
    path: Ints,
) -> bool:
    """Add the last lines of the trace, and the plan's actions to the `plan` column. Return false if they do not fit."""
    length, sid = 0, len(events) if solved else 0
    while sid:
        path[length], sid = sid - 1, events[sid - 1].parent
        length += 1
    actions, first = texts.actions, texts.plans[row]
    for nth in range(length):
        at, event = int64(actions.offsets[first + nth]), events[path[length - 1 - nth]]
        before = nth_state(states, width, event.parent)
        actions.offsets[first + nth + 1] = put_action(actions.data, at, rules, world, before, int64(event.action))
    texts.plans[row + 1] = first + length

    plan_bytes = length + actions.offsets[first + length] - actions.offsets[first]
    for text, is_wanted in ((texts.explicit, texts.wants_explicit), (texts.implicit, texts.wants_implicit)):
        end = int64(text.offsets[row + 1])
        if end + plan_bytes + _LINE_BYTES > len(text.data):
            return False
        if is_wanted:
            end = put_plan(text.data, put_goal(text.data, end)) if solved else put_no_plan(text.data, end)
            for nth in range(first, first + length):
                end = put_planned(text.data, end, row_of(actions, nth))
        text.offsets[row + 1] = end
    return True


@helper
def _put_id(out: Bytes, at: int, name: Bytes, key: np.uint64) -> int:
    at = put(out, put(out, at, name), "-")
    for digit in range(16):
        out[at + digit] = _HEX[key >> np.uint64(60 - 4 * digit) & np.uint64(15)]
    return at + 16
