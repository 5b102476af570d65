"""Rows from JSONL and JSON files, and the reader for each ending that a table in text may have."""

import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from datagen_formats.cells import MAX_DEPTH, nests_too_deep
from datagen_formats.csv_tables import KNOWN_COLUMNS, csv_rows
from datagen_formats.errors import DatagenError

Row = dict[str, Any]


def _jsonl_rows(path: Path) -> Iterator[Row]:
    for row in jsonl_lines(path):
        if isinstance(row, DatagenError):
            raise row
        yield row


def jsonl_lines(path: Path) -> Iterator[Row | DatagenError]:
    """Each line's row, or the error that says why the line is no row."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                try:
                    yield _object(_decode(line, f"{path}, line {number}"), f"{path}, line {number}")
                except DatagenError as error:
                    yield error


def _json_rows(path: Path) -> Iterator[Row]:
    """A list of rows, an object that holds one, an object of columns as pandas writes it, or JSONL by another name."""
    with path.open("rb") as file:
        start = [line.strip() for line in itertools.islice(filter(bytes.strip, file), 2)]
    if len(start) == 2 and start[0].endswith(b"}") and start[1].startswith(b"{"):
        yield from _jsonl_rows(path)
    elif start:
        document = _decode(path.read_bytes(), str(path))
        rows = _rows_in(document, path) if isinstance(document, dict) else document
        for number, row in enumerate(rows if isinstance(rows, list) else [rows], 1):
            yield _object(row, f"{path}, row {number}")


def _rows_in(document: Row, path: Path) -> list[Any]:
    """The rows of a file that is one JSON object."""
    values = list(document.values())
    if "messages" in document:
        return [document]
    if _is_row(document) and _holds_objects(values):
        return [{name: column.get(index) for name, column in document.items()} for index in values[0]]
    if _holds_objects(values):
        return values
    lists = [
        name
        for name, value in document.items()
        if isinstance(value, list) and _holds_objects(value) and (_is_row(value[0]) or not _is_row(document))
    ]
    if len(lists) > 1:
        raise DatagenError(f"{path} holds several lists of rows ({', '.join(lists)}); keep one in each file")
    if lists:
        return list(document[lists[0]])
    if all(isinstance(column, list) and len(column) == len(values[0]) for column in values):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    return [document]


def _is_row(value: Row) -> bool:
    return not KNOWN_COLUMNS.isdisjoint(name.lower() for name in value)


def _holds_objects(values: list[Any]) -> bool:
    return bool(values) and all(isinstance(value, dict) for value in values)


def _decode(text: bytes, place: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        fix = "if the file is one JSON list, give it the ending .json" if text.strip() == b"[" else "fix or remove it"
        raise DatagenError(f"{place} is not JSON ({error}); {fix}") from None


def _object(value: Any, place: str) -> Row:
    if not isinstance(value, dict):
        raise DatagenError(f"{place} is not a JSON object; write each row as {{...}}")
    if nests_too_deep(value):
        raise DatagenError(f"{place} has lists or objects nested more than {MAX_DEPTH} deep; flatten or remove it")
    return value


READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    ".jsonl": _jsonl_rows,
    ".ndjson": _jsonl_rows,
    ".json": _json_rows,
    ".csv": csv_rows,
    ".tsv": csv_rows,
}
