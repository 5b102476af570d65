"""A completion, as a model really writes it, to a list of lines whose structure is sound."""

import numpy as np

from datagen_formats.kernel import Bytes, Record, Records, helper, kernel, scratch
from datagen_formats.lintree.faults import Code
from datagen_formats.lintree.lines import BLOCKED, EXPANSION, GOAL, LINE, NO_SID, PLAN, ROOT, UNKNOWN, read_line
from datagen_formats.lintree.wrapping import (
    ANSWER,
    NO_TAG,
    THINK_END,
    after_plain_reasoning,
    end_of_line,
    read_tag,
    trimmed,
)
from datagen_formats.text import FAILED, NEWLINE

NO_BUDGET = 2**31 - 1

# `lines` and `nodes` count what comes before the first fault. `expansions` and the plan are from all the text after
# the reasoning. `drafted` says that the reasoning holds steps in the trace's own format.
_FIELDS = "explicit lines nodes expansions plan plan_end plan_line code fault_line drafted"
OUTLINE = np.dtype([(name, np.int32) for name in _FIELDS.split()])


def room_for_lines(longest_text: int) -> Records:
    return np.empty(longest_text // len("GOAL_REACHED") + 4, LINE)


@kernel
def parse(text: Bytes, max_expansions: int, lines: Records, outline: Record) -> None:
    """Fill in `lines` up to the first fault, and `outline`."""
    at, outline.drafted = after_plain_reasoning(text), False
    _parse_from(text, at, max_expansions, lines, outline)
    # Reasoning that speaks of EXPAND is rare and always looks like a fault, so only a fault makes us look for it.
    if outline.code != Code.NONE:
        later, outline.drafted = _after_last_draft(text, at)
        if later > at:
            _parse_from(text, later, max_expansions, lines, outline)


@kernel
def _parse_from(text: Bytes, at: int, max_expansions: int, lines: Records, outline: Record) -> None:
    outline.explicit = outline.lines = outline.nodes = outline.expansions = outline.plan_line = 0
    outline.code = Code.NONE
    previous, last_number, number, opens_answer = UNKNOWN, 0, 1, False
    for byte in text[:at]:
        number += byte == NEWLINE
    while at < len(text):
        line_end = end_of_line(text, at)
        start, end = trimmed(text[:line_end], at)
        tag, at = read_tag(text, line_end)
        line = lines[outline.lines]
        if start < end:
            read_line(text[:end], start, line)
        # In answer tags the word PLAN may be left out, or may stand before the opening tag.
        if start < end and not (line.kind == PLAN and line.body == end and tag == ANSWER):
            if line.kind == UNKNOWN and opens_answer:
                line.kind, line.body = PLAN, start
            line.number = last_number = number
            opens_answer = False
            outline.expansions += line.kind == EXPANSION
            if line.kind == PLAN and not outline.plan_line:
                outline.plan, outline.plan_end, outline.plan_line = line.body, line.end, number
            if outline.code == Code.NONE:
                if outline.lines == 0:
                    outline.explicit = line.sid != NO_SID
                outline.code, outline.fault_line = _misplaced(line, previous, outline, max_expansions), number
            if outline.code == Code.NONE:
                outline.lines += 1
                outline.nodes += line.kind in (ROOT, EXPANSION)
                previous = line.kind
        if tag == NO_TAG:
            at, number = at + 1, number + 1
        else:
            opens_answer = tag == ANSWER
    if outline.code == Code.NONE and previous != PLAN:
        unfinished = Code.MISSING_PLAN if previous == GOAL else Code.MISSING_GOAL
        outline.code, outline.fault_line = unfinished if outline.nodes else Code.MISSING_ROOT, last_number + 1


@helper
def _misplaced(line: Record, previous: int, outline: Record, max_expansions: int) -> Code:
    if previous == PLAN or (previous == GOAL and line.kind != PLAN):
        return Code.TEXT_AFTER_END
    if outline.nodes == 0:
        return Code.NONE if line.kind == ROOT and line.sid <= 0 else Code.MISSING_ROOT
    if line.kind == UNKNOWN:
        return Code.BAD_LINE
    if line.kind == ROOT:
        return Code.SECOND_ROOT
    if line.kind == PLAN:
        return Code.NONE if previous == GOAL else Code.MISSING_GOAL
    if line.kind in (BLOCKED, GOAL):
        return Code.NONE
    if not (line.parent != NO_SID) == (line.sid != NO_SID) == outline.explicit:
        return Code.MIXED_FORMAT
    if outline.explicit and line.sid != outline.nodes:
        return Code.REPEATED_SID if line.sid < outline.nodes else Code.SKIPPED_SID
    if line.parent >= outline.nodes:
        return Code.UNKNOWN_PARENT
    return Code.OVER_BUDGET if outline.nodes > max_expansions else Code.NONE


@helper
def _after_last_draft(text: Bytes, at: int) -> tuple[int, bool]:
    """The end of the last `</think>` that a root follows, and whether a step of a trace stands before it."""
    line = scratch(1, LINE)[0]
    found, drafted, has_step, think_end = at, False, False, FAILED
    while at < len(text):
        line_end = end_of_line(text, at)
        start, end = trimmed(text[:line_end], at)
        if start < end:
            read_line(text[:end], start, line)
            if line.kind == ROOT and think_end != FAILED:
                found, drafted = think_end, has_step
            has_step, think_end = has_step or line.kind == EXPANSION, FAILED
        tag, at = read_tag(text, line_end)
        think_end = at if tag == THINK_END else think_end
        at += tag == NO_TAG
    return found, drafted
