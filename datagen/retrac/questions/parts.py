"""Writes a set of questions part by part, and goes on after those that an earlier run left."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from datagen.retrac.questions.selection import HOPELESS, Selection
from datagen_filters.runner import Reason, Rule
from datagen_formats.manifest import Counts, Part
from datagen_formats.questions import QUESTIONS, Question, Tree
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.tables import read_rows
from datagen_formats.writer import DatasetWriter

PART_ROWS = 5000
_BATCH_ROWS = 500


@dataclass
class Draft:
    question: Question
    reason: Reason | None = None

    @property
    def tree(self) -> Tree:
        assert self.question.tree is not None
        return self.question.tree


@dataclass(frozen=True)
class Parts:
    layout: Layout
    selection: Selection
    exclusion: Rule[Question]
    reword: Callable[[Sequence[Draft]], None] | None
    advance: Callable[[int], None]

    def fill(self, folder: DatasetWriter, count: int) -> None:
        """Each part depends on those before it, so all that follow a gap are made again."""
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
        while kept >= tried // HOPELESS and (
            batch := selection.take(min(wanted - kept, _BATCH_ROWS if tried else HOPELESS))
        ):
            drafts = [Draft(question, self.exclusion(question)) for question in batch]
            if self.reword:
                self.reword(drafts)
            for draft in drafts:
                if draft.reason:
                    selection.dropped[draft.reason] += 1
                    shards.add(REJECTED, draft.question.split, draft.question.to_row() | {"reason": draft.reason})
                else:
                    shards.add(QUESTIONS, draft.question.split, draft.question.to_row())
                    kept += 1
                    self.advance(1)
            tried += len(drafts)
        return shards.close(Counts.of(kept, selection.dropped), selection.cursor)
