"""Rows from CSV and TSV files, as spreadsheets, pandas and people write them."""

import csv
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from datagen_formats.errors import DatagenError

KNOWN_COLUMNS = frozenset({"question", "answer", "title", "text", "prompt", "completion", "messages", "id"})
"""The names by which a header is told from a title above it, and a JSON row from a wrapper around the rows."""

# Commands ask for these columns by their exact names. Articles and questions match theirs in any letter case.
_LOWER_CASE_COLUMNS = {"prompt", "completion", "messages", "tools"}
_SEPARATORS = ",\t;|"
# No text holds this character, so a table of one column keeps its commas.
_NO_SEPARATOR = "\x1f"
_HEADER_LINES = 20
# A table that was copied from a chat or a Markdown page ends with this line.
_CODE_FENCE = "```"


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
