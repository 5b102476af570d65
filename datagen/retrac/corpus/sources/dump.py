"""Articles from a MediaWiki XML dump: one process reads the XML while the others clean the wikitext."""

import bz2
import gzip
import lzma
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

import msgspec
import pyarrow as pa

from datagen.retrac.corpus.sources.source import (
    MAX_TEXT_CHARS,
    ArticleSource,
    Dropped,
    Terms,
    WorkFolder,
    in_units,
    terms_of_site,
)
from datagen.retrac.corpus.sources.wikitext import Site, read_wikitext
from datagen.runtime.terminal import progress
from datagen_formats.articles import Article
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import Input

# MediaWiki's own limit on a page is 2 MB, and escaping it as XML makes it at most six times as long.
MAX_PAGE_XML_BYTES = 16 << 20

_READ_BYTES = 1 << 16
_DUMP_NAME = re.compile(r"\.xml(?:-[\w-]+)?(?:\.(?:bz2|gz|xz|zst|7z))?$", re.IGNORECASE)
_REDIRECT = re.compile(r"\s*#REDIRECT\s*:?\s*\[\[([^\]|]+)", re.IGNORECASE)
_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".bz2": bz2.open,
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".zst": pa.input_stream,
}
_DAMAGE = (ParseError, ValueError, EOFError, OSError, LookupError, lzma.LZMAError, zlib.error)


class _DumpPage(NamedTuple):
    title: str
    wikitext: str = ""
    revision: int | None = None
    redirect: str | None = None
    dropped: Dropped | None = None


class _CleanedPages(msgspec.Struct):
    pages: list[Article | Dropped]
    redirects: list[tuple[str, str]]
    left_out: dict[str, int] = {}


def is_dump(path: Path) -> bool:
    """Whether the file is named as a dump or as a part of one, such as `pages-articles1.xml-p1p41242.bz2`."""
    return _DUMP_NAME.search(path.name) is not None


def opens_as_dump(path: Path) -> bool:
    try:
        return next(_elements(path), None) is not None
    except DatagenError:
        return False


def dump_source(name: str, files: Sequence[Path], count: int | None) -> ArticleSource:
    """Make a source of the files of one dump. With `count`, it stops after that many articles."""
    site, terms = _describe(next(_elements(files[0])))
    left_out: Counter[str] = Counter()

    def read(work: WorkFolder) -> Iterator[Article | Dropped]:
        # A redirect may come long before or after its target, so every page is cleaned before any is given out.
        units, redirects = [], defaultdict(list)
        pages = in_units(_pages(files, site, count), lambda page: len(page.wikitext))
        with progress("Reading pages") as advance:
            for unit in work.map(partial(_clean, site), pages, _CleanedPages):
                units.append(unit)
                cleaned = unit.load()
                for title, target in cleaned.redirects:
                    redirects[target].append(title)
                left_out.update(cleaned.left_out)
                advance(len(cleaned.pages))
        for unit in units:
            for page in unit.load().pages:
                if isinstance(page, Article):
                    page = msgspec.structs.replace(page, redirects=tuple(sorted(redirects.pop(page.title, ()))))
                yield page

    inputs = tuple(map(Input.of_file, files))
    return ArticleSource(
        read=read,
        name=name,
        settings={"count": count},
        files=tuple(files),
        inputs=inputs,
        terms=terms,
        site_urls=(site.article_base,),
        left_out=left_out,
    )


def _elements(path: Path) -> Iterator[Element]:
    """The dump's `<siteinfo>`, if it has one, and then each `<page>` with only its latest revision."""
    packing = "" if path.suffix.lower().startswith(".xml") else path.suffix.lower()
    if packing and packing not in _OPENERS:
        raise UsageError(f"{path} is packed as {path.suffix}; unpack it, or give a {', '.join(_OPENERS)} file")
    try:
        with _OPENERS[packing](path) if packing else path.open("rb") as file:
            yield from _parse(file, path)
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0][:120].rstrip(": ")
        raise DatagenError(f"{path} is not a whole MediaWiki XML dump ({cause}); download it again") from None


