"""What is proved of every question, from its text, its tree and its corpus alone.

`datagen questions` keeps a question only if `Prover.fault` finds none, and `datagen validate --corpus` asks again.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, islice
from typing import Any

from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.words import words
from datagen.retrac.grading.gold import own_aliases
from datagen.retrac.questions.clues import CLUE_TYPES, NO_CHILD, Matches
from datagen.retrac.questions.graph import FactGraph
from datagen.retrac.questions.passages import is_passage_of, sentences_of
from datagen.retrac.questions.research import Research, Search, Visit
from datagen.retrac.questions.solver import Solver
from datagen.retrac.questions.wording import mentions, span
from datagen.retrac.tools.pages import view, whole_view
from datagen.retrac.tools.tool_text import Page
from datagen.retrac.tools.toolbox import PAGE_CHARS
from datagen_filters.runner import Reason
from datagen_formats.answers import answer_in
from datagen_formats.articles import without_qualifier
from datagen_formats.questions import Clue, Difficulty, Question, Tree

MAX_WORDS = 120
MAX_WORDS_IF_LONG = 160
LONG_HIDDEN_NODES = 8

MEANINGS = {
    "too_long": f"the question has more than {MAX_WORDS} words, or {MAX_WORDS_IF_LONG} if its tree is a long one",
    "placeholder_answer": "the answer is one such as N/A, which reads as no answer",
    "answer_in_text": "the question holds its answer, or an alias of it",
    "names_hidden_node": "the question names an entity that it should only describe",
    "missing_article": "the corpus lacks an entity of the tree",
    "unknown_relation": "the tree uses a relation or a kind that the relation table lacks",
    "not_unique": "a hidden node's clues do not single it out",
    "wrong_answer": "the corpus gives another answer, or other aliases",
    "clue_not_needed": "a node has fewer than three solutions without one of its clues",
    "hop_can_be_skipped": "a page leads straight to an entity that the question puts two or more hops away",
    "one_clue_enough": "one of the root's clues singles it out among its kind",
    "found_by_one_search": "a search made from the question has the answer's page among its top five hits",
    "out_of_reach": "following the clues with search and visit does not lead to the answer",
    "bad_evidence": "a clue's passage is not on the page that should state it",
}

_CACHED_CALLS = 20_000
_CACHED_VERDICTS = 200_000
_MOST_COUNTED = 10_000


def word_limit(tree: Tree) -> int:
    return MAX_WORDS_IF_LONG if len(tree.hidden) >= LONG_HIDDEN_NODES else MAX_WORDS


def text_fault(question: Question, tree: Tree) -> Reason | None:
    """What the row shows by itself, with no corpus."""
    if len(question.question.split()) > word_limit(tree):
        return "too_long"
    if answer_in(question.answer or "") is None:
        return "placeholder_answer"
    if mentions(question.question, question.answers):
        return "answer_in_text"
    return (
        "names_hidden_node" if mentions(question.question, (tree.nodes[each].title for each in tree.hidden)) else None
    )


def hops_of(tree: Tree) -> int:
    """Each hidden node is one look-up. So is the closing question, unless it is answered on a page already open."""

    def below(index: int) -> int:
        node = tree.nodes[index]
        return 1 + max(map(below, node.children), default=0) if node.clues else 0

    def is_opened(index: int) -> bool:
        return any(CLUE_TYPES[clue.predicate].on_own_page for clue in tree.nodes[index].clues)

    needs_look_up = (tree.operation == "count" or (bool(tree.attribute) and not is_opened(root)) for root in tree.roots)
    return max(below(root) + extra for root, extra in zip(tree.roots, needs_look_up, strict=True))


class Prover:
    def __init__(self, solver: Solver) -> None:
        self.solver, self.graph, self._corpus = solver, solver.graph, solver.graph.corpus
        self._search = lru_cache(_CACHED_CALLS)(self._corpus.search)
        self._verdicts: dict[str, Reason | Difficulty] = {}
        self._whole_page = lru_cache(_CACHED_CALLS)(self._open_whole)

    def remembered_fault(self, question: Question, tree: Tree) -> Reason | Difficulty:
        """As `fault`, for a question whose id is known to be the hash of its text and tree."""
        if question.id not in self._verdicts:
            if len(self._verdicts) > _CACHED_VERDICTS:
                self._verdicts.clear()
            self._verdicts[question.id] = self.fault(question, tree)
        return self._verdicts.get(question.id) or self.fault(question, tree)

    def fault(self, question: Question, tree: Tree) -> Reason | Difficulty:
        """The first proof that a question fails or, if it passes them all, how hard it is."""
        entities = self.entities(tree)
        if NO_CHILD in entities:
            return "missing_article"
        if not self.knows_terms_of(tree):
            return "unknown_relation"
        matches = self.matches(tree, entities)
        if not all(self.solver.is_unique(entities[i], tree.nodes[i].kind, matches[i]) for i in tree.hidden):
            return "not_unique"
        if list(question.answers) != self.answers(tree, entities):
            return "wrong_answer"
        if not all(self.solver.needs_every_clue(tree.nodes[i].kind, matches[i]) for i in tree.hidden):
            return "clue_not_needed"
        if self._can_skip_a_hop(tree, entities):
            return "hop_can_be_skipped"
        if reason := self.wording_fault(question, tree, entities):
            return reason
        research, calls = self.rehearse(tree)
        found = [self.graph.find(step.found[0].title) for step in research.steps.values() if step.found]
        if (
            found != [entities[i] for i in tree.hidden]
            or not research.answer
            or not self._is_answer(research.answer.title, question)
        ):
            return "out_of_reach"
        kind = tree.nodes[0].kind
        alone = (islice(self.solver.sure_solutions(kind, [each]), _MOST_COUNTED) for each in matches[0])
        return Difficulty(
            depth=max(map(tree.depth, tree.roots)),
            nodes=len(tree.nodes),
            hidden_nodes=len(tree.hidden),
            clues=sum(len(node.clues) for node in tree.nodes),
            candidates=research.candidates,
            one_clue_matches=sum(
                1 for _ in min(zip(alone, matches[0], strict=True), key=lambda pair: len(pair[1].sure))[0]
            ),
            tool_calls=calls,
            hops=hops_of(tree),
        )

    def knows_terms_of(self, tree: Tree) -> bool:
        """Whether the relation table has every relation and every kind that the tree uses."""
        table, kinds = self.graph.table, {node.kind for node in tree.nodes}
        relations = {tree.relation, *(clue.relation for node in tree.nodes for clue in node.clues)}
        return relations <= {"", *table.relations} and kinds <= {"", *table.kinds}

    def wording_fault(self, question: Question, tree: Tree, entities: list[int]) -> Reason | None:
        """The proofs that have to be made again when a question is reworded."""
        if reason := text_fault(question, tree):
            return reason
        redirects = (
            self.graph.article(entities[root]).redirects for root in tree.roots if self.graph.has_page(entities[root])
        )
        if any(mentions(question.question, names) for names in redirects):
            return "names_hidden_node"
        queries = list(dict.fromkeys(_shortcuts(question.question, tree)))
        is_found = any(self._corpus.is_top_hit(page, queries) for page in self.answer_pages(tree, entities))
        return "found_by_one_search" if is_found else None

    def entities(self, tree: Tree) -> list[int]:
        """The entity of each node, or `NO_CHILD` where the corpus has none."""
        return [NO_CHILD if (entity := self.graph.find(node.title)) is None else entity for node in tree.nodes]

    def matches(self, tree: Tree, entities: list[int]) -> list[list[Matches]]:
        """For each node, what each of its clues fits. A hidden node's own title plays no part in that."""
        return [
            [self.solver.matches(clue, entities[clue.child] if clue.child else NO_CHILD) for clue in node.clues]
            for node in tree.nodes
        ]

    def answers(self, tree: Tree, entities: list[int]) -> list[str]:
        """The answer and its aliases, as the corpus gives them. Empty if it gives none, or more than one."""
        if not tree.attribute:
            return self.names_of(entities[0])
        if tree.operation == "count":
            members = self.solver.matches(Clue("fact", relation=tree.relation), entities[0])
            return [str(len(members.sure))] if len(members.sure) == len(members.possible) else []
        values = [self.only_value(entities[root], tree.relation) for root in tree.roots]
        if None in values or len(set(values)) < len(values):
            return []
        numbers = [value for value in values if value is not None]
        if tree.operation:
            chosen = numbers.index(min(numbers) if tree.operation == "least" else max(numbers))
            return self.names_of(entities[tree.roots[chosen]])
        return self.names_of(numbers[0]) if tree.unit == "entity" else [f"{numbers[0]:{',' * (tree.unit == 'number')}}"]

    def only_value(self, entity: int, relation: str) -> int | None:
        """An entity's value for a relation, if it surely has that one and cannot have another."""
        if self.graph.table.relations[relation].is_quantity:
            return next(iter(self.graph.edges(entity, relation, True).sure), None)
        values = self.solver.matches(Clue("inverse_fact", relation=relation), entity)
        return next(iter(values.sure)) if len(values.sure) == 1 == len(values.possible) else None

    def names_of(self, entity: int) -> list[str]:
        """An entity's title, and those other names of it that name nothing else."""
        title = self.graph.title(entity)
        redirects = self.graph.article(entity).redirects if self.graph.has_page(entity) else ()
        return [title, *own_aliases(title, [without_qualifier(title), *redirects], self.graph.find)]

    def answer_pages(self, tree: Tree, entities: list[int]) -> list[int]:
        """The pages on which the answer can be read: each root's own, and any that states a root that is the answer."""
        stating = (clue.child for clue in tree.nodes[0].clues if not CLUE_TYPES[clue.predicate].on_own_page)
        indices = [*tree.roots, *(() if tree.attribute else stating)]
        return [entities[index] for index in indices if self.graph.has_page(entities[index])]

    def has_evidence(self, tree: Tree, entities: list[int]) -> bool:
        stated = [
            (clue.evidence, index if CLUE_TYPES[clue.predicate].on_own_page else clue.child)
            for index, node in enumerate(tree.nodes)
            for clue in node.clues
        ]
        if tree.attribute and tree.operation != "count":
            stated += zip(tree.evidence.split("\n") if tree.second_root else [tree.evidence], tree.roots, strict=False)
        return all(is_passage_of(passage, self.graph.article(entities[index])) for passage, index in stated)

    def rehearse(self, tree: Tree) -> tuple[Research, int]:
        """Follow the clues with the real tools. Gives the research as it ended, and its number of calls."""
        research, calls = Research(tree.masked()), 0
        steps, result = research.run(), None
        try:
            while True:
                result = self._answer(steps.send(result))
                calls += 1
        except StopIteration:
            return research, calls

    def _answer(self, call: Search | Visit) -> Any:
        if isinstance(call, Search):
            return self._search(call.query, call.page)
        return [self._open(title, call.goal) for title in call.titles]

    def _open(self, title: str, goal: str) -> Page | None:
        if (entity := self.graph.find(title)) is None or not self.graph.has_page(entity):
            return None
        return self._whole_page(entity) or view(self.graph.article(entity), goal, PAGE_CHARS)

    def _open_whole(self, entity: int) -> Page | None:
        article = self.graph.article(entity)
        return whole_view(article, article.text, PAGE_CHARS)

    def _is_answer(self, said: str, question: Question) -> bool:
        return said in question.answers or self.graph.find(said) == self.graph.find(question.answer or "") is not None

    def _can_skip_a_hop(self, tree: Tree, entities: list[int]) -> bool:
        def skips(index: int, above: list[int]) -> bool:
            children = tree.nodes[index].children
            return any(
                self.graph.is_shortcut(entities[child], above) or skips(child, [*above, entities[index]])
                for child in children
            )

        answer = self.only_value(entities[0], tree.relation) if tree.unit == "entity" else None
        above = [] if answer is None else [answer]
        return len({*entities, *above}) < len(entities) + len(above) or any(skips(root, above) for root in tree.roots)


