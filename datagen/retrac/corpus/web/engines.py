"""The search engines of `--corpus web`. Each gives the hits of one request, of which a model sees five at a time."""

import os
from collections.abc import Callable
from typing import Any

import msgspec

from datagen.retrac.corpus.protocol import Hit
from datagen.retrac.corpus.search_service import SearchService, endpoint_url
from datagen.retrac.corpus.words import one_line
from datagen_formats.errors import UsageError

SERPER_URL = "https://google.serper.dev"

_TITLE_CHARS = 255
_SNIPPET_CHARS = 600


class _SerperHit(msgspec.Struct):
    link: str | None = None
    title: str | None = None
    snippet: str | None = None


class _SerperReply(msgspec.Struct):
    organic: list[_SerperHit]


class _SearxngHit(msgspec.Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _SearxngReply(msgspec.Struct):
    results: list[_SearxngHit]
    unresponsive_engines: list[Any] = []

    def fault(self) -> str | None:
        """SearXNG sends an empty list with status 200 when the engines behind it have blocked it."""
        is_blocked = self.unresponsive_engines and not self.results
        return f"its engines do not answer: {self.unresponsive_engines}" if is_blocked else None


class Serper:
    """Google's results through serper.dev. The key is read from the environment for each request, and never held."""

    def __init__(self, language: str) -> None:
        _serper_key()
        url = endpoint_url(os.environ.get("SERPER_BASE_URL") or SERPER_URL, "/search", "SERPER_BASE_URL")
        self.service = SearchService(url, "Serper", "check SERPER_API_KEY, and that its account has credit left")
        self.language = language

    def hits(self, query: str, before: Callable[[], None]) -> list[Hit]:
        body, headers = {"q": query, "hl": self.language}, {"X-API-KEY": _serper_key()}
        reply = self.service.ask("POST", _SerperReply, before=before, json=body, headers=headers)
        return [_hit(hit.link, hit.title, hit.snippet) for hit in reply.organic if hit.link]


class Searxng:
    """A SearXNG instance, which needs no key."""

    def __init__(self, url: str, language: str) -> None:
        advice = "check --search-url, and that `json` is among the `search.formats` in its settings.yml"
        self.service = SearchService(endpoint_url(url, "/search"), "SearXNG", advice)
        self.language = language

    def hits(self, query: str, before: Callable[[], None]) -> list[Hit]:
        # A word that begins with one of these signs would choose an engine, a language or a timeout, or redirect.
        plain = " ".join(word.lstrip("!:<") for word in query.split())
        if not plain.strip():
            return []
        parameters = {"q": plain, "format": "json", "language": self.language}
        reply = self.service.ask("GET", _SearxngReply, before=before, fault_in=_SearxngReply.fault, params=parameters)
        return [_hit(hit.url, hit.title, hit.content) for hit in reply.results if hit.url]


def _serper_key() -> str:
    key = os.environ.get("SERPER_API_KEY", "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise UsageError(
            "--corpus web needs a search engine; set SERPER_API_KEY to your key, or give a SearXNG as --search-url"
        )
    return key


def _hit(url: str, title: str | None, snippet: str | None) -> Hit:
    url = one_line(url)
    return Hit((one_line(title or "") or url)[:_TITLE_CHARS], url, one_line(snippet or "")[:_SNIPPET_CHARS])
