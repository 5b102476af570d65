"""Where the index of a corpus is kept: beside its articles if possible, and otherwise in the cache."""

import atexit
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import tantivy

from datagen.retrac.corpus.indexing import INDEX, ensure_index
from datagen.retrac.corpus.seal import Seal, content_sha256, is_intact
from datagen_formats.files import cache_home
from datagen_formats.manifest import MANIFEST
from datagen_formats.reader import Dataset

log = logging.getLogger("datagen")


def find_or_build_index(dataset: Dataset, workers: int | None = None) -> Path:
    """The folder of an intact index. Where there is one already, nothing is written."""
    own, cached = _folders(dataset)
    # Files that are links belong to the Hub's download cache, which is not ours to add to.
    is_ours = is_writable(dataset.path) and is_writable(own) and not (dataset.path / MANIFEST).is_symlink()
    for folder in [own] if is_ours else [cached, own]:
        if is_intact(dataset, folder):
            return folder
    folder = own if is_ours else cached if is_writable(cached) else _temporary_folder() / cached.name
    if not is_intact(dataset, folder):
        log.info("Indexing the %s articles of %s", f"{dataset.counts.kept:,}", dataset.path)
        ensure_index(dataset, folder, workers)
    return folder


def open_text_index(folder: Path) -> tuple[tantivy.Schema, tantivy.Searcher]:
    if not is_writable(folder):
        # tantivy writes a lock file even to read. It maps the files at once, so the links can go straight away.
        with tempfile.TemporaryDirectory() as links:
            for file in folder.absolute().glob("[!.]*"):
                Path(links, file.name).symlink_to(file)
            return open_text_index(Path(links))
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    return index.schema, index.searcher()


def damaged_index_files(dataset: Dataset) -> Iterator[tuple[Path, Path]]:
    """Each index file that differs from its seal, with the folder of its index. Every byte is read."""
    for folder in _folders(dataset):
        if seal := Seal.load(dataset, folder):
            yield from ((file, folder) for file in seal.damaged_files(folder, every_byte=True))


def is_writable(folder: Path) -> bool:
    """Whether files can be made in this folder, which need not exist yet."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.access(path, os.F_OK))
    return os.access(nearest, os.W_OK)


def _folders(dataset: Dataset) -> tuple[Path, Path]:
    return dataset.path / INDEX, cache_home() / "indexes" / content_sha256(dataset)


@cache
def _temporary_folder() -> Path:
    log.warning("%s is read-only, so the index lasts for this run only; set DATAGEN_CACHE to keep it", cache_home())
    folder = tempfile.mkdtemp(prefix="datagen-index-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
