"""Gives the articles of the generated, fictional encyclopedia to `make_corpus`."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from datagen.retrac.corpus.fiction import encyclopedia
from datagen.retrac.corpus.sources.source import CC0, ArticleSource, Terms, WorkFolder
from datagen_formats.articles import Article
from datagen_formats.manifest import Input

_UNIT_ARTICLES = 5 * encyclopedia.REGION


def fiction_source(count: int | None, seed: int) -> ArticleSource:
    count = count or encyclopedia.DEFAULT_COUNT

    def read(work: WorkFolder) -> Iterator[Article]:
        for saved in work.map(partial(_write, count, seed), range(0, count, _UNIT_ARTICLES), list[Article]):
            yield from saved.load()

    return ArticleSource(
        read=read,
        name="fiction",
        settings={"count": count},
        seed=seed,
        inputs=(Input("fiction", generator_sha256()),),
        terms=Terms(CC0),
        size=count,
    )


def generator_sha256() -> str:
    """Hash the generator's source, since another release may write other articles from the same seed."""
    files = sorted(file for file in Path(encyclopedia.__file__).parent.iterdir() if file.is_file())
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _write(count: int, seed: int, start: int) -> list[Article]:
    return list(encyclopedia.articles(count, seed, start, min(start + _UNIT_ARTICLES, count)))
