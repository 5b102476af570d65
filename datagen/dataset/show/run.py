"""`show`: chooses rows of a dataset, and prints them or the summary in the terminal, or writes them as a page."""

import shlex
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from datagen.dataset.show.chooser import RowChooser, SurveyedRows, view_of
from datagen.hub.locate import locate
from datagen.runtime.options import arguments_for, at_least, refuse_unused
from datagen.runtime.terminal import log, printable
from datagen_cards.console import print_summary, print_view
from datagen_cards.page import ConfigTab, ListEntry, ViewerPage
from datagen_cards.provenance import plugins_of
from datagen_cards.rows import Row
from datagen_cards.statistics import Summary, summarize, summarize_table
from datagen_cards.views import ClueCounts, ListedRow, View, ViewOptions
from datagen_formats.errors import UsageError
from datagen_formats.ownership import check_output, output_file, stamped
from datagen_formats.questions import Tree
from datagen_formats.reader import Dataset
from datagen_formats.schemas import Record, with_texts_changed
from datagen_formats.tables import READABLE

if TYPE_CHECKING:
    from datagen.retrac.corpus.corpus import Corpus

PAGE_ROWS = 100


def show(
    source: str | Path | Dataset,
    id: str | None = None,
    *,
    row: int | None = None,
    config: str | None = None,
    split: str | None = None,
    html: str | Path | None = None,
    limit: int = PAGE_ROWS,
    corpus: "str | Path | Dataset | Corpus | None" = None,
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
        limit: The most rows of each config that the page holds. Of research, it is the most questions.
        corpus: The corpus that questions were made from, to count the answers that remain without each clue. The
            fictional encyclopedia, and a corpus in a folder beside the dataset, are found without it.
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
    if not (is_one_row or page):
        refuse_unused("unless a row or a page is shown", {"corpus": corpus})

    dataset = Dataset.open(path) if path.is_dir() else None
    options = ViewOptions(both_formats=page is not None, count_remaining=_clue_counter(dataset, corpus))
    chooser = RowChooser.of_dataset(dataset, config, split, options) if dataset else None
    chooser = chooser or (RowChooser.of_table(path, options) if path.suffix.lower() in READABLE else None)
    if not chooser or not any("question" in each.kind.columns or each.are_rounds for each in chooser.checkers.values()):
        refuse_unused(f"for {path}, which holds no questions", {"corpus": corpus})

    typed = str(path if isinstance(source, Dataset) else source)
    if not chooser:
        _show_view(_text_view(path, options), page, full, overwrite)
    elif id is not None or row is not None:
        _show_view(chooser.by_row(row or 0) if id is None else chooser.by_id(id), page, full, overwrite)
    elif page:
        _write(_whole_page(chooser, path, limit, _command(typed, dataset, config, split)), page, overwrite)
    else:
        summary = summarize(dataset) if dataset else _table_summary(path, *chooser.surveys(limit))
        print_summary(_as_text(summary), printable(typed))


def _clue_counter(
    dataset: Dataset | None, corpus: "str | Path | Dataset | Corpus | None"
) -> Callable[[Tree], ClueCounts]:
    """The code for corpora takes a while to import, so that waits until a question is shown."""

    @cache
    def counter() -> Callable[[Tree], ClueCounts]:
        from datagen.dataset.show.remaining import ClueCounter

        return ClueCounter(dataset, corpus)

    # A question may be on two tabs of a page.
    return cache(lambda tree: counter()(tree))


def _text_view(path: Path, options: ViewOptions) -> View:
    from datagen.lintree.traces.texts import read_trace_file

    prompt, completion = read_trace_file(path)
    return view_of(Row(0, None, {"id": path.name, "prompt": prompt, "completion": completion}), options)


def _show_view(view: View, page: Path | None, full: bool, overwrite: bool) -> None:
    if page:
        tab = ConfigTab("row", 1, [ListEntry(view, [ListedRow(view.id)])])
        _write(ViewerPage(view.id, None, [tab]), page, overwrite)
    else:
        print_view(_as_text(view), full)


def _whole_page(chooser: RowChooser, path: Path, limit: int, command: str) -> ViewerPage:
    surveys = list(chooser.surveys(limit))
    summary = summarize(chooser.dataset) if chooser.dataset else _table_summary(path, *surveys)
    return ViewerPage(summary.title, summary, list(map(chooser.tab, surveys)), command)


def _table_summary(path: Path, table: SurveyedRows) -> Summary:
    return summarize_table(path, table.rows, table.checker.sentence(table.survey), table.survey.tables())


def _command(source: str, dataset: Dataset | None, config: str | None, split: str | None) -> str:
    """The command that opens the same rows again. The page may be passed on, so it does not name the home folder."""
    if Path(source).is_relative_to(Path.home()):
        source = str("~" / Path(source).relative_to(Path.home()))
    plugins = sorted(set(plugins_of(dataset.manifest).values())) if dataset else []
    flags = arguments_for({"config": config, "split": split, "plugin": plugins})
    return shlex.join(["datagen", "show", source, *flags])


def _write(page: ViewerPage, path: Path, overwrite: bool) -> None:
    with output_file(path, "--html", overwrite) as partial:
        partial.write_bytes(stamped(_as_text(page).html()))
    for tab in page.tabs:
        if tab.shown < tab.rows:
            log.info("%s: a sample of %s of the %s rows", tab.name, f"{tab.shown:,}", f"{tab.rows:,}")


def _as_text(record: Record) -> Record:
    """The record with every character spelled out that could steer a terminal or reorder a page."""
    return with_texts_changed(record, lambda text: printable(text.replace("\r\n", "\n")))
