"""Questions from a dataset folder, or from a table that a user brings. They are taken as they are given."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from datagen.hub.locate import locate
from datagen.retrac.grading.gold import GoldColumns, column_key, texts_in
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.questions import QUESTIONS, Question
from datagen_formats.reader import Dataset
from datagen_formats.schemas import storable_text
from datagen_formats.tables import read_rows

# The names that public question sets give these columns, the likeliest first.
QUESTION_COLUMNS = ("question", "problem", "query", "prompt", "questions")
_COLUMNS = {
    "question": QUESTION_COLUMNS,
    "id": ("id", "question_id", "_id"),
    "root": ("root",),
}


def read_questions(
    source: str | Path | Dataset, *, answer_column: str | None = None, warn: bool = False
) -> Iterator[Question]:
    """Read each question of a folder or a table, and give it an id of its own.

    Args:
        source: A folder that `datagen questions` made, a Hub id, or a table file.
        answer_column: The table's column of gold answers, if it has none of the usual names.
        warn: Log a warning that names the other columns, if some rows have no gold answer.

    Example:
        for question in datagen.read_questions("data/questions"):
            print(question.question, question.answers)
    """
    path = locate(source)
    if not path.is_dir():
        return _from_table(path, answer_column, warn)
    if answer_column:
        raise UsageError(f"--answer-column is for a table, and {path} is a dataset folder; drop it")
    return _from_folder(path)


def question_in(row: dict[str, Any]) -> Question:
    """Read the text and the gold answers of the question in one row of a table."""
    return _as_typed(_with_usual_names(row), GoldColumns("the table", None), "it")


def _from_folder(path: Path) -> Iterator[Question]:
    dataset = Dataset.open(path)
    if QUESTIONS not in dataset.manifest.configs:
        raise UsageError(f"{path} holds {dataset.kind}, not questions; make some with `datagen questions`")
    for number, row in enumerate(dataset.rows(QUESTIONS)):
        try:
            yield Question.from_row(row)
        except msgspec.DecodeError as error:
            raise DatagenError(f"row {number} of {path} is not a question ({error}); make the set again") from None


def _from_table(path: Path, answer_column: str | None, warn: bool) -> Iterator[Question]:
    gold = GoldColumns(path, answer_column)
    taken: dict[str, int] = {}
    unanswerable = 0
    for number, row in enumerate(map(_with_usual_names, read_rows(path)), 1):
        # The full MuSiQue repeats each question with a passage taken away, and marks that copy so.
        if row.get("answerable") is False:
            unanswerable += 1
        elif any(value not in (None, "") for value in row.values()):
            exported = None if answer_column else _as_exported(row)
            question = exported or _as_typed(row, gold, f"{path}, row {number}")
            # Ids name a run's stored rounds, so a question that is given twice needs two.
            id = question.id
            while id in taken:
                taken[question.id] += 1
                id = f"{question.id}~{taken[question.id]}"
            taken[id] = 1
            yield msgspec.structs.replace(question, id=id)
    gold.check_choice()
    if warn and unanswerable:
        log.warning("warning: left out the %s rows of %s that are marked as not answerable", f"{unanswerable:,}", path)
    if warn:
        gold.warn_of_gaps(used=[name for names in _COLUMNS.values() for name in names])


def _with_usual_names(row: dict[str, Any]) -> dict[str, Any]:
    """A query of BEIR has its question under `text`, and any answer under `metadata`."""
    if not {"_id", "text"} <= row.keys() <= {"_id", "text", "metadata"}:
        return row
    metadata = row.get("metadata")
    answer = metadata.get("answer") if isinstance(metadata, dict) else None
    return {"id": row["_id"], "question": row["text"], "answer": answer}


def _as_exported(row: Mapping[str, Any]) -> Question | None:
    """One of our own rows, as `datagen convert` writes it to a single file."""
    try:
        return Question.from_row(row) if row.get("tree") else None
    except (msgspec.DecodeError, RecursionError):
        return None


def _as_typed(row: Mapping[str, Any], gold: GoldColumns, place: str) -> Question:
    cells = {column_key(name): value for name, value in row.items()}
    if cells.keys().isdisjoint(_COLUMNS["question"]):
        raise DatagenError(
            f"{place} has no `question` column, only {', '.join(list(row)[:12])}; rename one to question"
        )
    text = next((cell for cell in map(cells.get, _COLUMNS["question"]) if isinstance(cell, str) and cell.strip()), None)
    if text is None:
        raise DatagenError(f"{place} has no text for its question; write one, or remove the row")
    text = storable_text(text.replace("\r\n", "\n")).strip()
    try:
        answers = gold.answers(cells)
        ids, roots = (texts_in([*map(cells.get, _COLUMNS[name])]) for name in ("id", "root"))
    except ValueError as error:
        raise DatagenError(f"{place} has {error}; give a text or a list of texts") from None
    return Question(
        id=ids[0] if ids else "q-" + hashlib.blake2b(text.encode(), digest_size=8).hexdigest(),
        question=text,
        answer=answers[0] if answers else None,
        aliases=answers[1:],
        root=roots[0] if roots else None,
    )
