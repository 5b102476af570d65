"""Passes input files through a converter in blocks of a few megabytes, and writes the result as a dataset folder.

Each input file becomes one part of the folder, so a stopped conversion can go on.
"""

import itertools
import json
import pickle
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from datagen.dataset.convert.converters import Columns, Converter
from datagen.runtime.options import arguments_for
from datagen.runtime.terminal import progress
from datagen.runtime.workers import cores, start_workers
from datagen_cards import kinds, provenance
from datagen_cards.card import write_card
from datagen_cards.edits import fingerprint
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.errors import DatagenError
from datagen_formats.jsonl import batch_lines, row_lines
from datagen_formats.manifest import Counts, Input, Manifest, Part, Recipe, ShardFormat
from datagen_formats.reader import Dataset
from datagen_formats.schemas import column
from datagen_formats.shards import BATCH_BYTES, Layout, PartWriter
from datagen_formats.tables import COLUMNAR, block_lengths, read_batches, read_rows, read_schema
from datagen_formats.writer import DatasetWriter

Row = dict[str, Any]

_SPLIT = column("split", pa.string(), "The split that the row came from.")

# More would only add memory: the disk is the limit by then.
_MOST_WORKERS = 4


@dataclass
class InputFile:
    """A shard or a table file, with the columns `names`. `rows`, `ambiguous` and `skipped` grow as it is read."""

    path: Path
    names: Sequence[str]
    converter: Converter
    skip_invalid: bool
    place: str
    """How an error names the input."""
    first_row: int = 0
    label: str | None = None
    """The value of an added `split` column."""
    config: str = "default"
    split: str = "train"
    number: int | None = None
    """The number of the shard that the file becomes in a folder. A table has none, since it may need several."""
    repeats: Collection[int] = ()
    """The positions of the rows that are left out because an earlier one says the same."""
    rows: int = 0
    ambiguous: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    @property
    def is_columnar(self) -> bool:
        return self.path.suffix.lower() in COLUMNAR

    def blocks(self) -> Iterator[pa.RecordBatch] | Iterator[list[Row]]:
        return read_batches(self.path) if self.is_columnar else _blocks(read_rows(self.path))

    def schema(self) -> pa.Schema:
        fields = {item.name: item for item in (*self.unchanged_fields(), *self.converter.writes)}
        ordered = [fields[name] for name in self.converter.order(self.names) if name in fields]
        return pa.schema([*ordered, *[_SPLIT] * bool(self.label)])

    def batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """The converted rows. `schema` is this file's or, among shards, that of any of them."""
        written = [item.name for item in self.converter.writes]
        passing = pa.schema(item for item in schema if item.name not in written and not (self.label and item == _SPLIT))
        for block, changed in self._converted_blocks():
            batch = self._to_arrow(block, passing) if isinstance(block, list) else block
            arrays = {name: batch[name] for name in passing.names} | dict(zip(written, changed, strict=True))
            if self.label:
                arrays["split"] = pa.repeat(self.label, len(block))
            yield pa.RecordBatch.from_arrays([arrays[name] for name in schema.names], schema=schema)

    def lines(self) -> Iterator[bytes]:
        """The converted rows as JSONL. Rows from text never pass through Arrow, which would give them one shape."""
        if self.is_columnar:
            yield from map(batch_lines, self.batches(self.schema()))
            return
        for rows, changed in self._converted_blocks():
            new: Iterable[Row] = itertools.repeat({})
            if changed:
                batch = pa.RecordBatch.from_arrays(changed, schema=pa.schema(self.converter.writes))
                new = map(json.loads, batch_lines(batch).splitlines())
            yield row_lines(map(self._merged, rows, new))

    def _merged(self, old: Row, new: Row) -> Row:
        names = (name for name in self.converter.order(list(old)) if name in old or new[name] is not None)
        return {name: new[name] if name in new else old[name] for name in names}

    def columns_read(self, block: Any) -> Columns:
        """The columns of a block that the converter reads."""
        reads = self.converter.reads
        if isinstance(block, list):
            return {name: [row.get(name) for row in block] for name in reads}
        return {name: block[name] if name in block.schema.names else pa.nulls(len(block)) for name in reads}

    def _converted_blocks(self) -> Iterator[tuple[Any, Sequence[pa.Array]]]:
        """Yield each block, which is an Arrow batch or a list of dicts, with the new columns of its rows."""
        start = 0
        for block in self.blocks():
            change, length = self.converter.apply(self.columns_read(block)), len(block)
            if change.refused and not self.skip_invalid:
                at = min(change.refused)
                refusal = change.refusal(at, f"{self.place}, row {self.first_row + start + at}")
                raise DatagenError(f"{refusal}; fix it, or leave such rows out with --skip-invalid")
            repeated = (at for at in range(length) if start + at in self.repeats) if self.repeats else ()
            left_out = dict.fromkeys(repeated, "repeated_prompt")
            left_out |= {at: refusal.code for at, refusal in change.refused.items()}
            arrays = change.arrays
            if left_out or change.origins is not None:
                origins = range(length) if change.origins is None else change.origins
                kept = [at for at, origin in enumerate(origins) if origin not in left_out]
                arrays, block = [_take(each, kept) for each in arrays], _take(block, [origins[at] for at in kept])
            self.rows += len(block)
            self.ambiguous += change.ambiguous
            self.skipped.update(left_out.values())
            start += length
            yield block, arrays

    def unchanged_fields(self) -> Sequence[pa.Field]:
        """The Arrow fields of the columns that the converter does not remove."""
        names = [name for name in self.names if name not in self.converter.drops]
        try:
            return list(next(read_batches(self.path, names)).schema) if names else []
        except DatagenError as error:
            # Text was read once already for its names, so all that can be wrong with it is the mix of types.
            raise (error if self.is_columnar else self._mixed_types_error(error.__context__)) from None

    def _to_arrow(self, rows: list[Row], schema: pa.Schema) -> pa.RecordBatch:
        try:
            return pa.RecordBatch.from_pylist(rows, schema=schema)
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise self._mixed_types_error(error) from None

    def _mixed_types_error(self, cause: BaseException | None) -> DatagenError:
        return DatagenError(f"{self.place} has values that fit no Arrow column ({cause}); fix them, or write .jsonl")


