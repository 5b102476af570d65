"""A corpus folder, opened for lookups, walks along its links, and search."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import tantivy
from tantivy import DocAddress, Occur

from datagen.hub.locate import input_name, open_dataset
from datagen.retrac.corpus.addresses import host_of, titles_in
from datagen.retrac.corpus.excerpts import snippet
from datagen.retrac.corpus.graph import Adjacency, Names, Numbers
from datagen.retrac.corpus.index_folders import content_sha256, open_text_index
from datagen.retrac.corpus.indexing import find_or_build_index
from datagen.retrac.corpus.protocol import HITS_PER_PAGE, MAX_HITS, Hit, SearchResults
from datagen.retrac.corpus.query import MAX_WORDS, NAME_BOOST, Query, field_of, telling_terms
from datagen.retrac.corpus.words import ranking_terms, words
from datagen_formats.articles import Article
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import Input, Manifest
from datagen_formats.reader import Dataset

_FEW_MATCHES = 100
_QUICK_TO_RANK = 20_000
# More than the order in which a score is summed can change it.
_SCORE_TOLERANCE = 1e-3

_decode = msgspec.msgpack.Decoder(Article).decode


class Corpus:
    """An indexed corpus on disk, whose articles are numbered from 0 in the order of the shards.

    Several threads may use it at once. A pickled corpus holds only the paths of its folder and its index.
    """

    has_operators = True

    def __init__(self, dataset: Dataset, index: Path) -> None:
        self.dataset, self._index = dataset, index
        recipe = dataset.manifest.recipe
        self.license, self.credits = recipe.license, recipe.credits
        self.sha256 = content_sha256(dataset)
        self.as_input = Input(input_name(dataset.path), self.sha256)
        self.fictional = any(source.name == "fiction" for source in recipe.inputs)
        self.titles = Names(index / "titles")
        """The titles. `titles[number]` gives one, and `titles.find(name)` gives its article's number or None."""
        self.category_names = Names(index / "category_names")
        """The names of the categories, which are numbered and looked up as the titles are."""
        self.has_categories = len(self.category_names) > 0
        self.collection = "encyclopedia" if self.has_categories else "documents"
        self.links = Adjacency.load(index / "links")
        """`links[number]` is a sorted, memory-mapped numpy array of the articles that this one links to."""
        self.backlinks = Adjacency.load(index / "backlinks")
        """The same for the articles that link to this one."""
        self.categories = Adjacency.load(index / "categories")
        """The same for the categories that an article is in."""
        self.members = Adjacency.load(index / "members")
        """The same for the articles in a category."""

        self._schema, self._searcher = open_text_index(index / "text")
        segments = msgspec.json.decode((index / "text/meta.json").read_bytes())["segments"]
        self._starts = list(accumulate((segment["max_doc"] for segment in segments), initial=0))
        self._frequency = lru_cache(1 << 17)(lambda word: self._searcher.doc_freq(field_of(word), word))
        self._ranking_words = lru_cache(256)(self._find_ranking_words)
        self._ranker = lru_cache(1 << 15)(self._make_ranker)

    @classmethod
    def open(cls, source: str | Path | Dataset, *, workers: int | None = None) -> Self:
        """Open a folder that `datagen corpus` wrote. An index that is missing or damaged is built again."""
        dataset = source if isinstance(source, Dataset) else open_dataset(source)
        if dataset.kind != "corpus":
            raise UsageError(f"{dataset.path} holds {dataset.kind}, not a corpus; make one with `datagen corpus`")
        if not dataset.counts.kept:
            raise DatagenError(f"{dataset.path} has no articles; make the corpus from another source")
        return cls(dataset, find_or_build_index(dataset, workers))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.dataset.path.resolve(), msgspec.json.encode(self.dataset.manifest), self._index.resolve())

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} articles in {self.dataset.path}>"

    def __len__(self) -> int:
        return len(self.titles)

    def article(self, number: int) -> Article:
        """Return an article by its number. It keeps only the links that lead to other articles of this corpus."""
        if not 0 <= number < len(self):
            raise IndexError(f"no article {number} among {len(self)}")
        segment = bisect_right(self._starts, number) - 1
        try:
            document = self._searcher.doc(DocAddress(segment, int(number - self._starts[segment])))
            return _decode(document["article"][0])
        except (ValueError, msgspec.DecodeError) as error:
            # When a large index is opened, only samples of its files are checked.
            raise DatagenError(f"{self._index} is damaged ({error}); delete it, and it will be built again") from None

    def articles(self, start: int = 0, stop: int | None = None) -> Iterator[Article]:
        return map(self.article, range(len(self))[start:stop])

    def page(self, address: str) -> Article | None:
        """The article at a URL of this corpus, or with a title, following redirects."""
        if (number := self.titles.find(address.strip())) is not None:
            return self.article(number)
        for title in titles_in(address):
            if (number := self.titles.find(title)) is not None:
                article = self.article(number)
                return article if host_of(address) in (None, host_of(article.url)) else None
        number = self.titles.find(address.partition("#")[0])
        return None if number is None else self.article(number)

    def rank(self, query: str | Query, limit: int = HITS_PER_PAGE) -> list[int]:
        """The numbers of the best matches, in `search`'s order, without the cost of snippets."""
        return self._best(_parsed(query), limit)[1]

    def is_top_hit(self, number: int, queries: Iterable[Query]) -> bool:
        """Whether any of the queries has the article on its first page of hits. Few of them need a whole search."""
        article, failed = self.article(number), list[tuple[set[str], set[str]]]()
        text = " ".join([article.title, *article.redirects, article.text, *(fact.value for fact in article.facts)])
        terms = set(ranking_terms(text))
        for query in queries:
            if query.phrases or query.categories or query.links:
                if all(terms.issuperset(ranking_terms(phrase)) for phrase in query.phrases) and self._ranks_among(
                    number, query
                ):
                    return True
                continue
            asked = set(self._ranking_words(query))
            # Words that the article lacks can only raise other articles above it.
            if (shared := asked & terms) and not any(shared == same and fewer <= asked for fewer, same in failed):
                if self._ranks_among(number, query):
                    return True
                failed.append((asked, shared))
        return False

    def _ranks_among(self, number: int, query: Query) -> bool:
        """`number in rank(query)`, mostly without the cost of scoring every page that has a common word."""
        if len(self) > _QUICK_TO_RANK:
            if query.phrases or query.categories or query.links:
                if self._best_namesake_score(number, replace(query, words=())) is None:
                    return False
            elif self._is_outranked(number, query, HITS_PER_PAGE):
                return False
        return number in self.rank(query)

    def count(self, query: str | Query) -> int:
        """How many articles match."""
        return self._best(_parsed(query), 0)[0]

    def matching(self, query: str | Query) -> Numbers:
        """The sorted numbers of all the matches."""
        total, numbers = self._best(_parsed(query), _FEW_MATCHES)
        return np.sort(np.array(numbers if total == len(numbers) else self.rank(query, total), np.int32))

    def search(self, query: str, page: int = 1) -> SearchResults:
        """The number of matches, and one page of hits with their snippets."""
        parsed, first = Query.parse(query), (page - 1) * HITS_PER_PAGE
        total, numbers = self._best(parsed, first + HITS_PER_PAGE if 0 <= first < MAX_HITS else 0)
        if not total:
            return SearchResults(query, page, 0, note=self._unknown_name(parsed))
        weights = {word: self._rarity([word]) for word in self._ranking_words(parsed)}
        weights |= {" ".join(phrase): self._rarity(phrase) for phrase in map(words, parsed.phrases) if phrase}
        linked = {self.titles[number] for number in map(self.titles.find, parsed.links) if number is not None}
        articles = map(self.article, numbers[first:])
        hits = (Hit(article.title, article.url, snippet(article, weights, linked)) for article in articles)
        return SearchResults(query, page, total, tuple(hits))

    def _best(self, query: Query, limit: int) -> tuple[int, list[int]]:
        """The number of matches, and the first `limit` of them."""
        # Without a count tantivy skips ahead, and the last bit of a score, so the order of ties, follows `limit`.
        found: Any = self._searcher.search(self._compile(query), max(1, min(limit, len(self))), count=True)
        return found.count, [self._starts[place.segment_ord] + place.doc for _, place in found.hits[:limit]]

    def _is_outranked(self, number: int, query: Query, limit: int) -> bool:
        """Whether `limit` pages score more on the query's rarest words alone than this one does on all of them."""
        if (most := self._best_namesake_score(number, query)) is None:
            return True
        rarest = self._ranking_words(query)
        for count in sorted({min(step, len(rarest)) for step in (2, 4, 8, 16, MAX_WORDS)}):
            terms = [(Occur.Should, term) for word in rarest[:count] for term in self._ranker(word)]
            hits = self._searcher.search(tantivy.Query.boolean_query(terms), limit, count=False).hits
            if len(hits) == limit and hits[-1][0] > most + _SCORE_TOLERANCE:
                return True
        return False

    def _best_namesake_score(self, number: int, query: Query) -> float | None:
        """The best score among the pages that share this one's name. None if none of them matches."""
        name = tantivy.Query.term_query(self._schema, "name", " ".join(words(self.titles[number])), "basic")
        clauses = (tantivy.Query.const_score_query(name, 0), self._compile(query))
        found = self._searcher.search(tantivy.Query.boolean_query([(Occur.Must, each) for each in clauses]), 1)
        return found.hits[0][0] if found.hits else None

    def _compile(self, query: Query) -> tantivy.Query:
        required = [self._phrase(phrase) for phrase in map(words, query.phrases) if phrase]
        required += [self._filter("categories", self._find_category(name)) for name in query.categories]
        required += [self._filter("links", self.titles.find(title)) for title in query.links]
        ranking = [term for word in self._ranking_words(query) for term in self._ranker(word)]
        if name := words(" ".join((*query.phrases, *query.words))):
            ranking.append(self._term("name", " ".join(name), NAME_BOOST))
        clauses = [(Occur.Must, clause) for clause in required] + [(Occur.Should, clause) for clause in ranking]
        return tantivy.Query.boolean_query(clauses)

    def _find_ranking_words(self, query: Query) -> list[str]:
        return telling_terms(" ".join(query.words), self._frequency, len(self))

    def _make_ranker(self, word: str) -> list[tantivy.Query]:
        in_title = [self._term("title", word)] if self._searcher.doc_freq("title", word) else []
        return [self._term(field_of(word), word), *in_title]

    def _term(self, field: str, word: str, boost: float = 1.0) -> tantivy.Query:
        return tantivy.Query.boost_query(tantivy.Query.term_query(self._schema, field, word, "freq"), boost)

    def _phrase(self, phrase: list[str]) -> tantivy.Query:
        if len(phrase) == 1:
            return self._term("text", phrase[0])
        return tantivy.Query.phrase_query(self._schema, "text", list(phrase))

    def _filter(self, field: str, number: int | None) -> tantivy.Query:
        return tantivy.Query.const_score_query(tantivy.Query.term_query(self._schema, field, str(number), "basic"), 0)

    def _find_category(self, name: str) -> int | None:
        number = self.category_names.find(name)
        return self.category_names.find(name.removeprefix("Category:")) if number is None else number

    def _rarity(self, phrase: list[str]) -> float:
        return sum(math.log(1 + len(self) / (1 + self._frequency(word))) for word in phrase)

    def _unknown_name(self, query: Query) -> str:
        notes = [f'No category is named "{name}".' for name in query.categories if self._find_category(name) is None]
        notes += [f'No page is titled "{title}".' for title in query.links if self.titles.find(title) is None]
        return " ".join(notes)


@lru_cache(1)
def _reopen(path: Path, manifest: bytes, index: Path) -> Corpus:
    """Open the corpus once in a worker, which is sent it with each unit of work and should keep its caches."""
    return Corpus(Dataset(path, msgspec.json.decode(manifest, type=Manifest)), index)


def _parsed(query: str | Query) -> Query:
    return query if isinstance(query, Query) else Query.parse(query)
