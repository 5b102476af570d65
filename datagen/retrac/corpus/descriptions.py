"""What the tools tell a model about a back end. They promise only what that back end has."""

from dataclasses import dataclass, replace

from datagen.retrac.corpus.protocol import SearchBackend


@dataclass(frozen=True)
class BackendDescription:
    collection: str
    """`encyclopedia`, `documents` or `web`. The system prompt is chosen by this."""
    search: str
    visit: str
    address: str = "One or more pages, each by its URL or its exact title."
    missing: str = "Only pages that search can find will open. Give a title, or a URL from search."
    """The advice that follows a visit to a page that does not exist."""


ENCYCLOPEDIA = BackendDescription(
    "encyclopedia",
    search="Search the encyclopedia. Each query gives the number of matches and five of them, with title, URL and "
    "snippet.",
    visit="Read pages of the encyclopedia: their categories, their facts, and the passages that bear on your goal, "
    "with the titles of the pages that they link to.",
    missing="Only pages of this wiki open. Give a title, or a URL from search.",
)
DOCUMENTS = BackendDescription(
    "documents",
    search="Search the documents. Each query gives five matches, with title, URL and some of their text.",
    visit="Read documents. Of a long one, you get the passages that bear on your goal.",
)
WEB = BackendDescription(
    "web",
    search="Search the web. Each query gives five results, with title, URL and snippet.",
    visit="Read web pages. Of a long one, you get the passages that bear on your goal, with the URLs of their links.",
    address="One or more pages, each by its whole URL.",
    missing="Give a whole URL that begins with http:// or https://.",
)

_BY_COLLECTION = {each.collection: each for each in (ENCYCLOPEDIA, DOCUMENTS, WEB)}
COLLECTIONS = tuple(_BY_COLLECTION)


def with_operators(description: BackendDescription, *, categories: bool = True) -> BackendDescription:
    """The same description, with the query language added to that of `search`."""
    category = ' incategory:"Category name",' if categories else ""
    operators = (
        f' Plain words rank the pages. These narrow them, and can be combined: "an exact phrase",{category} '
        'and linksto:"Page title" for the pages that link to that one.'
    )
    return replace(description, search=description.search + operators)


def describe(backend: SearchBackend) -> BackendDescription:
    description = _BY_COLLECTION[getattr(backend, "collection", DOCUMENTS.collection)]
    if getattr(backend, "has_operators", False):
        return with_operators(description, categories=getattr(backend, "has_categories", True))
    return description
