"""Rebuilds paragraphs, tables, powers and links from the words that a PDF file places on its pages.

The usual converters write a raised 6 after 10 as 106, and run a page's number into the sentence that the page cuts.
So only the words and the ruled tables come from the library. Importing this module needs the `documents` extra.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import pdfplumber
from pdfminer.pdfdocument import PDFPasswordIncorrect
from pdfplumber.page import Page
from pdfplumber.utils.exceptions import PdfminerException

from datagen.retrac.corpus.sources.documents import UnreadableFileError

MAX_PAGES = 2000

# These distances are in units of the font's size.
_SPACE, _COLUMN_GAP, _PARAGRAPH_GAP = 0.15, 1.8, 0.6
_MARGIN_SHARE = 0.12
_LIST_MARK = re.compile(r"[-–•◦▪*\uf0b7]|\d{1,2}(?:\.\d+)*[.)]|[a-z]\)")
_PAGE_NUMBER = re.compile(r"(?i)[-– ]*(?:page )?(?:\d{1,3}|[ivx]{1,5})(?: ?(?:of|/) ?\d+)?[-– ]*")
_PREFIXES = ("re", "co", "un", "non", "ex", "self", "well", "half")
_UNMAPPED_GLYPH = re.compile(r"\(cid:\d+\)")

_Box = tuple[float, float, float, float]

# The library warns of every small flaw of a file that it can read all the same.
logging.getLogger("pdfminer").setLevel(logging.ERROR)


@dataclass(frozen=True)
class _Word:
    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    is_bold: bool
    address: str


@dataclass(frozen=True)
class _Line:
    words: list[_Word]
    in_margin: bool = False

    @property
    def base(self) -> _Word:
        """A word in the line's own size, against which the others are raised or lowered."""
        return max(self.words, key=lambda word: word.size)

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    def html(self) -> str:
        base, parts = self.base, []
        for before, word in pairwise([self.words[0], *self.words]):
            gap, text = (word.left - before.right) / base.size, escape(word.text)
            rise = (base.bottom - word.bottom) / base.size
            if word.size < 0.9 * base.size and not -0.04 < rise < 0.2:
                text = f"<sup>{text}</sup>" if rise > 0 else f"<sub>{text}</sub>"
            is_column = gap > _COLUMN_GAP and not (before is self.words[0] and _LIST_MARK.fullmatch(before.text))
            parts.append((word.address, " | " if is_column else " " if gap > _SPACE else "", text))
        html = ""
        for address, run in groupby(parts, lambda part: part[0]):
            space, *texts = (piece for _, *pieces in run for piece in pieces)
            html += space + (f'<a href="{escape(address)}">{"".join(texts)}</a>' if address else "".join(texts))
        return html.replace("</sup><sup>", "").replace("</sub><sub>", "")


def pdf_as_html(path: Path) -> str:
    try:
        with pdfplumber.open(path) as pdf:
            if len(pdf.pages) > MAX_PAGES:
                raise UnreadableFileError(f"it has over {MAX_PAGES:,} pages; split it")
            pages = [list(_lines_and_tables(page)) for page in pdf.pages]
    except PdfminerException as error:
        if isinstance(error.args[0], PDFPasswordIncorrect):
            raise UnreadableFileError("it is locked with a password; save it again without one") from None
        raise
    if not any(pages):
        raise UnreadableFileError("it holds no text, and may be a scan; put it through OCR first")
    return "".join(_blocks(_without_running_heads(pages)))


def _lines_and_tables(page: Page) -> Iterator[_Line | str]:
    """The page's lines in the order in which the file draws them, and the HTML of each ruled table among them."""
    tables = [table for table in page.find_tables() if len(table.rows) > 1 and len(table.columns) > 1]
    in_tables: list[dict[_Box, list[_Word]]] = [{cell: [] for cell in table.cells} for table in tables]
    places: list[_Word | int] = []
    for word in _words(page):
        cells = ((n, cell) for n, it in enumerate(tables) if _is_in(word, it.bbox) for cell in it.cells)
        if found := next(((number, cell) for number, cell in cells if _is_in(word, cell)), None):
            places += [] if any(in_tables[found[0]].values()) else [found[0]]
            in_tables[found[0]][found[1]].append(word)
        else:
            places.append(word)
    margin = page.height * _MARGIN_SHARE
    for _, run in groupby(places, type):
        items = list(run)
        yield from (_table(in_tables[item]) for item in items if isinstance(item, int))
        for words in _in_lines(item for item in items if isinstance(item, _Word)):
            yield _Line(words, in_margin=words[0].bottom < margin or words[0].top > page.height - margin)
    page.close()


def _words(page: Page) -> Iterator[_Word]:
    links = [((it["x0"], it["top"], it["x1"], it["bottom"]), it["uri"]) for it in page.hyperlinks]
    found: list[dict[str, Any]] = page.extract_words(
        use_text_flow=True, x_tolerance_ratio=_SPACE, extra_attrs=["size", "fontname"]
    )
    for each in found:
        # Text on its side is a stamp or the label of a chart's axis.
        if each["upright"] and each["size"] > 0:
            text, box = (
                _UNMAPPED_GLYPH.sub("\ufffd", each["text"]),
                (each["x0"], each["top"], each["x1"], each["bottom"]),
            )
            address = next((address for link, address in links if _holds(link, box)), "")
            yield _Word(text, *box, each["size"], "bold" in str(each["fontname"]).lower(), address)


