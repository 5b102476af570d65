"""The clues of link questions, which say only what any corpus shows: links, categories, phrases and years.

Questions of format 1 are made of these too. Only theirs tie a link or a range to an infobox `field`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from random import Random

from msgspec.structs import replace

from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.words import words
from datagen.retrac.questions.clues import NO_CHILD, ClueType, Matches, Reading, Unlisted, values_on
from datagen.retrac.questions.graph import CACHED_ENTITIES, FactGraph
from datagen.retrac.questions.passages import category_passage, passages_with, sentence_at
from datagen.retrac.questions.wording import MONTH, listed, mentions, padded, same_name, span
from datagen.retrac.tools.tool_text import Page
from datagen_formats.articles import Article, without_qualifier
from datagen_formats.questions import Clue

_UPKEEP = re.compile(r"\b(?:articles|pages|wikipedia|wikidata|stubs|templates|CS1)\b|^Use |[“”\n<>{}]", re.IGNORECASE)
# Any such number counts, "1500 km" too: to count too much only makes uniqueness harder to prove.
_YEAR = re.compile(r"[12](?<![^\W_].)\d{3}(?![^\W_])")
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?")
_DATED = re.compile(rf" (?:[Ii]n|since|until|{MONTH}(?: \d\d?,)?) (?!100)(1\d{{3}}|20[0-2]\d)[,.;)]?\s\D")
# Two words between a determiner and the end of a clause are nearly always a noun phrase.
_NOUN_PHRASE = re.compile(
    r" (?:the|an?|its) ([a-z]{4,}(?<![^su]s) [a-z]{4,}(?<!ed)(?<!ly))(?=[,.]| (?:of|is|was|which) )"
)
_WEAK_WORDS = re.compile(
    r"\b(?:most|more|same|other|first|last|next|only|very|many|large\w*|great\w*|main|\w+est|early|lat\w+|second|"
    r"third|following|total|entire|whole|small\w*|recent|current|original|major|time|part|number|years?|that|than|"
    r"with|from|upon|into|were|have|been|when|where|which|this|they|there|also|being|would|could|their|about|"
    r"under|over|after|before|between|through|within|lower|higher|different|particular|exact|real|certain|various)\b"
)
_CLUES_OF_A_KIND = 3
_MOST_LINKERS = 2000


def _hints_at(text: str, title: str) -> bool:
    """Whether they share a telling word. Words are cut short, so that `Algeria` meets `Algerian`."""
    stems = ({word[:5] for word in words(each) if len(word) > 3} for each in (text, without_qualifier(title)))
    return bool(next(stems) & next(stems))


class LinkClue(ClueType):
    """The node's page links to the child."""

    predicate = "links_to"

    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        graph, article = self.graph, self.graph.article(entity)
        anchors = dict(article.anchored_links())
        for child in graph.corpus.links[entity].tolist():
            title = graph.title(child)
            is_telling = graph.is_usable(child) and len(graph.linking_to(child)) <= _MOST_LINKERS
            if is_telling and not _hints_at(title, article.title) and (found := self._passage(article, title, anchors)):
                yield Clue(self.predicate, evidence=found), child

    def _passage(self, article: Article, title: str, anchors: dict[str, str]) -> str:
        """The first full sentence that has the link's words or, failing that, their first line in a table."""
        found = [*islice(passages_with(anchors[title], article.text), 3)]
        found = found or [*islice(passages_with(anchors[title].lower(), article.text), 3)]
        return next((passage for passage in found if passage.endswith(".")), found[0] if found else "")

    def matches(self, clue: Clue, child: int) -> Matches:
        linking: Iterable[int] = self.graph.linking_to(child).tolist()
        if clue.field:
            linking = (entity for entity in linking if self._gives(entity, clue.field, self.graph.title(child)))
        return Matches(frozenset(linking))

    def _gives(self, entity: int, field: str, title: str) -> bool:
        return any(fact.field == field and mentions(fact.value, [title]) for fact in self.graph.article(entity).facts)

    def word(self, clue: Clue, entity: int, child: int, rng: Random) -> Clue:
        return replace(clue, wording=self.verb_phrase(clue))

    @staticmethod
    def verb_phrase(clue: Clue) -> str:
        return clue.wording or (f"gives {{}} as its “{clue.field}”" if clue.field else "links to {}")

    @staticmethod
    def query(clue: Clue, name: str) -> Query:
        return Query(links=(name,))

    @staticmethod
    def read(clue: Clue, page: Page, name: str) -> Reading:
        if clue.field:
            values = values_on(page, clue.field) or ["nothing"]
            fits = any(mentions(value, [name]) for value in values)
            return Reading(fits, f"under “{clue.field}” its page gives {listed(values, most=4)}")
        fits = any(same_name(link, name) for link in page.links)
        return Reading(fits, f"its page {'links' if fits else 'shows no link'} to {name}")


