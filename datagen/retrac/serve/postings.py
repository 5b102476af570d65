"""The inverted index behind `/retrieve`: for each term, the articles that have it and their finished BM25 scores.

The scores are those of the corpus's text index. That index also counts matches and finds phrases, and pays for it on
every query. This one only ranks, and is a few flat arrays that a kernel can skip through. It is built once, in pieces
that wait on disk, and is kept in the cache.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.index_folders import Seal, is_intact, is_writable
from datagen.retrac.corpus.indexing import indexed_texts
from datagen.runtime.terminal import log, progress
from datagen.runtime.workers import start_processes
from datagen_formats.articles import Article
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.errors import DatagenError
from datagen_formats.files import cache_home

# Raise this whenever the same articles would give other arrays.
_VERSION = 2
_K1, _B = 1.2, 0.75
# A term is common if one article in this many has it. Its bitmap is then about the size of its postings.
_COMMON = 64
_ARTICLES_PER_UNIT = 50_000
_CHARS_PER_PIECE = 16 << 20


def term_key(field: str, term: str) -> int:
    """Terms are known by their 64-bit hashes. The field is not the hash's seed, since short terms then collide."""
    return xxh3_64_intdigest(f"{field} {term}".encode())


@dataclass(frozen=True)
class Postings:
    keys: NDArray[np.uint64]
    """Every term's key, sorted. The greatest possible key closes the list, and has no articles."""
    offsets: NDArray[np.int64]
    """The part of `articles` and `scores` that belongs to term `t` runs from `offsets[t]` to `offsets[t + 1]`."""
    best_scores: NDArray[np.float32]
    articles: NDArray[np.int32]
    """These rise within each term."""
    scores: NDArray[np.float32]
    common_terms: NDArray[np.int64]
    """The terms that many articles have, sorted."""
    bitmaps: NDArray[np.int64]
    """A row for each common term, with one bit for each article."""
    ranks: NDArray[np.int32]
    """For each word of `bitmaps`, how many bits are set before it in its row."""

    @classmethod
    def of(cls, corpus: Corpus, workers: int | None = None) -> Self:
        """Map the corpus's postings into memory. They are built first if they are missing or damaged."""
        folder = cache_home() / "postings" / f"{corpus.sha256}-{_VERSION}"
        if not is_intact(corpus.dataset, folder):
            if not is_writable(folder):
                raise DatagenError(f"{cache_home()} is read-only; set DATAGEN_CACHE to a folder that you can write")
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not is_intact(corpus.dataset, folder):
                    _build(corpus, folder, workers)
        return cls(*(np.asarray(np.load(folder / f"{field.name}.npy", mmap_mode="r")) for field in fields(cls)))


def _build(corpus: Corpus, folder: Path, workers: int | None) -> None:
    log.info("Preparing %s for fast ranking, once, in %s", corpus.dataset.path, folder)
    shutil.rmtree(folder, ignore_errors=True)
    (scratch := folder / "pieces").mkdir(parents=True)
    starts = range(0, len(corpus), _ARTICLES_PER_UNIT)
    with start_processes(workers, len(starts)) as pool, progress("Counting words", len(corpus)) as advance:
        for count in pool.map(partial(_write_pieces, corpus, scratch), starts):
            advance(count)
    _merge(sorted(scratch.iterdir()), len(corpus), folder)
    shutil.rmtree(scratch)
    Seal.of_files(corpus.dataset, folder).save(folder)


def _write_pieces(corpus: Corpus, scratch: Path, start: int) -> int:
    """Count the terms of one unit of articles. Each piece holds one field of some neighbouring articles."""
    first = start
    articles = corpus.articles(start, start + _ARTICLES_PER_UNIT)
    for chunk in chunks_by_weight(articles, lambda article: len(article.text), _CHARS_PER_PIECE):
        for field, terms, owners in _terms_by_field(chunk):
            encoded = terms.dictionary_encode()
            pairs, counts = np.unique(encoded.indices.to_numpy().astype(np.int64) << 32 | owners, return_counts=True)
            np.savez(
                scratch / f"{first:012}.{field}.npz",
                keys=np.array([term_key(field, term) for term in encoded.dictionary.to_pylist()], np.uint64),
                sizes=np.bincount(pairs >> 32),
                articles=pairs.astype(np.int32),
                counts=counts.astype(np.int32),
                lengths=np.bincount(owners),
            )
        first += len(chunk)
    return first - start


