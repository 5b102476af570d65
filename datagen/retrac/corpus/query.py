"""The language of `search`: words, "phrases", incategory:"X" and linksto:"Title"."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from datagen.retrac.corpus.words import is_gram, ranking_terms

MAX_QUERY_CHARS = 2000
MAX_WORDS = 32
NAME_BOOST = 1000.0
"""A query that is exactly a title or a redirect counts this many times for that page, which puts it first."""

_QUOTED = r'"(?:\\.|[^"\\])*"|“[^“”]*”'
_CLAUSE = re.compile(
    rf'(?<![^\s(])(?P<operator>incategory|linksto):(?:\s*(?P<quoted>{_QUOTED})|(?P<bare>[^\s"]+))'
    rf'|(?P<phrase>{_QUOTED})|(?P<word>\(|[^\s"“]+)',
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class Query:
    """Every phrase, category and link is required. Words only rank, but where they stand alone one must match."""

    words: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    links: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Whatever is not a phrase or an operator is words, so no text is an error."""
        found: dict[str, list[str]] = {"word": [], "phrase": [], "incategory": [], "linksto": []}
        for clause in _CLAUSE.finditer(text[:MAX_QUERY_CHARS]):
            if operator := clause["operator"]:
                kind = "linksto" if operator[0] in "lL" else "incategory"
                found[kind].append(clause["bare"] or _unquote(clause["quoted"]))
            elif clause["phrase"]:
                found["phrase"].append(_unquote(clause["phrase"]))
            else:
                found["word"].append(clause["word"])
        return cls(*map(tuple, found.values()))

    @classmethod
    def joined(cls, parts: Sequence["Query"]) -> Self:
        """One query that asks for all that the parts do."""
        columns = zip(*((part.words, part.phrases, part.categories, part.links) for part in parts), strict=True)
        return cls(*(sum(column, ()) for column in columns))

    def __str__(self) -> str:
        return " ".join(
            [
                *(f"incategory:{_quote(category)}" for category in self.categories),
                *(f"linksto:{_quote(link)}" for link in self.links),
                *map(_quote, self.phrases),
                *self.words,
            ]
        )


def telling_terms(text: str, frequency: Callable[[str], int], articles: int) -> list[str]:
    """The terms that rank, rarest first. Those that most of a large corpus has are slow to rank, and left out."""
    known = sorted(filter(frequency, ranking_terms(text)), key=frequency)
    most = max(articles // 2, 1000)
    return ([term for term in known if frequency(term) <= most] or known)[:MAX_WORDS]


def field_of(term: str) -> str:
    """The field of the index in which a ranking term is looked up."""
    return "grams" if is_gram(term) else "text"


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _unquote(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text[1:-1])
