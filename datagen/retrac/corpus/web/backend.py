"""`--corpus web`: the setting of the Re-TRAC paper, where `search` asks a search engine and `visit` opens any page."""

import hashlib
import re
from collections.abc import Sequence

import msgspec
from yarl import URL

from datagen.retrac.corpus.politeness import ResponseCache
from datagen.retrac.corpus.protocol import Hit, SearchResults
from datagen.retrac.corpus.search_service import USER_AGENT, SearchFailed
from datagen.retrac.corpus.sources.source import UNKNOWN
from datagen.retrac.corpus.web.address_policy import AddressPolicy
from datagen.retrac.corpus.web.download import Downloader
from datagen.retrac.corpus.web.engines import CONTROL_QUERY, Searxng, Serper
from datagen.retrac.corpus.web.main_text import MEDIA_TYPES
from datagen.retrac.corpus.web.pages import PageReader, rate_limit
from datagen.retrac.corpus.words import one_line
from datagen.runtime.options import at_least
from datagen_formats.articles import Article
from datagen_formats.errors import UsageError
from datagen_formats.files import cache_home
from datagen_formats.manifest import Input

CACHE_AGE_S = 30 * 24 * 3600

# Models often leave out the scheme, as in `example.org/page`.
_BARE_URL = re.compile(r"(?:[\w-]+\.)+[a-z]{2,}(?::\d+)?(?:[/?#]|$)", re.IGNORECASE)


class Web:
    """Searches and reads the web. It may be used from several threads, and holds no key.

    Args:
        engine: The search engine.
        policy: Which addresses `page` may connect to.
        downloader: The caps on a page's size and time, and the User-Agent that sites see.
        rate: Requests a second to the engine, for all the processes that share a cache folder.
    """

    collection = "web"
    rate_limited = True
    license = UNKNOWN
    credits = ("The tool results quote web pages, which belong to their authors. The pages' licences are unknown.",)

    def __init__(self, engine: Serper | Searxng, policy: AddressPolicy, downloader: Downloader, rate: float) -> None:
        at_least(0.01, rate=rate)
        self.engine, self._rate = engine, rate
        self._cache = ResponseCache(cache_home() / "web", CACHE_AGE_S)
        self._pages = PageReader(self._cache, policy, downloader, rate)
        self.as_input = Input("web", hashlib.sha256(f"{engine.service.url} {engine.language}".encode()).hexdigest())

    def search(self, query: str, page: int = 1) -> SearchResults:
        if not (text := one_line(query)):
            return SearchResults(query, page, 0)
        request = ["search", self.as_input.sha256, text]
        if (kept := self._cache.get(request)) is None:
            limit = rate_limit(self._cache.folder / "engines" / self.as_input.sha256[:16], self._rate)
            try:
                kept = msgspec.to_builtins(self.engine.hits(text, limit.wait))
            except SearchFailed as error:
                # A 400 may mean a lack of credit, or a query that the engine dislikes, which no rerun would mend.
                if error.status not in (400, 413, 414) or not self.engine.hits(CONTROL_QUERY, limit.wait):
                    raise
                return SearchResults(query, page, 0, note="The search engine refuses this query. Try a simpler one.")
            self._cache.put(request, kept)
        return SearchResults.page_of(msgspec.convert(kept, list[Hit]), query, page)

    def page(self, address: str) -> Article | None:
        """The page at a URL, or None if `address` is not one. If it cannot be read, `PageUnavailable` says why."""
        address = address.strip()
        try:
            url = URL(f"https://{address}" if _BARE_URL.match(address) else address).with_fragment(None)
        except ValueError:
            return None
        return self._pages.read(url) if url.absolute else None


def open_web(searxng_url: str | None, language: str, contact: str | None, rate: float, allowed: Sequence[str]) -> Web:
    """Without a SearXNG, the engine is Serper. Sites are told of a contact only if one is given for this run."""
    if contact and not (contact.isascii() and contact.isprintable()):
        raise UsageError("--contact goes into a header, so it takes plain ASCII; give an email or a URL")
    engine = Serper(language) if searxng_url is None else Searxng(searxng_url, language)
    downloader = Downloader(f"{USER_AGENT} ({contact})" if contact else USER_AGENT, MEDIA_TYPES)
    return Web(engine, AddressPolicy(allowed), downloader, rate)
