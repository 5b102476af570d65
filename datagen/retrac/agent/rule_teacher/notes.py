"""What the teacher knows, and the state that carries it to the next round. Writing and reading back live together."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

from datagen.retrac.corpus.protocol import Hit
from datagen.retrac.questions.templates import ROOT, Puzzle, listed, quoted
from datagen_formats.state import State

_FACT = re.compile(
    r"^- (?P<letter>[A-X]) (?P<claim>is|may be|is not|does not seem to be) “(?P<title>.*?)”: (?P<grounds>.*)\. "
    r"\[Source: (?P<tool>visit|search) \| URL: (?P<url>\S+) \| Verified: \w+\]$",
    re.MULTILINE,
)
_GIVEN_UP = re.compile(r"^- ([A-X]) could not be identified, .*?: (.*)$", re.MULTILINE)
_GUESSED_FROM = re.compile(r"^- To have an answer ready, I looked ahead with: (.*)$", re.MULTILINE)
_MISSES = re.compile(r"^- Before ([A-X]) was found, (\d{1,9}) ", re.MULTILINE)
_UNOPENED = re.compile(r"^- Once ([A-X]) was found, (\d{1,9}) ", re.MULTILINE)
_TO_OPEN = re.compile(r"^- Open “(.*)”, a candidate for ([A-X]): (\S+)$", re.MULTILINE)
_TO_READ = re.compile(r"^- Read page (\d{1,9}) of the search for ([A-X]), which has (\d{1,9}) ", re.MULTILINE)


@dataclass(frozen=True)
class Finding:
    title: str
    url: str
    grounds: str
    certain: bool = True
    tool: str = "visit"


@dataclass
class Inquiry:
    """The work on one hidden node."""

    found: Finding | None = None
    failed_query: str | None = None
    rejected: list[Finding] = field(default_factory=list)
    unopened: list[Hit] = field(default_factory=list)
    pages_read: int = 0
    unlisted: int = 0
    """Hits on the pages that have not been read."""
    # Once the node is found its rivals no longer matter, and only their number is kept.
    misses: int = 0
    passed_over: int = 0

    @property
    def is_open(self) -> bool:
        return self.found is None and self.failed_query is None


@dataclass
class Notes:
    puzzle: Puzzle | None
    """None for a question that no template wrote."""
    inquiries: dict[str, Inquiry]
    """By letter, from the leaves up."""
    answer: str | None = None
    guess: Finding | None = None
    guess_query: str | None = None

    @property
    def pending(self) -> list[str]:
        return [letter for letter, inquiry in self.inquiries.items() if inquiry.is_open]

    @property
    def root(self) -> Finding | None:
        return self.inquiries[ROOT].found if self.puzzle else None

    @property
    def lost(self) -> list[str]:
        return [letter for letter, inquiry in self.inquiries.items() if inquiry.failed_query is not None]

    @property
    def titles(self) -> dict[int, str]:
        """Of the nodes that are named or have been found."""
        assert self.puzzle is not None
        titles = {index: node.title for index, node in enumerate(self.puzzle.tree.nodes) if not node.clues}
        found = {index: self.inquiries[letter].found for index, letter in self.puzzle.letters.items()}
        return titles | {index: finding.title for index, finding in found.items() if finding}

    def index_of(self, letter: str) -> int:
        assert self.puzzle is not None
        return next(index for index, its_letter in self.puzzle.letters.items() if its_letter == letter)

    def lost_children(self, letter: str) -> list[str]:
        assert self.puzzle is not None
        children = (self.puzzle.letters.get(link.child) for link in self.puzzle.tree.nodes[self.index_of(letter)].links)
        return [child for child in children if child and child in self.lost]

    def describe(self, letter: str) -> str:
        """A node's clues, with the names that are known put in."""
        assert self.puzzle is not None
        names = self.puzzle.letters | {index: quoted(title) for index, title in self.titles.items()}
        return self.puzzle.description(self.index_of(letter), names)

    @classmethod
    def read(cls, puzzle: Puzzle | None, text: str) -> Self:
        """Lines that the teacher did not write are passed over, so another writer's state only costs it work."""
        notes = cls(puzzle, {letter: Inquiry() for letter in (puzzle.letters.values() if puzzle else ())})

        def on(letter: str) -> Inquiry:
            return notes.inquiries.get(letter) or Inquiry()

        for fact in _FACT.finditer(text):
            claim = fact["claim"]
            finding = Finding(fact["title"], fact["url"], fact["grounds"], claim in ("is", "is not"), fact["tool"])
            if claim == "is":
                on(fact["letter"]).found = finding
            elif claim == "may be":
                notes.guess = finding
            else:
                on(fact["letter"]).rejected.append(finding)
        for letter, query in _GIVEN_UP.findall(text):
            on(letter).failed_query = query
        for letter, count in _MISSES.findall(text):
            on(letter).misses = int(count)
        for letter, count in _UNOPENED.findall(text):
            on(letter).passed_over = int(count)
        for title, letter, url in _TO_OPEN.findall(text):
            on(letter).unopened.append(Hit(title, url, ""))
        for page, letter, count in _TO_READ.findall(text):
            on(letter).pages_read, on(letter).unlisted = int(page) - 1, int(count)
        notes.guess_query = next(iter(_GUESSED_FROM.findall(text)), None)
        if (notes.root or notes.guess) and (answer := State.parse(text).answer) != "None":
            notes.answer = answer
        return notes

    def state(self) -> State:
        parts = (self._facts, self._analysis, self._sources, self._gaps, self._failed, self._proposals, self._discarded)
        return State(self.answer or "None", *(_bullets(part()) for part in parts))

    def _findings(self) -> Iterator[tuple[str, str, Finding]]:
        for letter, inquiry in self.inquiries.items():
            if inquiry.found:
                yield letter, "is", inquiry.found
            yield from ((letter, "is not" if one.certain else "does not seem to be", one) for one in inquiry.rejected)
        if self.guess:
            yield ROOT, "may be", self.guess

    def _facts(self) -> Iterator[str]:
        for letter, claim, one in self._findings():
            verified = "yes" if one.certain else "partial" if one.tool == "visit" else "no"
            source = f"[Source: {one.tool} | URL: {one.url} | Verified: {verified}]"
            yield f"{letter} {claim} {quoted(one.title)}: {one.grounds}. {source}"

    def _analysis(self) -> Iterator[str]:
        for letter, inquiry in self.inquiries.items():
            if inquiry.found:
                yield f"{letter} is {self.describe(letter)}. By the facts above, that is {quoted(inquiry.found.title)}."
            elif inquiry.failed_query is not None:
                yield f"{letter} could not be identified, since no hit that I opened fits: {inquiry.failed_query}"
        if self.guess_query is not None:
            yield f"To have an answer ready, I looked ahead with: {self.guess_query}"
        if self.root and self.answer and self.puzzle and self.puzzle.tree.attribute:
            yield f"The question asks what X's page gives under {quoted(self.puzzle.tree.attribute)}: {self.answer}."

    def _sources(self) -> Iterator[str]:
        for letter, claim, one in self._findings():
            if one.tool == "search":
                yield f"{one.url}: listed by a search, and not opened."
            else:
                use = {"is": "confirms {}", "may be": "supports the guess at {} in part"}.get(claim, "does not fit {}")
                yield f"{one.url}: opened; {use.format(letter)}."

    def _gaps(self) -> Iterator[str]:
        if self.puzzle is None:
            yield "I could not take the question apart into clues, so nothing has been checked against it."
        yield from (f"{letter} is still unknown. It is {self.describe(letter)}." for letter in self.pending)
        if self.lost:
            yield f"No clue that rests on {listed(self.lost)} has been checked."
        if self.guess:
            yield "The current answer is a guess."

    def _failed(self) -> Iterator[str]:
        for letter, inquiry in self.inquiries.items():
            if inquiry.misses:
                yield f"Before {letter} was found, {counted(inquiry.misses, 'other hit')} had been opened in vain."
            elif inquiry.rejected:
                yield f"For {letter}, I opened {counted(len(inquiry.rejected), 'hit')} in vain; see the facts above."
            elif inquiry.failed_query is not None:
                yield f"The search for {letter} gave nothing to open."

    def _proposals(self) -> Iterator[str]:
        for letter in self.pending[:1]:
            inquiry = self.inquiries[letter]
            yield from (f"Open {quoted(hit.title)}, a candidate for {letter}: {hit.url}" for hit in inquiry.unopened)
            if inquiry.unlisted:
                more = counted(inquiry.unlisted, "more hit")
                yield f"Read page {inquiry.pages_read + 1} of the search for {letter}, which has {more}."
            elif not inquiry.unopened:
                yield f"Search for {letter}."
        if later := self.pending[1:]:
            yield f"Then go on to {listed(later)}{', in that order' if later[1:] else ''}."

    def _discarded(self) -> Iterator[str]:
        for letter, inquiry in self.inquiries.items():
            if doubtful := [quoted(one.title) for one in inquiry.rejected if not one.certain]:
                yield f"For {letter}, I set aside {listed(doubtful)} because I did not see a clue confirmed."
            if inquiry.passed_over:
                yield f"Once {letter} was found, {counted(inquiry.passed_over, 'further hit')} stayed unopened."


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines) or "None"
