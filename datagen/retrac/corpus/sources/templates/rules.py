"""Finds the rule that gives a template's words.

Expanding templates takes a wiki and its Lua modules, so the common ones have rules here. Most are patterns in
`templates.toml`. The rest are functions of the template's arguments.
"""

import re
import tomllib
from collections.abc import Callable
from fnmatch import translate
from functools import cache, lru_cache, partial
from importlib.resources import files
from typing import NamedTuple

from datagen.retrac.corpus.sources.markup import (
    AS_OF_TODAY,
    GAP,
    LINE_BREAK,
    NEXT_ITEM,
    PRONUNCIATION,
    subscript,
    superscript,
)
from datagen.retrac.corpus.sources.templates import values
from datagen.retrac.corpus.sources.templates.values import Arguments, fill, unnamed

Rule = str | Callable[[Arguments], str]
"""A template's words, or a function that makes them from its arguments."""


class _Rules(NamedTuple):
    by_name: dict[str, Rule]
    by_wildcard: list[tuple[re.Pattern[str], Rule]]
    countries: dict[str, str]


def split_name(written: str) -> tuple[str, str]:
    """A template's name, and the argument that follows a colon, as in `{{formatnum:1200}}`."""
    name, _, argument = re.sub(r"(?i)^\s*(?:(?:template|subst|safesubst):)+", "", written).partition(":")
    if name.strip() == "#tag" and argument.strip().lower() in ("ref", "timeline", "gallery"):
        return "ref", ""
    return " ".join(name.replace("_", " ").split()), argument.strip()


@lru_cache(1 << 14)
def rule_for(name: str) -> Rule | None:
    """The rule of the template with this name, or None if it is unknown."""
    rules = _load()
    if name in rules.countries:
        return f"[[{rules.countries[name]}]]"
    name = name.lower()
    if name in rules.by_name or "infobox" in name:
        return rules.by_name.get(name)
    return next((rule for wildcard, rule in rules.by_wildcard if wildcard.match(name)), None)


@cache
def _load() -> _Rules:
    table = tomllib.loads(files(__package__).joinpath("templates.toml").read_text(encoding="utf-8"))
    groups: list[tuple[Rule, str]] = [("", names) for names in table["wordless"].values()]
    groups += [
        (partial(_from_pattern, text) if "{" in text else text, names) for text, names in table["patterns"].items()
    ]
    groups += [(_CODED[name], names) for name, names in table["coded"].items()]
    groups += [(partial(_status, word), names) for word, names in table["cells"].items()]
    rules = {name.strip(): rule for rule, names in groups for name in names.split(";")}
    wildcards = [(re.compile(translate(name)), rule) for name, rule in rules.items() if "*" in name]
    countries = dict(entry.strip().split(" ", 1) for entry in table["countries"].split(";"))
    return _Rules(rules, wildcards, countries)


def _from_pattern(pattern: str, arguments: Arguments) -> str:
    """Where the pattern takes none of the arguments, as in `{{USD|amount=5}}`, the words are in one that it lacks."""
    text = fill(pattern, arguments)
    has_number = any(re.search(r"\d", value) for name, value in arguments.items() if name != "date")
    return GAP if text and has_number and text == fill(pattern, {}) else text


def _items(arguments: Arguments) -> str:
    items = NEXT_ITEM.join(unnamed(arguments))
    if re.match("(?i)former|previous|past", title := arguments.get("title", "")):
        return f"{title.rstrip(':')}:{LINE_BREAK}{items}"
    return f"\n{items}" if items.startswith(("*", "#")) else items


def _joined(arguments: Arguments) -> str:
    return "".join(unnamed(arguments))


def _chemical_formula(arguments: Arguments) -> str:
    """A number is a count of atoms, or a mass if it comes first. With a sign it is a charge."""
    return "".join(
        (subscript(part) if place and part.isdecimal() else superscript(part))
        if re.fullmatch(r"\d*[-−+]?", part)
        else part
        for place, part in enumerate(unnamed(arguments))
    )


def _music_symbol(arguments: Arguments) -> str:
    symbols = {"flat": "♭", "b": "♭", "sharp": "♯", "#": "♯", "natural": "♮", "doubleflat": "𝄫", "doublesharp": "𝄪"}
    name = arguments.get("1", "").lower()
    return fill("{2}/{3}", arguments) if name == "time" else symbols.get(name, GAP)


def _interlanguage_link(arguments: Arguments) -> str:
    """The title on this wiki comes first, but until 2016 the language code did."""
    titles = (value for value in unnamed(arguments) if not re.fullmatch("[a-z]{2,3}", value))
    return arguments.get("lt") or next(titles, GAP)


def _status(word: str, arguments: Arguments) -> str:
    """A coloured cell of a table, which shows its usual word unless it is given another."""
    return GAP if "place" in arguments else arguments.get("1") or word


_CODED: dict[str, Rule] = {
    "items": _items,
    "joined": _joined,
    "words": lambda arguments: " ".join(unnamed(arguments)) or " ",
    "line_break": LINE_BREAK,
    "pronunciation": PRONUNCIATION,
    "as_of_today": AS_OF_TODAY,
    "superscript": lambda arguments: superscript(fill("{1}", arguments)),
    "subscript": lambda arguments: subscript(fill("{1}", arguments)),
    "chemical_formula": _chemical_formula,
    "music_symbol": _music_symbol,
    "interlanguage_link": _interlanguage_link,
    "measure": values.measure,
    "value": values.value,
    "french_measure": values.french_measure,
    "fraction": values.fraction,
    "height": values.height,
    "coordinates": values.coordinates,
    "date": values.date,
    "day_first_date": values.day_first_date,
    "as_of": values.as_of,
    "marriage": values.marriage,
}
