"""The tools that a teacher can call: `search` and `visit` on a back end, and the user's own functions."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from datagen.retrac.corpus.addresses import titles_in
from datagen.retrac.corpus.descriptions import ENCYCLOPEDIA, BackendDescription, describe, with_operators
from datagen.retrac.corpus.protocol import PageUnavailable, SearchBackend
from datagen.retrac.corpus.query import MAX_QUERY_CHARS
from datagen.retrac.corpus.words import words
from datagen.retrac.tools.functions import FunctionTool, ToolSource, declare
from datagen.retrac.tools.pages import view
from datagen.retrac.tools.tool_text import BETWEEN_RESULTS, render_missing, render_page, render_results
from datagen_formats.articles import without_qualifier
from datagen_formats.errors import UsageError
from datagen_formats.messages import CallFault, Function, ToolCall, schemas_of
from datagen_formats.schemas import storable_text

PAGE_CHARS = 4000
MIN_PAGE_CHARS = 1500
MAX_ITEMS = 10

Extract = Callable[[str, str], str | None]
"""Takes a visit's goal and a page's text, and returns what to show of the page, or None for the usual passages."""


def _built_in_tools(description: BackendDescription) -> list[dict[str, Any]]:
    strings = {"type": "array", "items": {"type": "string"}, "minItems": 1}
    search = {
        "query": strings
        | {"description": "One or more whole queries. Keep all the keywords of a query in one string."},
        "page": {"type": "integer", "minimum": 1, "description": "1 for the first five matches, 2 for the next five."},
    }
    visit = {
        "url": strings | {"description": description.address},
        "goal": {"type": "string", "description": "What you want to learn, in words that the page is likely to use."},
        "page": {"type": "integer", "minimum": 1, "description": "2, 3 and so on give the rest of a long page."},
    }
    return [
        declare("search", description.search, {"type": "object", "properties": search, "required": ["query"]}),
        declare("visit", description.visit, {"type": "object", "properties": visit, "required": ["url", "goal"]}),
    ]


TOOLS = _built_in_tools(with_operators(ENCYCLOPEDIA))
"""The JSON schemas of `search` and `visit`, in the form of OpenAI's `tools`."""


class Toolbox:
    """Runs tool calls, and returns the text that a model is shown. It may be used from several threads.

    Args:
        wiki: What `search` and `visit` work on. With None, there are only the functions in `tools`.
        page_chars: The most characters that `visit` shows of one page.
        extract: Takes the goal and a page's text, and returns what to show. By default, passages are ranked by words.
        tools: More tools, each a function with type hints and a docstring.

    Example:
        >>> Toolbox(open_corpus()).call("search", '{"query": ["river"]}')
    """

    def __init__(
        self,
        wiki: SearchBackend | None,
        page_chars: int = PAGE_CHARS,
        extract: Extract | None = None,
        *,
        tools: Sequence[ToolSource] = (),
    ) -> None:
        if page_chars < MIN_PAGE_CHARS:
            raise UsageError(f"a page of {page_chars} characters holds no passage; use {MIN_PAGE_CHARS} or more")
        self.wiki, self.page_chars, self.extract = wiki, page_chars, extract
        self.collection = None if wiki is None else describe(wiki).collection
        """What the tools search, by which the system prompt is chosen."""
        self.functions: dict[str, FunctionTool] = {}
        declared = [] if wiki is None else _built_in_tools(describe(wiki))
        for tool in map(FunctionTool, tools):
            if any(other["function"]["name"] == tool.name for other in declared):
                raise UsageError(f"there is already a tool named {tool.name}; rename {tool.plugin.label}")
            self.functions[tool.name] = tool
            declared.append(tool.declaration)
        self.declarations = msgspec.json.format(msgspec.json.encode(declared), indent=0).decode()
        """The JSON text that requests and the `tools` column hold."""

    def search(self, query: str | Sequence[str], page: int = 1) -> str:
        """Run one query or several, and show one page of the hits of each."""
        return _run_each(query, lambda text: render_results(self._backend.search(text, int(page))))

    def visit(self, url: str | Sequence[str], goal: str, page: int = 1) -> str:
        """Open one page or several, by URL or title, and show what bears on the goal. Later pages show the rest."""
        return _run_each(url, lambda address: self._visit(address, _bounded(goal), int(page)))

    def call(self, name: str, arguments: str) -> str:
        """Run a call whose arguments are JSON text. An invalid call is answered with what is wrong with it."""
        given = schemas_of(self.declarations).read(ToolCall("", Function(name, storable_text(arguments))))
        if isinstance(given, CallFault):
            return f"Error: {given.sentence}"
        if name in self.functions:
            return self.functions[name].run(given)
        if name == "search":
            return self.search(given["query"], given.get("page", 1))
        return self.visit(given["url"], given["goal"], given.get("page", 1))

    @property
    def _backend(self) -> SearchBackend:
        if self.wiki is None:
            raise UsageError("this toolbox has no corpus to search; give it one")
        return self.wiki

    def _visit(self, address: str, goal: str, number: int) -> str:
        try:
            article = self._backend.page(address)
        except PageUnavailable as reason:
            return render_missing(address, str(reason))
        if article is None:
            return render_missing(address, describe(self._backend).missing + self._like_titles(address))
        extract = self.extract(goal, article.text) if self.extract else None
        return render_page(view(article, goal, self.page_chars, extract, number))

    def _like_titles(self, address: str) -> str:
        """Models guess titles, and leave out an accent or a "(song)". A search on the web would cost money."""
        if self.collection == "web" or not (titles := titles_in(address)):
            return ""
        guessed = words(without_qualifier(titles[-1].replace("_", " ")))
        hits = self._backend.search(" ".join(guessed), 1).hits if guessed else ()
        alike = [hit.title for hit in hits if words(without_qualifier(hit.title)) == guessed]
        return f" Did you mean {' or '.join(alike)}?" if alike else ""


def _run_each(items: str | Sequence[str], run: Callable[[str], str]) -> str:
    items = [items] if isinstance(items, str) else items
    results = [run(_bounded(item)) for item in items[:MAX_ITEMS]]
    if len(items) > MAX_ITEMS:
        results.append(f"Only the first {MAX_ITEMS} of {len(items)} were run. Send the rest in another call.")
    return BETWEEN_RESULTS.join(results)


def _bounded(text: str) -> str:
    return storable_text(text[:MAX_QUERY_CHARS])
