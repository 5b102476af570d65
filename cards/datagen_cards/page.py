"""The viewer: one HTML file that holds its data, styles and code, and may load nothing else."""

import base64
import hashlib
from dataclasses import dataclass
from html import escape
from pathlib import Path
from string import Template

import msgspec

from datagen_cards.summary import Summary
from datagen_cards.views import View

_FILES = Path(__file__).with_name("viewer")
_STYLES = ("frame.css", "trace.css", "reading.css")
_SCRIPTS = ("dom.js", "board.js", "tree.js", "trace.js", "research.js", "records.js", "app.js")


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
