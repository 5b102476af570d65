"""Requests to a MediaWiki API: one at a time, at a set rate, retried, and cached on disk."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import httpx
import wikipediaapi

from datagen.retrac.corpus.politeness import MAX_WAIT_S, RateLimit, ResponseCache
from datagen.runtime.options import at_least
from datagen.runtime.terminal import log
from datagen_formats import __version__
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.files import cache_home

CACHE_AGE_S = 7 * 24 * 3600
MAX_WIKIPEDIA_RATE = 3
RETRIES = 6

Json = dict[str, Any]

_REFUSALS = {"readapidenied", "permissiondenied", "badvalue", "toomanyvalues", "search-text-disabled"}


@dataclass(frozen=True)
class Endpoint:
    """The address of a wiki's API, with the contact and the rate limit for requests to it."""

    language: str = "en"
    contact: str | None = None
    api_url: str | None = None
    rate: float = 2.0
    """Requests a second, for all the processes that share a cache folder."""
    timeout_s: float = 30.0

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[ -~]*(\S@\S+\.\S|https?://\S)[ -~]*", self.operator):
            raise UsageError(
                "a wiki's operators need a way to reach you; give --contact your email or URL, or set DATAGEN_CONTACT"
            )
        if not re.fullmatch("[a-z][a-z-]{1,15}", self.language):
            raise UsageError(f"--language {self.language} is no edition of Wikipedia; use a code such as en or de")
        if self.api_url and not re.fullmatch(r"https?://[\w.:\[\]-]+/[^\s?#]*", self.api_url):
            raise UsageError("--api-url needs a plain URL, with no query or password, such as https://HOST/w/api.php")
        at_least(0.01, rate=self.rate)
        if self.rate > MAX_WIKIPEDIA_RATE and not self.api_url:
            raise UsageError(
                f"--rate {self.rate} is too fast for Wikipedia; use {MAX_WIKIPEDIA_RATE} at most, or a dump"
            )

    @property
    def operator(self) -> str:
        return (self.contact or os.environ.get("DATAGEN_CONTACT", "")).strip()

    @property
    def url(self) -> str:
        return self.api_url or f"https://{self.language}.wikipedia.org/w/api.php"

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.url.encode()).hexdigest()


class WikiClient(wikipediaapi.Wikipedia):
    """Adds `query` to wikipedia-api's session and retries, since its own calls fetch only one page at a time."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(
            f"datagen/{__version__} ({endpoint.operator})",
            max_retries=RETRIES,
            retry_wait=2 / endpoint.rate,
            timeout=endpoint.timeout_s,
            follow_redirects=True,
            # Left out, it is replaced by one that ignores the user's proxy.
            transport=None,
        )
        self._endpoint = endpoint
        folder = cache_home() / "wikis" / endpoint.sha256[:16]
        self._responses, self._limit = ResponseCache(folder, CACHE_AGE_S), RateLimit(folder, endpoint.rate)

    def query(self, *, cached: bool = True, **parameters: str | int) -> Json:
        """The reply to one `action=query`. A failure is never cached."""
        request = {"action": "query", "format": "json", "formatversion": 2, "maxlag": 5, **parameters}
        if cached and (kept := self._responses.get(request)) is not None:
            return dict(kept)
        try:
            reply: Json = self._get(self.language, request)
        except wikipediaapi.WikipediaException as error:
            raise DatagenError(f"{self._endpoint.url} {_explain(error)}") from None
        if cached:
            self._responses.put(request, reply)
        return reply

    def query_all(self, **parameters: str | int) -> Iterator[Json]:
        """The `query` part of each reply, for as long as the wiki has more."""
        more: Json | None = {}
        while more is not None:
            reply = self.query(cached=True, **parameters, **more)
            yield reply.get("query", {})
            more = reply.get("continue")

    def _do_get(self, url: str, params: Json) -> Json:
        """Send the request once. wikipedia-api tries again after a `WikiConnectionError`, with a growing pause."""
        with self._limit.turn():
            try:
                response = self._client.get(self._endpoint.url, params=params)
            except httpx.RequestError as error:
                raise _TransientError(str(error) or type(error).__name__) from None
            if (wait_s := self._parse_retry_after(response.headers.get("Retry-After"))) is not None:
                if wait_s > MAX_WAIT_S:
                    raise DatagenError(f"{self._endpoint.url} asks for a pause of {wait_s} s; run again after that")
                log.info("The wiki asks for a pause of %d s", wait_s)
                self._limit.pause(wait_s)
        match self._process_response(response, url):
            case {"error": {"code": code} as error} if code in _REFUSALS:
                raise DatagenError(f"{self._endpoint.url} refuses us ({error.get('info', code)}); ask its operators")
            case {"error": error}:
                raise _TransientError(json.dumps(error)[:200])
            case {"query": _} | {"batchcomplete": _} as reply:
                return dict(reply)
        raise wikipediaapi.WikiInvalidJsonError(url)


class _TransientError(wikipediaapi.WikiConnectionError):
    """A failure that another attempt may not meet."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause


def _explain(error: wikipediaapi.WikipediaException) -> str:
    match error:
        case wikipediaapi.WikiHttpError(status_code=401 | 403):
            return f"refuses us (HTTP {error.status_code}); check that --contact is a real address"
        case wikipediaapi.WikiHttpError(status_code=status) if status == 429 or status >= 500:
            cause = f"HTTP {status}"
        case _TransientError():
            cause = error.cause
        case _:
            return "does not answer as a MediaWiki API; check --language, or that --api-url ends in api.php"
    return f"failed {RETRIES + 1} times ({cause}); run the same command again to go on from here"
