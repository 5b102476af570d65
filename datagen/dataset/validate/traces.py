"""Checks of search traces: each is replayed, its other columns must agree with it, and no problem may repeat."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from datagen.dataset.validate.findings import Checked, CheckOptions, Finding, TableFile
from datagen.lintree.traces.replay import ReplayResult, replay
from datagen.lintree.traces.texts import in_batches, read_trace_file, text_in, texts_of
from datagen.lintree.traces.verdicts import explain
from datagen.runtime.workers import start_workers
from datagen_formats.kernel import Records
from datagen_formats.lintree.schema import FORMATS
from datagen_formats.manifest import Shard
from datagen_formats.ragged import Ragged, numbers_in
from datagen_formats.reader import Dataset
from datagen_formats.tables import COLUMNAR, read_batches

_STRUCTURE_ONLY = "There is no prompt, so only the structure was checked: no step or plan was replayed."

Batch = tuple[int, Ragged | None, Ragged]
"""The number of the first row, the prompts and the completions."""
CheckedWithKeys = tuple[Checked, NDArray[np.uint64]]
"""The result for a batch, and a hash of each row's problem."""


def check_trace_file(path: Path, options: CheckOptions) -> Checked:
    prompt, completion = read_trace_file(path)
    prompts = None if prompt is None else Ragged.of_texts([prompt])
    return _check(options.max_expansions, (0, prompts, Ragged.of_texts([completion])))[0]


def check_trace_table(table: TableFile, options: CheckOptions) -> Iterator[Checked]:
    with start_workers(options.workers) as pool:
        yield from (checked for checked, _ in pool.map(partial(_check, options.max_expansions), _batches(table)))


def check_traces(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[Checked]:
    """Replay every trace. A problem may be there several times, as it is among a model's attempts."""
    return (checked for checked, _ in _check_shards(dataset, config, options))


def check_unique_traces(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[Checked]:
    """Replay every trace, and check that no problem is there twice. This keeps 8 bytes in memory for each row."""
    keys, refused, first = np.empty(sum(dataset.splits(config).values()), np.uint64), set(), 0
    for checked, own_keys in _check_shards(dataset, config, options):
        keys[first : first + checked.rows] = own_keys
        first += checked.rows
        refused |= {error.row for error in checked.errors}
        yield checked
    yield Checked(0, [error for error in _repeats(keys, dataset.shards(config)) if error.row not in refused])


def _batches(table: TableFile) -> Iterator[Batch]:
    names, first = ["prompt", "completion"], 0
    # Text does not go through Arrow, which would refuse the whole file for one row of junk.
    pairs = ((text_in(row.get("prompt")), text_in(row.get("completion"))) for row in table.rows(names))
    is_columnar = table.path.suffix.lower() in COLUMNAR
    for prompts, completions in map(_texts, read_batches(table.path, names)) if is_columnar else in_batches(pairs):
        yield first, prompts if "prompt" in table.columns else None, completions
        first += completions.rows


def _texts(batch: pa.RecordBatch) -> tuple[Ragged | None, Ragged]:
    """The prompts, if the batch has that column, and the completions."""
    prompts = Ragged.of_arrow(texts_of(batch["prompt"])) if "prompt" in batch.schema.names else None
    return prompts, Ragged.of_arrow(texts_of(batch["completion"]))


def _check(max_expansions: int | None, batch: Batch, hints: Ragged | None = None) -> tuple[Checked, ReplayResult]:
    first, prompts, completions = batch
    replayed = replay(prompts, completions, max_expansions, hints)
    faults = {
        row: explain(replayed, prompts, completions, row) for row in np.flatnonzero(replayed.verdicts["code"]).tolist()
    }
    errors = [Finding(first + row, fault.line, fault.code, fault.message) for row, fault in faults.items()]
    return Checked(completions.rows, errors, [_STRUCTURE_ONLY] if prompts is None else [], completions.rows), replayed


def _check_shards(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[CheckedWithKeys]:
    shards = dataset.shards(config)
    jobs = zip(shards, accumulate((shard.rows for shard in shards), initial=0), strict=False)
    with start_workers(options.workers) as pool:
        for batches in pool.map(lambda job: list(_check_shard(dataset, *job, options.max_expansions)), jobs):
            yield from batches


def _check_shard(dataset: Dataset, shard: Shard, first: int, max_expansions: int | None) -> Iterator[CheckedWithKeys]:
    for batch in read_batches(dataset.file(shard), ["prompt", "completion", "parents", "expansions", "plan"]):
        prompts, completions = _texts(batch)
        is_generated = shard.config in FORMATS and {"parents", "expansions", "plan"} <= {*batch.schema.names}
        parents = Ragged.of_arrow_lists(batch["parents"]) if is_generated else None
        checked, replayed = _check(max_expansions, (first, prompts, completions), parents)
        if parents:
            same_plans = _same_plans(batch["plan"], completions, replayed)
            wrong = _wrong_columns(replayed, shard.config, numbers_in(batch["expansions"]), same_plans, parents)
            checked.errors.extend(Finding(first + index, None, "wrong_column", message) for index, message in wrong)
        yield checked, replayed.verdicts["key"].copy()
        first += batch.num_rows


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
    """The valid rows whose other columns disagree with their completions, each with a message."""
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


def _repeats(keys: NDArray[np.uint64], shards: list[Shard]) -> Iterator[Finding]:
    """Report each row whose problem an earlier row has too."""
    ordered, ends = np.sort(keys), np.cumsum([shard.rows for shard in shards])
    first_rows: dict[int, int] = {}
    for row in np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]])).tolist():
        if (first := first_rows.setdefault(int(keys[row]), row)) != row:
            here, there = (shards[np.searchsorted(ends, index, "right")].split for index in (row, first))
            code = "duplicate" if here == there else "split_overlap"
            yield Finding(row, None, code, f"expected a new problem in {here}, found that of row {first} in {there}")
