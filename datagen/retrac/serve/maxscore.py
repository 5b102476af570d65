"""Finds the articles with the highest sums of scores, without reading most of the postings of common words.

This is MaxScore (Turtle and Flood, 1995), taken a term at a time. The terms come in falling order of their best
scores, so rare words come first. Each article that has a term is looked up under the later terms, until it is clear
that it cannot reach the top. The search ends when all the terms that are left could not lift an article to the top.
The result is exact.
"""

import numpy as np
from numpy.typing import NDArray

from datagen_formats.kernel import Ints, Records, helper, int64, kernel, stack_array

MAX_TERMS = 128
TERM = np.dtype([("bound", "f8"), ("boost", "f8"), ("start", "i8"), ("end", "i8"), ("bitmap", "i8")])
"""A term's postings run from `start` to `end`. Each counts `boost` times, and none for more than `bound`.

`bitmap` is its row in `bitmaps` and `ranks`, or -1 if it is too rare to have one.
"""

# More than the order in which scores are summed can change them.
_ROUNDING = 1e-9


@kernel
def find_best(
    articles: Ints,
    scores: NDArray[np.float32],
    bitmaps: NDArray[np.int64],
    ranks: Ints,
    terms: Records,
    top_articles: Ints,
    top_scores: NDArray[np.float64],
) -> int:
    """Fill the `top` arrays, best first and with ties to the earlier article. Return how many places were filled."""
    count, found, threshold = len(terms), 0, 0.0
    cursors = stack_array(MAX_TERMS, np.int64)
    for first in range(count):
        term, most = terms[first], _ROUNDING
        for later in range(first, count):
            cursors[later] = terms[later].start
            most += terms[later].bound
        for place in range(term.start, term.end):
            if most < threshold:
                return found
            article = articles[place]
            # `rest` is the most that the later terms can add. Their bitmaps alone rule out most articles.
            score, rest, later = scores[place] * term.boost, most - term.bound, first + 1
            while later < count and score + rest >= threshold:
                if terms[later].bitmap >= 0:
                    rest -= terms[later].bound * (1 - _bit(bitmaps, terms[later].bitmap, article))
                later += 1
            later = first + 1
            while later < count and score + rest >= threshold:
                other = terms[later]
                if other.bitmap < 0:
                    cursor = cursors[later] = _seek(articles, cursors[later], other.end, article)
                    if cursor < other.end and articles[cursor] == article:
                        score += scores[cursor] * other.boost
                    rest -= other.bound
                elif _bit(bitmaps, other.bitmap, article):
                    score += scores[other.start + _rank(bitmaps, ranks, other.bitmap, article)] * other.boost
                    rest -= other.bound
                later += 1
            if later == count and score >= threshold:
                found = _offer(top_articles, top_scores, found, article, score)
                threshold = top_scores[found - 1] if found == len(top_scores) else 0.0
    return found


@helper
def _bit(bitmaps: NDArray[np.int64], row: int, article: int) -> int:
    """1 if the article has the term. Unsigned indices spare numba its test for negative ones."""
    return int64(bitmaps[np.uint64(row), np.uint64(article >> 6)]) >> (article & 63) & 1


@helper
def _rank(bitmaps: NDArray[np.int64], ranks: Ints, row: int, article: int) -> int:
    """How many earlier articles have the term. The middle lines count the bits of a word."""
    word = int64(bitmaps[row, article >> 6]) & ~(-1 << (article & 63))
    word -= word >> 1 & 0x5555555555555555
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333)
    word = (word + (word >> 4) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56
    return int64(ranks[row, article >> 6]) + word


@helper
def _seek(articles: Ints, low: int, end: int, article: int) -> int:
    """The first place from `low` on that holds `article` or a later one, or else `end`. Near places cost least."""
    step = 8
    while low + step < end and articles[low + step] < article:
        low, step = low + step, step * 4
    size = min(step, end - low)
    while size > 1:
        half = size >> 1
        low += half * (articles[low + half - 1] < article)
        size -= half
    return low + 1 if size and articles[low] < article else low


@helper
def _offer(top_articles: Ints, top_scores: NDArray[np.float64], found: int, article: int, score: float) -> int:
    """Put an article in its place among the best, if it has one, and return their new number."""
    place = found
    while place and (top_scores[place - 1], article) < (score, top_articles[place - 1]):
        place -= 1
    # If the article was met under an earlier term, its whole score was counted then, and it stands further up.
    for better in range(place):
        if top_articles[better] == article:
            return found
    if place == len(top_scores):
        return found
    found = min(found + 1, len(top_scores))
    for moved in range(found - 1, place, -1):
        top_articles[moved], top_scores[moved] = top_articles[moved - 1], top_scores[moved - 1]
    top_articles[place], top_scores[place] = article, score
    return found
