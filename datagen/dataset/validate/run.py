"""`validate`: check a dataset folder, a table file or one trace, with the checker that its kind has.

A folder must first hold what its manifest says: the shards' hashes, schemas and numbers of rows.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from datagen.dataset.validate.findings import Checked, CheckOptions, Finding, TableFile
from datagen.hub.locate import locate
from datagen.runtime.options import at_least, refuse_unused
from datagen.runtime.terminal import progress
from datagen.runtime.workers import start_workers
from datagen_cards.kinds import kind_of_columns, kind_of_config
from datagen_formats.errors import DatagenError
from datagen_formats.lintree.schema import FORMATS
from datagen_formats.manifest import Shard
from datagen_formats.questions import QUESTIONS
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import SHARD_NAME
from datagen_formats.tables import READABLE, block_lengths, read_schema

if TYPE_CHECKING:
    from datagen.retrac.corpus.corpus import Corpus

_ROWS_ALONE = "Each row was checked alone, so duplicates were not looked for."
_UNCHECKED_COLUMNS = {
    "optimal_length": "The values of optimal_length were not computed again.",
    "correct": "The labels in the correct column were not computed again.",
}

FILES_ONLY = "Of {}, only the hashes, counts and schema were checked."


@dataclass
class Report:
    """What `validate` found. `ok` is true if there is no error."""

    rows: int = 0
    """The number of rows that were checked one by one, over all the configs."""
    valid: int = 0
    errors: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was not checked, and why."""

    @property
    def ok(self) -> bool:
        return not self.errors

    def add(self, results: Iterable[Checked], config: str | None = None, total: int | None = None) -> int:
        """Count in the results for one config or file, and return the number of traces that its rows held."""
        rows, traces, errors = 0, 0, list[Finding]()
        with progress("validating", total) as advance:
            for checked in results:
                rows, traces = rows + checked.rows, traces + checked.traces
                errors += (replace(error, config=config) for error in checked.errors)
                self.note(*checked.notes)
                advance(checked.rows)
        self.rows += rows
        self.valid += rows - len({error.row for error in errors} - {None})
        self.errors += sorted(errors, key=lambda error: error.row or 0)
        return traces

    def note(self, *notes: str) -> None:
        self.notes += (note for note in notes if note not in self.notes)


def validate(
    source: str | Path | Dataset,
    *,
    corpus: "str | Path | Dataset | Corpus | None" = None,
    max_expansions: int | None = None,
    workers: int | None = None,
) -> Report:
    """Check every row of a dataset, and report each fault with its place.

    Args:
        source: A dataset folder or its Hub id, a table file of traces or conversations, or one trace in a text file.
        corpus: The corpus that questions were made from. With it, the uniqueness of each answer is computed again.
        max_expansions: A trace with more expansions than this is an error.
        workers: The number of cores to use; by default, all of them.

    Example:
        report = datagen.validate("data/blocks")
        print(report.valid, "of", report.rows, "rows are sound")
    """
    at_least(1, max_expansions=max_expansions)
    path, report, options = locate(source), Report(), CheckOptions(corpus, max_expansions, workers)
    dataset = Dataset.open(path) if path.is_dir() else None
    kinds = [kind_of_config(dataset.manifest, config) for config in dataset.configs] if dataset else []
    used_options = {name for kind in kinds for name in kind.check_options} if dataset else {"max_expansions"}
    if "corpus" not in used_options:
        refuse_unused(f"for {path}, which is no folder of questions", {"corpus": corpus})
    if "max_expansions" not in used_options:
        refuse_unused(f"for {path}, which holds no traces", {"max_expansions": max_expansions})
    if dataset:
        traces = _validate_folder(dataset, report, options)
    elif path.suffix.lower() in READABLE:
        traces = _validate_table(TableFile(path), report, options)
    else:
        from datagen.dataset.validate.traces import check_trace_file

        traces = report.add([check_trace_file(path, options)])
    # Only the rows can tell whether conversations hold traces.
    if report.ok and not traces:
        refuse_unused(f"for {path}, which holds no traces", {"max_expansions": max_expansions})
    return report


def _validate_table(table: TableFile, report: Report, options: CheckOptions) -> int:
    """Check a table file as the kind that its columns suggest, and return the number of traces that it held."""
    table.columns.update(name for row in islice(filter(None, table.rows()), 100) for name in row)
    kind = kind_of_columns(table.columns)
    if table.unreadable and not table.columns:
        raise DatagenError(table.unreadable[min(table.unreadable)])
    if not kind.file_checker:
        found = f"the columns {', '.join(sorted(table.columns))}" if table.columns else "no rows"
        raise DatagenError(f"{table.path} has {found}; it needs prompt and completion, or messages")
    traces = report.add(resolve_name(kind.file_checker)(table, options))

    # The empty row that stood for an unreadable line has failed its check, but for the wrong reason.
    errors = [error for error in report.errors if error.row not in table.unreadable]
    errors += (Finding(number, None, "bad_row", message) for number, message in table.unreadable.items())
    report.errors = sorted(errors, key=lambda error: error.row or 0)
    others = ", ".join(sorted(table.columns - {*kind.columns, *kind.optional_columns}))
    report.note(_ROWS_ALONE + (f" These columns were not checked: {others}." if others else ""))
    return traces


