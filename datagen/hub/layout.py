"""How datasets lie in a repo.

The first lies at the top, as it would on disk, and its configs keep their names. Each further one has a folder of
its name, and that name before each config's: `sokoban/explicit/…` is the config `sokoban-explicit`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from datagen_cards.header import Header, config_entries, header_of
from datagen_cards.kinds import name_of
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import MANIFEST, Manifest

MANIFESTS = (MANIFEST, f"*/{MANIFEST}")


@dataclass(frozen=True)
class Member:
    folder: str
    """Empty, or a name and a slash."""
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


def members_in(snapshot: Path) -> list[Member]:
    """The datasets whose manifests have been downloaded to `snapshot`, the top one first."""
    return list(_members(snapshot, (path for pattern in MANIFESTS for path in sorted(snapshot.glob(pattern)))))


def header_for(members: Sequence[Member]) -> Header:
    ordered = sorted(members, key=lambda member: member.folder)
    configs = [entry for item in ordered for entry in config_entries(item.manifest, item.folder, item.prefix)]
    if len(ordered) > 1 and not ordered[0].folder:
        # The top dataset gets long names like the others', and code that uses its short ones goes on working.
        configs += config_entries(ordered[0].manifest, prefix=f"{ordered[0].name}-")
    return header_of([member.manifest for member in ordered], configs)


def _members(snapshot: Path, manifests: Iterable[Path]) -> Iterator[Member]:
    for path in manifests:
        try:
            yield Member(path.relative_to(snapshot).as_posix().removesuffix(MANIFEST), Manifest.load(path.parent))
        except DatagenError:
            # Other tools use the same file name. One of ours that cannot be read is an error.
            if b'"tool_version"' in path.read_bytes():
                raise
