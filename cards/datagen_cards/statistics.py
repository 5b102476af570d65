"""Statistics of a dataset for its card, and the summary that `show` makes of them.

Numeric columns are read whole, and the lengths of texts are measured on a sample.
"""

import itertools
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from datagen_cards import kinds, provenance
from datagen_cards.kinds import TABLE, kind_of, original_kind
from datagen_cards.plots import bar_plot, round_step, short
from datagen_cards.rows import RowReader
from datagen_formats.errors import DatagenError
from datagen_formats.reader import Dataset

_MOST_BARS = 30
_SAMPLE_RUNS = 4
_QUANTILES = (0, 0.5, 0.95, 1)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Distribution:
    """How one figure, such as the number of expansions, is spread over the rows."""

    label: str
    mean: float
    least: int
    median: int
    p95: int
    most: int
    bars: Sequence[tuple[str, int]]
    """Each bin's lowest value, and its rows."""
    sample: int | None
    """The rows that were measured, where that is not all of them."""

    @property
    def name(self) -> str:
        return "-".join(re.findall(r"\w+", self.label.lower()))

    @property
    def svg(self) -> str:
        rows = f"rows, in a sample of {self.sample:,}" if self.sample else "rows"
        return bar_plot(self.bars, title=self.label, x_label=f"median {self.median:,}", y_label=rows)


@dataclass(frozen=True)
class Statistics:
    splits: Table
    filters: Sequence[Table]
    """What was dropped, and why."""
    tables: Sequence[Table]
    distributions: Sequence[Distribution]


_NUMBERS = {
    "expansions": "Expansions",
    "backtracks": "Backtracks",
    "tokens": "Tokens",
    "optimal_length": "Shortest plan",
    "turns": "Turns",
    "calls": "Tool calls",
    "nodes": "Nodes in the tree",
    "hidden_nodes": "Hidden nodes",
    "clues": "Clues",
    "candidates": "Candidates to sift",
    "tool_calls": "Tool calls needed",
}
_FLAGS = {"correct": "Right answer", "state_complete": "Complete state", "state_grounded": "Grounded state"}
_LENGTHS: dict[str, tuple[str, Callable[[Any], int]]] = {
    "plan": ("Plan length", len),
    "completion": ("Characters in the completion", len),
    "messages": ("Characters in the conversation", lambda turns: sum(len(turn["content"] or "") for turn in turns)),
    "conversations": ("Characters in the conversation", lambda turns: sum(len(turn["value"]) for turn in turns)),
    "question": ("Words in the question", lambda text: len(text.split())),
    "text": ("Characters in the text", len),
    "links": ("Links", len),
}


def measure(dataset: Dataset) -> Statistics:
    """Compute the statistics of the default config. Each one is included if the config has the columns for it."""
    splits, filters = _splits(dataset), [*_reasons(dataset), *_rounds(dataset)]
    if not dataset.shards():
        return Statistics(splits, filters, [], [])
    types, own = dataset.column_types(), original_kind(dataset.manifest).statistics
    numbers = _tallies(dataset, [name for name in _NUMBERS if types.get(name, "").startswith("int")])
    found = [
        *(_distribution(_NUMBERS[name], tally) for name, tally in numbers.items()),
        # In a user's table, a column of a familiar name may hold anything.
        *(() if kind_of(dataset.manifest) is TABLE else _lengths(dataset, types)),
        *(resolve_name(own)(dataset) if own else ()),
    ]
    tables = [item for item in found if isinstance(item, Table)]
    distributions = [item for item in found if isinstance(item, Distribution)]
    return Statistics(splits, filters, [_sizes(distributions), *tables] if distributions else tables, distributions)


def share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "–"


def _splits(dataset: Dataset) -> Table:
    counts = {config: dataset.splits(config) for config in dataset.configs}
    splits = list(dict.fromkeys(itertools.chain(*counts.values())))
    rows = [[config, *(f"{rows.get(split, 0):,}" for split in splits)] for config, rows in counts.items()]
    return Table("Rows", ["Config", *splits], rows)


