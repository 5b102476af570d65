"""Articles from tables that have a title and a text."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from datagen.retrac.corpus.sources.benchmarks import as_articles
from datagen.retrac.corpus.sources.mentions import add_links, write_names
from datagen.retrac.corpus.sources.passages import PassageJoiner
from datagen.retrac.corpus.sources.source import (
    ArticleSource,
    Dropped,
    Terms,
    WorkFolder,
    clean_name,
    in_units,
    terms_of_table,
)
from datagen.runtime.terminal import log
from datagen_formats.articles import SCHEMA, Article, Fact
from datagen_formats.cells import holds_collection, parse_collection
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import Input
from datagen_formats.schemas import storable_text
from datagen_formats.tables import read_rows

_OTHER_NAMES = {"title": ["name"], "text": ["content", "contents", "body"], "categories": ["category"]}
_SAMPLE_ROWS = 100


@dataclass(frozen=True)
class Tables:
    """Files that are read as one table. `files` is called for each pass over the rows."""

    files: Callable[[], Iterable[Path]]
    count: int | None = None
    title_column: str | None = None
    text_column: str | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return {"count": self.count, "title_column": self.title_column, "text_column": self.text_column}

    def read(self, work: WorkFolder) -> Iterator[Article | Dropped]:
        joiner = PassageJoiner(self.rows, work.path)
        if joiner.has_links:
            yield from joiner.articles()
            return
        log.info("The table has no links, so each title that a text mentions becomes one")
        names, dropped = work.path / "names", Counter[Dropped]()
        write_names(_article_units(joiner, dropped), names)
        for unit in work.map(partial(add_links, names), _article_units(joiner, Counter()), list[Article]):
            yield from unit.load()
        yield from dropped.elements()

    def rows(self) -> Iterator[Article]:
        """Each row as an article. With `count`, they end before the first title that would be one too many."""
        titles: set[str] = set()
        for path in self.files():
            for row in self._articles_in(path):
                if self.count:
                    titles.add(clean_name(row.title))
                    if len(titles) > self.count:
                        return
                yield row
            # The next file may have to be downloaded.
            if len(titles) == self.count:
                return

    def holds_articles(self, path: Path) -> bool:
        try:
            return next(self._articles_in(path), None) is not None
        except DatagenError:
            return False

    def _numbered_rows(self, path: Path) -> Iterator[tuple[int, Mapping[str, Any]]]:
        """A question that carries its passages gives a row for each of them."""
        for number, row in enumerate(read_rows(path), 1):
            try:
                rows = [row] if self.title_column or self.text_column else as_articles(row)
            except ValueError as error:
                raise DatagenError(f"{path}, row {number}: {error}") from None
            yield from ((number, each) for each in rows)

    def _articles_in(self, path: Path) -> Iterator[Article]:
        # A JSON row may leave out a key that others have.
        if seen := [name for _, row in itertools.islice(self._numbered_rows(path), _SAMPLE_ROWS) for name in row]:
            self._require_title_and_text(path, list(dict.fromkeys(seen)))
        columns: dict[tuple[str, ...], dict[str, str]] = {}
        for number, row in self._numbered_rows(path):
            if (names := tuple(row)) not in columns:
                columns[names] = self._match(names)
            try:
                yield _article({field: row[name] for field, name in columns[names].items()})
            except ValueError as error:
                raise DatagenError(f"{path}, row {number}: {error}") from None

    def _match(self, names: Sequence[str]) -> dict[str, str]:
        """The column that holds each field of an article, whatever its letter case."""
        known = {name.strip().lower(): name for name in reversed(names)}
        chosen = {"title": self.title_column, "text": self.text_column}
        matched = {}
        for field in SCHEMA.names:
            wanted = [given.lower()] if (given := chosen.get(field)) else [field, *_OTHER_NAMES.get(field, [])]
            if found := [known[name] for name in wanted if name in known]:
                matched[field] = found[0]
        return matched

    def _require_title_and_text(self, path: Path, names: Sequence[str]) -> None:
        for field, given in [("title", self.title_column), ("text", self.text_column)]:
            if field not in self._match(names):
                raise DatagenError(
                    f"{path} has no column {given or field!r}, only {', '.join(names)[:300]}; "
                    f"name the one that holds the {field} with --{field}-column"
                )


def _article_units(joiner: PassageJoiner, dropped: Counter[Dropped]) -> Iterator[list[Article]]:
    """The articles, in units of work. The rows that are no articles of their own are counted in `dropped`."""

    def articles() -> Iterator[Article]:
        for item in joiner.articles():
            if isinstance(item, Article):
                yield item
            else:
                dropped[item] += 1

    return in_units(articles(), lambda article: len(article.text))


def table_source(path: Path, tables: Tables, terms: Terms | None = None) -> ArticleSource:
    """`path` is the file or folder that the user named."""
    files, first = tuple(tables.files()), next(tables.rows(), None)
    return ArticleSource(
        read=tables.read,
        name=path.resolve().name,
        settings=tables.settings,
        files=files,
        inputs=tuple(map(Input.of_file, files)),
        terms=terms or terms_of_table(path, first.url if first else ""),
    )


def _article(cells: dict[str, Any]) -> Article:
    links, anchors = _texts(cells, "links"), _texts(cells, "anchors")
    revision = str(cells.get("revision")).strip().removesuffix(".0")
    return Article(
        title=_text(cells.get("title"), "title"),
        url=_text(cells.get("url"), "url"),
        text=_text(cells.get("text"), "text"),
        links=links,
        anchors=anchors if len(anchors) == len(links) else (),
        categories=_texts(cells, "categories"),
        redirects=_texts(cells, "redirects"),
        facts=tuple(_facts(_unpacked(cells.get("facts")))),
        revision=int(revision) if revision.isdecimal() and len(revision) < 19 else None,
    )


def _is_missing(value: Any) -> bool:
    """pandas writes NaN for a missing value, in a column of any type."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _text(value: Any, field: str) -> str:
    if isinstance(value, list | dict | bytes):
        raise ValueError(f"its {field} holds a {type(value).__name__} where text is due; make it a string")
    if isinstance(value, float) and value.is_integer() and field != "facts":
        # A column of whole numbers with a gap in it comes out of pandas as floats.
        value = int(value)
    return "" if _is_missing(value) else storable_text(str(value))


def _texts(cells: dict[str, Any], field: str) -> tuple[str, ...]:
    values = _unpacked(cells.get(field))
    if isinstance(values, str):
        values = [value.strip() for value in values.split("|" if "|" in values else ";")] if values.strip() else []
    return tuple(_text(value, field) for value in (values if isinstance(values, list) else [values]))


def _unpacked(value: Any) -> Any:
    """The list or mapping in a cell, which a CSV file holds as text."""
    if isinstance(value, str) and holds_collection(value):
        return parse_collection(value)
    return [] if _is_missing(value) else value


def _facts(facts: Any) -> Iterator[Fact]:
    for entry in facts.items() if isinstance(facts, dict) else facts if isinstance(facts, list | str) else [facts]:
        match entry:
            case {"field": field, "value": str(value), "links": [*links]}:
                yield Fact(_text(field, "facts"), _text(value, "facts"), tuple(_text(it, "facts") for it in links))
            case {"field": field, "value": values} | [field, values]:
                for value in values if isinstance(values, list) else [values]:
                    if not _is_missing(value):
                        yield Fact(_text(field, "facts"), _text(value, "facts"))
            case _:
                raise ValueError('its facts are not fields with values; write them as {"born": "1815"}')
