"""What the filters and the difficulty figures need to know of a question. Each thing is measured on first use."""

import math
from collections.abc import Iterable
from functools import cached_property

from datagen.retrac.corpus.protocol import HITS_PER_PAGE
from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.words import words
from datagen.retrac.questions.predicates import says, search_for
from datagen.retrac.questions.solver import Solutions, Solver
from datagen_filters.questions import REACH
from datagen_formats.questions import Difficulty, InCategory, InRange, Question, Tree


class Wording:
    def __init__(self, question: Question) -> None:
        assert question.tree is not None
        self.question, self.tree = question, question.tree

    def says(self, names: Iterable[str]) -> bool:
        return says(self.question.question, names)


class Measures(Wording):
    def __init__(self, question: Question, solver: Solver) -> None:
        super().__init__(question)
        self._solver, self._corpus = solver, solver.corpus

    @cached_property
    def _solved(self) -> Solutions:
        return self._solver.solve(self.tree)

    @property
    def root_names(self) -> tuple[str, ...]:
        number = self._solver.number(self.tree.nodes[0].title)
        return () if number is None else self._solver.article(number).redirects

    @property
    def solutions(self) -> list[str]:
        return [self._corpus.titles[number] for number in self._solved[0]]

    @cached_property
    def one_clue_matches(self) -> int:
        """How many articles of the root's kind fit its most telling clue, each clue being taken alone."""
        clues = self.tree.nodes[0].clues
        kind = [clue for clue in clues if isinstance(clue, InCategory)]
        counts = [len(self._solver.candidates(kind, {}))] if kind else [len(self._corpus)]
        for clue in clues:
            if isinstance(clue, InRange):
                # To count these takes reading every article of the kind, so it only looks for a second.
                if not self._solver.has_rival([*kind, clue], {}):
                    return 1
            elif clue not in kind:
                counts.append(self._solver.count([*kind, clue], self._solved))
        return min(counts)

    @cached_property
    def _searches(self) -> dict[int, list[int]]:
        """For each hidden node, what the search tool lists for its clues once its children are known."""
        titles = {index: node.title for index, node in enumerate(self.tree.nodes)}
        queries = {index: search_for(self.tree.nodes[index].clues, titles) for index in self.tree.hidden}
        return {index: self._corpus.rank(query, REACH + 1) for index, query in queries.items()}

    @property
    def unreached(self) -> list[str]:
        """The hidden nodes that their own clues do not single out from a short list of hits."""
        titles = {index: self.tree.nodes[index].title for index in self._searches}
        return [
            titles[index]
            for index, hits in self._searches.items()
            if len(hits) > REACH
            or (number := self._solver.number(titles[index])) not in hits
            or list(self._solved[index]) != [number]
        ]

    @property
    def root_is_top_hit(self) -> bool:
        """For the question as it stands, where quoted names are required, or for its words alone."""
        text, root = self.question.question, self._solver.number(self.tree.nodes[0].title)
        queries = (Query.parse(text), Query(words=tuple(dict.fromkeys(words(text)))))
        return root is not None and any(self._corpus.ranks_among(root, query, HITS_PER_PAGE) for query in queries)

    @property
    def difficulty(self) -> Difficulty:
        """For a question that is unique and within reach."""
        tree: Tree = self.tree
        places = [hits.index(self._solved[index][0]) + 1 for index, hits in self._searches.items()]
        return Difficulty(
            depth=tree.depth(),
            nodes=len(tree.nodes),
            hidden_nodes=len(tree.hidden),
            clues=sum(len(node.clues) for node in tree.nodes),
            candidates=sum(map(len, self._searches.values())),
            one_clue_matches=self.one_clue_matches,
            tool_calls=sum(place + math.ceil(place / HITS_PER_PAGE) for place in places),
        )
