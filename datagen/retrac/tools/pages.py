"""What `visit` shows of an article: all of it if that fits the size cap, otherwise what bears on the goal.

Later pages show the rest, the best matches first, so that the pages of one goal together hold each passage once.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from datagen.retrac.corpus.excerpts import passage_starts, rank_passages
from datagen.retrac.corpus.words import fold, needle, one_line, ranking_terms
from datagen.retrac.tools.tool_text import (
    SEPARATOR,
    Page,
    Passage,
    render_fact,
    render_page,
    render_passage,
    render_rest,
)
from datagen_formats.articles import Article, Fact

Item = TypeVar("Item")

_OMISSION_CHARS = len("\n\nOther links: \nLinks not shown: 99999\n" + render_rest(99999, 2))


def whole_view(article: Article, text: str, max_chars: int) -> Page | None:
    """The page with all of the text, if that fits. It is the same whatever the goal."""
    if len(text) >= max_chars:
        return None
    links, spans = _Links(article), pairwise([*passage_starts(text), len(text)])
    passages = tuple(shown for start, end in spans if (shown := links.passage(text[start:end])).text)
    heading = article.title, article.url, article.categories, article.redirects, article.facts
    page = Page(*heading, passages, _unseen(article.links, passages))
    return page if len(render_page(page)) <= max_chars else None


def view(article: Article, goal: str, max_chars: int, extract: str | None = None, number: int = 1) -> Page:
    """The page that `visit` shows, in at most `max_chars`. An `extract` stands in for the article's own text."""
    text = article.text if extract is None else extract
    if whole := whole_view(article, text, max_chars):
        return whole if number == 1 else Page(article.title, article.url, number=number)
    starts, links = passage_starts(text), _Links(article)
    spans = list(pairwise([*starts, len(text)]))
    page = Page(article.title, article.url, article.categories, article.redirects, article.facts)
    page = _heading(page, set(ranking_terms(goal)), max_chars)
    asked = links.titled_in(goal)
    room = max_chars - len(render_page(page)) - _OMISSION_CHARS
    kept_for_links = max(max_chars // 8, sum(len(link + SEPARATOR) for link in asked)) if article.links else 0
    ranked = rank_passages(text, starts, goal) if extract is None else []
    chosen: dict[int, Passage] = {}
    # The lead says what the page is about, so it comes second only to the best match.
    order = dict.fromkeys([*ranked[:1], 0, *ranked, *range(len(spans))])
    prose = {place: passage for place in order if (passage := text[slice(*spans[place])]).strip()}
    for place, passage in prose.items():
        shown = links.passage(passage)
        size = len(render_passage(shown)) + 2
        if size > room - kept_for_links:
            if len(chosen) > 1:
                break
        else:
            chosen[place], room = shown, room - size
    rest = {place: passage for place, passage in prose.items() if place not in chosen}
    # Facts have a fifth of each page, so a longer one is never shown.
    shown_facts = set(page.facts)
    facts = [
        it for it in dict.fromkeys(article.facts) if it not in shown_facts and len(_fact_line(it)) <= max_chars // 5
    ]
    if number > 1:
        return _later_page(Page(article.title, article.url, number=number), rest, facts, links, max_chars)
    passages = tuple(chosen[place] for place in sorted(chosen))
    unseen = _unseen([*asked, *article.links], passages)
    others = _fitting(unseen, room, _listed)
    page = replace(page, passages=passages, other_links=others, omitted_links=len(unseen) - len(others))
    return replace(page, items_left=len(rest) + len(facts))


def _later_page(page: Page, rest: dict[int, str], facts: list[Fact], links: "_Links", max_chars: int) -> Page:
    """Deal out what the first page left, up to this page. `rest` has the passages by their places, the best first."""
    page_room = max_chars - len(render_page(replace(page, number=99999, items_left=99999))) - 1
    waiting = deque(rest.items())
    for _ in range(page.number - 1):
        if not (waiting or facts):
            return page
        shown_facts = _fitting(facts, max_chars // 5, _fact_line)
        facts = [fact for fact in facts if fact not in shown_facts]
        room, chosen = page_room - sum(map(len, map(_fact_line, shown_facts))), dict[int, Passage]()
        while waiting:
            passage = links.passage(waiting[0][1])
            if len(render_passage(passage)) + 2 > room:
                if chosen:
                    break
                # Each page must take a passage, even one whose links would fill it.
                link_room = room - len(render_passage(Passage(passage.text, ("",)))) - 2
                passage = Passage(passage.text, _fitting(passage.links, link_room, _listed))
            chosen[waiting.popleft()[0]], room = passage, room - len(render_passage(passage)) - 2
    passages = tuple(chosen[place] for place in sorted(chosen))
    return replace(page, facts=shown_facts, passages=passages, items_left=len(waiting) + len(facts))


class _Links:
    """Finds an article's links in a passage or a goal, by the words that stand for them."""

    def __init__(self, article: Article) -> None:
        self._titles = article.links
        self._anchors = [fold(anchor).strip() for _, anchor in article.anchored_links()]
        self._by_first_word: dict[str, list[int]] = {}
        for number, anchor in enumerate(self._anchors):
            # In a script without spaces, no word of the text tells which links to look for.
            first = anchor.partition(" ")[0] if anchor.isascii() or needle(anchor) != anchor else ""
            if anchor:
                self._by_first_word.setdefault(first, []).append(number)

    def passage(self, prose: str) -> Passage:
        return Passage(one_line(prose), self.named_in(prose))

    def named_in(self, prose: str) -> tuple[str, ...]:
        folded = f" {fold(prose)} "
        likely = (n for word in self._by_first_word.keys() & {"", *folded.split()} for n in self._by_first_word[word])
        found = sorted((folded.find(needle(self._anchors[number])), number) for number in likely)
        return tuple(self._titles[number] for place, number in found if place >= 0)

    def titled_in(self, goal: str) -> list[str]:
        folded = f" {fold(goal)} "
        titles = ((title, fold(title).strip()) for title in self._titles)
        titled = [title for title, bare in titles if bare in folded and needle(bare) in folded]
        return list(dict.fromkeys([*titled, *self.named_in(goal)]))


def _heading(page: Page, goal: set[str], max_chars: int) -> Page:
    """Cut the categories, other names and facts to their shares of the cap."""

    def best(items: Sequence[Item], chars: int, show: Callable[[Item], str]) -> tuple[Item, ...]:
        if sum(len(show(item)) for item in items) <= chars:
            return tuple(items)
        ranked = sorted(items, key=lambda item: -len(goal.intersection(ranking_terms(show(item)))))
        kept = set(_fitting(ranked, chars, show))
        return tuple(item for item in dict.fromkeys(items) if item in kept)

    return replace(
        page,
        categories=best(page.categories, max_chars // 4, _listed),
        redirects=best(page.redirects, max_chars // 20, _listed),
        facts=best(page.facts, max_chars // 5, _fact_line),
    )


def _fitting(items: Iterable[Item], chars: int, show: Callable[[Item], str]) -> tuple[Item, ...]:
    kept = []
    for item in items:
        if (size := len(show(item))) <= chars:
            kept.append(item)
            chars -= size
    return tuple(kept)


def _fact_line(fact: Fact) -> str:
    return render_fact(fact) + "\n"


def _listed(name: str) -> str:
    return name + SEPARATOR


def _unseen(links: Iterable[str], passages: Iterable[Passage]) -> tuple[str, ...]:
    seen = {link for passage in passages for link in passage.links}
    return tuple(link for link in dict.fromkeys(links) if link not in seen)
