"""From the workers' attempts to a varied set of questions, written part by part.

Attempts are taken in the order of their numbers, so the workers make no difference to the rows.
"""

import itertools
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

from datagen.retrac.questions.attempts import Attempts, Outcome
from datagen.runtime.workers import Workers
from datagen_filters.questions import VarietyFilter
from datagen_filters.runner import Reason
from datagen_formats.manifest import Counts, Part
from datagen_formats.questions import QUESTIONS, Question, Tree
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.tables import read_rows
from datagen_formats.writer import DatasetWriter

PART_ROWS = 5000
# The corpus is spent once so many attempts at every root, within these bounds, have given fewer questions than this.
_TRIES, _TRIES_ON_PROSE = 3, 12
_FEWEST_NEW = 5
_PATIENCE = range(2000, 50_001)
_BATCH_ROWS = 500
_FIRST_BATCH_ROWS = 100


class Selection:
    def __init__(self, attempts: Attempts, per_root: int, pool: Workers, unit_attempts: int = 200) -> None:
        self.variety = VarietyFilter(per_root)
        # Few attempts on prose find a tree, and the others cost next to nothing.
        tries = _TRIES_ON_PROSE if attempts.stater else _TRIES
        self._patience = min(max(tries * len(attempts.graph), _PATIENCE[0]), _PATIENCE[-1])
        self._outcomes = self._run(attempts, pool, unit_attempts)
        self.begin_part(0)

    def begin_part(self, cursor: int) -> None:
        """Count afresh. Until the first question is taken, `cursor` can skip the attempts of an earlier run."""
        self.cursor = cursor
        self.dropped: Counter[Reason] = Counter()
        self._passed_at = deque([cursor], maxlen=_FEWEST_NEW)

    def take(self, count: int) -> list[Question]:
        """The next `count` questions, or fewer if the corpus is spent."""
        taken: list[Question] = []
        while len(taken) < count and self.cursor - self._passed_at[0] < self._patience:
            outcome = next(self._outcomes)
            self.cursor += 1
            if isinstance(outcome, str):
                self.dropped[outcome] += 1
            elif reason := self.variety(outcome):
                self.dropped[reason] += 1
            else:
                self._passed_at.append(self.cursor)
                taken.append(outcome)
        return taken

    def close(self) -> None:
        self._outcomes.close()

    def _run(self, attempts: Attempts, pool: Workers, size: int) -> Generator[Outcome, None, None]:
        for outcomes in pool.map(
            attempts, (range(first, first + size) for first in itertools.count(self.cursor, size))
        ):
            yield from outcomes


@dataclass
class Draft:
    """A proved question, which `--exclude` or the writer's tests may still give a reason to be dropped."""

    question: Question
    reason: Reason | None = None

    @property
    def tree(self) -> Tree:
        assert self.question.tree is not None
        return self.question.tree


@dataclass(frozen=True)
class QuestionParts:
    layout: Layout
    selection: Selection
    exclusion: Callable[[Question], Reason | None]
    writer: Callable[[Sequence[Draft]], None] | None
    advance: Callable[[int], None]

    def fill(self, folder: DatasetWriter, count: int) -> None:
        """Go on after the parts that an earlier run left. Each depends on those before it, so none may follow a gap."""
        earlier = folder.parts
        for number, first in enumerate(range(0, count, PART_ROWS)):
            name, wanted = f"{number:05}", min(PART_ROWS, count - first)
            if part := earlier.get(name):
                self._recall(folder, part)
            else:
                earlier = {}
                with PartWriter(self.layout, name, number) as shards:
                    part = self._write(wanted, shards)
                folder.commit(part)
            if part.counts.kept < wanted:
                return
            self.selection.begin_part(part.cursor)

    def _recall(self, folder: DatasetWriter, part: Part) -> None:
        for shard in part.shards:
            for row in read_rows(folder.file(shard)):
                self.selection.variety.remember(Question.from_row(row))
        self.advance(part.counts.kept)

    def _write(self, wanted: int, shards: PartWriter) -> Part:
        selection, kept, tried = self.selection, 0, 0
        # No batch is larger than what is still wanted, so that no reply is paid for and left unused.
        # The first is small, so that a model that gets nothing through costs little.
        while kept >= tried // _FIRST_BATCH_ROWS and (
            batch := selection.take(min(wanted - kept, _BATCH_ROWS if tried else _FIRST_BATCH_ROWS))
        ):
            drafts = [Draft(question, self.exclusion(question)) for question in batch]
            if self.writer:
                self.writer(drafts)
            for draft in drafts:
                if reason := draft.reason or (self.writer and self.exclusion(draft.question)):
                    selection.dropped[reason] += 1
                    shards.add(REJECTED, draft.question.split, draft.question.to_row() | {"reason": reason})
                else:
                    shards.add(QUESTIONS, draft.question.split, draft.question.to_row())
                    kept += 1
                    self.advance(1)
            tried += len(drafts)
        return shards.close(Counts.of(kept, selection.dropped), selection.cursor)
