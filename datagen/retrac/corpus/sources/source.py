"""What every source of articles gives to `make_corpus`."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import pyarrow as pa

from datagen.retrac.corpus.sources.licensing import Terms
from datagen.retrac.corpus.words import one_line
from datagen.runtime.workers import start_workers
from datagen_formats.articles import Article
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.files import atomic
from datagen_formats.manifest import Input

Unit = TypeVar("Unit")
Result = TypeVar("Result")

UNIT_CHARS = 2 << 20
MAX_TITLE_CHARS = 255
MAX_TEXT_CHARS = 4_000_000

# A terminal's colour codes, and the control characters that are not white space.
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f]")

Dropped = str
"""In place of an article: the reason why a page or row is not one."""


def clean_name(text: str) -> str:
    """A title or category on one line and without a bar, as MediaWiki's names are and as the tools' lists need."""
    return unicodedata.normalize("NFC", one_line(_CONTROLS.sub("", text))).replace("|", "/")


@dataclass(frozen=True)
class WorkFolder:
    """Holds the work that an interrupted run should not repeat. It is deleted once the shards are written."""

    path: Path
    workers: int | None

    def map(
        self, function: Callable[[Unit], Result], units: Iterable[Unit], kind: type[Result]
    ) -> Iterator["SavedResult[Result]"]:
        """Apply `function` to each unit on all cores, in order. A result that an earlier run saved here is reused."""
        jobs = ((unit, SavedResult(self.path / f"{number:06}.zst", kind)) for number, unit in enumerate(units))
        first = list(itertools.islice(jobs, 2))
        # One unit is not worth starting processes for.
        with start_workers(self.workers if len(first) > 1 else 1, processes=True) as workers:
            yield from workers.map(partial(_compute, function), itertools.chain(first, jobs))


@dataclass(frozen=True)
class SavedResult(Generic[Result]):
    """The result of one unit of work, in a compressed file."""

    path: Path
    kind: type[Result]

    def save(self, result: Result) -> None:
        with atomic(self.path) as scratch, pa.output_stream(scratch, compression="zstd") as file:
            file.write(msgspec.msgpack.encode(result))

    def load(self) -> Result:
        with pa.input_stream(self.path, compression="zstd") as file:
            return msgspec.msgpack.decode(file.read(), type=self.kind)


def _compute(function: Callable[[Unit], Result], job: tuple[Unit, SavedResult[Result]]) -> SavedResult[Result]:
    unit, saved = job
    if not saved.path.exists():
        saved.save(function(unit))
    return saved


def in_units(items: Iterable[Unit], chars: Callable[[Unit], int]) -> Iterator[list[Unit]]:
    return chunks_by_weight(items, lambda item: 100 + chars(item), UNIT_CHARS)


@dataclass(frozen=True, kw_only=True)
class ArticleSource:
    """How to read the articles of a source, and what the recipe says about it."""

    read: Callable[[WorkFolder], Iterable[Article | Dropped]]
    name: str
    """What follows `datagen corpus` in the command that reads it."""
    settings: dict[str, Any] = field(default_factory=dict)
    """By the name of their flag. None is left out, and a list repeats its flag."""
    seed: int | None = None
    files: tuple[Path, ...] = ()
    inputs: tuple[Input, ...] = ()
    terms: Terms = field(default_factory=Terms)
    site_urls: tuple[str, ...] = ()
    """Addresses on the wiki that is read. Their hosts may be private."""
    size: int | None = None
    """How many pages or rows `read` gives, where that is known."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many `sentences` and `facts` could not be rendered whole. It is complete once `read` has finished."""
