"""Writes the text that `search` and `visit` show a model, and parses that text back into records.

Every line begins with a label or a mark of ours and holds no line break, so a page's text cannot imitate a result.
"""

import math
import re
from dataclasses import dataclass

from datagen.retrac.corpus.descriptions import ENCYCLOPEDIA
from datagen.retrac.corpus.protocol import HITS_PER_PAGE, Hit, SearchResults
from datagen.retrac.corpus.words import one_line
from datagen_formats.articles import Fact

SEPARATOR = " | "
"""This stands between the names in a list. No title or category holds a bar."""

BETWEEN_RESULTS = "\n\n=====\n\n"
"""Between the results of a call that has several queries or pages."""

_RESULTS = re.compile(
    r"^Search: (?P<query>.*)\nResults: (?P<total>\d+) \(page (?P<page>\d+) of \d+\)(?:\nNote: (?P<note>.*))?"
    r"(?P<hits>(?:\n\n\d+\. .*\nURL: .*\n> .*)*)",
    re.MULTILINE,
)
_HIT = re.compile(r"\n\n\d+\. (.*)\nURL: (.*)\n> (.*)")
_FACT = re.compile(r"^Fact: (.*?) = (.*)(?:\nLinks: (.*))?", re.MULTILINE)
_PASSAGE = re.compile(r"^> (.*)(?:\nLinks: (.*))?", re.MULTILINE)


@dataclass(frozen=True)
class Passage:
    text: str
    links: tuple[str, ...] = ()


@dataclass(frozen=True)
class Page:
    title: str
    url: str
    categories: tuple[str, ...] = ()
    redirects: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()
    passages: tuple[Passage, ...] = ()
    other_links: tuple[str, ...] = ()
    """Links that stand in none of the passages shown."""
    omitted_links: int = 0
    number: int = 1
    """A long article is shown over several pages, which are counted from 1."""
    items_left: int = 0
    """How many passages and facts are left for the later pages."""

    @property
    def links(self) -> tuple[str, ...]:
        """Every link that is shown."""
        return tuple(dict.fromkeys([*(link for passage in self.passages for link in passage.links), *self.other_links]))


def render_results(results: SearchResults) -> str:
    pages = max(1, math.ceil(results.total / HITS_PER_PAGE))
    lines = [f"Search: {one_line(results.query)}", f"Results: {results.total} (page {results.page} of {pages})"]
    if results.note:
        lines.append(f"Note: {one_line(results.note)}")
    for rank, hit in enumerate(results.hits, (results.page - 1) * HITS_PER_PAGE + 1):
        lines += ["", f"{rank}. {hit.title}", f"URL: {hit.url}", f"> {one_line(hit.snippet)}"]
    return "\n".join(lines)


def parse_search(text: str) -> list[SearchResults]:
    """The results in the text of a `search` call, one for each of its queries."""
    return [
        SearchResults(
            found["query"],
            int(found["page"]),
            int(found["total"]),
            tuple(Hit(*hit) for hit in _HIT.findall(found["hits"])),
            found["note"] or "",
        )
        for found in _RESULTS.finditer(text)
    ]


def render_page(page: Page) -> str:
    heading = [
        f"Page: {page.title}",
        f"URL: {page.url}",
        *[f"Continued: page {page.number}"] * (page.number > 1),
        *_listing("Also known as", page.redirects),
        *_listing("Categories", page.categories),
        *map(render_fact, page.facts),
    ]
    ending = _listing("Other links", page.other_links)
    if page.omitted_links:
        ending.append(f"Links not shown: {page.omitted_links}")
    if page.items_left:
        ending.append(render_rest(page.items_left, page.number + 1))
    elif page.number > 1:
        ending.append("Not shown yet: 0")
    return "\n\n".join(filter(None, ["\n".join(heading), *map(render_passage, page.passages), "\n".join(ending)]))


def render_rest(items_left: int, next_page: int) -> str:
    return f"Not shown yet: {items_left} passages or facts. Page {next_page} with the same goal has more."


def render_fact(fact: Fact) -> str:
    """A line of links follows, unless the value is just the title that it links to."""
    line = f"Fact: {one_line(fact.field).replace('=', '-')} = {one_line(fact.value)}"
    return "\n".join([line, *_listing("Links", () if fact.links == (fact.value,) else fact.links)])


def render_passage(passage: Passage) -> str:
    return "\n".join([f"> {passage.text}", *_listing("Links", passage.links)])


def render_missing(address: str, reason: str = ENCYCLOPEDIA.missing) -> str:
    return f"No such page: {one_line(address)[:300]}\n{one_line(reason)}"


def parse_visit(text: str) -> list[Page]:
    """The pages in the text of a `visit` call. Those that were not found are left out."""
    return [_parse_page(block) for block in f"\n{text}".split("\nPage: ")[1:]]


def _parse_page(block: str) -> Page:
    def values(label: str) -> list[str]:
        return re.findall(f"\n{label}: (.*)", block)

    def names(label: str) -> tuple[str, ...]:
        return _names("".join(values(label)))

    return Page(
        title=block.partition("\n")[0],
        url="".join(values("URL")),
        categories=names("Categories"),
        redirects=names("Also known as"),
        facts=tuple(Fact(field, value, _names(links)) for field, value, links in _FACT.findall(block)),
        passages=tuple(Passage(text, _names(links)) for text, links in _PASSAGE.findall(block)),
        other_links=names("Other links"),
        omitted_links=sum(map(int, values("Links not shown"))),
        number=int(values("Continued")[0].removeprefix("page ")) if values("Continued") else 1,
        items_left=sum(int(rest.split()[0]) for rest in values("Not shown yet")),
    )


def _listing(label: str, names: tuple[str, ...]) -> list[str]:
    return [f"{label}: {SEPARATOR.join(names)}"] if names else []


def _names(listing: str) -> tuple[str, ...]:
    return tuple(listing.split(SEPARATOR)) if listing else ()
