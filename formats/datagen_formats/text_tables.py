"""Reads rows from JSONL, JSON, CSV and TSV files, as programs, spreadsheets and people write them."""

import csv
import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from datagen_formats.cells import MAX_DEPTH, nests_too_deep
from datagen_formats.errors import DatagenError

Row = dict[str, Any]

JSONL = (".jsonl", ".ndjson")
KNOWN_COLUMNS = frozenset({"question", "answer", "title", "text", "prompt", "completion", "messages", "id"})
"""The names by which a header is told from a title above it, and a JSON row from a wrapper around the rows."""

# Commands ask for these columns by their exact names. Articles and questions match theirs in any letter case.
_LOWER_CASE_COLUMNS = {"prompt", "completion", "messages", "tools", "split", "solved"}
_SEPARATORS = ",\t;|"
# No text holds this character, so a table of one column keeps its commas.
_NO_SEPARATOR = "\x1f"
_HEADER_LINES = 20
# A table that was copied from a chat or a Markdown page ends with this line.
_CODE_FENCE = "```"


def _jsonl_rows(path: Path) -> Iterator[Row]:
    for row in jsonl_lines(path):
        if isinstance(row, DatagenError):
            raise row
        yield row


def jsonl_lines(path: Path) -> Iterator[Row | DatagenError]:
    """Each line's row, or the error that says why the line is no row."""
    return (jsonl_row(path, number, line) for number, line in jsonl_texts(path))


def jsonl_texts(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number. Nothing is decoded."""
    with path.open("rb") as file:
        yield from ((number, line) for number, line in enumerate(file, 1) if not line.isspace())


def jsonl_row(file: Path | str, number: int, line: bytes) -> Row | DatagenError:
    """The row on one line, or the error that says why the line is no row."""
    place = f"{file}, line {number}"
    try:
        return _object(_decode(line, place), place)
    except DatagenError as error:
        return error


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


def csv_rows(path: Path) -> Iterator[dict[str, str | None]]:
    """Each row under the header's names. A cell is text, or None where it is empty."""
    # The default limit is shorter than a long article.
    csv.field_size_limit(2**31 - 1)
    try:
        table, names = _CsvFile.open(path), list[str]()
        for line, cells in table.records(quoted=not table.has_literal_quotes()):
            if not names:
                header, names = cells, _column_names(cells, f"{path}, line {line}")
            elif any(cells[len(names) :]):
                raise DatagenError(
                    f"{path}, line {line} has {len(cells)} cells for {len(names)} columns; "
                    "quote the cell that was split"
                )
            elif any(cells) and cells not in (header, [_CODE_FENCE]):
                yield {name: cell or None for name, cell in itertools.zip_longest(names, cells) if name}
    except UnicodeDecodeError:
        raise DatagenError(f"{path} is not UTF-8 text; save it again as CSV UTF-8") from None


class _StrayQuoteError(DatagenError):
    """A quote stands where the rules of CSV allow none."""


@dataclass(frozen=True)
class _CsvFile:
    path: Path
    lines_above_header: int
    separator: str

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(path, *_find_header(list(itertools.islice(_lines(path), _HEADER_LINES))))

    def lines(self) -> Iterator[str]:
        return itertools.islice(_lines(self.path), self.lines_above_header, None)

    def records(self, quoted: bool) -> Iterator[tuple[int, list[str]]]:
        """The cells of each record, with the number of the line on which it starts."""
        reader = csv.reader(
            self.lines(),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        line = self.lines_above_header + 1
        try:
            for cells in reader:
                if self.separator == "\t" and any(map(_looks_like_rows, cells)):
                    raise DatagenError(
                        f"{self.path}, line {line} opens a quote that closes only on line "
                        f"{self.lines_above_header + reader.line_num}, which would make these rows one. If the quote "
                        'is text, put its cell in quotes and double it (""""); otherwise save the table as CSV or JSONL'
                    )
                yield line, [cell.strip() for cell in cells]
                line = self.lines_above_header + reader.line_num + 1
        except csv.Error as error:
            raise _StrayQuoteError(
                f"{self.path}, line {line} has a stray quote ({error}); "
                'quote the whole cell, and double each " inside it'
            ) from None

    def has_literal_quotes(self) -> bool:
        """Whether this is plain TSV, in which each line is a row and a quote is a character like any other.

        It is if every line has all its cells, and the file cannot be read as quoted cells.
        """
        if self.separator != "\t":
            return False
        widths = (line.count("\t") for line in self.lines() if line.strip())
        header_width = next(widths)
        if any(width != header_width for width in widths):
            return False
        try:
            for _ in self.records(quoted=True):
                pass
        except _StrayQuoteError:
            return True
        return False


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from file


def _looks_like_rows(cell: str) -> bool:
    """Whether most of the later lines of a quoted cell have tabs between their words, as rows of a TSV file do."""
    if "\t" not in cell:
        return False
    later = [line for line in cell.splitlines()[1:] if line.strip()]
    return 2 * sum("\t" in line.lstrip() for line in later) > len(later)


def _find_header(lines: list[str]) -> tuple[int, str]:
    """How many lines stand above the header, and the separator that the header uses."""
    candidates: list[tuple[int, tuple[int, str]]] = []
    for number, line in enumerate(lines):
        split = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in _SEPARATORS}
        separator = max(split, key=lambda mark: len(split[mark]))
        names = {cell.strip().lower() for cell in split[separator]} - {""}
        header = number, separator if len(split[separator]) > 1 else _NO_SEPARATOR
        # Under a header of unknown names, one cell of a row may happen to be a word such as "Title".
        is_widest = all(width < len(names) for width, _ in candidates)
        if len(names & KNOWN_COLUMNS) >= (1 if is_widest or not lines[number - 1].strip(f"\r\n {_SEPARATORS}") else 2):
            return header
        if names and not line.startswith(("#", "sep=", _CODE_FENCE)):
            candidates.append((len(names), header))
    # With no familiar name, a title is told from the header by having one cell where later lines have more.
    if len(candidates) > 1 and candidates[0][0] == 1 and candidates[1][0] > 1 and candidates[-1][0] > 1:
        return candidates[1][1]
    return candidates[0][1] if candidates else (len(lines), _NO_SEPARATOR)


def _column_names(cells: list[str], place: str) -> list[str]:
    names = [cell.lower() if cell.lower() in _LOWER_CASE_COLUMNS else cell for cell in cells]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise DatagenError(f"{place} has two columns named {name!r}; rename or remove one")
    return names


READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    **dict.fromkeys(JSONL, _jsonl_rows),
    ".json": _json_rows,
    ".csv": csv_rows,
    ".tsv": csv_rows,
}
