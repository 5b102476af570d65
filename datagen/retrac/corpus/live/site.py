"""A live wiki as a back end for the tools, and as a source of pages for the crawler."""

import html
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from datagen.retrac.corpus.addresses import HostMask, host_of, titles_in
from datagen.retrac.corpus.live.client import Endpoint, Json, WikiClient
from datagen.retrac.corpus.protocol import HITS_PER_PAGE, MAX_HITS, Hit, SearchResults
from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.sources.source import terms_of_site
from datagen.retrac.corpus.sources.wikitext import CATEGORY, Site, read_wikitext
from datagen.retrac.corpus.words import one_line
from datagen_formats.articles import DISAMBIGUATION, Article, url_of
from datagen_formats.manifest import Input

TITLES_PER_REQUEST = 50

_LIST_LIMIT = 500
# Wikipedia refuses a longer query, and servers a much longer URL.
_MAX_SEARCH_CHARS = 300
_MAX_TITLES_BYTES = 2000
# A bar would ask for two pages, and the others are in no title.
_TITLE = re.compile(r"[^|<>\[\]{}#\x00-\x1f\x7f\ud800-\udfff]{1,255}")
_SEARCH_SYNTAX = re.compile(r'[\\":*?~!()|&<>\[\]{}^]|(?<!\w)[-+]')


