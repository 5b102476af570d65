"""Builds a corpus's index from its shards: names, the link graph and the full-text index.

The articles are cut by their size alone into runs of neighbours, and one thread writes each run as a tantivy segment.
The segments are listed in order and never merged. So the index is the same however many workers made it, an
interrupted build keeps its finished runs, and tantivy's own tie-break is by article number.
"""

import atexit
import itertools
import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tantivy
from filelock import FileLock

from datagen.retrac.corpus.graph import Adjacency, Names, NamesWriter
from datagen.retrac.corpus.index_folders import Seal, index_folders, is_intact, is_writable
from datagen.retrac.corpus.words import fold, grams, one_line, split_characters
from datagen.runtime.terminal import log, progress
from datagen.runtime.workers import start_processes
from datagen_formats.articles import ARTICLES, Article, Fact, from_batch
from datagen_formats.errors import DatagenError
from datagen_formats.files import cache_home
from datagen_formats.manifest import MANIFEST
from datagen_formats.reader import Dataset
from datagen_formats.tables import read_batches

_RUN_BYTES = 48 << 20
# What an article costs to index apart from its text, counted as text.
_ARTICLE_BYTES = 600
_MAX_RUNS = 64
# Only a ceiling, at which tantivy would start a second segment; a run stays far below it.
_HEAP_BYTES = 4_000_000_000


@dataclass(frozen=True)
class _Segment:
    """A run of articles that one worker indexes."""

    dataset: Dataset
    folder: Path
    start: int
    stop: int

    @property
    def scratch(self) -> Path:
        return self.folder / "runs" / str(self.start)


def ensure_index(dataset: Dataset, folder: Path, workers: int | None = None) -> None:
    """Build the index in `folder`, or finish it, unless every byte of it is intact."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if is_intact(dataset, folder, every_byte=True):
            return
        if Seal.load(dataset, folder) != Seal.unfinished(dataset):
            shutil.rmtree(folder / "runs", ignore_errors=True)
            Seal.unfinished(dataset).save(folder)
        # Another process may have these files mapped, and would crash if they were rewritten in place.
        for file in folder.glob("*.npy"):
            file.unlink()
        runs = [_Segment(dataset, folder, *span) for span in itertools.pairwise(_write_names(dataset, folder))]
        with (
            start_processes(workers, len(runs)) as pool,
            progress("Indexing", dataset.counts.kept) as advance,
        ):
            for count in pool.map(_write_segment, runs):
                advance(count)
        _join(runs, folder)
        if not Adjacency.load(folder / "links").values.size:
            log.warning("No article of %s links to another, so it can be searched but gives no questions", dataset.path)
        Seal.of_files(dataset, folder).save(folder)
        shutil.rmtree(folder / "runs", ignore_errors=True)


def _write_names(dataset: Dataset, folder: Path) -> list[int]:
    """Number the titles and categories, and return the bounds of the runs."""
    titles, categories = NamesWriter(), NamesWriter()
    distinct: set[str] = set()
    sizes = [np.zeros(1, np.int32)]
    for batch in dataset.batches(ARTICLES, columns=["title", "url", "text", "categories", "redirects"]):
        first = titles.count
        titles.add(batch["title"].to_pylist())
        redirects = batch["redirects"]
        titles.add_aliases(redirects.flatten().to_pylist(), first + redirects.value_parent_indices().to_numpy())
        titles.add_aliases(batch["url"].to_pylist(), np.arange(first, titles.count), loose=False)
        distinct.update(batch["categories"].flatten().unique().to_pylist())
        sizes.append(pc.binary_length(batch["text"]).to_numpy() + _ARTICLE_BYTES)
    categories.add(sorted(distinct))
    titles.save(folder / "titles")
    categories.save(folder / "category_names")
    ends = np.cumsum(np.concatenate(sizes), dtype=np.int64)
    runs = min(_MAX_RUNS, int(ends[-1]) // _RUN_BYTES + 1)
    return sorted({0, *ends.searchsorted(np.arange(1, runs) * ends[-1] // runs).tolist(), titles.count})


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", tokenizer_name="whitespace")
    builder.add_text_field("grams", tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field("title", tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field("name", tokenizer_name="raw", index_option="freq")
    builder.add_text_field("links", tokenizer_name="whitespace", index_option="basic")
    builder.add_text_field("categories", tokenizer_name="whitespace", index_option="basic")
    builder.add_bytes_field("article", stored=True)
    return builder.build()


def _write_segment(run: _Segment) -> int:
    if not (run.scratch / "done").exists():
        shutil.rmtree(run.scratch, ignore_errors=True)
        (run.scratch / "text").mkdir(parents=True)
        try:
            _index_segment(run)
        except ValueError as error:
            # This is how tantivy reports a full disk.
            raise DatagenError(f"cannot write {run.folder} ({error}); make room, then run the same command") from None
        (run.scratch / "done").touch()
    return run.stop - run.start


def _index_segment(run: _Segment) -> None:
    titles, category_names = Names(run.folder / "titles"), Names(run.folder / "category_names")
    writer = tantivy.Index(_schema(), str(run.scratch / "text")).writer(_HEAP_BYTES, num_threads=1)
    lists: dict[str, list[list[int]]] = {"links": [], "categories": []}
    numbers = itertools.count(run.start)
    for articles in map(from_batch, _batches(run)):
        targets = iter(titles.find_all([link for article in articles for link in article.links]).tolist())
        kinds = iter(category_names.find_all([name for article in articles for name in article.categories]).tolist())
        for article in articles:
            linked, resolved = _resolve(article, next(numbers), targets, titles)
            document = _document(resolved)
            for name, values in [("links", linked), ("categories", [next(kinds) for _ in article.categories])]:
                document.add_text(name, " ".join(map(str, values)))
                lists[name].append(sorted(values))
            writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    for name, rows in lists.items():
        flat = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
        Adjacency.of_sizes(np.array([len(row) for row in rows]), flat).save(run.scratch / name)


def _batches(run: _Segment) -> Iterator[pa.RecordBatch]:
    first = 0
    for shard in run.dataset.shards(ARTICLES):
        place, first = first, first + shard.rows
        if first > run.start:
            for batch in read_batches(run.dataset.file(shard)):
                if place >= run.stop:
                    return
                if place + batch.num_rows > run.start:
                    yield batch[max(0, run.start - place) : run.stop - place]
                place += batch.num_rows


def _resolve(article: Article, number: int, targets: Iterator[int], titles: Names) -> tuple[list[int], Article]:
    """Keep the links that lead to another article of the corpus, each once and under that article's own title."""
    kept: dict[int, tuple[str, str]] = {}
    for link, anchor in zip(article.links, article.anchors or itertools.repeat(""), strict=False):
        target = next(targets)
        if target not in (-1, number) and target not in kept:
            title = titles[target]
            kept[target] = title, anchor or ("" if link == title else link)
    links, anchors = zip(*kept.values(), strict=True) if kept else ((), ())
    facts = tuple(_with_own_titles(fact, titles) if fact.links else fact for fact in article.facts)
    return list(kept), msgspec.structs.replace(
        article, links=links, anchors=anchors if any(anchors) else (), facts=facts
    )


