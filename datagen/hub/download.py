"""Downloads a dataset or a file to the Hub client's cache. What has been downloaded once also opens offline."""

import glob
import logging
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from datagen.hub.address import Address
from datagen.hub.errors import hub_errors
from datagen.hub.layout import MANIFESTS, RepoDataset, datasets_in
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import CARD

log = logging.getLogger("datagen")


def download(address: Address, typed: str | None = None) -> Path:
    """The folder of the dataset, or the file, at `address`. `typed` is the user's text, if it may be a local path."""
    try:
        snapshot = index(address.repo_id, address.revision)
    except DatagenError as error:
        if typed:
            raise DatagenError(f"{typed} is not a file or folder here, and {error}") from None
        raise
    members = datasets_in(snapshot)
    if member := _chosen(members, address):
        shards = (glob.escape(member.folder + shard.path) for shard in member.manifest.shards)
        _fetch(address.repo_id, snapshot.name, shards)
        return snapshot / member.folder
    if address.path and (_fetch(address.repo_id, snapshot.name, [glob.escape(address.path)]) / address.path).is_file():
        return snapshot / address.path
    if members:
        choices = " or ".join(f"{address.repo_id}/{member.name}" for member in members)
        holds = f"has no dataset {address.path}" if address.path else "holds several datasets"
        raise UsageError(f"{address.repo_id} {holds}; use {choices}")
    if address.path:
        raise UsageError(f"{address.repo_id} has no file {address.path}; check the name on the repo's page")
    raise DatagenError(
        f"{address.repo_id} was not pushed by datagen; name one table in it as hf://{address.repo_id}/FILE"
    )


def index(repo_id: str, revision: str | None) -> Path:
    """Download the card and the manifests, and give the folder of that commit."""
    with disable_progress_bars():
        # Every repo has the last of these, so the folder is made even where there is nothing of ours.
        return _fetch(repo_id, revision, [*MANIFESTS, CARD, ".gitattributes"])


def _chosen(members: list[RepoDataset], address: Address) -> RepoDataset | None:
    """The dataset of the repo that `address` names, or None if it names none or is ambiguous."""
    if address.path:
        return next((member for member in members if member.name == address.path), None)
    if not members or (len(members) > 1 and members[0].folder):
        return None
    if others := [f"{address.repo_id}/{member.name}" for member in members[1:]]:
        log.info("opening %s; the repo also holds %s", members[0].name, ", ".join(others))
    return members[0]


def _fetch(repo_id: str, revision: str | None, patterns: Iterable[str]) -> Path:
    with hub_errors(repo_id), nullcontext() if sys.stderr.isatty() else disable_progress_bars():
        return Path(snapshot_download(repo_id, repo_type="dataset", revision=revision, allow_patterns=list(patterns)))
