"""The file under every journal: JSON lines that are only appended to, after a line that gives the version."""

import logging
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from typing import TypeVar

import msgspec

from datagen_formats.errors import DatagenError

log = logging.getLogger("datagen")

Entry = TypeVar("Entry")

VERSION = 1
HEADER = b'{"journal":%d}\n' % VERSION


def read_entries(path: Path, decoder: "msgspec.json.Decoder[Entry]") -> Iterator[tuple[Entry, int]]:
    """Each sound entry, with the offset of its end. A crash can leave half a line, which is passed over."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return
    with file:
        end = 0
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            end += len(line)
            try:
                if number > 1:
                    yield decoder.decode(line), end
                elif msgspec.json.decode(line, type=_Header).journal > VERSION:
                    raise DatagenError(f"{path} is from a newer datagen; upgrade to go on with it")
            except (msgspec.DecodeError, UnicodeError):
                log.warning("%s is damaged at line %d; the work from there on will be done again", path, number)
                return


def append(file: FileIO, data: bytes) -> None:
    """Hand all of `data` to the system, where it survives the death of this process."""
    try:
        while data:
            data = data[file.write(data) :]
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file.name)) from None


class _Header(msgspec.Struct):
    journal: int
