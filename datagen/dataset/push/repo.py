"""The state of a Hub repo at one commit, and the card that it gets when a dataset is added or replaced."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import yaml
from huggingface_hub import HfApi
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.hf_api import RepoFile

from datagen.hub.repos import RepoDataset, datasets_in, header_for, index
from datagen_cards.card import read_card
from datagen_cards.edits import Header, join_card, owners_keys, split_card, updated, with_part
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import CARD, MANIFEST, sha256_of
from datagen_formats.reader import Dataset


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


def _config_names(header: Header) -> set[str]:
    return {entry["config_name"] for entry in header.get("configs") or ()}