def _reasons(dataset: Dataset) -> Iterator[Table]:
    counts = dataset.counts
    dropped = sorted(counts.dropped.items(), key=lambda item: -item[1])
    steps = [("read", counts.read), *((f"dropped: {reason}", rows) for reason, rows in dropped), ("kept", counts.kept)]
    if dropped:
        yield Table("By reason", ["", "Rows", "Share"], [[step, f"{n:,}", share(n, counts.read)] for step, n in steps])


def _rounds(dataset: Dataset) -> Iterator[Table]:
    """The yield of each round of research. It comes from the manifest, since the rejected rows may be absent."""
    if rounds := dataset.manifest.facts.get("rounds"):
        reasons = sorted({reason for item in rounds for reason in item["dropped"]})
        rows = []
        for item in rounds:
            counts = (item["round"], item["samples"], *(item["dropped"].get(key, 0) for key in reasons), item["kept"])
            rows.append([*(f"{count:,}" for count in counts), share(item["kept"], item["samples"])])
        yield Table("By round", ["Round", "Read", *reasons, "Kept", "Yield"], rows)


def round_quality(dataset: Dataset) -> Iterator[Table]:
    """For each round of research, the share of samples with a right answer and with a sound state."""
    import polars as pl

    if not {"round", *_FLAGS} <= dataset.column_types().keys():
        return
    rounds = dataset.scan().group_by("round").agg(pl.len(), pl.col(list(_FLAGS)).mean()).sort("round").collect().rows()
    table = [
        [str(number), f"{count:,}", *("–" if rate is None else share(rate, 1) for rate in rates)]
        for number, count, *rates in rounds
    ]
    yield Table("The kept samples of each round", ["Round", "Rows", *_FLAGS.values()], table)


def pass_rate_table(dataset: Dataset) -> Iterator[Table]:
    """How many questions have each pass rate."""
    if "pass_rate" in dataset.column_types():
        counts = dataset.scan().group_by("pass_rate").len().sort("pass_rate").collect().rows()
        rows = [[share(rate, 1), f"{count:,}", share(count, dataset.counts.kept)] for rate, count in counts]
        yield Table("Questions by pass rate", ["Pass rate", "Rows", "Share"], rows)


def verdict_tables(dataset: Dataset) -> Iterator[Table]:
    """For a model's outputs, the shares that are valid, correct and both, and how often each error comes first."""
    import polars as pl

    rows, solved = dataset.scan(), (pl.col("valid") & pl.col("correct")).alias("solved")
    domains = rows.group_by("domain").agg(pl.len(), pl.col("valid", "correct").sum(), solved.sum()).sort("domain")
    table = [[str(name), f"{n:,}", *(share(k, n) for k in passed)] for name, n, *passed in domains.collect().rows()]
    yield Table("Verdicts", ["Domain", "Rows", "Valid", "Correct", "Solved"], table)
    errors = rows.select("error").drop_nulls().group_by("error").len().sort("len", "error", descending=[True, False])
    if table := [[error, f"{n:,}"] for error, n in errors.collect().rows()]:
        yield Table("First error", ["Error", "Rows"], table)


def block_counts(dataset: Dataset) -> Iterator[Distribution | Table | None]:
    """For Blocks World, the problems of each size. Small problems run out, so the sizes are not evenly mixed."""
    if dataset.manifest.recipe.settings.get("domain") != "blocks" or "size" not in dataset.column_types():
        return
    splits = dataset.splits()
    counts = {split: _tallies(dataset, ["size"], split)["size"] for split in splits}
    yield _distribution("Blocks", sum(counts.values(), Counter()))
    rows = [
        [str(size), *(f"{(n := counts[split].get(size, 0)):,} ({share(n, splits[split])})" for split in splits)]
        for size in sorted(set(itertools.chain(*counts.values())))
    ]
    yield Table("Problems by number of blocks", ["Blocks", *splits], rows)


