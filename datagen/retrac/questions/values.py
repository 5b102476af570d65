"""Reads what an infobox value names: entities, a year or an amount."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from datagen.retrac.corpus.words import words
from datagen_formats.articles import without_qualifier

_BRACKETS = re.compile(r"\s*\([^()]*\)")
_SEPARATOR = re.compile(r"\s*[,;/·•]\s*| (?:and|or|&) ")
_YEAR = re.compile(r"(?<![\w,.])(1\d{3}|20\d\d)(?!\w|[,.]\d)")
_DOUBT = re.compile(r"\b(?:c|ca|circa|about|or|before|after|between|BCE?)\b|\?", re.IGNORECASE)
_AMOUNT = re.compile(r"\d{1,3}(?:,\d{3}){1,2}|\d{1,9}")


class Item(NamedTuple):
    """One of the things that a value names."""

    name: str
    """The title that it links to or, if it has no link, its text."""
    text: str
    is_linked: bool
    """Whether this text is known to stand for that title."""


def items_in(value: str, links: Sequence[str]) -> list[Item]:
    """Split a value such as "Leeds, England" or "A and B" into its items, and pair each one with its link."""
    for link in links:
        if len(links) == 1 and value in (link, without_qualifier(link)):
            return [Item(link, value, True)]
    link_words = {link: set(words(link)) for link in links}
    items: dict[str, Item] = {}
    for text in _SEPARATOR.split(_BRACKETS.sub("", value)):
        if said := set(words(text)):
            fitting = [link for link in links if said <= link_words[link]]
            name = min(fitting, key=lambda link: len(link_words[link]), default=text)
            items.setdefault(name, Item(name, text, bool(fitting)))
    # A link under other words than its title may be the value or only a remark on it.
    return [*items.values(), *(Item(link, link, False) for link in links if link not in items)]


def quantity_in(value: str, unit: str) -> int | None:
    """The first year of a date that is stated without doubt, or an amount that is a bare whole number."""
    if unit == "year":
        found = None if _DOUBT.search(value) else _YEAR.search(value)
    else:
        found = _AMOUNT.fullmatch(_BRACKETS.sub("", value))
    return int(found[0].replace(",", "")) if found else None