def _shortcuts(text: str, tree: Tree) -> Iterator[Query]:
    """The searches that resolve no hop: the question, any one or two of its sentences, and each node's own values."""
    sentences = sentences_of(text)
    texts = dict.fromkeys([*sentences[::-1], *map(" ".join, combinations(sentences, 2)), text])
    yield from (Query(words=tuple(dict.fromkeys(words(each)))) for each in texts)
    # As they stand, their quoted titles are phrases that a page must have.
    yield from (Query.parse(each) for each in texts if "“" in each)
    for node in (tree.nodes[index] for index in tree.hidden):
        known = [clue for clue in node.clues if not clue.child or not tree.nodes[clue.child].clues]
        titles = [tree.nodes[clue.child].title if clue.child else "" for clue in known]
        typed_out = [CLUE_TYPES[clue.predicate].query(clue, title) for clue, title in zip(known, titles, strict=True)]
        as_said = [
            without_qualifier(title) or clue.phrase or clue.category or span(clue)
            for clue, title in zip(known, titles, strict=True)
        ]
        for query in dict.fromkeys([Query(words=tuple(as_said)), Query.joined(typed_out)]) if known else ():
            yield query
            yield Query.joined([Query(words=(node.noun,)), query])


@lru_cache(1)
def prover_for(graph: FactGraph) -> Prover:
    return Prover(Solver(graph))
