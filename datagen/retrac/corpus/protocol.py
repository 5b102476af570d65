"""What the `search` and `visit` tools need of a back end, whether it is one of ours or a user's own object."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from datagen_formats.articles import Article
from datagen_formats.errors import DatagenError

HITS_PER_PAGE = 5
# Wikipedia's own search goes no deeper than this.
MAX_HITS = 10_000


@dataclass(frozen=True)
class Hit:
    """One page that matches a query. The snippet is a short passage that shows the match."""

    title: str
    url: str
    snippet: str


@dataclass(frozen=True)
class SearchResults:
    """One page of a query's hits, five at most, and the total number of matches."""

    query: str
    page: int
    total: int
    hits: tuple[Hit, ...] = ()
    note: str = ""
    """Why nothing was found, where that is known."""

    @classmethod
    def page_of(cls, hits: Sequence[Hit], query: str, page: int) -> Self:
        """Cut one page of results out of the list of all the hits."""
        first = (page - 1) * HITS_PER_PAGE
        return cls(query, page, len(hits), tuple(hits[first : first + HITS_PER_PAGE]) if first >= 0 else ())


class PageUnavailable(DatagenError):
    """A page cannot be opened, for a reason that the model should be told. The message is that reason."""


class SearchBackend(Protocol):
    """What your own search back end must have. It need not inherit from this class.

    Both methods may block, and may be called from several threads. Finding nothing is a result, not an error.

    A back end that understands quoted phrases, `incategory:` and `linksto:` sets `has_operators = True`, and the
    teacher is then told of them. Its `collection` says what the teacher is told that it searches: `documents`, which
    is the default, `encyclopedia` or `web`. It may also have a `license` and `credits`, which pass to the card.
    """

    def search(self, query: str, page: int, /) -> SearchResults:
        """The hits on one page of results. Pages are counted from 1."""

    def page(self, address: str, /) -> Article | None:
        """The article that has this URL or title, or None if there is none."""
