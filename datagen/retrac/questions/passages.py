"""The passages of an article that serve as evidence."""

import re
from collections.abc import Iterator

from datagen_formats.articles import Article, Fact

PASSAGE_CHARS = 400
OPENING_CHARS = 6000
_SENTENCE_END = re.compile(r"(?<![ .][A-Z])(?<! St)(?<! Mr)(?<! Dr)[.!?](?= +[A-Z\"“])|\n")


def category_passage(category: str) -> str:
    return f"Category: {category}"


def fact_passage(fact: Fact) -> str:
    return f"{fact.field}: {fact.value}"


def is_passage_of(passage: str, article: Article) -> bool:
    """Whether each line of a passage is one of the article's categories or facts, or stands in its text."""
    listed = "\n".join([*map(category_passage, article.categories), *map(fact_passage, article.facts)])
    return bool(passage) and all(line in listed or line in article.text for line in passage.split("\n"))


def sentences_of(text: str) -> list[str]:
    ends = [found.end() for found in _SENTENCE_END.finditer(text)]
    return [text[start:end].strip() for start, end in zip([0, *ends], [*ends, len(text)], strict=True) if start < end]


def without_brackets(text: str) -> str:
    return re.sub(r" ?\([^()]*\)", "", text)


def passages_with(name: str, text: str) -> Iterator[str]:
    """The sentence, or the line of a table, around each place where the name stands as whole words."""
    at = -1
    while (at := text.find(name, at + 1)) >= 0:
        if not (text[at - 1 : at].isalnum() or text[at + len(name) : at + len(name) + 1].isalnum()):
            yield sentence_at(text, at, len(name))


def definition_of(name: str, text: str) -> str:
    """The sentence near the top of an article that says what its subject is, without its brackets, or else nothing."""
    own = "|".join(re.escape(word) for word in name.split() if word[0].isupper()) or re.escape(name)
    sentences = sentences_of(without_brackets(text[:OPENING_CHARS]))
    # A table that has been flattened into one line has a long run of words before any such verb, or footnote marks.
    defining = re.compile(rf"[^^]{{0,40}}\b(?:{own})\b[^^]{{0,200}}? (?:is|was|are|were) (?:an?|the|one of) [^^]*")
    return next((sentence[:PASSAGE_CHARS] for sentence in sentences if defining.fullmatch(sentence)), "")


def sentence_at(text: str, at: int, length: int) -> str:
    """The sentence around a stretch of the text, cut between words if it is very long."""
    low, high = max(0, at - PASSAGE_CHARS // 2), at + length + PASSAGE_CHARS // 2
    starts = [match.end() for match in _SENTENCE_END.finditer(text, low, at + 1) if match.end() <= at]
    start = starts[-1] if starts else (low and text.find(" ", low, at) + 1) or low
    if end := _SENTENCE_END.search(text, at + length, high):
        return text[start : end.end()].strip()
    return text[start : high if high >= len(text) else max(text.rfind(" ", at, high), at + length)].strip()
