"""Picks one split's rows from its searched candidates, in order, and groups them into the parts that are written."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.puzzles.registry import puzzle_named
from datagen.lintree.search.hash_table import KeySet
from datagen.lintree.search.loop import EXHAUSTED, INVALID, OVER_BUDGET, PRUNED, SOLVED
from datagen.lintree.traces.worker_tasks import UNUSABLE, PartRows, SearchedBatch
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Ints
from datagen_formats.manifest import Counts, Part
from datagen_formats.ragged import Ragged

_DUPLICATE, _ALREADY_SOLVED = -2, -3
_REASONS = {
    EXHAUSTED: "unsolvable",
    OVER_BUDGET: "over_budget",
    PRUNED: "pruned",
    INVALID: "invalid_scores",
    _DUPLICATE: "duplicate",
    _ALREADY_SOLVED: "already_solved",
}

# The rate of new rows is judged after this many candidates or expansions, whichever comes first.
_WINDOW_CANDIDATES = 200_000
_WINDOW_EXPANSIONS = 2_000_000
# Problems are not equally likely, so the estimate of how many are left is multiplied by this before giving up.
_SAFETY_FACTOR = 30


class RowSelector:
    """Keeps the candidates that are solved and new until the split has `wanted` rows, and counts the others by reason.

    A resumed run continues after the `earlier` parts, whose problems must already be in `seen`. `cursor` is the number
    of candidates that have been looked at.
    """

    def __init__(
        self, domain: str, split: str, wanted: int, seen: KeySet, earlier: Sequence[Part], part_expansions: int
    ) -> None:
        self._domain, self.split, self.wanted, self._seen = domain, split, wanted, seen
        self._part_expansions = part_expansions
        self._number = len(earlier)
        self.cursor = earlier[-1].cursor if earlier else 0
        self.counts = sum((part.counts for part in earlier), Counts())

    def parts(self, searched: Iterable[SearchedBatch]) -> Iterator[PartRows]:
        """Yield the rows of each part as soon as the part is large enough, or the split is full."""
        waiting: list[PartRows] = []
        weight = 0
        for batch in searched:
            waiting.append(picked := self._pick(batch))
            # The weight estimates the part's size in expansions. On a large map the prompt is most of a row, so the
            # problem's bytes count too.
            weight += len(picked.events.data) + len(picked.problems.data) // 16 + 8 * len(picked.rejects)
            if self.counts.kept == self.wanted:
                break
            if weight >= self._part_expansions:
                yield self._join_into_part(waiting)
                waiting, weight = [], 0
        if waiting:
            yield self._join_into_part(waiting)

    def _pick(self, batch: SearchedBatch) -> PartRows:
        """Return the rows that one batch contributes. Dropped problems are stored only if they came from files."""
        outcomes = np.where((batch.endings == SOLVED) & (batch.expansions == 0), _ALREADY_SOLVED, batch.endings)
        repeated = self._seen.add(batch.keys, outcomes == SOLVED, self.wanted - self.counts.kept)
        read = len(repeated)
        outcomes = np.where(repeated, _DUPLICATE, outcomes[:read])
        kept, sources = outcomes == SOLVED, batch.candidates.sources

        rejects = (
            [self._rejected_row(batch, row, outcomes) for row in np.flatnonzero(~kept).tolist()] if sources else []
        )
        dropped = {reason: int(np.count_nonzero(outcomes == outcome)) for outcome, reason in _REASONS.items()}
        for unusable in batch.candidates.unusable.values():
            dropped[unusable.reason] = dropped.get(unusable.reason, 0) + 1
        counts = Counts.of(int(np.count_nonzero(kept)), dropped)
        self.counts, self.cursor = self.counts + counts, self.cursor + read

        problems, events = (whole.between(0, read).where(kept) for whole in (batch.candidates.problems, batch.events))
        kept_sources = [sources[row] for row in np.flatnonzero(kept).tolist()] if sources else []
        return PartRows(self.split, self._number, problems, events, kept_sources, rejects, counts, self.cursor)

    def _rejected_row(self, batch: SearchedBatch, row: int, outcomes: Ints) -> dict[str, Any]:
        candidates = batch.candidates
        known = {"domain": self._domain, "source": candidates.sources and candidates.sources[row]}
        if outcomes[row] == UNUSABLE:
            return known | vars(candidates.unusable[row])
        problem = Problem(puzzle_named(self._domain), candidates.problems.row(row).tobytes())
        facts = {"id": problem.id, "prompt": problem.prompt, "size": int(problem.world[0])}
        return known | facts | {"expansions": int(batch.expansions[row]), "reason": _REASONS[outcomes[row]]}

    def _join_into_part(self, picks: list[PartRows]) -> PartRows:
        self._number += 1
        return PartRows(
            self.split,
            self._number - 1,
            Ragged.joined([pick.problems for pick in picks]),
            Ragged.joined([pick.events for pick in picks]),
            [source for pick in picks for source in pick.sources],
            [reject for pick in picks for reject in pick.rejects],
            sum((pick.counts for pick in picks), Counts()),
            self.cursor,
        )


class ShortageError(UsageError):
    """The generator cannot supply the rows that were asked for, so the folder can never be finished."""


def watch_yield(searched: Iterable[SearchedBatch], selector: RowSelector, is_costly: bool) -> Iterator[SearchedBatch]:
    """Pass the batches through, and raise `ShortageError` if the generator will never fill the split.

    The rate of new rows is judged after each window of candidates. With a costly scorer the window is shorter.
    """
    before, expansions = selector.counts, 0
    for batch in searched:
        yield batch
        now, expansions = selector.counts, expansions + int(batch.expansions.sum())
        read, new = now.read - before.read, now.kept - before.kept
        if read < _WINDOW_CANDIDATES and expansions < (_WINDOW_EXPANSIONS // 40 if is_costly else _WINDOW_EXPANSIONS):
            continue
        repeats = now.dropped.get("duplicate", 0) - before.dropped.get("duplicate", 0)
        missing = selector.wanted - now.kept
        if repeats > 0.95 * read and missing * repeats > _SAFETY_FACTOR * now.kept * new:
            raise ShortageError(
                f"--{selector.split} {selector.wanted:,} is more than exist: only {now.kept:,} distinct problems "
                f"were found in {now.read:,} draws; use --{selector.split} {now.kept} or fewer, or larger problems"
            )
        if not new:
            raise ShortageError(
                f"none of the last {read:,} problems was both new and solved (dropped so far: "
                f"{', '.join(f'{count:,} {reason}' for reason, count in now.dropped.items())}); "
                "raise --max-expansions, or change the problems' size"
            )
        before, expansions = now, 0