def column_names(path: Path, most_rows: int | None) -> list[str]:
    """The names of a table's columns. In a text file a column may first appear in any row, so up to `most_rows` are
    read.
    """
    if path.suffix.lower() in COLUMNAR:
        return list(read_schema(path).names) if any(block_lengths(path)) else []
    return list(dict.fromkeys(name for row in itertools.islice(read_rows(path), most_rows) for name in row))


def _take(rows: Any, positions: list[int]) -> Any:
    return [rows[at] for at in positions] if isinstance(rows, list) else rows.take(pa.array(positions, pa.int64()))


def _blocks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    # Pickling is the quickest way to weigh nested values.
    return chunks_by_weight(rows, lambda row: len(pickle.dumps(row)), BATCH_BYTES)


def write_folder(
    source: Dataset | Path,
    inputs: Sequence[InputFile],
    out: Path,
    shard_format: ShardFormat,
    options: dict[str, Any],
    overwrite: bool,
) -> Dataset:
    """Convert the files, and write their rows to `out`. `options` are those of `convert` that the user has set."""
    firsts = {file.config: file for file in reversed(inputs)}
    schemas = {config: firsts[config].schema() for config in dict.fromkeys(file.config for file in inputs)}
    layout = Layout(out, schemas, shard_format, source.manifest.recipe if isinstance(source, Dataset) else None)
    whole = isinstance(source, Dataset) and not {"split", "config"} & options.keys()

    def write(file: InputFile) -> Part:
        with PartWriter(layout, _name(file), file.number) as part:
            for batch in file.batches(schemas[file.config]):
                part.write(file.config, file.split, batch)
            counts = Counts.of(file.rows, file.skipped) if file.config == inputs[0].config else Counts()
            if whole and isinstance(source, Dataset) and file is inputs[0]:
                counts += Counts.of(0, source.counts.dropped)
            return part.close(counts)

    reads = [source.path if isinstance(source, Dataset) else source]
    with DatasetWriter(layout, _recipe(source, options), overwrite=overwrite, reads=reads) as writer:
        done = writer.parts
        left = [file for file in inputs if _name(file) not in done]
        with start_workers(min(cores(), _MOST_WORKERS)) as workers, progress("converting", len(left)) as advance:
            for part in workers.map(write, left):
                writer.commit(part)
                advance(1)
        return writer.finish(write_card, _facts(source, whole) if isinstance(source, Dataset) else None)


def _name(file: InputFile) -> str:
    return f"{file.config}/{file.split}-{file.number or 0:05}"


def _recipe(source: Dataset | Path, options: dict[str, Any]) -> Recipe:
    flags = arguments_for(options)
    # A target such as `messages` is a kind of its own. `explicit` and `implicit` leave the kind as it is.
    to = options.get("to", "")
    to = "rendered" if options.get("render") else to
    to = "thinned" if "drop" in options and to not in kinds.KINDS else to
    if isinstance(source, Path):
        return Recipe(
            kind=to if to in kinds.KINDS else "table",
            command=("convert", source.name, *flags),
            settings={"convert": options},
            inputs=(Input.of_file(source),),
            license="unknown",
        )
    recipe, name = source.manifest.recipe, _folder_name(source.manifest)
    plugins = sorted({*provenance.plugins_of(source.manifest).values()})
    return replace(
        recipe,
        kind=to if to in kinds.KINDS else recipe.kind,
        command=("convert", name, *flags, *arguments_for({"plugin": plugins})),
        settings=recipe.settings | {"convert": options},
        inputs=(*recipe.inputs, Input(name, fingerprint(source.manifest))),
    )


def _folder_name(manifest: Manifest) -> str:
    """The name that the commands on a card use for the source folder, whose real path must not be published."""
    steps = len(provenance.commands(manifest))
    return kinds.name_of(manifest) + f"-{steps}" * (steps > 1)


def _facts(source: Dataset, whole: bool) -> dict[str, Any]:
    """The source's facts for the new manifest. The yield of each round is dropped unless the `whole` dataset was
    converted.
    """
    manifest = source.manifest
    facts = {name: value for name, value in manifest.facts.items() if whole or name != "rounds"}
    return facts | provenance.made_after(
        provenance.commands_into(manifest, _folder_name(manifest)), kinds.original_kind_name(manifest)
    )
