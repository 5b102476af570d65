"""What can be said of one article without naming it, and the passage that supports each statement."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from datagen.retrac.corpus.fiction.kinds import KINDS
from datagen.retrac.corpus.words import words
from datagen.retrac.questions.predicates import bare, quantity, says, years_in
from datagen.retrac.questions.templates import can_quote
from datagen.retrac.questions.vocabulary import AMOUNTS, DATES, RELATIONS
from datagen_formats.articles import Article, Fact
from datagen_formats.questions import InCategory, InRange, LinksTo, Mentions

PASSAGE_CHARS = 400
_TRAITS = {kind.category: kind.traits.split("|") for kind in KINDS}

# Infobox fields that lay out the box, or only repeat or encode the subject's name.
_NO_FACT = re.compile(
    r"image|caption|logo|map|flag|signature|size|width|colou?r|style|name|title|url|website|code|note|ref|alt\b|"
    r"\bid\b|label|type|link|coord|\blat|\blong[dms]|symbol|\d",
    re.IGNORECASE,
)
_UPKEEP = re.compile(r"\b(?:articles|pages|wikipedia|wikidata|stubs|templates|CS1)\b|^Use ", re.IGNORECASE)
_DATE_FIELD = re.compile(r"date|year|born|died|birth|death|found|establish|form|open|releas|publi|start|end\b", re.I)
_AMOUNT = re.compile(r"(?:\d{1,3}(?:,\d{3}){1,4}|\d{2,15})(?:\.\d+)?(?: (?!\w*illion)[^\W\d]+)?")
_MONTH = r"(?:Jan|Febr)uary|March|April|May|June|July|August|October|(?:Sept|Nov|Dec)ember"
_DATED = re.compile(rf" (?:[Ii]n|since|until|(?:{_MONTH})(?: \d\d?,)?) (?!100)(1\d{{3}}|20[0-2]\d)[,.;)]?\s\D")
# Two words between a determiner and the end of a clause are nearly always a noun phrase.
_NOUN_PHRASE = re.compile(
    r" (?:the|an?|its) ([a-z]{4,}(?<![^su]s) [a-z]{4,}(?<!ed)(?<!ly))(?=[,.]| (?:of|is|was|which) )"
)
_WEAK_WORDS = re.compile(
    r"\b(?:most|more|same|other|first|last|next|only|very|many|large\w*|great\w*|main|\w+est|early|lat\w+|second|"
    r"third|following|total|entire|whole|small\w*|recent|current|original|major|time|part|number|years?|that|than|"
    r"with|from|upon|into|were|have|been|when|where|which|this|they|there|also|being|would|could|their|about|"
    r"under|over|after|before|between|through|within|lower|higher|different|particular|exact|real|certain|various)\b"
)
_SENTENCE_END = re.compile(r"(?<![ .][A-Z])(?<! St)(?<! Mr)(?<! Dr)[.!?](?= +[A-Z\"“])|\n")


def category_passage(category: str) -> str:
    return f"Category: {category}"


def fact_passage(fact: Fact) -> str:
    return f"{fact.field}: {fact.value}"


def telling_words(title: str) -> frozenset[str]:
    """The words by which a reader would recognise the title, cut short so that `Algeria` meets `Algerian`."""
    return frozenset(word[:5] for word in words(bare(title)) if len(word) > 3)


class Clues:
    """Each kind of clue is worked out on first use, since most articles are asked for one or two."""

    def __init__(self, article: Article, fictional: bool) -> None:
        self.article, self._fictional = article, fictional
        self.own_words = telling_words(article.title)
        self._links: dict[str, LinksTo | None] = {}

    @cached_property
    def facts(self) -> list[Fact]:
        return [
            fact
            for fact in self.article.facts
            if self._fictional or (can_quote(fact.field) and not _NO_FACT.search(fact.field))
        ]

    @cached_property
    def categories(self) -> list[InCategory]:
        return [
            InCategory(category, evidence=category_passage(category))
            for category in self.article.categories
            if self._fictional
            or (can_quote(category) and not _UPKEEP.search(category) and not self.own_words & telling_words(category))
        ]

    def link_to(self, title: str) -> LinksTo | None:
        """None if no passage supports the link. The clue's `child` is yet to be set."""
        if title not in self._links:
            self._links[title] = self._link_to(title)
        return self._links[title]

    def _link_to(self, title: str) -> LinksTo | None:
        fact = next((fact for fact in self.facts if self._is_about(fact, title)), None)
        if fact is None and self._fictional:
            return None
        anchor = self._anchors.get(title) or title
        sentence = self._sentence_with(anchor) or self._sentence_with(bare(anchor).lower())
        if fact:
            return LinksTo(0, fact.field, evidence=f"{fact_passage(fact)}\n{sentence}".strip())
        return LinksTo(0, evidence=sentence) if sentence else None

    @cached_property
    def _anchors(self) -> dict[str, str]:
        return dict(self.article.anchored_links())

    def _is_about(self, fact: Fact, title: str) -> bool:
        """The value is the title, or a short list that has it. `New York` is not about `York`."""
        if self._fictional:
            return fact.value == title and fact.field in RELATIONS
        return len(fact.value) < PASSAGE_CHARS and bare(title) in (fact.value, *re.split(r"\s*[,;]\s*", fact.value))

    @cached_property
    def ranges(self) -> list[InRange]:
        found = [clue for fact in self.facts for clue in self._blurred(fact)]
        if not self._fictional:
            decades = {int(match[1]) // 10 * 10: match.start(1) for match in _DATED.finditer(self.article.text)}
            found += [InRange("year", low, low + 9, evidence=self._sentence_at(at)) for low, at in decades.items()]
        return found

    def _blurred(self, fact: Fact) -> Iterator[InRange]:
        passage = fact_passage(fact)
        if fact.field in DATES if self._fictional else _DATE_FIELD.search(fact.field):
            for year in years_in(fact.value)[:1]:
                for width in (25, 10):
                    low = year - year % width
                    yield InRange("year", low, low + width - 1, fact.field, evidence=passage)
        elif (fact.field in AMOUNTS or not self._fictional) and _AMOUNT.fullmatch(fact.value):
            amount = int(quantity(fact.value, "number") or 0)
            step = 10 ** (len(str(amount)) - 1)
            yield InRange("number", amount - amount % step, amount - amount % step + step, fact.field, evidence=passage)

    @cached_property
    def phrases(self) -> list[Mentions]:
        text = self.article.text
        if self._fictional:
            found = [trait for trait in _TRAITS[self.article.categories[0]] if trait in text]
        else:
            # What an article repeats is likely to be a term of its subject, and no chance meeting of two words.
            nouns = (phrase for phrase in dict.fromkeys(_NOUN_PHRASE.findall(text)) if not _WEAK_WORDS.search(phrase))
            found = list(islice((phrase for phrase in nouns if text.count(phrase) > 1), 6))
        fresh = (phrase for phrase in found if not self.own_words & telling_words(phrase))
        return [Mentions(phrase, evidence=passage) for phrase in fresh if (passage := self._sentence_with(phrase))]

    @cached_property
    def attributes(self) -> list[Fact]:
        """The facts that make a fair answer: one short value, which is not the subject's name."""
        times = Counter(fact.field for fact in self.article.facts)
        return [
            fact
            for fact in self.facts
            if times[fact.field] == 1
            and 0 < len(words(fact.value)) <= 6
            and not re.search(r"[;(\n]|, \D", fact.value)
            and fact.value.lower() not in ("yes", "no", "none", "unknown")
            and not says(fact.value, [self.article.title])
        ]

    def _sentence_with(self, name: str) -> str:
        """The first full sentence that has the name, or failing that its first line in a table; empty if none."""
        text = self.article.text
        passages: list[str] = []
        at = text.find(name)
        while at >= 0 and len(passages) < 3:
            if not (text[at - 1 : at].isalnum() or text[at + len(name) : at + len(name) + 1].isalnum()):
                passages.append(self._sentence_at(at, len(name)))
                if passages[-1].endswith("."):
                    return passages[-1]
            at = text.find(name, at + 1)
        return passages[0] if passages else ""

    def _sentence_at(self, at: int, length: int = 4) -> str:
        text = self.article.text
        low, high = max(0, at - PASSAGE_CHARS // 2), at + length + PASSAGE_CHARS // 2
        starts = [match.end() for match in _SENTENCE_END.finditer(text, low, at + 1) if match.end() <= at]
        start = starts[-1] if starts else (low and text.find(" ", low, at) + 1) or low
        if end := _SENTENCE_END.search(text, at + length, high):
            return text[start : end.end()].strip()
        return text[start : high if high >= len(text) else max(text.rfind(" ", at, high), at + length)].strip()
