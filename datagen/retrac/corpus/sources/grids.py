"""Writes a table as lines of text, one for each row, for wikitext and for documents alike.

A tool may show one row without the others, so each value follows the name of its column: `Year: 1901; Ship: Gull.`
Where it is not certain which cells are those names, the row is written as it stands: `1901 | Gull`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from datagen.retrac.corpus.sources.markup import GAP, has_words, unmarked
from datagen.retrac.corpus.sources.source import MAX_TEXT_CHARS

# No cell spans beyond this column, so that a short table cannot ask for a huge grid.
MAX_COLUMNS = 200

_TOTAL = re.compile(r"(?i)\W*(?:(?:sub|grand |career )?totals?|sum|average|mean|overall)\b")
_SPAN = re.compile(r"\s*(\d{1,6})")


@dataclass(eq=False, slots=True)
class Cell:
    """A cell, whose text is on one line. One that spans several places is the same object in each of them."""

    text: str
    is_header: bool = False
    rows: int = 1
    columns: int = 1


_NO_CELL = Cell("")


def span(written: str | None) -> int:
    """The number in a `rowspan` or `colspan` attribute."""
    return max(1, int(number[1])) if (number := _SPAN.match(written or "")) else 1


def table_lines(caption: str, rows: Iterable[Sequence[Cell]], left_out: Counter[str]) -> list[str]:
    """The caption and a line for each row. A row with a gap in it is left out, and counted in `left_out`."""
    lines, chars = [], 0
    for line in _lines(_spread(rows)):
        if GAP in line:
            left_out["table rows"] += 1
        elif has_words(line):
            lines.append(line)
        # Spans can multiply a text, and an article of this length will be left out anyway.
        if (chars := chars + len(line)) > MAX_TEXT_CHARS:
            break
    return [caption, *lines] if lines and caption and GAP not in caption else lines


def _spread(rows: Iterable[Sequence[Cell]]) -> Iterator[list[Cell]]:
    """Each row with a cell for each column, so that a cell is repeated in all the places that it spans."""
    reaching: dict[int, tuple[Cell, int]] = {}
    for number, cells in enumerate(rows):
        reaching = {column: (cell, end) for column, (cell, end) in reaching.items() if end > number}
        column = 0
        for cell in cells:
            while column in reaching:
                column += 1
            for _ in range(max(1, min(cell.columns, MAX_COLUMNS - column))):
                reaching[column] = cell, number + (cell.rows if column < MAX_COLUMNS else 1)
                column += 1
        if cells:
            yield [reaching.get(column, (_NO_CELL,))[0] for column in range(max(reaching) + 1)]


def _lines(grid: Iterable[list[Cell]]) -> Iterator[str]:
    header: list[list[Cell]] = []
    labels: list[str] | None = None
    """None while the rows of the header are still being read."""
    has_had_labels = False
    for row in grid:
        filled = [cell for cell in dict.fromkeys(row) if cell.text]
        if not filled:
            continue
        if len(row) > 1 and row[0] is row[-1] and len(row) >= len(header[0] if header else ()):
            # A cell as wide as the table is a title or a note.
            yield row[0].text
            continue
        if all(cell.is_header for cell in filled) and not (header and _TOTAL.match(unmarked(filled[0].text))):
            if labels is None or not _has_numbers(filled):
                header, labels = header if labels is None else [], None
                header.append(row)
                continue
            if any(_texts(row) == _texts(earlier) for earlier in header):
                continue
            # Numbers in bold may be the names of the next rows' columns, or values that are only stressed.
            header, labels = [], []
        if labels is None:
            labels, has_had_labels = _labels(header), True
        yield _labelled(row, labels) if any(labels) else _as_it_stands(row)
    if not has_had_labels:
        yield from map(_as_it_stands, header)


def _texts(row: Sequence[Cell]) -> list[str]:
    return [unmarked(cell.text) for cell in row]


def _has_numbers(cells: Sequence[Cell]) -> bool:
    return any(re.search(r"\d", text) for text in _texts(cells))


def _labels(header: Sequence[Sequence[Cell]]) -> list[str]:
    """The name of each column. A header of several rows gives names such as `Chart position / UK`."""
    columns = zip_longest(*header, fillvalue=_NO_CELL)
    return [" / ".join(dict.fromkeys(cell.text.rstrip(":") for cell in column if cell.text)) for column in columns]


def _labelled(row: Sequence[Cell], labels: Sequence[str]) -> str:
    parts = []
    for cell, places in groupby(zip_longest(row, labels[: len(row)]), lambda place: place[0]):
        if cell.text:
            names = dict.fromkeys(label for _, label in places if label)
            # A header that spans several columns is a subheading, and no value of theirs.
            label = "" if cell.is_header and len(names) > 1 else ", ".join(names)
            parts.append(f"{label}: {cell.text}" if label else cell.text)
    return _with_full_stop("; ".join(parts))


def _as_it_stands(row: Sequence[Cell]) -> str:
    if len(row) == 2 and row[0].is_header and row[0].text and row[1].text and not row[1].is_header:
        return _with_full_stop(f"{row[0].text.rstrip(':')}: {row[1].text}")
    cells = [cell for cell, _ in groupby(row)]
    filled = [cell.text for cell in cells if cell.text]
    # An empty cell keeps its place, so that the others can still be counted off against the first row.
    return " | ".join(cell.text or "(empty)" for cell in cells) if len(row) > 2 else " | ".join(filled)


def _with_full_stop(line: str) -> str:
    return line if line.endswith((".", "。")) else f"{line}."
