"""Where the problems of a run come from: a puzzle's generator, or the user's files and datasets.

These sources, and the one in grown_problems.py, check the options of `make_traces` that concern them, and offer the
same attributes. `wanted` gives the number of problems in each split, and `batches` gives the problems. `options`,
`paths`, `inputs` and `attribution` are recorded in the manifest and on the card.
"""

import hashlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from datagen.hub.locate import input_name, locate
from datagen.lintree.puzzles.files.attribution import UNKNOWN, Attribution, attributions_of
from datagen.lintree.puzzles.files.entry import FileEntry
from datagen.lintree.puzzles.files.levels import read_levels
from datagen.lintree.puzzles.files.pddl import PddlFiles
from datagen.lintree.puzzles.files.scenarios import read_scenarios
from datagen.lintree.puzzles.files.unusable import Unusable, natural_order
from datagen.lintree.puzzles.options import shape_of, spelling_of, stated_options
from datagen.lintree.puzzles.problem import read_problems
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.registry import BUILT_IN, puzzle_named, require_puzzle_of
from datagen.lintree.puzzles.sampling import check_enough_exist
from datagen.lintree.traces.size_ranges import ShapeMix
from datagen.lintree.traces.texts import texts_of
from datagen.runtime.options import read_range
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.lintree.schema import SPLITS
from datagen_formats.manifest import MANIFEST, Input
from datagen_formats.ragged import Ragged
from datagen_formats.reader import Dataset
from datagen_formats.tables import COLUMNAR, read_batches

log = logging.getLogger("datagen")

PAPER_SIZES = {"train": 20_000, "rl": 20_000, "test": 1_000}
MAX_ROWS = 500_000_000
CANDIDATE_BATCH_BYTES = 32 << 20
"""A grounded STRIPS problem can take half a megabyte, so a batch of them is cut to this size."""
_DOMAIN_OF_SUFFIX = {".txt": "sokoban", ".xsb": "sokoban", ".sok": "sokoban", ".scen": "navigation"}


@dataclass(frozen=True)
class CandidateBatch:
    """Problems that are about to be searched. Each may become a row."""

    problems: Ragged
    """The packed problems. The row of an unusable problem is empty."""
    sources: Sequence[str] | None = None
    """Each problem's `FILE:LINE`, or None if the problems are generated."""
    unusable: Mapping[int, Unusable] = field(default_factory=dict)


BatchLoader = Callable[[], CandidateBatch]
"""Returns a batch. A worker calls it, so that problems are sampled in parallel."""


class GeneratedProblems:
    """An endless stream of random problems from a puzzle's generator."""

    paths: Sequence[Path] = ()
    inputs: tuple[Input, ...] = ()
    attribution = Attribution("cc0-1.0", ())

    def __init__(
        self, domain: str | None, counts: dict[str, int | None], sizes: dict[str, Any], split: str | None, seed: int
    ) -> None:
        if domain is None:
            raise UsageError(f"say what to make: --domain {'|'.join(BUILT_IN)}, or --from FILE")
        if split:
            raise UsageError("--split is for problems that come --from files; use --train, --rl and --test")
        self.wanted = checked_counts(
            {name: PAPER_SIZES[name] if rows is None else rows for name, rows in counts.items()}
        )
        self.domain, self.seed, self.shapes = domain, seed, ShapeMix.of(partial(shape_of, puzzle_named(domain)), sizes)
        self.options = {**self.wanted, **stated_options(self.shapes.whole.options)}
        check_enough_exist(self.shapes.whole, self.wanted)

    def batches(self, split: str, start: int, size: int) -> Iterator[BatchLoader]:
        return (partial(self._sample, split, range(first, first + size)) for first in count(start, size))

    def _sample(self, split: str, candidates: range) -> CandidateBatch:
        return CandidateBatch(self.shapes.sample(puzzle_named(self.domain), self.seed, split, candidates))


def checked_counts(wanted: dict[str, int]) -> dict[str, int]:
    for name, rows in wanted.items():
        if not 0 <= rows <= MAX_ROWS:
            raise UsageError(f"--{name} {rows} is out of range; use 0 to {MAX_ROWS:,}")
    if not any(wanted.values()):
        raise UsageError("--train, --rl and --test are all 0; ask for at least one row")
    return wanted


@dataclass
class _SplitProblems:
    """The problems that have been read for one split, in order."""

    problems: list[bytes] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    unusable: dict[int, Unusable] = field(default_factory=dict)

    def add(self, source: str, problem: bytes | Unusable) -> None:
        if isinstance(problem, Unusable):
            self.unusable[len(self.problems)] = problem
        self.problems.append(b"" if isinstance(problem, Unusable) else problem)
        self.sources.append(source)


