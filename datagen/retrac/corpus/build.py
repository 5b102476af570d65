"""`make_corpus`: works out what kind of source it was given, writes its articles as shards, and indexes them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from datagen.hub.locate import hub_address, locate
from datagen.retrac.corpus.addresses import NEUTRAL_HOST, HostMask
from datagen.retrac.corpus.index_folders import INDEX
from datagen.retrac.corpus.indexing import ensure_index
from datagen.retrac.corpus.sources.local import local_source
from datagen.retrac.corpus.sources.passages import PassageJoiner
from datagen.retrac.corpus.sources.source import (
    MAX_TEXT_CHARS,
    MAX_TITLE_CHARS,
    UNKNOWN,
    ArticleSource,
    SavedResult,
    WorkFolder,
    clean_name,
)
from datagen.retrac.corpus.sources.table import Tables
from datagen.retrac.corpus.sources.triples import with_facts
from datagen.runtime.options import arguments_for, at_least, refuse_unused
from datagen.runtime.terminal import log, progress
from datagen_cards.card import write_card
from datagen_formats.articles import ARTICLES, SCHEMA, Article, to_batch, url_of
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.manifest import Counts, Input, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.shards import BATCH_BYTES, Layout, PartWriter
from datagen_formats.writer import DatasetWriter


def make_corpus(
    source: str | Path | Iterable[Article],
    out: str | Path | None = None,
    *,
    count: int | None = None,
    seed: int = 0,
    config: str | None = None,
    title_column: str | None = None,
    text_column: str | None = None,
    title: str | Sequence[str] = (),
    category: str | Sequence[str] = (),
    random: int | None = None,
    depth: int | None = None,
    language: str = "en",
    contact: str | None = None,
    api_url: str | None = None,
    rate: float = 2.0,
    keep_urls: bool = False,
    facts: str | Path | None = None,
    license: str | None = None,
    credit: str | Sequence[str] = (),
    workers: int | None = None,
    overwrite: bool = False,
) -> Dataset:
    """Make an indexed corpus. The same call resumes an interrupted one.

    Args:
        source: A folder of documents, a table of articles or of facts, a benchmark that carries its passages, a
            MediaWiki XML dump, a folder of tables or dumps, a Hub dataset's id, `wikipedia` to crawl, `fiction` for
            the generated encyclopedia, or your own `Article`s.
        out: The folder to write; by default `data/corpus`.
        count: Stop after this many articles.
        keep_urls: Keep the host of a dumped or crawled wiki that is not known to be public.
        facts: A table of subject, relation and object. Its facts are added to the articles that bear them out.

    The other keywords are the options of `datagen corpus`.

    Example:
        >>> make_corpus("articles.parquet", "data/wiki", license="cc-by-4.0")
    """
    at_least(1, count=count, random=random, workers=workers)
    at_least(0, depth=depth, seed=seed)
    if source != "wikipedia":
        start = {"title": title or None, "category": category or None, "random": random, "depth": depth}
        site = {"language": None if language == "en" else language, "rate": None if rate == 2 else rate}
        refuse_unused("except in a crawl of `wikipedia`", start | site | {"api_url": api_url})
    if source != "fiction":
        refuse_unused("except for `fiction`", {"seed": seed or None})
    tables = Tables(tuple, count, title_column, text_column)

    if not isinstance(source, str | Path):
        chosen = _own_source(list(source)[:count])
    elif source == "fiction":
        from datagen.retrac.corpus.sources.fiction import fiction_source

        chosen = fiction_source(count, seed)
    elif source == "wikipedia":
        from datagen.retrac.corpus.live.client import Endpoint
        from datagen.retrac.corpus.sources.crawl import DEFAULT_COUNT, Crawl, crawl_source

        crawl = Crawl(_several(title), _several(category), random, depth, count or DEFAULT_COUNT)
        chosen = crawl_source(crawl, Endpoint(language, contact, api_url, rate))
    elif address := hub_address(source):
        from datagen.retrac.corpus.sources.hub import hub_source

        chosen = hub_source(address, config, tables)
    else:
        chosen = local_source(locate(source), tables)

    options = {"config": config, "title_column": title_column, "text_column": text_column}
    refuse_unused("for this source", {name: value for name, value in options.items() if name not in chosen.settings})
    if not chosen.site_urls:
        refuse_unused(
            "except for a dump or a crawl, as other sources keep their URLs", {"keep_urls": keep_urls or None}
        )
    chosen = _with_private_host_hidden(chosen, keep_urls)
    if facts is not None:
        chosen = with_facts(chosen, locate(facts))
    recipe = _recipe(chosen, license, _several(credit))
    if recipe.license == UNKNOWN:
        log.warning("The licence of %s is unknown; state it with --license before you share the data", chosen.name)
    return store(chosen, recipe, Path(out or "data/corpus").expanduser(), workers, overwrite)


def _several(values: str | Sequence[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def _own_source(articles: list[Article]) -> ArticleSource:
    digest = hashlib.sha256(msgspec.msgpack.encode(articles)).hexdigest()
    return ArticleSource(
        read=lambda work: PassageJoiner(lambda: articles, work.path).articles(),
        name=ARTICLES,
        inputs=(Input(ARTICLES, digest),),
    )


def _with_private_host_hidden(source: ArticleSource, keep_urls: bool) -> ArticleSource:
    mask = HostMask(source.site_urls)
    if not mask.hosts:
        return source
    # As a setting, the choice keeps a rerun from going on with rows that were made the other way.
    settings = source.settings | {"keep_urls": keep_urls}
    if keep_urls:
        return replace(source, settings=settings)
    log.info("%s may be private, so the articles get the host %s; --keep-urls keeps it", mask.hosts[0], NEUTRAL_HOST)
    return replace(
        source,
        read=lambda work: (mask.article(it) if isinstance(it, Article) else it for it in source.read(work)),
        name=mask.apply(source.name),
        settings=mask.apply(settings),
        inputs=tuple(map(mask.apply, source.inputs)),
        terms=mask.apply(source.terms),
    )


def _recipe(source: ArticleSource, license: str | None, credits: tuple[str, ...]) -> Recipe:
    settings = {name: value for name, value in source.settings.items() if value not in (None, [])}
    options = settings | {"seed": source.seed, "license": license, "credit": credits}
    return Recipe(
        kind="corpus",
        command=("corpus", source.name, *arguments_for(options)),
        settings=settings,
        seed=source.seed,
        inputs=source.inputs,
        license=license.lower() if license else source.terms.license,
        credits=credits or source.terms.credits,
    )


def store(source: ArticleSource, recipe: Recipe, out: Path, workers: int | None, overwrite: bool) -> Dataset:
    """Write the shards and index them. The costly steps each keep their work, so the same call resumes."""
    layout = Layout(out, {ARTICLES: SCHEMA})
    with DatasetWriter(layout, recipe, overwrite=overwrite, extras=[INDEX], reads=source.files) as writer:
        # The facts are saved before the part is committed, so a run that resumes after that still has them.
        facts = SavedResult(writer.scratch / "facts.zst", dict[str, Any])
        if ARTICLES not in writer.parts:
            with PartWriter(layout, ARTICLES) as part:
                counts, sha256 = _write(source, WorkFolder(writer.scratch, workers), part)
                left_out = {"left_out": dict(sorted(source.left_out.items()))} if source.left_out else {}
                facts.save({"content_sha256": sha256, **left_out})
                writer.commit(part.close(counts))
        dataset = writer.finish(write_card, facts.load() if facts.path.exists() else None)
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
                elif reason := _reason_to_drop(article, titles):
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


def _reason_to_drop(article: Article, titles: set[str]) -> str | None:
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
