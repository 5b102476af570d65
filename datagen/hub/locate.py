"""Tells Hub ids from local paths, and finds the local file or folder that either one names."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

from datagen_formats.errors import UsageError
from datagen_formats.reader import Dataset
from datagen_formats.tables import READABLE

# A `Path` turns `hf://` into `hf:/`.
SCHEME = re.compile(r"(?:hf:/+|https:/+(?:huggingface|hf)\.co/)(?:datasets/)?")
_ADDRESS = re.compile(r"(?P<repo_id>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w.-]+))?(?:/(?P<path>.*))?", re.ASCII)
_DOWNLOADED = re.compile(r"/datasets--(?P<owner>[^/]+?)--(?P<repo>[^/]+)/snapshots/(?P<commit>\w{40})(?P<path>.*)")
_FILE_ENDINGS = (*READABLE, ".txt", ".xml", ".bz2", ".gz")


@dataclass(frozen=True)
class Address:
    """`owner/repo[@revision][/path]` on the Hub."""

    repo_id: str
    revision: str | None
    path: str
    """One dataset of a shared repo, or one file. Empty for the repo as a whole."""


def hub_address(source: str | Path) -> Address | None:
    """Parse a Hub id. Anything that looks like a local path gives None, so a mistyped path never leaves the machine."""
    text = str(source).rstrip("/")
    scheme = SCHEME.match(text)
    if not (match := _ADDRESS.fullmatch(text, scheme.end() if scheme else 0)):
        return None
    address, first = Address(match["repo_id"], match["revision"], match["path"] or ""), text.partition("/")[0]
    local = first == "data" or Path(first).exists() or "/" in address.path or text.lower().endswith(_FILE_ENDINGS)
    return address if scheme or not local else None


def input_name(path: Path) -> str:
    """What a published card calls an input: a download by its Hub id at that commit, anything else by its last name."""
    # Not resolved, since the Hub client's files are links to blobs.
    if not (match := _DOWNLOADED.search(path.absolute().as_posix())):
        return path.resolve().name
    return "hf://" * path.is_file() + match.expand(r"\g<owner>/\g<repo>@\g<commit>\g<path>")


def locate(source: str | Path | Dataset) -> Path:
    """The local file or folder that `source` names. A Hub id is downloaded first, to the Hub client's cache."""
    if isinstance(source, Dataset):
        return source.path
    if address := hub_address(source):
        from datagen.hub.repos import download

        return download(
            address.repo_id, address.revision, address.path, None if SCHEME.match(str(source)) else str(source)
        )
    path = Path(source).expanduser()
    if not path.exists():
        near = difflib.get_close_matches(path.name, [other.name for other in path.parent.glob("*")], n=1)
        raise UsageError(
            f"{path} does not exist; " + (f"did you mean {path.parent / near[0]}?" if near else "check the path")
        )
    return path


def open_dataset(source: str | Path | Dataset) -> Dataset:
    """Open a finished dataset for reading.

    Args:
        source: The dataset's folder, or its Hub id, in which case it is downloaded first.

    Example:
        first = next(datagen.open_dataset("data/blocks").rows("explicit", "test"))
    """
    return Dataset.open(locate(source))
