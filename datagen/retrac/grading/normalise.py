"""Turns an answer into tokens that keep its meaning and lose its spelling."""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby

from datagen.retrac.grading.values import NUMBER, with_plain_values

Tokens = tuple[str, ...]

ROUGHLY = "~"

_MARKUP = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\[([^\[\]]+)\]\(https?://(?:[^\s()]|\([^\s()]*\))*\)", r"\1"),
        (r"(?:(?<=\S) |(?<=[a-z]{3})\.?)(?:\[\d\d?\]){1,9}(?=\.?$)", ""),
        (r"\\[dt]?frac\{(\w+)\}\{(\w+)\}", r" \1/\2"),
        (r"\\sqrt\{(\w+)\}", r"√\1"),
        (r"\^\{?\\circ\}?", "°"),
        (r"\^\{(-?\w+)\}", r"^\1"),
        (r"\\(?:text(?:bf|it|rm)?|math(?:rm|bf))\{([^{}]*)\}", r"\1"),
        (r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}", r"\1"),
        (r"\\(?:times|cdot)\b", "*"),
        (r"\\[,; ]|\\[()\[\]]|</?(?:b|i|em|strong)>", " "),
        (r"\\(?=[$%&#_])|\{(?=,\})|(?<=\{,)\}", ""),
        (r"(?<![\w*])\*\*(?=\S)([^*]+)\*\*(?![\w*])", r"\1"),
    )
]
_HAS_MARKUP = re.compile(r"[\[\\<*^{]")
_WRAPPED = re.compile(r"""(\*{1,3}|_{1,2}|`{1,3}|\$\$?|["'])((?:(?!\1).)+)\1\.?""")

