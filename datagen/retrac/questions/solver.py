"""A tree as a query over a corpus, evaluated from the leaves up."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.questions.predicates import fact_in_range, fact_names, needs_reading, search_for, years_in, years_of
from datagen_formats.questions import Clue, InCategory, InRange, LinksTo, Mentions, Tree

Numbers = NDArray[np.int32]
"""Article numbers, sorted."""
Solutions = Mapping[int, Sequence[int]]
"""The articles that each node may be."""

CACHED_ARTICLES = 8192
_CACHED_PHRASES = 256
_RIVALS_READ = 2000
_NOTHING: Numbers = np.empty(0, np.int32)


def common(one: Numbers, other: Numbers) -> Numbers:
    """The intersection, in time that the shorter array sets."""
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    shared: Numbers = short[long.take(long.searchsorted(short), mode="clip") == short] if len(short) else short
    return shared


class Solver:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._everything = np.arange(len(corpus), dtype=np.int32)
        self.article = lru_cache(CACHED_ARTICLES)(corpus.article)
        self.years = lru_cache(CACHED_ARTICLES)(lambda number: frozenset(years_in(self.article(number).text)))
        self.number = lru_cache(CACHED_ARTICLES)(corpus.titles.find)
        self._matching = lru_cache(_CACHED_PHRASES)(corpus.matching)
        self._category = lru_cache(CACHED_ARTICLES)(corpus.category_names.find)

    def solve(self, tree: Tree) -> Solutions:
        """Every solution of every node. The titles of hidden nodes play no part in it."""
        solutions: dict[int, list[int]] = {}
        for index, node in reversed(list(enumerate(tree.nodes))):
            if node.clues:
                solutions[index] = list(self.matches(node.clues, solutions))
            else:
                solutions[index] = [] if (number := self.number(node.title)) is None else [number]
        return solutions

    def has_rival(self, clues: Sequence[Clue], children: Solutions) -> bool:
        """Whether a second article fits. Rather than read a large part of a corpus to find one, it says no."""
        return len(list(islice(self.matches(clues, children, among=_RIVALS_READ), 2))) == 2

    def count(self, clues: Sequence[Clue], children: Solutions) -> int:
        is_read = any(map(needs_reading, clues))
        return sum(1 for _ in self.matches(clues, children)) if is_read else len(self.candidates(clues, children))

    def matches(self, clues: Sequence[Clue], children: Solutions, among: int | None = None) -> Iterator[int]:
        """The articles that fit all the clues; with `among`, of only so many candidates."""
        to_read = [clue for clue in clues if needs_reading(clue)]
        candidates: list[int] = self.candidates(clues, children)[:among].tolist()
        return (number for number in candidates if all(self.bears_out(number, clue, children) for clue in to_read))

    def candidates(self, clues: Sequence[Clue], children: Solutions) -> Numbers:
        """The articles that fit as far as the link graph, the categories and the index can tell."""
        sets = [self.members(clue.category) for clue in clues if isinstance(clue, InCategory)]
        sets += [self._linking_to(children[clue.child]) for clue in clues if isinstance(clue, LinksTo)]
        if any(isinstance(clue, Mentions) for clue in clues):
            # The other operators change nothing, but spare the index from listing every use of a common phrase.
            known = {child: self.corpus.titles[found[0]] for child, found in children.items() if len(found) == 1}
            query = search_for(clues, known)
            sets.append(self.corpus.matching(query) if query.links else self._matching(query))
        return reduce(common, sorted(sets, key=len)) if sets else self._everything

    def bears_out(self, number: int, clue: Clue, children: Solutions) -> bool:
        """Whether a candidate's page agrees with a clue that needs reading."""
        if isinstance(clue, InRange):
            if clue.field:
                return fact_in_range(clue, self.article(number).facts)
            return not self.years(number).isdisjoint(years_of(clue))
        assert isinstance(clue, LinksTo)
        article = self.article(number)
        titles = map(self.corpus.titles.__getitem__, children[clue.child])
        return any(title in article.links and fact_names(clue.field, title, article.facts) for title in titles)

    def members(self, category: str) -> Numbers:
        return _NOTHING if (number := self._category(category)) is None else self.corpus.members[number]

    def _linking_to(self, targets: Sequence[int]) -> Numbers:
        sources = [self.corpus.backlinks[target] for target in targets]
        return sources[0] if len(sources) == 1 else np.unique(np.concatenate([_NOTHING, *sources]))
