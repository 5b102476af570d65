"""A completion, as a model really writes it, to a list of lines whose structure is sound."""

import numpy as np

from datagen_formats.kernel import Bytes, Record, Records, helper, kernel
from datagen_formats.lintree.faults import Code
from datagen_formats.lintree.lines import BLOCKED, EXPANSION, GOAL, LINE, NO_SID, PLAN, ROOT, UNKNOWN, read_line
from datagen_formats.text import FAILED, NEWLINE, is_blank, skip, skip_blanks, skip_past

NO_BUDGET = 2**31 - 1
_THINK_END = len("</think>")

# `lines` and `nodes` count what comes before the first fault. `expansions` and the plan are from the whole text.
OUTLINE = np.dtype(
    [
        (name, np.int32)
        for name in ("explicit", "lines", "nodes", "expansions", "plan", "plan_end", "plan_line", "code", "fault_line")
    ]
)


def room_for_lines(longest_text: int) -> Records:
    return np.empty(longest_text // len("GOAL_REACHED") + 4, LINE)


@kernel
def parse(text: Bytes, max_expansions: int, lines: Records, outline: Record) -> None:
    """Fill in `lines` up to the first fault, and `outline`."""
    outline.explicit = outline.lines = outline.nodes = outline.expansions = outline.plan_line = 0
    outline.code = Code.NONE
    previous, last_number = UNKNOWN, 0
    at = _after_preamble(text)
    number = 1
    for byte in text[:at]:
        number += byte == NEWLINE
    while at < len(text):
        line_end = at
        while line_end < len(text) and text[line_end] != NEWLINE:
            line_end += 1
        start, end = _undecorated(text[:line_end], at)
        if start < end:
            line = lines[outline.lines]
            read_line(text[:end], start, line)
            line.number = last_number = number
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
        at, number = line_end + 1, number + 1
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
def _after_preamble(text: Bytes) -> int:
    """Pass a byte order mark, and reasoning that ends in `</think>` before any trace has begun."""
    start = max(0, skip(text, 0, "\ufeff"))
    trace = skip_past(text, start, "EXPAND ")
    return max(start, skip_past(text if trace == FAILED else text[:trace], start, "</think>"))


@helper
def _undecorated(text: Bytes, start: int) -> tuple[int, int]:
    """The bounds of `text[start:]` without blanks and think tags. A code fence is an empty line."""
    start, end = skip_blanks(text, start), len(text)
    start = skip_blanks(text, max(start, skip(text, start, "<think>")))
    start = skip_blanks(text, max(start, skip(text, start, "</think>")))
    while end > start:
        if is_blank(text[end - 1]):
            end -= 1
        elif skip(text, end - _THINK_END, "</think>") != FAILED:
            end -= _THINK_END
        else:
            break
    # A fence may name a language, but may not hide a line of the trace.
    if skip(text, start, "```") != FAILED and skip_past(text[:end], skip_blanks(text, start + 3), " ") == FAILED:
        return end, end
    return start, end
