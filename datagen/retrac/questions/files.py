"""Questions from a dataset folder, or from a table that a user brings. They are taken as they are given."""

import ast
import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from datagen.hub.locate import locate
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.questions import QUESTIONS, Question
from datagen_formats.reader import Dataset
from datagen_formats.storable import storable_text
from datagen_formats.tables import read_rows

# The names that public question sets give these columns, the likeliest first.
_COLUMNS = {
    "question": ("question", "problem", "query", "prompt", "questions"),
    "answer": ("answer", "answers", "golden_answers", "final_answer", "ground_truth"),
    "aliases": ("aliases", "answer_aliases"),
    "id": ("id", "question_id", "_id"),
    "root": ("root",),
}


def read_questions(source: str | Path | Dataset) -> Iterator[Question]:
    """Each question, with an id of its own."""
    path = locate(source)
    return _from_folder(path) if path.is_dir() else _from_table(path)


def _from_folder(path: Path) -> Iterator[Question]:
    dataset = Dataset.open(path)
    if QUESTIONS not in dataset.manifest.configs:
        raise UsageError(f"{path} holds {dataset.kind}, not questions; make some with `datagen questions`")
    for number, row in enumerate(dataset.rows(QUESTIONS)):
        try:
            yield Question.from_row(row)
        except msgspec.DecodeError as error:
            raise DatagenError(f"row {number} of {path} is not a question ({error}); make the set again") from None


def _from_table(path: Path) -> Iterator[Question]:
    taken: dict[str, int] = {}
    for number, row in enumerate(read_rows(path), 1):
        if any(value not in (None, "") for value in row.values()):
            question = _as_exported(row) or _as_typed(row, f"{path}, row {number}")
            # Ids name a run's stored rounds, so a question that is given twice needs two.
            id = question.id
            while id in taken:
                taken[question.id] += 1
                id = f"{question.id}~{taken[question.id]}"
            taken[id] = 1
            yield msgspec.structs.replace(question, id=id)


def _as_exported(row: Mapping[str, Any]) -> Question | None:
    """One of our own rows, as `datagen convert` writes it to a single file."""
    try:
        return Question.from_row(row) if row.get("tree") else None
    except msgspec.DecodeError:
        return None


def _as_typed(row: Mapping[str, Any], place: str) -> Question:
    cells = {"_".join(name.lower().split()): value for name, value in row.items()}
    if cells.keys().isdisjoint(_COLUMNS["question"]):
        raise DatagenError(
            f"{place} has no `question` column, only {', '.join(list(row)[:12])}; rename one to question"
        )
    given = {
        name: next((cells[other] for other in others if other in cells), None) for name, others in _COLUMNS.items()
    }
    if not isinstance(given["question"], str) or not given["question"].strip():
        raise DatagenError(f"{place} has no text for its question; write one, or remove the row")
    text = _texts(given["question"].replace("\r\n", "\n"), place, lists=False)[0]
    answers = list(dict.fromkeys(_texts(given["answer"], place) + _texts(given["aliases"], place)))
    ids, roots = _texts(given["id"], place, lists=False), _texts(given["root"], place, lists=False)
    return Question(
        id=ids[0] if ids else "q-" + hashlib.blake2b(text.encode(), digest_size=8).hexdigest(),
        question=text,
        answer=answers[0] if answers else None,
        aliases=tuple(answers[1:]),
        root=roots[0] if roots else None,
    )


def _texts(value: Any, place: str, lists: bool = True) -> list[str]:
    """A cell as texts: none if it is empty, several if it is a list or, in a CSV file, a list written out."""
    if lists and isinstance(value, str) and value.startswith(('["', "['")) and value.endswith("]"):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = ast.literal_eval(value)
    if isinstance(value, dict):
        # As in TriviaQA and SQuAD.
        if parts := [value[name] for name in ("value", "text", "aliases") if name in value]:
            return _texts(parts, place, lists=False)
        raise DatagenError(f"{place} has an object where text is due; give a text or a list of texts")
    if isinstance(value, list):
        return [text for item in value for text in _texts(item, place, lists=False)]
    if isinstance(value, float) and (value.is_integer() or value != value):
        # A column of whole numbers with a gap in it comes out of pandas as floats.
        value = int(value) if value == value else None
    text = "" if value is None else storable_text(str(value)).strip()
    return [text] if text else []
