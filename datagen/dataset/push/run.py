"""`push`: reads the state of a Hub repo, uploads a dataset's shards as Parquet, and changes the repo in one commit."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from textwrap import shorten
from typing import Self

import yaml
from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils.tqdm import disable_progress_bars

from datagen.dataset.push.upload import Upload, refuse_leaks
from datagen.dataset.validate.run import validate
from datagen.hub.locate import open_dataset
from datagen.hub.repos import LOG_IN, RepoDataset, datasets_in, header_for, hub_errors, index
from datagen.runtime.terminal import log
from datagen_cards.card import CardLocation, paragraphs, read_card
from datagen_cards.edits import Header, join_card, owners_keys, split_card, updated, with_part
from datagen_cards.kinds import kind_of, name_of
from datagen_cards.statistics import measure
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import CARD, JOURNAL, MANIFEST, sha256_of
from datagen_formats.reader import Dataset

_ATTEMPTS = 5
_UPLOAD_BYTES = 64 << 20
"""Files are sent in groups of about this size: few requests, and flat memory."""


@dataclass(frozen=True)
class PushResult:
    """What a push changed or, in a dry run, would change."""

    url: str
    address: str
    """The id by which datagen's commands open this dataset."""
    configs: tuple[str, ...]
    private: bool
    added: dict[str, int]
    """The bytes of each file that is new or changed."""
    deleted: tuple[str, ...]
    commit: str | None
    """None after a dry run, and where the repo was up to date."""


def push(
    source: str | Path | Dataset,
    repo_id: str,
    *,
    name: str | None = None,
    public: bool = False,
    rejected: bool = False,
    raw: bool = False,
    dry_run: bool = False,
) -> PushResult:
    """Validate a dataset, and upload it to the Hugging Face Hub as Parquet, in one commit.

    Args:
        source: A dataset folder, or its Hub id.
        repo_id: The dataset repo, as `owner/name`. It is created if it does not exist.
        name: The dataset's name among others in the repo; by default, its puzzle or its kind. A dataset of the same
            name is replaced.
        public: Make a new repo public instead of private.
        rejected: Also upload the dropped rows.
        raw: Also upload the journal of a distillation, which holds its raw rounds.
        dry_run: Only report what would be added and deleted.

    Example:
        result = datagen.push("data/blocks", "OWNER/lintree", dry_run=True)
        print(result.added)
    """
    if not re.fullmatch(r"[^/]+/[^/]+", repo_id):
        raise UsageError(f"{repo_id} is not a Hub id; write it as owner/name")
    if name is not None and not re.fullmatch(r"\w[\w-]{0,63}", name, re.ASCII):
        raise UsageError(f"--name {name} cannot name a config; use letters, digits, _ and -")
    dataset = open_dataset(source)
    if raw and not (kind_of(dataset.manifest).has_journal and (dataset.path / JOURNAL).is_dir()):
        raise UsageError(f"{dataset.path} has no raw rounds, which only `distill` keeps; leave out --raw")
    if not (dry_run or get_token()):
        raise DatagenError(f"there is no Hub token on this machine; {LOG_IN}")
    _refuse_unsound(dataset)

    api = HfApi()
    with TemporaryDirectory(prefix="datagen-") as scratch, hub_errors(repo_id, writing=True), disable_progress_bars():
        upload = Upload(dataset, measure(dataset), rejected, raw, Path(scratch))
        refuse_leaks(upload)
        for _ in range(_ATTEMPTS):
            repo = Repo.read(api, repo_id)
            _refuse_bad_header(api, repo, upload, name)
            if repo.commit is None and not dry_run:
                api.create_repo(repo_id, repo_type="dataset", private=not public, exist_ok=True)
                repo = Repo.read(api, repo_id)
            elif repo.commit and repo.private and public:
                log.warning("%s exists and stays private; --public applies to new repos only", repo_id)
            folder = repo.folder_for(name or name_of(dataset.manifest), may_be_top=name is None)
            try:
                return _push(upload, _Commit(api, repo, dry_run), folder, repo.private if repo.commit else not public)
            except HfHubHTTPError as error:
                if error.response.status_code != 412:
                    raise
                log.info("%s changed during the push; starting again from its new state", repo_id)
    raise DatagenError(f"{repo_id} keeps changing during the push; run the same command again when it is quiet")