_SUPERSCRIPTS = re.compile("[⁺⁻]?[⁰¹²³⁴-⁹]+")
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_SAME_SIGNS = str.maketrans(
    dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("‘’ʼʻ′´", "'")
    | dict.fromkeys("“”„«»″", '"')
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff\ufe0f™®", "")
    | {"⁄": "/", "×": "*", "÷": "/", "≤": "<=", "≥": ">=", "≈": "~", "♯": "#", "º": "°"}
)
_PLAIN_LETTERS = str.maketrans(dict(zip("øłđðħı", "olddhi", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"})
# Only Latin letters lose their accents. In other scripts a mark makes another letter, as й is not и.
_LATIN_ACCENTS = re.compile("(?<=[a-zøæ])[\u0300-\u036f]+")
_UNITS_BY_CASE = {"mW": "milliwatts", "MW": "megawatts", "Mb": "megabits", "MB": "megabytes"}
_UNITS_BY_CASE |= {"Gb": "gigabits", "GB": "gigabytes", "mHz": "millihertz", "MHz": "megahertz"}
_UNIT_BY_CASE = re.compile(rf"(?<=\d) ?({'|'.join(_UNITS_BY_CASE)})\b")

# The apostrophe of "O'Neill" or "1990's" is spelling. That of 5' or f'(x) is a sign.
_APOSTROPHE = re.compile(r"(?<=[^\W\d]{2})'|'(?=[^\W\d])|(?<=\bn)'")
_ROUGHLY = re.compile(r"\b(?:about|around|approximately|approx\.?|roughly|circa|ca?\.) ?(?=-?\d)")
_ACCIDENTAL = re.compile(r"\b([a-g])[ -](flat|sharp)\b")
_FORMULA = re.compile(r"[=^√]|[\w)] ?[+*] ?[\d(]|[\w)] ?[+*] ?[a-z]\b|^[(\[{][-\d., ]+,[-\d., ]+[)\]}]$")
_TOKEN = re.compile(rf"{NUMBER}|[^\W\d_]+|\S")
_PUNCTUATION = frozenset(".,;:!?\"'`_()[]{}¡¿·、。「」『』《》・")
_SAME_WORDS = {"&": "and", "saint": "st", "mount": "mt", "junior": "jr", "versus": "vs"}
_ARTICLES = ("the", "a", "an")
_AFTER_THE_LETTER_A = frozenset({"major", "minor", "positive", "negative", "level", "levels", "and", "or"})


@lru_cache(1 << 14)
def normalise(answer: str) -> Tokens:
    """The answer without case, Latin accents, markup, punctuation or a leading article, and with plain values.

    Every sign and symbol that can change the meaning is a token.
    """
    text = _APOSTROPHE.sub("", _folded(_unwrapped(answer)))
    text = _ACCIDENTAL.sub(lambda note: note[1] + ("♭" if note[2] == "flat" else "#"), text)
    tokens = _tokens(_ROUGHLY.sub(ROUGHLY, with_plain_values(text)))
    if len(tokens) > 1 and tokens[0] in _ARTICLES and not _is_the_letter_a(text, tokens):
        del tokens[0]
    return _with_joined_initials(tokens) or (answer.strip(),)


def _unwrapped(answer: str) -> str:
    """The text without Markdown, LaTeX and the quotes around it, and with one character for each sign."""
    text = answer
    if not text.isascii():
        # Unicode's own folding would turn 10² into 102, and 2½ into 21/2.
        text = _VULGAR_FRACTION.sub(r" \g<0>", _SUPERSCRIPTS.sub(r"^\g<0>", text))
        text = unicodedata.normalize("NFKC", text.translate(_SAME_SIGNS)).translate(_SAME_SIGNS)
    if _HAS_MARKUP.search(text):
        for pattern, plain in _MARKUP:
            text = pattern.sub(plain, text)
    text = " ".join(text.split())
    while wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[2].strip()
    return text


def _folded(text: str) -> str:
    text = _UNIT_BY_CASE.sub(lambda unit: " " + _UNITS_BY_CASE[unit[1]], text).casefold()
    if text.isascii():
        return text
    bare = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", text)).translate(_PLAIN_LETTERS)
    return unicodedata.normalize("NFC", bare)


def _tokens(text: str) -> list[str]:
    is_formula = _FORMULA.search(text) is not None
    tokens = []
    for found in _TOKEN.finditer(text):
        token, start = found[0], found.start()
        if token == "-" or token in _PUNCTUATION:
            before, after = text[max(0, start - 4) : start], text[start + 1 : start + 4]
            if not (is_formula and token in "-()[]{}") and not _is_sign(token, before, after):
                continue
        tokens.append(_SAME_WORDS.get(token, token))
    return tokens


def _is_sign(mark: str, before: str, after: str) -> bool:
    """Whether a hyphen or a punctuation mark carries meaning, given the few characters on each side of it."""
    if mark == "-":
        return _is_minus(before, after)
    if mark == ":":
        return before[-1:].isdigit() and after[:1].isdigit()
    if mark == ",":
        return before[-1:].isdigit() and re.match(r"\d\d?\b", after) is not None
    if mark == "'":
        return before[-1:].isalnum()
    return mark in '!"' and before[-1:].isdigit()


def _is_minus(before: str, after: str) -> bool:
    """The hyphens of "Jean-Paul" and "B-29" are not. Those of -8, 1-2, x-1 and the blood group O- are."""
    left, right = before.rstrip(), after.lstrip()
    if not right[:1].isalnum() and right[:1] not in ("√", "$", "("):
        return before[-1:].isalnum()
    if not left[-1:].isalpha():
        return not right[:1].isalpha() or re.match(r"[^\W\d]\b", after) is not None
    if before.endswith(" ") and not after.startswith(" "):
        return after[:1].isdigit()
    if before[-1:].isalpha() and after.startswith(" "):
        return re.search(r"\b(?:ab|[a-z])$", before) is not None
    return bool(re.search(r"\b(?:[nxyz]|utc|gmt)$", left) and re.match(r"\d|[a-z]\b", right)) or bool(
        re.search(r"\b[a-z]$", left) and re.match(r"[a-z]\b", right)
    )


def _is_the_letter_a(text: str, tokens: list[str]) -> bool:
    """In "A minor", "A. Smith" and "A+" the first word is not an article."""
    return tokens[0] == "a" and (
        not text.startswith("a ")
        or not tokens[1].isalnum()
        or tokens[1] in _AFTER_THE_LETTER_A
        or _is_initial(tokens[1])
    )


def _is_initial(token: str) -> bool:
    return len(token) == 1 and "a" <= token <= "z"


def _with_joined_initials(tokens: list[str]) -> Tokens:
    runs = groupby(tokens, _is_initial)
    return tuple(token for are_initials, run in runs for token in (["".join(run)] if are_initials else run))
