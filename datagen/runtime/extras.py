"""Optional dependencies."""

from importlib.util import find_spec

from datagen_formats.errors import DatagenError

_PROOF_OF_INSTALL = {"train": "trl", "vllm": "vllm", "ray": "ray"}


def require(extra: str, purpose: str) -> None:
    """Stop with the install command unless the extra is there."""
    if find_spec(_PROOF_OF_INSTALL[extra]) is None:
        raise DatagenError(f"{purpose} needs the {extra} extra; in datagen's folder, run: pip install '.[{extra}]'")
