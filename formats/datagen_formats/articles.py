"""An encyclopedia article, as a record and as a row."""

import re
from collections.abc import Sequence
from itertools import accumulate
from operator import attrgetter
from urllib.parse import quote

import msgspec
import pyarrow as pa
from msgspec import Struct

from datagen_formats.schemas import column

ARTICLES = "articles"
DISAMBIGUATION = "Disambiguation pages"
"""The category that dumps and crawls give to such pages, whatever the wiki's language."""

_QUALIFIERS = re.compile(r"(?<=\S)(?: \((?:[^()]|\([^()]*\))*\))+$")


# With `omit_defaults`, a fact without links is encoded as it was in release 0.1, so its corpus keeps its hash.
class Fact(Struct, frozen=True, gc=False, omit_defaults=True):
    """One value of an infobox. A field that holds a list gives one fact for each item."""

    field: str
    value: str
    links: tuple[str, ...] = ()
    """The targets of the wiki links that stand in the value, in order. Some may be redirects, or outside the corpus."""


class Article(Struct, frozen=True, kw_only=True, gc=False):
    """One page of a corpus. Only `title` and `text` are required, and all the fields are given as keywords.

    Example:
        datagen.Article(title="Ada Marsh", text="She was born in Bree.", links=("Bree",))
    """

    title: str
    url: str = ""
    text: str
    """Plain prose, with a blank line between paragraphs."""
    links: tuple[str, ...] = ()
    anchors: tuple[str, ...] = ()
    """Empty, or one for each link: the words that stand for it in the text, or "" where those are its title."""
    categories: tuple[str, ...] = ()
    redirects: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()
    revision: int | None = None

    def anchored_links(self) -> list[tuple[str, str]]:
        """Each link's target, and the words to look for in the text."""
        anchors = self.anchors or [""] * len(self.links)
        return [(link, anchor or without_qualifier(link)) for link, anchor in zip(self.links, anchors, strict=True)]


def without_qualifier(title: str) -> str:
    """The name that a title has in running text: `Mercury (planet)` is `Mercury`, `Live (band) (album)` is `Live`."""
    return _QUALIFIERS.sub("", title) if title.endswith(")") else title


def url_of(title: str, base: str = "https://wiki.example/wiki/") -> str:
    """The address that MediaWiki would give. The default host is reserved for examples, so it is nobody's."""
    return base + quote(title.replace(" ", "_"), safe=";@$!*(),/~:")


_STRINGS = pa.list_(pa.string())
_FACTS = pa.list_(pa.struct([("field", pa.string()), ("value", pa.string()), ("links", _STRINGS)]))

SCHEMA = pa.schema(
    [
        column("title", pa.string(), "The article's title, which no other article has."),
        column("url", pa.string(), "Its address."),
        column("text", pa.string(), "Plain prose, with a blank line between paragraphs."),
        column("links", _STRINGS, "The titles that it links to. Some may be redirects, or outside the corpus."),
        column("anchors", _STRINGS, "Where known, the words that stand for each link, if they are not its title."),
        column("categories", _STRINGS, "The categories that it is in."),
        column("redirects", _STRINGS, "Other titles that lead to it."),
        column("facts", _FACTS, "The fields and values of its infobox, with the titles that each value links to."),
        column("revision", pa.int64(), "The wiki's revision id, where known."),
    ]
)


def to_batch(articles: Sequence[Article]) -> pa.RecordBatch:
    # A column at a time, which spares a dict for each article and each fact.
    columns = {name: list(map(attrgetter(name), articles)) for name in SCHEMA.names}
    facts = [fact for own in columns["facts"] for fact in own]
    parts = [pa.array(map(attrgetter(part.name), facts), part.type) for part in _FACTS.value_type]
    ends = pa.array(accumulate(map(len, columns["facts"]), initial=0), pa.int32())
    nested = pa.ListArray.from_arrays(ends, pa.StructArray.from_arrays(parts, fields=list(_FACTS.value_type)))
    return pa.record_batch(columns | {"facts": nested}, schema=SCHEMA)


def from_batch(batch: pa.RecordBatch) -> list[Article]:
    return msgspec.convert(batch.to_pylist(), list[Article])
