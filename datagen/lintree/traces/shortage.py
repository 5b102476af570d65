"""Tells early that a generator will never give the number of problems asked for."""

from collections.abc import Iterable, Iterator

from datagen.lintree.puzzles.puzzle import Shape
from datagen.lintree.puzzles.sampling import SPLIT_SHARES
from datagen.lintree.traces.selection import Selection
from datagen.lintree.traces.work import Found
from datagen_formats.errors import UsageError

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


def watch_yield(searched: Iterable[Found], selection: Selection, split: str, is_costly: bool) -> Iterator[Found]:
    """Pass the results on to `selection`, and stop if a whole window of them shows that it cannot be filled."""
    before, expansions = selection.counts, 0
    for found in searched:
        yield found
        now, expansions = selection.counts, expansions + int(found.expansions.sum())
        read, new = now.read - before.read, now.kept - before.kept
        if read < _WINDOW_CANDIDATES and expansions < (_WINDOW_EXPANSIONS // 40 if is_costly else _WINDOW_EXPANSIONS):
            continue
        repeats = now.dropped.get("duplicate", 0) - before.dropped.get("duplicate", 0)
        missing = selection.wanted - now.kept
        if repeats > 0.95 * read and missing * repeats > _DOUBT * now.kept * new:
            raise ShortageError(
                f"--{split} {selection.wanted:,} is more than exist: only {now.kept:,} distinct problems "
                f"were found in {now.read:,} draws; use --{split} {now.kept} or fewer, or larger problems"
            )
        if not new:
            raise ShortageError(
                f"none of the last {read:,} problems was both new and solved (dropped so far: "
                f"{', '.join(f'{count:,} {reason}' for reason, count in now.dropped.items())}); "
                "raise --max-expansions, or change the problems' size"
            )
        before, expansions = now, 0
