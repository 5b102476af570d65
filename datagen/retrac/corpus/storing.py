"""From a source to a corpus folder."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from datagen.retrac.corpus.indexing import INDEX, ensure_index
from datagen.retrac.corpus.sources.source import (
    MAX_TEXT_CHARS,
    MAX_TITLE_CHARS,
    ArticleSource,
    SavedResult,
    WorkFolder,
    clean_name,
)
from datagen.runtime.terminal import progress
from datagen_cards.card import write_card
from datagen_formats.articles import ARTICLES, SCHEMA, Article, to_batch, url_of
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.manifest import Counts, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.shards import BATCH_BYTES, Layout, PartWriter
from datagen_formats.writer import DatasetWriter


def store(source: ArticleSource, recipe: Recipe, out: Path, workers: int | None, overwrite: bool) -> Dataset:
    """Write the shards and index them. The costly steps each keep their work, so the same call resumes."""
    layout = Layout(out, {ARTICLES: SCHEMA})
    with DatasetWriter(layout, recipe, overwrite=overwrite, extras=[INDEX], reads=source.files) as writer:
        digest, left_out = (
            writer.scratch / "content_sha256",
            SavedResult(writer.scratch / "left_out.zst", dict[str, int]),
        )
        if ARTICLES not in writer.parts:
            with PartWriter(layout, ARTICLES) as part:
                counts, sha256 = _write(source, WorkFolder(writer.scratch, workers), part)
                digest.parent.mkdir(exist_ok=True)
                digest.write_text(sha256)
                left_out.save(dict(sorted(source.left_out.items())))
                writer.commit(part.close(counts))
        facts: dict[str, object] = {"content_sha256": digest.read_text()} if digest.exists() else {}
        if left_out.path.exists() and (lost := left_out.load()):
            facts["left_out"] = lost
        dataset = writer.finish(write_card, facts)
        if dataset.counts.kept:
            ensure_index(dataset, out / INDEX, workers)
        return dataset


def _write(source: ArticleSource, work: WorkFolder, part: PartWriter) -> tuple[Counts, str]:
    dropped: Counter[str] = Counter()
    titles: set[str] = set()
    digest = hashlib.sha256()

    def sound_articles() -> Iterator[Article]:
        with progress("Writing articles", source.size) as advance:
            for item in source.read(work):
                article = item if isinstance(item, str) else _tidy(item)
                if isinstance(article, str):
                    dropped[article] += 1
                elif reason := _fault(article, titles):
                    dropped[reason] += 1
                else:
                    titles.add(article.title)
                    yield article
                advance(1)

    def hashed_bytes(article: Article) -> int:
        digest.update(encoded := msgspec.msgpack.encode(article))
        return len(encoded)

    for articles in chunks_by_weight(sound_articles(), hashed_bytes, BATCH_BYTES):
        part.write(ARTICLES, "train", to_batch(articles))
    return Counts.of(len(titles), dropped), digest.hexdigest()


def _fault(article: Article, titles: set[str]) -> str | None:
    if not article.title:
        return "no_title"
    if len(article.title) > MAX_TITLE_CHARS:
        return "title_too_long"
    if not article.text:
        return "no_text"
    if len(article.text) > MAX_TEXT_CHARS:
        return "text_too_long"
    return "duplicate_title" if article.title in titles else None


def _tidy(article: Article) -> Article:
    title = clean_name(article.title)
    return msgspec.structs.replace(
        article,
        title=title,
        url="%20".join(article.url.split()) or url_of(title),
        text=article.text.replace("\r\n", "\n").strip(),
        links=tuple(map(clean_name, article.links)),
        categories=_names(article.categories),
        redirects=_names(article.redirects, but=title),
    )


def _names(texts: Iterable[str], but: str = "") -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(map(clean_name, texts)) if name not in ("", but))
