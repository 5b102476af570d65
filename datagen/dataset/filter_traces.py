"""`datagen filter` on traces: counts each row's tokens, and drops rows by length, by outcome or by a user's rule."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from datagen.dataset.derived import conformed, keys_of, schema_of
from datagen.hub.locate import input_name, open_dataset
from datagen.llm.identity import public_name
from datagen.runtime.options import arguments_for, at_least, require
from datagen.runtime.plugins import Plugin, load_filters
from datagen.runtime.terminal import progress
from datagen_cards.card import write_card
from datagen_cards.edits import fingerprint
from datagen_cards.kinds import original_kind_name
from datagen_cards.provenance import commands_into, made_after
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.lintree.schema import TOKENS, TRACE_CONFIGS, TRACE_KINDS, rejected_schema
from datagen_formats.manifest import Counts, Input, Part, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter

TraceFilter = Callable[[dict[str, Any]], str | None] | str
"""A function from a row to a reason or None, or `FILE.py:NAME` or `MODULE:NAME` for one."""

# The tokenizer's records take some hundred bytes for each token, so it gets only this many rows at once.
_TOKENIZED_ROWS = 256


def filter_traces(
    path: str | Path | Dataset,
    *,
    tokenizer: str | Path | None = None,
    max_sample_tokens: int | None = None,
    correct_only: bool = False,
    filters: Sequence[TraceFilter] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    license: str | None = None,
) -> Dataset:
    """Write the traces that pass the filters as a new dataset. A row is kept or dropped in all configs at once.

    Args:
        path: A dataset of traces, or its Hub id.
        tokenizer: The student's tokenizer, as a Hub id or a folder. It adds the `tokens` column.
        max_sample_tokens: Drop the rows that have more tokens than this in either format.
        correct_only: Drop the searches that failed.
        filters: Functions that take a row of the first config as a dict, and return a reason to drop it or None.
        out: The folder to write; by default, one under `data/`.
        overwrite: Replace the dataset that is already in the folder.
        license: The licence id for the card; by default that of the dataset.

    Example:
        datagen.filter_traces("data/sokoban", tokenizer="Qwen/Qwen3-0.6B", max_sample_tokens=4096)
    """
    source, plugins = open_dataset(path), load_filters(filters)
    at_least(1, max_sample_tokens=max_sample_tokens)
    if source.kind not in TRACE_KINDS or not source.shards():
        raise UsageError(f"{source.path} holds no traces; give a folder that `datagen traces` made")
    if max_sample_tokens and not tokenizer:
        raise UsageError("--max-sample-tokens needs --tokenizer; give the student's, as a Hub id or a folder")
    if not (tokenizer or correct_only or plugins):
        raise UsageError("no filter is given; for traces use --tokenizer, --correct-only or --filter")
    judge = _TraceJudge(
        source, _load_tokenizer(tokenizer) if tokenizer else None, max_sample_tokens, correct_only, plugins
    )

    before, name = source.manifest.recipe, input_name(source.path)
    options: dict[str, Any] = {
        "tokenizer": tokenizer and public_name(tokenizer),
        "max_sample_tokens": max_sample_tokens,
    }
    options |= {"correct_only": correct_only, "filter": [plugin.label for plugin in plugins]}
    recipe = Recipe(
        kind=before.kind,
        command=("filter", name, *arguments_for(options | {"license": license})),
        settings=before.settings | {key: value for key, value in options.items() if value},
        seed=before.seed,
        inputs=(*before.inputs, Input(name, fingerprint(source.manifest))),
        license=license or before.license,
        credits=before.credits,
    )
    schemas = {config: schema_of(source, config) for config in source.configs if config != REJECTED}
    for config in judge.formats if tokenizer else ():
        schemas[config] = pa.schema([*(field for field in schemas[config] if field.name != TOKENS.name), TOKENS])
    schemas[REJECTED] = rejected_schema(schemas[source.default_config])
    layout = Layout(Path(out or f"data/{Path(name.partition('@')[0]).name}-filtered").expanduser(), schemas)
    with (
        DatasetWriter(layout, recipe, overwrite=overwrite, reads=[source.path]) as writer,
        progress("filtering", source.counts.kept * len(judge.formats)) as advance,
    ):
        for split in source.splits():
            # A user's filter may have been edited since the last run, so it is always run again.
            if plugins or f"{split}-filtered" not in writer.parts:
                writer.commit(_write_split(source, layout, split, judge.judge(split, advance)))
        return writer.finish(
            write_card, made_after(commands_into(source.manifest, name), original_kind_name(source.manifest))
        )


def _load_tokenizer(name: str | Path) -> Any:
    require("train", "--tokenizer")
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(Path(name).expanduser() if str(name).startswith("~") else name)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DatagenError(f"--tokenizer {name} cannot be used ({cause}); give a model's Hub id or folder") from None
    return tokenizer


class _TraceJudge:
    """Gives each row of a split its numbers of tokens, and its reason to be dropped if it has one."""

    def __init__(
        self, source: Dataset, tokenizer: Any, most_tokens: int | None, correct_only: bool, plugins: Sequence[Plugin]
    ) -> None:
        self._source, self._tokenizer, self._most_tokens = source, tokenizer, most_tokens
        self._correct_only, self._plugins = correct_only, plugins
        self.formats = [config for config in source.configs if config in TRACE_CONFIGS]

    def judge(self, split: str, advance: Callable[[int], None]) -> pl.DataFrame:
        """Return each row's `key` and `reason`, and a column of token counts that is named after each format."""
        source = self._source
        counts = {config: self._count(config, split, advance) for config in self.formats if self._tokenizer}
        longest = np.max([*counts.values()], axis=0) if counts else None
        keys, reasons = [], list[str | None]()
        for batch in source.batches(None, split, None if self._plugins else ["id", "sample", "solved"]):
            keys.append(keys_of(batch))
            for at, row in enumerate(batch.to_pylist(), len(reasons)):
                if counts:
                    row[TOKENS.name] = counts[source.default_config][at]
                reasons.append(self._reason(row, 0 if longest is None else longest[at]))
        return pl.DataFrame({"key": pl.concat(keys), "reason": pl.Series(reasons, dtype=pl.String), **counts})

    def _reason(self, row: dict[str, Any], tokens: int) -> str | None:
        if self._correct_only and row.get("solved") is False:
            return "not_correct"
        if self._most_tokens and tokens > self._most_tokens:
            return "too_many_tokens"
        return next(filter(None, (plugin.reason_to_drop(row, row["id"]) for plugin in self._plugins)), None)

    def _count(self, config: str, split: str, advance: Callable[[int], None]) -> list[int]:
        """Count what `datagen train` makes of each row: the prompt, the completion and the end-of-text token."""
        from datagen.llm.local_model import tokens_of

        counts: list[int] = []
        for batch in self._source.batches(config, split, ["prompt", "completion"]):
            for first in range(0, len(batch), _TOKENIZED_ROWS):
                texts = batch.slice(first, _TOKENIZED_ROWS).to_pydict()
                prompts = tokens_of(self._tokenizer, texts["prompt"])
                completions = tokens_of(self._tokenizer, texts["completion"], opening=False)
                counts += (len(prompt) + len(rest) + 1 for prompt, rest in zip(prompts, completions, strict=True))
                advance(len(prompts))
        return counts


