"""Requests to a MediaWiki API: one at a time, at a set rate, retried, and cached on disk."""

import hashlib
import json
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
import wikipediaapi
from filelock import FileLock

from datagen.runtime.options import at_least
from datagen.runtime.terminal import log
from datagen_formats import __version__
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.files import cache_home, write_whole

CACHE_AGE_S = 7 * 24 * 3600
MAX_WIKIPEDIA_RATE = 3
RETRIES = 6
MAX_WAIT_S = 600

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
        self._folder = cache_home() / "wikis" / endpoint.sha256[:16]
        self._folder.mkdir(parents=True, exist_ok=True)
        self._queue = threading.Lock()
        self._next_request = 0.0

    def query(self, *, cached: bool = True, **parameters: str | int) -> Json:
        """The reply to one `action=query`. A failure is never cached."""
        request = {"action": "query", "format": "json", "formatversion": 2, "maxlag": 5, **parameters}
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        path = self._folder / key[:2] / f"{key}.json"
        if cached and path.exists() and time.time() - path.stat().st_mtime < CACHE_AGE_S:
            return dict(json.loads(path.read_bytes()))
        try:
            reply: Json = self._get(self.language, request)
        except wikipediaapi.WikipediaException as error:
            raise DatagenError(f"{self._endpoint.url} {_explain(error)}") from None
        if cached:
            write_whole(path, json.dumps(reply).encode())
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
        with self._rate_limited():
            try:
                response = self._client.get(self._endpoint.url, params=params)
            except httpx.RequestError as error:
                raise _TransientError(str(error) or type(error).__name__) from None
            if (wait_s := self._parse_retry_after(response.headers.get("Retry-After"))) is not None:
                if wait_s > MAX_WAIT_S:
                    raise DatagenError(f"{self._endpoint.url} asks for a pause of {wait_s} s; run again after that")
                log.info("The wiki asks for a pause of %d s", wait_s)
                self._next_request = max(self._next_request, time.time() + wait_s)
        match self._process_response(response, url):
            case {"error": {"code": code} as error} if code in _REFUSALS:
                raise DatagenError(f"{self._endpoint.url} refuses us ({error.get('info', code)}); ask its operators")
            case {"error": error}:
                raise _TransientError(json.dumps(error)[:200])
            case {"query": _} | {"batchcomplete": _} as reply:
                return dict(reply)
        raise wikipediaapi.WikiInvalidJsonError(url)

    @contextmanager
    def _rate_limited(self) -> Iterator[None]:
        """Wait until the next request is due. That time is in a file, so that processes share one limit."""
        stamp = self._folder / "next-request"
        with self._queue, FileLock(self._folder / "lock"):
            due = float((stamp.exists() and stamp.read_text()) or 0)
            time.sleep(min(max(0.0, due - time.time()), MAX_WAIT_S))
            self._next_request = time.time() + 1 / self._endpoint.rate
            try:
                yield
            finally:
                stamp.write_text(str(self._next_request))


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
