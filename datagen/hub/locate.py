"""Finds the local file or folder that a path or a Hub id names."""

import difflib
from pathlib import Path

from datagen.hub.address import SCHEME, hub_address
from datagen_formats.errors import UsageError
from datagen_formats.reader import Dataset


def locate(source: str | Path | Dataset) -> Path:
    """The local file or folder that `source` names. A Hub id is downloaded first, to the Hub client's cache."""
    if isinstance(source, Dataset):
        return source.path
    if address := hub_address(source):
        from datagen.hub.download import download

        return download(address, None if SCHEME.match(str(source)) else str(source))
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
