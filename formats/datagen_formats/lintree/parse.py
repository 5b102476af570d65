"""Parses a completion into the lines of a trace, and checks their order and their sids. No puzzle is needed for that.

Models wrap their traces in reasoning, in think and answer tags, and in code fences. The helpers at the end of this file
skip those.
"""

import numpy as np

from datagen_formats.kernel import Bytes, Record, Records, helper, kernel, stack_array
from datagen_formats.lintree.faults import FaultCode
from datagen_formats.lintree.lines import (
    BLOCKED,
    EXPANSION,
    GOAL,
    LINE,
    NO_PLAN,
    NO_SID,
    PLAN,
    ROOT,
    UNKNOWN,
    read_line,
)
from datagen_formats.text import FAILED, NEWLINE, is_blank, skip, skip_blanks, skip_past

NO_BUDGET = 2**31 - 1
NO_TAG, THINK, THINK_END, ANSWER, ANSWER_END = range(5)
TAG_START = ord("<")

# What the parser learned about a completion:
#   explicit                   whether the trace is in the explicit format
#   lines, nodes               how many lines and nodes come before the first fault
#   expansions                 how many expansions the text after the reasoning holds, even past a fault
#   plan, plan_end, plan_line  where the plan's actions stand, and their line number, which is 0 without a plan
#   code, fault_line           the first fault, as a `FaultCode`, and its line number
#   drafted                    whether the reasoning holds steps in the trace's own format
_FIELDS = "explicit lines nodes expansions plan plan_end plan_line code fault_line drafted"
OUTLINE = np.dtype([(name, np.int32) for name in _FIELDS.split()])


def new_line_buffer(longest_text: int) -> Records:
    """Allocate enough `LINE` records for any completion of this many bytes."""
    return np.empty(longest_text // len("GOAL_REACHED") + 4, LINE)


@kernel
def parse(text: Bytes, max_expansions: int, lines: Records, outline: Record) -> None:
    """Fill in `outline`, and one record of `lines` for each line that comes before the first fault."""
    at, outline.drafted = after_plain_reasoning(text), False
    _parse_from(text, at, max_expansions, lines, outline)
    # Reasoning that speaks of EXPAND is rare and always looks like a fault, so only a fault makes us look for it.
    if outline.code != FaultCode.NONE:
        later, outline.drafted = _after_last_draft(text, at)
        if later > at:
            _parse_from(text, later, max_expansions, lines, outline)


@kernel
def _parse_from(text: Bytes, at: int, max_expansions: int, lines: Records, outline: Record) -> None:
    outline.explicit = outline.lines = outline.nodes = outline.expansions = outline.plan_line = 0
    outline.code = FaultCode.NONE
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
            if outline.code == FaultCode.NONE:
                if outline.lines == 0:
                    outline.explicit = line.sid != NO_SID
                outline.code, outline.fault_line = _fault_of_line(line, previous, outline, max_expansions), number
            if outline.code == FaultCode.NONE:
                outline.lines += 1
                outline.nodes += line.kind in (ROOT, EXPANSION)
                previous = line.kind
        if tag == NO_TAG:
            at, number = at + 1, number + 1
        else:
            opens_answer = tag == ANSWER
    if outline.code == FaultCode.NONE and previous == NO_PLAN:
        outline.code = FaultCode.NO_PLAN
    elif outline.code == FaultCode.NONE and previous != PLAN:
        unfinished = FaultCode.MISSING_PLAN if previous == GOAL else FaultCode.MISSING_GOAL
        outline.code, outline.fault_line = unfinished if outline.nodes else FaultCode.MISSING_ROOT, last_number + 1


@helper
def _fault_of_line(line: Record, previous: int, outline: Record, max_expansions: int) -> FaultCode:
    """Return the fault of a line that follows a line of the kind `previous`, or `NONE` if it may stand there."""
    if previous in (PLAN, NO_PLAN) or (previous == GOAL and line.kind != PLAN):
        return FaultCode.TEXT_AFTER_END
    if outline.nodes == 0:
        return FaultCode.NONE if line.kind == ROOT and line.sid <= 0 else FaultCode.MISSING_ROOT
    if line.kind == UNKNOWN:
        return FaultCode.BAD_LINE
    if line.kind == ROOT:
        return FaultCode.SECOND_ROOT
    if line.kind == PLAN:
        return FaultCode.NONE if previous == GOAL else FaultCode.MISSING_GOAL
    if line.kind in (BLOCKED, GOAL, NO_PLAN):
        return FaultCode.NONE
    if not (line.parent != NO_SID) == (line.sid != NO_SID) == outline.explicit:
        return FaultCode.MIXED_FORMAT
    if outline.explicit and line.sid != outline.nodes:
        return FaultCode.REPEATED_SID if line.sid < outline.nodes else FaultCode.SKIPPED_SID
    if line.parent >= outline.nodes:
        return FaultCode.UNKNOWN_PARENT
    return FaultCode.OVER_BUDGET if outline.nodes > max_expansions else FaultCode.NONE


@helper
def _after_last_draft(text: Bytes, at: int) -> tuple[int, bool]:
    """Find the last `</think>` that a root line follows. Return its end, and whether an expansion stands before it."""
    line = stack_array(1, LINE)[0]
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


@helper
def read_tag(text: Bytes, at: int) -> tuple[int, int]:
    """Return the tag that starts at `at`, or `NO_TAG`, and the position after it."""
    if skip(text, at, "<think>") != FAILED:
        return THINK, skip(text, at, "<think>")
    if skip(text, at, "</think>") != FAILED:
        return THINK_END, skip(text, at, "</think>")
    if skip(text, at, "<answer>") != FAILED:
        return ANSWER, skip(text, at, "<answer>")
    if skip(text, at, "</answer>") != FAILED:
        return ANSWER_END, skip(text, at, "</answer>")
    return NO_TAG, at


@helper
def end_of_line(text: Bytes, at: int) -> int:
    """Return the position of the next newline or tag. A tag ends a line of the trace as a newline does."""
    while at < len(text) and text[at] != NEWLINE and (text[at] != TAG_START or read_tag(text, at)[0] == NO_TAG):
        at += 1
    return at


@helper
def trimmed(text: Bytes, start: int) -> tuple[int, int]:
    """Return the bounds of `text[start:]` without the blanks at its ends. A code fence counts as an empty line."""
    start, end = skip_blanks(text, start), len(text)
    while end > start and is_blank(text[end - 1]):
        end -= 1
    # A fence may name a language, but may not hide a line of the trace.
    if skip(text, start, "```") != FAILED and skip_past(text[:end], skip_blanks(text, start + 3), " ") == FAILED:
        return end, end
    return start, end


@helper
def after_plain_reasoning(text: Bytes) -> int:
    """Return the position after a byte order mark, and after reasoning that ends in `</think>` before any `EXPAND`."""
    start = max(0, skip(text, 0, "\ufeff"))
    trace = skip_past(text, start, "EXPAND ")
    return max(start, skip_past(text if trace == FAILED else text[:trace], start, "</think>"))
