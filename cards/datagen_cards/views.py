"""What `show` draws of each row. The terminal and the page both draw from these records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct

from datagen_formats.questions import Tree

Cell = tuple[int, int]
Pieces = list[list[int | str]]
"""A state, as its board describes."""
Facts = tuple[tuple[str, str], ...]


class FaultView(Struct, frozen=True):
    """The first fault of a row, or the reason why its problem was rejected."""

    line: int | None
    code: str
    message: str
    parts: tuple[str, ...] = ()
    """If only some words of the line are wrong: the text before them, those words, and the text after them."""
    plan_states: tuple[str, ...] = ()
    """For a wrong plan, the states that it passes through until it goes wrong."""


class _View(Struct, frozen=True, kw_only=True, tag_field="kind"):
    id: str
    note: str = ""
    """One line for a list of rows."""
    group: str = ""
    """The reason for a reject, or the code of a fault."""
    facts: Facts = ()
    flaw: FaultView | None = None


class ListedRow(Struct, frozen=True):
    """What the page's list filters and sorts one row by."""

    id: str
    labels: dict[str, str] = {}
    numbers: dict[str, float] = {}


class Remaining(Struct, frozen=True):
    """What a question would still allow if one of its clues were left out."""

    candidates: int
    """The entities that fit the other clues of the same node."""
    more_candidates: bool
    """Whether counting stopped early, so that the number before is a lower bound."""
    answers: int
    """The different answers to the whole question that those entities lead to."""
    more_answers: bool


ClueCounts = Mapping[tuple[int, int], Remaining]
"""What remains without each clue, by the place of its node in the tree and its own place in the node."""


@dataclass(frozen=True)
class ViewOptions:
    """What a view function is given beside its row."""

    step_labels: dict[str, Any] | None = None
    """The row of the `steps` config that belongs to a trace."""
    both_formats: bool = False
    """Whether a trace is also to be converted to its other format, which only the HTML page can switch to."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The settings that the dataset was made with, which hold the limits that a row may have missed."""
    count_remaining: Callable[[Tree], ClueCounts] = lambda tree: {}
    """Asks a question's corpus about its clues. It gives nothing if the corpus is not at hand."""


class Grid(Struct, frozen=True, tag="grid"):
    """The board of Navigation or Sokoban. A state on it is a list of cells: the player's, then those of the boxes."""

    rows: int
    columns: int
    walls: list[Cell]
    targets: list[Cell]


class Stacks(Struct, frozen=True, tag="stacks"):
    """The board of Blocks World. A state on it is a list of stacks, each from the bottom up."""

    goal: list[list[str]] | None
    """None for a partial goal."""
    supports: dict[str, str]
    """What the goal wants under each block that it names."""


class Numbers(Struct, frozen=True, tag="numbers"):
    """The board of Countdown. A state on it is one list, of the numbers that are left."""

    target: str


class Atoms(Struct, frozen=True, tag="atoms"):
    """The board of a STRIPS problem. A state on it is one list, of the atoms that are true."""

    goal: list[str]
    """The atoms that must be true and, after `!`, those that must not."""
    facts: list[str]
    """The atoms that are true in every state."""


Board = Grid | Stacks | Numbers | Atoms


class StepView(Struct, frozen=True, omit_defaults=True):
    """One node of a search. Its `sid` is its number, and the root has 0."""

    sid: int
    parent: int | None
    action: str | None
    state: str
    pieces: Pieces | None
    blocked: tuple[str, ...] = ()
    label: Literal["", "closer", "no closer", "dead end"] = ""
    distance: int | None = None
    faulty: bool = False


class TraceText(Struct, frozen=True):
    """A trace in one format."""

    lines: list[str]
    starts: list[int]
    """For each step, the number of its line, from 1."""


class TraceView(_View, frozen=True, kw_only=True, tag="trace"):
    prompt: str
    board: Board | None
    """None for a user's own puzzle, whose states are shown as their text."""
    start: Pieces | None
    steps: list[StepView] = []
    path: list[int] = []
    """The sids from the root to the goal, if the search reached one."""
    plan: tuple[str, ...] | None = None
    plan_steps: list[StepView] = []
    """The `plan_states` of a wrong plan, as the board draws them."""
    wordings: dict[str, TraceText] = {}
    """The trace's text in each format. The row's own format comes first."""
    verdict: str = ""
    is_solved: bool = False
    """Whether the rules of the puzzle bear out the whole row, and its plan reaches the goal."""


class TurnView(Struct, frozen=True, omit_defaults=True):
    role: str
    content: str
    reasoning: str = ""
    calls: Facts = ()
    """Each call's name and arguments."""


class SectionView(Struct, frozen=True):
    """One section of a research state."""

    heading: str
    lines: list[tuple[Literal["same", "added", "removed"], str]]
    """Each line, marked by comparison with the state that the round began with."""


class RoundView(Struct, frozen=True):
    number: int | None
    turns: list[TurnView]
    answer: str | None
    correct: bool | None
    reason: str | None
    why: str
    """The reason for dropping the round, in words. It is empty for a round that was kept."""
    state: list[SectionView]
    facts: Facts


class ClueView(Struct, frozen=True):
    text: str
    """A verb phrase, with `{}` where the child stands."""
    evidence: str
    page: str
    """The title of the article that the evidence is from."""
    child: int | None
    remaining: Remaining | None


class EntityView(Struct, frozen=True):
    title: str
    noun: str
    clues: list[ClueView]
    """Empty if the question names this article instead of describing it."""


class GivenAnswer(Struct, frozen=True):
    """An answer that some of the runs on a question gave."""

    text: str
    runs: int
    correct: bool | None


class QuestionView(_View, frozen=True, kw_only=True, tag="question"):
    question: str
    answer: str | None
    evidence: str
    entities: list[EntityView]
    roots: list[int]
    """The places of the entities that are asked about. A comparison has two."""
    passes: int | None = None
    """The number of runs that answered rightly, for a question with a pass rate."""
    given_answers: list[GivenAnswer] = []


class ResearchView(_View, frozen=True, kw_only=True, tag="research"):
    """The rounds on one question, or any one conversation."""

    question: str
    answer: str | None
    rounds: list[RoundView]
    asked: QuestionView | None = None
    """The question with its clues, if the dataset holds them."""


class RecordView(_View, frozen=True, kw_only=True, tag="record"):
    """An article, or a row of any other shape."""

    texts: Facts


View = TraceView | ResearchView | QuestionView | RecordView
