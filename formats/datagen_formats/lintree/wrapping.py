"""What models write around a trace: reasoning, think and answer tags, and code fences."""

from datagen_formats.kernel import Bytes, helper
from datagen_formats.text import FAILED, NEWLINE, is_blank, skip, skip_blanks, skip_past

NO_TAG, THINK, THINK_END, ANSWER, ANSWER_END = range(5)
TAG_START = ord("<")


@helper
def read_tag(text: Bytes, at: int) -> tuple[int, int]:
    """The tag that starts at `at`, and the position after it."""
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
    """The position of the next newline or tag. A tag ends a line of the trace as a newline does."""
    while at < len(text) and text[at] != NEWLINE and (text[at] != TAG_START or read_tag(text, at)[0] == NO_TAG):
        at += 1
    return at


@helper
def trimmed(text: Bytes, start: int) -> tuple[int, int]:
    """The bounds of `text[start:]` without the blanks at its ends. A code fence is an empty line."""
    start, end = skip_blanks(text, start), len(text)
    while end > start and is_blank(text[end - 1]):
        end -= 1
    # A fence may name a language, but may not hide a line of the trace.
    if skip(text, start, "```") != FAILED and skip_past(text[:end], skip_blanks(text, start + 3), " ") == FAILED:
        return end, end
    return start, end


@helper
def after_plain_reasoning(text: Bytes) -> int:
    """Pass a byte order mark, and reasoning that ends in `</think>` before any `EXPAND`."""
    start = max(0, skip(text, 0, "\ufeff"))
    trace = skip_past(text, start, "EXPAND ")
    return max(start, skip_past(text if trace == FAILED else text[:trace], start, "</think>"))
