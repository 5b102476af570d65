"""`validate`: is this dataset, table or trace sound?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datagen.dataset.validate.findings import Checked, Finding
from datagen.dataset.validate.folder import check_folder
from datagen.dataset.validate.samples import check_conversations, check_samples
from datagen.hub.locate import locate
from datagen.runtime.options import at_least, refuse_unused
from datagen.runtime.terminal import progress
from datagen.runtime.workers import start_workers
from datagen_formats.errors import DatagenError
from datagen_formats.questions import QUESTIONS
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED
from datagen_formats.tables import READABLE, read_rows
from datagen_formats.text_tables import jsonl_lines

if TYPE_CHECKING:
    from datagen.retrac.corpus.corpus import Corpus

_STRUCTURE_ONLY = "There is no prompt, so only the structure was checked: no step or plan was replayed."
_ROWS_ALONE = "Each row was checked alone, so duplicates were not looked for."
_UNCHECKED_COLUMNS = {
    "optimal_length": "The values of optimal_length were not computed again.",
    "correct": "The labels in the correct column were not computed again.",
}


@dataclass
class Report:
    rows: int = 0
    """In every config that was checked row by row."""
    valid: int = 0
    errors: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was not checked, and why."""

    @property
    def ok(self) -> bool:
        return not self.errors

    def add(self, results: Iterable[Checked], total: int | None = None) -> int:
        """Count these rows in, and give the number of traces that they held."""
        traces = 0
        with progress("validating", total) as advance:
            for checked in results:
                self.rows += checked.rows
                self.valid += checked.rows - len({error.row for error in checked.errors} - {None})
                self.errors += checked.errors
                self.note(*checked.notes)
                traces += checked.traces
                advance(checked.rows)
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
    """Check a dataset folder, a table of traces or of conversations, or one trace in a text file.

    With the `corpus` that they were made from, questions have their uniqueness computed again.
    """
    at_least(1, max_expansions=max_expansions)
    path, report = locate(source), Report()
    dataset = Dataset.open(path) if path.is_dir() else None
    if not (dataset and QUESTIONS in dataset.configs):
        refuse_unused(f"for {path}, which is no folder of questions", {"corpus": corpus})
    if dataset and dataset.kind in ("corpus", "questions"):
        refuse_unused(f"for {path}, which holds no traces", {"max_expansions": max_expansions})
    if dataset:
        traces = _validate_folder(dataset, report, corpus, max_expansions, workers)
    elif path.suffix.lower() in READABLE:
        traces = _validate_table(path, report, max_expansions, workers)
    else:
        from datagen.dataset.validate.traces import check_trace_file

        checked, has_prompt = check_trace_file(path, max_expansions)
        traces = report.add([checked])
        report.notes += [] if has_prompt else [_STRUCTURE_ONLY]
    # Only the rows can tell whether conversations hold traces.
    if report.ok and not traces:
        refuse_unused(f"for {path}, which holds no traces", {"max_expansions": max_expansions})
    return report


class _TableRows:
    """A table's rows. A line of JSONL that cannot be read is an empty row, and its error is kept."""

    def __init__(self, path: Path, columns: Sequence[str] | None = None) -> None:
        self._path, self._columns = path, columns
        self.broken: dict[int, str] = {}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        is_jsonl = self._path.suffix.lower() in (".jsonl", ".ndjson")
        for number, row in enumerate(jsonl_lines(self._path) if is_jsonl else read_rows(self._path, self._columns)):
            if isinstance(row, DatagenError):
                self.broken[number] = str(row)
            yield {} if isinstance(row, DatagenError) else row


def _validate_table(path: Path, report: Report, max_expansions: int | None, workers: int | None) -> int:
    """Give the number of traces that were read."""
    head = _TableRows(path)
    columns = {name for row in islice(filter(None, head), 100) for name in row}
    read = ["prompt", "completion"] if "completion" in columns else ["messages", "tools"]
    rows = _TableRows(path, read)
    if "completion" in columns:
        from datagen.dataset.validate.traces import check_table

        with start_workers(workers) as pool:
            traces = report.add(check_table(path, rows, "prompt" in columns, max_expansions, pool))
        report.notes += [] if "prompt" in columns else [_STRUCTURE_ONLY]
    elif "messages" in columns:
        traces = report.add(check_conversations(rows, max_expansions))
    elif head.broken and not columns:
        raise DatagenError(head.broken[min(head.broken)])
    else:
        found = f"the columns {', '.join(sorted(columns))}" if columns else "no rows"
        raise DatagenError(f"{path} has {found}; it needs prompt and completion, or messages")

    # The empty row that stood for a broken line has failed its check, for the wrong reason.
    errors = [error for error in report.errors if error.row not in rows.broken]
    errors += (Finding(number, None, "bad_row", message) for number, message in rows.broken.items())
    report.errors = sorted(errors, key=lambda error: error.row or 0)
    others = ", ".join(sorted(columns - {*read}))
    report.notes.append(_ROWS_ALONE + (f" These columns were not checked: {others}." if others else ""))
    return traces


def _validate_folder(
    dataset: Dataset,
    report: Report,
    corpus: "str | Path | Dataset | Corpus | None",
    max_expansions: int | None,
    workers: int | None,
) -> int:
    """Give the number of traces that were read."""
    traces = 0
    with start_workers(workers) as pool:
        report.errors += check_folder(dataset, pool)
        if report.errors:
            report.notes.append("The rows were not checked, since the folder is not as it was written.")
            return traces
        for config in dataset.configs:
            columns = {column.name for column in dataset.manifest.configs[config]}
            if config != REJECTED and {"prompt", "completion"} <= columns:
                from datagen.dataset.validate.traces import check_config

                results = check_config(dataset, config, max_expansions, pool)
            elif config != REJECTED and "messages" in columns:
                results = check_samples(dataset, config, max_expansions, workers)
            elif config == QUESTIONS and {"question", "tree"} <= columns:
                from datagen.dataset.validate.questions import check_questions
                from datagen.retrac.corpus.opening import open_corpus

                results = check_questions(dataset, open_corpus(corpus) if corpus else None, workers)
                report.note(*_unchecked_in_questions(dataset, bool(corpus)))
            else:
                report.note(f"Of {config}, only the hashes, counts and schema were checked.")
                continue
            total = sum(dataset.splits(config).values())
            traces += report.add(map(partial(Checked.within, config=config), results), total)
            report.note(*(note for name, note in _UNCHECKED_COLUMNS.items() if name in columns))
    return traces


def _unchecked_in_questions(dataset: Dataset, has_corpus: bool) -> Iterator[str]:
    from datagen.retrac.questions.attempts import TEMPLATES

    kinds = {(bool(row["tree"]), row.get("writer")) for row in dataset.rows(QUESTIONS, None, ["tree", "writer"])}
    if not has_corpus and any(has_tree for has_tree, _ in kinds):
        yield "Give --corpus to have the answers' uniqueness computed again."
    if any(not has_tree for has_tree, _ in kinds):
        yield "Some questions have no tree, so their answers were not checked."
    if any(has_tree and writer != TEMPLATES for has_tree, writer in kinds):
        yield "A model worded some questions, and it was not checked that their words say what their trees do."