def _parse(file: Any, path: Path) -> Iterator[Element]:
    parser: Any = XMLPullParser(("start", "end"))
    opened: list[Element] = []
    unfinished_bytes, found, title = 0, False, ""
    while chunk := file.read(_READ_BYTES):
        parser.feed(chunk)
        unfinished_bytes += len(chunk)
        for event, element in parser.read_events():
            if event == "start":
                element.tag = element.tag.rpartition("}")[2]
                if not opened and element.tag != "mediawiki":
                    raise ValueError("it has no <mediawiki> element")
                opened.append(element)
                continue
            opened.pop()
            if element.tag == "title":
                title = element.text or ""
            elif element.tag == "revision":
                earlier = opened[-1].find("revision")
                if earlier is not None and earlier is not element:
                    opened[-1].remove(min(earlier, element, key=_revision_id))
                unfinished_bytes = 0
            elif len(opened) == 1:
                opened[0].remove(element)
                unfinished_bytes = 0
                if element.tag in ("siteinfo", "page"):
                    found = True
                    yield element
        if unfinished_bytes > MAX_PAGE_XML_BYTES:
            raise DatagenError(
                f"{path} holds a page of over {MAX_PAGE_XML_BYTES >> 20} MB, at or after the title {title[:80]!r}. "
                "That is far more than MediaWiki allows; take the page out, or download the dump again"
            )
    parser.close()
    if not found:
        raise ValueError("it has no <page> element")


def _revision_id(revision: Element) -> int:
    number = revision.findtext("id", "").strip()
    return int(number) if number.isdecimal() else 0


def _describe(first: Element) -> tuple[Site, Terms]:
    """Read `<siteinfo>`. In a dump without one, `first` is a page, and MediaWiki's defaults hold."""
    namespaces = {
        namespace.text or "": int(namespace.get("key", ""))
        for namespace in first.iter("namespace")
        if re.fullmatch(r"-?\d{1,9}", namespace.get("key", ""))
    }
    # A dump states no licence. Wikimedia went from version 3.0 to 4.0 in June 2023, while it ran MediaWiki 1.41.
    release = re.search(r"1\.(\d+)", first.findtext("generator", ""))
    version = "3.0" if release and int(release[1]) < 41 else "4.0"
    base = first.findtext("base", "")
    site = Site.of(base, namespaces, first.findtext("case", ""))
    return site, terms_of_site(first.findtext("sitename", ""), base, version=version)


def _pages(files: Sequence[Path], site: Site, count: int | None) -> Iterator[_DumpPage]:
    articles = 0
    for path in files:
        for page in (_read_page(element, site) for element in _elements(path) if element.tag == "page"):
            yield page
            articles += not page.dropped
            if articles == count:
                return


def _read_page(page: Element, site: Site) -> _DumpPage:
    title = page.findtext("title", "").replace("_", " ")
    namespace = page.findtext("ns", "").strip() or str(site.namespace(title))
    wikitext = page.findtext("revision/text", "")
    if namespace != "0":
        return _DumpPage(title, dropped="not_an_article")
    # Older dumps do not name a redirect's target outside its text.
    marked, written = page.find("redirect"), _REDIRECT.match(wikitext)
    if marked is not None or written:
        target = marked.get("title") if marked is not None else None
        return _DumpPage(title, redirect=target or (written[1] if written else None), dropped="redirect")
    if not wikitext:
        return _DumpPage(title, dropped="no_text")
    if len(wikitext) > MAX_TEXT_CHARS:
        return _DumpPage(title, dropped="text_too_long")
    return _DumpPage(title, wikitext, max(map(_revision_id, page.findall("revision"))) or None)


def _clean(site: Site, pages: list[_DumpPage]) -> _CleanedPages:
    left_out: Counter[str] = Counter()
    return _CleanedPages(
        [page.dropped or read_wikitext(page.title, page.wikitext, site, page.revision, left_out) for page in pages],
        [(page.title, site.title(page.redirect)) for page in pages if page.redirect],
        left_out,
    )
