"""The template writer, and the reader of what it writes.

Each hidden node gets a letter and one sentence, from the leaves up; the root is X. Nested relative clauses would
be shorter, but past two levels nobody can tell what they attach to.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby

from datagen.retrac.questions.branches import Branch, numbered
from datagen.retrac.questions.vocabulary import AMOUNTS, DATES, FIELDS, NOUNS, PEOPLE, RELATIONS
from datagen_formats.questions import Clue, InCategory, InRange, LinksTo, Mentions, Node, Tree

LETTERS = "ABCDEFGHJKLMNPQRSTUV"
ROOT = "X"
ARTICLE = "article"

# What can be said of any article, by the clue's kind and whether it has a field.
_OF_ARTICLES = {
    ("link", False): "links to {}",
    ("link", True): "gives {} as its {field}",
    ("year", False): "mentions a year {}",
    ("year", True): "gives a year {} as its {field}",
    ("number", True): "gives a figure {} as its {field}",
    ("phrase", False): "contains the phrase {}",
}
_QUOTE = "“[^“”]+”"
_KNOWN_FOR = "is known for {}"
_TITLE_QUESTION, _FACT_QUESTION = "What is the title of article X?", "What does article X give as its {}?"


def quoted(text: str) -> str:
    return f"“{text}”"


def can_quote(text: str) -> bool:
    return re.search(r"[“”\n<>]", text) is None


def listed(items: Sequence[str]) -> str:
    *others, last = items
    comma = "," if any(" and " in re.sub(_QUOTE, "", item) for item in others) else ""
    return f"{', '.join(others)}{comma} and {last}" if others else last


@dataclass(frozen=True)
class Puzzle:
    """A tree as a question tells it."""

    tree: Tree
    of_things: bool
    """Whether it speaks of composers and towns, as the fictional corpus allows, or of articles."""

    @cached_property
    def letters(self) -> dict[int, str]:
        return dict(zip(self.tree.hidden[:-1], LETTERS, strict=False)) | {0: ROOT}

    @cached_property
    def text(self) -> str:
        letters = self.letters
        names = {index: letters.get(index) or quoted(node.title) for index, node in enumerate(self.tree.nodes)}
        return " ".join([*(self._sentence(index, names) for index in self.tree.hidden), self.question])

    @property
    def question(self) -> str:
        if attribute := self.tree.attribute:
            return FIELDS[attribute].question if self.of_things else _FACT_QUESTION.format(quoted(attribute))
        return f"Which {self.noun(0)} is X?" if self.of_things else _TITLE_QUESTION

    def noun(self, index: int) -> str:
        return NOUNS[_category(self.tree.nodes[index])] if self.of_things else ARTICLE

    def description(self, index: int, names: Mapping[int, str]) -> str:
        """A node's clues as a noun phrase, such as `a town that stands on A`."""
        node, noun = self.tree.nodes[index], self.noun(index)
        kind = f" in the category {quoted(category)}" if (category := _category(node)) and not self.of_things else ""
        that = "who" if noun in PEOPLE else "that"
        return (
            f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}{kind} {that} {listed(self._predicates(node.clues, names))}"
        )

    def _predicates(self, clues: Sequence[Clue], names: Mapping[int, str]) -> list[str]:
        """The clues other than the category, each as what follows the subject of a sentence."""
        said: list[str] = []
        for are_plain, run in groupby(clues, lambda clue: isinstance(clue, LinksTo) and not clue.field):
            parts = [part for clue in run if (part := _parts(clue, names))]
            if are_plain:
                parts = [("link", "", listed([name for _, _, name in parts]))]
            said += (self._phrase(*part) for part in parts)
        return said

    def _phrase(self, kind: str, field: str, value: str) -> str:
        if self.of_things:
            return (FIELDS[field].clue if field else _KNOWN_FOR).format(value)
        return _OF_ARTICLES[kind, bool(field)].format(value, field=quoted(field))

    def _sentence(self, index: int, names: Mapping[int, str]) -> str:
        node = self.tree.nodes[index]
        aside = f", in the category {quoted(category)}," if (category := _category(node)) and not self.of_things else ""
        return f"{self.noun(index).capitalize()} {names[index]}{aside} {listed(self._predicates(node.clues, names))}."


