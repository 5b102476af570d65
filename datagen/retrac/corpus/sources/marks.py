"""Control characters, which no page may hold, that mark places in the text between the steps of cleaning."""

import re

LINK_START, LINK_LABEL, LINK_END = "\x01", "\x02", "\x03"
"""A link is its start, the number of its target, the label mark, its words and its end."""
HEADING = "\x04"
"""Opens a heading, once for each level."""
LINE_BREAK = "\x05"
GAP = "\x06"
"""Stands for words that could not be rendered. The sentence or fact around it is left out."""
BOX = "\x07"
"""An unknown template of several lines. It is a side box where it opens a line of prose, and a gap elsewhere."""
SUPERSCRIPT, SUBSCRIPT, SCRIPT_END = "\x0e", "\x0f", "\x10"
FRACTION = "\x11"
"""Opens a fraction, which needs a space if a whole number comes before it."""
NEXT_ITEM = "\x12"
"""Separates the items of a list that a template makes."""
PRONUNCIATION = "\x13"
AS_OF_TODAY = "\x14"
"""An age or a price restated for the day of reading. Like a conversion, it is dropped with the brackets around it.

Outside brackets it is a gap.
"""

CONTROL = re.compile("[\x00-\x08\x0b-\x1f]")
_MARK = re.compile("[\x01-\x07\x0e-\x14](?:(?<=\x01)\\d*)?")


def unmarked(text: str) -> str:
    return _MARK.sub("", text)


def has_words(text: str) -> bool:
    return any(map(str.isalnum, unmarked(text)))


def superscript(text: str) -> str:
    return f"{SUPERSCRIPT}{text}{SCRIPT_END}"


def subscript(text: str) -> str:
    return f"{SUBSCRIPT}{text}{SCRIPT_END}"
