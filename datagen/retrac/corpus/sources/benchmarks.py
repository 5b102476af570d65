"""Finds the titles and texts in the rows of retrieval corpora, and of question sets that carry their own passages."""

from collections.abc import Iterator, Mapping
from typing import Any

from datagen.retrac.corpus.sources.source import MAX_TITLE_CHARS
from datagen_formats.cells import holds_collection, parse_collection

_ID_COLUMNS = ("_id", "docid", "id")
_PASSAGE_COLUMNS = ("paragraphs", "context", "ctxs")
_TEXT_KEYS = ("paragraph_text", "text", "sentences", "content")


def as_articles(row: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The rows with a title and a text that a benchmark's row stands for. Any other row is returned as it is."""
    cells = {name.strip().lower(): value for name, value in row.items()}
    if "question" in cells and "text" not in cells:
        # FlashRAG keeps a benchmark's own columns under `metadata`.
        holders = [cells, *(it for it in [_unpacked(cells.get("metadata"))] if isinstance(it, dict))]
        found = (_unpacked(holder.get(name)) for holder in holders for name in _PASSAGE_COLUMNS)
        if (passages := next((each for each in found if isinstance(each, list | dict)), None)) is not None:
            return [{"title": title, "text": _joined(text)} for title, text in _passages(passages)]
    title, id = cells.get("title") or cells.get("name"), next((cells[it] for it in _ID_COLUMNS if it in cells), None)
    if isinstance(contents := cells.get("contents"), str) and "text" not in cells:
        first, text = _title_and_text(contents)
        if first == title or (not title and id is not None):
            return [cells | {"title": first or id, "text": text}]
    elif not title and "text" in cells and not cells.keys().isdisjoint(("_id", "docid")):
        # Many of BEIR's corpora have no titles.
        return [cells | {"title": id}]
    return [row]


def _title_and_text(contents: str) -> tuple[str, str]:
    """Search-R1 and FlashRAG put the title on the first line, often in the quotes of the CSV file that it came from."""
    first, line_break, text = contents.partition("\n")
    first = first.strip()
    if not line_break or not text.strip() or len(first) > MAX_TITLE_CHARS:
        return "", contents
    return first[1:-1].replace('""', '"') if len(first) > 1 and first[0] == first[-1] == '"' else first, text


def _unpacked(value: Any) -> Any:
    return parse_collection(value) if isinstance(value, str) and holds_collection(value) else value


def _passages(passages: list[Any] | dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """HotpotQA and 2Wiki have pairs, MuSiQue has objects, and their copies on the Hub have an object of lists."""
    for passage in [passages] if isinstance(passages, dict) else passages:
        texts = [passage[key] for key in _TEXT_KEYS if key in passage] if isinstance(passage, dict) else []
        match passage, texts:
            case {"title": [*titles]}, [[*each], *_] if len(titles) == len(each):
                yield from zip(titles, each, strict=True)
            case ({"title": title}, [text, *_]) | ([title, text], _):
                yield title, text
            case _:
                raise ValueError('one of its passages has no title or no text; write it as ["Title", ["Sentence."]]')


def _joined(text: Any) -> Any:
    """HotpotQA's sentences open with a space, and 2Wiki's do not."""
    if isinstance(text, list) and all(isinstance(sentence, str) for sentence in text):
        return " ".join(filter(None, map(str.strip, text)))
    return text
