"""Writes and reads single lines of a trace. These are the kinds of line, with the implicit format on the right:

EXPAND sid=0 STATE                        EXPAND STATE
EXPAND sid=0 ACT ACTION -> sid=1 STATE    EXPAND ACT ACTION -> STATE
BLOCKED ACT ACTION -> OBSTACLE
GOAL_REACHED
PLAN ACTION ACTION
NO_PLAN

A search that failed ends in `NO_PLAN`, in place of the two lines before it.
"""

import numpy as np

from datagen_formats.kernel import Bytes, Record, helper
from datagen_formats.text import FAILED, put, put_number, read_number, skip, skip_past

UNKNOWN, ROOT, EXPANSION, BLOCKED, GOAL, PLAN, NO_PLAN = range(7)
NO_SID = -1
_ARROW = len(" -> ")

# `start` to `end`, `action` to `action_end` and `body` to `end` are places in the completion. The body is what is left
# of the line: a state, a blocked move, or the plan's actions.
_FIELDS = "kind number parent sid action action_end body start end"
LINE = np.dtype([(name, np.int32) for name in _FIELDS.split()])


@helper
def put_root(out: Bytes, at: int, explicit: bool, state: Bytes) -> int:
    at = put(out, at, "EXPAND ")
    at = _put_sid(out, at, explicit, 0)
    return put(out, put(out, at, state), "\n")


@helper
def put_expansion(out: Bytes, at: int, explicit: bool, parent: int, action: Bytes, sid: int, state: Bytes) -> int:
    at = _put_sid(out, put(out, at, "EXPAND "), explicit, parent)
    at = put(out, put(out, at, "ACT "), action)
    at = _put_sid(out, put(out, at, " -> "), explicit, sid)
    return put(out, put(out, at, state), "\n")


@helper
def put_blocked(out: Bytes, at: int, move: Bytes) -> int:
    return put(out, put(out, put(out, at, "BLOCKED ACT "), move), "\n")


@helper
def put_goal(out: Bytes, at: int) -> int:
    return put(out, at, "GOAL_REACHED\n")


@helper
def put_plan(out: Bytes, at: int) -> int:
    return put(out, at, "PLAN")


@helper
def put_no_plan(out: Bytes, at: int) -> int:
    return put(out, at, "NO_PLAN")


@helper
def put_planned(out: Bytes, at: int, action: Bytes) -> int:
    return put(out, put(out, at, " "), action) if len(action) else at


@helper
def _put_sid(out: Bytes, at: int, explicit: bool, sid: int) -> int:
    return put(out, put_number(out, put(out, at, "sid="), sid), " ") if explicit else at


@helper
def read_line(text: Bytes, start: int, line: Record) -> None:
    """Fill in the record `line` from `text[start:]`. The caller cuts `text` off at the end of the line."""
    line.kind, line.parent, line.sid, line.start, line.end = UNKNOWN, NO_SID, NO_SID, start, len(text)
    line.body = skip(text, start, "EXPAND ")
    if line.body != FAILED:
        _read_expand(text, line)
        return
    line.body = skip(text, start, "BLOCKED ACT ")
    if skip_past(text, line.body, " -> ") != FAILED:
        line.kind = BLOCKED
    elif skip(text, start, "GOAL_REACHED") == len(text):
        line.kind, line.body = GOAL, len(text)
    elif skip(text, start, "PLAN") == len(text):
        line.kind, line.body = PLAN, len(text)
    elif skip(text, start, "PLAN ") != FAILED:
        line.kind, line.body = PLAN, skip(text, start, "PLAN ")
    elif skip(text, start, "NO_PLAN") == len(text):
        line.kind, line.body = NO_PLAN, len(text)


@helper
def _read_expand(text: Bytes, line: Record) -> None:
    first_sid, at = _read_sid(text, line.body)
    line.action = skip(text, at, "ACT ")
    if line.action == FAILED:
        line.kind, line.sid, line.body = ROOT, first_sid, at
    else:
        at = skip_past(text, line.action, " -> ")
        line.kind, line.parent, line.action_end = EXPANSION, first_sid, at - _ARROW
        line.sid, line.body = _read_sid(text, at)
    if line.body == FAILED:
        line.kind = UNKNOWN


@helper
def _read_sid(text: Bytes, at: int) -> tuple[int, int]:
    digits = skip(text, at, "sid=")
    if digits == FAILED:
        return NO_SID, at
    sid, at = read_number(text, digits)
    return sid, skip(text, at, " ")
