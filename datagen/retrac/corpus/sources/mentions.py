"""Adds links to articles that came without any. An article links to each one whose name stands in its text.

Every run of words is hashed and looked up with numpy, and only the runs that begin some name are lengthened. The
table of names is memory-mapped, so millions of titles cost the workers nothing.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from datagen.retrac.corpus.graph import Names, NamesWriter
from datagen.retrac.corpus.words import code_points, word_bounds
from datagen_formats.articles import Article, without_qualifier

# In Chinese, Japanese, Korean and Thai each character counts as a word.
MAX_NAME_WORDS = 40

_BASE = 0x9E3779B97F4A7C15
_NO_ARTICLE = -1
_ENTRY = np.dtype([("key", np.uint64), ("article", np.int32), ("rank", np.int8)])
# Where names collide the best kind wins, and two of one kind cancel each other.
_TITLE, _REDIRECT, _VARIANT, _BEGINNING = range(4)


class _HashedText:
    """A text whose every stretch can be hashed at once, from sums of its characters times powers of a base."""

    def __init__(self, text: str) -> None:
        self.starts, self.ends = word_bounds(text)
        self._sums = np.cumsum(code_points(f"\0{text}") * _powers(_BASE, len(text) + 1))
        self._shifts = _powers(pow(_BASE, -1, 2**64), len(text) + 1)

    def hashes(self, first: NDArray[np.intp], last: NDArray[np.intp]) -> NDArray[np.uint64]:
        """Hash each run of words, from the word `first` to the word `last`."""
        start, end = self.starts[first], self.ends[last]
        return np.asarray((self._sums[end] - self._sums[start]) * self._shifts[start])


def _powers(base: int, count: int) -> NDArray[np.uint64]:
    return np.full(count, base, np.uint64).cumprod()


def write_names(units: Iterable[Sequence[Article]], folder: Path) -> None:
    """Hash every article's names, and save the table in `folder`, where `add_links` looks them up."""
    titles, parts = NamesWriter(), [np.array([(2**64 - 1, _NO_ARTICLE, _BEGINNING)], _ENTRY)]
    for articles in units:
        names = [(name, number, rank) for number, it in enumerate(articles, titles.count) for name, rank in _names(it)]
        parts.append(np.unique(_entries(names)))
        titles.add([article.title for article in articles])
    entries = np.concatenate(parts)
    entries = entries[np.lexsort((entries["rank"], entries["key"]))]
    this, following = entries[:-1], entries[1:]
    repeated = this["key"] == following["key"]
    disputed = repeated & (this["rank"] == following["rank"]) & (this["article"] != following["article"])
    this["article"][disputed & (this["rank"] != _TITLE)] = _NO_ARTICLE
    entries = entries[np.append(True, ~repeated)]
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "keys.npy", entries["key"])
    np.save(folder / "articles.npy", entries["article"])
    titles.save(folder / "titles")


def _names(article: Article) -> Iterator[tuple[str, int]]:
    bare = without_qualifier(article.title)
    names = [(bare, _TITLE if bare == article.title else _VARIANT), *((name, _REDIRECT) for name in article.redirects)]
    # Nearly every common word is some article's title, so only names of several words count in lower case.
    names += [(name[0].lower() + name[1:], _VARIANT) for name, _ in names if " " in name and name[1:].islower()]
    return ((name, rank) for name, rank in names if len(name.encode()) > 2 and any(map(str.isalpha, name)))


def _entries(names: list[tuple[str, int, int]]) -> NDArray[np.void]:
    """Make a table entry for each name, and one for each run of words that a name begins with."""
    text = _HashedText("".join(f"{name}\n" for name, _, _ in names))
    bounds = text.starts.searchsorted(np.cumsum([0, *(len(name) + 1 for name, _, _ in names)]))
    name_of_word = np.repeat(np.arange(len(names)), np.diff(bounds))
    word = np.arange(len(name_of_word))
    is_whole = word + 1 == bounds[name_of_word + 1]
    entries = np.empty(len(word), _ENTRY)
    entries["key"] = text.hashes(bounds[name_of_word], word)
    entries["article"] = np.where(is_whole, np.array([number for _, number, _ in names])[name_of_word], _NO_ARTICLE)
    entries["rank"] = np.where(is_whole, np.array([rank for _, _, rank in names])[name_of_word], _BEGINNING)
    return entries


def add_links(folder: Path, articles: Sequence[Article]) -> list[Article]:
    """Return the articles with a link for each name that they mention. `write_names` has prepared `folder`."""
    titles = Names(folder / "titles")
    text = "".join(f"\n{article.text}" for article in articles) + "\n"
    ends = list(itertools.accumulate(len(article.text) + 1 for article in articles))
    common_words = {word.strip(".,;:") for word in set(text.split())}
    links: list[dict[int, str]] = [{} for _ in articles]
    owner = reached = 0
    for start, end, target in _matches(_HashedText(text), folder):
        if start >= reached:
            reached = end
            while start >= ends[owner]:
                owner += 1
            if target not in links[owner] and _is_used_as_name(text, start, end, common_words):
                links[owner][target] = text[start:end]
    return [
        _linked(article, {titles[target]: anchor for target, anchor in found.items()})
        for article, found in zip(articles, links, strict=True)
    ]


def _matches(text: _HashedText, folder: Path) -> Iterator[tuple[int, int, int]]:
    """The start, end and article of the longest name at each word that has one."""
    keys, articles = (np.load(folder / name, mmap_mode="r") for name in ("keys.npy", "articles.npy"))
    first = np.arange(len(text.starts))
    ends, targets = np.zeros_like(first), np.full_like(first, _NO_ARTICLE)
    for more in range(MAX_NAME_WORDS):
        first = first[first + more < len(ends)]
        if not first.size:
            break
        hashes = text.hashes(first, first + more)
        places = keys.searchsorted(hashes)
        known = keys[places] == hashes
        first, found = first[known], articles[places[known]]
        whole = first[found != _NO_ARTICLE]
        ends[whole], targets[whole] = text.ends[whole + more], found[found != _NO_ARTICLE]
    named = targets != _NO_ARTICLE
    return zip(text.starts[named].tolist(), ends[named].tolist(), targets[named].tolist(), strict=True)


def _is_used_as_name(text: str, start: int, end: int, common_words: set[str]) -> bool:
    """A lone word is no name if it is part of a longer one, or has its capital only for opening a sentence."""
    name = text[start:end]
    if _is_hangul(name[0]):
        # A Korean name starts a word, and particles may follow it. One syllable starts too many words to tell.
        return not _is_hangul(text[start - 1]) and (len(name) > 1 or not _is_hangul(text[end]))
    if " " in name or name.lower() == name:
        return True
    if text[end] == " " and text[end + 1].isupper():
        return False
    before = text[max(0, start - 40) : start].rpartition("\n")[2].split()
    if _opens_sentence(before):
        return name.lower() not in common_words
    return not (before[-1].isalpha() and before[-1].istitle()) or _opens_sentence(before[:-1])


def _is_hangul(character: str) -> bool:
    return "\uac00" <= character <= "\ud7a3"


def _opens_sentence(before: list[str]) -> bool:
    return not before or before[-1].endswith((".", "!", "?", ":", "*", "-", '"'))


def _linked(article: Article, anchors: dict[str, str]) -> Article:
    anchors.pop(article.title, None)
    words = tuple("" if anchor == title else anchor for title, anchor in anchors.items())
    return msgspec.structs.replace(article, links=tuple(anchors), anchors=words)
