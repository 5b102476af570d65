"""One round's research: from the leaves up, search for a node, then open the hits until one fits its clues."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

from datagen.retrac.agent.rule_teacher.notes import Finding, Inquiry, Notes, counted
from datagen.retrac.agent.rule_teacher.reading import Verdict, examine, goal_for
from datagen.retrac.corpus.protocol import HITS_PER_PAGE, Hit, SearchResults
from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.words import words
from datagen.retrac.questions.predicates import needs_reading, search_for, values_of
from datagen.retrac.questions.templates import ROOT, listed, quoted
from datagen.retrac.tools.tool_text import parse_search, parse_visit
from datagen_filters.questions import REACH
from datagen_formats.questions import Clue

MAX_CALLS = 20
_CALLS_TO_GUESS = 2
_BREAK = "\n\n"


@dataclass(frozen=True)
class Call:
    thought: str
    tool: str
    arguments: dict[str, Any]


class Research:
    """`run` yields each call and is sent its result. The notes are up to date whenever it waits."""

    def __init__(self, question: str, notes: Notes) -> None:
        self.notes, self._question = notes, question
        self._calls = 0
        self._thoughts: list[str] = []

    @property
    def thought(self) -> str:
        """What it has thought since its last call."""
        return " ".join(self._thoughts).replace(f" {_BREAK} ", _BREAK).strip()

    def run(self) -> Generator[Call, str, None]:
        notes = self.notes
        self._take_stock()
        if root := notes.root:
            yield from self._confirm(root)
        while (pending := notes.pending) and self._calls < MAX_CALLS:
            if self._calls == MAX_CALLS - _CALLS_TO_GUESS and pending[0] != ROOT and self._could_guess_better():
                self._think(f"My turns are nearly spent, with {listed(pending)} still to find.")
                yield from self._guess("So that I have an answer to give, I will try the clues for X that I can use.")
            elif notes.inquiries[pending[0]].unopened:
                yield from self._open_next(pending[0])
            else:
                yield from self._search_next(pending[0])
        if notes.puzzle is None and notes.guess_query is None:
            yield from self._guess("I will search for its words and read the best hit.")
        if notes.pending == [ROOT] and (unopened := notes.inquiries[ROOT].unopened):
            self._guess_unopened(unopened[0])

    def _think(self, thought: str) -> None:
        self._thoughts.append(thought)

    def _call(self, tool: str, arguments: dict[str, Any]) -> Call:
        call, self._thoughts = Call(self.thought, tool, arguments), []
        self._calls += 1
        return call

    def _take_stock(self) -> None:
        notes = self.notes
        known = [f"{letter} is {quoted(on.found.title)}" for letter, on in notes.inquiries.items() if on.found]
        if notes.puzzle is None:
            self._think("I cannot take this question apart into clues that I can test.")
        elif known and not notes.root:
            self._think(f"The notes say that {listed(known)}, each checked on its page.")
            if notes.pending:
                self._think(f"That leaves {listed(notes.pending)}.")
        elif any(inquiry.rejected for inquiry in notes.inquiries.values()):
            self._think("The notes identify nothing yet, but they rule out some candidates.")
        elif notes.pending[1:]:
            self._think(f"I have to identify {listed(notes.pending[:-1])} before X. I will go in the question's order.")

    def _clues(self, letter: str) -> tuple[Clue, ...]:
        return self.notes.puzzle.tree.nodes[self.notes.index_of(letter)].clues if self.notes.puzzle else ()

    def _query(self, letter: str) -> str:
        if self.notes.puzzle is None:
            return str(Query(words=tuple(words(self._question)[:100])))
        return str(search_for(self._clues(letter), self.notes.titles))

    def _search(self, query: str, page: int = 1) -> Generator[Call, str, SearchResults]:
        text = yield self._call("search", {"query": [query]} | ({"page": page} if page > 1 else {}))
        return next(iter(parse_search(text)), SearchResults(query, page, 0))

    def _not_ruled_out(self, results: SearchResults, letter: str) -> list[Hit]:
        rejected = {finding.url for finding in self.notes.inquiries.get(letter, Inquiry()).rejected}
        return [hit for hit in results.hits if hit.url not in rejected]

    def _visit(self, hit: Hit | Finding, letter: str) -> Generator[Call, str, tuple[Verdict, str | None]]:
        """Whether the page fits a node, and the answer if it were the root."""
        puzzle, clues = self.notes.puzzle, self._clues(letter)
        titles = self.notes.titles if puzzle else {}
        attribute = puzzle.tree.attribute if puzzle and letter == ROOT else ""
        goal = goal_for(clues, titles, attribute) if puzzle else self._question[:500]
        text = yield self._call("visit", {"url": [hit.url], "goal": goal})
        if not (pages := parse_visit(text)):
            return Verdict(False, "its page did not open", certain=False), None
        verdict = examine(pages[0], clues, titles)
        if not attribute:
            return verdict, pages[0].title
        answer = next(iter(values_of(attribute, pages[0].facts)), None)
        if verdict.fits and answer:
            verdict = replace(verdict, grounds=f"{verdict.grounds}; under {quoted(attribute)} it gives {answer}")
        return verdict, answer

    def _search_next(self, letter: str) -> Generator[Call, str, None]:
        inquiry, query = self.notes.inquiries[letter], self._query(letter)
        if not query:
            return self._give_up(letter, "there was nothing to search for")
        if inquiry.pages_read:
            self._think(f"The search for {letter} has {counted(inquiry.unlisted, 'more hit')}, so I will read on.")
        else:
            self._think(f"{letter} is {self.notes.describe(letter)}.")
            to_read = any(map(needs_reading, self._clues(letter)))
            self._think(
                "A search can narrow that down, and the pages will settle the rest."
                if to_read
                else "A search can test all of that."
            )
        results = yield from self._search(query, inquiry.pages_read + 1)
        inquiry.pages_read += 1
        inquiry.unlisted = max(0, results.total - inquiry.pages_read * HITS_PER_PAGE) if results.hits else 0
        inquiry.unopened = self._not_ruled_out(results, letter)
        if inquiry.pages_read == 1:
            self._think(f"The search gives {counted(results.total, 'hit')}.")
        return self._stop_if_spent(letter)

    def _open_next(self, letter: str) -> Generator[Call, str, None]:
        notes, inquiry = self.notes, self.notes.inquiries[letter]
        hit = inquiry.unopened[0]
        if self._calls == 0:
            self._think(f"{letter} is {notes.describe(letter)}.")
        self._think(f"I will open {quoted(hit.title)}.")
        verdict, answer = yield from self._visit(hit, letter)
        del inquiry.unopened[0]
        finding = Finding(hit.title, hit.url, verdict.grounds, verdict.certain)
        if not verdict.fits:
            return self._reject(letter, finding)
        self._think(f"That fits: {verdict.grounds}. So {letter} is {quoted(hit.title)}.")
        if unchecked := notes.lost_children(letter):
            self._think(f"Its link to {listed(unchecked)} is unchecked.")
            finding = replace(finding, grounds=f"{finding.grounds}; its link to {listed(unchecked)} is unchecked")
        self._think(_BREAK)
        left = len(inquiry.unopened) + inquiry.unlisted
        notes.inquiries[letter] = Inquiry(found=finding, misses=len(inquiry.rejected), passed_over=left)
        if letter == ROOT:
            notes.answer, notes.guess, notes.guess_query = answer, None, None
        return None

    def _reject(self, letter: str, finding: Finding) -> None:
        notes = self.notes
        self._think(
            f"{quoted(finding.title)} does not {'fit' if finding.certain else 'seem to fit'}: {finding.grounds}."
        )
        notes.inquiries[letter].rejected.append(finding)
        if letter == ROOT and notes.guess and notes.guess.url == finding.url:
            notes.answer = notes.guess = None
        self._stop_if_spent(letter)

    def _stop_if_spent(self, letter: str) -> None:
        inquiry = self.notes.inquiries[letter]
        if not inquiry.unopened and (not inquiry.unlisted or inquiry.pages_read * HITS_PER_PAGE >= REACH):
            self._give_up(letter, self._query(letter))

    def _give_up(self, letter: str, query: str) -> None:
        self.notes.inquiries[letter].failed_query = query
        self._think(f"I cannot identify {letter}" + ("." if letter == ROOT else ", and will go on without it."))

    def _confirm(self, root: Finding) -> Generator[Call, str, None]:
        """Notes may be wrong, so an answer that was handed down is read again before it is given."""
        self._think(f"The notes say that X is {quoted(root.title)}. I will check that on its page before I rely on it.")
        verdict, answer = yield from self._visit(root, ROOT)
        if verdict.fits:
            self._think(f"The page bears it out: {verdict.grounds}.")
            self.notes.answer = answer
        else:
            self._think(f"The page does not bear it out: {verdict.grounds}.")
            self.notes.answer = None
            self.notes.inquiries[ROOT] = Inquiry(
                rejected=[replace(root, grounds=verdict.grounds, certain=verdict.certain)]
            )

    def _could_guess_better(self) -> bool:
        return self._query(ROOT) not in ("", self.notes.guess_query)

    def _guess(self, plan: str) -> Generator[Call, str, None]:
        notes, query = self.notes, self._query(ROOT)
        self._think(plan)
        results = yield from self._search(query)
        notes.answer, notes.guess, notes.guess_query = None, None, query
        self._think(f"That gives {counted(results.total, 'hit')}.")
        if not (hits := self._not_ruled_out(results, ROOT)):
            return
        first, *others = hits
        self._think(f"I will open {quoted(first.title)}.")
        verdict, answer = yield from self._visit(first, ROOT)
        if verdict.fits:
            self._think(f"Nothing on the page of {quoted(first.title)} rules it out.")
            notes.answer, notes.guess = answer, Finding(first.title, first.url, verdict.grounds, certain=False)
        else:
            self._think(
                f"{quoted(first.title)} does not {'fit' if verdict.certain else 'seem to fit'}: {verdict.grounds}."
            )
            if notes.puzzle:
                notes.inquiries[ROOT].rejected.append(Finding(first.title, first.url, verdict.grounds, verdict.certain))
            if others:
                self._guess_unopened(others[0])

    def _guess_unopened(self, hit: Hit) -> None:
        """A hit that there was no turn left to open. It can stand in for a title, but not for a fact on its page."""
        notes = self.notes
        if not (notes.puzzle and notes.puzzle.tree.attribute):
            notes.answer = hit.title
            notes.guess = Finding(hit.title, hit.url, "a search for some of its clues lists it", False, "search")
