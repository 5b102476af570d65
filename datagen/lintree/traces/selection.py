"""Picks one split's rows from its searched candidates, in their order, and cuts them into parts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.puzzles.puzzle import Shape
from datagen.lintree.puzzles.registry import puzzle_named
from datagen.lintree.puzzles.sampling import SPLIT_SHARES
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


@dataclass(frozen=True)
class _Picked:
    problems: Ragged
    events: Ragged
    sources: list[str]
    rejects: list[dict[str, Any]]
    counts: Counts


class RowSelector:
    """Goes on after the `earlier` parts, whose problems `seen` already holds."""

    def __init__(
        self, domain: str, split: str, wanted: int, seen: KeySet, earlier: Sequence[Part], part_expansions: int
    ) -> None:
        self._domain, self._split, self.wanted, self._seen = domain, split, wanted, seen
        self._part_expansions = part_expansions
        self._number = len(earlier)
        self.cursor = earlier[-1].cursor if earlier else 0
        self.counts = sum((part.counts for part in earlier), Counts())

    def parts(self, searched: Iterable[SearchedBatch]) -> Iterator[PartRows]:
        waiting: list[_Picked] = []
        weight = 0
        for batch in searched:
            waiting.append(picked := self._pick(batch))
            # A problem's bytes stand for its prompt, which on a large map is most of the row.
            weight += len(picked.events.data) + len(picked.problems.data) // 16 + 8 * len(picked.rejects)
            if self.counts.kept == self.wanted:
                break
            if weight >= self._part_expansions:
                yield self._part(waiting)
                waiting, weight = [], 0
        if waiting:
            yield self._part(waiting)

    def _pick(self, batch: SearchedBatch) -> _Picked:
        outcomes = np.where((batch.endings == SOLVED) & (batch.expansions == 0), _ALREADY_SOLVED, batch.endings)
        repeated = self._seen.add(batch.keys, outcomes == SOLVED, self.wanted - self.counts.kept)
        read = len(repeated)
        outcomes = np.where(repeated, _DUPLICATE, outcomes[:read])
        kept, sources = outcomes == SOLVED, batch.candidates.sources

        rejects = [self._reject(batch, row, outcomes) for row in np.flatnonzero(~kept).tolist()] if sources else []
        dropped = {reason: int(np.count_nonzero(outcomes == outcome)) for outcome, reason in _REASONS.items()}
        for unusable in batch.candidates.unusable.values():
            dropped[unusable.reason] = dropped.get(unusable.reason, 0) + 1
        counts = Counts.of(int(np.count_nonzero(kept)), dropped)
        self.counts, self.cursor = self.counts + counts, self.cursor + read

        problems, events = (whole.between(0, read).where(kept) for whole in (batch.candidates.problems, batch.events))
        return _Picked(
            problems,
            events,
            [sources[row] for row in np.flatnonzero(kept).tolist()] if sources else [],
            rejects,
            counts,
        )

    def _reject(self, batch: SearchedBatch, row: int, outcomes: Ints) -> dict[str, Any]:
        candidates = batch.candidates
        known = {"domain": self._domain, "source": candidates.sources and candidates.sources[row]}
        if outcomes[row] == UNUSABLE:
            return known | vars(candidates.unusable[row])
        problem = Problem(puzzle_named(self._domain), candidates.problems.row(row).tobytes())
        facts = {"id": problem.id, "prompt": problem.prompt, "size": int(problem.world[0])}
        return known | facts | {"expansions": int(batch.expansions[row]), "reason": _REASONS[outcomes[row]]}

    def _part(self, picks: list[_Picked]) -> PartRows:
        self._number += 1
        return PartRows(
            self._split,
            self._number - 1,
            Ragged.joined([pick.problems for pick in picks]),
            Ragged.joined([pick.events for pick in picks]),
            [source for pick in picks for source in pick.sources] or None,
            [reject for pick in picks for reject in pick.rejects],
            sum((pick.counts for pick in picks), Counts()),
            self.cursor,
        )


_WINDOW_CANDIDATES = 200_000
_WINDOW_EXPANSIONS = 2_000_000
# Problems are not equally likely, so more may be left than the rate of new ones suggests.
_DOUBT = 30


class ShortageError(UsageError):
    """The folder that was begun can never be finished."""


def check_enough_exist(shape: Shape, wanted: dict[str, int]) -> None:
    if shape.most is None:
        return
    for split, count in wanted.items():
        # In a small space a split's share may be far from its nominal one; sampling soon tells the true number.
        share = 120 * len(SPLIT_SHARES[split]) if shape.most > 100_000 else 10_000
        if 10_000 * count > shape.most * share:
            raise UsageError(
                f"--{split} {count:,} is more than exist: {split} holds {len(SPLIT_SHARES[split])} in 100 "
                f"of at most {shape.most:,} problems; ask for fewer, or for larger ones"
            )


def watch_yield(
    searched: Iterable[SearchedBatch], selector: RowSelector, split: str, is_costly: bool
) -> Iterator[SearchedBatch]:
    """Pass the results on to `selector`, and stop if a whole window of them shows that it cannot be filled."""
    before, expansions = selector.counts, 0
    for batch in searched:
        yield batch
        now, expansions = selector.counts, expansions + int(batch.expansions.sum())
        read, new = now.read - before.read, now.kept - before.kept
        if read < _WINDOW_CANDIDATES and expansions < (_WINDOW_EXPANSIONS // 40 if is_costly else _WINDOW_EXPANSIONS):
            continue
        repeats = now.dropped.get("duplicate", 0) - before.dropped.get("duplicate", 0)
        missing = selector.wanted - now.kept
        if repeats > 0.95 * read and missing * repeats > _DOUBT * now.kept * new:
            raise ShortageError(
                f"--{split} {selector.wanted:,} is more than exist: only {now.kept:,} distinct problems "
                f"were found in {now.read:,} draws; use --{split} {now.kept} or fewer, or larger problems"
            )
        if not new:
            raise ShortageError(
                f"none of the last {read:,} problems was both new and solved (dropped so far: "
                f"{', '.join(f'{count:,} {reason}' for reason, count in now.dropped.items())}); "
                "raise --max-expansions, or change the problems' size"
            )
        before, expansions = now, 0
