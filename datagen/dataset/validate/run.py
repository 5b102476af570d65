"""`validate`: is this dataset, table or trace sound?"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from datagen.dataset.validate.findings import Checked, Finding
from datagen.dataset.validate.folder import check_folder
from datagen.dataset.validate.samples import check_conversations, check_samples
from datagen.hub.locate import locate
from datagen.runtime.options import at_least
from datagen.runtime.terminal import progress
from datagen.runtime.workers import start_workers
from datagen_formats.errors import DatagenError
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED
from datagen_formats.tables import READABLE, read_rows

if TYPE_CHECKING:
    from datagen.retrac.corpus.corpus import Corpus

_STRUCTURE_ONLY = "There is no prompt, so only the structure was checked: no step or plan was replayed."


@dataclass
class Report:
    rows: int = 0
    """In every config that was checked row by row."""
    valid: int = 0
    errors: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What could not be checked, and why."""

    @property
    def ok(self) -> bool:
        return not self.errors

    def add(self, results: Iterable[Checked], total: int | None = None) -> None:
        with progress("validating", total) as advance:
            for checked in results:
                self.rows += checked.rows
                self.valid += checked.rows - len({error.row for error in checked.errors} - {None})
                self.errors += checked.errors
                advance(checked.rows)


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
    if path.is_dir():
        _validate_folder(Dataset.open(path), report, corpus, max_expansions, workers)
    elif path.suffix.lower() in READABLE:
        _validate_table(path, report, max_expansions, workers)
    else:
        from datagen.dataset.validate.traces import check_trace_file

        checked, has_prompt = check_trace_file(path, max_expansions)
        report.add([checked])
        report.notes += [] if has_prompt else [_STRUCTURE_ONLY]
    return report


def _validate_table(path: Path, report: Report, max_expansions: int | None, workers: int | None) -> None:
    columns = {name for row in islice(read_rows(path), 100) for name in row}
    if "completion" in columns:
        from datagen.dataset.validate.traces import check_table

        with start_workers(workers) as pool:
            report.add(check_table(path, "prompt" in columns, max_expansions, pool))
        report.notes += [] if "prompt" in columns else [_STRUCTURE_ONLY]
    elif "messages" in columns:
        report.add(check_conversations(read_rows(path, ["messages", "tools"])))
    else:
        found = f"the columns {', '.join(sorted(columns))}" if columns else "no rows"
        raise DatagenError(f"{path} has {found}; it needs prompt and completion, or messages")


def _validate_folder(
    dataset: Dataset,
    report: Report,
    corpus: "str | Path | Dataset | Corpus | None",
    max_expansions: int | None,
    workers: int | None,
) -> None:
    with start_workers(workers) as pool:
        report.errors += check_folder(dataset, pool)
        if report.errors:
            report.notes.append("The rows were not checked, since the folder is not as it was written.")
            return
        for config in (config for config in dataset.configs if config != REJECTED):
            columns = {column.name for column in dataset.manifest.configs[config]}
            if {"prompt", "completion"} <= columns:
                from datagen.dataset.validate.traces import check_config

                results = check_config(dataset, config, max_expansions, pool)
            elif "messages" in columns:
                results = check_samples(dataset, config, workers)
            elif config == "questions" and {"question", "tree"} <= columns:
                from datagen.dataset.validate.questions import check_questions
                from datagen.retrac.corpus.opening import open_corpus

                results = check_questions(dataset, open_corpus(corpus) if corpus else None, workers)
                report.notes += [] if corpus else ["Give --corpus to have the answers' uniqueness computed again."]
            else:
                report.notes.append(f"Of {config}, only the hashes, counts and schema were checked.")
                continue
            report.add(map(partial(Checked.within, config=config), results), sum(dataset.splits(config).values()))
