"""Cuts the tables out of wikitext, and reads their cells.

The parser would take several times as long over a table as these patterns do, so it is given only the cells that hold
a template.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from datagen.retrac.corpus.sources.grids import Cell, span, table_lines
from datagen.retrac.corpus.sources.markup import BOX, GAP, LINE_BREAK, ROW, TABLE
from datagen.retrac.corpus.sources.prose import one_cell

TABLE_PLACE = re.compile(f"{TABLE}(\\d+)")

_EDGE = re.compile(r"\n[ :]*(\{\||\|\}(?!\}))")
# Bars and line breaks separate cells only outside templates and links.
_TOKEN = re.compile(r"(\{\{|\}\}|\[\[|\]\]|\n[ \t]*(?:\|-+|\|\+|\||!)|\|\||!!|\|)")
_ROWSPAN, _COLSPAN = (
    re.compile(rf"""{name}\s*=\s*["']?([^"'\s]*)""", re.IGNORECASE) for name in ("rowspan", "colspan")
)
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# Some templates, such as `{{yes}}`, bring the bar that ends a cell's attributes with them.
_ATTRIBUTES_BEFORE_TEMPLATE = re.compile(r"""(?:\s*[\w-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'{]++))++\s*(?=\{\{)""")
_LINE_START = re.compile(r"\n[*#:;]*")
_BLOCK = re.compile(r"\n[*#=]")


@dataclass(slots=True)
class _WrittenCell:
    mark: str
    """`|` for a value, `!` for a header, `|+` for the caption, and `|-` for what stands between two rows."""
    attributes: str | None = None
    wikitext: str = ""


def cut_tables(wikitext: str) -> tuple[str, list[str]]:
    """The text with a numbered mark in place of each table, and the tables. An inner table is a mark in the outer."""
    tables: list[str] = []
    kept: list[str] = []

    def close(opened: list[list[str]]) -> None:
        tables.append("".join(opened.pop()))
        opened[-1].append(f"\n\n{TABLE}{len(tables) - 1}\n")

    # A table that a template closes seems never to end, so a heading ends it too.
    for section in re.split(r"(?=\n==)", wikitext):
        opened, place = [kept], 0
        for edge in _EDGE.finditer(section):
            opened[-1].append(section[place : edge.start()])
            place = edge.end()
            if edge[1] == "{|":
                opened.append([])
            elif len(opened) > 1:
                close(opened)
            else:
                kept.append("\n")
        opened[-1].append(section[place:])
        while len(opened) > 1:
            close(opened)
    return "".join(kept), tables


def render_table(table: str, render: Callable[[str], str], left_out: Counter[str]) -> str:
    """The table as rendered wikitext. A row that holds something that cannot be rendered is counted and left out."""
    written = list(_cells(table))
    has_header = any(cell.mark == "!" for cell in written)
    if TABLE in table or (not has_header and _BLOCK.search(table)):
        # This table only lays out lists or other tables side by side.
        return "\n\n".join(render(cell.wikitext) for cell in written)
    captions: list[str] = []
    rows: list[list[Cell]] = [[]]
    for each in written:
        text = _LINE_START.sub(LINE_BREAK, render(each.wikitext).rstrip()).replace(BOX, GAP)
        # Editors break a column's name to keep the column narrow.
        text = one_cell(text.replace(LINE_BREAK, " ") if each.mark == "!" else text)
        attributes = each.attributes or ""
        if each.mark == "|+":
            captions.append(text)
        elif each.mark == "|-":
            # An unknown template between two rows writes a row of its own.
            rows += [[Cell(GAP)], []] if GAP in text else [[]]
        elif not _HIDDEN.search(attributes):
            spans = (span(found[1]) if (found := name.search(attributes)) else 1 for name in (_ROWSPAN, _COLSPAN))
            rows[-1].append(Cell(text, each.mark == "!", *spans))
    lines = table_lines(" ".join(captions), filter(None, rows), left_out)
    return "".join(f"\n{ROW}{line}" for line in lines) + "\n"


def _cells(table: str) -> Iterator[_WrittenCell]:
    _, *tokens = _TOKEN.split("\n|-" + table)
    cell, depth, parts = _WrittenCell("|-"), 0, list[str]()
    for token, following in zip(tokens[::2], tokens[1::2], strict=True):
        mark = token.strip()
        if token in ("{{", "[[", "}}", "]]"):
            depth = max(0, depth + (1 if token in ("{{", "[[") else -1))
        elif depth:
            pass
        elif token[0] == "\n" or mark == "||" or (mark == "!!" and cell.mark == "!"):
            yield _finished(cell, "".join(parts))
            cell, parts, token = _WrittenCell(mark[:2] if token[0] == "\n" else cell.mark), [], ""
        elif mark == "|" and cell.attributes is None and cell.mark != "|-":
            cell.attributes, parts, token = "".join(parts), [], ""
        parts += (token, following)
    yield _finished(cell, "".join(parts))


def _finished(cell: _WrittenCell, wikitext: str) -> _WrittenCell:
    if cell.mark == "|-":
        # The rest of the line holds the attributes of the row or the table.
        wikitext = wikitext.partition("\n")[2]
    elif cell.attributes is None and (found := _ATTRIBUTES_BEFORE_TEMPLATE.match(wikitext)):
        cell.attributes, wikitext = found[0], wikitext[found.end() :]
    cell.wikitext = wikitext
    return cell
