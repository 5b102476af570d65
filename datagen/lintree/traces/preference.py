"""Pairs the best and the worst trace of each problem, for preference training such as DPO."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from datagen.lintree.puzzles.registry import PUZZLES
from datagen.lintree.traces.replay import replay
from datagen.lintree.traces.texts import texts_of
from datagen_formats.kernel import Records
from datagen_formats.lintree.faults import FaultCode
from datagen_formats.lintree.schema import PREFERENCE
from datagen_formats.ragged import Ragged

_FAILED = 1 << 62


def costs_of(verdicts: Records) -> NDArray[np.int64]:
    """Rank traces, the best lowest: by expansions as the reward does, and then by the length of the plan.

    Every trace that is not solved has the same cost, which is above all others.
    """
    costs = verdicts["expansions"].astype(np.int64) << 31 | verdicts["plan_length"]
    return np.where(verdicts["code"] == FaultCode.NONE, costs, _FAILED)


def preference_pairs(read: Callable[[], Iterable[pa.RecordBatch]]) -> Iterator[pa.RecordBatch]:
    """Yield one pair for each problem whose traces differ in cost, in the order in which pairs become complete.

    `read` gives batches with a `prompt` and a `completion`. It is called twice, first to rank the traces and then to
    fetch them, so that only the half of a pair that came first has to wait in memory.
    """
    ranked = pl.concat(map(_ranked, read())).with_row_index("row").filter("is_problem").sort("cost", "row")
    problems = ranked.group_by("domain", "key").agg(
        best=pl.col("row").first(), worst=pl.col("row").last(), differ=pl.col("cost").n_unique() > 1
    )
    pairs = problems.filter("differ").with_row_index("pair")
    halves = pairs.unpivot(["best", "worst"], index="pair", variable_name="role", value_name="row")
    halves = halves.join(ranked.select("row", "id", "domain", "cost"), "row").sort("row")

    waiting: dict[int, dict[str, object]] = {}
    first = 0
    for batch in read():
        start, end = (halves["row"].search_sorted(row) for row in (first, first + len(batch)))
        own = halves[start:end]
        texts = (texts_of(batch[name]).take((own["row"] - first).to_arrow()) for name in ("prompt", "completion"))
        complete = []
        for half, prompt, text in zip(own.iter_rows(named=True), *(each.to_pylist() for each in texts), strict=True):
            side = "chosen" if half["role"] == "best" else "rejected"
            pair = waiting.setdefault(half["pair"], {"id": half["id"], "domain": half["domain"], "prompt": prompt})
            pair |= {side: text, f"{side}_expansions": None if half["cost"] == _FAILED else half["cost"] >> 31}
            if "chosen" in pair and "rejected" in pair:
                complete.append(waiting.pop(half["pair"]))
        first += len(batch)
        if complete:
            yield pa.RecordBatch.from_pylist(complete, schema=PREFERENCE)


def _ranked(batch: pa.RecordBatch) -> pl.DataFrame:
    """Replay a batch, and return each row's problem and cost."""
    prompts, completions = (Ragged.of_arrow(texts_of(batch[name])) for name in ("prompt", "completion"))
    replayed = replay(prompts, completions)
    names, keys = [*PUZZLES, ""], replayed.verdicts["key"]
    domains = [names[domain] for domain in replayed.domains.tolist()]
    return pl.DataFrame(
        {
            "id": [f"{domain}-{key:016x}" for domain, key in zip(domains, keys.tolist(), strict=True)],
            "domain": domains,
            "key": np.ascontiguousarray(keys),
            "cost": costs_of(replayed.verdicts),
            "is_problem": replayed.problems.lengths > 0,
        }
    )
