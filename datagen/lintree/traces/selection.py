"""Picks one split's rows from its searched candidates, in their order, and cuts them into parts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.puzzles.registry import puzzle_named
from datagen.lintree.search.loop import EXHAUSTED, INVALID, OVER_BUDGET, PRUNED, SOLVED
from datagen.lintree.search.table import KeySet
from datagen.lintree.traces.work import UNUSABLE, Chosen, Found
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


class Selection:
    """Goes on after the `earlier` parts, whose problems `seen` already holds."""

    def __init__(
        self, domain: str, split: str, wanted: int, seen: KeySet, earlier: Sequence[Part], part_expansions: int
    ) -> None:
        self._domain, self._split, self.wanted, self._seen = domain, split, wanted, seen
        self._part_expansions = part_expansions
        self._number = len(earlier)
        self.cursor = earlier[-1].cursor if earlier else 0
        self.counts = sum((part.counts for part in earlier), Counts())

    def parts(self, searched: Iterable[Found]) -> Iterator[Chosen]:
        waiting: list[_Picked] = []
        weight = 0
        for found in searched:
            waiting.append(picked := self._pick(found))
            # A problem's bytes stand for its prompt, which on a large map is most of the row.
            weight += len(picked.events.data) + len(picked.problems.data) // 16 + 8 * len(picked.rejects)
            if self.counts.kept == self.wanted:
                break
            if weight >= self._part_expansions:
                yield self._part(waiting)
                waiting, weight = [], 0
        if waiting:
            yield self._part(waiting)

    def _pick(self, found: Found) -> _Picked:
        fates = np.where((found.endings == SOLVED) & (found.expansions == 0), _ALREADY_SOLVED, found.endings)
        repeated = self._seen.add(found.keys, fates == SOLVED, self.wanted - self.counts.kept)
        read = len(repeated)
        fates = np.where(repeated, _DUPLICATE, fates[:read])
        kept, sources = fates == SOLVED, found.candidates.sources

        rejects = [self._reject(found, row, fates) for row in np.flatnonzero(~kept).tolist()] if sources else []
        dropped = {reason: int(np.count_nonzero(fates == fate)) for fate, reason in _REASONS.items()}
        for unusable in found.candidates.unusable.values():
            dropped[unusable.reason] = dropped.get(unusable.reason, 0) + 1
        counts = Counts.of(int(np.count_nonzero(kept)), dropped)
        self.counts, self.cursor = self.counts + counts, self.cursor + read

        problems, events = (whole.between(0, read).where(kept) for whole in (found.candidates.problems, found.events))
        return _Picked(
            problems,
            events,
            [sources[row] for row in np.flatnonzero(kept).tolist()] if sources else [],
            rejects,
            counts,
        )

    def _reject(self, found: Found, row: int, fates: Ints) -> dict[str, Any]:
        candidates = found.candidates
        known = {"domain": self._domain, "source": candidates.sources and candidates.sources[row]}
        if fates[row] == UNUSABLE:
            return known | vars(candidates.unusable[row])
        problem = Problem(puzzle_named(self._domain), candidates.problems.row(row).tobytes())
        facts = {"id": problem.id, "prompt": problem.prompt, "size": int(problem.world[0])}
        return known | facts | {"expansions": int(found.expansions[row]), "reason": _REASONS[fates[row]]}

    def _part(self, picks: list[_Picked]) -> Chosen:
        self._number += 1
        return Chosen(
            self._split,
            self._number - 1,
            Ragged.joined([pick.problems for pick in picks]),
            Ragged.joined([pick.events for pick in picks]),
            [source for pick in picks for source in pick.sources] or None,
            [reject for pick in picks for reject in pick.rejects],
            sum((pick.counts for pick in picks), Counts()),
            self.cursor,
        )
