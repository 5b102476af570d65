"""`show`: a dataset, or one row of it, in the terminal or as a page."""

import logging
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from datagen.dataset.show.choosing import RowChooser, view_of
from datagen.hub.locate import locate
from datagen.runtime.options import at_least, refuse_unused
from datagen.runtime.terminal import printable
from datagen_cards.console.printing import print_summary, print_view
from datagen_cards.page import ConfigTab, ViewerPage
from datagen_cards.rows import Row
from datagen_cards.summary import summarize, summarize_table
from datagen_cards.views import View, ViewOptions
from datagen_formats.errors import UsageError
from datagen_formats.ownership import check_output, output_file, stamped
from datagen_formats.reader import Dataset
from datagen_formats.tables import READABLE

log = logging.getLogger("datagen")

PAGE_ROWS = 100

Record = TypeVar("Record")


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

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            return printable(value.replace("\r\n", "\n"))
        if isinstance(value, dict):
            return {clean(key): clean(item) for key, item in value.items()}
        return list(map(clean, value)) if isinstance(value, list | tuple) else value

    return msgspec.convert(clean(msgspec.to_builtins(record)), type(record))
