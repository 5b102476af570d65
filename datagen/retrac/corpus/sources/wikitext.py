"""From a page's wikitext to an article: prose, links, categories and infobox facts."""

import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import mwparserfromhell
from mwparserfromhell.nodes import Heading, Tag, Template, Text, Wikilink
from mwparserfromhell.wikicode import Wikicode

from datagen.retrac.corpus.sources import markup
from datagen.retrac.corpus.sources.templates import rule_for
from datagen.retrac.corpus.words import one_line
from datagen_formats.articles import DISAMBIGUATION, Article, Fact, url_of, without_qualifier

MEDIA, FILE, CATEGORY = -2, 6, 14
MAX_FACT_CHARS = 300
# The parser reads to the end of the page for each unclosed bracket, so a page with more is given up as no prose.
MAX_UNCLOSED = 30

# These names work on every wiki, beside its own.
_CANONICAL = {"media": MEDIA, "file": FILE, "image": FILE, "category": CATEGORY, "special": -1, "talk": 1, "user": 2}
_CANONICAL |= {"project": 4, "wikipedia": 4, "wp": 4, "template": 10, "help": 12}
_OTHER_WIKI = re.compile(r"(?:[a-z][a-z-]{0,11}|Wikt|Wiktionary|Wikisource|Wikiquote|Commons):(?! )")
_OTHER_LANGUAGE = re.compile(r"(?:[a-z]{2,3}(?:-[a-z-]+)?|simple):")
_MEDIA_FILE = re.compile(r"\.(?:jpe?g|png|svg|gif|tiff?|webp|og[gv]|webm|pdf)$", re.IGNORECASE)
_BRACKETS = re.compile(r"\[\[\s*([^\[\]|:\n]+):([^\[\]|{}\n]+)[^\[\]]*\]\]")
_PLAIN_LINK = re.compile(r"\[\[([^\[\]{}|=\n]++)(?:\|([^\[\]{}|=\n]++))?\]\]")
_LINK = re.compile("\x01(\\d+)\x02([^\x01\x03]*)\x03([a-zà-öø-ÿа-яё]*)")

_DISAMBIGUATION = re.compile(
    r"\{\{\s*(?:disambig|dab|disamb|geodis|hndis|numberdis|(?:[\w-]+ )?disambiguation|begriffsklärung|homonymie"
    r"|desambiguación|desambiguação|disambigua|неоднозначность|aimai)\s*[|}]|__DISAMBIG__",
    re.IGNORECASE,
)
_INFOBOX = re.compile("infobox|taxobox|speciesbox|geobox|chembox|drugbox")
_OTHER_BOX = re.compile("cite|citation|sidebar|image|quote|listen|navbox|issues|map|chart|table")
_PRESENTATION = re.compile(
    r"\b(?:image|img|caption|logo|alt|signature|map|pushpin|\w*size|\w*width|upright|colou?r|style|embed|module|url"
    r"|website|footnotes?|refs?|notes?|background|landscape|link|flag|coat|coordinates|lat[dms]|long[dms]|latns|longew)\d*\b"
)


@dataclass(frozen=True)
class Site:
    """What reading a page needs to know of its wiki."""

    article_base: str
    """An article's URL, up to its title."""
    namespaces: Mapping[str, int]
    """By name in lower case."""
    capital_titles: bool = True

    @classmethod
    def of(cls, main_page_url: str, namespaces: Mapping[str, int], case: str) -> Self:
        start = re.match(r".*?(?:/wiki/|[?&]title=|/index\.php/)|.*/", main_page_url)
        names = _CANONICAL | {name.lower(): number for name, number in namespaces.items() if name}
        return cls(start[0] if start else url_of(""), names, case != "case-sensitive")

    def title(self, target: str) -> str:
        """The title that a link's target stands for."""
        title = one_line(html.unescape(target).partition("#")[0].replace("_", " "))
        capital = title[:1].upper()
        return capital + title[1:] if self.capital_titles and len(capital) == 1 else title

    def namespace(self, title: str) -> int:
        prefix, colon, _ = title.partition(":")
        return self.namespaces.get(prefix.strip().replace("_", " ").lower(), 0) if colon else 0


def read_wikitext(title: str, wikitext: str, site: Site, revision: int | None = None) -> Article:
    """Only links that stand in the prose or in a fact are kept, so each has words to show for it."""
    wikitext = markup.without_hidden(wikitext)
    prefixed = _BRACKETS.findall(wikitext)
    categories = [site.title(name) for prefix, name in prefixed if site.namespace(f"{prefix}:") == CATEGORY]
    if _DISAMBIGUATION.search(wikitext):
        categories.append(DISAMBIGUATION)

    reader = _Reader(title, site)
    text = reader.collect_links(markup.paragraphs(reader.read(markup.simplify(wikitext))))
    facts = [
        Fact(field, reader.collect_links(value), reader.targets(value)) for field, value in dict.fromkeys(reader.facts)
    ]
    return Article(
        title=title,
        url=url_of(title, site.article_base),
        text=text,
        links=tuple(reader.anchors),
        anchors=tuple("" if anchor == link else anchor for link, anchor in reader.anchors.items()),
        categories=tuple(dict.fromkeys(filter(None, categories))),
        facts=tuple(dict.fromkeys(facts)),
        revision=revision,
    )


