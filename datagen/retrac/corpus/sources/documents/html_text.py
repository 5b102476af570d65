"""Turns HTML into an article's plain text, with its title and its links."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, LexborNode

from datagen.retrac.corpus.sources.grids import Cell, span, table_lines
from datagen.retrac.corpus.sources.markup import (
    CONTROL,
    GAP,
    LINE_BREAK,
    LINK_END,
    LINK_LABEL,
    LINK_START,
    has_words,
    subscript,
    superscript,
    unmarked,
)
from datagen.retrac.corpus.sources.prose import one_cell, whole_sentences, with_plain_numbers

HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
BLOCKS = HEADINGS | {"p", "div", "section", "article", "main", "header", "footer", "aside", "blockquote", "center"}
BLOCKS |= {"ul", "ol", "li", "dl", "dt", "dd", "pre", "hr", "figure", "figcaption", "details", "summary", "address"}
BLOCKS |= {"table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td", "form", "fieldset"}

# Text that is struck out no longer holds, so it goes with what a reader never sees and with the site's own menus.
_NO_TEXT = (
    "script, style, template, noscript, iframe, svg, button, select, textarea, rp, rt, del, s, strike, nav, "
    "body > footer, [role=navigation], [role=contentinfo], [role=search], [hidden], [aria-hidden=true], .headerlink, "
    "[style*='display:none' i], [style*='display: none' i], [style*='line-through' i], a[href^='#footnote-ref-'], "
    "pre input"
)
_MAIN_TEXT = ("main", "[role=main]", "article", "body")
_LINK = re.compile(f"{LINK_START}(\\d+){LINK_LABEL}([^{LINK_START}{LINK_END}]*){LINK_END}")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_SECTION_SIGNS = ("#", "¶", "§", "🔗")
_INVISIBLE = re.compile("[\u00ad\u200b\ufeff]")
_UNKNOWN_CHARACTER = "\ufffd"


@dataclass(frozen=True)
class PlainText:
    title: str
    """The heading that opens the text, or else the page's `<title>`. It is empty if there is neither."""
    text: str
    links: dict[str, str]
    """The first words that stand for each address in the text."""


def plain_text(page: LexborHTMLParser, left_out: Counter[str]) -> PlainText:
    """A sentence or a table's row that holds something with no text, such as a formula, is counted in `left_out`."""
    for node in reversed(page.css(_NO_TEXT)):
        # Inner nodes go first, so none is touched after the one around it has gone.
        node.decompose(recursive=False)
    named = page.css_first("head > title")
    title = _on_one_line(_safe(named.text())) if named else ""
    if (root := next((found[0] for found in map(page.css, _MAIN_TEXT) if len(found) == 1), None)) is None:
        return PlainText(title, "", {})
    writer = _TextWriter(left_out)
    writer.write_children(root)
    writer.end_block()
    text = "".join(writer.written)
    links: dict[str, str] = {}
    for number, words in _LINK.findall(text):
        if has_words(words):
            links.setdefault(writer.addresses[int(number)], " ".join(unmarked(words).split()))
    return PlainText(unmarked(writer.title or title), unmarked(text).strip("\n"), links)


