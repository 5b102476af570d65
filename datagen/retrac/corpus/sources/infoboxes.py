"""Recognises infoboxes, and turns their rendered fields into facts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from mwparserfromhell.nodes import Template

from datagen.retrac.corpus.sources.markup import BOX, GAP, LINE_BREAK, NEXT_ITEM, has_words, unmarked
from datagen.retrac.corpus.sources.prose import tidy
from datagen.retrac.corpus.words import one_line

MAX_FACT_CHARS = 300
MEDIA_FILE = re.compile(r"\.(?:jpe?g|png|svg|gif|tiff?|webp|og[gva]|webm|pdf|mp3|wav|flac)$", re.IGNORECASE)

_INFOBOX = re.compile("infobox|taxobox|speciesbox|geobox|chembox|drugbox", re.IGNORECASE)
_OTHER_BOX = re.compile("cite|citation|sidebar|image|quote|listen|navbox|issues|map|chart|table", re.IGNORECASE)
_LAYOUT_FIELD = re.compile(
    r"\b(?:image|img|caption|logo|alt|signature|map|pushpin|upright|embed|embedded|child|subbox|module|url|website"
    r"|footnotes?|refs?|notes?|link|flag|coat|coordinates|lat[dms]|long[dms]|latns|longew|landscape|header|display"
    r"|\w+(?:size|width|style|class|colou?r)|fetchwikidata|onlysourced|nocat|align)\d*\b"
    r"|^(?:background|border|colou?r|italic title|label\d+|label \w+)$|(?<!record) (?:label|size|width|colou?r)\d*$"
)
_GENERIC_FIELD = re.compile(r"data(\d+)")
_ITEM_END = re.compile(f"[\n{LINE_BREAK}{NEXT_ITEM}]| [·•] ")
_RUNS_ON = re.compile(r"(?:\b(?:of|the|for|de|in|to|at|by|from|until|since|not)|&)$")
_POINTER_WORDS = re.compile(
    r"\W*(?:see(?::| below| also| list| [\w ]*section)|(?:full )?list$|list of )", re.IGNORECASE
)
_LIST_PAGE = re.compile(r"Lists? of .*|.* (?:discography|videography|filmography|bibliography)")


def is_named_infobox(name: str) -> bool:
    return _INFOBOX.search(name) is not None


def is_infobox(name: str, template: Template) -> bool:
    """Whether it is named as one or, as in any language, has several named fields with one on each line."""
    if is_named_infobox(name):
        return True
    lines = sum(part.showkey and str(part.value).rstrip(" \t").endswith("\n") for part in template.params)
    return lines >= 3 and not _OTHER_BOX.search(name)


def field_name(parameter: str) -> str:
    """The name that a fact gets from an infobox's parameter, or "" if that only sets how the box looks."""
    field = one_line(unmarked(parameter).replace("_", " ")).lower()
    return "" if _LAYOUT_FIELD.search(field) else field


def is_pointer(value: str, links: Sequence[str]) -> bool:
    """Whether a value, such as "Full list" or "See below", only says where the real values are."""
    if _POINTER_WORDS.match(value):
        return True
    # A number that links to a list, such as a country's rank, is a value.
    return bool(links) and all(map(_LIST_PAGE.fullmatch, links)) and not any(map(str.isdigit, value))


def facts(fields: Sequence[tuple[str, str]], left_out: Counter[str]) -> Iterator[tuple[str, str]]:
    """Each field with each of its items, whose links are still marked. Items with a gap are counted and left out."""
    labels: dict[str, str] = {}
    for parameter, rendered in fields:
        # The generic infobox has pairs of parameters, such as `label1 = Born` and `data1 = 1815`.
        labels[parameter.strip()] = rendered
        if generic := _GENERIC_FIELD.fullmatch(parameter.strip()):
            parameter = tidy(labels.get(f"label{generic[1]}", ""))
        if not (rendered.strip() and (field := field_name(parameter))):
            continue
        for item in _items(rendered.replace(BOX, GAP)):
            plain = unmarked(item)
            if GAP in item:
                left_out["facts"] += 1
            elif len(plain) <= MAX_FACT_CHARS and has_words(plain) and not MEDIA_FILE.search(plain):
                yield field, item


def _items(rendered: str) -> Iterator[str]:
    """Split a list. A remark in brackets stays with its item, and a caption such as "Former:" opens each below it."""
    items: list[list[str]] = []
    depth = 0
    for line in _ITEM_END.split(rendered):
        if not (text := tidy(line.strip().lstrip("*#:;"))):
            continue
        if items and (depth or unmarked(text).startswith("(") or _RUNS_ON.search(items[-1][-1][-12:])):
            items[-1].append(text)
        else:
            items.append([text + ":" if line.lstrip().startswith(";") and ":" not in text else text])
        depth = max(0, depth + text.count("(") - text.count(")"))
    caption = ""
    for item in (" ".join(parts).strip(" ,;") for parts in items):
        if unmarked(item).endswith(":"):
            caption = f"{item} "
        else:
            yield item if ": " in item else caption + item
