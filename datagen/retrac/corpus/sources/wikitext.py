"""Turns a page's wikitext into an article, with its prose, links, categories and infobox facts."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import mwparserfromhell
from mwparserfromhell.nodes import Argument, Heading, Tag, Template, Text, Wikilink
from mwparserfromhell.wikicode import Wikicode

from datagen.retrac.corpus.sources import infoboxes, markup
from datagen.retrac.corpus.sources.markup import BOX, GAP, HEADING, LINK_END, LINK_LABEL, LINK_START, unmarked
from datagen.retrac.corpus.sources.prose import decode_entities, paragraphs
from datagen.retrac.corpus.sources.templates.rules import rule_for, split_name
from datagen.retrac.corpus.sources.templates.values import arguments_from
from datagen.retrac.corpus.sources.wikitables import TABLE_PLACE, cut_tables, render_table
from datagen.retrac.corpus.words import one_line
from datagen_formats.articles import DISAMBIGUATION, Article, Fact, url_of, without_qualifier

MEDIA, FILE, CATEGORY = -2, 6, 14
# The parser reads to the end of the page for each unclosed bracket, so a page with more is given up as no prose.
MAX_UNCLOSED = 30
_MAX_TABLE_DEPTH = 5

# These names work on every wiki, beside its own.
_CANONICAL = {"media": MEDIA, "file": FILE, "image": FILE, "category": CATEGORY, "special": -1, "talk": 1, "user": 2}
_CANONICAL |= {"project": 4, "wikipedia": 4, "wp": 4, "template": 10, "help": 12}
_OTHER_WIKI = re.compile(r"(?:[a-z][a-z-]{0,11}|Wikt|Wiktionary|Wikisource|Wikiquote|Commons):(?! )")
_OTHER_LANGUAGE = re.compile(r"(?:[a-z]{2,3}(?:-[a-z-]+)?|simple):")
_PREFIXED_LINK = re.compile(r"\[\[\s*([^\[\]|:\n]+):([^\[\]|{}\n]+)[^\[\]]*\]\]")
_PLAIN_LINK = re.compile(r"\[\[([^\[\]{}|=\n]++)(?:\|([^\[\]{}|=\n]++))?\]\]")
_MARKED_LINK = re.compile(f"{LINK_START}(\\d+){LINK_LABEL}([^{LINK_START}{LINK_END}]*){LINK_END}([a-zà-öø-ÿа-яё]*)")

_DISAMBIGUATION = re.compile(
    r"\{\{\s*(?:disambig|dab|disamb|geodis|hndis|numberdis|(?:[\w-]+ )?disambiguation|begriffsklärung|homonymie"
    r"|desambiguación|desambiguação|disambigua|неоднозначность|aimai)\s*[|}]|__DISAMBIG__",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Site:
    """What reading a page needs to know of its wiki."""

    article_base: str
    """An article's URL, up to its title."""
    namespaces: Mapping[str, int]
    """The number of each namespace, by its name in lower case."""
    capital_titles: bool = True

    @classmethod
    def of(cls, main_page_url: str, namespaces: Mapping[str, int], case: str) -> Self:
        start = re.match(r".*?(?:/wiki/|[?&]title=|/index\.php/)|.*/", main_page_url)
        names = _CANONICAL | {name.lower(): number for name, number in namespaces.items() if name}
        return cls(start[0] if start else url_of(""), names, case != "case-sensitive")

    def title(self, target: str) -> str:
        """The title that a link's target stands for."""
        title = one_line(decode_entities(target).partition("#")[0].replace("_", " "))
        capital = title[:1].upper()
        return capital + title[1:] if self.capital_titles and len(capital) == 1 else title

    def namespace(self, title: str) -> int:
        prefix, colon, _ = title.partition(":")
        return self.namespaces.get(prefix.strip().replace("_", " ").lower(), 0) if colon else 0


def read_wikitext(
    title: str, wikitext: str, site: Site, revision: int | None = None, left_out: Counter[str] | None = None
) -> Article:
    """Clean one page. Only the links that stand in its text or in a fact are kept.

    A sentence, a fact or a table's row that holds something that cannot be rendered, such as an unknown template, is
    left out whole. `left_out` counts these, under `sentences`, `facts` and `table rows`.
    """
    left_out = Counter() if left_out is None else left_out
    wikitext = markup.without_hidden(wikitext)
    prefixed = _PREFIXED_LINK.findall(wikitext)
    categories = [site.title(name) for prefix, name in prefixed if site.namespace(f"{prefix}:") == CATEGORY]
    if _DISAMBIGUATION.search(wikitext):
        categories.append(DISAMBIGUATION)

    renderer = _Renderer(title, site)
    text, _ = renderer.take_links(paragraphs(renderer.render_page(markup.simplify(wikitext), left_out), left_out))
    facts: dict[tuple[str, str], Fact] = {}
    for field, marked in infoboxes.facts(renderer.fields, left_out):
        if infoboxes.is_pointer(unmarked(marked), renderer.targets_in(marked)):
            continue
        value, links = renderer.take_links(marked)
        if (field, value) not in facts or links:
            facts[field, value] = Fact(field, value, links)
    return Article(
        title=title,
        url=url_of(title, site.article_base),
        text=text,
        links=tuple(renderer.anchors),
        anchors=tuple("" if anchor == link else anchor for link, anchor in renderer.anchors.items()),
        categories=tuple(dict.fromkeys(filter(None, categories))),
        facts=tuple(facts.values()),
        revision=revision,
    )


