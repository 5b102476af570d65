"""Checks for the optional dependencies, which are installed as extras such as `datagen[train]`."""

from importlib.util import find_spec

from datagen_formats.errors import DatagenError

_MODULE_OF_EXTRA = {"train": "trl", "vllm": "vllm", "ray": "ray"}


def require(extra: str, purpose: str) -> None:
    """Raise an error with the install command unless the extra is installed. `purpose` names what needs it."""
    if find_spec(_MODULE_OF_EXTRA[extra]) is None:
        raise DatagenError(f"{purpose} needs the {extra} extra; in datagen's folder, run: pip install '.[{extra}]'")
