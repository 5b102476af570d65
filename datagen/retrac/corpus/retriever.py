"""A `/retrieve` server, such as Search-R1's, as a back end for the tools. This is how dense retrievers plug in."""

import hashlib
import os
from dataclasses import dataclass
from typing import Any

import msgspec

from datagen.retrac.corpus.addresses import NEUTRAL_HOST, host_of, titles_in
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.protocol import Hit, SearchResults
from datagen.retrac.corpus.search_service import SearchService, endpoint_url
from datagen.retrac.corpus.sources.source import UNKNOWN
from datagen.retrac.corpus.words import one_line, words
from datagen_formats.articles import Article, url_of
from datagen_formats.manifest import Input

DEPTH = 20
"""How many passages are asked for, whichever page of hits is shown."""
PASSAGE_CHARS = 1200

_TITLE_CHARS = 255
_OPENING_CHARS = 80


class _Document(msgspec.Struct):
    """A passage, in the form of Search-R1 and FlashRAG (`contents`) or of BEIR, perhaps wrapped with its score."""

    contents: str | None = None
    title: str | None = None
    text: str | None = None
    document: "_Document | str | None" = None

    def __post_init__(self) -> None:
        if self.contents is None and self.text is None and self.document is None:
            raise ValueError("a document has neither `contents` nor `text`")


class _Retrieved(msgspec.Struct):
    result: tuple[list[_Document | str]]


@dataclass(frozen=True)
class _TitledText:
    title: str
    text: str


class Retriever:
    """Searches with a `/retrieve` server, and shows each passage that it finds.

    Such a server cannot open a page. So pages come from `articles`, the corpus that the server has indexed. Without
    one, a page is put together from the passages of that title which a search for the title finds.
    """

    collection = "documents"

    def __init__(self, url: str, articles: Corpus | None = None) -> None:
        advice = "check --search-url, and SEARCH_API_KEY if it needs a key"
        self.service = SearchService(endpoint_url(url, "/retrieve"), "a /retrieve server", advice)
        self.articles = articles
        self.sha256 = hashlib.sha256(self.service.url.encode()).hexdigest()
        self.as_input = articles.as_input if articles else Input("retriever", self.sha256)
        self.license, self.credits = (articles.license, articles.credits) if articles else (UNKNOWN, ())

    def search(self, query: str, page: int = 1) -> SearchResults:
        hits = [
            Hit(found.title, self._url(found.title), _cut(one_line(found.text), PASSAGE_CHARS))
            for found in self._retrieve(query)
        ]
        return SearchResults.page_of(hits, query, page)

    def page(self, address: str) -> Article | None:
        if self.articles and (article := self.articles.page(address)):
            return article
        for title in titles_in(address) if host_of(address) in (None, NEUTRAL_HOST) else ():
            passages = [
                found for found in self._retrieve(title.replace("_", " ")) if words(found.title) == words(title)
            ]
            if passages:
                text = "\n\n".join(dict.fromkeys(passage.text for passage in passages))
                return Article(title=passages[0].title, url=url_of(passages[0].title), text=text)
        return None

    def _url(self, title: str) -> str:
        article = self.articles.page(title) if self.articles else None
        return article.url if article else url_of(title)

    def _retrieve(self, query: str) -> list[_TitledText]:
        if not query.strip():
            return []
        # Search-R1's server reads `queries`, and SkyRL's reads `query`. Each ignores the other's field.
        body: dict[str, Any] = {"queries": [query], "query": query, "topk": DEPTH, "return_scores": True}
        key = os.environ.get("SEARCH_API_KEY", "").strip()
        reply = self.service.ask(
            "POST", _Retrieved, json=body, headers={"Authorization": f"Bearer {key}"} if key else {}
        )
        return [found for found in map(_titled, reply.result[0][:DEPTH]) if found.title]


def _titled(document: _Document | str) -> _TitledText:
    """Split off a document's title. One that has none is known by its opening words, which also find it again."""
    if isinstance(document, str):
        document = _Document(contents=document)
    if document.document is not None:
        return _titled(document.document)
    title, text = document.title or "", document.text
    if text is None:
        first_line, _, text = (document.contents or "").partition("\n")
        if not text.strip() or len(first_line) > _TITLE_CHARS:
            first_line, text = "", document.contents or ""
        is_quoted = first_line.startswith('"') and first_line.rstrip().endswith('"')
        title = title or (first_line.rstrip()[1:-1] if is_quoted else first_line)
    return _TitledText(one_line(title)[:_TITLE_CHARS] or _cut(one_line(text), _OPENING_CHARS), text.strip())


def _cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else (text[:chars].rpartition(" ")[0] or text[:chars]) + "…"
