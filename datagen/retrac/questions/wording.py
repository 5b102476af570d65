"""Small pieces of English that the text of questions and the rule-based teacher's reasoning share."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from datagen.retrac.corpus.words import words
from datagen_formats.articles import without_qualifier
from datagen_formats.questions import Clue

GAP = " … "
"""Stands for the link within a phrase, as in "borders … to the west"."""
MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
PREPOSITION = (
    "(?:in|on|at|of|to|by|with|from|for|into|under|against|during|near|after|before|through|over|between|across)"
)


def listed(items: Sequence[str], most: int | None = None) -> str:
    """Join items as "A, B and C". Past `most` of them, the rest are only counted."""
    if most and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} others"]
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def sentence(text: str, mark: str = ".") -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(mark) else mark)


def span(clue: Clue) -> str:
    """A clue's range in words."""
    if clue.unit == "number":
        return f"between {clue.low:,} and {clue.high:,}"
    # "The 1800s" may be a century.
    is_decade = clue.low % 10 == 0 and clue.low % 100 != 0 and clue.high == clue.low + 9
    return f"in the {clue.low}s" if is_decade else f"between {clue.low} and {clue.high}"


def qualifier(clue: Clue) -> str:
    """The decade or the direction that a clue from prose ends in, after a space. Other clues have none."""
    said = span(clue) if clue.phrase and clue.unit else clue.phrase.partition(GAP)[2]
    return said and f" {said}"


def with_object(clue: Clue, subject: str, thing: str) -> str:
    """Make "Cook joined that navy in the 1750s" of a clue whose child is its subject: "{} joined"."""
    return f"{clue.wording.replace('{}', subject)} {thing}{qualifier(clue)}"


def same_name(title: str, name: str) -> bool:
    """Whether a title is the one that a question or a page gave, ignoring case and a suffix such as "(film)"."""
    return name.casefold() in (title.casefold(), without_qualifier(title).casefold())


def padded(text: str) -> str:
    """The text's words with a space around each, so that `in` finds whole words only."""
    return f" {' '.join(words(text))} "


@lru_cache(1 << 15)
def _padded_name(title: str) -> str:
    return padded(without_qualifier(title))


def mentions(text: str, titles: Iterable[str]) -> bool:
    """Whether any of the titles appears in the text, whatever the case, accents and punctuation."""
    said = padded(text)
    return any((name := _padded_name(title)) in said and name.strip() for title in titles)
