"""Gets the text of prompts and completions from what users hand over: strings, chat messages, columns or a file."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from datagen.lintree.puzzles.registry import BUILT_IN
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.ragged import Ragged
from datagen_formats.shards import BATCH_BYTES

Text = str | Sequence[Mapping[str, Any]] | None
"""Text, or the chat messages that TRL passes for a conversational dataset."""

MAX_TRACE_BYTES = 200 << 20
_ROW_BYTES = 256
_REASONING, _CONTENT = ("reasoning_content", "reasoning"), ("content", "text")
# The fields of a message that a program fills in, and not the model.
_LABELS = ("role", "type", "id")


def text_in(value: Any) -> str:
    """Return the text of a string, a message, or a list of messages or their parts. Any other value has no text."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        # A server or TRL may have moved what stood in think tags to a field of its own.
        reasoning, text = _first_text(value, _REASONING), _first_text(value, _CONTENT)
        return f"<think>{reasoning}</think>\n{text}" if reasoning else text
    return "\n".join(map(text_in, value)) if isinstance(value, list | tuple | np.ndarray) else ""


def _first_text(message: Mapping[str, Any], names: Sequence[str]) -> str:
    return next(filter(None, (text_in(message.get(name)) for name in names)), "")


def unread_bytes(value: Any) -> int:
    """Count the bytes of chat messages that `text_in` ignores, such as tool calls, for which the reward charges."""
    value = value.as_py() if isinstance(value, pa.Scalar) else value
    if isinstance(value, list | tuple | np.ndarray):
        return sum(map(unread_bytes, value))
    if not isinstance(value, Mapping):
        return 0
    rest, length = {name: item for name, item in value.items() if name not in _LABELS}, 0
    for names in (_REASONING, _CONTENT):
        read = _first_text(value, names)
        # Some servers repeat one text under both names.
        length += sum(unread_bytes(rest.pop(name)) for name in names if name in rest and text_in(rest[name]) == read)
    return length + sum(map(_bytes_in, rest.values()))


def _bytes_in(value: Any) -> int:
    if isinstance(value, Mapping):
        return sum(_bytes_in(name) + _bytes_in(item) for name, item in value.items() if item is not None)
    if isinstance(value, list | tuple | np.ndarray):
        return sum(1 + _bytes_in(item) for item in value)
    return 0 if value is None else len(str(value).encode(errors="replace"))


def given_text(value: Any) -> str:
    """Return `text_in(value)` for an argument of a public function, where a value of another type is an error."""
    value = value.as_py() if isinstance(value, pa.Scalar) else value
    for item in value[:1] if isinstance(value, list | tuple | np.ndarray) else [value]:
        if not isinstance(item, str | Mapping | None):
            raise UsageError(f"a prompt or completion holds {type(item).__name__}; give text or chat messages")
    return text_in(value)


def in_batches(pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[Ragged, Ragged]]:
    """Group (prompt, completion) pairs into batches of a few megabytes."""
    for chunk in chunks_by_weight(pairs, lambda pair: len(pair[0]) + len(pair[1]) + _ROW_BYTES, BATCH_BYTES):
        prompts, completions = zip(*chunk, strict=True)
        yield Ragged.of_texts(prompts), Ragged.of_texts(completions)


def texts_of(column: pa.Array) -> pa.Array:
    """Return a column of strings or chat messages as a column of strings."""
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return column
    return Ragged.of_texts(map(text_in, column.to_pylist())).strings()


def read_trace_file(path: Path) -> tuple[str | None, str]:
    """Split a text file into its prompt, if it has one, and its trace.

    The trace is padded with blank lines, so that a fault's line number is the line number in the file.
    """
    if path.stat().st_size > MAX_TRACE_BYTES:
        raise DatagenError(
            f"{path} is over {MAX_TRACE_BYTES >> 20} MB, too much for one trace; put many in a .jsonl file"
        )
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    # A worked example may come first, so the problem is the last one.
    domain = text.rfind("Domain: ")
    if domain < 0:
        return None, text
    # A built-in puzzle's prompt ends with its goal. A user's may have any lines, up to the trace or its wrapping.
    is_built_in = "".join(text[domain:].split(None, 2)[1:2]) in BUILT_IN
    last = r"^[ \t]*(?:Goal|Target):.*" if is_built_in else r"(?=<think>|<answer>|```)"
    goal = re.compile(rf"{last}|(?=EXPAND )|\Z", re.MULTILINE).search(text, domain)
    end = goal.end() if goal else len(text)
    return text[domain:end] + "\n", "\n" * text.count("\n", 0, end) + text[end:]
