"""A template's arguments, and the patterns that `templates.toml` fills with them."""

import re
from collections.abc import Iterable

from datagen.retrac.corpus.sources.marks import GAP

Arguments = dict[str, str]
"""Rendered values by name. Those without a name are `1`, `2` and so on, and `1 spaced` keeps the spaces around it."""

_PLACE = re.compile(r"<([^<>]*)>|\{([^{}]*)\}")


def arguments_from(rendered: Iterable[tuple[str, str]]) -> Arguments:
    arguments = {}
    for name, value in rendered:
        arguments[name] = bare = value.strip()
        if name.isdecimal():
            arguments[f"{name} spaced"] = " " * value[:1].isspace() + bare + " " * value[-1:].isspace()
    return arguments


def unnamed(arguments: Arguments) -> list[str]:
    return [value for name, value in arguments.items() if name.isdecimal() and value]


def is_on(arguments: Arguments, name: str) -> bool:
    return arguments.get(name, "").lower() not in ("", "n", "no", "off", "false", "0")


def fill(pattern: str, arguments: Arguments) -> str:
    """Put the arguments into a pattern, whose syntax is described in `templates.toml`."""

    def given(names: str) -> str:
        return next(filter(None, map(arguments.get, names.split("|"))), "")

    def replace(place: re.Match[str]) -> str:
        optional, names = place.groups()
        if optional is None:
            # An argument may be empty because it held only a footnote, and then no words are lost.
            return given(names) or ("" if any(name in arguments for name in names.split("|")) else GAP)
        return fill(optional, arguments) if all(given(inner) for _, inner in _PLACE.findall(optional)) else ""

    return _PLACE.sub(replace, pattern)
