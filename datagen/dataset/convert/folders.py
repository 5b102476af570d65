"""Writes converted rows as a dataset folder. Each input file becomes one part, so a stopped conversion can go on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from datagen.dataset.convert.files import InputFile
from datagen.runtime.options import arguments_for
from datagen.runtime.terminal import progress
from datagen.runtime.workers import cores, start_workers
from datagen_cards import kinds, provenance
from datagen_cards.card import write_card
from datagen_cards.header import fingerprint
from datagen_formats.manifest import Counts, Input, Manifest, Part, Recipe, ShardFormat
from datagen_formats.reader import Dataset
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter

# More would only add memory: the disk is the limit by then.
_MOST_WORKERS = 4


@dataclass(frozen=True)
class ConversionJob:
    """An input file, with the config, the split and the number of the shard that it becomes."""

    file: InputFile
    config: str
    split: str
    number: int | None
    """None for a table, which may need any number of shards."""


def write_folder(
    source: Dataset | Path,
    jobs: Sequence[ConversionJob],
    out: Path,
    shard_format: ShardFormat,
    options: dict[str, Any],
    overwrite: bool,
) -> Dataset:
    """Run the jobs, and write their rows to `out`. `options` are those of `convert` that are not at their defaults."""
    firsts = {job.config: job.file for job in reversed(jobs)}
    schemas = {config: firsts[config].schema() for config in dict.fromkeys(job.config for job in jobs)}
    layout = Layout(out, schemas, shard_format, source.manifest.recipe if isinstance(source, Dataset) else None)
    whole = isinstance(source, Dataset) and not {"split", "config"} & options.keys()

    def write(job: ConversionJob) -> Part:
        with PartWriter(layout, _name(job), job.number) as part:
            for batch in job.file.batches(schemas[job.config]):
                part.write(job.config, job.split, batch)
            found = job.file.counts
            counts = Counts.of(found.rows, found.skipped) if job.config == jobs[0].config else Counts()
            if whole and isinstance(source, Dataset) and job is jobs[0]:
                counts += Counts.of(0, source.counts.dropped)
            return part.close(counts)

    reads = [source.path if isinstance(source, Dataset) else source]
    with DatasetWriter(layout, _recipe(source, options), overwrite=overwrite, reads=reads) as writer:
        done = writer.parts
        left = [job for job in jobs if _name(job) not in done]
        with start_workers(min(cores(), _MOST_WORKERS)) as workers, progress("converting", len(left)) as advance:
            for part in workers.map(write, left):
                writer.commit(part)
                advance(1)
        return writer.finish(write_card, _facts(source, whole) if isinstance(source, Dataset) else None)


def _name(job: ConversionJob) -> str:
    return f"{job.config}/{job.split}-{job.number or 0:05}"


def _recipe(source: Dataset | Path, options: dict[str, Any]) -> Recipe:
    flags = arguments_for(options)
    # A target such as `messages` is a kind of its own. `explicit` and `implicit` leave the kind as it is.
    to = options.get("to", "")
    if isinstance(source, Path):
        return Recipe(
            kind=to if to in kinds.KINDS else "table",
            command=("convert", source.name, *flags),
            settings={"convert": options},
            inputs=(Input.of_file(source),),
            license="unknown",
        )
    recipe, name = source.manifest.recipe, _folder_name(source.manifest)
    return replace(
        recipe,
        kind=to if to in kinds.KINDS else recipe.kind,
        command=("convert", name, *flags),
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
