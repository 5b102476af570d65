"""The HTML page, which holds the views of its rows with its own styles and code. It may load nothing else."""

import base64
import hashlib
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from string import Template

import msgspec

from datagen_cards.statistics import Summary
from datagen_cards.views import ListedRow, View

_FILES = Path(__file__).with_name("viewer")
_STYLES = ("frame.css", "list.css", "trace.css", "boards.css", "reading.css", "question.css")
# Each script may use what those before it define.
_SCRIPTS = (
    *("dom.js", "zoom.js", "pictures.js", "boards.js", "tree.js", "lines.js", "trace.js", "question.js"),
    *("research.js", "records.js", "address.js", "filters.js", "list.js", "keyboard.js", "app.js"),
)


@dataclass(frozen=True)
class ListEntry:
    """One item in the list of a tab. It stands for one row or, in research, for all the rounds on a question."""

    view: View
    rows: list[ListedRow]


@dataclass(frozen=True)
class ConfigTab:
    """One tab of the viewer. Its `entries` may be a sample, but its other fields describe all the config's rows."""

    name: str
    rows: int
    entries: list[ListEntry]
    filters: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each label, the number of rows that have each value."""
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For each number, its least and its greatest value."""
    checked: str = ""
    """A sentence that says how the rows were checked for this page."""

    @property
    def shown(self) -> int:
        return sum(len(entry.rows) for entry in self.entries)


@dataclass(frozen=True)
class ViewerPage:
    """Everything that the page holds. The scripts in `viewer/` receive it as JSON."""

    title: str
    summary: Summary | None
    tabs: list[ConfigTab]
    command: str = ""
    """The `datagen show` command for this dataset, which the page offers for a row that it does not hold."""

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
