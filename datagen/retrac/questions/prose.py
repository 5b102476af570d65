"""Clues from prose. A program finds the sentence behind a link and proves the clue, and a model words it.

`statements.py` asks that model. Until it has, these clues carry the few words that stand before the link.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from random import Random

from msgspec.structs import replace

from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.words import words
from datagen.retrac.questions.clues import NO_CHILD, ClueType, Matches
from datagen.retrac.questions.graph import CACHED_ENTITIES, FactGraph
from datagen.retrac.questions.link_clues import LinkClue
from datagen.retrac.questions.passages import OPENING_CHARS, definition_of
from datagen.retrac.questions.prose_facts import (
    ONE_VALUED,
    PRONOUNS,
    SUBJECT_NOUNS,
    Statement,
    own_name,
    statements_in,
)
from datagen.retrac.questions.wording import GAP, qualifier
from datagen.retrac.tools.tool_text import Page
from datagen_formats.articles import Article
from datagen_formats.questions import Clue


def pronoun_of(article: Article) -> str:
    """Whether the article mostly says "he", "she" or "it"."""
    counts = Counter(words(article.text[:OPENING_CHARS]))
    return max(reversed(PRONOUNS), key=lambda pronoun: sum(counts[form] for form in PRONOUNS[pronoun]))


def _has_proper_name(article: Article) -> bool:
    """A page about a concept writes its title in lower case in mid-sentence. Its links seldom state a fact."""
    last = own_name(article.title).rpartition(" ")[2]
    in_mid_sentence = re.findall(rf"(?<=\w ){re.escape(last)}\b", article.text[:OPENING_CHARS], re.IGNORECASE)
    return sum(word[:1].isupper() for word in in_mid_sentence) >= 0.75 * len(in_mid_sentence)


@lru_cache(CACHED_ENTITIES)
def _statements(graph: FactGraph, entity: int) -> list[Statement]:
    article = graph.article(entity)
    return list(statements_in(article.text, article.title, article.links)) if _has_proper_name(article) else []


@lru_cache(CACHED_ENTITIES)
def _stated_links(graph: FactGraph, entity: int) -> dict[int, Clue]:
    """A clue for each link of which the page states a fact about its own subject. One-valued facts are preferred."""
    article, found = graph.article(entity), dict[int, Clue]()
    statements = [each for each in _statements(graph, entity) if each.link]
    definition = definition_of(own_name(article.title), article.text) if statements else ""
    meaning_others = {*PRONOUNS, *SUBJECT_NOUNS} - {pronoun_of(article), *words(definition)}
    for each in sorted(statements, key=lambda each: (each.phrase not in ONE_VALUED, not each.year)):
        child = graph.find(each.link)
        if child not in (None, entity) and graph.is_usable(child) and each.subject.lower() not in meaning_others:
            clue = Clue("", phrase=each.phrase, evidence=each.sentence)
            if each.year and each.phrase not in ONE_VALUED:
                clue = replace(clue, unit="year", low=each.year // 10 * 10, high=each.year // 10 * 10 + 9)
            found.setdefault(child, clue)
    return found


def _objects(clue: Clue, statements: Iterable[Statement]) -> list[str]:
    """The links of the statements that could be this clue's. One with no year could be of any decade."""
    alike = (each for each in statements if each.phrase == clue.phrase)
    return [each.link for each in alike if not (clue.unit and each.year) or clue.low <= each.year <= clue.high]


class StatementClue(LinkClue):
    """The node's own text says something of the child: "joined the Royal Navy in the 1750s".

    Any page that links to the child is a rival, whatever it says of it.
    """

    predicate = "statement"

    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        stated = _stated_links(self.graph, entity)
        return ((replace(clue, predicate=self.predicate), child) for child, clue in stated.items())

    def word(self, clue: Clue, entity: int, child: int, rng: Random) -> Clue:
        return self.worded(clue, clue.phrase.partition(GAP)[0])

    @staticmethod
    def worded(clue: Clue, relation: str) -> Clue:
        return replace(clue, wording=f"{relation} {{}}{qualifier(clue)}")

    @staticmethod
    def query(clue: Clue, name: str) -> Query:
        return ClueType.query(clue, name)


class InverseStatementClue(StatementClue):
    """The child's text says something of the node: "the navy that James Cook joined in the 1750s".

    The fact must have one value, by nature or within its decade, and the child's page must give no other.
    """

    predicate = "inverse_statement"
    on_own_page = False

    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        for child in self.graph.linking_to(entity).tolist():
            if (clue := _stated_links(self.graph, child).get(entity)) and (
                qualifier(clue) or clue.phrase in ONE_VALUED
            ):
                yield replace(clue, predicate=self.predicate, single=True), child

    def matches(self, clue: Clue, child: int) -> Matches:
        titles = _objects(clue, _statements(self.graph, child))
        linked = {entity for entity in map(self.graph.find, filter(None, titles)) if entity is not None}
        return Matches(linked, lambda: linked if all(titles) else linked | {NO_CHILD})

    @staticmethod
    def worded(clue: Clue, relation: str) -> Clue:
        return replace(clue, wording=f"{{}} {relation}")

    @staticmethod
    def values(clue: Clue, page: Page) -> list[str]:
        stated = (each for passage in page.passages for each in statements_in(passage.text, page.title, passage.links))
        return list(dict.fromkeys(filter(None, _objects(clue, stated))))
