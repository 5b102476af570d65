"""`search` and `visit`, as a model calls them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from datagen.retrac.corpus.protocol import Wiki
from datagen.retrac.corpus.query import MAX_QUERY_CHARS
from datagen.retrac.tools.pages import view
from datagen.retrac.tools.tool_text import render_missing, render_page, render_results
from datagen_formats.errors import UsageError
from datagen_formats.storable import storable_text

PAGE_CHARS = 4000
MIN_PAGE_CHARS = 1500
MAX_ITEMS = 10


def _tool(name: str, description: str, required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _strings(description: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "string"}, "minItems": 1, "description": description}


TOOLS = [
    _tool(
        "search",
        "Search the encyclopedia. Each query gives the number of matches and five of them, with title, URL and "
        'snippet. Plain words rank the pages. These narrow them, and can be combined: "an exact phrase", '
        'incategory:"Category name", and linksto:"Page title" for the pages that link to that one.',
        required=["query"],
        query=_strings("One or more queries, each run on its own."),
        page={"type": "integer", "minimum": 1, "description": "1 for the first five matches, 2 for the next five."},
    ),
    _tool(
        "visit",
        "Read pages of the encyclopedia: their categories, their facts, and the passages that bear on your goal, "
        "with the titles of the pages that they link to.",
        required=["url", "goal"],
        url=_strings("One or more pages, each by its URL or its exact title."),
        goal={"type": "string", "description": "What you want to learn, in words that the page is likely to use."},
    ),
]

_Strings = Annotated[list[str], msgspec.Meta(min_length=1)] | str


class _Search(msgspec.Struct):
    query: _Strings
    page: Annotated[int, msgspec.Meta(ge=1)] = 1


class _Visit(msgspec.Struct):
    url: _Strings
    goal: str


@dataclass(frozen=True)
class Toolbox:
    """The two tools on one wiki. Thread-safe."""

    wiki: Wiki
    page_chars: int = PAGE_CHARS
    """The most that `visit` shows of one page."""
    extract: Callable[[str, str], str] | None = None
    """Given the goal and a page's text, returns what to show of it. By default, passages are ranked by their words."""

    def __post_init__(self) -> None:
        if self.page_chars < MIN_PAGE_CHARS:
            raise UsageError(f"a page of {self.page_chars} characters holds no passage; use {MIN_PAGE_CHARS} or more")

    def search(self, query: str | Sequence[str], page: int = 1) -> str:
        return _each(query, lambda text: render_results(self.wiki.search(text, page)))

    def visit(self, url: str | Sequence[str], goal: str) -> str:
        return _each(url, lambda address: self._visit(address, _bounded(goal)))

    def call(self, name: str, arguments: str) -> str:
        """Run a call whose arguments are JSON text. An invalid call is answered with what is wrong with it."""
        match _read_call(name, arguments):
            case _Search(query, page):
                return self.search(query, page)
            case _Visit(url, goal):
                return self.visit(url, goal)
            case fault:
                return f"Error: {fault}"

    def _visit(self, address: str, goal: str) -> str:
        if (article := self.wiki.page(address)) is None:
            return render_missing(address)
        extract = self.extract(goal, article.text) if self.extract else None
        return render_page(view(article, goal, self.page_chars, extract))


def _read_call(name: str, arguments: str) -> _Search | _Visit | str:
    if name not in ("search", "visit"):
        return f"there is no tool {name[:100]!r}; call search or visit"
    try:
        values = json.loads(arguments)
    except (ValueError, RecursionError):
        return f"the arguments of {name} are not JSON"
    try:
        return msgspec.convert(values, _Search, strict=False) if name == "search" else msgspec.convert(values, _Visit)
    except (msgspec.ValidationError, UnicodeError) as error:
        return f"the arguments of {name} break its schema: {error}"


def _each(items: str | Sequence[str], run: Callable[[str], str]) -> str:
    items = [items] if isinstance(items, str) else items
    results = [run(_bounded(item)) for item in items[:MAX_ITEMS]]
    if len(items) > MAX_ITEMS:
        results.append(f"Only the first {MAX_ITEMS} of {len(items)} were run. Send the rest in another call.")
    return "\n\n=====\n\n".join(results)


def _bounded(text: str) -> str:
    return storable_text(text[:MAX_QUERY_CHARS])
