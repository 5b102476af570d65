"""`--exclude`: keeps what a benchmark asks about out of the training data."""

from collections.abc import Iterable, Iterator

from datagen.retrac.corpus.words import words
from datagen_filters.runner import Reason
from datagen_formats.articles import without_qualifier
from datagen_formats.questions import Question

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


def _subjects(question: Question) -> Iterator[str]:
    """A year or a count that two questions share is a coincidence, so numbers are no subjects."""
    for name in (*question.answers, question.root or ""):
        said = words(without_qualifier(name))
        if not all(map(str.isdigit, said)):
            yield " ".join(said).removeprefix("the ")


def _runs(text: str) -> Iterator[int]:
    said = words(text)
    return (hash(tuple(said[start : start + RUN_WORDS])) for start in range(max(1, len(said) - RUN_WORDS + 1)))
