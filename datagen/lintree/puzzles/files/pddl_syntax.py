"""Parses PDDL text into nested lists, which both the Blocks World and the STRIPS reader take.

PDDL ignores letter case, so everything is lowered. Text outside the definitions, such as a title, is passed over.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from datagen.lintree.puzzles.files.entry import read_lines
from datagen.lintree.puzzles.files.unusable import Unusable

Term = str | list["Term"]

_TOKEN = re.compile(r"[()]|\?[^\s()?]*|[^\s()?]+")


@dataclass(frozen=True, eq=False)
class Definition:
    """One `(define ...)` of a domain or a problem. It is parsed when its sections are first asked for."""

    path: Path
    line: int
    text: str

    @cached_property
    def is_domain(self) -> bool:
        return re.match(r"\(\s*define\s*\(\s*domain\b", self.text) is not None

    @cached_property
    def domain_name(self) -> str:
        """A domain's own name, or that of a problem's domain. It is empty if there is none."""
        match = re.search(r"\(\s*:?domain\s+([^\s()]+)", self.text)
        return match[1] if match else ""

    @cached_property
    def sections(self) -> list[tuple[str, list[Term]]]:
        """The first word and the rest of each list in the definition. Raises `Unusable` if it does not parse."""
        parts = (part for part in _first_list(self.text) if isinstance(part, list) and part)
        return [(part[0], part[1:]) for part in parts if isinstance(part[0], str)]

    def section(self, name: str) -> list[Term]:
        """Return the contents of the sections of this name, which must exist."""
        if all(own != name for own, _ in self.sections):
            raise Unusable(f"it has no ({name} ...)")
        return self.optional(name)

    def optional(self, name: str) -> list[Term]:
        return [term for own, terms in self.sections if own == name for term in terms]


def definitions_in(path: Path) -> Iterator[Definition]:
    text, line = "\n".join(line.partition(";")[0] for line in read_lines(path)).lower(), 1
    for piece in re.split(r"(?=\(\s*define\b)", text):
        if re.match(r"\(\s*define\b", piece):
            yield Definition(path, line, piece)
        line += piece.count("\n")


def _first_list(text: str) -> list[Term]:
    """Parse the parenthesised expression that starts the text."""
    open_lists: list[list[Term]] = []
    tokens = iter(_TOKEN.findall(text))
    for token in tokens:
        if token == "(":
            open_lists.append([])
        elif token != ")":
            open_lists[-1].append(token)
        elif len(open_lists) > 1:
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        elif section := re.search(r"\( (:\S+)", " ".join(tokens)):
            raise Unusable(f"one parenthesis too many closes the definition before ({section[1]} ...)")
        else:
            return open_lists[0]
    raise Unusable("a parenthesis is never closed")


def typed_names(terms: list[Term]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Read a list such as `a b - truck c - (either ship plane) d`. Yield each name with its types, if it has any."""
    names: list[str] = []
    rest = iter(terms)
    for term in rest:
        if isinstance(term, list):
            raise Unusable(f"a list of names holds {sketch(term)}")
        if not term.startswith("-"):
            names.append(term)
            continue
        match term[1:] or next(rest, None):
            case str(kind):
                kinds = (kind,)
            case ["either", *several] if several and all(isinstance(kind, str) for kind in several):
                kinds = tuple(map(str, several))  # type: ignore[assignment]
            case _:
                raise Unusable("a dash in a list of names is not followed by a type")
        yield from ((name, kinds) for name in names)
        names = []
    yield from ((name, ()) for name in names)


def sketch(term: Term) -> str:
    """Write the start of a term, for a message."""
    if isinstance(term, str):
        return term[:80]
    return "(" + " ".join(part[:80] if isinstance(part, str) else "(...)" for part in term[:8]) + ")"
