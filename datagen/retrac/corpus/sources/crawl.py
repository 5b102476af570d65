"""Crawls a live wiki by following links from some first articles. The client's disk cache lets a crawl resume."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from datagen.retrac.corpus.live.client import Endpoint
from datagen.retrac.corpus.live.site import LiveWiki
from datagen.retrac.corpus.sources.source import ArticleSource, SavedResult, WorkFolder
from datagen_formats.articles import Article
from datagen_formats.errors import DatagenError, UsageError

DEFAULT_COUNT = 1000
SUBCATEGORY_DEPTH = 2


@dataclass(frozen=True)
class Crawl:
    """Where a crawl starts, how many links deep it may go, and how many articles it takes."""

    titles: Sequence[str]
    categories: Sequence[str]
    random: int | None
    depth: int | None
    count: int

    def __post_init__(self) -> None:
        if not (self.titles or self.categories or self.random):
            raise UsageError('a crawl needs a start; give --title "Ada Lovelace", --category NAME or --random 100')

    def articles(self, wiki: LiveWiki, work: WorkFolder) -> Iterator[Article]:
        """Crawl breadth first. At each depth the most linked pages come first, so a small corpus is well connected."""
        ring, known, taken = self._first_titles(wiki, work), set[str](), set[str]()
        for _ in itertools.count() if self.depth is None else range(self.depth + 1):
            known.update(ring)
            linked: Counter[str] = Counter()
            for article in wiki.articles(ring):
                if article.text and article.title not in taken:
                    taken.add(article.title)
                    known.update([article.title, *article.redirects])
                    linked.update(article.links)
                    yield article
                    if len(taken) == self.count:
                        return
            if not (ring := [title for title, _ in linked.most_common() if title not in known]):
                return

    def _first_titles(self, wiki: LiveWiki, work: WorkFolder) -> list[str]:
        titles = []
        for title in self.titles:
            if (article := wiki.page(title)) is None:
                raise DatagenError(f"the wiki has no article {title!r}; check its spelling, and --language")
            titles.append(article.title)
        for category in self.categories:
            if not (members := list(itertools.islice(wiki.members(category, SUBCATEGORY_DEPTH), self.count))):
                raise DatagenError(f"the wiki has no articles in a category {category!r}; check its spelling")
            titles += members
        if self.random:
            drawn = SavedResult(work.path / "random.zst", list[str])
            if not drawn.path.exists():
                drawn.save(wiki.random_titles(self.random))
            titles += drawn.load()
        return titles


def crawl_source(crawl: Crawl, endpoint: Endpoint) -> ArticleSource:
    # `make_corpus` hides a private host, for a crawl and a dump alike.
    wiki, left_out = LiveWiki(endpoint, keep_urls=True), Counter[str]()

    def read(work: WorkFolder) -> Iterator[Article]:
        for article in crawl.articles(wiki, work):
            left_out.update(wiki.left_out.pop(article.title, {}))
            yield article

    return ArticleSource(
        read=read,
        left_out=left_out,
        name="wikipedia",
        settings={
            # The URL may be private. The input's hash tells one from another.
            **({"api_url": "API_URL"} if endpoint.api_url else {"language": endpoint.language}),
            "title": list(crawl.titles),
            "category": list(crawl.categories),
            "random": crawl.random,
            "depth": crawl.depth,
            "count": crawl.count,
        },
        inputs=(wiki.as_input,),
        terms=wiki.terms,
        site_urls=wiki.site_urls,
        size=crawl.count,
    )
