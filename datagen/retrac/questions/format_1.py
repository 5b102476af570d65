"""Checks for questions that release 0.1 stored (format 1). They were made under weaker rules than today's."""

import hashlib
from itertools import islice

from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.words import words
from datagen.retrac.questions.clues import CLUE_TYPES, NO_CHILD
from datagen.retrac.questions.proofs import Prover
from datagen.retrac.questions.research import MAX_SEARCH_HITS
from datagen.retrac.questions.solver import ANY_KIND
from datagen.retrac.questions.wording import mentions
from datagen_filters.runner import Reason
from datagen_formats.questions import Question, Tree


def format_1_id(question: Question) -> str:
    """The id that release 0.1 gave to a question: a hash of its root and its composed text."""
    return "q-" + hashlib.blake2b(f"{question.root}\n{question.question}".encode(), digest_size=8).hexdigest()


def format_1_fault(question: Question, tree: Tree, prover: Prover) -> Reason | None:
    """The first of those rules that a question breaks, if any."""
    solver, graph, entities = prover.solver, prover.graph, prover.entities(tree)
    if NO_CHILD in entities or not all(map(graph.has_page, entities)):
        return "missing_article"
    root, matches = graph.article(entities[0]), prover.matches(tree, entities)
    if mentions(question.question, root.redirects):
        return "names_hidden_node"
    if not all(solver.is_unique(entities[index], ANY_KIND, matches[index]) for index in tree.hidden):
        return "not_unique"
    values = [fact.value for fact in root.facts if fact.field == tree.attribute]
    if question.answer != (next(iter(values), None) if tree.attribute else root.title):
        return "wrong_answer"
    # The root's category and any one other clue had to leave a second article.
    clues = zip(tree.nodes[0].clues, matches[0], strict=True)
    category = [match for clue, match in clues if clue.category]
    if any(len(list(islice(solver.sure_solutions(ANY_KIND, [*category, match]), 2))) < 2 for match in matches[0]):
        return "one_clue_enough"
    for index in tree.hidden:
        # A search for a hidden node's clues had to list it, among few hits.
        searchable = (clue for clue in tree.nodes[index].clues if not clue.unit)
        query = Query.joined(
            [CLUE_TYPES[clue.predicate].query(clue, tree.nodes[clue.child].title) for clue in searchable]
        )
        if (
            entities[index] not in (hits := graph.corpus.rank(query, MAX_SEARCH_HITS + 1))
            or len(hits) > MAX_SEARCH_HITS
        ):
            return "out_of_reach"
    queries = (Query.parse(question.question), Query(words=tuple(dict.fromkeys(words(question.question)))))
    return "found_by_one_search" if graph.corpus.is_top_hit(entities[0], queries) else None
