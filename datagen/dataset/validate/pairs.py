"""Checks of preference pairs: the chosen trace is solved, and the rejected one is worse."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from datagen.dataset.validate.findings import Checked, CheckOptions, Finding, TableFile
from datagen.dataset.validate.traces import TraceBatch, check_batch
from datagen.lintree.puzzles.registry import require_puzzle_of
from datagen.lintree.traces.preference import costs_of
from datagen_formats.chunking import chunks
from datagen_formats.reader import Dataset

_COLUMNS = ("prompt", "chosen", "rejected")
_BATCH_ROWS = 512


def check_pairs(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[Checked]:
    require_puzzle_of(dataset)
    return _check_rows(dataset.rows(config, None, _COLUMNS), options.max_expansions)


def check_pair_table(table: TableFile, options: CheckOptions) -> Iterator[Checked]:
    return _check_rows(table.rows(_COLUMNS), options.max_expansions)


def _check_rows(rows: Iterable[dict[str, Any]], max_expansions: int | None) -> Iterator[Checked]:
    for number, batch in enumerate(chunks(rows, _BATCH_ROWS)):
        first = number * _BATCH_ROWS
        (checked, chosen), (_, rejected) = (
            check_batch(
                max_expansions, TraceBatch.of_rows(first, [row | {"completion": row.get(side)} for row in batch])
            )
            for side in ("chosen", "rejected")
        )
        no_worse = (costs_of(rejected.verdicts) <= costs_of(chosen.verdicts)) & (chosen.verdicts["code"] == 0)
        message = "expected the rejected trace to fail or to take more steps than the chosen one, found otherwise"
        wrong = (Finding(first + row, None, "wrong_preference", message) for row in np.flatnonzero(no_worse).tolist())
        yield replace(checked, errors=[*checked.errors, *wrong])
