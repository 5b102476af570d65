"""Rewriting our part of a card without losing what its owner wrote.

Our part lies between two comments, and the second lists a hash of each paragraph that we wrote. Any other paragraph
is the owner's, even inside our part, and keeps its place after the paragraph that it followed.
"""

import hashlib
import re
from collections.abc import Sequence

# A paragraph runs to a blank line, but a code block runs to its closing fence.
_PARAGRAPH = re.compile(r"(?:^(`{3,}+)[^`\n]*\n(?s:.*?)^\1`*[ \t]*$\n?|^[^\n]*\S[^\n]*$\n?)+", re.MULTILINE)
LOCAL = "card"
"""The name of our part in the card of a folder. In a repo's card, each part has its dataset's name."""
_MARK = "<!-- datagen:"


def with_part(text: str, name: str, paragraphs: Sequence[str], draft: str = "") -> str:
    """The card's text with our part `name` replaced or added. The owner's paragraphs in `draft` come along too."""
    ours = [paragraph.replace(_MARK, "<!--  datagen:") for paragraph in paragraphs]
    match = _part(name).search(text)
    before, after = (text[: match.start()], text[match.end() :]) if match else (text, "")
    merged = _with_theirs(ours, match["text"], match["hashes"]) if match else ours
    if drafted := _part(LOCAL).search(draft):
        whole = "\n\n".join([draft[: drafted.start()], drafted["text"], draft[drafted.end() :]])
        merged = _with_theirs(merged, whole, drafted["hashes"], _paragraphs(before + after))
    elif _MARK not in draft:
        merged = _with_theirs(merged, draft, "", _paragraphs(before + after))
    hashes = " ".join(map(_hash, ours))
    part = "\n\n".join([f"{_MARK} begin {name} -->", *merged, f"{_MARK} end {name} {hashes} -->"])
    return "\n\n".join(piece.strip("\n") for piece in (before, part, after) if piece.strip())


def _part(name: str) -> re.Pattern[str]:
    ending = rf"{_MARK} end (?P=name) (?P<hashes>[0-9a-f ]*)-->"
    return re.compile(rf"{_MARK} begin (?P<name>{re.escape(name)}) -->(?P<text>(?:(?!{_MARK}).)*){ending}", re.DOTALL)


def _with_theirs(new: Sequence[str], edited: str, hashes: str, elsewhere: Sequence[str] = ()) -> list[str]:
    merged, at = list(new), 0
    for paragraph in _paragraphs(edited):
        if paragraph in merged:
            at = merged.index(paragraph) + 1
        elif _hash(paragraph) not in hashes.split() and paragraph not in elsewhere:
            merged.insert(at, paragraph)
            at += 1
    return merged


def _paragraphs(text: str) -> list[str]:
    return [match[0].rstrip() for match in _PARAGRAPH.finditer(text)]


def _hash(paragraph: str) -> str:
    # Editors trim and re-wrap lines, which is no edit.
    return hashlib.sha256("".join(paragraph.split()).encode()).hexdigest()[:6]
