"""What every source of articles gives to `make_corpus`: a way to read them, their licence and their credit.

A licence that is neither stated nor evident is `unknown`, and is never assumed.
"""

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

from datagen.retrac.corpus.addresses import WIKIMEDIA_HOSTS, host_of
from datagen.retrac.corpus.words import one_line
from datagen.runtime.terminal import log
from datagen.runtime.workers import start_workers
from datagen_formats.articles import Article
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.files import atomic
from datagen_formats.manifest import Input

UNKNOWN = "unknown"
CC0 = "cc0-1.0"

_CREATIVE_COMMONS = re.compile(r"creativecommons\.org/licenses/([a-z-]+)/(\d\.\d)")
_TITLES = {
    "gnu free documentation license": "gfdl",
    "attribution-sharealike 4.0": "cc-by-sa-4.0",
    "attribution-sharealike 3.0": "cc-by-sa-3.0",
    "attribution-noncommercial-sharealike 4.0": "cc-by-nc-sa-4.0",
    "attribution-noncommercial 4.0": "cc-by-nc-4.0",
    "attribution 4.0": "cc-by-4.0",
}

Unit = TypeVar("Unit")
Result = TypeVar("Result")

UNIT_CHARS = 2 << 20
MAX_TITLE_CHARS = 255
MAX_TEXT_CHARS = 4_000_000

# A terminal's colour codes, and the control characters that are not white space.
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f]")

Dropped = str
"""The reason why a page or a row is not an article. A source yields it in place of that article."""


@dataclass(frozen=True)
class Terms:
    """The licence of a source, as a Hub licence id, and the sentences that credit its authors."""

    license: str = UNKNOWN
    credits: tuple[str, ...] = ()


def terms_of_site(name: str | None, url: str, *, stated: str = "", version: str = "4.0") -> Terms:
    """The terms of a wiki. `stated` is the name and URL of the licence that the wiki itself gives, if any."""
    host = host_of(url) or ""
    if WIKIMEDIA_HOSTS.fullmatch(host):
        credit = f"Text by the contributors to {host}; the history of each article's page names them."
        return Terms(_license_in(stated) or f"cc-by-sa-{version}", (credit,))
    # Any other host may be a private one, and credits are published.
    return Terms(_license_in(stated) or UNKNOWN, (f"Text by the contributors to the wiki {name}.",) if name else ())


def terms_of_table(path: Path, first_url: str) -> Terms:
    """The terms of the Wikipedia that a table's rows point to, or else of a licence file beside the table."""
    if WIKIMEDIA_HOSTS.fullmatch(host_of(first_url) or ""):
        return terms_of_site(None, first_url)
    for file in sorted((path if path.is_dir() else path.parent).glob("[Ll][Ii][Cc][Ee][Nn][CcSs][Ee]*")):
        # Only licences for text are looked for: any other is likelier to be that of some code in the same folder.
        if file.is_file() and (license := _license_in(file.read_text("utf-8", "replace")[:400])):
            log.warning("Taking the licence %s from %s. It asks for the authors' names: give --credit", license, file)
            return Terms(license, (f"Text by the authors of the articles in {path.resolve().name}.",))
    return Terms()


def _license_in(text: str) -> str | None:
    if found := _CREATIVE_COMMONS.search(text):
        return f"cc-{found[1]}-{found[2]}"
    if "gnu.org/copyleft/fdl" in text:
        return "gfdl"
    return next((license for title, license in _TITLES.items() if title in text.lower()), None)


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
    """The settings, by the names of their flags. In the recorded command, None is left out and a list repeats."""
    seed: int | None = None
    files: tuple[Path, ...] = ()
    inputs: tuple[Input, ...] = ()
    terms: Terms = field(default_factory=Terms)
    site_urls: tuple[str, ...] = ()
    """Addresses on the wiki that is read. Their hosts may be private."""
    size: int | None = None
    """How many pages or rows `read` gives, where that is known."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many `sentences`, `facts` and `table rows` could not be rendered whole, once `read` has finished."""
