"""Finds the licence and the credits of puzzle files, for the dataset's card."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from datagen.lintree.puzzles.files.entry import read_lines

UNKNOWN = "unknown"
_LICENSES = {"Apache License": "apache-2.0", "MIT License": "mit", "CC0 1.0": "cc0-1.0"}
_BOXOBAN_LEVELS = re.compile(r"(; [0-9]+\n#{10}\n(#.{8}#\n){8}#{10}\n\s*){20}")


@dataclass(frozen=True)
class Attribution:
    license: str
    credits: tuple[str, ...]


def attributions_of(files: Sequence[Path]) -> list[Attribution]:
    """Return the licence and the credits of each file.

    A known collection is recognised by the file's first lines. For any other file they come from its `Author:` and
    `Copyright:` lines, and from a licence file in its folder or the one above.
    """
    near = {folder: _attribution_near(folder.resolve()) for folder in {file.parent for file in files}}
    return [_attribution_of_file(file, near[file.parent]) for file in files]


def _attribution_of_file(file: Path, near: Attribution) -> Attribution:
    head = "\n".join(read_lines(file)[:300]) + "\n"
    if _BOXOBAN_LEVELS.match(head):
        return Attribution("apache-2.0", ("The levels are from Boxoban, by Guez et al. at DeepMind (2018).",))
    if file.suffix.lower() == ".scen":
        return Attribution(
            UNKNOWN, ("The maps and scenarios are in the format of N. Sturtevant's Moving AI benchmarks.",)
        )
    return Attribution(near.license, _credits(head) + near.credits)


def _attribution_near(folder: Path) -> Attribution:
    # The licence at the top of a code repository need not cover puzzles that were copied into it.
    places = [place for place in (folder, folder.parent) if not (place / "pyproject.toml").exists()]
    found = [file for place in places for file in sorted(place.glob("LICEN[CS]E*")) if file.is_file()]
    head = "\n".join(read_lines(found[0])[:10]) if found else ""
    return Attribution(next((name for title, name in _LICENSES.items() if title in head), UNKNOWN), _credits(head))


def _credits(text: str) -> tuple[str, ...]:
    authors = re.findall(r"(?im)^[; \t]*(?:author:|copyright:?) +(\S.{0,100})$", text)
    return tuple(f"Problems: copyright {author.strip()}." for author in authors)