class CategoryClue(ClueType):
    """The node's page is in a category."""

    predicate = "in_category"

    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        article = self.graph.article(entity)
        fair = (name for name in article.categories if not _UPKEEP.search(name) and not _hints_at(name, article.title))
        return ((Clue(self.predicate, category=name), NO_CHILD) for name in islice(fair, _CLUES_OF_A_KIND))

    def matches(self, clue: Clue, child: int) -> Matches:
        corpus = self.graph.corpus
        number = corpus.category_names.find(clue.category)
        return Matches(frozenset(() if number is None else corpus.members[number].tolist()))

    def word(self, clue: Clue, entity: int, child: int, rng: Random) -> Clue:
        return replace(clue, wording=self.verb_phrase(clue), evidence=category_passage(clue.category))

    @staticmethod
    def verb_phrase(clue: Clue) -> str:
        return f"is in the category “{clue.category}”"

    @staticmethod
    def query(clue: Clue, name: str) -> Query:
        return Query(categories=(clue.category,))

    @staticmethod
    def read(clue: Clue, page: Page, name: str) -> Reading:
        """A long page shows only some of its categories, and the search has tested this one already."""
        return Reading(True, f"it is listed in the category “{clue.category}”")


class PhraseClue(ClueType):
    """The node's text has some words in a row, whatever their case and punctuation."""

    predicate = "mentions"

    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        article = self.graph.article(entity)
        nouns = (
            phrase for phrase in dict.fromkeys(_NOUN_PHRASE.findall(article.text)) if not _WEAK_WORDS.search(phrase)
        )
        # What an article repeats is likely to be a term of its subject, and no chance meeting of two words.
        terms = (phrase for phrase in nouns if article.text.count(phrase) > 1 and not _hints_at(phrase, article.title))
        return ((Clue(self.predicate, phrase=phrase), NO_CHILD) for phrase in islice(terms, _CLUES_OF_A_KIND))

    def matches(self, clue: Clue, child: int) -> Matches:
        return Matches(frozenset(self.graph.corpus.matching(self.query(clue, "")).tolist()))

    def word(self, clue: Clue, entity: int, child: int, rng: Random) -> Clue:
        evidence = next(passages_with(clue.phrase, self.graph.article(entity).text))
        return replace(clue, wording=self.verb_phrase(clue), evidence=evidence)

    @staticmethod
    def verb_phrase(clue: Clue) -> str:
        return f"contains the phrase “{clue.phrase}”"

    @staticmethod
    def query(clue: Clue, name: str) -> Query:
        return Query(phrases=(clue.phrase,))

    @staticmethod
    def read(clue: Clue, page: Page, name: str) -> Reading:
        """The search has tested the phrase already, so it may stand in a passage that is not shown."""
        is_shown = any(padded(clue.phrase) in padded(passage.text) for passage in page.passages)
        return Reading(True, f"{'its page has' if is_shown else 'the search found'} the phrase “{clue.phrase}”")


class TextRangeClue(ClueType):
    """The node's text mentions a year in a range."""

    predicate = "in_range"

    def __init__(self, graph: FactGraph) -> None:
        super().__init__(graph)
        self._years = lru_cache(CACHED_ENTITIES)(lambda entity: {*map(int, _YEAR.findall(graph.article(entity).text))})

    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        text = self.graph.article(entity).text
        decades = {int(found[1]) // 10 * 10: found.start(1) for found in _DATED.finditer(text)}
        # The earliest decades are those that fewest other pages mention.
        for low in sorted(decades)[:_CLUES_OF_A_KIND]:
            evidence = sentence_at(text, decades[low], 4)
            yield Clue(self.predicate, unit="year", low=low, high=low + 9, evidence=evidence), NO_CHILD

    def matches(self, clue: Clue, child: int) -> Matches:
        def holds(entity: int) -> bool:
            if not self.graph.has_page(entity):
                return False
            if not clue.field:
                return not self._years(entity).isdisjoint(range(clue.low, clue.high + 1))
            return bool(_in_range(clue, (f.value for f in self.graph.article(entity).facts if f.field == clue.field)))

        return Matches(Unlisted(holds, lambda: filter(holds, range(len(self.graph.corpus)))))

    def word(self, clue: Clue, entity: int, child: int, rng: Random) -> Clue:
        return replace(clue, wording=self.verb_phrase(clue))

    @staticmethod
    def verb_phrase(clue: Clue) -> str:
        return f"gives a figure {span(clue)} as its “{clue.field}”" if clue.field else f"mentions a year {span(clue)}"

    @staticmethod
    def query(clue: Clue, name: str) -> Query:
        return Query(words=tuple(map(str, range(clue.low, clue.high + 1)[:25])) if clue.unit == "year" else ())

    @staticmethod
    def read(clue: Clue, page: Page, name: str) -> Reading:
        years = (year for passage in page.passages for year in _YEAR.findall(passage.text))
        if found := _in_range(clue, values_on(page, clue.field) if clue.field else years):
            return Reading(True, f"its page gives {found}, which is {span(clue)}")
        return Reading(False, f"its page shows no {f'“{clue.field}”' if clue.field else 'year'} {span(clue)}")


def _in_range(clue: Clue, values: Iterable[str]) -> str:
    """The first of the values whose first year or number is in the clue's range."""
    numbers = map((_YEAR if clue.unit == "year" else _NUMBER).search, values)
    return next((each[0] for each in numbers if each and clue.low <= float(each[0].replace(",", "")) <= clue.high), "")
