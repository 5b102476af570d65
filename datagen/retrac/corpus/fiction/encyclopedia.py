"""The fictional encyclopedia, one region at a time."""

from collections.abc import Iterator

from datagen.retrac.corpus.fiction.prose import write_article
from datagen.retrac.corpus.fiction.world import REGION as REGION
from datagen.retrac.corpus.fiction.world import Region
from datagen_formats.articles import Article

DEFAULT_COUNT = REGION


def articles(count: int = DEFAULT_COUNT, seed: int = 0, start: int = 0, stop: int | None = None) -> Iterator[Article]:
    """Articles `start` to `stop` of the encyclopedia that has `count`. Slices are cheapest at multiples of `REGION`."""
    stop = count if stop is None else min(stop, count)
    for first in range(start - start % REGION, stop, REGION):
        region = Region(first // REGION, count, seed)
        for number, entity in enumerate(region.entities[: stop - first], first):
            # Written even when it is skipped, since the articles of a region share one stream of chance.
            article = write_article(entity, region.rng)
            if number >= start:
                yield article
