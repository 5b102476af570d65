"""Thins traces at random, after the trace dropping of Dualformer (Su et al., 2024, arXiv:2410.09918).

Each row draws a *drop level*, and each level drops more than the one before. A step is dropped with all that lies below
it, and the others are numbered again, so that what remains is still a sound search.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from datagen.lintree.puzzles.rng import Random, mix, seed_of, uniform
from datagen.lintree.traces.render import count_backtracks
from datagen.lintree.traces.replay import replay
from datagen.lintree.traces.verdicts import explain
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, int64, kernel, stack_array
from datagen_formats.lintree.faults import Fault, FaultCode
from datagen_formats.lintree.lines import (
    BLOCKED,
    EXPANSION,
    GOAL,
    NO_PLAN,
    PLAN,
    ROOT,
    put_blocked,
    put_expansion,
    put_goal,
    put_no_plan,
    put_plan,
    put_planned,
    put_root,
)
from datagen_formats.lintree.parse import NO_BUDGET, OUTLINE, new_line_buffer, parse
from datagen_formats.lintree.schema import PLAN_ONLY
from datagen_formats.ragged import Ragged, numbers, row_of

_WHOLE, _NO_BLOCKED, _FEWER_DETOURS, _PATH_ONLY = range(PLAN_ONLY)
# At its level, this is the chance that a step off the path is dropped. It is the paper's share of dropped nodes.
_DETOUR_DROP = 0.3
_DROPPED, _ON_PATH, _OFF_PATH = -1, -2, -3


def read_drop(drop: float | str) -> tuple[float, ...]:
    """Read `--drop` as the chance of each level from 1 to 4. One number is spread evenly over them."""
    try:
        given = [float(share) for share in str(drop).split(",")]
    except ValueError:
        given = []
    shares = given if len(given) != 1 else [given[0] / PLAN_ONLY] * PLAN_ONLY
    if len(shares) != PLAN_ONLY or not (min(shares) >= 0 and 0 < sum(shares) <= 1 + 1e-9):
        raise UsageError(
            f"--drop {drop} is no share of the rows; use a number above 0 and up to 1, "
            "or one for each of the four levels, such as 0.1,0.1,0.2,0.05"
        )
    return tuple(shares)


@dataclass(frozen=True)
class ThinnedTraces:
    columns: dict[str, pa.Array]
    """The new `completion`, `parents`, `expansions`, `backtracks` and `drop_level`."""
    faults: dict[int, Fault]
    """The rows that could not be thinned, since they were not sound before."""


class _Output(NamedTuple):
    texts: Ragged
    parents: Ragged
    levels: Ints


def thin_traces(
    prompts: Ragged, completions: Ragged, hints: Ragged | None, shares: tuple[float, ...], seed: int
) -> ThinnedTraces:
    """Thin each trace. The draws depend on the problem and the tree alone, so both formats are thinned alike.

    A failed search has no path to keep. It stays whole, unless every row is to lose its trace.
    """
    replayed = replay(prompts, completions, hints=hints)
    codes, rows, lengths = replayed.verdicts["code"], completions.rows, completions.lengths
    sound = (codes == FaultCode.NONE) | (codes == FaultCode.NO_PLAN)
    lines, outline = new_line_buffer(lengths.max(initial=0)), np.zeros(1, OUTLINE)[0]
    parents = Ragged.empty(rows, int(replayed.parents.offsets[-1]), np.int32)
    # A plan that stood in answer tags gains the word PLAN, and nothing else makes a row longer.
    out = _Output(Ragged.empty(rows, int(lengths.sum()) + 8 * rows), parents, np.zeros(rows, np.int32))
    keys, bounds = replayed.verdicts["key"] ^ seed_of(seed), np.cumsum([1 - sum(shares), *shares[:-1]])
    _thin_all(completions, replayed.parents, sound, keys, bounds, lines, outline, np.empty(len(lines), np.int32), out)
    columns = {
        "completion": out.texts.strings(),
        "parents": parents.lists(numbers(parents.data[: parents.offsets[-1]])),
        "expansions": numbers(parents.lengths),
        "backtracks": numbers(count_backtracks(parents)),
        "drop_level": numbers(out.levels),
    }
    faults = {row: explain(replayed, prompts, completions, row) for row in np.flatnonzero(~sound).tolist()}
    return ThinnedTraces(columns, faults)


@kernel
def _thin_all(
    completions: Ragged,
    parents: Ragged,
    sound: NDArray[np.bool_],
    keys: NDArray[np.uint64],
    bounds: NDArray[Any],
    lines: Records,
    outline: Record,
    sids: Ints,
    out: _Output,
) -> None:
    """Thin each sound row. Its level is the number of `bounds` that its draw reaches."""
    random = stack_array(1, np.uint64)
    for row in range(len(sound)):
        at, steps = int64(out.texts.offsets[row]), 0
        if sound[row]:
            text, own_parents = row_of(completions, row), row_of(parents, row)
            parse(text, NO_BUDGET, lines, outline)
            random[0] = keys[row]
            for parent in own_parents:
                random[0] = mix(random[0], int64(parent))
            draw, level = uniform(random), 0
            for bound in bounds:
                level += draw >= bound
            if outline.code == FaultCode.NO_PLAN and bounds[-1] > 0:
                level = _WHOLE
            new_parents = out.parents.data[out.parents.offsets[row] :]
            steps, out.levels[row] = _renumber(own_parents, level, random, sids, new_parents), level
            at = _put_lines(
                out.texts.data, at, text, lines[: outline.lines], outline.explicit != 0, level, sids, new_parents
            )
        out.texts.offsets[row + 1], out.parents.offsets[row + 1] = at, out.parents.offsets[row] + steps


@helper
def _renumber(parents: Ints, level: int, random: Random, sids: Ints, new_parents: Ints) -> int:
    """Write each node's new sid or `_DROPPED`, and the parents of the kept steps. Return the number of those."""
    sids[: len(parents) + 1] = _OFF_PATH
    sid = len(parents)
    while sid:
        sids[sid], sid = _ON_PATH, int64(parents[sid - 1])
    sids[0] = steps = 0
    for sid in range(1, len(parents) + 1):
        parent = sids[parents[sid - 1]]
        drops_detour = level == _PATH_ONLY or (level == _FEWER_DETOURS and uniform(random) < _DETOUR_DROP)
        if level == PLAN_ONLY or parent == _DROPPED or (sids[sid] == _OFF_PATH and drops_detour):
            sids[sid] = _DROPPED
        else:
            new_parents[steps], sids[sid] = parent, steps + 1
            steps += 1
    return steps


@helper
def _put_lines(
    out: Bytes, at: int, text: Bytes, lines: Records, explicit: bool, level: int, sids: Ints, new_parents: Ints
) -> int:
    old_sid = 0
    for line in lines:
        body = text[line.body : line.end]
        if line.kind == PLAN:
            at = put_planned(out, put_plan(out, at), body)
        elif line.kind == NO_PLAN:
            at = put_no_plan(out, at)
        elif line.kind == ROOT and level < PLAN_ONLY:
            at = put_root(out, at, explicit, body)
        elif line.kind == GOAL and level < PLAN_ONLY:
            at = put_goal(out, at)
        elif line.kind == BLOCKED and level < _NO_BLOCKED:
            at = put_blocked(out, at, body)
        elif line.kind == EXPANSION:
            old_sid += 1
            sid = int64(sids[old_sid])
            if sid != _DROPPED:
                action = text[line.action : line.action_end]
                at = put_expansion(out, at, explicit, int64(new_parents[sid - 1]), action, sid, body)
    return at
