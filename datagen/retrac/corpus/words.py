"""What counts as a word, for the index, snippets, passages and links alike."""

import re
import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

_ACCENT = "\u0301"
_STROKED = dict(zip("øłđðħıς", "olddhiσ", strict=True))
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words, so each character counts as one.
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff])")


def fold(text: str) -> str:
    """Lower case without accents, and a space for all else than letters and digits. Every character keeps its place."""
    if text.isascii():
        return text.encode().translate(_ASCII).decode()
    return str(_table().take(code_points(text), mode="clip").data, "utf-32")


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32", "surrogatepass"), np.uint32, offset=4)


def word_bounds(text: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each word starts, and where it ends."""
    folded = f" {fold(text)} "
    inside = code_points(folded) != ord(" ")
    alone = np.zeros_like(inside)
    alone[[found.start() for found in _UNSPACED.finditer(folded)]] = True
    joined = inside[:-1] & inside[1:] & ~alone[:-1] & ~alone[1:]
    return np.flatnonzero(inside[1:] & ~joined), np.flatnonzero(inside[:-1] & ~joined)


def spaced(text: str) -> str:
    """The words of `text`, with spaces between."""
    folded = fold(text)
    return folded if folded.isascii() else " ".join(_UNSPACED.split(folded.replace(_ACCENT, "")))


def words(text: str) -> list[str]:
    return spaced(text).split()


def needle(folded: str) -> str:
    """What to look for in `f" {fold(text)} "` so that it matches whole words only."""
    return folded if _UNSPACED.search(folded) else f" {folded} "


def one_line(text: str) -> str:
    return " ".join(text.split())


def _fold_character(character: str) -> str:
    if "\u0300" <= character <= "\u036f":
        return _ACCENT
    if unicodedata.category(character)[0] not in "LMN":
        return " "
    parts = unicodedata.normalize("NFD", character.lower())
    letter = parts[0] if all("\u0300" <= mark <= "\u036f" for mark in parts[1:]) else character
    return _STROKED.get(letter, letter)


@cache
def _table() -> NDArray[np.uint32]:
    return np.array([ord(_fold_character(chr(code))) for code in range(0x10000)], np.uint32)


_ASCII = "".join(_fold_character(chr(code)) for code in range(128)).encode().ljust(256)