@dataclass(frozen=True)
class Repo:
    """A repo's files, datasets (`members`) and card. If `commit` is None, the repo does not exist yet."""

    id: str
    commit: str | None = None
    private: bool = True
    files: Mapping[str, RepoFile] = field(default_factory=dict)
    members: Sequence[RepoDataset] = ()
    header: Header = field(default_factory=dict)
    text: str = ""

    @classmethod
    def read(cls, api: HfApi, repo_id: str) -> Self:
        try:
            info = api.dataset_info(repo_id)
        except RepositoryNotFoundError:
            return cls(repo_id)
        tree = api.list_repo_tree(repo_id, repo_type="dataset", revision=info.sha, recursive=True)
        files = {file.path: file for file in tree if isinstance(file, RepoFile)}
        snapshot = index(repo_id, info.sha)
        try:
            header, text = split_card((snapshot / CARD).read_text("utf-8")) if CARD in files else ({}, "")
        except (yaml.YAMLError, UnicodeError) as error:
            raise DatagenError(f"the card of {repo_id} cannot be read ({error}); fix it on the Hub") from None
        return cls(repo_id, info.sha, bool(info.private), files, datasets_in(snapshot), header, text)

    def member(self, name: str) -> RepoDataset | None:
        return next((member for member in self.members if member.name == name), None)

    def folder_for(self, name: str, *, may_be_top: bool) -> str:
        """The folder of the repo in which the dataset `name` goes. The first dataset may lie at the top."""
        if member := self.member(name):
            return member.folder
        return "" if may_be_top and not self.members and MANIFEST not in self.files else f"{name}/"

    def has(self, path: str, content: bytes | Path) -> bool:
        """Whether the repo already has this very content at `path`."""
        if not (file := self.files.get(path)):
            return False
        if file.lfs:
            digest = sha256_of(content) if isinstance(content, Path) else hashlib.sha256(content).hexdigest()
            return file.lfs.sha256 == digest
        blob = content.read_bytes() if isinstance(content, Path) else content
        if file.xet_hash:
            # A repo on Xet V2 storage gives no sha256.
            return file.size == len(blob) and file.xet_hash == _xet_hash(blob)
        return file.blob_id == hashlib.sha1(b"blob %d\0" % len(blob) + blob, usedforsecurity=False).hexdigest()

    def refuse_name_clash(self, new: RepoDataset) -> None:
        """Refuse to push `new` if one of its files or configs has the name of one that belongs to something else."""
        old = self.member(new.name)
        ours = _config_names(header_for(self.members))
        configs = _config_names(header_for(self._with(new))) & _config_names(self.header) - ours
        files = new.files & self.files.keys() - (old.files if old else set())
        if taken := sorted(files) or [f"a config {name}" for name in sorted(configs)]:
            raise DatagenError(f"{self.id} has {taken[0]}, which is not this dataset's; push under another --name")

    def card_with(self, new: RepoDataset, paragraphs: Sequence[str], local: Dataset) -> str:
        """The repo's card with the part about `new` rewritten. What the user wrote in the `local` card comes along."""
        after = header_for(self._with(new))
        header = updated(self.header, header_for(self.members), after)
        draft_header, draft = read_card(local)
        for key, value in owners_keys(draft_header, local.manifest).items():
            # What was edited on the Hub wins.
            if header.get(key) == after.get(key):
                header[key] = value
        return join_card(header, with_part(self.text, new.name, paragraphs, draft))

    def _with(self, new: RepoDataset) -> list[RepoDataset]:
        return [*(member for member in self.members if member.name != new.name), new]


