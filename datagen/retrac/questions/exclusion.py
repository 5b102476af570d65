"""`--exclude`: keeps what a benchmark asks about out of the training data."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import msgspec

from datagen.hub.locate import input_name, locate
from datagen.retrac.corpus.words import words
from datagen.retrac.questions.files import read_questions
from datagen_filters.runner import Reason
from datagen_formats.articles import without_qualifier
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import Input
from datagen_formats.questions import Question

Benchmarks = str | Path | Sequence[str | Path]
"""One or more question sets, each a table, a folder or a Hub id."""

RUN_WORDS = 13


class Exclusion:
    """A question overlaps if it has a benchmark question's answer or root, or a long run of its words."""

    def __init__(self, benchmark: Iterable[Question]) -> None:
        self._subjects: set[str] = set()
        self._runs: set[int] = set()
        for question in benchmark:
            self._subjects.update(_subjects(question))
            # Any two composed questions share long runs, so those are compared by subject alone.
            if question.tree is None:
                self._runs.update(_runs(question.question))

    def __call__(self, question: Question) -> Reason | None:
        if self._subjects and not self._subjects.isdisjoint(_subjects(question)):
            return "excluded_answer"
        if self._runs and not self._runs.isdisjoint(_runs(question.question)):
            return "excluded_text"
        return None


def locate_benchmarks(benchmarks: Benchmarks) -> list[Path]:
    return [locate(each) for each in ([benchmarks] if isinstance(benchmarks, str | Path) else benchmarks)]


def read_exclusion(benchmarks: Benchmarks) -> tuple[Exclusion, list[Input]]:
    """Read the question sets of `--exclude`. Return their filter, and each one as a manifest records it."""
    sets, inputs = [], []
    for path in locate_benchmarks(benchmarks):
        if not (questions := list(read_questions(path))):
            raise DatagenError(f"--exclude {path} has no questions, so it would exclude nothing; give the whole file")
        sets.append(questions)
        inputs.append(Input(input_name(path), hashlib.sha256(msgspec.json.encode(questions)).hexdigest()))
    return Exclusion(chain(*sets)), inputs


def _subjects(question: Question) -> Iterator[str]:
    """A year or a count that two questions share is a coincidence, so numbers are no subjects."""
    for name in (*question.answers, question.root or ""):
        said = words(without_qualifier(name))
        if not all(map(str.isdigit, said)):
            yield " ".join(said).removeprefix("the ")


def _runs(text: str) -> Iterator[int]:
    said = words(text)
    return (hash(tuple(said[start : start + RUN_WORDS])) for start in range(max(1, len(said) - RUN_WORDS + 1)))