def _write_split(source: Dataset, layout: Layout, split: str, judged: pl.DataFrame) -> Part:
    """Copy the kept rows of every config. Those that the first config loses join the dataset's rejected rows."""
    judged, rejected = judged.sort("key"), layout.schemas[REJECTED]
    with PartWriter(layout, f"{split}-filtered") as part:
        for config in source.configs:
            for batch in source.batches(config, split):
                if config == REJECTED:
                    part.write(REJECTED, split, conformed(batch, rejected, {}))
                    continue
                own = judged[judged["key"].search_sorted(keys_of(batch))]
                new = {TOKENS.name: own[config].to_arrow()} if config in own.columns else {}
                is_kept = own["reason"].is_null().to_numpy()
                part.write(config, split, conformed(batch, layout.schemas[config], new).filter(is_kept))
                if config == source.default_config:
                    new["reason"] = own["reason"].to_arrow()
                    part.write(REJECTED, split, conformed(batch, rejected, new).filter(~is_kept))
        dropped = Counter(judged["reason"].drop_nulls())
        # The problems that were dropped earlier stay counted, since `eval` reports those that were over budget.
        earlier = source.counts_of(split) or (source.counts if split == next(iter(source.splits())) else Counts())
        return part.close(Counts.of(len(judged) - dropped.total(), dropped) + Counts.of(0, earlier.dropped))
