"""The rule for every output: datagen replaces and deletes only what datagen wrote.

A file is datagen's if a manifest or a training record lists it, if it is one of datagen's temporary files, or if it
ends in a stamp, which is a comment that holds the hash of the rest. Journals and reply caches are datagen's too, but
their replies were paid for, so nothing deletes them.
"""

import filecmp
import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datagen_formats.errors import UsageError
from datagen_formats.files import PARTIAL, atomic
from datagen_formats.manifest import JOURNAL, PLOTS, REPLIES, Manifest

_STAMP_BYTES = len("<!-- datagen 0123456789abcdef -->\n")


def stamped(markup: str) -> bytes:
    """An HTML page or an SVG plot with its own hash in a last comment, which shows later that nobody has edited it."""
    content = markup.encode()
    return content + _stamp(content)


def belongs_to_user(path: Path) -> bool:
    """Whether writing a page or a plot at `path` would destroy something that datagen did not write."""
    if not path.is_file():
        return path.exists()
    content = path.read_bytes()
    return bool(content) and content[-_STAMP_BYTES:] != _stamp(content[:-_STAMP_BYTES])


def check_output(path: Path, option: str, overwrite: bool) -> None:
    """Refuse, before any work is done, to write a page or a plot over a user's file."""
    _refuse_special(path, option)
    if not overwrite and belongs_to_user(path):
        raise _in_the_way(path, option)


@contextmanager
def output_file(path: Path, option: str, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` once it is whole. `option` is the flag that named it.

    Without `overwrite`, a file that is in the way stays, unless it is ours or has the same bytes.
    """
    _refuse_special(path, option)
    path = path.resolve() if path.is_symlink() else path
    remove_leftovers(path.parent, re.escape(path.name))
    with atomic(path) as partial:
        yield partial
        if not overwrite and belongs_to_user(path) and not filecmp.cmp(path, partial, shallow=False):
            raise _in_the_way(path, option)


def is_paid_for(name: str) -> bool:
    """Whether this path of a dataset folder lies in its journal or its reply cache."""
    return Path(name).parts[0] in (JOURNAL, REPLIES)


def replaceable(manifest: Manifest, folder: Path) -> set[str]:
    """The paths in `folder` that a later run may replace or delete."""
    extras = {name for name in manifest.extras if not is_paid_for(name)}
    if manifest.format_version > 1:
        extras -= {name for name in extras if name.startswith(PLOTS) and belongs_to_user(folder / name)}
    elif manifest.complete:
        # Format 1 went on listing the scratch folder of a corpus after it had removed it.
        extras.discard("work")
    return {*extras, *manifest.superseded, *(shard.path for shard in manifest.shards)}


def remove(path: Path) -> None:
    """Remove a file or a folder that datagen wrote. If it is a symbolic link, only the link is removed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def leftovers(folder: Path, names: str) -> list[Path]:
    """The temporary files that a crash left in `folder`, for the files whose names match the pattern `names`."""
    ours = re.compile(rf"\.(?:{names})\.[0-9a-f]{{8}}{re.escape(PARTIAL)}")
    return [path for path in folder.glob(f".*{PARTIAL}") if ours.fullmatch(path.name)]


def remove_leftovers(folder: Path, names: str) -> None:
    for path in leftovers(folder, names):
        path.unlink(missing_ok=True)


def not_ours(path: Path) -> UsageError:
    """The error for a file that is in the way inside an output folder, where even `--overwrite` spares it."""
    return UsageError(f"{path} was not written by datagen; move it, or use another --out")


def _stamp(content: bytes) -> bytes:
    return f"<!-- datagen {hashlib.sha256(content).hexdigest()[:16]} -->\n".encode()


def _refuse_special(path: Path, option: str) -> None:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a plain file; use another {option}")


def _in_the_way(path: Path, option: str) -> UsageError:
    return UsageError(f"{path} exists and holds something else; use another {option}, or --overwrite")
