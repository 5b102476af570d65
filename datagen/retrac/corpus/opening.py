"""Opens what `--corpus` names: a corpus folder, the fictional encyclopedia, a live wiki or the web."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.index_folders import is_writable
from datagen.runtime.options import refuse_unused, require
from datagen.runtime.plugins import as_list
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.files import cache_home
from datagen_formats.manifest import MANIFEST
from datagen_formats.reader import Dataset

if TYPE_CHECKING:
    from datagen.retrac.corpus.live.site import LiveWiki
    from datagen.retrac.corpus.retriever import Retriever
    from datagen.retrac.corpus.web.backend import Web


LIVE = "wikipedia"
WEB = "web"


def open_corpus(source: str | Path | Dataset | Corpus | None = None) -> Corpus:
    """Open a corpus for reading and searching.

    Args:
        source: A folder that `make_corpus` wrote, or its Hub id. The default is the fictional encyclopedia, which is
            made on first use.

    Example:
        print(datagen.open_corpus("data/wiki").search("salted herring").hits)
    """
    if isinstance(source, Corpus):
        return source
    if source is None or _is_keyword(source, "fiction"):
        return _fiction()
    if _is_keyword(source, LIVE):
        raise UsageError(f"this needs a whole corpus, not a live wiki; crawl one with `datagen corpus {LIVE}`")
    if _is_keyword(source, WEB):
        raise UsageError("this needs a whole corpus, not the web; make one with `datagen corpus`")
    if isinstance(source, str | Path) and Path(source).expanduser().is_file():
        raise UsageError(f"{source} is a file, not a corpus; make one of it with `datagen corpus {source}`")
    return Corpus.open(source)


def open_wiki(
    source: str | Path | Dataset | Corpus | None = None,
    *,
    language: str = "en",
    contact: str | None = None,
    api_url: str | None = None,
    rate: float = 2.0,
    keep_urls: bool = False,
    search_url: str | None = None,
    allow_host: Sequence[str] = (),
) -> "Corpus | LiveWiki | Retriever | Web":
    """Open what the tools search. This is like `open_corpus`, but it also takes `wikipedia` and `web`.

    Args:
        source: What `open_corpus` takes, `wikipedia` for the live site, or `web`.
        language: The edition of Wikipedia, or the language of the web's results.
        contact: Your email or URL, for the User-Agent. A live wiki needs one.
        api_url: The api.php of a MediaWiki other than Wikipedia.
        rate: Requests a second to the wiki, or to the web's search engine.
        keep_urls: Show the real host of a live wiki that is not known to be public, and not a neutral one.
        search_url: A `/retrieve` server to search with. A corpus that is also given supplies the pages. For `web`, it
            is a SearXNG instance, which is then used in place of Serper.
        allow_host: For `web`, private hosts that may be visited, each as `HOST` or `HOST:PORT`.

    Example:
        >>> Toolbox(open_wiki(search_url="http://127.0.0.1:8000/retrieve")).search("salted herring")
    """
    if not _is_keyword(source, WEB):
        refuse_unused(f"without --corpus {WEB}", {"allow_host": allow_host or None})
    if _is_keyword(source, LIVE):
        from datagen.retrac.corpus.live.client import Endpoint
        from datagen.retrac.corpus.live.site import LiveWiki

        refuse_unused(f"with --corpus {LIVE}", {"search_url": search_url})
        return LiveWiki(Endpoint(language, contact, api_url, rate), keep_urls)
    if api_url or keep_urls:
        raise UsageError(
            f"{'--api-url' if api_url else '--keep-urls'} is for a live wiki; add --corpus {LIVE}, or leave it out"
        )
    if _is_keyword(source, WEB):
        require("web", f"--corpus {WEB}")
        from datagen.retrac.corpus.web.backend import open_web

        return open_web(search_url, language, contact, rate, as_list(allow_host))
    if search_url is not None:
        from datagen.retrac.corpus.retriever import Retriever

        return Retriever(search_url, None if source is None else open_corpus(source))
    return open_corpus(source)


def _is_keyword(source: object, keyword: str) -> bool:
    """A corpus folder of the same name comes first."""
    return source == keyword and not Path(keyword, MANIFEST).exists()


def _fiction() -> Corpus:
    from datagen.retrac.corpus.sources.fiction import generator_sha256

    folder = cache_home() / "corpora" / generator_sha256()[:12] / "fiction"
    with suppress(DatagenError):
        return Corpus.open(folder)
    if not is_writable(folder.parent):
        raise DatagenError(f"the cache {cache_home()} is read-only; set DATAGEN_CACHE to a folder that you can write")
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Commands that start together wait for the first to make it.
    with FileLock(folder.with_suffix(".lock")):
        with suppress(DatagenError):
            return Corpus.open(folder)
        from datagen.retrac.corpus.build import make_corpus

        log.info("Making the fictional encyclopedia, once, in %s", folder)
        return Corpus.open(make_corpus("fiction", folder))
