"""Turns one rendered line into plain text: powers, indices, fractions, entities, and the holes that notes leave."""

import html
import re

from datagen.retrac.corpus.sources.markup import (
    AS_OF_TODAY,
    BRACKETS,
    FRACTION,
    GAP,
    LINE_BREAK,
    LINK_END,
    NEXT_ITEM,
    PRONUNCIATION,
    SCRIPT_END,
    SUBSCRIPT,
    SUPERSCRIPT,
    unmarked,
)

# Only whole entities are decoded, since `html.unescape` alone would read the `&reg` of "rock&reggae" as one.
_ENTITY = re.compile(r"&#?\w+;")

_SCRIPT = re.compile(f"([{SUPERSCRIPT}{SUBSCRIPT}])([^{SUPERSCRIPT}{SUBSCRIPT}{SCRIPT_END}]*){SCRIPT_END}")
_MAX_SCRIPT_DEPTH = 4
_SET_FRACTION = re.compile(f"{SUPERSCRIPT}(\\d+){SCRIPT_END}[/⁄]{SUBSCRIPT}(\\d+){SCRIPT_END}")
_AFTER_WHOLE_NUMBER = re.compile(f"(\\d{LINK_END}?){FRACTION}")
_LENGTH_UNIT = re.compile(r"(?<![^\W\d])(?:[kcmdµμn]?m|ft|mi|yd|in)$")
_ORDINAL = re.compile("st|nd|rd|th|er|re|ère|ème|nde|[ºª]")
_WORD_END = re.compile(r"[a-z]{3}[.,]?$|\.[a-z]{2}$")
_ONE_TERM = re.compile(r"[-−+]?(?:\d+(?:\.\d+)?|\w)|\d*[-−+]|[^\W\d]+|\([^()]*\)")

_LABELLED_PRONUNCIATION = re.compile(f"([(;] ?)(?:[\\w ]{{1,30}}:|(?:\\w+ )?pronounced(?: as)?) ?(?={PRONUNCIATION})")
_NEEDED_PRONUNCIATION = re.compile(f"\\b(?:pronounced|pronunciation|as|is|are|of|to|like):? {PRONUNCIATION}")
_TODAY_IN_BRACKETS = re.compile(f" \\([^()\\d;{GAP}]{{0,40}}{AS_OF_TODAY}[^();{GAP}]{{0,40}}\\)")

# What is left of brackets and lists of names once their pronunciations and notes are gone.
_HOLES = [
    ("(", re.compile(r"\((?:[ ,;:]|or (?=[,;)]))+"), "("),
    (")", re.compile(r"[ ,;:]{1,8}\)"), ")"),
    ("()", re.compile(r"(?<= )\(\) ?"), ""),
    (" ,", re.compile(r"(?:[,;]? ,)+"), ","),
    (" ;", re.compile(r"(?:[,;]? ;)+"), ";"),
    (" .", re.compile(r",?(?<!\.) \.(?= [^.]|$)"), "."),
]


def decode_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def tidy(line: str) -> str:
    """The line as a reader should see it. The marks of links and gaps stay."""
    line = line.replace(LINE_BREAK, " ").replace(NEXT_ITEM, ", ")
    line = " ".join(decode_entities(BRACKETS.sub("", line)).split())
    if SUPERSCRIPT in line or SUBSCRIPT in line:
        line = _SET_FRACTION.sub(rf"{FRACTION}\1/\2", line)
        for _ in range(_MAX_SCRIPT_DEPTH):
            line = _SCRIPT.sub(_script_on_the_line, line)
        line = line.replace(SUPERSCRIPT, GAP).replace(SUBSCRIPT, GAP)
    if FRACTION in line:
        line = _AFTER_WHOLE_NUMBER.sub(r"\1 ", line).replace(FRACTION, "")
    if PRONUNCIATION in line:
        line = _NEEDED_PRONUNCIATION.sub(GAP, _LABELLED_PRONUNCIATION.sub(r"\1", line)).replace(PRONUNCIATION, "")
    if AS_OF_TODAY in line:
        line = _TODAY_IN_BRACKETS.sub("", line).replace(AS_OF_TODAY, GAP)
    line = " ".join(line.replace(SCRIPT_END, "").split())
    for sign, hole, filling in _HOLES:
        if sign in line:
            line = hole.sub(filling, line)
    return line.strip()


def _script_on_the_line(found: re.Match[str]) -> str:
    """Write raised or lowered text so that it cannot be read as more digits: `10^6`, `2^(n+1)`, `101_2`."""
    before = unmarked(found.string[max(0, found.start() - 12) : found.start()])
    text = found[2].strip()
    if len(text) > 1 and text[-1] in ",.;":
        return f"{found[1]}{text[:-1]}{SCRIPT_END}{text[-1]}"
    plain = unmarked(text)
    if not plain:
        return text
    if found[1] == SUBSCRIPT:
        # Chemical formulas are written this way in plain text, and searched for this way: H2O.
        if text.isdecimal() and (before[-1:].isalpha() or before.endswith(")")):
            return text
        sign = "_"
    else:
        if text in ("2", "3") and _LENGTH_UNIT.search(before):
            return "²" if plain == "2" else "³"
        if plain in ("®", "™") or (re.search(r"[\dIVX]$", before) and _ORDINAL.fullmatch(plain)):
            return text
        is_note = plain.startswith("[") or (re.fullmatch("[a-h]", plain) and _WORD_END.search(before))
        if is_note:
            return ""
        sign = "^"
    return sign + text if _ONE_TERM.fullmatch(plain) else f"{sign}({text})"
