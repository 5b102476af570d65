"""The files that `push` uploads for a dataset, and the last search for secrets in them.

The same dataset always gives the same bytes, so a file that the Hub already has is not sent again.
"""

import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import pyarrow as pa
from huggingface_hub import get_token
from msgspec.structs import replace

from datagen.runtime.terminal import progress
from datagen.runtime.workers import cores, start_workers
from datagen_cards.card import plot_files
from datagen_cards.statistics import Statistics
from datagen_formats.credentials import Secrets
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import CARD, JOURNAL, MANIFEST, Manifest, Shard, sha256_of
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import batch_writer, secret_in
from datagen_formats.tables import COLUMNAR, read_batches, read_schema

RAW_ROUNDS = f"{JOURNAL}.tar.zst"
_MOST_WORKERS = 4


@dataclass(frozen=True)
class Upload:
    """A dataset as it will lie on the Hub. `rejected` and `raw` say whether the dropped rows and the journal go too."""

    dataset: Dataset
    statistics: Statistics
    rejected: bool
    raw: bool
    scratch: Path
    """A temporary folder, which holds only the few shards that are being converted, and the raw rounds."""
    _converted: dict[Shard, Shard] = field(default_factory=dict)

    def manifest(self) -> Manifest:
        """The published manifest. Its shards' sizes and hashes are right once `files` has given them."""
        local = self.dataset.manifest
        parts = [replace(part, shards=tuple(map(self._published, self._chosen(part.shards)))) for part in local.parts]
        extras = (*plot_files(self.statistics), *[RAW_ROUNDS] * self.raw)
        return replace(local, parts=parts, extras=extras)

    def files(self) -> Iterator[tuple[str, bytes | Path]]:
        """Yield every file but the card, each with its path in the dataset's folder."""
        shards = self.shards()
        with start_workers(min(cores(), _MOST_WORKERS)) as workers, progress("uploading", len(shards)) as advance:
            for shard, path in zip(shards, workers.map(self._as_parquet, shards), strict=True):
                published = replace(self._published(shard), bytes=path.stat().st_size, sha256=sha256_of(path))
                self._converted[shard] = published
                yield published.path, path.read_bytes()
                if path.is_relative_to(self.scratch):
                    path.unlink()
                advance(1)
        if self.raw:
            yield RAW_ROUNDS, self._raw_rounds()
        yield from plot_files(self.statistics).items()
        self.manifest().save(self.scratch)
        yield MANIFEST, (self.scratch / MANIFEST).read_bytes()

    def shards(self) -> list[Shard]:
        """The local shards that are published."""
        return self._chosen(self.dataset.manifest.shards)

    def raw_files(self) -> list[Path]:
        """The journals that are published. Any other file in their folder may be the user's."""
        return sorted((self.dataset.path / JOURNAL).rglob("[!.]*.jsonl")) if self.raw else []

    def _chosen(self, shards: Iterable[Shard]) -> list[Shard]:
        return [shard for shard in shards if self.rejected or shard.config != REJECTED]

    def _published(self, shard: Shard) -> Shard:
        return self._converted.get(shard) or replace(shard, path=Path(shard.path).with_suffix(".parquet").as_posix())

    def _as_parquet(self, shard: Shard) -> Path:
        if shard.path.endswith(".parquet"):
            return self.dataset.file(shard)
        source, path = self.dataset.file(shard), self.scratch / self._published(shard).path
        with batch_writer(path, read_schema(source), "parquet") as writer:
            for batch in read_batches(source):
                writer.write_batch(batch)
        return path

    def _raw_rounds(self) -> Path:
        """Pack the journal, which has a file for each question, into one archive that names no user and no time."""
        path = self.scratch / RAW_ROUNDS
        with pa.CompressedOutputStream(str(path), "zstd") as stream, tarfile.open(fileobj=stream, mode="w|") as archive:
            for file in self.raw_files():
                entry = tarfile.TarInfo(file.relative_to(self.dataset.path).as_posix())
                entry.size = file.stat().st_size
                with file.open("rb") as content:
                    archive.addfile(entry, content)
        return path


def refuse_leaks(upload: Upload) -> None:
    """Stop if a file to be uploaded holds a key from the environment, or one that the dataset's settings reveal."""
    dataset = upload.dataset
    # Release 0.1 recorded `--extra-body` as it was given.
    secrets = Secrets.held(
        {"hub_token": get_token()}, msgspec.to_builtins((dataset.manifest.recipe, dataset.manifest.facts))
    )
    copy = f"`datagen convert {dataset.path} --out NEW` writes a copy without it"
    fixes = {
        dataset.path / MANIFEST: copy,
        **dict.fromkeys(map(dataset.file, upload.shards()), f"while that key is in the environment, {copy}"),
        dataset.path / CARD: "remove it from the card",
        **dict.fromkeys(upload.raw_files(), "replace it there with ***, or leave out --raw"),
    }
    for path in filter(Path.is_file, fixes):
        if secret := _secret_in_file(path, secrets):
            raise DatagenError(f"{path} holds a secret ({secret}), and nothing was pushed; {fixes[path]}")


def _secret_in_file(path: Path, secrets: Secrets) -> str | None:
    if path.suffix in COLUMNAR:
        return next(filter(None, (secret_in(batch, secrets) for batch in read_batches(path))), None)
    return secrets.found_in(path.read_bytes())
