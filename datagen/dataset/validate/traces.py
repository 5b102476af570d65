"""Checks of search traces: each is replayed, its other columns must agree with it, and no problem may repeat."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from datagen.dataset.validate.findings import Checked, CheckOptions, Finding, TableFile
from datagen.lintree.puzzles.registry import require_puzzle_of
from datagen.lintree.traces.render import count_backtracks
from datagen.lintree.traces.replay import ReplayResult, replay
from datagen.lintree.traces.texts import read_trace_file, text_in, texts_of
from datagen.lintree.traces.verdicts import explain
from datagen.runtime.workers import start_workers
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.lintree.faults import Fault, FaultCode, quoted
from datagen_formats.lintree.schema import PLAN, PLAN_ONLY, TRACE_CONFIGS
from datagen_formats.manifest import Shard
from datagen_formats.ragged import Ragged, numbers_in
from datagen_formats.reader import Dataset
from datagen_formats.shards import BATCH_BYTES
from datagen_formats.tables import COLUMNAR, read_batches

_STRUCTURE_ONLY = "There is no prompt, so only the structure was checked: no step or plan was replayed."

_CLAIMS = ("solved", "drop_level")
_DERIVED = ("plan", "parents", "expansions", "backtracks")
_PLAN_ALONE = re.compile(r"\s*(?:<think>\s*</think>\s*)?(?:(?P<gave_up>NO_PLAN)|PLAN .*)\s*")


class TraceBatch(NamedTuple):
    """Rows to check. Their columns may claim that a search failed, or that the trace was dropped."""

    first: int
    """The number of the first row."""
    prompts: Ragged | None
    completions: Ragged
    failed: NDArray[np.bool_]
    plan_only: NDArray[np.bool_]

    @staticmethod
    def of_rows(first: int, rows: Sequence[Mapping[str, Any]], has_prompts: bool = True) -> "TraceBatch":
        prompts, texts = (Ragged.of_texts(text_in(row.get(name)) for row in rows) for name in ("prompt", "completion"))
        # A CSV file holds these values as text.
        failed = np.array([str(row.get("solved")).lower() == "false" for row in rows], np.bool_)
        plan_only = np.array([str(row.get("drop_level")) == str(PLAN_ONLY) for row in rows], np.bool_)
        return TraceBatch(first, prompts if has_prompts else None, texts, failed, plan_only)

    @staticmethod
    def of_arrow(first: int, batch: pa.RecordBatch) -> "TraceBatch":
        names, nothing = batch.schema.names, np.zeros(len(batch), np.bool_)
        prompts = Ragged.of_arrow(texts_of(batch["prompt"])) if "prompt" in names else None
        failed, plan_only = (
            np.array([value == claim for value in batch[name].to_pylist()], np.bool_) if name in names else nothing
            for name, claim in zip(_CLAIMS, (False, PLAN_ONLY), strict=True)
        )
        return TraceBatch(first, prompts, Ragged.of_arrow(texts_of(batch["completion"])), failed, plan_only)


CheckedWithKeys = tuple[Checked, NDArray[np.uint64]]
"""The result for a batch, and a hash of each row's problem."""


def check_trace_file(path: Path, options: CheckOptions) -> Checked:
    prompt, completion = read_trace_file(path)
    batch = TraceBatch.of_rows(0, [{"prompt": prompt, "completion": completion}], prompt is not None)
    return check_batch(options.max_expansions, batch)[0]


def check_trace_table(table: TableFile, options: CheckOptions) -> Iterator[Checked]:
    with start_workers(options.workers) as pool:
        yield from (checked for checked, _ in pool.map(partial(check_batch, options.max_expansions), _batches(table)))


