"""Writes sound traces, whose parents are known, in either format or as JSON trees."""

import numpy as np

from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, int64, kernel
from datagen_formats.lintree.lines import (
    BLOCKED,
    EXPANSION,
    GOAL,
    NO_PLAN,
    ROOT,
    put_blocked,
    put_expansion,
    put_goal,
    put_no_plan,
    put_plan,
    put_planned,
    put_root,
)
from datagen_formats.lintree.parse import NO_BUDGET, OUTLINE, new_line_buffer, parse
from datagen_formats.ragged import Ragged, row_of
from datagen_formats.text import SPACE, put, put_number

TARGETS = ("explicit", "implicit", "tree")
_EXPLICIT, _IMPLICIT, _TREE = range(3)
_QUOTE, _BACKSLASH = ord('"'), ord("\\")
# The output is at most this many times as long as the input. In the worst case the shortest line becomes a JSON node
# and an edge, with sids of nine digits.
_GROWTH = 8


def rewrite(completions: Ragged, parents: Ragged, target: str) -> Ragged:
    """Write each completion in the `target` form. One that does not fit its `parents` gives an empty row."""
    lengths = completions.lengths
    # Memory that is never written costs nothing, so the buffer can be generous.
    out = Ragged.empty(completions.rows, _GROWTH * int(lengths.sum()) + 64 * completions.rows)
    lines, outline = new_line_buffer(lengths.max(initial=0)), np.zeros(1, OUTLINE)[0]
    _rewrite_all(completions, parents, TARGETS.index(target), lines, outline, out)
    return out


@kernel
def _rewrite_all(
    completions: Ragged, parents: Ragged, target: int, lines: Records, outline: Record, out: Ragged
) -> None:
    at = int64(0)
    for row in range(len(completions.offsets) - 1):
        text, own_parents = row_of(completions, row), row_of(parents, row)
        parse(text, NO_BUDGET, lines, outline)
        if outline.nodes == len(own_parents) + 1:
            if target == _TREE:
                at = _put_tree(out.data, at, text, lines[: outline.lines], own_parents, outline)
            else:
                at = _put_trace(out.data, at, text, lines[: outline.lines], own_parents, target == _EXPLICIT)
        out.offsets[row + 1] = at


@helper
def _put_trace(out: Bytes, at: int, text: Bytes, lines: Records, parents: Ints, explicit: bool) -> int:
    sid = 0
    for line in lines:
        body = text[line.body : line.end]
        if line.kind == ROOT:
            at = put_root(out, at, explicit, body)
        elif line.kind == EXPANSION:
            sid += 1
            at = put_expansion(out, at, explicit, parents[sid - 1], text[line.action : line.action_end], sid, body)
        elif line.kind == BLOCKED:
            at = put_blocked(out, at, body)
        elif line.kind == GOAL:
            at = put_goal(out, at)
        elif line.kind == NO_PLAN:
            at = put_no_plan(out, at)
        else:
            at = put_planned(out, put_plan(out, at), body)
    return at


@helper
def _put_tree(out: Bytes, at: int, text: Bytes, lines: Records, parents: Ints, outline: Record) -> int:
    at, sid = put(out, at, '{"nodes":['), 0
    for line in lines:
        if line.kind in (ROOT, EXPANSION):
            at = put(out, at, "]}") if sid else at
            at = put_number(out, put(out, _comma(out, at), '{"sid":'), sid)
            at = _put_string(out, put(out, at, ',"state":'), text[line.body : line.end])
            at, sid = put(out, at, ',"blocked":['), sid + 1
        elif line.kind == BLOCKED:
            at = _put_string(out, _comma(out, at), text[line.body : line.end])

    at, sid = put(out, at, ']}],"edges":['), 0
    for line in lines:
        if line.kind == EXPANSION:
            at = put_number(out, put(out, _comma(out, at), '{"parent":'), parents[sid])
            at = put_number(out, put(out, at, ',"child":'), sid + 1)
            at = _put_string(out, put(out, at, ',"action":'), text[line.action : line.action_end])
            at, sid = put(out, at, "}"), sid + 1

    at = put(out, at, '],"plan":[')
    plan, start = text[outline.plan : outline.plan_end if outline.plan_line else outline.plan], 0
    for end in range(len(plan) + 1):
        if end == len(plan) or plan[end] == SPACE:
            at = _put_string(out, _comma(out, at), plan[start:end]) if end > start else at
            start = end + 1
    return put(out, at, "]}")


@helper
def _comma(out: Bytes, at: int) -> int:
    """Write a comma, unless this is the first item of a JSON list."""
    return at if out[at - 1] == ord("[") else put(out, at, ",")


@helper
def _put_string(out: Bytes, at: int, text: Bytes) -> int:
    """Write the text as a JSON string, with its quotes and escapes."""
    at = put(out, at, '"')
    for byte in text:
        if 0 <= byte < SPACE:
            at = put_number(out, put(out, at, "\\u00"), byte >> 4)
            out[at] = ord("0") + (byte & 15) if byte & 15 < 10 else ord("a") + (byte & 15) - 10
        else:
            at = put(out, at, "\\") if byte in (_QUOTE, _BACKSLASH) else at
            out[at] = byte
        at += 1
    return put(out, at, '"')
