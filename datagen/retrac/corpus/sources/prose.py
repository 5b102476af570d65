"""Lays rendered text out as paragraphs, and leaves out each sentence that has lost some of its words."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from datagen.retrac.corpus.sources.markup import BOX, GAP, HEADING, LINK_END, LINK_START, has_words, unmarked
from datagen.retrac.corpus.sources.typography import tidy

_LIST_MARKS = ("*", "#", ":", ";")
_SENTENCE_END = re.compile(f"(?:[.!?]([\"'”’»){LINK_END}]*+)({GAP}*+)(?: |$)|[。！？।][”」』）]*+ ?)")
_LAST_WORD = re.compile(r"[\w.]*$")
_ABBREVIATION = re.compile(
    r"[^\W\d]|\d\d?|[A-Z][a-z]{1,2}|.*\..*|vs|ca|cf|no|pp|fl|lit|etc|est|vol|approx|env|bzw|ggf|Prof|Capt|Corp|Bros"
    "|Dept|Sept|Univ"
)
_REFERS_BACK = re.compile(r"(?:He|She|They|His|Her|Their|This|These|That|Those)\b")


@dataclass
class _Block:
    """A paragraph, a heading or an item of a list."""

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
        block.text = tidy(block.text)
        if GAP in block.text:
            block.text = _whole_sentences(block.text, left_out)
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


def _whole_sentences(paragraph: str, left_out: Counter[str]) -> str:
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
