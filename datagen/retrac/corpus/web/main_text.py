"""Turns a downloaded page into an article: its title, its main text without menus and footers, and the links in it."""

import warnings
from contextlib import suppress
from typing import Any

from lxml import etree
from yarl import URL

from datagen.retrac.corpus.protocol import PageUnavailable
from datagen.retrac.corpus.sources.source import MAX_TITLE_CHARS
from datagen.retrac.corpus.web.download import Download
from datagen.retrac.corpus.words import one_line
from datagen_formats.articles import Article
from datagen_formats.schemas import storable_text

with warnings.catch_warnings():
    # trafilatura warns that it cannot download through a SOCKS proxy, and it downloads nothing for us.
    warnings.filterwarnings("ignore", "SOCKS support")
    import trafilatura
    from trafilatura.xml import xmltotxt

_HTML = ("text/html", "application/xhtml+xml")
MEDIA_TYPES = (*_HTML, "text/plain", "text/markdown", "text/csv", "application/json")

_MAX_LINK_CHARS = 300
# trafilatura compares its result with those of two other extractors, which are slow on a page larger than this.
_LARGE_PAGE_CHARS = 500_000


def article_in(download: Download, url: URL) -> Article:
    if download.media_type not in MEDIA_TYPES:
        raise PageUnavailable(f"It is a file of a kind that cannot be read ({one_line(download.media_type)[:60]}).")
    content: str | bytes = download.body
    # Where the server names no encoding that exists, trafilatura finds that of an HTML page.
    with suppress(LookupError, ValueError):
        content = download.body.decode(download.charset or "", "replace")
    if download.media_type in _HTML:
        title, text, anchors = _read_html(content, url)
    else:
        title, text, anchors = "", content if isinstance(content, str) else content.decode("utf-8-sig", "replace"), {}
    if not text.strip():
        raise PageUnavailable("It has no text that can be read without a browser.")
    return Article(
        title=storable_text(one_line(title) or str(url))[:MAX_TITLE_CHARS],
        url=str(url),
        text=storable_text(text.strip()),
        links=tuple(anchors),
        anchors=tuple(anchors.values()),
    )


def _read_html(content: str | bytes, url: URL) -> tuple[str, str, dict[str, str]]:
    """The title, the main text, and the words that stand for each link in that text."""
    if (tree := trafilatura.load_html(content)) is None:
        return "", "", {}
    title = tree.findtext(".//title") or ""
    _unwrap_lines(tree)
    is_large = len(content) > _LARGE_PAGE_CHARS
    document = trafilatura.bare_extraction(tree, fast=is_large, include_comments=False, include_links=True)
    if not isinstance(document, trafilatura.settings.Document):
        return title, "", {}
    anchors: dict[str, str] = {}
    for link in document.body.iter("ref"):
        with suppress(ValueError):
            target, words = (
                url.join(URL(link.get("target", ""))).with_fragment(None),
                one_line("".join(link.itertext())),
            )
            if words and target != url and target.scheme in ("http", "https") and len(str(target)) <= _MAX_LINK_CHARS:
                anchors.setdefault(str(target), words)
    etree.strip_tags(document.body, "ref")
    return title, xmltotxt(document.body, include_formatting=False), anchors


def _unwrap_lines(tree: Any) -> None:
    """Outside `<pre>`, a line break in HTML is a space. trafilatura would keep it, and a passage would end there."""
    preformatted = set(tree.xpath("//pre/descendant-or-self::*"))
    for element in tree.iter("*"):
        if element not in preformatted:
            for node, part in [(element, "text"), *((child, "tail") for child in element)]:
                # lxml reads some control characters that it refuses to write.
                with suppress(ValueError):
                    if "\n" in (text := getattr(node, part) or ""):
                        setattr(node, part, text.replace("\n", " "))
