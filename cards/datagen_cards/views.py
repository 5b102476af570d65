"""What the terminal and the HTML page show of one row. Both draw from these records, and neither parses anything."""

from typing import Any, Literal

from msgspec import Struct

Cell = tuple[int, int]
Pieces = list[list[int | str]]
"""A state, as its board describes."""
Facts = tuple[tuple[str, str], ...]


class _View(Struct, frozen=True, kw_only=True, tag_field="kind"):
    id: str
    note: str = ""
    """One line for a list of rows."""
    group: str = ""
    """What rows are browsed by: the reason for a reject, or the error of a trace."""
    facts: Facts = ()


class ViewOptions(Struct, frozen=True):
    """What a view function is given beside its row."""

    step_labels: dict[str, Any] | None = None
    """The row of the `steps` config that belongs to a trace."""
    both_formats: bool = False
    """Whether a trace is also to be converted to its other format, which only the HTML page can switch to."""


class Grid(Struct, frozen=True, tag="grid"):
    """A state on it is a list of cells: the one who moves, then the boxes."""

    rows: int
    columns: int
    walls: list[Cell]
    targets: list[Cell]


class Stacks(Struct, frozen=True, tag="stacks"):
    """A state is a list of stacks, each from the bottom up."""

    goal: list[list[str]] | None
    """None for a partial goal."""
    supports: dict[str, str]
    """What the goal wants under each block that it names."""


class Step(Struct, frozen=True, omit_defaults=True):
    sid: int
    parent: int | None
    action: str | None
    state: str
    pieces: Pieces | None
    blocked: tuple[str, ...] = ()
    label: Literal["", "closer", "no closer", "dead end"] = ""
    distance: int | None = None
    faulty: bool = False


class Wording(Struct, frozen=True):
    """A trace in one format."""

    lines: list[str]
    starts: list[int]
    """For each step, the number of its line, from 1."""


class Flaw(Struct, frozen=True):
    line: int | None
    code: str
    message: str


class TraceView(_View, frozen=True, kw_only=True, tag="trace"):
    prompt: str
    board: Grid | Stacks | None
    start: Pieces | None
    steps: list[Step] = []
    path: list[int] = []
    """The sids from the root to the goal, if the search reached one."""
    plan: tuple[str, ...] | None = None
    wordings: dict[str, Wording] = {}
    """By format; the row's own comes first."""
    verdict: str = ""
    flaw: Flaw | None = None


class Turn(Struct, frozen=True, omit_defaults=True):
    role: str
    content: str
    reasoning: str = ""
    calls: Facts = ()
    """Each call's name and arguments."""


class Section(Struct, frozen=True):
    heading: str
    lines: list[tuple[Literal["same", "added", "removed"], str]]
    """Against the state that the round began with."""


class Round(Struct, frozen=True):
    number: int | None
    turns: list[Turn]
    answer: str | None
    correct: bool | None
    reason: str | None
    state: list[Section]
    facts: Facts


class ResearchView(_View, frozen=True, kw_only=True, tag="research"):
    """The rounds on one question, or any one conversation."""

    question: str
    answer: str | None
    rounds: list[Round]


class ClueView(Struct, frozen=True):
    text: str
    evidence: str
    child: int | None


class Entity(Struct, frozen=True):
    title: str
    clues: list[ClueView]
    """None at all if the question names it."""


class QuestionView(_View, frozen=True, kw_only=True, tag="question"):
    question: str
    answer: str | None
    evidence: str
    entities: list[Entity]


class RecordView(_View, frozen=True, kw_only=True, tag="record"):
    """An article, or a row of any other shape."""

    texts: Facts


View = TraceView | ResearchView | QuestionView | RecordView