class _Reader:
    """Renders one page. A link stays marked in the text until it is known whether that text is kept."""

    def __init__(self, title: str, site: Site) -> None:
        self._title, self._site = title, site
        self._targets: list[str] = []
        self._in_lead = True
        self.facts: list[tuple[str, str]] = []
        self.anchors: dict[str, str] = {}

    def read(self, wikitext: str) -> str:
        # Nearly all links hold no other markup, and the parser would spend half its time building their nodes.
        linked = _PLAIN_LINK.sub(lambda link: self._link(link[1], link[2]), wikitext)
        if markup.unclosed(linked) > MAX_UNCLOSED:
            return ""
        return self._render(mwparserfromhell.parse(linked, skip_style_tags=True))

    def _render(self, code: Wikicode) -> str:
        return "".join([node.value if type(node) is Text else self._render_node(node) for node in code.nodes])

    def collect_links(self, text: str) -> str:
        """Note the marked links, and return the text without the marks."""
        for number, anchor, ending in _LINK.findall(text):
            if anchor.strip():
                self.anchors.setdefault(self._targets[int(number)], one_line(anchor + ending))
        return markup.unmarked(text)

    def targets(self, text: str) -> tuple[str, ...]:
        """The titles that the marked links lead to, in order."""
        return tuple(dict.fromkeys(self._targets[int(n)] for n, anchor, _ in _LINK.findall(text) if anchor.strip()))

    def _render_node(self, node: object) -> str:
        match node:
            case Wikilink():
                return self._link(self._render(node.title), None if node.text is None else self._render(node.text))
            case Template():
                return self._template(node)
            case Heading():
                self._in_lead = False
                return f"\n{markup.HEADING * node.level}{self._render(node.title)}\n"
            case Tag():
                return (node.wiki_markup or "") + self._render(node.contents)
            case _:
                return str(node).partition("{{{")[0]

    def _link(self, written: str, label: str | None) -> str:
        written = written.strip()
        target = written.removeprefix(":")
        namespace = self._site.namespace(target)
        if ":" in written[1:] and written == target:
            if namespace in (FILE, CATEGORY) or _MEDIA_FILE.search(target):
                return ""
            if label is None and _OTHER_LANGUAGE.match(target):
                return ""
        label = target if label is None else label.strip() or without_qualifier(target)
        title = self._site.title(target)
        if namespace or not label or _OTHER_WIKI.match(target) or title in ("", self._title) or not title.isprintable():
            return label
        self._targets.append(title)
        return f"\x01{len(self._targets) - 1}\x02{label}\x03"

    def _template(self, template: Template) -> str:
        name, _, after_colon = self._render(template.name).partition(":")
        name = one_line(name.replace("_", " ")).lower()
        if rule := rule_for(name):
            arguments = {str(part.name).strip(): self._render(part.value).strip() for part in template.params}
            return rule({"1": after_colon.strip()} if after_colon else arguments)
        if name == "pagename":
            return self._title
        if _INFOBOX.search(name) or (self._in_lead and _looks_like_infobox(name, template)):
            start = len(self.facts)
            self.facts[start:start] = self._facts(template)
        return ""

    def _facts(self, infobox: Template) -> list[tuple[str, str]]:
        # Every value is rendered, since a field such as `module` may hold an infobox of its own.
        rendered = [(_field(str(part.name)), self._render(part.value)) for part in infobox.params if part.showkey]
        return [(field, value) for field, text in rendered if field for value in _values(text)]


def _looks_like_infobox(name: str, template: Template) -> bool:
    """In any language, it has its fields one to a line."""
    lines = sum(part.showkey and str(part.value).rstrip(" \t").endswith("\n") for part in template.params)
    return lines >= 3 and not _OTHER_BOX.search(name)


def _field(name: str) -> str:
    field = one_line(markup.unmarked(name).replace("_", " ")).lower()
    return "" if _PRESENTATION.search(field) else field


def _values(text: str) -> Iterator[str]:
    for line in text.replace(markup.LINE_BREAK, "\n").split("\n"):
        value = markup.tidy(line.strip().lstrip("*#:;")).strip(" ,;")
        plain = markup.unmarked(value)
        if len(plain) <= MAX_FACT_CHARS and any(map(str.isalnum, plain)) and not _MEDIA_FILE.search(plain):
            yield value
