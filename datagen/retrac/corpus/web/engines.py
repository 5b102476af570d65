"""The search engines of `--corpus web`. Each gives the hits of one request, of which a model sees five at a time."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from datagen.retrac.corpus.protocol import Hit
from datagen.retrac.corpus.search_service import SearchService, endpoint_url
from datagen.retrac.corpus.words import one_line
from datagen_formats.errors import UsageError

SERPER_URL = "https://google.serper.dev"
CONTROL_QUERY = "history of rivers"
"""Any working engine finds something for this. It tells a fault of the engine from a fault of the model's query."""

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
        ask = partial(self.service.ask, "GET", _SearxngReply, before=before)
        fields = {"format": "json", "language": self.language}

        def fault_in(reply: _SearxngReply) -> str | None:
            # An empty list also comes when the engines behind SearXNG have blocked it. But some engine is nearly always
            # down, so that alone says little.
            if reply.results or not reply.unresponsive_engines or ask(params=fields | {"q": CONTROL_QUERY}).results:
                return None
            return f"its engines do not answer: {reply.unresponsive_engines}"

        reply = ask(params=fields | {"q": plain}, fault_in=fault_in)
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
