"""Builds Markdown, escaped so that text from users, pages and models is never read as markup."""

import re
from collections.abc import Iterable, Sequence

_MARKUP = re.compile(r"[\\`*\[\]<>|&$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FIGURE = re.compile(r"[\d,.%()– ]*")


def plain(text: str) -> str:
    """Text on one line, with no markup and no link."""
    return _MARKUP.sub(r"\\\g<0>", _one_line(text))


def prose(text: str) -> str:
    """Like `plain`, but words in backticks stay code."""
    pieces = re.split(r"(`[\w ./=-]+`)", _one_line(text))
    return "".join(piece if index % 2 else _MARKUP.sub(r"\\\g<0>", piece) for index, piece in enumerate(pieces))


def fenced(text: str, language: str = "text") -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n" + _CONTROL.sub("\ufffd", text.strip("\n")) + f"\n{fence}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table. Columns of figures are aligned to the right."""
    figures = [index > 0 and all(is_figure(row[index]) for row in rows) for index in range(len(header))]
    lines = [map(plain, header), ("--:" if right else "---" for right in figures), *(map(prose, row) for row in rows)]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def is_figure(text: str) -> bool:
    return _FIGURE.fullmatch(text) is not None


def _one_line(text: str) -> str:
    return _CONTROL.sub("\ufffd", " ".join(text.split()))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