def _parts(clue: Clue, names: Mapping[int, str]) -> tuple[str, str, str] | None:
    """A clue's kind, field and value."""
    if isinstance(clue, LinksTo):
        return "link", clue.field, names[clue.child]
    if isinstance(clue, InRange):
        return clue.unit, clue.field, span(clue)
    return ("phrase", "", quoted(clue.phrase)) if isinstance(clue, Mentions) else None


def span(clue: InRange) -> str:
    if clue.unit == "number":
        return f"between {clue.low:,} and {clue.high:,}"
    # "The 1800s" may be a century.
    is_decade = clue.low % 10 == 0 and clue.low % 100 != 0 and clue.high == clue.low + 9
    return f"in the {clue.low}s" if is_decade else f"between {clue.low} and {clue.high}"


def _category(node: Node) -> str:
    return next((clue.category for clue in node.clues if isinstance(clue, InCategory)), "")


_NAME = rf"(?:{_QUOTE}|[A-X]\b)"
_VALUES = {
    "link": rf"{_NAME}(?:(?:,|,? and) {_NAME})*",
    "year": r"in the \d{4}s|between \d{4} and \d{4}",
    "number": r"between \d[\d,]{0,30} and \d{1,3}(?:,\d{3}){0,8}",
    "phrase": _QUOTE,
}
_CATEGORIES = {noun.capitalize(): category for category, noun in NOUNS.items()}
_SUBJECT = re.compile(rf"(Article|{'|'.join(_CATEGORIES)}) ([A-X])(?:, in the category ({_QUOTE}),)? ")
_LONGEST_CHARS = 20_000
_JOINT = re.compile(r",? and |, |(\. )")


@lru_cache(maxsize=1)
def _readings() -> list[tuple[re.Pattern[str], str, str]]:
    """For each wording: its pattern, the kind of clue, and the field that it implies."""
    wordings = [(wording, kind, "") for (kind, _), wording in _OF_ARTICLES.items()] + [(_KNOWN_FOR, "phrase", "")]
    for kind, fields in {"link": RELATIONS, "year": DATES, "number": AMOUNTS}.items():
        wordings += [(wording.clue, kind, field) for field, wording in fields.items()]
    return [
        (re.compile(wording.format(f"({_VALUES[kind]})", field=f"({_QUOTE})") + r"(?=[,.]| and )"), kind, field)
        for wording, kind, field in wordings
    ]


@lru_cache(maxsize=1024)
def read_puzzle(text: str) -> Puzzle | None:
    """The puzzle that a template question tells, with no titles for its hidden nodes. None for any other text."""
    if len(text) > _LONGEST_CHARS:
        return None
    described: dict[str, Branch] = {}
    position, of_things = 0, False
    try:
        while subject := _SUBJECT.match(text, position):
            noun, letter, category = subject.groups()
            of_things = noun in _CATEGORIES
            category = _CATEGORIES[noun] if of_things else category and category[1:-1]
            branch = Branch("", [InCategory(category)] if category else [])
            position = _read_sentence(text, subject.end(), branch, described)
            described[letter] = branch
        asked = {wording.question: field for field, wording in FIELDS.items()}.get(text[position:])
        attribute = asked or "".join(re.findall("“(.+)”", text[position:]))
        puzzle = Puzzle(Tree(numbered(described[ROOT]), attribute), of_things)
        # Whatever was misread or skipped shows up as a difference here.
        return puzzle if puzzle.text == text else None
    except (KeyError, ValueError):
        return None


def _read_sentence(text: str, position: int, branch: Branch, described: dict[str, Branch]) -> int:
    """Add a sentence's clues to the branch, and give the position of the next sentence."""
    while True:
        for pattern, kind, field in _readings():
            if (match := pattern.match(text, position)) and (joint := _JOINT.match(text, match.end())):
                field = match[2][1:-1] if pattern.groups == 2 else field
                branch.clues += _read_clues(kind, field, match[1], branch.children, described)
                break
        else:
            raise ValueError("not a template")
        position = joint.end()
        if joint[1]:
            return position


def _read_clues(
    kind: str, field: str, value: str, children: list[Branch], described: dict[str, Branch]
) -> Iterator[Clue]:
    if kind == "link":
        for name in re.findall(_NAME, value):
            children.append(described.pop(name) if len(name) == 1 else Branch(name[1:-1]))
            yield LinksTo(0, field)
    elif kind == "phrase":
        yield Mentions(value[1:-1])
    else:
        low, *high = map(int, re.findall(r"\d+", value.replace(",", "")))
        yield InRange("year" if kind == "year" else "number", low, high[0] if high else low + 9, field)