class LiveWiki:
    """Searches and reads a live wiki. Its pages are cleaned like a dump's, so both give the same articles."""

    collection = "encyclopedia"
    has_operators = rate_limited = True

    def __init__(self, endpoint: Endpoint, keep_urls: bool = False) -> None:
        """Unless `keep_urls` is set, results name a neutral host in place of one that may be private."""
        self._keep_urls = keep_urls
        self._endpoint, self._client = endpoint, WikiClient(endpoint)
        parts = "general|namespaces|namespacealiases|rightsinfo|extensions"
        info = self._client.query(meta="siteinfo", siprop=parts)["query"]
        self._has_operators = any(extension.get("name") == "CirrusSearch" for extension in info["extensions"])
        general, rights = info["general"], info.get("rightsinfo", {})
        names = {space["name"]: space["id"] for space in info["namespaces"].values()}
        names |= {space["alias"]: space["id"] for space in info.get("namespacealiases", [])}
        self._site = Site.of(general["base"], names, general["case"])
        self.site_urls = self._site.article_base, endpoint.url
        self._mask = HostMask(() if keep_urls else self.site_urls)
        stated = " ".join(map(str, rights.values()))
        self.terms = self._mask.apply(terms_of_site(general["sitename"], general["base"], stated=stated))
        self.license, self.credits = self.terms.license, self.terms.credits
        self.as_input = Input("wikipedia", endpoint.sha256)
        self.left_out: dict[str, Counter[str]] = {}
        self._article = lru_cache(256)(lambda title: next(self.articles([title]), None))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._endpoint, self._keep_urls)

    def search(self, query: str, page: int = 1) -> SearchResults:
        parsed, offset = Query.parse(query), (page - 1) * HITS_PER_PAGE
        if (parsed.categories or parsed.links) and not self._has_operators:
            return SearchResults.page_of(self._search_with_operators(parsed), query, page)
        if 0 <= offset < MAX_HITS:
            return SearchResults(query, page, *self._search(parsed, offset, HITS_PER_PAGE))
        return SearchResults(query, page, self.search(query).total)

    def page(self, address: str) -> Article | None:
        shown_base = self._mask.url("", self._site.article_base)
        if host_of(address) not in (None, host_of(self._site.article_base), host_of(shown_base)):
            return None
        return next(filter(None, map(self._article, map(self._site.title, titles_in(address)))), None)

    def articles(self, titles: Sequence[str]) -> Iterator[Article]:
        """Fetch articles in the order asked for, following redirects. A title that names no article is left out."""
        batch: list[str] = []
        for title in dict.fromkeys(map(self._site.title, titles)):
            if _TITLE.fullmatch(title) and not self._site.namespace(title):
                if len(batch) == TITLES_PER_REQUEST or len("|".join([*batch, title]).encode()) > _MAX_TITLES_BYTES:
                    yield from self._fetch(batch)
                    batch = []
                batch.append(title)
        yield from self._fetch(batch) if batch else ()

    def members(self, category: str, depth: int) -> Iterator[str]:
        """The titles of a category's articles, then those of its subcategories, down to `depth`."""
        level = [category if self._site.namespace(category) == CATEGORY else f"Category:{category}"]
        seen = set(level)
        for _ in range(depth + 1):
            below = []
            for name in filter(_TITLE.fullmatch, level):
                replies = self._client.query_all(
                    list="categorymembers", cmtitle=name, cmnamespace="0|14", cmlimit=_LIST_LIMIT
                )
                for member in itertools.chain.from_iterable(reply["categorymembers"] for reply in replies):
                    if member["ns"] != CATEGORY:
                        yield member["title"]
                    elif member["title"] not in seen:
                        seen.add(member["title"])
                        below.append(member["title"])
            level = below

    def random_titles(self, count: int) -> list[str]:
        titles: dict[str, None] = {}
        while len(titles) < count:
            reply = self._client.query(cached=False, list="random", rnnamespace=0, rnlimit=min(count, _LIST_LIMIT))
            new = [page["title"] for page in reply["query"]["random"] if page["title"] not in titles]
            if not new:
                break
            titles |= dict.fromkeys(new)
        return list(titles)[:count]

    def _search(self, query: Query, offset: int, limit: int) -> tuple[int, tuple[Hit, ...]]:
        if not (text := _search_text(query)):
            return 0, ()
        found = self._client.query(
            list="search",
            srsearch=text,
            srwhat="text",
            srnamespace=0,
            srprop="snippet",
            srinfo="totalhits",
            srlimit=limit,
            sroffset=offset,
        )["query"]
        hits = tuple(self._hit(hit["title"], hit.get("snippet", "")) for hit in found["search"])
        return found.get("searchinfo", {}).get("totalhits", len(hits)), hits

    def _search_with_operators(self, query: Query) -> list[Hit]:
        """Apply `incategory:` and `linksto:` ourselves, for a wiki that lacks Wikipedia's search extension."""
        lists = [*(self.members(name, depth=0) for name in query.categories), *map(self._backlinks, query.links)]
        titles = set.intersection(*(set(itertools.islice(titles, MAX_HITS)) for titles in lists))
        _, found = self._search(Query(query.words, query.phrases), 0, _LIST_LIMIT)
        hits = {hit.title: hit for hit in found if hit.title in titles}
        if not query.phrases:
            hits |= {title: self._hit(title, "") for title in sorted(titles - hits.keys())}
        return list(hits.values())

    def _backlinks(self, title: str) -> Iterator[str]:
        article = self.page(title)
        for name in (article.title, *article.redirects) if article else ():
            for reply in self._client.query_all(
                list="backlinks", bltitle=name, blnamespace=0, blfilterredir="nonredirects", bllimit=_LIST_LIMIT
            ):
                yield from (page["title"] for page in reply["backlinks"])

    def _fetch(self, titles: list[str]) -> Iterator[Article]:
        pages: defaultdict[str, Json] = defaultdict(dict)
        leads_to: dict[str, str] = {}
        for reply in self._client.query_all(
            titles="|".join(titles),
            redirects=1,
            converttitles=1,
            prop="revisions|redirects|pageprops",
            rvprop="ids|content",
            rvslots="main",
            rdprop="title",
            rdnamespace=0,
            rdlimit=_LIST_LIMIT,
            ppprop="disambiguation",
        ):
            for step in ("normalized", "converted", "redirects"):
                leads_to |= {move["from"]: move["to"] for move in reply.get(step, [])}
            for page in reply.get("pages", []):
                earlier = pages[page["title"]]
                earlier |= page | {"redirects": earlier.get("redirects", []) + page.get("redirects", [])}
        for title in titles:
            while title in leads_to and "revisions" not in pages[title]:
                title = leads_to.pop(title)
            if (page := pages.pop(title, {})).get("ns") == 0 and "revisions" in page:
                yield self._mask.article(self._read(page))

    def _read(self, page: Json) -> Article:
        revision = page["revisions"][0]
        wikitext = revision["slots"]["main"].get("content", "")
        left_out: Counter[str] = Counter()
        article = read_wikitext(page["title"], wikitext, self._site, revision["revid"], left_out)
        if left_out:
            self.left_out[article.title] = left_out
        marked = [DISAMBIGUATION] if "disambiguation" in page.get("pageprops", {}) else []
        return msgspec.structs.replace(
            article,
            categories=tuple(dict.fromkeys([*article.categories, *marked])),
            redirects=tuple(sorted(redirect["title"] for redirect in page["redirects"])),
        )

    def _hit(self, title: str, snippet_html: str) -> Hit:
        snippet = html.unescape(re.sub("</?span[^>]*>", "", snippet_html))
        url = self._mask.url(title, url_of(title, self._site.article_base))
        return self._mask.apply(Hit(title, url, one_line(snippet)))


def _search_text(query: Query) -> str:
    """Write the query for the wiki's search, with our operators and without any other sign that it reads as syntax."""

    def plain(text: str) -> str:
        return one_line(_SEARCH_SYNTAX.sub(" ", text)).lower()

    phrases = tuple(filter(None, map(plain, query.phrases)))
    text = str(Query(tuple(plain(" ".join(query.words)).split()), phrases, query.categories, query.links))
    return text if len(text) <= _MAX_SEARCH_CHARS else text[: _MAX_SEARCH_CHARS + 1].rpartition(" ")[0]
