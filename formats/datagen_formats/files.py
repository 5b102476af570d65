"""Files that appear whole or not at all, folders that one run holds at a time, and the place for caches."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from datagen_formats.errors import DatagenError, UsageError

PARTIAL = ".partial"
LOCK = ".datagen.lock"
STAGING = ".datagen-staging"
"""The folder, inside an output folder, in which a run makes what will replace the files there."""


def cache_home() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "datagen")
    return Path(os.environ.get("DATAGEN_CACHE") or usual).expanduser()


def flush(path: Path) -> None:
    """Wait until a file's content is on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and rename it to `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A worker that was given up for dead may still be writing the same file, so each attempt has its own name.
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        yield partial
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and hold it against other runs. The system lets go if this one is killed."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file; give --out a folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise DatagenError(f"another run is writing {folder}; wait for it, or use another --out") from None
    with held:
        yield


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that it appears whole or not at all."""
    with atomic(path) as partial:
        partial.write_bytes(content)
