"""Ranks a corpus's articles for plain words, in the order of its `search`, from the postings."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.query import MAX_QUERY_CHARS, NAME_BOOST, field_of, telling_terms
from datagen.retrac.corpus.words import spaced
from datagen.retrac.serve.maxscore import TERM, find_best
from datagen.retrac.serve.postings import Postings, term_key


class _Term(NamedTuple):
    """The fields of `TERM`. The defaults are those of a term that no article has."""

    bound: float = 0.0
    boost: float = 1.0
    start: int = 0
    end: int = 0
    bitmap: int = -1


class Ranker:
    """Quotes and operators have no meaning here, as in the other BM25 retrievers that RL frameworks use."""

    def __init__(self, corpus: Corpus, workers: int | None = None) -> None:
        self._count = len(corpus)
        self._postings = Postings.of(corpus, workers)
        self._bitmap_of = {term: row for row, term in enumerate(self._postings.common_terms.tolist())}
        self._terms_of = lru_cache(1 << 17)(self._find_terms)

    def best(self, query: str, limit: int) -> list[tuple[int, float]]:
        """The numbers and scores of up to `limit` articles that share a word with the query, best first."""
        query, postings = query[:MAX_QUERY_CHARS], self._postings
        terms = [term for word in telling_terms(query, self._frequency, self._count) for term in self._terms_of(word)]
        terms.append(self._look_up("name", " ".join(spaced(query).split()), NAME_BOOST))
        ordered = np.array(sorted((term for term in terms if term.end), reverse=True), TERM)
        articles, scores = np.empty(limit, np.int32), np.empty(limit)
        found = find_best(
            postings.articles, postings.scores, postings.bitmaps, postings.ranks, ordered, articles, scores
        )
        return list(zip(articles[:found].tolist(), scores[:found].tolist(), strict=True))

    def _frequency(self, word: str) -> int:
        in_text = self._terms_of(word)[0]
        return in_text.end - in_text.start

    def _find_terms(self, word: str) -> tuple[_Term, _Term]:
        return self._look_up(field_of(word), word), self._look_up("title", word)

    def _look_up(self, field: str, term: str, boost: float = 1.0) -> _Term:
        postings, key = self._postings, term_key(field, term)
        place = int(postings.keys.searchsorted(np.uint64(key)))
        if not term or postings.keys.item(place) != key:
            return _Term()
        start, end = postings.offsets[place : place + 2].tolist()
        return _Term(postings.best_scores.item(place) * boost, boost, start, end, self._bitmap_of.get(place, -1))
