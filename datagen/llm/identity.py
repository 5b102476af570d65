"""Stable names for servers and models, which the reply cache, journals and manifests use to tell runs apart."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec

from datagen.llm.options import LOOPBACK, api_root

OWN_SERVER = "vllm"
_SAMPLED_BYTES = 1 << 16


class OwnServerUrl(str):
    """The URL of a vLLM that we started. Its port is random, so the URL does not say which server it is."""


def server_id(url: str) -> str:
    """A name for a server that is the same for each usual way to write its URL."""
    if isinstance(url, OwnServerUrl):
        return OWN_SERVER
    root = api_root(url)
    # The query is left out, since it may hold a key.
    return digest(("localhost" if root.host in LOOPBACK else root.host, root.port, root.path))[:8]


def digest(value: Any) -> str:
    """A hash of any value that can be written as JSON."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


def public_name(model: str | Path) -> str:
    """A model's name without the path to it on this machine."""
    path = Path(model)
    return path.resolve().name if str(model).startswith(("/", ".", "~")) or path.is_dir() else str(model)


def identity_of(model: str) -> str:
    """The model's name. For a folder it includes a hash of the weights, as a model is often retrained in place."""
    if not (Path(model) / "config.json").is_file():
        return model if public_name(model) == model else f"{public_name(model)}@{digest(model)[:8]}"
    marks = hashlib.sha256()
    for path in sorted(Path(model).glob("*.safetensors")):
        with path.open("rb") as file:
            file.seek(path.stat().st_size // 2)
            marks.update(file.read(_SAMPLED_BYTES))
    return f"{public_name(model)}@{marks.hexdigest()[:8]}"
