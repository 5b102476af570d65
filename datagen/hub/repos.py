"""How datasets lie in a Hub repo, how they are downloaded, and what the Hub client's errors mean.

The first dataset lies at the top, as it would on disk, and its configs keep their names. Each further one has a folder
of its name, and that name before each config's: `sokoban/explicit/…` is the config `sokoban-explicit`.

Downloads go to the Hub client's cache, so what has been downloaded once also opens offline.
"""

import glob
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import errors, snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from datagen.runtime.terminal import log
from datagen_cards.edits import Header, config_entries, header_of
from datagen_cards.kinds import name_of
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import CARD, MANIFEST, Manifest

MANIFESTS = (MANIFEST, f"*/{MANIFEST}")


LOG_IN = "run `hf auth login`, or set HF_TOKEN"

# The base of every transport error, in whichever HTTP library this version of the client uses.
_HTTP_ERROR: type[Exception] = errors.HTTPError  # type: ignore[attr-defined]
_OF_THE_HUB = (_HTTP_ERROR, ConnectionError, errors.LocalEntryNotFoundError, errors.FileMetadataError)


@dataclass(frozen=True)
class RepoDataset:
    """One of the datasets in a repo."""

    folder: str
    """Its folder with a closing slash, or empty if it lies at the top of the repo."""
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


def datasets_in(snapshot: Path) -> list[RepoDataset]:
    """The datasets whose manifests have been downloaded to `snapshot`, the top one first."""
    found = []
    for path in (path for pattern in MANIFESTS for path in sorted(snapshot.glob(pattern))):
        try:
            folder = path.relative_to(snapshot).as_posix().removesuffix(MANIFEST)
            found.append(RepoDataset(folder, Manifest.load(path.parent)))
        except DatagenError:
            # Other tools use the same file name. A manifest of datagen's that cannot be read is an error.
            if b'"tool_version"' in path.read_bytes():
                raise
    return found


def header_for(members: Sequence[RepoDataset]) -> Header:
    """The YAML header for the card of a repo that holds these datasets."""
    ordered = sorted(members, key=lambda member: member.folder)
    configs = [entry for item in ordered for entry in config_entries(item.manifest, item.folder, item.prefix)]
    if len(ordered) > 1 and not ordered[0].folder:
        # The top dataset gets long names like the others', and code that uses its short ones goes on working.
        configs += config_entries(ordered[0].manifest, prefix=f"{ordered[0].name}-")
    return header_of([member.manifest for member in ordered], configs)


def download(repo_id: str, revision: str | None, path: str, typed: str | None) -> Path:
    """The folder of the dataset, or the file, at `path` in a repo. `typed` is the user's text, if it may be local."""
    try:
        snapshot = index(repo_id, revision)
    except DatagenError as error:
        if typed:
            raise DatagenError(f"{typed} is not a file or folder here, and {error}") from None
        raise
    members = datasets_in(snapshot)
    if member := _chosen(members, repo_id, path):
        shards = (glob.escape(member.folder + shard.path) for shard in member.manifest.shards)
        _fetch(repo_id, snapshot.name, shards)
        return snapshot / member.folder
    if path and (_fetch(repo_id, snapshot.name, [glob.escape(path)]) / path).is_file():
        return snapshot / path
    if members:
        choices = " or ".join(f"{repo_id}/{member.name}" for member in members)
        holds = f"has no dataset {path}" if path else "holds several datasets"
        raise UsageError(f"{repo_id} {holds}; use {choices}")
    if path:
        raise UsageError(f"{repo_id} has no file {path}; check the name on the repo's page")
    raise DatagenError(f"{repo_id} was not pushed by datagen; name one table in it as hf://{repo_id}/FILE")


def index(repo_id: str, revision: str | None) -> Path:
    """Download the card and the manifests, and give the folder of that commit."""
    with disable_progress_bars():
        # Every repo has the last of these, so the folder is made even where there is nothing of ours.
        return _fetch(repo_id, revision, [*MANIFESTS, CARD, ".gitattributes"])


def _chosen(members: list[RepoDataset], repo_id: str, path: str) -> RepoDataset | None:
    """The dataset of the repo that `path` names, or None if it names none or is ambiguous."""
    if path:
        return next((member for member in members if member.name == path), None)
    if not members or (len(members) > 1 and members[0].folder):
        return None
    if others := [f"{repo_id}/{member.name}" for member in members[1:]]:
        log.info("opening %s; the repo also holds %s", members[0].name, ", ".join(others))
    return members[0]


def _fetch(repo_id: str, revision: str | None, patterns: Iterable[str]) -> Path:
    with hub_errors(repo_id), nullcontext() if sys.stderr.isatty() else disable_progress_bars():
        return Path(snapshot_download(repo_id, repo_type="dataset", revision=revision, allow_patterns=list(patterns)))


@contextmanager
def hub_errors(repo_id: str, *, writing: bool = False) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError as error:
        raise UsageError(f"{repo_id} is not a Hub id ({error}); write it as owner/name") from None
    except (*_OF_THE_HUB, RuntimeError, ValueError) as error:
        # The client wraps the errors of uploads, of cache misses and of a card's YAML in others.
        cause = error.__cause__ if isinstance(error.__cause__, errors.HfHubHTTPError) else error
        if not isinstance(cause, _OF_THE_HUB) and not isinstance(error.__cause__, _OF_THE_HUB):
            raise
        raise DatagenError(_explain(cause, repo_id, writing)) from None


def _explain(error: BaseException, repo_id: str, writing: bool) -> str:
    """Say what went wrong and what to do. The error's own text is never used, since it can hold a signed URL."""
    again = "run the same command again" + ", and what has arrived is not sent twice" * writing
    if not isinstance(error, errors.HfHubHTTPError):
        return f"the Hub could not be reached for {repo_id}; check the network and HF_HUB_OFFLINE, then {again}"
    status, said = error.response.status_code, " ".join((error.server_message or "no reason given").split())
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repo_id} has no such revision; check what follows the @"
    if isinstance(error, errors.GatedRepoError):
        return f"{repo_id} is gated; ask for access on its page, then {LOG_IN}"
    if writing and status in (401, 403, 404):
        return f"the Hub does not let this token write to {repo_id} ({said}); with a token that may, {LOG_IN}"
    if status in (401, 403, 404):
        return f"the Hub has no dataset {repo_id} that you may read; check the name, or for a private one {LOG_IN}"
    return f"the Hub answered {status} for {repo_id} ({said}); {again}"
