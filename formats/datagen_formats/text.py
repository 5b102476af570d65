"""Writes and reads text inside kernels.

Each function takes a position in an array of bytes, and returns the position after the text that it wrote or read. A
read that fails returns `FAILED`, and so does any read that starts at `FAILED`. So a chain of reads needs only one
check, at its end.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import intrinsic

from datagen_formats.kernel import BYTES, Bytes, copy, helper, public_helper

FAILED = -1
NEWLINE, SPACE, ZERO = ord("\n"), ord(" "), ord("0")
_MAX_DIGITS = 9


def _takes_literals(function: Callable[[Bytes, int, Bytes], int]) -> Callable[[Bytes, int, Bytes | str], int]:
    """Let a kernel pass a string literal as the last argument. It is compiled in as bytes."""

    def typed(_: Any, buffer: Any, at: Any, text: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            if isinstance(text, types.StringLiteral):
                constant = np.frombuffer(text.literal_value.encode(), np.int8)
                arguments = (*arguments[:2], context.make_constant_array(builder, BYTES, constant))
            return context.compile_internal(builder, function, types.int64(BYTES, types.int64, BYTES), arguments)

        return (
            (types.int64(BYTES, types.int64, text), build) if text == BYTES or isinstance(text, types.Literal) else None
        )

    return cast(Callable[[Bytes, int, Bytes | str], int], intrinsic(prefer_literal=True)(typed))


@_takes_literals
def put(out: Bytes, at: int, text: Bytes) -> int:
    """Write `text`, which is a string literal or an array of bytes, and return the position after it."""
    copy(out, at, text)
    return at + len(text)


@_takes_literals
def skip(text: Bytes, at: int, expected: Bytes) -> int:
    """Return the position after `expected` if the text continues with exactly that, and `FAILED` otherwise."""
    if at < 0 or at + len(expected) > len(text):
        return FAILED
    found = text[at:]
    for index in range(len(expected)):
        if found[index] != expected[index]:
            return FAILED
    return at + len(expected)


@_takes_literals
def skip_past(text: Bytes, at: int, wanted: Bytes) -> int:
    """Return the position after the next occurrence of `wanted`, or `FAILED` if there is none."""
    if at >= 0:
        rest = text[at:]
        for start in range(len(rest) - len(wanted) + 1):
            if rest[start] == wanted[0] and skip(rest, start, wanted) != FAILED:
                return at + start + len(wanted)
    return FAILED


@helper
def equal(text: Bytes, other: Bytes) -> bool:
    return skip(text, 0, other) == len(text)


@helper
def is_blank(byte: int) -> bool:
    return byte == SPACE or 9 <= byte <= 13


@public_helper
def skip_blanks(text: Bytes, at: int) -> int:
    """Return the position after any spaces, tabs and line ends."""
    while 0 <= at < len(text) and is_blank(text[at]):
        at += 1
    return at


@public_helper
def put_number(out: Bytes, at: int, number: int) -> int:
    """Write a number that is not negative, and return the position after it."""
    if number < 10:
        out[at] = ZERO + number
        return at + 1
    end, bound = at + 2, 100
    while number >= bound:
        end, bound = end + 1, bound * 10
    rest = np.uint32(number)
    for place in range(end - 1, at - 1, -1):
        out[place] = ZERO + rest % np.uint32(10)
        rest //= np.uint32(10)
    return end


@public_helper
def read_number(text: Bytes, at: int) -> tuple[int, int]:
    """Read a number of up to nine digits. Return the number and the position after it."""
    number, end = 0, at
    while 0 <= end < len(text) and 0 <= text[end] - ZERO <= 9:
        if end - at == _MAX_DIGITS:
            return 0, FAILED
        number = 10 * number + text[end] - ZERO
        end += 1
    return number, end if end > at else FAILED
