"""What each clue means. The solver applies this to a corpus, and the rule-based teacher to the pages that it opens."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.words import words
from datagen_formats.articles import Fact
from datagen_formats.questions import Clue, InCategory, InRange, LinksTo, Mentions

# Any such number counts, "1500 km" too: to count too much only makes uniqueness harder to prove.
_YEAR = re.compile(r"[12](?<![^\W_].)\d{3}(?![^\W_])")
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?")


def years_in(text: str) -> list[int]:
    return list(map(int, _YEAR.findall(text)))


def quantity(value: str, unit: str) -> float | None:
    """The first year, or the first number, in a fact's value."""
    match = (_YEAR if unit == "year" else _NUMBER).search(value)
    return float(match[0].replace(",", "")) if match else None


def padded(text: str) -> str:
    """The text's words with a space around each, so that `in` finds whole words only."""
    return f" {' '.join(words(text))} "


def bare(title: str) -> str:
    """`Mercury (planet)` is `Mercury` in a sentence."""
    return title.partition(" (")[0] if title.endswith(")") else title


@lru_cache(1 << 15)
def _sought(title: str) -> str:
    return padded(bare(title))


def says(text: str, titles: Iterable[str]) -> bool:
    """Whether any of the titles stands in the text, whatever the case, accents and punctuation."""
    said = padded(text)
    return any(_sought(title) in said for title in titles)


def values_of(field: str, facts: Iterable[Fact]) -> list[str]:
    return [fact.value for fact in facts if fact.field == field]


def years_of(clue: InRange) -> range:
    return range(max(clue.low, 1000), min(clue.high + 1, 3000))


def fact_in_range(clue: InRange, facts: Iterable[Fact]) -> bool:
    numbers = (quantity(value, clue.unit) for value in values_of(clue.field, facts))
    return any(number is not None and clue.low <= number <= clue.high for number in numbers)


def fact_names(field: str, title: str, facts: Iterable[Fact]) -> bool:
    return any(value == title or says(value, [title]) for value in values_of(field, facts))


def needs_reading(clue: Clue) -> bool:
    """Whether the page has to be opened for it, since no search operator can test it."""
    return isinstance(clue, InRange) or (isinstance(clue, LinksTo) and bool(clue.field))


def search_for(clues: Iterable[Clue], titles: Mapping[int, str]) -> Query:
    """The search that tests as much of the clues as a search can, given the titles of the children that are known."""
    clues = list(clues)
    return Query(
        phrases=tuple(clue.phrase for clue in clues if isinstance(clue, Mentions)),
        categories=tuple(clue.category for clue in clues if isinstance(clue, InCategory)),
        links=tuple(titles[clue.child] for clue in clues if isinstance(clue, LinksTo) and clue.child in titles),
    )
