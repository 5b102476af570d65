"""How datasets lie in a repo.

The first lies at the top, as it would on disk, and its configs keep their names. Each further one has a folder of
its name, and that name before each config's: `sokoban/explicit/…` is the config `sokoban-explicit`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from datagen_cards.header import Header, config_entries, header_of
from datagen_cards.kinds import name_of
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import MANIFEST, Manifest

MANIFESTS = (MANIFEST, f"*/{MANIFEST}")


@dataclass(frozen=True)
class RepoDataset:
    """One of the datasets in a repo."""

    folder: str
    """Its folder with a closing slash, or empty if it lies at the top of the repo."""
    manifest: Manifest

    @property
    def name(self) -> str:
        return self.folder.rstrip("/") or name_of(self.manifest)

    @property
    def prefix(self) -> str:
        return self.folder.replace("/", "-")

    @property
    def files(self) -> set[str]:
        """Every file of the repo that is this dataset's. In a pushed manifest the extras are single files."""
        names = (MANIFEST, *self.manifest.extras, *(shard.path for shard in self.manifest.shards))
        return {self.folder + name for name in names}


def datasets_in(snapshot: Path) -> list[RepoDataset]:
    """The datasets whose manifests have been downloaded to `snapshot`, the top one first."""
    found = []
    for path in (path for pattern in MANIFESTS for path in sorted(snapshot.glob(pattern))):
        try:
            folder = path.relative_to(snapshot).as_posix().removesuffix(MANIFEST)
            found.append(RepoDataset(folder, Manifest.load(path.parent)))
        except DatagenError:
            # Other tools use the same file name. A manifest of datagen's that cannot be read is an error.
            if b'"tool_version"' in path.read_bytes():
                raise
    return found


def header_for(members: Sequence[RepoDataset]) -> Header:
    """The YAML header for the card of a repo that holds these datasets."""
    ordered = sorted(members, key=lambda member: member.folder)
    configs = [entry for item in ordered for entry in config_entries(item.manifest, item.folder, item.prefix)]
    if len(ordered) > 1 and not ordered[0].folder:
        # The top dataset gets long names like the others', and code that uses its short ones goes on working.
        configs += config_entries(ordered[0].manifest, prefix=f"{ordered[0].name}-")
    return header_of([member.manifest for member in ordered], configs)