def _with_own_titles(fact: Fact, titles: Names) -> Fact:
    """A fact's links to redirects become links to the articles. Those that lead out of the corpus stay as they are."""
    found = zip(fact.links, titles.find_all(fact.links).tolist(), strict=True)
    return Fact(fact.field, fact.value, tuple(link if target < 0 else titles[target] for link, target in found))


def indexed_texts(article: Article) -> Iterator[tuple[str, str]]:
    """Each field that ranks the article, with a value of it. A `name` is one term, and other values split at spaces."""
    names = [fold(name) for name in (article.title, *article.redirects)]
    yield "title", " ".join([split_characters(names[0]), *grams(names[0])])
    for name in dict.fromkeys(one_line(split_characters(name)) for name in names):
        yield "name", name
    # No phrase runs from one value into the next.
    for folded in (*names, fold(article.text), *(fold(fact.value) for fact in article.facts)):
        yield "text", (split := split_characters(folded))
        if split != folded:
            yield "grams", " ".join(grams(folded))


def _document(article: Article) -> tantivy.Document:
    document = tantivy.Document()
    for field, text in indexed_texts(article):
        document.add_text(field, text)
    document.add_bytes("article", msgspec.msgpack.encode(article))
    return document


def _join(runs: list[_Segment], folder: Path) -> None:
    for name, reverse, names in [("links", "backlinks", "titles"), ("categories", "members", "category_names")]:
        parts = [Adjacency.load(run.scratch / name) for run in runs]
        sizes, values = np.concatenate([part.sizes() for part in parts]), [part.values for part in parts]
        whole = Adjacency.of_sizes(sizes, np.concatenate(values))
        whole.save(folder / name)
        whole.reversed(len(Names(folder / names))).save(folder / reverse)

    # Files are moved one by one, so a run stops counting as done first.
    text, segments = folder / "text", []
    shutil.rmtree(text, ignore_errors=True)
    text.mkdir()
    for run in runs:
        (run.scratch / "done").unlink()
        meta = json.loads((run.scratch / "text/meta.json").read_bytes())
        [segment] = meta["segments"]
        segments.append(segment)
        for file in (run.scratch / "text").glob(segment["segment_id"].replace("-", "") + ".*"):
            file.rename(text / file.name)
    (text / "meta.json").write_text(json.dumps(meta | {"segments": segments}))


def find_or_build_index(dataset: Dataset, workers: int | None = None) -> Path:
    """Return the folder of an intact index, and build the index first if there is none."""
    own, cached = index_folders(dataset)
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


@cache
def _temporary_folder() -> Path:
    log.warning("%s is read-only, so the index lasts for this run only; set DATAGEN_CACHE to keep it", cache_home())
    folder = tempfile.mkdtemp(prefix="datagen-index-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
