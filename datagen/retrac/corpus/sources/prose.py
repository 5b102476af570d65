"""Lays rendered wikitext out as plain paragraphs, and leaves out each sentence that has lost some of its words.

`tidy` makes one line plain: superscripts, subscripts, fractions, HTML entities, and the punctuation around footnotes.
"""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from datagen.retrac.corpus.sources.markup import (
    AS_OF_TODAY,
    BOX,
    BRACKETS,
    FRACTION,
    GAP,
    HEADING,
    LINE_BREAK,
    LINK_END,
    LINK_START,
    NEXT_ITEM,
    PRONUNCIATION,
    ROW,
    SCRIPT_END,
    SUBSCRIPT,
    SUPERSCRIPT,
    has_words,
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

_LIST_MARKS = ("*", "#", ":", ";", ROW)
_SENTENCE_END = re.compile(f"(?:[.!?]([\"'”’»){LINK_END}]*+)({GAP}*+)(?: |$)|[。！？।][”」』）]*+ ?)")
_LAST_WORD = re.compile(r"[\w.]*$")
_ABBREVIATION = re.compile(
    r"[^\W\d]|\d\d?|[A-Z][a-z]{1,2}|.*\..*|vs|ca|cf|no|pp|fl|lit|etc|est|vol|approx|env|bzw|ggf|Prof|Capt|Corp|Bros"
    "|Dept|Sept|Univ"
)
_REFERS_BACK = re.compile(r"(?:He|She|They|His|Her|Their|This|These|That|Those)\b")


def decode_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def tidy(line: str) -> str:
    """The line as a reader should see it. The markers of links, and of text that could not be rendered, stay."""
    line = line.replace(LINE_BREAK, " ").replace(NEXT_ITEM, ", ")
    line = " ".join(decode_entities(BRACKETS.sub("", line)).split())
    line = with_plain_numbers(line)
    if PRONUNCIATION in line:
        line = _NEEDED_PRONUNCIATION.sub(GAP, _LABELLED_PRONUNCIATION.sub(r"\1", line)).replace(PRONUNCIATION, "")
    if AS_OF_TODAY in line:
        line = _TODAY_IN_BRACKETS.sub("", line).replace(AS_OF_TODAY, GAP)
    line = " ".join(line.split())
    for sign, hole, filling in _HOLES:
        if sign in line:
            line = hole.sub(filling, line)
    return line.strip()


def with_plain_numbers(line: str) -> str:
    """Write the marked powers, indices and fractions on the line."""
    if SUPERSCRIPT in line or SUBSCRIPT in line:
        line = _SET_FRACTION.sub(rf"{FRACTION}\1/\2", line)
        for _ in range(_MAX_SCRIPT_DEPTH):
            line = _SCRIPT.sub(_flatten_super_or_subscript, line)
        line = line.replace(SUPERSCRIPT, GAP).replace(SUBSCRIPT, GAP)
    if FRACTION in line:
        line = _AFTER_WHOLE_NUMBER.sub(r"\1 ", line).replace(FRACTION, "")
    return line.replace(SCRIPT_END, "")


def one_cell(text: str, clean: Callable[[str], str] = tidy) -> str:
    """A cell's lines as one. A comma keeps two names or numbers apart, unless the line plainly runs on."""
    if LINE_BREAK not in text:
        return clean(text)
    first, *rest = [line for line in map(clean, text.split(LINE_BREAK)) if line] or [""]
    for line in rest:
        opening = unmarked(line[:12])[:1]
        runs_on = first.endswith(tuple(",;:.!?/–—&")) or opening == "(" or opening.islower()
        first += f" {line}" if runs_on else f", {line}"
    return first


def _flatten_super_or_subscript(found: re.Match[str]) -> str:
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


@dataclass
class _Block:
    """A paragraph, a heading, an item of a list or a row of a table."""

    text: str
    heading_level: int = 0
    list_mark: str = ""
    follows_blank_line: bool = False


def paragraphs(rendered: str, left_out: Counter[str]) -> str:
    """Put blank lines between paragraphs and headings, and each list item on a line. Empty sections are left out."""
    written: list[str] = []
    headings: list[_Block] = []
    previous = _Block("")
    for block in _blocks(rendered):
        block.text = block.text if block.list_mark == ROW else tidy(block.text)
        if GAP in block.text:
            block.text = whole_sentences(block.text, left_out)
        if block.heading_level:
            headings = [*(heading for heading in headings if heading.heading_level < block.heading_level), block]
        elif has_words(block.text):
            written += [f"\n\n{heading.text}" for heading in headings if heading.text]
            close = (block.list_mark or previous.list_mark) and not (headings or block.follows_blank_line)
            written += ["\n" if close else "\n\n", "- " if block.list_mark in ("*", "#") else "", block.text]
            headings, previous = [], block
    return "".join(written).strip()


def _blocks(rendered: str) -> Iterator[_Block]:
    """Join the lines of each paragraph, since a sentence may run over several."""
    lines: list[str] = []
    after_blank = paragraph_after_blank = True
    for line in [*rendered.split("\n"), ""]:
        line = line.strip().lstrip(f"{BOX} ") if not _is_unfinished(lines) else line.strip()
        text = line.lstrip(f"{HEADING}*#:; ").replace(BOX, GAP)
        only_gaps = GAP in text and not text.strip(f"{GAP} .,")
        if only_gaps and _is_unfinished(lines):
            lines.append(text)
            continue
        # An unknown template alone on its line is a banner or a box.
        # A line that opens with a bar is a row of a table that a template began.
        blank = not text or text.startswith(("|", "!", "----")) or (only_gaps and not line.startswith(HEADING))
        if not (blank or line.startswith((HEADING, *_LIST_MARKS))):
            paragraph_after_blank = paragraph_after_blank if lines else after_blank
            lines.append(text)
            after_blank = False
            continue
        if lines:
            yield _Block(" ".join(lines), follows_blank_line=paragraph_after_blank)
            lines = []
        if line.startswith(HEADING):
            yield _Block(text, heading_level=line.count(HEADING))
        elif not blank:
            yield _Block(text, list_mark=line[0], follows_blank_line=after_blank)
        after_blank = blank


def _is_unfinished(lines: list[str]) -> bool:
    """Whether the paragraph so far stops in the middle of a sentence."""
    return bool(lines) and (lines[-1][-1].isalnum() or lines[-1][-1] in f",({LINK_END}")


def whole_sentences(paragraph: str, left_out: Counter[str]) -> str:
    """Leave out each sentence with a gap, and those after it whose "He" or "This" would now mean something else."""
    kept, lost = [], False
    for sentence in _sentences(paragraph):
        lost = GAP in sentence or (lost and bool(_REFERS_BACK.match(sentence)))
        if not lost:
            kept.append(sentence)
        elif has_words(sentence):
            left_out["sentences"] += 1
    return "".join(kept).strip()


def _sentences(paragraph: str) -> Iterator[str]:
    """Split only where a sentence surely ends, since a false end would keep a piece of a broken sentence."""
    start = scanned = depth = 0
    for end in _SENTENCE_END.finditer(paragraph):
        passed, scanned = paragraph[scanned : end.end()], end.end()
        depth = max(0, depth + sum(map(passed.count, f"({LINK_START}")) - sum(map(passed.count, f"){LINK_END}")))
        if depth or (end[1] is not None and not _ends_sentence(paragraph, end)):
            continue
        # A template that is set right after the full stop is a footnote, and took no words from the sentence.
        yield paragraph[start : end.start()] + end[0].replace(GAP, "")
        start = end.end()
    yield paragraph[start:]


def _ends_sentence(paragraph: str, stop: re.Match[str]) -> bool:
    word = _LAST_WORD.search(unmarked(paragraph[max(0, stop.start() - 20) : stop.start()]))
    following = unmarked(paragraph[stop.end() : stop.end() + 12].replace(GAP, "X"))[:1]
    abbreviated = word and stop[0][0] == "." and not stop[1].strip(LINK_END) and _ABBREVIATION.fullmatch(word[0])
    return not (abbreviated or following.islower())
