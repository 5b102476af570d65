"""Articles from a MediaWiki XML dump: one process reads the XML while the others clean the wikitext."""

import bz2
import gzip
import lzma
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import msgspec
import mwxml
import pyarrow as pa

from datagen.retrac.corpus.sources.licensing import Terms, terms_of_site
from datagen.retrac.corpus.sources.source import Dropped, Source, Workshop, in_units
from datagen.retrac.corpus.sources.wikitext import Site, read_wikitext
from datagen.runtime.terminal import progress
from datagen_formats.articles import Article
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import Input

_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".xml": partial(Path.open, mode="rb"),
    ".bz2": bz2.open,
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".zst": pa.input_stream,
}
_DAMAGE = (mwxml.errors.MalformedXML, ParseError, AssertionError, ValueError, EOFError, OSError)


class _Page(NamedTuple):
    title: str
    wikitext: str = ""
    revision: int | None = None
    redirect: str | None = None
    dropped: Dropped | None = None


class _Cleaned(msgspec.Struct):
    pages: list[Article | Dropped]
    redirects: list[tuple[str, str]]


def is_dump(path: Path) -> bool:
    """Wikimedia's parts have names such as `pages-articles1.xml-p1p41242.bz2`."""
    return re.search(r"\.xml(?:-p\w+)?(?:\.(?:bz2|gz|xz|zst|7z))?$", path.name.lower()) is not None


def dump_source(name: str, files: Sequence[Path], count: int | None) -> Source:
    with _open(files[0]) as dump:
        site, terms = _describe(dump.site_info)

    def read(workshop: Workshop) -> Iterator[Article | Dropped]:
        # A redirect may come long before or after its target, so every page is cleaned before any is given out.
        units, redirects = [], defaultdict(list)
        pages = in_units(_pages(files, count), lambda page: len(page.wikitext))
        with progress("Reading pages") as advance:
            for unit in workshop.make(partial(_clean, site), pages, _Cleaned):
                units.append(unit)
                cleaned = unit.load()
                for title, target in cleaned.redirects:
                    redirects[target].append(title)
                advance(len(cleaned.pages))
        for unit in units:
            for page in unit.load().pages:
                if isinstance(page, Article):
                    page = msgspec.structs.replace(page, redirects=tuple(sorted(redirects.pop(page.title, ()))))
                yield page

    inputs = tuple(map(Input.of_file, files))
    return Source(
        read=read,
        name=name,
        settings={"count": count},
        files=tuple(files),
        inputs=inputs,
        terms=terms,
        site_urls=(site.article_base,),
    )


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    if path.suffix.lower() not in _OPENERS:
        raise UsageError(f"{path} is packed as {path.suffix}; unpack it, or give a {', '.join(_OPENERS)} file")
    try:
        with _OPENERS[path.suffix.lower()](path) as file:
            yield mwxml.Dump.from_file(file)
    except (*_DAMAGE, lzma.LZMAError, zlib.error) as error:
        cause = str(error).partition("\n")[0][:120].rstrip(": ") or "it has no <mediawiki> element"
        raise DatagenError(f"{path} is not a whole MediaWiki XML dump ({cause}); download it again") from None


def _describe(info: Any) -> tuple[Site, Terms]:
    namespaces = {namespace.name: namespace.id for namespace in info.namespaces or ()}
    # A dump states no licence. Wikimedia went from version 3.0 to 4.0 in June 2023, while it ran MediaWiki 1.41.
    release = re.search(r"1\.(\d+)", info.generator or "")
    version = "3.0" if release and int(release[1]) < 41 else "4.0"
    return Site.of(info.base or "", namespaces, info.case), terms_of_site(info.name, info.base or "", version=version)


def _pages(files: Sequence[Path], count: int | None) -> Iterator[_Page]:
    articles = 0
    for path in files:
        with _open(path) as dump:
            for page in map(_latest, dump.pages):
                yield page
                articles += not page.dropped
                if articles == count:
                    return


def _latest(page: Any) -> _Page:
    revision = max(page, key=lambda revision: revision.id or 0, default=None)
    if page.namespace:
        return _Page(page.title, dropped="not_an_article")
    if page.redirect:
        return _Page(page.title, redirect=page.redirect, dropped="redirect")
    if revision is None or not revision.text:
        return _Page(page.title, dropped="no_text")
    return _Page(page.title, revision.text, revision.id)


def _clean(site: Site, pages: list[_Page]) -> _Cleaned:
    return _Cleaned(
        [page.dropped or read_wikitext(page.title, page.wikitext, site, page.revision) for page in pages],
        [(page.title, site.title(page.redirect)) for page in pages if page.redirect],
    )