class FileProblems:
    """The problems of puzzle files, folders of them, trace datasets, and tables with a `prompt` column."""

    def __init__(
        self,
        sources: Sequence[str | Path | Dataset],
        domain: str | None,
        counts: dict[str, int | None],
        sizes: dict[str, Any],
        split: str | None,
        seed: int,
    ) -> None:
        for name, value in (counts | sizes).items():
            if value is not None and name != "boxes":
                raise UsageError(
                    f"{spelling_of(name)} is for generated problems, and --from takes all that it finds; leave it out"
                )
        if split not in (None, *SPLITS):
            raise UsageError(f"there is no split {split!r}; use {', '.join(SPLITS)}")
        if "boxes" in sizes:
            if len(boxes := read_range("boxes", sizes["boxes"])) > 1:
                raise UsageError(
                    "--boxes cuts the levels of a file to one number of boxes; `datagen mix` joins several"
                )
            sizes = sizes | {"boxes": boxes[0]}
        if sizes.get("boxes", 1) < 1:
            raise UsageError(f"--boxes {sizes['boxes']} leaves nothing to push; use 1 or more")
        self.options = sizes | ({"split": split} if split else {})
        self.paths = [locate(source) for source in sources]
        self._domain, self._split, self._boxes, self._seed = domain, split, sizes.get("boxes"), seed
        self._splits: dict[str, _SplitProblems] = {}
        self._attributions: list[Attribution] = []
        self._puzzle_files: list[Path] = []
        self._files = {path: _files_in(path) for path in self.paths}
        self._maps = [file for files in self._files.values() for file in files if file.suffix.lower() == ".map"]
        self._pddl = PddlFiles([file for files in self._files.values() for file in files])
        for path in self.paths:
            before = sum(self.wanted.values())
            self._read(path)
            # A map or a PDDL domain holds no problem, but may serve those of another source.
            is_aid = len(self.paths) > 1 and (path in self._maps or path.suffix.lower() == ".pddl")
            if before == sum(self.wanted.values()) and not (is_aid and (self.wanted or path != self.paths[-1])):
                raise DatagenError(
                    f"{path} holds no {self._domain + ' ' if self._domain else ''}problem; give UTF-8 Sokoban levels, "
                    "PDDL problems, Moving AI scenarios with their map, or a trace dataset"
                )
        if sizes and self.domain != "sokoban":
            raise UsageError(f"--boxes is not an option of {self.domain}; leave it out")
        if unusable := [(source, why) for source, why in self.read_as_given() if isinstance(why, Unusable)]:
            more = f", nor can {len(unusable) - 1:,} more" * (len(unusable) > 1)
            log.warning("%s cannot be used%s: %s", unusable[0][0], more, unusable[0][1].detail)

    @property
    def domain(self) -> str:
        if not self._domain:
            raise DatagenError(f"no prompt in {self.paths[0]} names a known domain on a 'Domain:' line")
        return self._domain

    @property
    def wanted(self) -> dict[str, int]:
        return {split: len(in_split.problems) for split, in_split in self._splits.items()}

    @property
    def inputs(self) -> tuple[Input, ...]:
        """A hash of the problems as they were read, so that a change to a map or inside a folder is noticed too."""
        digest = hashlib.sha256()
        for split, in_split in self._splits.items():
            digest.update(repr((split, in_split.sources, in_split.unusable)).encode() + b"".join(in_split.problems))
        return (Input(", ".join(map(input_name, self.paths)), digest.hexdigest()),)

    @property
    def attribution(self) -> Attribution:
        """The credits of all inputs, and their licence if they agree on one. CC0 agrees with any other licence."""
        every = self._attributions + attributions_of(self._puzzle_files)
        licenses = {attribution.license for attribution in every} - {"cc0-1.0"} or {"cc0-1.0"}
        credits = dict.fromkeys(credit for attribution in every for credit in attribution.credits)
        return Attribution(licenses.pop() if len(licenses) == 1 else UNKNOWN, tuple(credits))

    def batches(self, split: str, start: int, size: int) -> Iterator[BatchLoader]:
        in_split = self._splits[split]
        size = max(1, min(size, CANDIDATE_BATCH_BYTES // max(1, *map(len, in_split.problems))))
        for first in range(start, len(in_split.problems), size):
            rows = slice(first, first + size)
            unusable = {row: in_split.unusable[first + row] for row in range(size) if first + row in in_split.unusable}
            yield partial(CandidateBatch, Ragged.of(in_split.problems[rows]), in_split.sources[rows], unusable)

    def read_as_given(self) -> Iterator[tuple[str, bytes | Unusable]]:
        """Yield the source of each problem, with the packed problem or the reason why it is unusable."""
        for in_split in self._splits.values():
            for row, (source, problem) in enumerate(zip(in_split.sources, in_split.problems, strict=True)):
                yield source, in_split.unusable.get(row, problem)

    def _read(self, path: Path) -> None:
        """Read one source. A map that is given alone stands for the scenarios beside it that name it."""
        if (path / MANIFEST).exists():
            require_puzzle_of(dataset := Dataset.open(path))
            self._attributions.append(Attribution(dataset.manifest.recipe.license, dataset.manifest.recipe.credits))
            for shard in dataset.shards():
                self._read_prompts(dataset.file(shard), self._split or shard.split)
        elif path.suffix.lower() in (*COLUMNAR, ".jsonl"):
            self._attributions.append(Attribution(UNKNOWN, ()))
            self._read_prompts(path, self._split or "train")
        elif path.is_dir():
            self._read_folder(path)
        elif path not in self._maps:
            self._read_puzzles(path, path.name)
        elif len(self.paths) == 1:
            for file in sorted(path.parent.iterdir(), key=natural_order):
                if file.suffix.lower() == ".scen" and path.name.lower().encode() in file.read_bytes().lower():
                    self._read_puzzles(file, file.name)

    def _read_folder(self, folder: Path) -> None:
        others = []
        for file in self._files[folder]:
            domain = self._domain_of(file)
            if domain and self._domain in (None, domain):
                self._read_puzzles(file, file.relative_to(folder).as_posix())
            elif domain and file.suffix.lower() != ".txt":
                others.append(file.name)
        if others:
            notice = "reading %s problems only, so not %s or %d more files; --domain chooses another puzzle"
            log.warning(notice, self._domain, others[0], len(others) - 1)

    def _domain_of(self, file: Path) -> str | None:
        """Tell which puzzle a file is meant for. Blocks World is STRIPS too, so it is read as that in a STRIPS run."""
        if file.suffix.lower() != ".pddl":
            return _DOMAIN_OF_SUFFIX.get(file.suffix.lower())
        puzzle = self._pddl.puzzle_of(file)
        return "strips" if puzzle and self._domain == "strips" else puzzle

    def _read_puzzles(self, file: Path, name: str) -> None:
        domain = self._domain or self._domain_of(file) or "sokoban"
        readers: dict[str, Callable[[Path], Iterator[FileEntry]]] = {
            "sokoban": partial(read_levels, boxes=self._boxes, seed=self._seed),
            "blocks": partial(self._pddl.read, puzzle="blocks"),
            "strips": partial(self._pddl.read, puzzle="strips"),
            "navigation": partial(read_scenarios, known_maps=self._maps),
        }
        if entries := list(readers[domain](file)) if domain in readers else []:
            self._domain = domain
            self._puzzle_files.append(file)
        for entry in entries:
            problem = entry.problem if isinstance(entry.problem, Unusable) else entry.problem.packed
            self._splits.setdefault(self._split or "train", _SplitProblems()).add(f"{name}:{entry.line}", problem)

    def _read_prompts(self, file: Path, split: str) -> None:
        if self._boxes:
            raise UsageError(f"--boxes cuts level files only, and {file} holds prompts; leave it out")
        in_split, first = self._splits.setdefault(split, _SplitProblems()), 0
        for batch in read_batches(file, ["prompt", "source"]):
            if "prompt" not in batch.schema.names:
                raise DatagenError(f"{file} has no prompt column; give a trace dataset")
            puzzles, problems = read_problems(Ragged.of_arrow(texts_of(batch["prompt"])))
            sources = batch["source"].to_pylist() if "source" in batch.schema.names else [None] * batch.num_rows
            for row, (puzzle, source) in enumerate(zip(puzzles, sources, strict=True)):
                in_split.add(
                    str(source or f"{file.name}:{first + row}"), self._check_domain(puzzle, problems.row(row).tobytes())
                )
            first += batch.num_rows

    def _check_domain(self, puzzle: Puzzle | None, problem: bytes) -> bytes | Unusable:
        """Return the problem if it belongs to this run's puzzle. Without --domain, the first problem sets it."""
        if puzzle is None or not problem:
            return Unusable("its prompt is no problem of a known domain")
        self._domain = self._domain or puzzle.name
        return problem if puzzle.name == self._domain else Unusable(f"it is a {puzzle.name} problem", "other_domain")


def _files_in(path: Path) -> list[Path]:
    files = (file for file in path.rglob("*") if file.is_file() and not file.name.startswith("."))
    return sorted(files, key=natural_order) if path.is_dir() else [path]