class _TextWriter:
    """Writes blocks with a blank line between them. Links stay marked until it is known which sentences are kept."""

    def __init__(self, left_out: Counter[str]) -> None:
        self.title = ""
        self.written: list[str] = []
        self.addresses: list[str] = []
        self._left_out = left_out
        self._open_text: list[str] = []
        self._list_depth, self._list_mark, self._in_list = 0, "", False

    def write_children(self, parent: LexborNode) -> None:
        for node in parent.iter(include_text=True):
            if node.tag not in BLOCKS and not _wraps_blocks(node):
                self._open_text.append(self._inline(node))
                continue
            self.end_block()
            if node.tag in ("ul", "ol"):
                self._write_list(node)
            elif node.tag == "pre":
                self._write_code(node)
            elif node.tag == "table" and not _is_for_layout(node):
                self._write_table(node)
            elif node.tag in HEADINGS and not self.title and (not self.written or self._is_late_title(node)):
                self.title = _on_one_line(self._inside(node).replace(LINE_BREAK, " "))
            else:
                self.write_children(node)
                self.end_block()

    def end_block(self) -> None:
        if self._open_text:
            lines = map(_on_one_line, "".join(self._open_text).split(LINE_BREAK))
            self._open_text = []
            whole = [whole_sentences(line, self._left_out) if GAP in line else line for line in lines]
            self._add([line for line in whole if unmarked(line).strip()])

    def _is_late_title(self, heading: LexborNode) -> bool:
        """Badges, a date or a trail of links may stand above the title."""
        return heading.tag == "h1" and sum(map(len, self.written[:300])) < 300

    def _add(self, lines: list[str]) -> None:
        if lines:
            self.written += ["\n" if self._in_list else "\n\n", self._list_mark, "\n".join(lines)]
            self._list_mark, self._in_list = "", bool(self._list_depth)

    def _write_list(self, node: LexborNode) -> None:
        number, step = _integer(node, "start", 1), 1
        items = list(node.iter())
        if "reversed" in node.attributes:
            number, step = _integer(node, "start", len(items)), -1
        self._list_depth += 1
        for item in items:
            if item.tag in ("ul", "ol"):
                self._write_list(item)
                continue
            number = _integer(item, "value", number)
            self._list_mark = "  " * (self._list_depth - 1) + (f"{number}. " if node.tag == "ol" else "- ")
            self.write_children(item)
            self.end_block()
            number += step
        self._list_depth -= 1
        self._list_mark, self._in_list = "", self._in_list and bool(self._list_depth)

    def _write_code(self, node: LexborNode) -> None:
        lines = self._inside(node).replace(LINE_BREAK, "\n").split("\n")
        self._add(
            [with_plain_numbers(line).replace(GAP, _UNKNOWN_CHARACTER).rstrip() for line in lines if line.strip()]
        )

    def _write_table(self, table: LexborNode) -> None:
        rows = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in table.css("tr")]
        # Word and PDF files seldom mark a header as one. It is the first row, if only that is in bold.
        is_bold = [all(map(_is_bold, row)) for row in rows[:2]]
        cells = (
            [self._cell(cell, is_header=number == 0 and is_bold == [True, False]) for cell in row]
            for number, row in enumerate(rows)
        )
        caption = " ".join(_on_one_line(self._inside(node).replace(LINE_BREAK, " ")) for node in table.css("caption"))
        self._add(table_lines(caption, cells, self._left_out))

    def _cell(self, node: LexborNode, is_header: bool) -> Cell:
        is_header, text = is_header or node.tag == "th", self._inside(node)
        # An icon such as a tick may be all that a cell holds.
        text = text if text.strip() else " ".join(_safe(it.attributes.get("alt") or "") for it in node.css("img"))
        text = one_cell(text.replace(LINE_BREAK, " ") if is_header else text, _on_one_line)
        return Cell(text, is_header, span(node.attributes.get("rowspan")), span(node.attributes.get("colspan")))

    def _inside(self, node: LexborNode) -> str:
        return "".join(map(self._inline, node.iter(include_text=True)))

    def _inline(self, node: LexborNode) -> str:
        match node.tag:
            case "-text":
                return _safe(node.text_content or "")
            case "br":
                return LINE_BREAK
            case "sup":
                return superscript(self._inside(node))
            case "sub":
                return subscript(self._inside(node))
            case "q":
                return f'"{self._inside(node)}"'
            case "math":
                source = node.css_first("annotation[encoding*=tex]")
                return _safe(node.attributes.get("alttext") or (source.text() if source else "")) or GAP
            case "img" if re.search("math|emoji", node.attributes.get("class") or ""):
                return _safe(node.attributes.get("alt") or "") or GAP
            case "input" if node.attributes.get("type") == "checkbox":
                return "[x] " if "checked" in node.attributes else "[ ] "
            case "a" if node.text().strip() in _SECTION_SIGNS:
                return ""
            case "a" if (address := (node.attributes.get("href") or "").strip()) and address[0] != "#":
                words = self._inside(node)
                self.addresses.append(address)
                return f"{LINK_START}{len(self.addresses) - 1}{LINK_LABEL}{words}{LINK_END}"
            case tag if tag in BLOCKS:
                return f"{LINE_BREAK}{self._inside(node)}{LINE_BREAK}"
        return self._inside(node) if node.is_element_node else ""


def _safe(text: str) -> str:
    """The text without the characters that serve as marks. One that could not be decoded is a gap."""
    text = CONTROL.sub(" ", _COLOUR_CODE.sub("", text))
    return text if text.isascii() else _INVISIBLE.sub("", text).replace(_UNKNOWN_CHARACTER, GAP)


def _on_one_line(text: str) -> str:
    return " ".join(with_plain_numbers(text).split())


def _wraps_blocks(node: LexborNode) -> bool:
    """Whether an element such as `<span>` or `<font>` is wrapped around whole paragraphs."""
    if not node.is_element_node or node.tag in ("a", "math"):
        return False
    return any(child.tag in BLOCKS for child in _elements_in(node))


def _elements_in(node: LexborNode) -> Iterator[LexborNode]:
    for child in node.iter():
        yield child
        yield from _elements_in(child)


def _is_for_layout(table: LexborNode) -> bool:
    if table.attributes.get("role") == "presentation":
        return True
    return any(node.tag in ("table", "pre", "h1", "h2", "h3") for node in _elements_in(table))


def _is_bold(cell: LexborNode) -> bool:
    bold = "".join(node.text() for node in cell.css("b, strong"))
    return len("".join(bold.split())) >= len("".join(cell.text().split()))


def _integer(node: LexborNode, attribute: str, default: int) -> int:
    written = (node.attributes.get(attribute) or "").strip()
    return int(written) if re.fullmatch(r"-?\d{1,9}", written) else default