def _is_in(word: _Word, box: _Box) -> bool:
    return _holds(box, (word.left, word.top, word.right, word.bottom))


def _holds(outer: _Box, inner: _Box) -> bool:
    return outer[0] <= (inner[0] + inner[2]) / 2 < outer[2] and outer[1] <= (inner[1] + inner[3]) / 2 < outer[3]


def _in_lines(words: Iterable[_Word]) -> list[list[_Word]]:
    lines: list[list[_Word]] = []
    for word in words:
        last = lines[-1][-1] if lines else None
        overlap = min(last.bottom, word.bottom) - max(last.top, word.top) if last else 0
        if last and overlap > 0.2 * min(last.size, word.size) and word.left > last.left - last.size:
            lines[-1].append(word)
        else:
            lines.append([word])
    return lines


def _table(cells: dict[_Box, list[_Word]]) -> str:
    lefts, tops = (sorted({cell[side] for cell in cells}) for side in (0, 1))
    by_corner, covered, rows = {cell[:2]: cell for cell in cells}, set[tuple[float, float]](), []
    for top in tops:
        row = ""
        for left in (left for left in lefts if (left, top) not in covered):
            if cell := by_corner.get((left, top)):
                across, down = [x for x in lefts if left <= x < cell[2]], [y for y in tops if top <= y < cell[3]]
                covered.update((x, y) for x in across for y in down)
                row += f'<td colspan="{len(across)}" rowspan="{len(down)}">{_cell(cells[cell], cell)}</td>'
            else:
                row += "<td></td>"
        rows.append(f"<tr>{row}</tr>")
    return f"<table>{''.join(rows)}</table>"


def _cell(words: list[_Word], box: _Box) -> str:
    html, room = "", 0.0
    for line in _in_lines(words):
        # A line was wrapped if its first word had no room on the line before.
        html += (" " if line[0].right - line[0].left + 2 * line[0].size > room else "<br>") + _Line(line).html()
        room = box[2] - box[0] - (line[-1].right - line[0].left)
    return f"<b>{html}</b>" if all(word.is_bold for word in words) else html


def _without_running_heads(pages: Sequence[Sequence[_Line | str]]) -> list[_Line | str]:
    """Leave out page numbers, and the lines that stand alone in the margins of many pages."""

    def key(line: _Line) -> tuple[str, int]:
        return re.sub(r"^\d+|\d+(?: of \d+)?$", "", line.text), round(line.base.top)

    def at_edges(page: Sequence[_Line | str]) -> list[_Line]:
        lines = [line for line in page if isinstance(line, _Line)]
        return [
            line
            for line in lines
            if line.in_margin
            and not any(0.5 < abs(other.base.top - line.base.top) / line.base.size < 1.8 for other in lines)
        ]

    edges = [line for page in pages for line in at_edges(page)]
    repeats = Counter(map(key, edges))
    running = {id(it) for it in edges if _PAGE_NUMBER.fullmatch(it.text) or repeats[key(it)] >= min(3, len(pages) + 1)}
    return [item for page in pages for item in page if id(item) not in running]


def _blocks(items: Sequence[_Line | str]) -> Iterator[str]:
    lines = [item for item in items if isinstance(item, _Line)]
    vocabulary = {_bare(word.text) for line in lines for word in line.words[1:]}
    sizes = Counter(round(word.size) for line in lines for word in line.words)
    is_titled = (
        isinstance(items[0], _Line) and items[0].base.size > 1.15 * sizes.most_common(1)[0][0] if items else False
    )
    tag, html, previous = "h1" if is_titled else "p", "", None
    for item in [*items, ""]:
        if previous and isinstance(item, _Line) and _runs_on(previous, item, is_title=tag == "h1"):
            last, first = previous.words[-1].text, item.words[0].text
            if not re.search(r"\w-$", last):
                html += " "
            elif _is_one_word(last[:-1], first, vocabulary):
                html = html.removesuffix("-")
        elif previous:
            yield f"<{tag}>{html}</{tag}>"
            tag, html = "p", ""
        if isinstance(item, str):
            yield item
        html, previous = ("", None) if isinstance(item, str) else (html + item.html(), item)


def _bare(word: str) -> str:
    return word.lower().strip(".,;:()")


def _is_one_word(start: str, end: str, vocabulary: set[str]) -> bool:
    """Whether a hyphen at a line's end only splits a word. It may matter: to re-sign is not to resign."""
    if not (start[-1].isalpha() and end[0].islower()):
        return False
    halves = {_bare(start), _bare(end), _bare(f"{start}-{end}")}
    return _bare(start + end) in vocabulary or (vocabulary.isdisjoint(halves) and _bare(start) not in _PREFIXES)


def _runs_on(line: _Line, following: _Line, is_title: bool) -> bool:
    """Whether two lines belong to one paragraph, perhaps across the end of a column or a page."""
    this, after = line.base, following.base
    if abs(this.size - after.size) > 0.12 * this.size or " | " in line.html() + following.html():
        return False
    is_close, chars = -this.size < after.top - this.bottom < _PARAGRAPH_GAP * this.size, len(line.text)
    if _LIST_MARK.fullmatch(following.words[0].text) and len(following.words) > 1:
        return False
    if line.text.endswith((".", "!", "?", ":", "。")):
        return is_close and line.words[-1].right > following.words[-1].right - 3 * this.size and chars >= 40
    is_next = is_close or after.top < this.top
    return following.text[0].islower() or chars >= 60 or (is_close and is_title) or (is_next and chars >= 40)
