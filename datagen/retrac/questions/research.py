"""How a question's clues are followed with `search` and `visit`.

The rule-based teacher takes these steps, and so does the proof that plain keywords reach the answer. They are given
the clues with no hidden title. Each hidden node is one numbered step, and a step begins when its children are known.
"""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from datagen.retrac.corpus.protocol import HITS_PER_PAGE, Hit, SearchResults
from datagen.retrac.corpus.query import Query
from datagen.retrac.questions.clues import CLUE_TYPES, FactClue, names_on, quantity_on, values_on
from datagen.retrac.questions.composer import noun_phrase
from datagen.retrac.questions.wording import counted, listed, mentions, same_name, sentence
from datagen.retrac.tools.tool_text import Page
from datagen_formats.articles import without_qualifier
from datagen_formats.questions import Clue, Tree

MAX_SEARCH_HITS = 25
"""The most hits, five pages of them, that one step reads."""


@dataclass(frozen=True)
class Search:
    """It is answered with `SearchResults`."""

    query: str
    page: int = 1


@dataclass(frozen=True)
class Visit:
    """It is answered with a page or None for each title. The list may stop short, if the result was cut off."""

    titles: tuple[str, ...]
    goal: str


Result = TypeVar("Result")
Calls = Generator[Search | Visit, Any, Result]


@dataclass(frozen=True)
class Finding:
    title: str
    url: str
    """The page that shows it."""
    grounds: str


@dataclass
class Step:
    """The work on one hidden node, or on the things that a question counts."""

    found: list[Finding] = field(default_factory=list)
    ruled_out: list[Finding] = field(default_factory=list)
    unopened: list[str] = field(default_factory=list)
    pages_read: int = 0
    """Pages of search results."""
    is_listed: bool = False
    """Whether there is no candidate left to list."""

    @property
    def is_spent(self) -> bool:
        return self.is_listed and not self.unopened


