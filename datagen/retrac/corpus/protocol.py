"""What the tools need of a wiki, whether it is on disk or live."""

from dataclasses import dataclass
from typing import Protocol

from datagen_formats.articles import Article
from datagen_formats.manifest import Input

HITS_PER_PAGE = 5
# As deep as Wikipedia's own search goes.
MAX_HITS = 10_000


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str


@dataclass(frozen=True)
class Results:
    query: str
    page: int
    total: int
    hits: tuple[Hit, ...] = ()
    note: str = ""
    """Why nothing was found, where that is known."""


class Wiki(Protocol):
    """Both methods block and are thread-safe. Finding nothing is a result; a failure raises `DatagenError`."""

    @property
    def license(self) -> str: ...

    @property
    def credits(self) -> tuple[str, ...]: ...

    @property
    def as_input(self) -> Input:
        """How the recipe of a dataset made from this wiki names it."""

    def search(self, query: str, page: int = 1) -> Results: ...

    def page(self, address: str) -> Article | None:
        """The article at a URL of this wiki, or with a title, following redirects."""
