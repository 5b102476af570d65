"""Requests to a search service that answers in JSON: a `/retrieve` server, Serper or SearXNG."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import httpx
import msgspec

from datagen.llm.failures import retry_after_s
from datagen.retrac.corpus.politeness import MAX_WAIT_S
from datagen.retrac.corpus.words import one_line
from datagen.runtime.plugins import PluginError
from datagen_formats import __version__
from datagen_formats.credentials import Secrets
from datagen_formats.errors import UsageError
from datagen_formats.schemas import storable_json

USER_AGENT = f"datagen/{__version__}"
RETRIES = 5
TIMEOUT_S = 120

Shape = TypeVar("Shape")


class SearchFailed(PluginError):
    """A search got no answer. As with a user's own back end, its question is set aside and no result is stored."""

    status: int | None = None
    """The HTTP status, if the service refused the request outright."""


@dataclass(frozen=True)
class SearchService:
    """One service, and how to tell the user what is wrong with it."""

    url: str
    kind: str
    """What the service should be, such as `a /retrieve server`."""
    advice: str
    """What to check if it refuses a request."""
    first_pause_s: float = 1.0

    def ask(
        self,
        method: str,
        shape: type[Shape],
        *,
        before: Callable[[], None] = lambda: None,
        fault_in: Callable[[Shape], str | None] = lambda reply: None,
        **request: Any,
    ) -> Shape:
        """Send a request until it is answered, with growing pauses, and return the reply as a `shape`.

        Args:
            before: This is called before each attempt.
            fault_in: Finds a passing failure in a reply that came with status 200.
            request: The keywords of `httpx.request`.
        """
        pause_s = 0.0
        for attempt in range(RETRIES + 1):
            time.sleep(pause_s)
            pause_s = self.first_pause_s * 2**attempt
            before()
            try:
                response = _client().request(method, self.url, **request)
            except httpx.RequestError as error:
                cause = str(error) or type(error).__name__
                continue
            if response.status_code in (408, 429) or response.is_server_error:
                cause = f"HTTP {response.status_code}"
                pause_s = min(max(pause_s, retry_after_s(response.headers)), MAX_WAIT_S)
                continue
            reply = self._read(response, shape)
            if not (cause := fault_in(reply) or ""):
                return reply
        raise self._failure(f"failed {RETRIES + 1} times", cause, "check that it is running")

    def _read(self, response: httpx.Response, shape: type[Shape]) -> Shape:
        if not response.is_success:
            refusal = self._failure(f"answers with HTTP {response.status_code}", response.text, self.advice)
            refusal.status = response.status_code
            raise refusal
        try:
            return msgspec.json.decode(storable_json(json.loads(Secrets.held().redact(response.text))), type=shape)
        except (ValueError, msgspec.DecodeError) as error:
            raise self._failure(f"does not answer as {self.kind}", str(error), "check its address") from None

    def _failure(self, fault: str, detail: str, fix: str) -> SearchFailed:
        detail = one_line(Secrets.held().redact(detail))[:200]
        return SearchFailed(f"the search at {self.url} {fault}{f' ({detail})' if detail else ''}; {fix}")


def endpoint_url(given: str, path: str, source: str = "--search-url") -> str:
    """The address of a service's endpoint. `path` is added, unless the user gave it too."""
    if not re.fullmatch(r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[^\s?#]*)?", given.strip()):
        raise UsageError(f"{source} needs a plain URL, with no query or password, such as http://HOST:8000{path}")
    return given.strip().rstrip("/").removesuffix(path) + path


@cache
def _client() -> httpx.Client:
    # Redirects are not followed, since they would carry a key to another host.
    return httpx.Client(timeout=TIMEOUT_S, headers={"User-Agent": USER_AGENT})
