"""Opens what `--corpus` names: a corpus folder, the fictional encyclopedia or a live wiki."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.index_folders import is_writable
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.files import cache_home
from datagen_formats.manifest import MANIFEST
from datagen_formats.reader import Dataset

if TYPE_CHECKING:
    from datagen.retrac.corpus.live.site import LiveWiki


LIVE = "wikipedia"


def open_corpus(source: str | Path | Dataset | Corpus | None = None) -> Corpus:
    """Open a corpus folder or Hub dataset. With no source, the fictional encyclopedia, which is made on first use."""
    if isinstance(source, Corpus):
        return source
    if source is None or (source == "fiction" and not Path(source, MANIFEST).exists()):
        return _fiction()
    if source == LIVE and not Path(LIVE, MANIFEST).exists():
        raise UsageError(f"this needs a whole corpus, not a live wiki; crawl one with `datagen corpus {LIVE}`")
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
) -> "Corpus | LiveWiki":
    """Like `open_corpus`, but `wikipedia` gives the live site, or the MediaWiki at `api_url`.

    A live wiki that is not known to be public shows a neutral host in its results, unless `keep_urls` is set.
    """
    if source == LIVE and not Path(LIVE, MANIFEST).exists():
        from datagen.retrac.corpus.live.client import Endpoint
        from datagen.retrac.corpus.live.site import LiveWiki

        return LiveWiki(Endpoint(language, contact, api_url, rate), keep_urls)
    if api_url or keep_urls:
        raise UsageError(
            f"{'--api-url' if api_url else '--keep-urls'} is for a live wiki; add --corpus {LIVE}, or leave it out"
        )
    return open_corpus(source)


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