def check_traces(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[Checked]:
    """Replay every trace. A problem may be there several times, as it is among a model's attempts."""
    return (checked for checked, _ in _check_shards(dataset, config, options))


def check_unique_traces(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[Checked]:
    """Replay every trace, and check that no sample of a problem is there twice. It keeps a hash of each row."""
    keys, refused, first = np.empty(sum(dataset.splits(config).values()), np.uint64), set(), 0
    for checked, own_keys in _check_shards(dataset, config, options):
        keys[first : first + checked.rows] = own_keys
        first += checked.rows
        refused |= {error.row for error in checked.errors}
        yield checked
    has_samples = "sample" in dataset.column_types(config)
    samples = (
        [numbers_in(batch["sample"]) for batch in dataset.batches(config, None, ["sample"])] if has_samples else []
    )
    repeats = _repeats(keys, np.concatenate(samples) if samples else None, dataset.shards(config))
    yield Checked(0, [error for error in repeats if error.row not in refused])


def _batches(table: TableFile) -> Iterator[TraceBatch]:
    names, first = ["prompt", "completion", *_CLAIMS], 0
    # Text does not go through Arrow, which would refuse the whole file for one row of junk.
    texts = chunks_by_weight(table.rows(names), lambda row: len(str(row.get("completion"))) + 1024, BATCH_BYTES)
    for rows in read_batches(table.path, names) if table.path.suffix.lower() in COLUMNAR else texts:
        is_text = isinstance(rows, list)
        yield (
            TraceBatch.of_rows(first, rows, "prompt" in table.columns) if is_text else TraceBatch.of_arrow(first, rows)
        )
        first += len(rows)


def check_batch(
    max_expansions: int | None, batch: TraceBatch, hints: Ragged | None = None
) -> tuple[Checked, ReplayResult]:
    """Replay the rows, and describe the first fault of each."""
    first, prompts, completions = batch[:3]
    replayed = replay(prompts, completions, max_expansions, hints)
    faults = ((row, fault_of(batch, replayed, row)) for row in suspect_rows(batch, replayed))
    errors = [Finding(first + row, fault.line, fault.code, fault.message) for row, fault in faults if fault]
    return Checked(completions.rows, errors, [_STRUCTURE_ONLY] if prompts is None else [], completions.rows), replayed


def suspect_rows(batch: TraceBatch, replayed: ReplayResult) -> list[int]:
    """The rows that may have a fault. A row that claims a failed search must be sound, and must end in `NO_PLAN`."""
    expected = np.where(batch.failed, FaultCode.NO_PLAN, 0)
    return np.flatnonzero(batch.plan_only | (replayed.verdicts["code"] != expected)).tolist()


def fault_of(batch: TraceBatch, replayed: ReplayResult, row: int) -> Fault | None:
    """The first fault of one of the `suspect_rows`."""
    code = replayed.verdicts["code"][row]
    if batch.plan_only[row] and code != FaultCode.BAD_PROMPT:
        return _fault_of_plan(batch, replayed, row)
    if code:
        return explain(replayed, batch.prompts, batch.completions, row)
    return Fault(None, "wrong_column", "NO_PLAN, as `solved` is false", "a solved search")


def _fault_of_plan(batch: TraceBatch, replayed: ReplayResult, row: int) -> Fault | None:
    """Check a row whose trace was dropped: it holds a plan that reaches the goal, or `NO_PLAN` if its search failed."""
    text, verdict = batch.completions.text(row), replayed.verdicts[row]
    match = _PLAN_ALONE.fullmatch(text)
    if not match or bool(match["gave_up"]) != batch.failed[row]:
        expected = "NO_PLAN" if batch.failed[row] else "a PLAN line"
        return Fault(None, "wrong_column", f"{expected} alone, as `drop_level` is {PLAN_ONLY}", quoted(text))
    if match["gave_up"] or verdict["correct"] or batch.prompts is None:
        return None
    legal, actions = int(verdict["plan_length"]), text.partition("PLAN ")[2].split()
    if legal < len(actions):
        return Fault(None, "illegal_plan", f"action {legal + 1} of the plan to be legal", quoted(actions[legal]))
    return Fault(None, "plan_misses_goal", "a plan that ends at the goal", quoted(text))


def _check_shards(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[CheckedWithKeys]:
    require_puzzle_of(dataset)
    shards = dataset.shards(config)
    jobs = zip(shards, accumulate((shard.rows for shard in shards), initial=0), strict=False)
    with start_workers(options.workers) as pool:
        for batches in pool.map(lambda job: list(_check_shard(dataset, *job, options.max_expansions)), jobs):
            yield from batches


def _check_shard(dataset: Dataset, shard: Shard, first: int, max_expansions: int | None) -> Iterator[CheckedWithKeys]:
    for batch in read_batches(dataset.file(shard), ["prompt", "completion", *_CLAIMS, *_DERIVED]):
        traces = TraceBatch.of_arrow(first, batch)
        is_generated = shard.config in TRACE_CONFIGS and "plan" in batch.schema.names
        parents = Ragged.of_arrow_lists(batch["parents"]) if is_generated and "parents" in batch.schema.names else None
        checked, replayed = check_batch(max_expansions, traces, parents)
        if is_generated:
            faulty = {error.row for error in checked.errors}
            for row, message in _wrong_columns(replayed, shard.config, batch, traces, parents):
                if first + row not in faulty:
                    checked.errors.append(Finding(first + row, None, "wrong_column", message))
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
    replayed: ReplayResult, config: str, batch: pa.RecordBatch, traces: TraceBatch, parents: Ragged | None
) -> Iterable[tuple[int, str]]:
    """The rows whose other columns disagree with their completions, each with a message."""
    verdicts, found = replayed.verdicts, replayed.parents
    is_in_format = (verdicts["explicit"] == (config == "explicit")) & (config != PLAN)
    agreements = {
        f"the completion to be {config}": is_in_format | traces.plan_only,
        "`plan` to be the completion's": _same_plans(batch["plan"], traces.completions, replayed),
    }
    for name, counts in (("backtracks", count_backtracks(found)), ("expansions", verdicts["expansions"])):
        if name in batch.schema.names:
            agreements[f"`{name}` to count the completion's"] = counts == numbers_in(batch[name])
    if parents:
        same = found.lengths == parents.lengths
        differing = np.flatnonzero(found.where(same).data != parents.where(same).data)
        same[np.repeat(np.flatnonzero(same), parents.lengths[same])[differing]] = False
        agreements["`parents` to be the completion's"] = same
    return {
        row: f"expected {expected}, found otherwise"
        for expected, agrees in agreements.items()
        for row in np.flatnonzero(~agrees).tolist()
    }.items()


def _repeats(keys: NDArray[np.uint64], samples: NDArray[Any] | None, shards: list[Shard]) -> Iterator[Finding]:
    """Report each row whose problem is in an earlier split, or whose problem and sample an earlier row has too."""
    ordered = np.sort(keys)
    rows = np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]))
    names = list(dict.fromkeys(shard.split for shard in shards))
    in_shards = np.searchsorted(np.cumsum([shard.rows for shard in shards]), rows, "right")
    splits = np.array([names.index(shard.split) for shard in shards])[in_shards]
    first_of_problem = _first_equal(keys[rows])
    first_of_sample = first_of_problem if samples is None else _first_equal(first_of_problem << 32 | samples[rows])
    crosses = splits != splits[first_of_problem]
    for at in np.flatnonzero(crosses | (first_of_sample < np.arange(len(rows)))).tolist():
        code, first = ("split_overlap", first_of_problem[at]) if crosses[at] else ("duplicate", first_of_sample[at])
        message = (
            f"expected a new problem in {names[splits[at]]}, found that of row {rows[first]} in {names[splits[first]]}"
        )
        yield Finding(int(rows[at]), None, code, message)


def _first_equal(values: NDArray[Any]) -> NDArray[np.intp]:
    """For each value, the index at which it first occurs."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return firsts[inverse]
