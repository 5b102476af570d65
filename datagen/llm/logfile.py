"""The file format of journals and of the reply cache: a version line, then JSON lines that are only appended."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from datagen_formats.errors import DatagenError

Entry = TypeVar("Entry")

VERSION = 1
HEADER = b'{"journal":%d}\n' % VERSION


@dataclass(slots=True)
class Line(Generic[Entry]):
    start: int
    data: bytes
    entry: Entry | None
    """None if the line is damaged."""


def read_entries(path: Path, decoder: "msgspec.json.Decoder[Entry]") -> Iterator[Line[Entry]]:
    """Each line after the version line. A crash can leave half a line at the end, which is passed over."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return
    with file:
        end = 0
        for data in file:
            if not data.endswith(b"\n"):
                return
            start, end = end, end + len(data)
            if start or not _is_header(data, path):
                yield Line(start, data, _decoded(data, decoder))


def append(file: FileIO, data: bytes) -> None:
    """Hand all of `data` to the system, where it survives the death of this process."""
    try:
        while data:
            data = data[file.write(data) :]
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file.name)) from None


def _is_header(data: bytes, path: Path) -> bool:
    if (header := _decoded(data, _HEADER_DECODER)) and header.journal > VERSION:
        raise DatagenError(f"{path} is from a newer datagen; upgrade to go on with it")
    # No entry is this short, so a damaged version line costs nothing.
    return header is not None or len(data) <= len(HEADER)


def _decoded(data: bytes, decoder: "msgspec.json.Decoder[Entry]") -> Entry | None:
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


class _Header(msgspec.Struct):
    journal: int


_HEADER_DECODER = msgspec.json.Decoder(_Header)
