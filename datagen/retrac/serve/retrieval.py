"""Answers the requests of Search-R1's `/retrieve` protocol from a corpus."""

from itertools import pairwise
from typing import Annotated, Any

import msgspec

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.excerpts import passage_starts, rank_passages
from datagen.retrac.corpus.query import MAX_QUERY_CHARS
from datagen.retrac.serve.options import MAX_TOPK, ServeOptions
from datagen.retrac.serve.ranker import Ranker
from datagen_formats.articles import Article

MAX_DOCUMENTS = 100_000
"""The most that one request may ask for, over all its queries."""

_GAP = " … "


class RetrievalRequest(msgspec.Struct):
    """Search-R1 and verl send a list of `queries`. SkyRL sends one `query`."""

    queries: list[str] | None = None
    query: str | None = None
    topk: Annotated[int, msgspec.Meta(ge=0, le=MAX_TOPK)] | None = None
    return_scores: bool = False

    @property
    def texts(self) -> list[str]:
        return self.queries if self.queries is not None else [self.query or ""]


class Retrieval:
    """It may be used from several threads."""

    def __init__(self, corpus: Corpus, options: ServeOptions) -> None:
        self._corpus, self._options, self._ranker = corpus, options, Ranker(corpus)
        # The kernel is compiled now, so that the first client does not wait for it.
        self._ranker.best("", 1)

    def read(self, body: bytes) -> RetrievalRequest:
        """Check a request, and fill in its `topk`. A `ValueError` says what is wrong with it."""
        try:
            request = msgspec.json.decode(body, type=RetrievalRequest)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(error) from None
        if request.queries is None and request.query is None:
            raise ValueError("`queries` is missing")
        request.topk = request.topk or self._options.topk
        if (wanted := len(request.texts) * request.topk) > MAX_DOCUMENTS:
            raise ValueError(f"{wanted:,} documents are asked for, and the limit is {MAX_DOCUMENTS:,}")
        return request

    def answer(self, request: RetrievalRequest) -> bytes:
        return msgspec.json.encode({"result": [self._documents(text, request) for text in request.texts]})

    def _documents(self, query: str, request: RetrievalRequest) -> list[dict[str, Any]]:
        documents: list[dict[str, Any]] = []
        for number, score in self._ranker.best(query, request.topk or self._options.topk):
            article = self._corpus.article(number)
            text = excerpt(article, query[:MAX_QUERY_CHARS], self._options.passage_chars)
            document = {"id": str(number), "contents": f'"{article.title}"\n{text}'}
            documents.append({"document": document, "score": score} if request.return_scores else document)
        return documents


def excerpt(article: Article, query: str, max_chars: int) -> str:
    """An article's text and facts if they fit, and otherwise the passages that match best, in the article's order."""
    text = "\n".join([article.text, *(f"{fact.field}: {fact.value}." for fact in article.facts)])
    if len(text) <= max_chars:
        return text
    starts = passage_starts(text)
    spans = list(pairwise([*starts, len(text)]))
    chosen: dict[int, str] = {}
    room = max_chars
    for number in dict.fromkeys([*rank_passages(text, starts, query), *range(len(spans))]):
        passage = text[slice(*spans[number])].strip()
        if len(passage) > room:
            if chosen:
                break
            passage = passage[:room].rpartition(" ")[0] or passage[:room]
        chosen[number], room = passage, room - len(passage) - len(_GAP)
    parts = (("\n" if number - 1 in chosen else _GAP) + chosen[number] for number in sorted(chosen))
    return "".join(parts).removeprefix(_GAP)
