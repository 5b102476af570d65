"""Is every trace valid and correct, and does a dataset hold each problem once?"""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from datagen.dataset.validate.findings import Checked, Finding
from datagen.lintree.traces.replay import ReplayResult, replay
from datagen.lintree.traces.texts import in_batches, read_trace_file, text_in, texts_of
from datagen.lintree.traces.verdicts import explain
from datagen.runtime.workers import Workers
from datagen_formats.kernel import Records
from datagen_formats.lintree.schema import FORMATS
from datagen_formats.manifest import Shard
from datagen_formats.ragged import Ragged, numbers_in
from datagen_formats.reader import Dataset
from datagen_formats.tables import COLUMNAR, read_batches

Batch = tuple[int, Ragged | None, Ragged]
"""The number of the first row, the prompts and the completions."""


def check_trace_file(path: Path, max_expansions: int | None) -> tuple[Checked, bool]:
    """Also tells whether the file had a prompt."""
    prompt, completion = read_trace_file(path)
    prompts = None if prompt is None else Ragged.of_texts([prompt])
    return _check(max_expansions, (0, prompts, Ragged.of_texts([completion])))[0], prompt is not None


def check_table(
    path: Path, rows: Iterable[dict[str, Any]], has_prompts: bool, max_expansions: int | None, pool: Workers
) -> Iterator[Checked]:
    """`rows` are those of the table. They are not read where its columns can be used as they are."""

    def batches() -> Iterator[Batch]:
        first = 0
        for prompts, completions in _texts(path, rows):
            yield first, prompts if has_prompts else None, completions
            first += completions.rows

    return (checked for checked, _ in pool.map(partial(_check, max_expansions), batches()))


def _texts(path: Path, rows: Iterable[dict[str, Any]]) -> Iterator[tuple[Ragged | None, Ragged]]:
    if path.suffix.lower() in COLUMNAR:
        for batch in read_batches(path, ["prompt", "completion"]):
            columns = {name: Ragged.of_arrow(texts_of(batch[name])) for name in batch.schema.names}
            yield columns.get("prompt"), columns["completion"]
        return
    # Not through Arrow, which would refuse the whole file for one row of junk.
    yield from in_batches((text_in(row.get("prompt")), text_in(row.get("completion"))) for row in rows)


def _check(max_expansions: int | None, batch: Batch, hints: Ragged | None = None) -> tuple[Checked, ReplayResult]:
    first, prompts, completions = batch
    replayed = replay(prompts, completions, max_expansions, hints)
    faults = {
        row: explain(replayed, prompts, completions, row) for row in np.flatnonzero(replayed.verdicts["code"]).tolist()
    }
    errors = [Finding(first + row, fault.line, fault.code, fault.message) for row, fault in faults.items()]
    return Checked(completions.rows, errors, traces=completions.rows), replayed


def check_config(dataset: Dataset, config: str, max_expansions: int | None, pool: Workers) -> Iterator[Checked]:
    """Apart from its errors, this holds a few numbers for each row."""
    shards = dataset.shards(config)
    starts = np.cumsum([0, *(shard.rows for shard in shards)])
    check = partial(_check_shard, dataset, max_expansions)
    keys, refused = np.empty(starts[-1], np.uint64), set()
    for first, checked, own_keys in pool.map(check, zip(shards, starts.tolist(), strict=False)):
        keys[first : first + checked.rows] = own_keys
        refused |= {error.row for error in checked.errors}
        yield checked
    # Outputs of a model may hold several tries at one problem.
    if dataset.kind == "traces":
        repeats = [error for error in _repeats(keys, shards, starts) if error.row not in refused]
        yield Checked(0, repeats)


def _check_shard(
    dataset: Dataset, max_expansions: int | None, job: tuple[Shard, int]
) -> tuple[int, Checked, NDArray[np.uint64]]:
    shard, first = job
    errors, keys, row = [], [np.empty(0, np.uint64)], first
    for batch in read_batches(dataset.file(shard), ["prompt", "completion", "parents", "expansions", "plan"]):
        prompts, completions = (Ragged.of_arrow(texts_of(batch[name])) for name in ("prompt", "completion"))
        is_ours = shard.config in FORMATS and {"parents", "expansions", "plan"} <= {*batch.schema.names}
        parents = Ragged.of_arrow_lists(batch["parents"]) if is_ours else None
        checked, replayed = _check(max_expansions, (row, prompts, completions), parents)
        errors += checked.errors
        if parents:
            same_plans = _same_plans(batch["plan"], completions, replayed)
            wrong = _wrong_columns(replayed, shard.config, numbers_in(batch["expansions"]), same_plans, parents)
            errors += [Finding(row + index, None, "wrong_column", message) for index, message in wrong]
        keys.append(replayed.verdicts["key"].copy())
        row += batch.num_rows
    errors.sort(key=lambda error: error.row or 0)
    return first, Checked(row - first, errors, traces=row - first), np.concatenate(keys)


def _same_plans(plans: pa.Array, completions: Ragged, replayed: ReplayResult) -> NDArray[np.bool_]:
    """Whether each list of actions is as long as its completion's plan, and is how that completion ends."""
    from pyarrow import compute

    joined = Ragged.of_arrow(compute.binary_join(plans, Ragged.of_texts([" "]).strings()[0]))
    same = replayed.verdicts["plan_length"] == np.diff(numbers_in(plans.offsets))
    rows, places = np.repeat(np.arange(joined.rows), joined.lengths), np.arange(joined.offsets[0], joined.offsets[-1])
    in_completions = places + (completions.offsets[1:] - joined.offsets[1:])[rows]
    fits = (joined.lengths <= completions.lengths)[rows]
    same[rows[fits][joined.data[places[fits]] != completions.data[in_completions[fits]]]] = False
    same[rows[~fits]] = False
    return cast(NDArray[np.bool_], same)


def _wrong_columns(
    replayed: ReplayResult, config: str, expansions: Records, same_plans: NDArray[np.bool_], parents: Ragged
) -> Iterable[tuple[int, str]]:
    verdicts, found = replayed.verdicts, replayed.parents
    same_parents = found.lengths == parents.lengths
    differing = np.flatnonzero(found.where(same_parents).data != parents.where(same_parents).data)
    same_parents[np.repeat(np.flatnonzero(same_parents), parents.lengths[same_parents])[differing]] = False
    agreements = {
        f"the completion to be {config}": verdicts["explicit"] == (config == "explicit"),
        "`expansions` to count the completion's": verdicts["expansions"] == expansions,
        "`plan` to be the completion's": same_plans,
        "`parents` to be the completion's": same_parents,
    }
    return {
        row: f"expected {expected}, found otherwise"
        for expected, agrees in agreements.items()
        for row in np.flatnonzero(~agrees & (verdicts["code"] == 0)).tolist()
    }.items()


def _repeats(keys: NDArray[np.uint64], shards: list[Shard], starts: Records) -> Iterator[Finding]:
    ordered = np.sort(keys)
    first_rows: dict[int, int] = {}
    for row in np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]])).tolist():
        if (first := first_rows.setdefault(int(keys[row]), row)) != row:
            here, there = (shards[np.searchsorted(starts, index, "right") - 1].split for index in (row, first))
            code = "duplicate" if here == there else "split_overlap"
            yield Finding(row, None, code, f"expected a new problem in {here}, found that of row {first} in {there}")
