"""Grows a tree from a root: describe an article by its neighbours, then hide those neighbours' names in turn."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from random import Random

from datagen.retrac.questions.branches import Branch, numbered
from datagen.retrac.questions.clues import Clues, fact_passage, telling_words
from datagen.retrac.questions.predicates import needs_reading, says
from datagen.retrac.questions.settings import Shape
from datagen.retrac.questions.solver import CACHED_ARTICLES, Numbers, Solutions, Solver, common
from datagen.retrac.questions.templates import Puzzle, can_quote
from datagen_filters.questions import MAX_WORDS, REACH
from datagen_formats.articles import DISAMBIGUATION
from datagen_formats.questions import Clue, InCategory, InRange, LinksTo, Mentions, Tree

_NO_ENTITY = re.compile(
    r"(?:Lists?|Index|Outline|Timeline|Glossary|Table) of |.*\(disambiguation\)$"
    r"|\d+(?:s|(?:st|nd|rd|th) century)?(?: BCE?)?$"
)
_LINKS_TRIED = 8
_SMALLEST_KIND = 4


@dataclass
class _Description:
    """The clues chosen so far for one article, and the articles that a search for them lists."""

    number: int
    is_root: bool = False
    aim: int = REACH
    """How many candidates its links should leave. More make a harder question, and are harder to rule out."""
    candidates: Numbers | None = None
    """None while that is all of them."""
    clues: list[Clue] = field(default_factory=list)
    children: list[int] = field(default_factory=list)

    @property
    def solutions(self) -> dict[int, list[int]]:
        return {place: [child] for place, child in enumerate(self.children)}

    def narrowed(self, numbers: Numbers) -> Numbers:
        return numbers if self.candidates is None else common(self.candidates, numbers)

    @property
    def in_reach(self) -> bool:
        return self.candidates is not None and len(self.candidates) <= REACH


class Grower:
    """Every hidden node that it makes has one solution. Nothing rests on that: the solver checks each tree afresh."""

    def __init__(self, solver: Solver) -> None:
        self.solver, self._corpus = solver, solver.corpus
        self._hub_links = min(2000, max(100, len(self._corpus) // 40))
        self._disambiguation = frozenset(solver.members(DISAMBIGUATION).tolist())
        self.is_entity = lru_cache(CACHED_ARTICLES)(self._is_entity)
        self._words = lru_cache(CACHED_ARTICLES)(lambda number: telling_words(self._corpus.titles[number]))
        self._clues = lru_cache(CACHED_ARTICLES)(lambda number: Clues(solver.article(number), self._corpus.fictional))

    def _is_entity(self, number: int) -> bool:
        """Lists, disambiguation pages, dates and hubs say next to nothing of the articles that link to them."""
        title = self._corpus.titles[number]
        is_hub = len(self._corpus.backlinks[number]) > self._hub_links
        return can_quote(title) and not (is_hub or number in self._disambiguation or _NO_ENTITY.match(title))

    def grow(self, number: int, shape: Shape, rng: Random) -> Puzzle | None:
        """None if the article cannot be told apart from all others within the shape."""
        used = {number}
        room = min(shape.branching, shape.nodes - 1)
        tries = (self._describe(_Description(number, True, rivals), room, used, rng) for rivals in (REACH, 3, 1))
        if (first := next(filter(None, tries), None)) is None:
            return None
        root = Branch(self._corpus.titles[number])
        named = self._hide(root, first, 0, used)
        asked = self._attribute(first, shape, rng)
        puzzle = Puzzle(Tree(numbered(root), *asked), self._corpus.fictional)
        while named:
            # The root's own links go first, since names beside it are what let one search find it.
            branch, child, depth = named.pop(0 if named[0][2] == 1 else rng.randrange(len(named)))
            room = min(shape.branching, shape.nodes - len(used)) if depth < shape.depth else 0
            description = _Description(child)
            # Most leaves keep their names, which give a reader somewhere to begin.
            if (room or rng.random() < 1 / 4) and self._describe(description, room, used, rng):
                below = self._hide(branch, description, depth, used)
                longer = Puzzle(Tree(numbered(root), *asked), puzzle.of_things)
                if len(longer.text.split()) > MAX_WORDS:
                    break
                if _gives_away(longer):
                    branch.clues, branch.children = [], []
                else:
                    puzzle, named = longer, named + below
        return puzzle

    def _hide(
        self, branch: Branch, description: _Description, depth: int, used: set[int]
    ) -> list[tuple[Branch, int, int]]:
        """Put the description in place of the branch's name. Gives its children, with their numbers and depth."""
        used.update(description.children)
        branch.clues = description.clues
        branch.children = [Branch(self._corpus.titles[child]) for child in description.children]
        return [(child, number, depth + 1) for child, number in zip(branch.children, description.children, strict=True)]

    def _attribute(self, root: _Description, shape: Shape, rng: Random) -> tuple[str, str]:
        told = {clue.field for clue in root.clues if isinstance(clue, LinksTo | InRange)}
        if shape.answers == "attribute" or (shape.answers == "mixed" and rng.random() < 1 / 3):
            facts = [fact for fact in self._clues(root.number).attributes if fact.field not in told]
            for fact in rng.sample(facts, min(1, len(facts))):
                return fact.field, fact_passage(fact)
        return "", ""

    def _describe(self, description: _Description, room: int, used: set[int], rng: Random) -> _Description | None:
        """Add clues that a search can test until the article is within reach, then others until it stands alone."""
        number, is_root = description.number, description.is_root
        kinds = [(clue, self.solver.members(clue.category)) for clue in self._clues(number).categories]
        if kinds := [kind for kind in kinds if len(kind[1]) >= _SMALLEST_KIND or self._corpus.fictional]:
            kind, description.candidates = rng.choice(kinds)
            description.clues.append(kind)
        links = list(islice(self._links(description, used, rng), _LINKS_TRIED)) if room else []
        if is_root and not links:
            return None
        for place in range(min(room, len(links))):
            if place == 0 or is_root or not description.in_reach or rng.random() < 1 / 4:
                self._add_link(description, links)
        if not description.in_reach:
            self._add_phrase(description, rng)
        if not description.in_reach:
            return None
        ranges = self._ranges(description, rng)
        if ranges is None and self._add_phrase(description, rng):
            ranges = self._ranges(description, rng)
        if ranges is None:
            return None
        description.clues += ranges
        return description if len(description.clues) > len(kinds[:1]) else None

    def _links(self, description: _Description, used: set[int], rng: Random) -> Iterator[tuple[int, LinksTo]]:
        clues = self._clues(description.number)
        secret = frozenset().union(*map(self._words, used))
        targets: list[int] = self._corpus.links[description.number].tolist()
        while targets:
            target = targets.pop(int(rng.random() * len(targets)))
            if target in used or not self.is_entity(target) or secret & self._words(target):
                continue
            clue = clues.link_to(self._corpus.titles[target])
            if clue and self._is_discreet(description, clue, {0: [target]}):
                yield target, clue

    def _is_discreet(self, description: _Description, clue: Clue, children: Solutions) -> bool:
        """No clue may single out the root by itself."""
        kind = [clue for clue in description.clues if isinstance(clue, InCategory)]
        return not description.is_root or self.solver.has_rival([*kind, clue], children)

    def _add_link(self, description: _Description, links: list[tuple[int, LinksTo]]) -> None:
        """Take the link that leaves the most to tell apart without passing the aim, or else the nearest to that."""
        left = [description.narrowed(self._corpus.backlinks[target]) for target, _ in links]
        best = max(range(len(left)), key=lambda n: len(left[n]) if len(left[n]) <= description.aim else -len(left[n]))
        target, clue = links.pop(best)
        description.clues.append(LinksTo(len(description.children), clue.field, evidence=clue.evidence))
        description.children.append(target)
        description.candidates = left[best]

    def _add_phrase(self, description: _Description, rng: Random) -> bool:
        # A phrase cannot bring a large part of a large corpus within reach, and it is slow to find that out.
        before = len(self._corpus if description.candidates is None else description.candidates)
        if before > 400 * REACH or any(isinstance(clue, Mentions) for clue in description.clues):
            return False
        phrases = self._clues(description.number).phrases
        for clue in rng.sample(phrases, min(3, len(phrases))):
            left = self.solver.candidates([*description.clues, clue], description.solutions)
            if len(left) < before and len(left) <= REACH and self._is_discreet(description, clue, {}):
                description.clues.append(clue)
                description.candidates = left
                return True
        return False

    def _ranges(self, description: _Description, rng: Random) -> list[InRange] | None:
        """At most two dates or amounts that rule out the other candidates, if there are such."""
        assert description.candidates is not None
        holds, children = self.solver.bears_out, description.solutions
        rivals = [number for number in description.candidates.tolist() if number != description.number]
        for clue in filter(needs_reading, description.clues):
            rivals = [number for number in rivals if holds(number, clue, children)]
        chosen: list[InRange] = []
        options = self._clues(description.number).ranges if rivals else []
        while rivals and len(chosen) < 2 and options:
            tried = rng.sample(options, min(12, len(options)))
            left = [[number for number in rivals if holds(number, clue, children)] for clue in tried]
            ranked = sorted(zip(left, tried, strict=True), key=lambda pair: len(pair[0]))
            useful = (pair for pair in ranked if len(pair[0]) < len(rivals))
            if not (choice := next((pair for pair in useful if self._is_discreet(description, pair[1], {})), None)):
                break
            rivals, best = choice
            chosen.append(best)
            options = [clue for clue in options if clue.field != best.field]
        return None if rivals else chosen


def _gives_away(puzzle: Puzzle) -> bool:
    """A category or a phrase may happen to hold the title of another node."""
    return says(puzzle.text, (puzzle.tree.nodes[index].title for index in puzzle.tree.hidden))
