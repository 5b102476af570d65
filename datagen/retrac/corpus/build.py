"""`datagen corpus`: works out what kind of source it was given, and stores it."""

import hashlib
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from datagen.hub.address import hub_address
from datagen.hub.locate import locate
from datagen.retrac.corpus.hosts import NEUTRAL_HOST, HostMask
from datagen.retrac.corpus.sources.dump import dump_source, is_dump
from datagen.retrac.corpus.sources.licensing import UNKNOWN, Terms
from datagen.retrac.corpus.sources.passages import PassageJoiner
from datagen.retrac.corpus.sources.source import ArticleSource
from datagen.retrac.corpus.sources.table import Tables, table_source
from datagen.retrac.corpus.storing import store
from datagen.runtime.options import arguments_for, at_least, flag
from datagen_formats.articles import ARTICLES, Article
from datagen_formats.errors import UsageError
from datagen_formats.manifest import MANIFEST, Input, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.tables import READABLE

log = logging.getLogger("datagen")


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
    license: str | None = None,
    credit: str | Sequence[str] = (),
    workers: int | None = None,
    overwrite: bool = False,
) -> Dataset:
    """Make an indexed corpus. The same call resumes an interrupted one.

    Args:
        source: A table, a MediaWiki XML dump, a folder of either, a Hub dataset's id, `wikipedia` to crawl,
            `fiction` for the generated encyclopedia, or your own `Article`s.
        out: The folder to write; by default `data/corpus`.
        count: Stop after this many articles.
        keep_urls: Keep the host of a dumped or crawled wiki that is not known to be public.

    The other keywords are the options of `datagen corpus`.

    Example:
        >>> make_corpus("articles.parquet", "data/wiki", license="cc-by-4.0")
    """
    at_least(1, count=count, random=random, workers=workers)
    at_least(0, depth=depth, seed=seed)
    if source != "wikipedia":
        _refuse("a crawl of `wikipedia`", title=title, category=category, random=random, depth=depth, api_url=api_url)
        _refuse(
            "a crawl of `wikipedia`", language=None if language == "en" else language, rate=None if rate == 2 else rate
        )
    if source != "fiction":
        _refuse("`fiction`", seed=seed or None)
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
        chosen = _local_source(locate(source), tables)

    options = {"config": config, "title_column": title_column, "text_column": text_column}
    _refuse("another kind of source", **{name: value for name, value in options.items() if name not in chosen.settings})
    if not chosen.site_urls:
        _refuse("a dump or a crawl, since other sources always keep their URLs", keep_urls=keep_urls or None)
    chosen = _with_private_host_hidden(chosen, keep_urls)
    recipe = _recipe(chosen, license, _several(credit))
    if recipe.license == UNKNOWN:
        log.warning("The licence of %s is unknown; state it with --license before you share the data", chosen.name)
    return store(chosen, recipe, Path(out or "data/corpus").expanduser(), workers, overwrite)


def _refuse(purpose: str, **options: object) -> None:
    for name, value in options.items():
        if value or value == 0:
            raise UsageError(f"{flag(name)} is for {purpose}; leave it out")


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


def _local_source(path: Path, tables: Tables) -> ArticleSource:
    if (path / MANIFEST).exists():
        dataset = Dataset.open(path)
        shards, recipe = [dataset.file(shard) for shard in dataset.shards()], dataset.manifest.recipe
        return table_source(path, replace(tables, files=lambda: shards), Terms(recipe.license, recipe.credits))
    files = sorted(path.glob("[!.]*"), key=_natural_order) if path.is_dir() else [path]
    if dumps := list(filter(is_dump, files)):
        return dump_source(path.resolve().name, dumps, tables.count)
    readable = [file for file in files if file.suffix.lower() in READABLE]
    if not readable:
        raise UsageError(f"{path} holds no table or dump; give files that end in {', '.join(READABLE)} or .xml(.bz2)")
    # Beside Arrow or Parquet files, JSON ones describe the data.
    columnar = [file for file in readable if file.suffix.lower() in (".arrow", ".parquet")]
    return table_source(path, replace(tables, files=lambda: columnar or readable))


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)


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
