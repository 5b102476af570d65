"""The research state that one round hands to the next, and the tags that hold a question, a state or an answer."""

import re
from typing import Literal, Self
from urllib.parse import unquote

from msgspec import Struct, structs

StateKind = Literal["base", "full"]

HEADINGS = (
    "Current Answer",
    "Facts & Evidence Collected",
    "Analysis & Conclusions",
    "Source Inventory & Verification Status",
    "Uncertainties, Limitations, Gaps",
    "Failed attempts",
    "Uncompleted proposals",
    "Discarded possibilities",
)
SECTIONS: dict[str, int] = {"base": 5, "full": 8}


def _heading_pattern(title: str) -> str:
    """The title's words in order, with any punctuation between them. Those after the second may be left out."""
    first, second, *rest = re.findall(r"\w+", title)
    gap = r"(?:[ ,&/]|\band\b){1,7}"
    return f"{first}{gap}{second}" + "".join(f"(?:{gap}{word})?" for word in rest)


_TITLES = "|".join(f"({_heading_pattern(title)})" for title in HEADINGS)
_HEADING = re.compile(
    rf"^[ \t#*_]{{0,12}}(?:\(?\d\\?[.):][ \t*_]{{0,6}})?(?:{_TITLES})(?: \([^()\n]*\))?"
    r"[ \t*_#]{0,12}(?:(?::|(?<= )[-–—])(?:\*\*|__)?|\r?$)",
    re.IGNORECASE | re.MULTILINE,
)
_URL = re.compile(r"https?://[^\s<>\"|\[\]`]+")


class State(Struct, frozen=True):
    """The text under each heading, in the order of `HEADINGS`; None where the heading is absent."""

    answer: str | None = None
    facts: str | None = None
    analysis: str | None = None
    sources: str | None = None
    gaps: str | None = None
    failed: str | None = None
    proposals: str | None = None
    discarded: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a state, whether its headings are plain, Markdown or bold. Any text is accepted."""
        text = tagged(text, "state") or text
        found: dict[int, re.Match[str]] = {}
        for match in _HEADING.finditer(text):
            found.setdefault((match.lastindex or 1) - 1, match)
        ends = [*(match.start() for match in found.values()), len(text)][1:]
        bodies = {number: text[match.end() : end] for (number, match), end in zip(found.items(), ends, strict=False)}
        return cls(*(bodies[number].strip() if number in bodies else None for number in range(len(HEADINGS))))

    @property
    def sections(self) -> tuple[str | None, ...]:
        return structs.astuple(self)

    def render(self) -> str:
        present = ((number, body) for number, body in enumerate(self.sections) if body is not None)
        return "\n\n".join(f"{number}) {HEADINGS[number]}\n{body}" for number, body in present)

    def is_complete(self, kind: StateKind) -> bool:
        return None not in self.sections[: SECTIONS[kind]]


def tagged(text: str, tag: str) -> str | None:
    """What stands in the last `<tag>...</tag>` of the text."""
    inside, closed, _ = text.rpartition(f"</{tag}>")
    _, opened, inside = inside.rpartition(f"<{tag}>")
    return inside.strip() if opened and closed else None


def urls_in(text: str) -> set[str]:
    """The URLs in a text, each in one spelling and without the punctuation around it."""
    return {_plain_url(url) for url in set(_URL.findall(text))}


def _plain_url(url: str) -> str:
    # Titles end in `)` and `.` too, so both ends of a comparison lose them alike.
    return unquote(url.partition("#")[0].replace("\\_", "_")).rstrip(".,;:!?*_')/").replace(" ", "_")
