"""What the readers of puzzle files share: the record that they yield, and the reading of a file's lines."""

import re
from dataclasses import dataclass
from pathlib import Path

from datagen.lintree.puzzles.problem import Problem
from datagen_formats.errors import DatagenError

MAX_FILE_BYTES = 100 << 20


@dataclass(frozen=True)
class Unusable:
    """Why a problem in a file cannot be used. Both fields become columns of the `rejected` config."""

    detail: str
    reason: str = "malformed"


@dataclass(frozen=True)
class FileEntry:
    """A problem from a file, or the reason that it is unusable, with the line on which it starts."""

    line: int
    problem: Problem | Unusable


def too_large(found: str, limit: str) -> Unusable:
    return Unusable(f"it has {found}, and the limit is {limit}", "too_large")


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DatagenError(f"{path} is over {MAX_FILE_BYTES >> 20} MB; split it into smaller files")
    return path.read_text(encoding="utf-8-sig", errors="replace").split("\n")


def natural_order(name: object) -> list[tuple[int, str]]:
    """Return a sort key by which `b2` comes before `b10`."""
    return [(len(piece) if piece.isdigit() else 0, piece) for piece in re.split(r"([0-9]+)", str(name))]
