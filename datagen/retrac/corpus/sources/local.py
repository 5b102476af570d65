"""Works out what a local file or folder holds: a corpus, a dump, tables of articles or of facts, or documents."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from datagen.retrac.corpus.sources.documents.folder import documents_source, find_documents, is_dataset
from datagen.retrac.corpus.sources.documents.formats import FORMATS
from datagen.retrac.corpus.sources.dump import dump_source, is_dump, opens_as_dump
from datagen.retrac.corpus.sources.source import ArticleSource, Terms
from datagen.retrac.corpus.sources.table import Tables, table_source
from datagen.retrac.corpus.sources.triples import holds_triples, triples_source
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import MANIFEST
from datagen_formats.reader import Dataset
from datagen_formats.tables import COLUMNAR, READABLE, read_rows


def local_source(path: Path, tables: Tables) -> ArticleSource:
    documents = [] if is_dataset(path) else find_documents(path)
    # A README describes the data beside it, unless it is all that there is.
    has_documents = any(file.stem.lower() != "readme" for file in documents)
    if (path / MANIFEST).exists() and not has_documents:
        dataset = Dataset.open(path)
        shards, recipe = [dataset.file(shard) for shard in dataset.shards()], dataset.manifest.recipe
        return table_source(path, replace(tables, files=lambda: shards), Terms(recipe.license, recipe.credits))
    files = sorted(path.glob("[!.]*"), key=_natural_order) if path.is_dir() else [path]
    dumps, readable = list(filter(is_dump, files)), _tables_among(files, tables)
    if has_documents:
        # A sitemap or a `package.json` among documents is no source of articles.
        dumps = dumps if any(map(opens_as_dump, dumps)) else []
        readable = readable if any(tables.holds_articles(it) or _holds_facts(it) for it in readable) else []
        if data := dumps or readable:
            message = "warning: reading %s, and not the %s documents beside it; to read those, move it away"
            log.warning(message, data[0], f"{len(documents):,}")
    if dumps:
        return dump_source(path.resolve().name, dumps, tables.count)
    if readable and holds_triples(readable[0]) and not tables.text_column:
        return triples_source(path, readable, tables.count)
    if readable:
        return table_source(path, replace(tables, files=lambda: readable))
    if documents:
        return documents_source(path, documents, tables.count)
    endings = ", ".join([*FORMATS, *READABLE])
    raise UsageError(f"{path} holds no table, dump or document; give files that end in {endings} or .xml(.bz2)")


def _tables_among(files: list[Path], tables: Tables) -> list[Path]:
    readable = [file for file in files if file.suffix.lower() in READABLE]
    # Beside Arrow or Parquet files, JSON ones describe the data.
    readable = [file for file in readable if file.suffix.lower() in COLUMNAR] or readable
    if len(readable) < 2:
        return readable
    # A benchmark's folder has its questions beside its passages.
    return [it for it in readable if it.stem != "queries" and not _holds_only_questions(it, tables)] or readable


def _holds_only_questions(path: Path, tables: Tables) -> bool:
    with suppress(DatagenError):
        names = {name.lower() for row in islice(read_rows(path), 1) for name in row}
        return "question" in names and not tables.holds_articles(path)
    return False


def _holds_facts(path: Path) -> bool:
    with suppress(DatagenError):
        return holds_triples(path)
    return False


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)
