"""Measures the *surplus* of a sound completion: the bytes beyond its trace and its plan. The reward charges for them.

These are free: the trace's lines as datagen writes them, a plan as long as the tree's path to the goal, one line end
for each line, and one each of the tags and code fences that may wrap a trace.
"""

from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, int64
from datagen_formats.lintree.lines import EXPANSION, ROOT
from datagen_formats.lintree.parse import ANSWER_END, NO_TAG, read_tag
from datagen_formats.text import FAILED, NEWLINE, is_blank, skip

# Other marks that may wrap a trace. Their numbers follow those of the tags, since each mark is one bit of `seen`.
_BYTE_ORDER_MARK, _FENCE, _FENCE_END = range(ANSWER_END + 1, ANSWER_END + 4)
_LINE_ENDS_PER_TAG = 2
_ROOT_WORDS, _STEP_WORDS, _SID_WORDS = len("EXPAND "), len("EXPAND ACT  -> "), len("sid= ")


@helper
def measure_surplus(text: Bytes, lines: Records, parents: Ints, steps: Ints, verdict: Record) -> None:
    """Add to the verdict's `surplus_bytes`, and set its `step_bytes` to the total length of the expansions' lines.

    The last of `lines` is the plan. `steps` gives, for each node, the index of its line in `lines`.
    """
    surplus, step_bytes = _wrapping_surplus(text, lines), 0
    for line in lines:
        if line.kind in (ROOT, EXPANSION):
            length = _plain_length(line, verdict.explicit)
            surplus += line.end - line.start - length
            step_bytes += length + 1 if line.kind == EXPANSION or verdict.nodes == 1 else 0
    verdict.surplus_bytes += surplus + _plan_surplus(text, lines, parents, steps, verdict)
    verdict.step_bytes = step_bytes


@helper
def _plain_length(line: Record, explicit: bool) -> int:
    """Return the length that a node's line has when its sids are written without leading zeros."""
    state = int64(line.end - line.body)
    if line.kind == ROOT:
        return _ROOT_WORDS + state + (_SID_WORDS + 1 if explicit else 0)
    sids = 2 * _SID_WORDS + _digits(int64(line.parent)) + _digits(int64(line.sid)) if explicit else 0
    return _STEP_WORDS + int64(line.action_end - line.action) + state + sids


@helper
def _digits(number: int) -> int:
    digits, bound = 1, 10
    while number >= bound:
        digits, bound = digits + 1, bound * 10
    return digits


@helper
def _plan_surplus(text: Bytes, lines: Records, parents: Ints, steps: Ints, verdict: Record) -> int:
    """Return the surplus bytes of the plan, and set `plan_is_path` if the plan is the tree's path to the goal.

    It walks from the goal back to the root, and compares the actions on the way with the plan, from its end.
    """
    plan = text[lines[-1].body : lines[-1].end]
    sid, end, path_bytes, is_path = int64(verdict.nodes - 1), len(plan), 0, True
    while sid:
        line = lines[steps[sid]]
        action = text[line.action : line.action_end]
        while end > 0 and is_blank(plan[end - 1]):
            end -= 1
        end -= len(action)
        is_path = is_path and skip(plan, end, action) != FAILED and (end == 0 or is_blank(plan[end - 1]))
        sid, path_bytes = int64(parents[sid - 1]), path_bytes + len(action) + 1

    letters, words, after_blank, leading = 0, 0, True, 0
    for byte in plan:
        letters, words = letters + (not is_blank(byte)), words + (after_blank and not is_blank(byte))
        after_blank, leading = is_blank(byte), leading + (not letters)
    # An implicit plan may already be known to follow other parents than the earliest.
    verdict.plan_is_path = (is_path and end <= leading) or (verdict.plan_is_path and not verdict.explicit)
    free = letters + words if verdict.plan_is_path else min(letters + words, path_bytes)
    return len(plan) + (words > 0) - free


@helper
def _wrapping_surplus(text: Bytes, lines: Records) -> int:
    """Count the bytes before, between and after the trace's lines that are not free."""
    surplus, line_ends, free_line_ends, seen, at = 0, 0, len(lines), 0, 0
    for place in range(len(lines) + 1):
        gap = text[: lines[place].start] if place < len(lines) else text
        while at < len(gap):
            if gap[at] == NEWLINE or skip(gap, at, "\r\n") != FAILED:
                line_ends, at = line_ends + (gap[at] == NEWLINE), at + 1
                continue
            mark, end = _read_mark(gap, at, seen)
            if mark != NO_TAG and not seen >> mark & 1:
                seen, free_line_ends, at = seen | 1 << mark, free_line_ends + _LINE_ENDS_PER_TAG, end
            else:
                surplus, at = surplus + 1, at + 1
        at = int64(lines[place].end) if place < len(lines) else at
    return surplus + max(0, line_ends - free_line_ends)


@helper
def _read_mark(text: Bytes, at: int, seen: int) -> tuple[int, int]:
    """Return the tag, code fence or byte order mark that starts at `at`, and the position after it."""
    if skip(text, at, "```") != FAILED:
        return _FENCE_END if seen >> _FENCE & 1 else _FENCE, skip(text, at, "```")
    if skip(text, at, "\ufeff") != FAILED:
        return _BYTE_ORDER_MARK, skip(text, at, "\ufeff")
    return read_tag(text, at)
