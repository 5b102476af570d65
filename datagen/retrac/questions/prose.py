"""Clues from prose. A program finds the sentence behind a link and proves the clue; a model only words it.

`statements.py` asks that model. Until it has, these clues carry the few words that stand before the link.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from random import Random

from msgspec.structs import replace

from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.words import words
from datagen.retrac.questions.clues import NO_CHILD, ClueType, Matches
from datagen.retrac.questions.graph import CACHED_ENTITIES, FactGraph
from datagen.retrac.questions.link_clues import LinkClue
from datagen.retrac.questions.passages import definition_of, passages_with
from datagen.retrac.tools.tool_text import Page
from datagen_formats.articles import Article, without_qualifier
from datagen_formats.questions import Clue

_SENTENCE_CHARS = range(20, 300)
_PREPOSITION = (
    "(?:in|on|at|of|to|by|with|from|for|into|under|against|during|near|after|before|through|over|about|between"
    "|along|alongside|across|around|within|throughout)"
)
_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_PRONOUNS = ("he", "she", "it", "He", "She", "It")
_SUBJECT_NOUNS = {"city", "town", "country", "island", "river", "lake", "state", "company", "band", "film", "novel"}
_NAME = r"[A-Z][\w.'’-]*(?: [A-Z][\w.'’-]*)*"
# A clause's subject, at most four words, and then the verb or the preposition that takes the link as its object.
_CLAUSE = re.compile(
    rf"(?:^|(?<=, )|(?<=\d )|(?<= and ))"
    rf"(?=(?:[Tt]he )?(?P<subject>{_NAME}|(?<=[Tt]he )[a-z]+|he|she|it)(?: \([^()]*\))?"
    rf"(?: (?!who |which |that |not? |never )[\w'’-]+,?){{0,4}}?"
    rf" (?P<phrase>[a-z]{{3,}} {_PREPOSITION}|[a-z]{{3,}}ed|won|wrote|led|met|includes|borders)(?: the)?$)"
)
_STANDS_ALONE = re.compile(rf"\s?[,.;)]| \(| (?:{_PREPOSITION}|and|where|which|who|as|when) ")
_LIST_GOES_ON = re.compile(r"(?:,(?: [^,.]{1,30},)*(?: [^,.]{1,30})?)? (?:and|or) (?:the )?[A-Z]")


@lru_cache(CACHED_ENTITIES)
def _stated_links(graph: FactGraph, entity: int) -> dict[int, Clue]:
    """For each link that a page's subject leads straight to in a sentence: that sentence, and the words before it.

    A small model states other links wrongly as often as not, and each one that it is asked about is paid for.
    """
    article, found = graph.article(entity), {}
    subjects = {*without_qualifier(article.title).split(), *_PRONOUNS} - {"The", "the", "of"}
    # A page about a city also calls its subject "the city".
    subjects |= _SUBJECT_NOUNS.intersection(words(definition_of(article.text)))
    for child in filter(graph.is_usable, graph.corpus.links[entity].tolist() if _has_proper_name(article) else ()):
        name = without_qualifier(graph.title(child))
        places = ((each, one) for each in (name, name.lower()) for one in islice(passages_with(each, article.text), 10))
        for written, passage in places:
            before, _, after = passage.partition(f" {written}")
            is_whole = len(passage) in _SENTENCE_CHARS and passage.endswith(".") and _STANDS_ALONE.match(after)
            clauses = _CLAUSE.finditer(before) if is_whole else ()
            if clause := next((each for each in clauses if subjects.issuperset(each["subject"].split())), None):
                found[child] = Clue("", phrase=clause["phrase"], evidence=passage)
                break
    return found


def _has_proper_name(article: Article) -> bool:
    """A page about a concept writes its title in lower case in mid-sentence. Its links seldom state a fact."""
    last = without_qualifier(article.title).split()[-1]
    in_mid_sentence = re.findall(rf"(?<=\w ){re.escape(last)}\b", article.text[:5000], re.IGNORECASE)
    return sum(word[0].isupper() for word in in_mid_sentence) >= 0.75 * len(in_mid_sentence)


def _objects_of(phrase: str, text: str, links: Iterable[str]) -> list[str]:
    """What follows the phrase at each place in the text: one link's title, or "" for anything else but a date."""
    names = sorted(((without_qualifier(link), link) for link in links), key=lambda pair: -len(pair[0]))
    objects = []
    for found in re.finditer(rf"\b{re.escape(phrase)} (?!\d|{_MONTH} )(?:the )?", text):
        name, link = next(
            (pair for pair in names if text.startswith((pair[0], pair[0].lower()), found.end())), ("", "")
        )
        objects.append("" if _LIST_GOES_ON.match(text, found.end() + len(name)) else link)
    return objects


class StatementClue(LinkClue):
    """The node's own text says something of the child: "volunteered for the Royal Navy".

    Any page that links to the child is a rival, whatever it says of it.
    """

    predicate = "statement"

    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        stated = _stated_links(self.graph, entity)
        return ((replace(clue, predicate=self.predicate), child) for child, clue in stated.items())

    def word(self, clue: Clue, entity: int, child: int, rng: Random) -> Clue:
        return replace(clue, wording=f"{clue.phrase} {{}}")

    @staticmethod
    def query(clue: Clue, name: str) -> Query:
        return ClueType.query(clue, name)


class InverseStatementClue(StatementClue):
    """The child's text says something of the node: "a navy that James Cook volunteered for".

    The words before the link must lead to nothing else anywhere on the child's page.
    """

    predicate = "inverse_statement"
    on_own_page = False

    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        for child in self.graph.linking_to(entity).tolist():
            if clue := _stated_links(self.graph, child).get(entity):
                yield replace(clue, predicate=self.predicate), child

    def matches(self, clue: Clue, child: int) -> Matches:
        article = self.graph.article(child)
        titles = _objects_of(clue.phrase, article.text, article.links)
        linked = {entity for entity in map(self.graph.find, filter(None, titles)) if entity is not None}
        return Matches(linked, lambda: linked if all(titles) else linked | {NO_CHILD})

    def word(self, clue: Clue, entity: int, child: int, rng: Random) -> Clue:
        return replace(clue, wording=f"{{}} {clue.phrase}")

    @staticmethod
    def values(clue: Clue, page: Page) -> list[str]:
        objects = (_objects_of(clue.phrase, passage.text, passage.links) for passage in page.passages)
        return list(dict.fromkeys(title for titles in objects for title in titles if title))
