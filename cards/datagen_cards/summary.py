"""The summary that `show` gives of a whole dataset: the card's figures, without its prose."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from datagen_cards import kinds, provenance
from datagen_cards.rows import RowReader
from datagen_cards.statistics import Distribution, Table, measure
from datagen_formats.errors import DatagenError
from datagen_formats.reader import Dataset


@dataclass(frozen=True)
class Summary:
    title: str
    about: str
    tables: list[Table]
    distributions: list[Distribution] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    terms: str = ""


def summarize(dataset: Dataset) -> Summary:
    manifest = dataset.manifest
    try:
        statistics = measure(dataset)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise DatagenError(f"{dataset.path} has a damaged shard; `datagen validate {dataset.path}` names it") from None
    return Summary(
        kinds.title_of(manifest),
        f"{kinds.description_for(manifest)} {kinds.original_kind(manifest).authors(manifest)}".replace("`", ""),
        [table for table in (statistics.splits, *statistics.filters, *statistics.tables) if table.rows],
        [item for item in statistics.distributions if item.least < item.most],
        provenance.commands(manifest),
        " ".join([f"Licence: {manifest.recipe.license}.", *manifest.recipe.credits]),
    )


def summarize_table(path: Path, rows: RowReader) -> Summary:
    first = [row.values for row in rows.take(range(100))]
    examples = {name: value for values in reversed(first) for name, value in values.items() if value is not None}
    names = dict.fromkeys(name for values in first for name in values)
    columns = [[name, " ".join(str(examples.get(name))[:200].split())[:70]] for name in names]
    tables = [Table("Columns", ["Column", "First value"], columns)] if columns else []
    return Summary(path.name, f"A table of {len(rows):,} row{'s' * (len(rows) != 1)}.", tables)