class Research:
    """`run` yields each call and is sent its result. `steps` and `answer` are up to date whenever it waits."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.steps = {index: Step() for index in tree.hidden}
        self.numbers = {index: number for number, index in enumerate(self.steps, 1)}
        self.count = Step()
        self.answer: Finding | None = None
        self.thoughts: list[str] = []
        self.candidates = 0
        self._pages: dict[str, Page] = {}
        self._promising: list[str] = []
        """The last search's hits whose snippet shows every name that is sought."""

    def run(self) -> Calls[None]:
        for index, step in self.steps.items():
            if not step.found:
                yield from self._identify(index, step)
            if not step.found:
                self.thoughts.append(f"No candidate fits step {self.numbers[index]}, so I cannot go on.")
                return
        yield from self._conclude()

    def describe(self, index: int) -> str:
        """A node's clues as a noun phrase, with the names that are known put in."""
        node = self.tree.nodes[index]
        phrases = (
            CLUE_TYPES[clue.predicate].verb_phrase(clue).replace("{}", self.mention(clue.child)) for clue in node.clues
        )
        return noun_phrase(node, listed([*phrases]), definite=True)

    def closing_question(self) -> str:
        """What is asked once every step is done."""
        roots = [*map(self.mention, self.tree.roots)]
        plain = f"What does {{}} give as its “{self.tree.attribute}”?" if self.tree.attribute else "Which is {}?"
        return (self.tree.wording or plain).format(*roots)

    def mention(self, index: int) -> str:
        node = self.tree.nodes[index]
        if not node.clues:
            return node.name or node.title
        found = self.steps[index].found
        return found[0].title if found else f"the {node.noun or 'article'} from step {self.numbers[index]}"

    def _name(self, index: int) -> str:
        """A node's title, as far as the question or a page has shown it."""
        node = self.tree.nodes[index]
        if node.clues:
            return self.steps[index].found[0].title
        return (
            node.title
            if not node.name or node.title.casefold() in node.name.casefold()
            else without_qualifier(node.title)
        )

    def _identify(self, index: int, step: Step) -> Calls[None]:
        clues = self.tree.nodes[index].clues
        own = [
            (clue, self._name(clue.child) if clue.child else "")
            for clue in clues
            if CLUE_TYPES[clue.predicate].on_own_page
        ]
        self.thoughts.append(f"Step {self.numbers[index]} is to find {self.describe(index)}.".replace("..", "."))
        stated_by_children = [clue for clue in clues if not CLUE_TYPES[clue.predicate].on_own_page]
        if stated_by_children and not (step.is_listed and own):
            candidates = yield from self._read_off_children(stated_by_children)
            self.candidates += len(candidates)
            step.is_listed, step.unopened = True, [each.title for each in candidates if own]
            step.found = candidates if len(candidates) == 1 and not own else []
        while not step.found and not step.is_spent:
            if not step.unopened:
                yield from self._search(step, self._query(index, own), own)
            elif fitting := (yield from self._examine(step, own, self._goal(index))):
                step.found = fitting[:1]
        if step.found:
            self.thoughts.append(sentence(f"So step {self.numbers[index]} is {step.found[0].title}") + "\n\n")

    def _read_off_children(self, clues: Sequence[Clue]) -> Calls[list[Finding]]:
        """The values that all of the children's pages give."""
        pages = yield from self._open([clue.child for clue in clues], [clue.field or clue.phrase for clue in clues])
        if len(pages) < len(clues):
            return []
        given, stated = [], []
        for page, clue in zip(pages, clues, strict=True):
            place = f"under “{clue.field}”" if clue.field else f"after the words “{clue.phrase}”"
            given.append(names := CLUE_TYPES[clue.predicate].values(clue, page))
            stated.append(f"{page.title} gives it {place}")
            self.thoughts.append(sentence(f"{place}, {page.title} has {listed(names or ['nothing'], most=8)}"))
        shared = (name for name in given[0] if all(name in names for names in given))
        return [Finding(name, pages[0].url, f"the page of {listed(stated)}") for name in shared]

    def _open(self, indices: Sequence[int], fields: Sequence[str]) -> Calls[list[Page]]:
        """The pages of nodes that are named or found. Those that this round has opened are not opened again."""
        titles = []
        for index in indices:
            title, node = self._name(index), self.tree.nodes[index]
            if not node.clues and title != node.title:
                self.thoughts.append(f"I need the exact title of {node.name}.")
                results: SearchResults = yield Search(f"{title} {node.noun}")
                title = next((hit.title for hit in results.hits if same_name(hit.title, title)), title)
            titles.append(title)
        if unseen := tuple(title for title in titles if title not in self._pages):
            self.thoughts.append(f"The page{'s' * (len(unseen) > 1)} of {listed(unseen)} should tell me.")
            pages = yield Visit(unseen, _goal_for(fields))
            self._pages |= {title: page for title, page in zip(unseen, pages, strict=False) if page}
        return [self._pages[title] for title in titles if title in self._pages]

    def _query(self, index: int, clues: Sequence[tuple[Clue, str]]) -> Query:
        parts = [CLUE_TYPES[clue.predicate].query(clue, name) for clue, name in clues]
        noun = self.tree.nodes[index].noun
        # Hardly any page calls its subject a person or a place.
        nouns = () if noun in ("", "article", "person", "place", "work", "organisation") else (noun,)
        return Query.joined([Query(words=nouns), *parts])

    def _search(self, step: Step, query: Query, clues: Sequence[tuple[Clue, str]]) -> Calls[list[Hit]]:
        """List one more page of hits. Those whose snippet shows more of the known names are opened first."""
        self.thoughts.append("I will read on in the results." if step.pages_read else "I will search for that.")
        results: SearchResults = yield Search(str(query), step.pages_read + 1)
        step.pages_read += 1
        step.is_listed = step.pages_read * HITS_PER_PAGE >= min(MAX_SEARCH_HITS, results.total)
        names = [name for _, name in clues if name]
        seen = [*names, *(each.title for each in (*step.found, *step.ruled_out))]
        hits = [hit for hit in results.hits if not any(same_name(hit.title, name) for name in seen)]
        shown = {hit.title: sum(mentions(hit.snippet, [name]) for name in names) for hit in hits}
        step.unopened = sorted(shown, key=lambda title: -shown[title])
        self._promising = [title for title in step.unopened if shown[title] == len(names) > 0]
        self.candidates += len(hits)
        if not hits:
            self.thoughts.append("These hits hold no new candidate.")
        elif best := self._promising:
            self.thoughts.append(
                f"The snippet{'s' * (len(best) > 1)} of {listed(best)} show{'s' * (len(best) == 1)} {listed(names)}."
            )
        return hits

    def _examine(self, step: Step, clues: Sequence[tuple[Clue, str]], goal: str) -> Calls[list[Finding]]:
        """Open the step's next candidates in one call, and give those that fit."""
        titles = tuple([title for title in step.unopened if title in self._promising] or step.unopened)[:HITS_PER_PAGE]
        self.thoughts.append(sentence(f"I will check {listed(titles)}"))
        pages: list[Page | None] = yield Visit(titles, goal)
        fitting = []
        for title, page in zip(titles, pages or [None], strict=False):
            step.unopened.remove(title)
            if page is None:
                self.thoughts.append(f"{title} has no page.")
                continue
            readings = [CLUE_TYPES[clue.predicate].read(clue, page, name) for clue, name in clues]
            if against := [reading.grounds for reading in readings if not reading.fits]:
                step.ruled_out.append(Finding(title, page.url, against[0]))
                self.thoughts.append(sentence(f"{title} does not fit: {against[0]}"))
            else:
                self._pages[title] = page
                fitting.append(Finding(title, page.url, ", and ".join(reading.grounds for reading in readings)))
                self.thoughts.append(sentence(f"{title} fits: {fitting[-1].grounds}"))
        return fitting

    def _goal(self, index: int) -> str:
        """What to look for on a candidate's page: its own clues, and what the next step will need of it."""
        nodes = self.tree.nodes
        own = [clue for clue in nodes[index].clues if CLUE_TYPES[clue.predicate].on_own_page]
        later = (clue for node in nodes for clue in node.clues if index and clue.child == index)
        fields = [clue.field for clue in own]
        fields += [clue.field or clue.phrase for clue in later if not CLUE_TYPES[clue.predicate].on_own_page]
        fields += [self.tree.attribute] * (index in self.tree.roots and self.tree.operation != "count")
        queries = (CLUE_TYPES[clue.predicate].query(clue, "") for clue in own if not clue.field and not clue.child)
        wanted = [word for query in queries for word in (*query.phrases, *query.words)]
        return _goal_for(fields, [*(self._name(clue.child) for clue in own if clue.child), *wanted])

    def _conclude(self) -> Calls[None]:
        tree, root = self.tree, self.steps[0].found[0]
        if not tree.attribute:
            self.answer = root
        elif tree.operation == "count":
            yield from self._count(root)
        elif len(pages := (yield from self._open(tree.roots, [tree.attribute]))) == len(tree.roots):
            values = [self._attribute_on(page) for page in pages]
            stated = [f"{page.title} has {value or 'nothing'}" for page, value in zip(pages, values, strict=True)]
            grounds = f"under “{tree.attribute}”, {listed(stated)}"
            self.thoughts.append(sentence(grounds))
            if all(values) and tree.operation:
                numbers = [int(value.replace(",", "")) for value in values]
                chosen = pages[numbers.index(min(numbers) if tree.operation == "least" else max(numbers))]
                self.answer = Finding(chosen.title, chosen.url, grounds)
            elif all(values):
                self.answer = Finding(values[0], pages[0].url, grounds)

    def _attribute_on(self, page: Page) -> str:
        tree = self.tree
        if tree.unit in ("year", "number"):
            value = quantity_on(page, tree.attribute, tree.unit)
            return "" if value is None else f"{value:,}" if tree.unit == "number" else str(value)
        values = names_on(page, tree.attribute, tree.single) if tree.unit else values_on(page, tree.attribute)[:1]
        return values[0] if len(values) == 1 else ""

    def _count(self, root: Finding) -> Calls[None]:
        """Open every page that mentions the root, and count those that give it under the field."""
        step, clues = self.count, [(Clue(FactClue.predicate, field=self.tree.attribute), root.title)]
        self.thoughts.append(
            sentence(f"Now I have to count the pages that give {root.title} under “{self.tree.attribute}”")
        )
        while not step.is_spent:
            if step.unopened:
                step.found += yield from self._examine(step, clues, _goal_for([self.tree.attribute]))
            else:
                hits = yield from self._search(step, Query(words=(without_qualifier(root.title),)), clues)
                step.unopened = [hit.title for hit in hits if mentions(hit.snippet, [root.title])]
                if len(step.unopened) < len(hits):
                    step.is_listed = True
                    self.thoughts.append(sentence(f"The later hits no longer mention {root.title}"))
        if titles := [each.title for each in step.found]:
            grounds = f"{counted(len(titles), 'page')} fit: {listed(titles)}"
            self.answer = Finding(str(len(titles)), step.found[0].url, grounds)


def _goal_for(fields: Iterable[str], names: Sequence[str] = ()) -> str:
    """`visit` chooses facts and passages by the goal's words, so the goal holds few others."""
    wanted = [*(f"“{field}”" for field in dict.fromkeys(fields) if field), *names]
    return f"Find {listed(wanted)}" if wanted else "Find what the page is about"