class _Commit:
    """Gathers one commit. Large files are sent as they come, and count for nothing until `send`."""

    def __init__(self, api: HfApi, repo: Repo, dry_run: bool) -> None:
        self.api, self.repo, self._dry_run = api, repo, dry_run
        self.added: dict[str, int] = {}
        self._sent: list[CommitOperationAdd] = []
        self._waiting: list[CommitOperationAdd] = []

    def add(self, path: str, content: bytes | Path) -> None:
        size = len(content) if isinstance(content, bytes) else content.stat().st_size
        if self.repo.has(path, content):
            return
        self.added[path] = size
        if not self._dry_run:
            self._waiting.append(CommitOperationAdd(path, content))
        if sum(self.added[file.path_in_repo] for file in self._waiting) >= _UPLOAD_BYTES:
            self.api.preupload_lfs_files(self.repo.id, self._waiting, repo_type="dataset")
            self._sent, self._waiting = self._sent + self._waiting, []

    def send(self, deleted: tuple[str, ...], message: str) -> str | None:
        if self._dry_run or not (self.added or deleted):
            return None
        changes: list[CommitOperation] = [
            *self._sent,
            *self._waiting,
            *(CommitOperationDelete(path, is_folder=False) for path in deleted),
        ]
        return self.api.create_commit(
            self.repo.id, changes, repo_type="dataset", commit_message=message, parent_commit=self.repo.commit
        ).oid


def _push(upload: Upload, commit: _Commit, folder: str, private: bool) -> PushResult:
    dataset, repo = upload.dataset, commit.repo
    # The names are known before any shard is converted, so a clash costs no upload.
    repo.refuse_name_clash(RepoDataset(folder, upload.manifest()))
    for path, content in upload.files():
        commit.add(folder + path, content)
    new = RepoDataset(folder, upload.manifest())
    text = list(paragraphs(dataset, new.manifest, upload.statistics, CardLocation(repo.id, folder, new.prefix)))
    commit.add(CARD, repo.card_with(new, text, dataset).encode())

    old = repo.member(new.name)
    deleted = tuple(sorted(old.files & repo.files.keys() - new.files)) if old else ()
    oid = commit.send(deleted, f"{'Update' if old else 'Add'} {new.name} with datagen")
    configs = tuple(new.prefix + config for config in Dataset(dataset.path, new.manifest).configs)
    url, address = f"{commit.api.endpoint}/datasets/{repo.id}", f"{repo.id}/{folder}".rstrip("/")
    return PushResult(url, address, configs, private, commit.added, deleted, oid)


def _refuse_unsound(dataset: Dataset) -> None:
    """Refuse a dataset that is empty or fails validation."""
    if not dataset.shards():
        raise DatagenError(f"{dataset.path} has no kept rows, so there is nothing to push")
    # A model's outputs are published with their mistakes, so for those only the folder has to be sound.
    keeps_wrong_rows = kind_of(dataset.manifest).keeps_wrong_rows
    errors = (error for error in validate(dataset).errors if error.row is None or not keeps_wrong_rows)
    if first := next(errors, None):
        place = "" if first.row is None else f"row {first.row}: "
        raise DatagenError(
            f"{dataset.path} is not valid ({place}{first.code}: {first.message}), and nothing was pushed; "
            f"`datagen validate {dataset.path}` lists every error"
        )


def _refuse_bad_header(api: HfApi, repo: Repo, upload: Upload, name: str | None) -> None:
    """Have the Hub check the card's YAML, such as its licence id. A commit would do so only after the upload."""
    dataset = upload.dataset
    folder = repo.folder_for(name or name_of(dataset.manifest), may_be_top=name is None)
    header, _ = split_card(repo.card_with(RepoDataset(folder, upload.manifest()), [], dataset))
    try:
        api._validate_yaml(join_card(header, ""), repo_type="dataset")
    except ValueError as error:
        if not isinstance(error.__cause__, HfHubHTTPError):
            raise
        # The first line is the client's own heading, and the Hub lists every licence that it knows.
        said = shorten(str(error).partition("\n- ")[2], 200)
        raise DatagenError(
            f"the Hub refuses the card's header ({said}), and nothing was pushed; "
            f"correct it at the top of {dataset.path / CARD}"
        ) from None


def _xet_hash(content: bytes) -> str:
    from hf_xet import hash_files

    with NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        return str(hash_files([file.name])[0].hash)


def _config_names(header: Header) -> set[str]:
    return {entry["config_name"] for entry in header.get("configs") or ()}
