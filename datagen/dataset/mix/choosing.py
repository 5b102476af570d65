"""Decides which rows go into a mix, and where. It works on an index that has a few numbers for each row.

The index has these columns:

    source, origin  the number of the row's dataset, and the split that it has there
    split           the split that it gets in the mix
    key             a hash that finds the row in its dataset
    group           a hash of its problem or question, whose rows are taken or left together
    family          a hash of what must stay within one split: the problem under any renaming, or the question's root
    content         a hash that is equal for duplicates
    difficulty      what `--order difficulty` sorts by
    bytes           roughly its size
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from datagen.dataset.derived import row_key
from datagen_formats.questions import QUESTIONS
from datagen_formats.reader import Dataset
from datagen_formats.samples import SAMPLES

# The splits that are trained on, which are the only ones that weights apply to. Later ones give way in an overlap.
TRAINING_SPLITS = ("rl", "train")
_OTHER_BYTES = 256


@dataclass(frozen=True)
class MixSource:
    """One dataset of a mix."""

    dataset: Dataset
    name: str
    weight: float | None
    splits: dict[str, str]
    """The splits that it gives, each with its name in the mix."""


def index_of(sources: Sequence[MixSource], config: str) -> pl.DataFrame:
    """Read the index of the rows that the sources have in their main config."""
    index_split = {SAMPLES: _index_samples, QUESTIONS: _index_questions}.get(config, _index_traces)
    return pl.concat(
        index_split(source.dataset, config, origin)
        .cast({"difficulty": pl.Float64, "bytes": pl.Int64})
        .with_columns(
            pl.col("bytes").fill_null(0) + _OTHER_BYTES,
            source=pl.lit(number),
            origin=pl.lit(origin),
            split=pl.lit(split),
        )
        for number, source in enumerate(sources)
        for origin, split in source.splits.items()
    )


def _index_traces(dataset: Dataset, config: str, split: str) -> pl.DataFrame:
    from datagen.lintree.puzzles.registry import require_puzzle_of
    from datagen.lintree.puzzles.sampling import families_of
    from datagen_formats.ragged import Ragged

    require_puzzle_of(dataset)
    names, text = list(dataset.column_types(config)), pl.col("completion")
    prompts = (Ragged.of_arrow(batch["prompt"]) for batch in dataset.batches(config, split, ["prompt"]))
    # A failed search is harder than any that ended, so it gets no difficulty, which sorts last.
    difficulty = pl.when("solved").then("expansions") if "solved" in names else pl.col("expansions")
    columns = dataset.scan(config, split).select(
        row_key(names),
        group=pl.col("id").hash(),
        content=pl.struct("id", text).hash(),
        difficulty=difficulty,
        bytes=text.str.len_bytes() + pl.col("prompt").str.len_bytes(),
    )
    return columns.collect(engine="streaming").with_columns(family=np.concatenate([*map(families_of, prompts)]))


def _index_questions(dataset: Dataset, config: str, split: str) -> pl.DataFrame:
    columns = dataset.scan(config, split).select(
        row_key(["id"]),
        group=pl.col("id").hash(),
        content=pl.struct("question", "answer").hash(),
        difficulty="tool_calls",
        bytes=pl.col("tree").str.len_bytes(),
        family=pl.coalesce("root", "question").hash(),
    )
    return columns.collect(engine="streaming")


def _index_samples(dataset: Dataset, config: str, split: str) -> pl.DataFrame:
    lengths = pl.col("messages").list.eval(pl.element().struct.field("content").str.len_bytes())
    columns = dataset.scan(config, split).select(
        row_key(["id"]),
        group=pl.col("question_id").hash(),
        content=pl.col("messages").hash(),
        difficulty="turns",
        bytes=lengths.list.sum(),
    )
    roots = _index_questions(dataset, QUESTIONS, split).select("group", "family")
    return columns.collect(engine="streaming").join(roots, "group", "left", maintain_order="left")


def choose_rows(
    index: pl.DataFrame, sources: Sequence[MixSource], most_rows: int | None, order: str, seed: int
) -> pl.DataFrame:
    """Add the columns `reason`, which is null for a row that is kept, and `position`, which orders the kept rows.

    `sample` numbers the kept rows of each group, and `is_renamed` marks those whose id an earlier dataset has too.
    """
    random, reason = np.random.default_rng(seed), pl.col("reason")
    splits = sorted(index["split"].unique(maintain_order=True), key=lambda split: split != "test")
    ranked = [*(split for split in splits if split not in TRAINING_SPLITS), *TRAINING_SPLITS]
    rank = pl.col("split").replace_strict({split: rank for rank, split in enumerate(ranked)})
    overlaps, repeats = rank > rank.min().over("family"), ~pl.struct("split", "content").is_first_distinct()
    index = index.with_columns(
        reason=pl.when(overlaps).then(pl.lit("split_overlap")).when(repeats).then(pl.lit("duplicate")),
        shuffled=random.permutation(len(index)),
        group_draw=random.permutation(len(index)),
    ).with_columns(pl.col("group_draw").first().over("source", "group"))

    # Each dataset gives its groups in a random order, for as long as a whole group still fits its quota.
    usable = reason.is_null().cum_sum().over("source", "split", order_by="group_draw")
    index = index.with_columns(usable.alias("needed")).join(
        _quotas(index, sources, most_rows), ["source", "split"], "left", maintain_order="left"
    )
    is_surplus = pl.col("needed").max().over("source", "group") > pl.col("quota")
    index = index.with_columns(reason.fill_null(pl.when(is_surplus).then(pl.lit("over_share"))))

    sort_keys = {"shuffle": ["shuffled"], "difficulty": ["difficulty", "shuffled"], "given": ["source"]}[order]
    index = index.with_columns(
        sample=pl.int_range(pl.len()).over("group", reason.is_null()),
        is_renamed=pl.col("source") > pl.col("source").min().over("group", reason.is_null()),
    ).sort(sort_keys, nulls_last=True, maintain_order=True)
    return index.with_columns(position=pl.int_range(pl.len()).over("split", reason.is_null()))


def _quotas(index: pl.DataFrame, sources: Sequence[MixSource], most_rows: int | None) -> pl.DataFrame:
    """Return how many rows each dataset may give to each training split.

    The shares follow the weights, or else the datasets' sizes. No row is repeated, so the scarcest dataset sets the
    size of the split.
    """
    usable = index.filter(pl.col("reason").is_null(), pl.col("split").is_in(TRAINING_SPLITS))
    rows, weights = pl.col("len"), {number: float(source.weight or 1) for number, source in enumerate(sources)}
    weight = pl.col("source").replace_strict(weights) if any(source.weight for source in sources) else rows
    scale = (rows / weight).min().over("split")
    if most_rows:
        scale = pl.min_horizontal(scale, most_rows / weight.sum().over("split"))
    # The small addition keeps a quota such as 300 from being rounded down to 299.
    return usable.group_by("source", "split").len().select("source", "split", quota=scale * weight + 1e-6)
