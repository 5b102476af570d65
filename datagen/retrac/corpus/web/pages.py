"""Opens a web page for `visit`: checks each address on the way, obeys robots.txt, and keeps the page's main text."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.robotparser import RobotFileParser

import msgspec
from yarl import URL

from datagen.retrac.corpus.politeness import RateLimit, ResponseCache
from datagen.retrac.corpus.protocol import PageUnavailable
from datagen.retrac.corpus.web.address_policy import AddressPolicy
from datagen.retrac.corpus.web.download import Download, Downloader
from datagen.retrac.corpus.web.main_text import article_in
from datagen_formats.articles import Article
from datagen_formats.credentials import Secrets

MAX_REDIRECTS = 5
MAX_SITE_RATE = 1.0
"""Requests a second to any one site, however fast the search engine is asked. Hosts that the user allows are exempt."""

_REDIRECTS = {301, 302, 303, 307, 308}


class PageReader:
    """Reads pages from the cache or from their sites. A failure is never cached."""

    def __init__(self, cache: ResponseCache, policy: AddressPolicy, downloader: Downloader, rate: float) -> None:
        self._cache, self._policy, self._downloader, self._rate = cache, policy, downloader, rate

    def read(self, url: URL) -> Article:
        """Return the page at the end of any redirects, or raise `PageUnavailable` with the reason."""
        # What was read from an allowed host must not reach a run that has not allowed it.
        request = ["page", str(url), self._policy.allowed]
        if (kept := self._cache.get(request)) is None:
            final_url, download = self._follow(url, obey_robots=True)
            if download.status != 200:
                raise PageUnavailable(f"Its server answered with HTTP {download.status}.")
            kept = Secrets.held().redact_settings(msgspec.to_builtins(article_in(download, final_url)))
            self._cache.put(request, kept)
        return msgspec.convert(kept, Article)

    def _follow(self, url: URL, *, obey_robots: bool) -> tuple[URL, Download]:
        for _ in range(MAX_REDIRECTS + 1):
            addresses = self._policy.addresses_of(url)
            if obey_robots and not self._robots_allow(url):
                raise PageUnavailable("Its site does not allow programs to read it.")
            rate = self._rate if self._policy.allows_by_name(url) else min(self._rate, MAX_SITE_RATE)
            site = hashlib.sha256(str(url.raw_host).encode()).hexdigest()[:16]
            rate_limit(self._cache.folder / "sites" / site, rate).wait()
            download = self._downloader.get(url, addresses)
            if download.status not in _REDIRECTS or not download.location:
                return url, download
            try:
                url = url.join(URL(download.location)).with_fragment(None)
            except ValueError:
                raise PageUnavailable("It redirects to something that is not a URL.") from None
        raise PageUnavailable(f"It redirects more than {MAX_REDIRECTS} times.")

    def _robots_allow(self, url: URL) -> bool:
        """A site whose robots.txt cannot be read is taken to have none."""
        robots_url = url.with_path("/robots.txt")
        request = ["robots", str(robots_url), self._policy.allowed]
        if (text := self._cache.get(request)) is None:
            with suppress(PageUnavailable):
                _, download = self._follow(robots_url, obey_robots=False)
                text = download.body.decode("utf-8-sig", "replace") if download.media_type == "text/plain" else ""
                if download.status < 500 and download.status != 429:
                    self._cache.put(request, text)
        rules = RobotFileParser()
        # The parser stops at a line that it cannot read, and keeps the rules that came before it.
        with suppress(ValueError):
            rules.parse((text or "").splitlines())
        return rules.can_fetch(self._downloader.user_agent, str(url))


@lru_cache(4096)
def rate_limit(folder: Path, rate: float) -> RateLimit:
    """The one limit that this process's threads queue at."""
    return RateLimit(folder, rate)
