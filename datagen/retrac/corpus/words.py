"""What counts as a word, for the index, snippets, passages and links alike.

Chinese, Japanese and Thai put no spaces between words, and Korean joins its particles to them. In such *unspaced*
scripts each character is a word, so that a phrase is found wherever it stands. Pages are ranked by *grams*: runs of
two or three neighbouring characters, which tell far more than single ones.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

# These are alphabets (Thai, Lao, Myanmar, Khmer), in which two characters are seldom a whole word.
_LETTERS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_HAN = "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA_AND_HANGUL = "\u3040-\u30ff\uac00-\ud7a3"
_SCRIPTS = _LETTERS + _HAN + _KANA_AND_HANGUL
_UNSPACED = re.compile(f"([{_SCRIPTS}])")
_RUN = re.compile(f"([{_LETTERS}]+)|[{_HAN}{_KANA_AND_HANGUL}]+")
_LONE_HAN = re.compile(f"(?<![{_HAN}])[{_HAN}](?![{_HAN}])")
_CHANGE_OF_SCRIPT = re.compile(f"(?<=[{_SCRIPTS}])(?=[^ {_SCRIPTS}])|(?<=[^ {_SCRIPTS}])(?=[{_SCRIPTS}])")

# Accents, the vowel points of Hebrew and Arabic, the soft hyphen and variation selectors.
_IGNORED = re.compile("[\xad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0670\ufe00-\ufe0f]")
# Hangul letters and Japanese voicing marks, which make one character with what comes before them.
_COMPOSING = re.compile("[\u1161-\u11ff\u3099\u309a]")
# Added in the table to the characters that need more than a lookup, so that other texts are spared the patterns.
_NEEDS_MORE = 1 << 24
_SPELLINGS = str.maketrans(dict(zip("øłđðħı", "olddhi", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"})


def fold(text: str) -> str:
    """The form in which texts are compared: in lower case, without accents, and with a space for each other sign.

    Letters that are typed in several ways get one spelling, so `Straße` is `strasse` and `ＮＨＫ` is `nhk`.
    """
    if text.isascii():
        return text.encode().translate(_ASCII).decode()
    folded, unfinished = _fold_in_place(text)
    if not unfinished.size:
        return folded
    # The patterns are slow, so they see only the words from the first character that needs them to the last.
    start, end = folded.rfind(" ", 0, unfinished[0]) + 1, folded.find(" ", unfinished[-1]) + 1 or len(folded)
    middle = _tables()[1].sub(lambda found: _fold_character(found[0]), folded[start:end])
    if _COMPOSING.search(middle):
        middle = unicodedata.normalize("NFC", middle)
    if _UNSPACED.search(middle):
        middle = _CHANGE_OF_SCRIPT.sub(" ", middle)
    return folded[:start] + middle + folded[end:]


def place_before_folding(text: str, place: int) -> int:
    """About where the character at `place` in `fold(text)` stands in `text`."""
    if len(fold(text[:place])) == place:
        return place
    # Only the half that is in doubt is folded again. A space that folding adds at a cut is missed, which is harmless.
    start, end = 0, len(text)
    while end - start > 1:
        middle = (start + end) // 2
        if (size := len(fold(text[start:middle]))) <= place:
            start, place = middle, place - size
        else:
            end = middle
    return start


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32", "surrogatepass"), np.uint32, offset=4)


def word_bounds(text: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each word of `text` starts, and where it ends."""
    folded = f" {fold(text) if text.isascii() else _fold_in_place(text)[0]} "
    inside = code_points(folded) != ord(" ")
    alone = np.zeros_like(inside)
    alone[[found.start() for found in _UNSPACED.finditer(folded)]] = True
    joined = inside[:-1] & inside[1:] & ~alone[:-1] & ~alone[1:]
    return np.flatnonzero(inside[1:] & ~joined), np.flatnonzero(inside[:-1] & ~joined)


