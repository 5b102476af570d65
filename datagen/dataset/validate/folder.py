"""Checks that a folder holds what its manifest says: the shards' hashes, schemas and numbers of rows."""

import re
from collections.abc import Iterator
from functools import partial

from datagen.dataset.validate.findings import Checked, CheckOptions, Finding
from datagen.runtime.workers import start_workers
from datagen_cards.kinds import kind_of_config
from datagen_formats.errors import DatagenError
from datagen_formats.lintree.schema import FORMATS
from datagen_formats.manifest import Shard
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import SHARD_NAME
from datagen_formats.tables import block_lengths, read_schema

FILES_ONLY = "Of {}, only the hashes, counts and schema were checked."


def check_folder(dataset: Dataset, workers: int | None) -> Iterator[Finding]:
    manifest = dataset.manifest
    with start_workers(workers) as pool:
        yield from filter(None, pool.map(partial(_check_shard, dataset), manifest.shards))

    listed = {shard.path for shard in manifest.shards}
    for config in manifest.configs:
        for path in sorted((dataset.path / config).glob("*")):
            # The user's other files may lie here, but a pattern such as `train-*` would read this one as a shard.
            if re.fullmatch(SHARD_NAME, path.name) and f"{config}/{path.name}" not in listed:
                message = f"{path} is named like a shard but is not in the manifest; rename or move it"
                yield Finding(None, None, "stray_shard", message, config)

    counts, dropped = manifest.counts, sum(manifest.counts.dropped.values())
    if counts.read != counts.kept + dropped:
        yield Finding(None, None, "wrong_counts", f"expected read = {counts.kept + dropped}, found {counts.read}")
    for config in manifest.configs:
        if missing := set(kind_of_config(manifest, config).columns) - dataset.column_types(config).keys():
            yield Finding(None, None, "wrong_schema", f"expected the columns {sorted(missing)} too", config)
        rows = sum(dataset.splits(config).values())
        is_kept = config == dataset.default_config or (config in FORMATS and rows > 0)
        if (is_kept and rows != counts.kept) or (config == REJECTED and rows > dropped):
            expected = counts.kept if is_kept else f"at most {dropped}"
            yield Finding(None, None, "wrong_counts", f"expected {expected} rows, found {rows}", config)


def check_index(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[Checked]:
    """Check the files of a corpus's search index. The articles themselves make no claim that could be checked."""
    from datagen.retrac.corpus.index_folders import damaged_index_files

    messages = (
        f"{file} is damaged; delete {index}, and it will be built again" for file, index in damaged_index_files(dataset)
    )
    yield Checked(0, [Finding(None, None, "damaged_index", text) for text in messages], [FILES_ONLY.format(config)])


def _check_shard(dataset: Dataset, shard: Shard) -> Finding | None:
    path, found = dataset.path / shard.path, partial(Finding, None, None, config=shard.config)
    if damage := shard.damage(dataset.path):
        return found(
            "damaged_shard", f"{path} {damage}; to remake it, repeat the command, of the form: {dataset.command}"
        )
    try:
        schema, rows = read_schema(path), sum(block_lengths(path))
    except DatagenError as error:
        return found("damaged_shard", str(error))
    declared = [(column.name, column.type) for column in dataset.manifest.configs.get(shard.config, ())]
    # Parquet gives a list's items another name than Arrow does.
    actual = [(field.name, str(field.type).replace("<element:", "<item:")) for field in schema]
    if actual != [(name, kind.replace("<element:", "<item:")) for name, kind in declared]:
        expected, surplus = (
            [column for column in one if column not in other] for one, other in ((declared, actual), (actual, declared))
        )
        return found("wrong_schema", f"expected {expected or declared} in {path}, found {surplus or actual}")
    return found("wrong_counts", f"expected {shard.rows} rows in {path}, found {rows}") if rows != shard.rows else None
