"""Rewrites the generated part of a card without losing what the card's owner wrote.

The generated part lies between two HTML comments, and the second lists a hash of each generated paragraph. Any other
paragraph is the owner's, even inside that part, and keeps its place after the paragraph that it followed.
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
    """Return the card's `text` with the generated part `name` replaced by `paragraphs`, or added at the end.

    In a push, `draft` is the text of the local card, and the paragraphs that the owner added to it are carried over.
    """
    ours = [paragraph.replace(_MARK, "<!--  datagen:") for paragraph in paragraphs]
    match = _part(name).search(text)
    before, after = (text[: match.start()], text[match.end() :]) if match else (text, "")
    merged = _with_owners_paragraphs(ours, match["text"], match["hashes"]) if match else ours
    if drafted := _part(LOCAL).search(draft):
        whole = "\n\n".join([draft[: drafted.start()], drafted["text"], draft[drafted.end() :]])
        merged = _with_owners_paragraphs(merged, whole, drafted["hashes"], _paragraphs(before + after))
    elif _MARK not in draft:
        merged = _with_owners_paragraphs(merged, draft, "", _paragraphs(before + after))
    hashes = " ".join(map(_hash, ours))
    part = "\n\n".join([f"{_MARK} begin {name} -->", *merged, f"{_MARK} end {name} {hashes} -->"])
    return "\n\n".join(piece.strip("\n") for piece in (before, part, after) if piece.strip())


def _part(name: str) -> re.Pattern[str]:
    ending = rf"{_MARK} end (?P=name) (?P<hashes>[0-9a-f ]*)-->"
    return re.compile(rf"{_MARK} begin (?P<name>{re.escape(name)}) -->(?P<text>(?:(?!{_MARK}).)*){ending}", re.DOTALL)


def _with_owners_paragraphs(new: Sequence[str], edited: str, hashes: str, elsewhere: Sequence[str] = ()) -> list[str]:
    """Insert into `new` the paragraphs of `edited` that were not generated (`hashes`) and do not stand `elsewhere`."""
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
