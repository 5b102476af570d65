"""`show`: chooses rows of a dataset, and prints them or the summary in the terminal, or writes them as a page."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from datagen.hub.locate import locate
from datagen.runtime.options import at_least, refuse_unused
from datagen.runtime.terminal import log, printable
from datagen_cards.console import print_summary, print_view
from datagen_cards.kinds import DatasetKind, kind_of_columns, kind_of_config
from datagen_cards.reading import is_conversation, research_view
from datagen_cards.rows import Row, RowReader
from datagen_cards.statistics import summarize, summarize_table
from datagen_cards.views import ConfigTab, View, ViewerPage, ViewOptions
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.ownership import check_output, output_file, stamped
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED, Record, with_texts_changed
from datagen_formats.tables import READABLE

PAGE_ROWS = 100


_RUNS = 10
# These configs get no tab beside the explicit traces, which have a switch for the format and labels on their steps.
_FOLDED = ("implicit", "steps", "frontier")


def show(
    source: str | Path | Dataset,
    id: str | None = None,
    *,
    row: int | None = None,
    config: str | None = None,
    split: str | None = None,
    html: str | Path | None = None,
    limit: int = PAGE_ROWS,
    full: bool = False,
    overwrite: bool = False,
) -> None:
    """Print the summary of a dataset or one of its rows, or write either as an HTML page that works offline.

    Args:
        source: A dataset folder or its Hub id, a table file, or one trace in a text file.
        id: Show the row with this id, the article with this title, or the rounds on the question with this id.
        row: Show the row at this position, counted from 0.
        config: Look in this config only.
        split: Look in this split only.
        html: Write the page to this file instead of printing.
        limit: The most rows of each config that the page holds.
        full: Print prompts and tool results whole.
        overwrite: Let the page replace a file that datagen did not write.

    Example:
        datagen.show("data/blocks", row=0)
    """
    at_least(1, limit=limit)
    path, page = locate(source), None if html is None else Path(html).expanduser()
    if id is not None and row is not None:
        raise UsageError("--id and --row each choose a row; give one of them")
    if path.is_file() and (config or split):
        raise UsageError(f"{path} is one file, with no configs or splits; leave out --config and --split")
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"a browser would not open {page} as a page; end its name in .html")
    if page:
        check_output(page, "--html", overwrite)
    elif overwrite:
        raise UsageError("--overwrite is for the page that --html writes; add --html, or leave it out")

    is_one_row = id is not None or row is not None or (path.is_file() and path.suffix.lower() not in READABLE)
    if limit != PAGE_ROWS and (is_one_row or not page):
        refuse_unused("unless --html writes a page of many rows", {"limit": limit})
    if full and (page or not is_one_row):
        refuse_unused("unless one row is printed", {"full": full})

    dataset = Dataset.open(path) if path.is_dir() else None
    if dataset or path.suffix.lower() in READABLE:
        both = page is not None
        chooser = RowChooser.of_dataset(dataset, config, split, both) if dataset else RowChooser.of_table(path, both)
        view = chooser.by_id(id) if id is not None else chooser.by_row(row) if row is not None else None
    else:
        view = _text_view(path, page is not None)

    if view and page:
        _write(ViewerPage(view.id, None, [ConfigTab("row", 1, 1, {}, [view])]), page, overwrite)
    elif view:
        print_view(_as_text(view), full)
    else:
        summary = summarize(dataset) if dataset else summarize_table(path, chooser.configs["rows"])
        if page:
            _write(ViewerPage(summary.title, summary, list(chooser.tabs(limit))), page, overwrite)
        else:
            print_summary(_as_text(summary), printable(str(path if isinstance(source, Dataset) else source)))


def _text_view(path: Path, both_formats: bool) -> View:
    from datagen.lintree.traces.texts import read_trace_file

    prompt, completion = read_trace_file(path)
    return view_of(
        Row(0, None, {"id": path.name, "prompt": prompt, "completion": completion}),
        ViewOptions(both_formats=both_formats),
    )


def _write(page: ViewerPage, path: Path, overwrite: bool) -> None:
    with output_file(path, "--html", overwrite) as partial:
        partial.write_bytes(stamped(_as_text(page).html()))
    for tab in page.tabs:
        if tab.shown < tab.rows:
            log.info("%s: a sample of %s of the %s rows", tab.name, f"{tab.shown:,}", f"{tab.rows:,}")


def _as_text(record: Record) -> Record:
    """The record with every character spelled out that could steer a terminal or reorder a page."""
    return with_texts_changed(record, lambda text: printable(text.replace("\r\n", "\n")))


@dataclass(frozen=True)
class RowChooser:
    """Finds rows in the configs of a dataset, or in a table file. `place` is how an error names the source."""

    place: str
    configs: dict[str, RowReader]
    """The configs to look in, in order."""
    everything: dict[str, RowReader]
    """All the configs, in which a row's labels and a question's dropped rounds are found."""
    kinds: dict[str, DatasetKind]
    """The kind of each config. A table file has none, since its rows may differ."""
    both_formats: bool

    @classmethod
    def of_dataset(cls, dataset: Dataset, config: str | None, split: str | None, both_formats: bool) -> Self:
        names = [config] if config else dataset.configs
        configs = {name: rows for name in names if (rows := RowReader.of(dataset, name, split))}
        if not configs and (config or split):
            have = "; ".join(f"{name} ({', '.join(dataset.splits(name))})" for name in dataset.configs) or "none"
            raise DatagenError(f"{dataset.path} has no rows in {config or '*'}/{split or '*'}; it has {have}")
        everything = {name: RowReader.of(dataset, name) for name in dataset.configs}
        kinds = {name: kind_of_config(dataset.manifest, name) for name in configs}
        return cls(str(dataset.path), configs, everything, kinds, both_formats)

    @classmethod
    def of_table(cls, path: Path, both_formats: bool) -> Self:
        configs = {"rows": RowReader.of_file(path)}
        return cls(str(path), configs, configs, {}, both_formats)

    def by_row(self, position: int) -> View:
        config, rows = next(iter(self.configs.items()), ("", RowReader(())))
        if not 0 <= position < len(rows):
            raise DatagenError(f"{self.place} has {len(rows):,} rows there, counted from 0; use another --row")
        return self._views(config, rows.take([position]))[0]

    def by_id(self, wanted: str) -> View:
        """The first row with this id or title or, for the id of a question, all of its rounds."""
        for config, rows in self.configs.items():
            for position in itertools.chain(rows.find("id", [wanted]), rows.find("title", [wanted])):
                return self._views(config, rows.take([position]))[0]
            if rounds := self._rounds(config, [wanted]):
                return rounds[0]
        raise DatagenError(f"{self.place} has no row with the id {wanted!r}; `show --row 0` opens the first")

    def tabs(self, limit: int) -> Iterator[ConfigTab]:
        """Yield the tabs of the HTML page, each with up to `limit` rows of one config."""
        for config, rows in self.configs.items():
            if config in _FOLDED and "explicit" in self.configs:
                continue
            totals, groups = rows.first_of_each("reason" if config == REJECTED else "error", limit)
            if len(rows) > limit and groups:
                # A rare reason is the one that people look for, so the reasons take turns.
                turns = itertools.chain(*itertools.zip_longest(*groups.values()))
                positions: Sequence[int] = [at for at in turns if at is not None][:limit]
            else:
                positions = rows.spread(limit, _RUNS)
            chosen = rows.take(positions)
            questions = [str(row.values["question_id"]) for row in chosen if row.values.get("question_id") is not None]
            whole = config != REJECTED and len(questions) == len(chosen) and self._rounds(config, questions)
            del totals[""]
            yield ConfigTab(config, len(rows), len(chosen), dict(totals), whole or self._views(config, chosen))

    def _rounds(self, config: str, questions: Sequence[str]) -> list[View]:
        """For each of these question ids, one view of its rounds in this config and among the rejected rows."""
        configs = dict.fromkeys([config, REJECTED])
        sources = [self.everything[name] for name in configs if name in self.everything]
        found = [row for rows in sources for row in rows.take(rows.find("question_id", questions))]
        by_question: dict[str, list[Row]] = {question: [] for question in questions}
        for row in found:
            if is_conversation(row.values):
                by_question[str(row.values["question_id"])].append(row)
        return [research_view(rounds) for rounds in by_question.values() if rounds]

    def _views(self, config: str, rows: Sequence[Row]) -> list[View]:
        labels: dict[Any, dict[str, Any]] = {}
        if config in ("explicit", "implicit") and (steps := self.everything.get("steps")):
            found = steps.find("id", [row.values["id"] for row in rows])
            labels = {(row.values["id"], row.values.get("sample")): row.values for row in steps.take(found)}
        keys = ((row.values["id"], row.values.get("sample")) if labels else None for row in rows)
        options = (ViewOptions(labels.get(key), self.both_formats) for key in keys)
        return [view_of(*pair, self.kinds.get(config)) for pair in zip(rows, options, strict=True)]


def view_of(row: Row, options: ViewOptions, kind: DatasetKind | None = None) -> View:
    """The view that the row's kind gives it. Without a `kind`, it is told from the columns that the row fills."""
    kind = kind or kind_of_columns([name for name, value in row.values.items() if value is not None])
    view: View = resolve_name(kind.view)(row, options)
    return view