def _validate_folder(dataset: Dataset, report: Report, options: CheckOptions) -> int:
    """Check the files and then the rows of each config, and return the number of traces that they held."""
    report.errors += check_folder(dataset, options.workers)
    if report.errors:
        report.note("The rows were not checked, since the folder is not as it was written.")
        return 0
    traces = 0
    for config in dataset.configs:
        checker = kind_of_config(dataset.manifest, config).checker
        if checker and config != REJECTED:
            results = resolve_name(checker)(dataset, config, options)
            traces += report.add(results, config, sum(dataset.splits(config).values()))
            report.note(*(note for name, note in _UNCHECKED_COLUMNS.items() if name in dataset.column_types(config)))
        else:
            report.note(FILES_ONLY.format(config))
    return traces


def check_question_config(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[Checked]:
    """Check the questions that datagen made or stored, and say what could not be checked in them."""
    from datagen.dataset.validate.questions import check_questions
    from datagen.retrac.corpus.opening import open_corpus
    from datagen.retrac.questions.attempts import TEMPLATES

    if config != QUESTIONS:
        refuse_unused(f"for {dataset.path}, which is no folder of questions", {"corpus": options.corpus})
        yield Checked(0, [], [FILES_ONLY.format(config)])
        return
    yield from check_questions(dataset, open_corpus(options.corpus) if options.corpus else None, options.workers)
    found = {(bool(row["tree"]), row.get("writer")) for row in dataset.rows(QUESTIONS, None, ["tree", "writer"])}
    writers_of_trees = {writer for has_tree, writer in found if has_tree}
    notes = {
        "Give --corpus to have the answers' uniqueness computed again.": writers_of_trees and not options.corpus,
        "Some questions have no tree, so their answers were not checked.": not all(has_tree for has_tree, _ in found),
        "A model worded some questions, and it was not checked that their words say what their trees do.": (
            writers_of_trees - {TEMPLATES}
        ),
    }
    yield Checked(0, [], [note for note, applies in notes.items() if applies])


def check_folder(dataset: Dataset, workers: int | None) -> Iterator[Finding]:
    manifest = dataset.manifest
    with start_workers(workers) as pool:
        yield from filter(None, pool.map(partial(_check_shard, dataset), manifest.shards))

    listed = {shard.path for shard in manifest.shards}
    for config in manifest.configs:
        for path in sorted((dataset.path / config).glob("*")):
            # The user's other files may lie here, but a pattern such as `train-*` would read this one as a shard.
            if re.fullmatch(SHARD_NAME, path.name) and f"{config}/{path.name}" not in listed:
                message = f"{path} is named like a shard but is not in the manifest; rename or move it"
                yield Finding(None, None, "stray_shard", message, config)

    counts, dropped = manifest.counts, sum(manifest.counts.dropped.values())
    if counts.read != counts.kept + dropped:
        yield Finding(None, None, "wrong_counts", f"expected read = {counts.kept + dropped}, found {counts.read}")
    for config in manifest.configs:
        if missing := set(kind_of_config(manifest, config).columns) - dataset.column_types(config).keys():
            yield Finding(None, None, "wrong_schema", f"expected the columns {sorted(missing)} too", config)
        rows = sum(dataset.splits(config).values())
        is_kept = config == dataset.default_config or (config in FORMATS and rows > 0)
        if (is_kept and rows != counts.kept) or (config == REJECTED and rows > dropped):
            expected = counts.kept if is_kept else f"at most {dropped}"
            yield Finding(None, None, "wrong_counts", f"expected {expected} rows, found {rows}", config)


def check_index(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[Checked]:
    """Check the files of a corpus's search index. The articles themselves make no claim that could be checked."""
    from datagen.retrac.corpus.index_folders import damaged_index_files

    messages = (
        f"{file} is damaged; delete {index}, and it will be built again" for file, index in damaged_index_files(dataset)
    )
    yield Checked(0, [Finding(None, None, "damaged_index", text) for text in messages], [FILES_ONLY.format(config)])


def _check_shard(dataset: Dataset, shard: Shard) -> Finding | None:
    path, found = dataset.path / shard.path, partial(Finding, None, None, config=shard.config)
    if damage := shard.damage(dataset.path):
        return found(
            "damaged_shard", f"{path} {damage}; to remake it, repeat the command, of the form: {dataset.command}"
        )
    try:
        schema, rows = read_schema(path), sum(block_lengths(path))
    except DatagenError as error:
        return found("damaged_shard", str(error))
    declared = [(column.name, column.type) for column in dataset.manifest.configs.get(shard.config, ())]
    # Parquet gives a list's items another name than Arrow does.
    actual = [(field.name, str(field.type).replace("<element:", "<item:")) for field in schema]
    if actual != [(name, kind.replace("<element:", "<item:")) for name, kind in declared]:
        expected, surplus = (
            [column for column in one if column not in other] for one, other in ((declared, actual), (actual, declared))
        )
        return found("wrong_schema", f"expected {expected or declared} in {path}, found {surplus or actual}")
    return found("wrong_counts", f"expected {shard.rows} rows in {path}, found {rows}") if rows != shard.rows else None
