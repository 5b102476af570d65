"""Are a dataset's questions sound? Given their corpus, every tree is solved again."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from datagen.dataset.validate.findings import Checked, Finding
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.questions.attempts import TEMPLATES, answers_of, grower_for
from datagen.retrac.questions.clues import category_passage, fact_passage
from datagen.retrac.questions.measures import Measures, Wording
from datagen.retrac.questions.solver import Solver
from datagen.retrac.questions.templates import Puzzle, read_puzzle
from datagen.runtime.workers import start_processes
from datagen_filters.questions import CORPUS_RULES, MAX_WORDS, TEXT_RULES
from datagen_formats.chunking import chunks
from datagen_formats.questions import QUESTIONS, Question, Tree
from datagen_formats.reader import Dataset

log = logging.getLogger("datagen")

Fault = tuple[str, str]

_UNIT_ROWS, _ROWS_A_PROCESS = 250, 1000

_MEANINGS = {
    "too_long": f"the question has more than {MAX_WORDS} words",
    "placeholder_answer": "the answer is one such as N/A, which reads as no answer",
    "answer_in_text": "the question holds its answer, or an alias of it",
    "names_hidden_node": "the question names an article that it should only describe",
    "one_clue_enough": "one of the root's clues singles it out among its kind",
    "out_of_reach": "a search for a hidden node's clues does not lead to that node",
    "found_by_one_search": "a search for the whole question has the root among its top five hits",
}


def check_questions(dataset: Dataset, corpus: Corpus | None, workers: int | None) -> Iterator[Checked]:
    """Without a corpus, it finds only the faults that the rows themselves show."""
    inputs = dataset.manifest.recipe.inputs
    if corpus and inputs and corpus.sha256 not in (item.sha256 for item in inputs):
        log.warning("warning: %s was made from another corpus, named %s", dataset.path, inputs[0].name)
    splits = dataset.splits(QUESTIONS)
    rows = ((split, row) for split in splits for row in dataset.rows(QUESTIONS, split))
    check, ids = partial(_check, corpus, dataset.kind == "questions"), set[str]()
    with start_processes(workers, sum(splits.values()) // _ROWS_A_PROCESS) as pool:
        for numbered_ids, errors in pool.map(check, chunks(enumerate(rows), _UNIT_ROWS)):
            for number, id in numbered_ids:
                if id in ids:
                    errors.append(Finding(number, None, "duplicate_id", f"an earlier row has the id {id!r}"))
                ids.add(id)
            yield Checked(len(numbered_ids), sorted(errors, key=lambda error: error.row or 0))


def _check(
    corpus: Corpus | None, needs_tree: bool, rows: list[tuple[int, tuple[str, dict[str, Any]]]]
) -> tuple[list[tuple[int, str]], list[Finding]]:
    solver = grower_for(corpus).solver if corpus else None
    errors = [
        Finding(number, None, *fault) for number, row in rows for fault in _faults_of_row(*row, needs_tree, solver)
    ]
    return [(number, row.get("id", "")) for number, (_, row) in rows], errors


def _faults_of_row(split: str, row: dict[str, Any], needs_tree: bool, solver: Solver | None) -> Iterator[Fault]:
    try:
        question = Question.from_row(row)
    except msgspec.DecodeError as error:
        yield "bad_row", f"the row is not a question ({error})"
        return
    # A mix may hold further test splits under other names.
    if question.split != split and split in ("train", "test"):
        yield "wrong_split", f"its root belongs in {question.split}, not {split}"
    if question.tree:
        yield from _faults(question, question.tree, solver)
    elif needs_tree:
        yield "no_tree", "the question has no tree, so its answer cannot be checked"


def _faults(question: Question, tree: Tree, solver: Solver | None) -> Iterator[Fault]:
    title = tree.nodes[0].title
    if question.root != title or not question.answer or (not tree.attribute and question.answer != title):
        yield "wrong_answer", f"the root or the answer does not go with the tree, whose root is {title!r}"
    if question.writer == TEMPLATES and not _tells(question.question, tree):
        yield "text_differs_from_tree", "the question is not what the templates write for its tree"
    wording = Wording(question)
    yield from ((code, _MEANINGS[code]) for rule in TEXT_RULES if (code := rule(wording)))
    if solver:
        yield from _faults_in_corpus(question, tree, solver)


def _tells(text: str, tree: Tree) -> bool:
    try:
        return (told := read_puzzle(text)) is not None and Puzzle(tree, told.of_things).text == text
    except (KeyError, ValueError):
        return False


def _faults_in_corpus(question: Question, tree: Tree, solver: Solver) -> Iterator[Fault]:
    if missing := [node.title for node in tree.nodes if solver.number(node.title) is None]:
        yield "missing_article", f"the corpus has no article {missing[0]!r}"
        return
    measures = Measures(question, solver)
    for rule in CORPUS_RULES:
        if (code := rule(measures)) == "not_unique":
            found = measures.solutions
            yield code, f"the clues fit {len(found):,} articles, and should fit the root alone: {found[:3]}"
            return
        if code:
            yield code, _MEANINGS[code]
    if list(question.answers) != (answers := answers_of(tree, solver)):
        yield "wrong_answer", f"the corpus gives the answer and aliases {answers[:5]}"
    for index in tree.hidden:
        node = tree.nodes[index]
        article = solver.article(solver.number(node.title))
        listed = "\n".join([*map(category_passage, article.categories), *map(fact_passage, article.facts)])
        passages = [clue.evidence for clue in node.clues] + ([tree.evidence] if index == 0 and tree.attribute else [])
        lines = (line for passage in passages for line in passage.split("\n"))
        if not all(passages) or not all(line in listed or line in article.text for line in lines):
            yield "bad_evidence", f"a clue's passage is not in the article {node.title!r}"
