"""Joins all the rows that share a title into one article. Collections for retrieval have a row for each passage.

Memory holds a hash of each row's title and no text. The rows of a title that repeats wait in SQLite, on disk.
"""

import itertools
import sqlite3
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from datagen.retrac.corpus.sources.source import MAX_TEXT_CHARS, Dropped, clean_name
from datagen_formats.articles import Article
from datagen_formats.errors import DatagenError

JOINED = "joined_passage"
DUPLICATE = "duplicate_title"

_decode = msgspec.msgpack.Decoder(Article).decode


class PassageJoiner:
    """Joins the rows that `read_rows` gives. It is called several times, and must give the same rows each time."""

    def __init__(self, read_rows: Callable[[], Iterable[Article]], folder: Path) -> None:
        self._read_rows, self._database = read_rows, folder / "passages.sqlite"
        self.has_links = False
        hashes = array("q")
        for row in read_rows():
            title = clean_name(row.title)
            # Rows without a title have nothing in common.
            hashes.append(hash(title) if title else len(hashes))
            self.has_links = self.has_links or bool(row.links)
        self._is_repeated = _is_repeated(np.array(hashes))
        if self._is_repeated.any():
            self._save_repeated()

    def articles(self) -> Iterator[Article | Dropped]:
        """Yield the whole article in place of its first passage, and a reason for dropping each later passage."""
        if not self._is_repeated.any():
            yield from self._read_rows()
            return
        with closing(sqlite3.connect(self._database)) as database:
            for number, row in enumerate(self._read_rows()):
                if not self._is_repeated[number]:
                    yield row
                    continue
                title = clean_name(row.title)
                if database.execute("SELECT min(number) FROM rows WHERE title = ?", [title]).fetchone() == (number,):
                    passages = database.execute(
                        "SELECT page, row FROM rows WHERE title = ? "
                        "ORDER BY min(number) OVER (PARTITION BY page), number",
                        [title],
                    )
                    # Pages with one title and different URLs are about different things, so each stays an article.
                    for place, (_, page) in enumerate(itertools.groupby(passages, lambda passage: passage[0]), 1):
                        name = title if place == 1 else f"{title} ({place})"
                        yield from _join(name, (_decode(encoded) for _, encoded in page))

    def _save_repeated(self) -> None:
        self._database.parent.mkdir(parents=True, exist_ok=True)
        self._database.unlink(missing_ok=True)
        rows = (
            (number, clean_name(row.title), row.url.partition("#")[0].strip(), msgspec.msgpack.encode(row))
            for number, row in itertools.compress(enumerate(self._read_rows()), self._is_repeated)
        )
        try:
            with closing(sqlite3.connect(self._database)) as database, database:
                # An interrupted run makes the file again, so it needs no journal.
                database.executescript(
                    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                    "CREATE TABLE rows (number INTEGER PRIMARY KEY, title TEXT, page TEXT, row BLOB)"
                )
                database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", rows)
                database.execute("CREATE INDEX by_title ON rows (title)")
                # A passage that has no URL belongs to the first page of its title that has one.
                database.execute(
                    "UPDATE rows SET page = coalesce((SELECT page FROM rows AS other WHERE other.title = rows.title "
                    "AND page != '' ORDER BY number), '') "
                    "WHERE page = '' AND title IN (SELECT title FROM rows WHERE page != '')"
                )
        except sqlite3.OperationalError as error:
            raise DatagenError(f"cannot write {self._database} ({error}); make room, then run again") from None


def _is_repeated(hashes: NDArray[np.int64]) -> NDArray[np.bool_]:
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return (counts > 1)[inverse]


def _join(title: str, passages: Iterator[Article]) -> Iterator[Article | Dropped]:
    kept, chars = [next(passages)], 0
    texts = {kept[0].text.strip(): None}
    for passage in passages:
        text = passage.text.strip()
        yield DUPLICATE if text in texts else JOINED
        # An article past the limit will be left out, so the rest of it need not be held.
        if chars <= MAX_TEXT_CHARS:
            kept.append(msgspec.structs.replace(passage, text=""))
            chars += 0 if text in texts else len(text)
            texts[text] = None
    anchors: dict[str, str] = {}
    for passage in kept:
        for link, anchor in itertools.zip_longest(passage.links, passage.anchors, fillvalue=""):
            anchors.setdefault(link, anchor)
    yield msgspec.structs.replace(
        kept[0],
        title=title,
        url=next((passage.url.partition("#")[0] for passage in kept if passage.url), ""),
        text="\n\n".join(filter(None, texts)),
        links=tuple(anchors),
        anchors=tuple(anchors.values()) if any(anchors.values()) else (),
        categories=tuple(dict.fromkeys(name for passage in kept for name in passage.categories)),
        redirects=tuple(dict.fromkeys(name for passage in kept for name in passage.redirects)),
        facts=tuple(dict.fromkeys(fact for passage in kept for fact in passage.facts)),
    )
