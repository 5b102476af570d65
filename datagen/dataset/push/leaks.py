"""The last look for secrets before a dataset leaves this machine."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from huggingface_hub import get_token

from datagen.dataset.push.contents import Contents
from datagen_formats.credentials import Secrets
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import CARD, MANIFEST
from datagen_formats.shards import secret_in
from datagen_formats.tables import read_batches


def refuse_leaks(contents: Contents) -> None:
    """Stop if a file that would be uploaded holds a key of ours, or one that the dataset's own settings reveal."""
    for path, secret, fix in _leaks(contents):
        raise DatagenError(f"{path} holds a secret ({secret}), and nothing was pushed; {fix}")


def _leaks(contents: Contents) -> Iterator[tuple[Path, str, str]]:
    """Each file that holds a secret, with the secret's origin and the way to be rid of it."""
    dataset = contents.dataset
    # Release 0.1 recorded `--extra-body` as it was given.
    recorded = msgspec.to_builtins((dataset.manifest.recipe, dataset.manifest.facts))
    secrets = Secrets.held({"hub_token": get_token()}, recorded)
    copy = f"`datagen convert {dataset.path} --out NEW` writes a copy without it"
    yield from _in_file(dataset.path / MANIFEST, secrets, copy)
    for path in map(dataset.file, contents.shards()):
        for batch in read_batches(path):
            if secret := secret_in(batch, secrets):
                yield path, secret, f"while that key is in the environment, {copy}"
    yield from _in_file(dataset.path / CARD, secrets, "remove it from the card")
    for path in contents.raw_files():
        yield from _in_file(path, secrets, "replace it there with ***, or leave out --raw")


def _in_file(path: Path, secrets: Secrets, fix: str) -> Iterator[tuple[Path, str, str]]:
    if path.is_file() and (secret := secrets.found_in(path.read_bytes())):
        yield path, secret, fix