class _Renderer:
    """Renders one page. A link stays marked in the text until it is known whether that text is kept."""

    def __init__(self, title: str, site: Site) -> None:
        self._title, self._site = title, site
        self._targets: list[str] = []
        self._in_lead = True
        self.fields: list[tuple[str, str]] = []
        self.anchors: dict[str, str] = {}

    def render_page(self, wikitext: str, left_out: Counter[str]) -> str:
        # Nearly all links hold no other markup, and the parser would spend half its time building their nodes.
        prose, tables = cut_tables(self._mark_links(wikitext))
        if markup.unclosed(prose) > MAX_UNCLOSED:
            return ""
        rendered = self._render(mwparserfromhell.parse(prose, skip_style_tags=True))
        self._in_lead = False

        def table_at(place: re.Match[str]) -> str:
            return render_table(tables[int(place[1])], self._render_cell, left_out)

        for _ in range(_MAX_TABLE_DEPTH if tables else 0):
            rendered = TABLE_PLACE.sub(table_at, rendered)
        return rendered

    def _render_cell(self, wikitext: str) -> str:
        if "{{" not in wikitext and "[[" not in wikitext:
            return wikitext
        if markup.unclosed(wikitext):
            return GAP
        return self._render(mwparserfromhell.parse(wikitext, skip_style_tags=True))

    def _render(self, code: Wikicode) -> str:
        return "".join([node.value if type(node) is Text else self._render_node(node) for node in code.nodes])

    def _mark_links(self, text: str) -> str:
        return _PLAIN_LINK.sub(lambda link: self._link(link[1], link[2]), text)

    def targets_in(self, text: str) -> list[str]:
        return [self._targets[int(number)] for number, _, _ in _MARKED_LINK.findall(text)]

    def take_links(self, text: str) -> tuple[str, tuple[str, ...]]:
        """Add the marked links to the article's. Return the text without marks, and the titles that it links to."""
        titles = []
        for number, anchor, ending in _MARKED_LINK.findall(text):
            if unmarked(anchor).strip():
                titles.append(self._targets[int(number)])
                self.anchors.setdefault(titles[-1], one_line(unmarked(anchor) + ending))
        return unmarked(text), tuple(dict.fromkeys(titles))

    def _render_node(self, node: object) -> str:
        match node:
            case Wikilink():
                return self._link(self._render(node.title), None if node.text is None else self._render(node.text))
            case Template():
                return self._template(node)
            case Heading():
                self._in_lead = False
                return f"\n{HEADING * node.level}{self._render(node.title)}\n"
            case Tag():
                return (node.wiki_markup or "") + self._render(node.contents)
            case Argument():
                return GAP
            case _:
                return str(node)

    def _link(self, written: str, label: str | None) -> str:
        written = written.strip()
        target = written.removeprefix(":")
        namespace = self._site.namespace(target)
        if ":" in written[1:] and written == target:
            if namespace in (FILE, CATEGORY) or infoboxes.MEDIA_FILE.search(target):
                return ""
            if label is None and _OTHER_LANGUAGE.match(target):
                return ""
        label = target if label is None else label.strip() or without_qualifier(target)
        title = self._site.title(target)
        if namespace or not label or _OTHER_WIKI.match(target) or title in ("", self._title) or not title.isprintable():
            return label
        self._targets.append(title)
        return f"{LINK_START}{len(self._targets) - 1}{LINK_LABEL}{label}{LINK_END}"

    def _template(self, template: Template) -> str:
        name, first_argument = split_name(self._render(template.name))
        if name == "PAGENAME":
            return self._title
        rule = rule_for(name)
        if isinstance(rule, str):
            return self._mark_links(rule)
        if rule:
            rendered = [(str(part.name).strip(), self._render(part.value)) for part in template.params]
            return self._mark_links(rule(arguments_from([("1", first_argument)] if first_argument else rendered)))
        if not infoboxes.is_infobox(name, template):
            return BOX if any("\n" in part.value for part in template.params) else GAP
        # An infobox below a heading describes something else, such as one of an author's books.
        if self._in_lead:
            # Rendering a value adds the fields of any infobox inside it, and those belong after this one's.
            start = len(self.fields)
            self.fields[start:start] = [
                (str(part.name), self._render(part.value)) for part in template.params if part.showkey
            ]
        return "" if infoboxes.is_named_infobox(name) else BOX
