"""Opens the search back end of a research run, which may be a user's own object."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from datagen.llm.identity import digest
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.descriptions import COLLECTIONS, DOCUMENTS
from datagen.retrac.corpus.opening import LIVE, WEB, open_wiki
from datagen.retrac.corpus.protocol import HITS_PER_PAGE, Hit, SearchBackend, SearchResults
from datagen.retrac.corpus.retriever import Retriever
from datagen.retrac.corpus.sources.source import Terms
from datagen.retrac.corpus.words import one_line
from datagen.runtime.options import refuse_unused
from datagen.runtime.plugins import Plugin, is_reference, load_plugin
from datagen_formats.articles import Article, url_of
from datagen_formats.errors import UsageError
from datagen_formats.manifest import Input
from datagen_formats.reader import Dataset
from datagen_formats.schemas import storable_json

CorpusSource = str | Path | Dataset | Corpus | SearchBackend | None


@dataclass(frozen=True)
class ResearchCorpus:
    """The back end that a run searches, and what else the run can do with it."""

    backend: SearchBackend
    as_input: Input
    terms: Terms
    articles: Corpus | None = None
    """All the articles, if they are on disk. Making questions and checking aliases need them."""
    rate_limited: bool = False
    """Whether all requests must come from one process, so that they share one rate limit."""
    plugin: Plugin | None = None
    is_default: bool = False
    """Whether this is the fictional encyclopedia because the user named nothing else."""
    settings: dict[str, str] = field(default_factory=dict)
    """What decides the tools' results apart from `as_input`. It may be published."""


@dataclass(frozen=True)
class UserBackend:
    """Calls a user's back end, reports its errors by name, and checks what it returns."""

    plugin: Plugin

    @property
    def has_operators(self) -> bool:
        return getattr(self.plugin.value, "has_operators", False)

    @property
    def collection(self) -> str:
        if (collection := getattr(self.plugin.value, "collection", DOCUMENTS.collection)) not in COLLECTIONS:
            raise self.plugin.error(f"has an unknown `collection`; use one of {', '.join(COLLECTIONS)}")
        return collection

    def search(self, query: str, page: int) -> SearchResults:
        results: SearchResults = self._call("search", SearchResults, query, page)
        hits = (Hit(one_line(hit.title), one_line(hit.url), hit.snippet) for hit in results.hits[:HITS_PER_PAGE])
        return SearchResults(query, page, results.total, tuple(hits), results.note)

    def page(self, address: str) -> Article | None:
        if (article := self._call("page", Article | None, address)) is None:
            return None
        title = one_line(article.title)
        checked: Article = msgspec.structs.replace(article, title=title, url=one_line(article.url) or url_of(title))
        return checked

    def _call(self, method: str, returns: Any, *arguments: Any) -> Any:
        with self.plugin.reporting_errors():
            value = getattr(self.plugin.value, method)(*arguments)
        try:
            return msgspec.json.decode(storable_json(msgspec.to_builtins(value)), type=returns)
        except (msgspec.DecodeError, TypeError) as error:
            due = "datagen.SearchResults" if method == "search" else "datagen.Article or None"
            raise self.plugin.error(f"must return a {due} from `{method}` ({error})") from None


def open_for_research(source: CorpusSource, live_options: dict[str, Any]) -> ResearchCorpus:
    """Open any kind of back end. `live_options` are those keywords of `open_wiki` that the user has set."""
    is_default = source is None and "search_url" not in live_options
    if isinstance(source, str | Path | Dataset | Corpus | None) and not is_reference(source):
        source = open_wiki(source, **live_options)
    else:
        refuse_unused("with a back end of your own", live_options)
    # Our back ends know how a manifest names them. Anything else is the user's own code.
    plugin = None if hasattr(source, "as_input") else load_plugin("corpus", source)
    if not getattr(source, "rate_limited", False):
        refuse_unused(f"without --corpus {LIVE} or {WEB}", live_options | {"search_url": None})
    backend: Any = plugin.value if plugin else source
    if plugin and not all(callable(getattr(backend, method, None)) for method in ("search", "page")):
        raise UsageError(f"the corpus {plugin.label} needs the methods search(query, page) and page(address)")
    credits = getattr(backend, "credits", ())
    articles = backend.articles if isinstance(backend, Retriever) else backend
    return ResearchCorpus(
        backend=UserBackend(plugin) if plugin else backend,
        as_input=Input(plugin.label, digest(plugin.name)) if plugin else backend.as_input,
        terms=Terms(getattr(backend, "license", "unknown"), (credits,) if isinstance(credits, str) else tuple(credits)),
        articles=articles if isinstance(articles, Corpus) else None,
        rate_limited=getattr(backend, "rate_limited", False),
        plugin=plugin,
        is_default=is_default,
        settings={"search_url": backend.sha256[:12]} if isinstance(backend, Retriever) else {},
    )
