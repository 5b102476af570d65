"""Copies the chosen rows of each config into a mix, and fills in the columns that only some of the datasets have."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from datagen.dataset.derived import conformed, keys_of, schema_of
from datagen.dataset.mix.choosing import MixSource
from datagen.dataset.mix.reordering import POSITION
from datagen_cards.edits import fingerprint
from datagen_formats.lintree.schema import BACKTRACKS, FORMATS, SAMPLE, SEARCH
from datagen_formats.questions import QUESTIONS
from datagen_formats.samples import SAMPLES
from datagen_formats.schemas import column

MIXED_FROM = column("mixed_from", pa.string(), "The dataset that the row came from.")


def mixed_schema(sources: Sequence[MixSource], config: str, has_samples: bool) -> pa.Schema:
    """The columns that any of the datasets has in this config, and those that the mix adds."""
    # Where two datasets describe a column differently, the one with more columns is the newer.
    schemas = sorted((schema_of(source.dataset, config) for source in sources), key=len, reverse=True)
    added = [SAMPLE] * has_samples
    if config in FORMATS:
        added = [BACKTRACKS, *added, *[SEARCH] * has_samples]
    if config in (*FORMATS, QUESTIONS, SAMPLES):
        added.append(MIXED_FROM)
    fields: dict[str, pa.Field] = {}
    for field in (field for schema in (*schemas, added) for field in schema):
        fields.setdefault(field.name, field)
    return pa.schema(fields.values())


def placed_batches(
    sources: Sequence[MixSource], kept: pl.DataFrame, config: str, schema: pa.Schema, by_group: bool
) -> Iterator[pa.RecordBatch]:
    """Yield the config's rows that belong to the `kept` rows of the index, each with its `POSITION`.

    With `by_group`, the config has one row for each group: it holds the questions of a dataset of samples.
    """
    for (number, origin), rows in kept.group_by("source", "origin", maintain_order=True):
        source = sources[number]
        rows = (rows.with_columns(key="group").unique("key", keep="first") if by_group else rows).sort("key")
        keys, places = rows["key"].to_numpy(), rows.select("position", "sample", "is_renamed")
        for batch in source.dataset.batches(config, origin):
            own_keys = (pl.Series(batch["id"]).hash() if by_group else keys_of(batch)).to_numpy()
            found = np.searchsorted(keys, own_keys).clip(max=len(keys) - 1)
            if (is_kept := keys[found] == own_keys).any():
                batch, place = batch.filter(is_kept), places[found[is_kept]]
                new = _new_columns(source, config, batch, place) | {POSITION.name: place["position"].to_arrow()}
                yield conformed(batch, schema.append(POSITION), new)


def _new_columns(source: MixSource, config: str, batch: pa.RecordBatch, place: pl.DataFrame) -> dict[str, pa.Array]:
    """Return the columns that the mix changes, and the values of those that this dataset lacks."""
    names, manifest = batch.schema.names, source.dataset.manifest
    defaults: dict[str, object] = {MIXED_FROM.name: source.name}
    if config in (QUESTIONS, SAMPLES):
        # An id must stay unique, although another dataset may hold another teacher's rounds on the same question.
        suffixes = pc.if_else(place["is_renamed"].to_arrow(), f"~{fingerprint(manifest)[:6]}", "")
        ids = (name for name in ("id", "question_id") if name in names)
        new = {name: pc.binary_join_element_wise(batch[name], suffixes, "") for name in ids}
    else:
        new = {SAMPLE.name: place["sample"].to_arrow()}
        defaults |= {"solved": True, "ending": "solved", "search": manifest.recipe.settings.get("search")}
    if config in FORMATS and BACKTRACKS.name not in names:
        from datagen.lintree.traces.render import count_backtracks
        from datagen_formats.ragged import Ragged

        new[BACKTRACKS.name] = pa.array(count_backtracks(Ragged.of_arrow_lists(batch["parents"])))
    return new | {name: pa.repeat(value, len(batch)) for name, value in defaults.items() if name not in names}
