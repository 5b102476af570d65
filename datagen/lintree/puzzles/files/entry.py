"""What the readers of puzzle files share: the record that they yield, and the reading of a file's lines."""

from dataclasses import dataclass
from pathlib import Path

from datagen.lintree.puzzles.files.unusable import Unusable
from datagen.lintree.puzzles.problem import Problem
from datagen_formats.errors import DatagenError

MAX_FILE_BYTES = 100 << 20


@dataclass(frozen=True)
class FileEntry:
    """A problem from a file, or the reason that it is unusable, with the line on which it starts."""

    line: int
    problem: Problem | Unusable


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DatagenError(f"{path} is over {MAX_FILE_BYTES >> 20} MB; split it into smaller files")
    return path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