def _lengths(dataset: Dataset, types: dict[str, str]) -> Iterator[Distribution | None]:
    names = [name for name in _LENGTHS if types.get(name, "").startswith(("string", "list"))]
    if not names:
        return
    rows = RowReader.of(dataset)
    # A research conversation is some fifty times the size of a trace.
    sample = rows.take(rows.spread(200 if "turns" in types else 2000, _SAMPLE_RUNS), names)
    for name in names:
        label, length = _LENGTHS[name]
        lengths = [length(row.values[name]) for row in sample if row.values[name] is not None]
        # The empty plan of a failed search is no short plan.
        lengths = list(filter(None, lengths)) if name == "plan" else lengths
        yield _distribution(label, Counter(lengths), len(sample) if len(sample) < len(rows) else None)


def _tallies(dataset: Dataset, names: Sequence[str], split: str | None = None) -> dict[str, Counter[int]]:
    """Count how often each value occurs in these columns of whole numbers. This takes no more memory for more rows."""
    tallies = {name: Counter[int]() for name in names}
    for batch in dataset.batches(None, split, names) if names else ():
        for name, tally in tallies.items():
            # Arrow's own conversion to numpy would spend a third of a second importing pandas.
            cells = np.from_dlpack(batch[name].drop_null() if batch[name].null_count else batch[name])
            values, counts = np.unique(cells, return_counts=True)
            tally.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
    return tallies


def _distribution(label: str, tally: Counter[int], sample: int | None = None) -> Distribution | None:
    if not tally:
        return None
    values, rows = sorted(tally), tally.total()
    rows_up_to = list(itertools.accumulate(tally[value] for value in values))
    least, median, p95, most = (values[bisect_left(rows_up_to, rows * part)] for part in _QUANTILES)
    # A long tail would squeeze the rest into one bar, so it shares the last.
    width = int(round_step((p95 - least + 1) / _MOST_BARS)) or 1
    first = least // width
    last = min(most // width, first + _MOST_BARS)
    bins = Counter[int]()
    for value, count in tally.items():
        bins[min(value // width, last)] += count
    labels = {index: short(index * width) + "+" * (index == last < most // width) for index in range(first, last + 1)}
    bars = [(label, bins[index]) for index, label in labels.items()]
    mean = sum(value * count for value, count in tally.items()) / rows
    return Distribution(label, mean, least, median, p95, most, bars, sample)


def _sizes(distributions: Sequence[Distribution]) -> Table:
    rows = [
        [
            item.label + (f" (sample of {item.sample:,})" if item.sample else ""),
            f"{item.mean:,.1f}",
            *(f"{figure:,}" for figure in (item.least, item.median, item.p95, item.most)),
        ]
        for item in distributions
    ]
    return Table("Lengths and difficulty", ["Per row", "Mean", "Least", "Median", "95%", "Most"], rows)


@dataclass(frozen=True)
class Summary:
    title: str
    about: str
    tables: list[Table]
    distributions: list[Distribution] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    terms: str = ""


def summarize(dataset: Dataset) -> Summary:
    import polars as pl

    manifest = dataset.manifest
    try:
        statistics = measure(dataset)
    except (DatagenError, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise DatagenError(f"{dataset.path} has a damaged shard; `datagen validate {dataset.path}` names it") from None
    return Summary(
        kinds.title_of(manifest),
        f"{kinds.description_for(manifest)} {kinds.authors_of(manifest)}".replace("`", ""),
        [table for table in (statistics.splits, *statistics.filters, *statistics.tables) if table.rows],
        [item for item in statistics.distributions if item.least < item.most],
        provenance.commands(manifest),
        " ".join([f"Licence: {manifest.recipe.license}.", *manifest.recipe.credits]),
    )


def summarize_table(path: Path, rows: RowReader, checked: str, found: Iterable[Table]) -> Summary:
    """`checked` says how the rows were checked, and `found` has the tables of what that found."""
    first = [row.values for row in rows.first()]
    examples = {name: value for values in reversed(first) for name, value in values.items() if value is not None}
    names = dict.fromkeys(name for values in first for name in values)
    columns = [[name, " ".join(str(examples.get(name))[:200].split())[:70]] for name in names]
    tables = [table for table in (*found, Table("Columns", ["Column", "First value"], columns)) if table.rows]
    return Summary(path.name, f"A table of {len(rows):,} row{'s' * (len(rows) != 1)}. {checked}".strip(), tables)
