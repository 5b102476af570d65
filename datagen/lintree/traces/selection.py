"""Picks one split's rows from its searched candidates, in order, and groups them into the parts that are written."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.puzzles.registry import puzzle_named
from datagen.lintree.search.hash_table import KeySet
from datagen.lintree.search.settings import STRATEGIES
from datagen.lintree.traces.parts import ROW_FACTS, PartRows
from datagen.lintree.traces.searcher import (
    DUPLICATE,
    FAILED_SAMPLE,
    FAILURES,
    KEPT,
    REASONS,
    UNUSABLE,
    SearchedBatch,
    TraceSearcher,
)
from datagen.runtime.options import flag
from datagen_formats.errors import UsageError
from datagen_formats.manifest import Counts, Part
from datagen_formats.ragged import Ragged

ENDLESS = 1 << 62
"""The number of problems that a stream wants."""

# The rate of new problems is judged after this many candidates or expansions, whichever comes first.
_WINDOW_CANDIDATES = 200_000
_WINDOW_EXPANSIONS = 2_000_000
# Problems are not equally likely, so the estimate of how many are left is multiplied by this before giving up.
_SAFETY_FACTOR = 30


class ShortageError(UsageError):
    """The generator cannot supply the problems that were asked for, so the folder can never be finished."""


class RowSelector:
    """Keeps the candidates that are new and have a usable search, until the split has `wanted` problems.

    A problem that gives no row is counted once, under the reason of its first search. Of a problem that is kept, each
    sample that gives no row is counted. `cursor` is the number of candidates that have been looked at.
    """

    def __init__(self, domain: str, split: str, wanted: int, searcher: TraceSearcher, seen: KeySet) -> None:
        self._domain, self._split, self._wanted, self._searcher, self._seen = domain, split, wanted, searcher, seen
        self._number = self._problems = self.cursor = 0
        self._counts = Counts()

    @property
    def is_full(self) -> bool:
        return self._problems == self._wanted

    def resume_after(self, part: Part, ids: Iterable[str]) -> None:
        """Take note of a part that an earlier run wrote. Each of its rows' ids ends in the hash of the problem."""
        keys = np.unique(np.array([int(id[-16:], 16) for id in ids], np.uint64))
        self._seen.add(keys, np.ones(len(keys), np.bool_), len(keys))
        self._number, self._problems = self._number + 1, self._problems + len(keys)
        self._counts, self.cursor = self._counts + part.counts, part.cursor

    def parts(self, searched: Iterable[SearchedBatch], part_expansions: int) -> Iterator[PartRows]:
        """Yield the rows of each part as soon as the part is large enough, or the split is full."""
        waiting: list[PartRows] = []
        weight = 0
        for batch in searched:
            waiting.append(picked := self._pick(batch))
            # The weight estimates the part's size in expansions. On a large map the prompt is most of a row, so the
            # problem's bytes count too.
            weight += len(picked.events.data) + len(picked.problems.data) // 16 + 8 * len(picked.rejects)
            if self.is_full:
                break
            if weight >= part_expansions:
                yield self._join_into_part(waiting)
                waiting, weight = [], 0
        if waiting:
            yield self._join_into_part(waiting)

    def watch_yield(self, searched: Iterable[SearchedBatch], is_costly: bool) -> Iterator[SearchedBatch]:
        """Pass the batches through, and raise `ShortageError` if the generator will never fill the split.

        The rate of new problems is judged after each window of candidates. With a costly scorer the window is shorter.
        """
        window_expansions = _WINDOW_EXPANSIONS // 40 if is_costly else _WINDOW_EXPANSIONS
        before, expansions = self._tally(), 0
        for batch in searched:
            yield batch
            read, new, repeats = (now - then for now, then in zip(self._tally(), before, strict=True))
            expansions += int(batch.expansions[0].sum())
            if read >= _WINDOW_CANDIDATES or expansions >= window_expansions:
                self._check_yield(read, new, repeats)
                before, expansions = self._tally(), 0

    def _tally(self) -> tuple[int, int, int]:
        return self.cursor, self._problems, self._counts.dropped.get(REASONS[DUPLICATE], 0)

    def _check_yield(self, read: int, new: int, repeats: int) -> None:
        """Raise `ShortageError` if the last `read` candidates show that the problems have run out."""
        split, found = self._split, self._problems
        is_short = (self._wanted - found) * repeats > _SAFETY_FACTOR * found * new
        if self._wanted != ENDLESS and repeats > 0.95 * read and is_short:
            raise ShortageError(
                f"--{split} {self._wanted:,} is more than exist: only {found:,} distinct problems "
                f"were found in {self.cursor:,} draws; use --{split} {found} or fewer, or larger problems"
            )
        if not new:
            bounds = self._searcher.options.changed("min_expansions", "min_backtracks", "plan_length")
            fix = f"loosen {' and '.join(map(flag, bounds))}" if bounds else "raise --max-expansions"
            raise ShortageError(
                f"after {found:,} problems, none of the last {read:,} was both new and usable (dropped so far: "
                f"{', '.join(f'{count:,} {reason}' for reason, count in self._counts.dropped.items())}); "
                f"{fix}, or change the problems' size"
            )

    def _pick(self, batch: SearchedBatch) -> PartRows:
        """Return the rows that one batch contributes. Dropped problems are stored only if they came from files."""
        has_row = (batch.statuses == KEPT).any(axis=0)
        repeated = self._seen.add(batch.keys, has_row, self._wanted - self._problems)
        read, sources = len(repeated), batch.candidates.sources
        statuses, taken = np.where(repeated, DUPLICATE, batch.statuses[:, :read]), has_row[:read] & ~repeated

        of_taken = np.where(np.isin(statuses, list(FAILURES)), FAILED_SAMPLE, statuses)[:, taken]
        counted = np.concatenate([statuses[0, ~taken], of_taken.ravel()])
        dropped = {reason: int(np.count_nonzero(counted == status)) for status, reason in REASONS.items()}
        for unusable in batch.candidates.unusable.values():
            dropped[unusable.reason] = dropped.get(unusable.reason, 0) + 1
        left_out = np.flatnonzero(~taken).tolist() if sources else []
        rejects = [self._rejected_row(batch, row, statuses[0, row]) for row in left_out]

        # The transpose puts the traces of each problem next to each other.
        kept = statuses == KEPT
        rows, samples = np.nonzero(kept.T)
        strategies = np.array([STRATEGIES.index(name) for name in self._searcher.strategies])
        facts = np.empty(len(rows), ROW_FACTS)
        facts["sample"], facts["ending"] = kept.cumsum(axis=0)[samples, rows] - 1, batch.endings[samples, rows]
        facts["strategy"] = strategies[samples % len(strategies)]

        counts = Counts.of(len(rows), dropped)
        self._counts, self.cursor = self._counts + counts, self.cursor + read
        self._problems += int(np.count_nonzero(taken))
        problems, events = batch.candidates.problems.take(rows), batch.events.take(samples * len(batch.keys) + rows)
        kept_sources = [sources[row] for row in rows.tolist()] if sources else []
        return PartRows(self._split, self._number, problems, events, facts, kept_sources, rejects, counts, self.cursor)

    def _rejected_row(self, batch: SearchedBatch, row: int, status: int) -> dict[str, Any]:
        candidates = batch.candidates
        known = {"domain": self._domain, "source": candidates.sources and candidates.sources[row]}
        if status == UNUSABLE:
            return known | vars(candidates.unusable[row])
        problem = Problem(puzzle_named(self._domain), candidates.problems.row(row).tobytes())
        facts = {"id": problem.id, "prompt": problem.prompt, "size": int(problem.world[0])}
        return known | facts | {"expansions": int(batch.expansions[0, row]), "reason": REASONS[status]}

    def _join_into_part(self, picks: list[PartRows]) -> PartRows:
        self._number += 1
        if len(picks) == 1:
            return picks[0]
        return PartRows(
            self._split,
            self._number - 1,
            Ragged.joined([pick.problems for pick in picks]),
            Ragged.joined([pick.events for pick in picks]),
            np.concatenate([pick.facts for pick in picks]),
            [source for pick in picks for source in pick.sources],
            [reject for pick in picks for reject in pick.rejects],
            sum((pick.counts for pick in picks), Counts()),
            self.cursor,
        )