def _terms_by_field(articles: list[Article]) -> Iterator[tuple[str, pa.Array, NDArray[np.int64]]]:
    """Each field, with every term that stands in it, and for each term the place of its article in the list."""
    texts, places = defaultdict[str, list[str]](list), defaultdict[str, list[int]](list)
    for place, article in enumerate(articles):
        for field, text in indexed_texts(article):
            texts[field].append(text)
            places[field].append(place)
    for field in texts:
        terms, owners = pa.array(texts[field], pa.large_string()), np.array(places[field])
        if field != "name":
            split = pc.ascii_split_whitespace(terms)
            is_term = pc.not_equal(split.flatten(), "")
            terms, owners = split.flatten().filter(is_term), owners[split.value_parent_indices().filter(is_term)]
        if len(terms):
            yield field, terms, owners


def _merge(pieces: list[Path], count: int, folder: Path) -> None:
    """Put each piece's postings in their places. Memory holds the vocabulary and one piece at a time."""
    keys = np.sort(np.concatenate([*(_read(piece, "keys")[0] for piece in pieces), np.array([2**64 - 1], np.uint64)]))
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    frequencies, mean_lengths = np.zeros(len(keys), np.int64), defaultdict[str, float](float)
    for piece in pieces:
        own_keys, sizes, lengths = _read(piece, "keys", "sizes", "lengths")
        frequencies[keys.searchsorted(own_keys)] += sizes
        mean_lengths[piece.suffixes[0]] += lengths.sum() / count
    offsets = np.concatenate([[0], np.cumsum(frequencies)])
    rarities = np.log1p((count - frequencies + 0.5) / (frequencies + 0.5))

    # A full disk would kill a process that writes to a memory map, with no message.
    if shutil.disk_usage(folder).free < (needed := 8 * int(offsets[-1]) + 20 * len(keys)):
        raise DatagenError(f"{folder} needs {needed / 1e9:.1f} GB more; make room, or set DATAGEN_CACHE")
    articles = np.lib.format.open_memmap(folder / "articles.npy", "w+", np.int32, (int(offsets[-1]),))
    scores = np.lib.format.open_memmap(folder / "scores.npy", "w+", np.float32, articles.shape)
    best_scores, filled = np.zeros(len(keys), np.float32), offsets[:-1].copy()
    for piece in pieces:
        own_keys, sizes, owners, counts, lengths = _read(piece, "keys", "sizes", "articles", "counts", "lengths")
        terms, starts = keys.searchsorted(own_keys), np.cumsum(sizes) - sizes
        damping = _K1 * (1 - _B + _B * _rounded(lengths) / mean_lengths[piece.suffixes[0]])
        own_scores = (np.repeat(rarities[terms], sizes) * (_K1 + 1) * counts / (counts + damping[owners])).astype("f4")
        places = np.repeat(filled[terms] - starts, sizes) + np.arange(len(owners))
        articles[places], scores[places] = owners + int(piece.name.partition(".")[0]), own_scores
        best_scores[terms] = np.maximum(best_scores[terms], np.maximum.reduceat(own_scores, starts))
        filled[terms] += sizes
    for name, values in {"keys": keys, "offsets": offsets, "best_scores": best_scores}.items():
        np.save(folder / f"{name}.npy", values)
    _write_bitmaps(articles, offsets, count, folder)


def _write_bitmaps(articles: NDArray[np.int32], offsets: NDArray[np.int64], count: int, folder: Path) -> None:
    common_terms = np.flatnonzero(np.diff(offsets) * _COMMON > count)
    bitmaps = np.zeros((len(common_terms), (count + 63) // 64), np.uint64)
    for row, term in enumerate(common_terms):
        has_term = np.zeros(64 * bitmaps.shape[1], np.bool_)
        has_term[articles[offsets[term] : offsets[term + 1]]] = True
        bitmaps[row] = np.packbits(has_term, bitorder="little").view("<u8")
    bits = np.bitwise_count(bitmaps)
    np.save(folder / "common_terms.npy", common_terms)
    np.save(folder / "bitmaps.npy", bitmaps.view(np.int64))
    np.save(folder / "ranks.npy", np.cumsum(bits, axis=1, dtype=np.int32) - bits)


def _read(piece: Path, *names: str) -> list[NDArray[Any]]:
    with np.load(piece) as arrays:
        return [arrays[name] for name in names]


def _rounded(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Lengths as the text index stores them, in one byte: of what exceeds 24, only the four highest bits are kept."""
    excess = np.maximum(lengths - 24, 0)
    dropped_bits = np.maximum(np.frexp(excess)[1] - 4, 0)
    rounded: NDArray[np.int64] = lengths - excess + (excess >> dropped_bits << dropped_bits)
    return rounded
