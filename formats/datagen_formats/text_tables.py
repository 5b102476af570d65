"""Rows from the tables that people write as text: JSONL, JSON, CSV and TSV."""

import csv
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from datagen_formats.errors import DatagenError

Row = dict[str, Any]

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
_HEADER_LINES = 20
# A line with one of these is the header, whatever title or notes stand above it.
_KNOWN_COLUMNS = {"question", "answer", "title", "text", "prompt", "completion", "messages", "id"}


def _jsonl_rows(path: Path) -> Iterator[Row]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield _object(_decode(line, f"{path}, line {number}"), f"{path}, line {number}")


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
    return not _KNOWN_COLUMNS.isdisjoint(name.lower() for name in value)


def _holds_objects(values: list[Any]) -> bool:
    return bool(values) and all(isinstance(value, dict) for value in values)


def _decode(text: bytes, place: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DatagenError(f"{place} is not JSON ({error}); fix or remove it") from None


def _object(value: Any, place: str) -> Row:
    if not isinstance(value, dict):
        raise DatagenError(f"{place} is not a JSON object; write each row as {{...}}")
    return value


def _csv_rows(path: Path) -> Iterator[Row]:
    """Every cell is text, or None where it is empty."""
    # The default limit is shorter than a long article.
    csv.field_size_limit(2**31 - 1)
    line = 1
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            top = list(itertools.islice(file, _HEADER_LINES))
            skipped, separator = _find_header(top)
            reader = csv.reader(
                itertools.chain(top[skipped:], file), delimiter=separator, skipinitialspace=True, strict=True
            )
            names: list[str] = []
            line += skipped
            for cells in ([cell.strip() for cell in cells] for cells in reader):
                if not names:
                    names = _names(cells, f"{path}, line {line}")
                elif any(cells) and cells != names:
                    yield _row(names, cells, f"{path}, line {line}")
                line = skipped + reader.line_num + 1
    except UnicodeDecodeError:
        raise DatagenError(f"{path} is not UTF-8 text; save it again as CSV UTF-8") from None
    except csv.Error as error:
        raise DatagenError(
            f'{path}, line {line} has a stray quote ({error}); quote the whole cell, and double each " inside it'
        ) from None


def _find_header(lines: list[str]) -> tuple[int, str]:
    """How many lines stand above the header, and its separator."""
    readings = []
    for number, line in enumerate(lines):
        split = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in _SEPARATORS}
        separator = max(split, key=lambda mark: len(split[mark]))
        names = {cell.strip().lower() for cell in split[separator]} - {""}
        header = number, separator if len(split[separator]) > 1 else _NO_SEPARATOR
        if names & _KNOWN_COLUMNS:
            return header
        if names and not line.startswith(("#", "sep=")):
            readings.append((len(names), header))
    # With no familiar name, a title is told from the header by having one cell where later lines have more.
    if len(readings) > 1 and readings[0][0] == 1 and readings[1][0] > 1 and readings[-1][0] > 1:
        return readings[1][1]
    return readings[0][1] if readings else (len(lines), _NO_SEPARATOR)


def _names(cells: list[str], place: str) -> list[str]:
    for name in filter(None, cells):
        if cells.count(name) > 1:
            raise DatagenError(f"{place} has two columns named {name!r}; rename or remove one")
    return cells


def _row(names: list[str], cells: list[str], place: str) -> Row:
    if any(cells[len(names) :]):
        raise DatagenError(f"{place} has {len(cells)} cells for {len(names)} columns; quote the cell that was split")
    return {name: cell or None for name, cell in itertools.zip_longest(names, cells) if name}


READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    ".jsonl": _jsonl_rows,
    ".ndjson": _jsonl_rows,
    ".json": _json_rows,
    ".csv": _csv_rows,
    ".tsv": _csv_rows,
}