def spaced(text: str) -> str:
    """The words of `text`, with spaces between."""
    return split_characters(fold(text))


def split_characters(folded: str) -> str:
    """Put spaces around each character of an unspaced script."""
    return folded if folded.isascii() else " ".join(_UNSPACED.split(folded))


def words(text: str) -> list[str]:
    return spaced(text).split()


def grams(folded: str) -> Iterator[str]:
    """Every gram of a folded text that `ranking_terms` may ask for."""
    for run in () if folded.isascii() else _RUN.finditer(folded):
        yield from _windows(run[0], 2)
        yield from _windows(run[0], 3) if run[1] else ()


def is_gram(term: str) -> bool:
    return len(term) > 1 and _UNSPACED.match(term) is not None


def ranking_terms(text: str) -> list[str]:
    """What a query or a goal ranks by, each once: its words, with grams in place of those in unspaced scripts."""
    terms = []
    for word in fold(text).split():
        if not _UNSPACED.match(word):
            terms.append(word)
        for run in _RUN.finditer(word):
            terms += _windows(run[0], min(len(run[0]), 3 if run[1] else 2))
            # In Japanese, a Han character between kana is a word of its own.
            terms += _LONE_HAN.findall(run[0])
    return list(dict.fromkeys(terms))


def needle(folded: str) -> str:
    """What to look for in `f" {fold(text)} "` so that it matches whole words only."""
    return folded if _UNSPACED.search(folded) else f" {folded} "


def indefinite(noun: str) -> str:
    return f"{'an' if noun.startswith(('a', 'e', 'i', 'o', 'um', 'ur')) else 'a'} {noun}"


def one_line(text: str) -> str:
    return " ".join(text.split())


def _windows(run: str, size: int) -> Iterator[str]:
    return (run[start : start + size] for start in range(len(run) - size + 1))


def _fold_in_place(text: str) -> tuple[str, NDArray[np.intp]]:
    """Fold the characters that become exactly one, and give the places of those that need more than that."""
    codes = _tables()[0].take(code_points(text), mode="clip")
    [unfinished] = (codes >= _NEEDS_MORE).nonzero()
    if unfinished.size:
        codes[unfinished] -= _NEEDS_MORE
    return str(codes.data, "utf-32"), unfinished


def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if _IGNORED.match(character):
        return ""
    if category[0] not in "LMN":
        return " "
    if category == "Nd" or "₀" <= character <= "₉":
        return str(unicodedata.digit(character))
    if category == "No" or "\uac00" <= character <= "\ud7a3":
        # Spelled out, 10² would be 102 and 1¼ would begin with 11.
        return character
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    letters = unicodedata.normalize("NFC", _IGNORED.sub("", parts)).translate(_SPELLINGS)
    return "".join(letter for letter in letters if unicodedata.category(letter)[0] in "LMN")


@cache
def _tables() -> tuple[NDArray[np.uint32], re.Pattern[str]]:
    """What each code point becomes, and a pattern for the characters that become none or several."""
    table, uneven = np.arange(0x323B1, dtype=np.uint32), []
    # Beyond the basic plane only Han characters are kept. The last entry stands for all that follow it.
    table[0x10000:0x20000] = table[-1] = ord(" ")
    for code in (*range(0x3400), *range(0x4DC0, 0x4E00), *range(0xA000, 0xAC00), *range(0xD7A4, 0x10000)):
        if len(folded := _fold_character(chr(code))) == 1:
            table[code] = ord(folded)
        else:
            uneven.append(chr(code))
    pattern = re.compile(f"[{''.join(uneven)}]")
    for run in re.finditer(f"(?:{pattern.pattern}|{_COMPOSING.pattern}|[{_SCRIPTS}])++", str(table.data, "utf-32")):
        table[run.start() : run.end()] += _NEEDS_MORE
    return table, pattern


_ASCII = "".join(_fold_character(chr(code)) for code in range(128)).encode().ljust(256)
