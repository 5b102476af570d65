"""What `show` draws of each row, and the HTML page that holds these views with its own styles and code.

The terminal and the page both draw from these records, and neither parses anything. The page may load nothing else.
"""

import base64
import hashlib
from dataclasses import dataclass
from html import escape
from pathlib import Path
from string import Template
from typing import Any, Literal

import msgspec
from msgspec import Struct

from datagen_cards.statistics import Summary

Cell = tuple[int, int]
Pieces = list[list[int | str]]
"""A state, as its board describes."""
Facts = tuple[tuple[str, str], ...]

_FILES = Path(__file__).with_name("viewer")
_STYLES = ("frame.css", "trace.css", "reading.css")
_SCRIPTS = ("dom.js", "board.js", "tree.js", "trace.js", "research.js", "records.js", "app.js")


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


class FaultView(Struct, frozen=True):
    """The first fault of a trace, or the reason why its problem was rejected."""

    line: int | None
    code: str
    message: str


class TraceView(_View, frozen=True, kw_only=True, tag="trace"):
    prompt: str
    board: Grid | Stacks | None
    start: Pieces | None
    steps: list[StepView] = []
    path: list[int] = []
    """The sids from the root to the goal, if the search reached one."""
    plan: tuple[str, ...] | None = None
    wordings: dict[str, TraceText] = {}
    """The trace's text in each format. The row's own format comes first."""
    verdict: str = ""
    flaw: FaultView | None = None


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
    state: list[SectionView]
    facts: Facts


class ResearchView(_View, frozen=True, kw_only=True, tag="research"):
    """The rounds on one question, or any one conversation."""

    question: str
    answer: str | None
    rounds: list[RoundView]


class ClueView(Struct, frozen=True):
    text: str
    evidence: str
    child: int | None


class EntityView(Struct, frozen=True):
    title: str
    clues: list[ClueView]
    """Empty if the question names this article instead of describing it."""


class QuestionView(_View, frozen=True, kw_only=True, tag="question"):
    question: str
    answer: str | None
    evidence: str
    entities: list[EntityView]
    roots: list[int]
    """The places of the entities that are asked about. A comparison has two."""


class RecordView(_View, frozen=True, kw_only=True, tag="record"):
    """An article, or a row of any other shape."""

    texts: Facts


View = TraceView | ResearchView | QuestionView | RecordView


@dataclass(frozen=True)
class ConfigTab:
    """One tab of the viewer, with the rows that it shows of one config. It has `shown` of the config's `rows`."""

    name: str
    rows: int
    shown: int
    groups: dict[str, int]
    """How many of all the rows have each reason or error."""
    views: list[View]


@dataclass(frozen=True)
class ViewerPage:
    """Everything that the page holds. The scripts in `viewer/` receive it as JSON."""

    title: str
    summary: Summary | None
    tabs: list[ConfigTab]

    def html(self) -> str:
        plots = [{"label": item.label, "svg": item.svg} for item in self.summary.distributions] if self.summary else []
        # With no `<` in it, nothing in the data can end the element that holds it.
        data = msgspec.json.encode({"page": self, "plots": plots}).decode().replace("<", "\\u003c")
        script = "\n".join(['"use strict";', *map(_read, _SCRIPTS)])
        style = "\n".join(map(_read, _STYLES))
        policy = f"default-src 'none'; img-src data:; script-src '{_digest(script)}'; style-src '{_digest(style)}'"
        parts = {"title": escape(self.title), "policy": policy, "style": style, "data": data, "script": script}
        return Template(_read("page.html")).substitute(parts)


def _read(name: str) -> str:
    return (_FILES / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
