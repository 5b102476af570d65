"""Finds the parts of an article that match some words: a snippet for `search`, and ranked passages for `visit`."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate, pairwise

from datagen.retrac.corpus.words import fold, needle, one_line, place_before_folding, ranking_terms, words
from datagen_formats.articles import Article

SNIPPET_CHARS = 240
PASSAGE_CHARS = 700

_SNIPPET_TERMS = 6
_SCAN_CHARS = 12_000
_GOAL_WORDS = 24
_HEADING_CHARS = 80
_SENTENCE_END = re.compile(r""".*(?:[^A-Z][.!?]["'”)]? (?![a-z])|[。！？])""", re.DOTALL)


def snippet(article: Article, weights: Mapping[str, float], linked: Collection[str] = ()) -> str:
    """Return the text around the weightiest terms, or around the links to `linked`, or else the opening."""
    terms = dict(sorted(weights.items(), key=lambda term: -term[1])[:_SNIPPET_TERMS])
    if linked:
        anchors = (" ".join(words(anchor)) for link, anchor in article.anchored_links() if link in linked)
        terms |= dict.fromkeys(filter(None, anchors), max(terms.values(), default=1.0))
    text = "\n".join([article.text, *(f"{fact.field}: {fact.value}." for fact in article.facts)])
    best, place = 0.0, 0
    # A long page is read only as far as the first stretch that shows most of the match.
    for start in range(0, len(text) if terms else 0, _SCAN_CHARS):
        stretch = text[start : start + _SCAN_CHARS + SNIPPET_CHARS]
        folded = fold(stretch)
        score, offset = _best_window(f" {folded} ", terms)
        if score > best:
            has_moved = len(folded) != len(stretch)
            best, place = score, start + (place_before_folding(stretch, offset) if has_moved else offset)
        if best >= max(terms.values()):
            break
    return _window(text, place)


def _best_window(folded: str, terms: Mapping[str, float]) -> tuple[float, int]:
    found = sorted((place, term) for term in terms for place in _places(folded, term, limit=6))
    best = 0.0, 0
    for index, (start, _) in enumerate(found):
        end = bisect_right(found, (start + SNIPPET_CHARS * 2 // 3, ""))
        score = math.fsum(terms[term] for term in {term for _, term in found[index:end]})
        if score > best[0]:
            best = score, start
    return best


def _places(folded: str, term: str, limit: int) -> Iterator[int]:
    """Where a word or phrase stands, whatever punctuation is inside it."""
    first, *rest = term.split()
    sought, place = needle(first), -1
    while limit and (place := folded.find(sought, place + 1)) >= 0:
        start = place + len(sought)
        if not rest or words(folded[start : start + 2 * len(term) + 8])[: len(rest)] == rest:
            limit -= 1
            yield place


def _window(text: str, place: int) -> str:
    start = max(0, place - SNIPPET_CHARS // 4)
    if start:
        boundaries = (text.rfind("\n", start, place) + 1, text.find(" ", start, place) + 1)
        start = next(filter(None, boundaries), start)
    end = start + SNIPPET_CHARS
    if end < len(text):
        end = max(text.rfind(" ", end - 30, end + 1), 0) or end
    return ("…" if start else "") + one_line(text[start:end]) + ("…" if end < len(text) else "")


def passage_starts(text: str) -> list[int]:
    """Where each passage starts. A passage is a paragraph with its heading, or some sentences of a long one."""
    starts, start, end = [], 0, -1
    for line in text.split("\n"):
        end += len(line) + 1
        if end < len(text) and (not line or (end - start < _HEADING_CHARS and not line.endswith((".", "。")))):
            continue
        while end - start > PASSAGE_CHARS:
            starts.append(start)
            limit = start + PASSAGE_CHARS
            sentence = _SENTENCE_END.match(text, start + _HEADING_CHARS, limit)
            start = sentence.end() if sentence else text.rfind(" ", limit - 40, limit) + 1 or limit
        starts.append(start)
        start = end + 1
    return starts


def rank_passages(text: str, starts: list[int], goal: str) -> list[int]:
    """The passages that share words with the goal, best first. A word that few passages have counts for more."""
    folded = f" {fold(text)} "
    if len(folded) != len(text) + 2:
        # Folding has moved the passages, so each is folded alone to learn where it starts now.
        passages = [fold(text[start:end]) for start, end in pairwise([*starts, len(text)])]
        folded, starts = f" {''.join(passages)} ", [0, *accumulate(map(len, passages[:-1]))]
    scores: Counter[int] = Counter()
    # Long words are the telling ones, in a goal too long to search for whole.
    for word in sorted(ranking_terms(goal), key=len, reverse=True)[:_GOAL_WORDS]:
        places = list(_places(folded, word, limit=120))
        if 0 < len(places) < 120:
            holders = Counter(bisect_right(starts, place) - 1 for place in places)
            weight = math.log(1 + len(starts) / len(holders)) ** 2 * min(len(word), 5)
            scores.update({passage: round(100 * weight * count / (count + 0.3)) for passage, count in holders.items()})
    return sorted(scores, key=lambda passage: (-scores[passage], passage))
