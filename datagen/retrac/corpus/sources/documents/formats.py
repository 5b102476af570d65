"""Reads one file of each format as HTML, so that paragraphs, tables, numbers and links are written by one routine."""

import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import yaml
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from selectolax.lexbor import LexborHTMLParser

from datagen.retrac.corpus.sources.documents import UnreadableFileError
from datagen.retrac.corpus.sources.documents.html_text import BLOCKS

MAX_WORD_XML_BYTES = 100 << 20
WIKI_LINK = "wiki:"
"""Opens the address of a `[[link]]`, which names a file or a title and no path."""

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,20000}?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_WIKI_LINK = re.compile(r"\[\[([^\[\]|\n]{1,300})(?:\|([^\[\]\n]{1,300}))?\]\](?!\()")
_TAG_NAME = re.compile(r"</?([A-Za-z][\w-]*)")
_KNOWN_TAGS = BLOCKS | {"a", "b", "i", "u", "s", "q", "em", "strong", "sup", "sub", "del", "ins", "strike", "br", "img"}
_KNOWN_TAGS |= {"span", "font", "code", "kbd", "samp", "var", "tt", "abbr", "cite", "mark", "small", "big", "wbr"}
_KNOWN_TAGS |= {"script", "style", "picture", "source", "video", "iframe", "svg", "math", "nav", "html", "head", "body"}

_LIST_ITEM = re.compile(r"\s*(?:[-*•–]|\d{1,3}[.)]|[a-z]\))\s")
_COLUMNS = re.compile(r"\S(?:\t| {3}| \| )")
_UNDERLINE = re.compile(r"\s*([-=~*_])\1{2,}\s*")
_WRAPPED_LINE_CHARS = 45
_TITLE_LINE = re.compile(r"\s*([^\n]{0,79}[^\s.,:;!?。])[ \t]*\n(?:[-=]{3,}[ \t]*\n|[ \t]*\n)(?=\s*\S)")


@dataclass(frozen=True)
class ParsedFile:
    page: LexborHTMLParser
    front_matter: dict[str, list[str]] = field(default_factory=dict)


def _decoded(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UnreadableFileError("it is not UTF-8 text; save it again as UTF-8")
    return text


def _read_html(path: Path) -> ParsedFile:
    content = path.read_bytes()
    page = LexborHTMLParser(content, encoding=True)
    if "\ufffd" in page.text() and not any(sign in content for sign in ("\ufffd".encode(), b"&#")):
        raise UnreadableFileError("it is not in the encoding that it declares; save it again as UTF-8")
    return ParsedFile(page)


def _read_markdown(path: Path) -> ParsedFile:
    text, fields = _decoded(path), None
    if top := _FRONT_MATTER.match(text):
        try:
            # This loader leaves each value as it was typed, so that 1.10 is not 1.1 and NO is not false.
            fields = yaml.load(top[1], yaml.BaseLoader)
        except yaml.YAMLError:
            fields = None
    if not (top and isinstance(fields, dict)):
        return ParsedFile(LexborHTMLParser(_MARKDOWN.render(text)))
    lists = {str(name).lower(): value if isinstance(value, list) else [value] for name, value in fields.items()}
    texts = {name: [value for value in values if value and isinstance(value, str)] for name, values in lists.items()}
    return ParsedFile(LexborHTMLParser(_MARKDOWN.render(text[top.end() :])), texts)


def _wiki_link(state: StateInline, silent: bool) -> bool:
    """Read `[[Page]]` and `[[Page|words]]`, as Obsidian and GitHub's wikis write links."""
    if not (link := _WIKI_LINK.match(state.src, state.pos, state.posMax)) or not any(map(str.isalpha, link[1])):
        return False
    if not silent:
        address, words = escape(WIKI_LINK + link[1].strip()), escape(link[2] or link[1])
        state.push("html_inline", "", 0).content = f'<a href="{address}">{words}</a>'
    state.pos = link.end()
    return True


def _keep_what_is_no_markup(state: StateCore) -> None:
    """Markdown would show `2*3*4` as 234 with a slanted 3, and `List<String>` as List."""
    for block in state.tokens:
        tokens, is_product = block.children or [block], []
        for before, token in zip([None, *tokens], tokens, strict=False):
            if token.type in ("em_open", "strong_open"):
                is_product.append(bool(before and before.type == "text" and re.search(r"[\d)]$", before.content)))
            if token.type.startswith(("em_", "strong_")) and (
                is_product[-1] if token.nesting > 0 else is_product.pop()
            ):
                token.type, token.content = "text", token.markup
            elif token.type == "html_inline" and (tag := _TAG_NAME.match(token.content)):
                token.type = token.type if tag[1].lower() in _KNOWN_TAGS else "text"


_MARKDOWN = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
_MARKDOWN.inline.ruler.before("link", "wiki_link", _wiki_link)
_MARKDOWN.core.ruler.push("keep_what_is_no_markup", _keep_what_is_no_markup)


def _read_text(path: Path) -> ParsedFile:
    text, heading = _decoded(path), ""
    if title := _TITLE_LINE.match(text):
        text, heading = text[title.end() :], f"<h1>{escape(title[1])}</h1>"
    paragraphs = ("".join(_unwrapped(block.split("\n"))) for block in re.split(r"\n\s*\n", text))
    return ParsedFile(LexborHTMLParser(heading + "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)))


def _unwrapped(lines: list[str]) -> Iterator[str]:
    """Join the lines that were only wrapped. Short lines, the items of a list and lines with columns stay apart."""
    previous = ""
    for line in (line for line in lines if not _UNDERLINE.fullmatch(line)):
        is_own_line = _LIST_ITEM.match(line) or _COLUMNS.search(line.strip()) or _COLUMNS.search(previous)
        yield "<br>" if is_own_line or len(previous) < _WRAPPED_LINE_CHARS else " "
        previous = line.strip()
        yield escape(previous if _LIST_ITEM.match(line) else re.sub(r" *\t[\t ]*| {3,}", _column_gap, previous))


def _column_gap(gap: re.Match[str]) -> str:
    return " | " * max(1, gap[0].count("\t"))


def _read_word(path: Path) -> ParsedFile:
    import mammoth

    if not zipfile.is_zipfile(path):
        raise UnreadableFileError("it is locked with a password, or is no Word file; save it again as .docx")
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml")) > MAX_WORD_XML_BYTES:
            raise UnreadableFileError(f"it unpacks to over {MAX_WORD_XML_BYTES >> 20} MB of XML; split it")
    with path.open("rb") as file:
        styles = "p[style-name='Title'] => h1:fresh"
        html = mammoth.convert_to_html(file, style_map=styles, convert_image=lambda image: []).value
    return ParsedFile(LexborHTMLParser(html))


def _read_pdf(path: Path) -> ParsedFile:
    from datagen.retrac.corpus.sources.documents.pdf import pdf_as_html

    return ParsedFile(LexborHTMLParser(pdf_as_html(path)))


@dataclass(frozen=True)
class DocumentFormat:
    read: Callable[[Path], ParsedFile]
    max_mb: int = 20
    needs_extra: bool = False


FORMATS = {
    **dict.fromkeys([".md", ".markdown", ".mdx"], DocumentFormat(_read_markdown, max_mb=5)),
    **dict.fromkeys([".txt", ".text"], DocumentFormat(_read_text, max_mb=5)),
    **dict.fromkeys([".html", ".htm", ".xhtml"], DocumentFormat(_read_html)),
    ".pdf": DocumentFormat(_read_pdf, max_mb=200, needs_extra=True),
    ".docx": DocumentFormat(_read_word, max_mb=200, needs_extra=True),
}
