"""Which questions stay: those with one answer, which the tools can reach and no shortcut can."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Protocol

from datagen_filters.runner import Reason, Rule
from datagen_formats.answers import answer_in
from datagen_formats.questions import InCategory, InRange, LinksTo, Question, Tree

MAX_WORDS = 120
REACH = 25
"""The most hits, five pages of them, that the search for a hidden node may give."""
NEAR_DUPLICATE = 0.6


class Worded(Protocol):
    """A question and its tree."""

    @property
    def question(self) -> Question: ...
    @property
    def tree(self) -> Tree: ...
    def says(self, names: Iterable[str]) -> bool: ...


class Measured(Worded, Protocol):
    """The same, with what a corpus shows of it. Each figure costs something, so rules ask only for their own."""

    @property
    def root_names(self) -> Sequence[str]: ...
    @property
    def solutions(self) -> Sequence[str]: ...
    @property
    def unreached(self) -> Sequence[str]: ...
    @property
    def one_clue_matches(self) -> int: ...
    @property
    def root_is_top_hit(self) -> bool: ...


def too_long(row: Worded) -> Reason | None:
    return "too_long" if len(row.question.question.split()) > MAX_WORDS else None


def placeholder_answer(row: Worded) -> Reason | None:
    """An infobox may say "N/A", and a round that rightly answered so would be taken to have given up."""
    return "placeholder_answer" if answer_in(row.question.answer or "") is None else None


def answer_in_text(row: Worded) -> Reason | None:
    return "answer_in_text" if row.says(row.question.answers) else None


def names_hidden_node(row: Worded) -> Reason | None:
    return "names_hidden_node" if row.says(row.tree.nodes[index].title for index in row.tree.hidden) else None


def names_root(row: Measured) -> Reason | None:
    return "names_hidden_node" if row.says(row.root_names) else None


def not_unique(row: Measured) -> Reason | None:
    return "not_unique" if list(row.solutions) != [row.tree.nodes[0].title] else None


def one_clue_enough(row: Measured) -> Reason | None:
    return "one_clue_enough" if row.one_clue_matches < 2 else None


def out_of_reach(row: Measured) -> Reason | None:
    return "out_of_reach" if row.unreached else None


def found_by_one_search(row: Measured) -> Reason | None:
    return "found_by_one_search" if row.root_is_top_hit else None


TEXT_RULES: tuple[Rule[Worded], ...] = (too_long, placeholder_answer, answer_in_text, names_hidden_node)
CORPUS_RULES: tuple[Rule[Measured], ...] = (names_root, not_unique, one_clue_enough, out_of_reach, found_by_one_search)
WORDING_RULES: tuple[Rule[Measured], ...] = (*TEXT_RULES, names_root, found_by_one_search)
"""Those whose verdict can change when a question is reworded."""


class Variety:
    """Remembers the questions that it has let pass, so it comes last among the rules."""

    def __init__(self, per_root: int) -> None:
        self._per_root = per_root
        self._passed: defaultdict[str | None, list[tuple[int, ...]]] = defaultdict(list)

    def __call__(self, question: Question) -> Reason | None:
        earlier, clues = self._passed[question.root], _fingerprint(question)
        if len(earlier) >= self._per_root:
            return "root_is_full"
        if any(len(clues.intersection(other)) >= NEAR_DUPLICATE * len(clues.union(other)) for other in earlier):
            return "near_duplicate"
        earlier.append(tuple(clues))
        return None

    def remember(self, question: Question) -> None:
        """Count a question that an earlier run let pass."""
        self._passed[question.root].append(tuple(_fingerprint(question)))


def _fingerprint(question: Question) -> set[int]:
    """What the tree says of which article, whatever the wording. Categories follow from the rest, and are left out."""
    tree, said = question.tree, []
    assert tree is not None
    for node in tree.nodes:
        for clue in node.clues:
            if isinstance(clue, LinksTo):
                said.append(f"{node.title} > {tree.nodes[clue.child].title}")
            elif isinstance(clue, InRange):
                said.append(f"{node.title} # {clue.field or clue.low}")
            elif not isinstance(clue, InCategory):
                said.append(f"{node.title} ~ {clue.phrase}")
    return {zlib.crc32(line.encode()) for line in said}
