"""Are a dataset's questions sound? Given their corpus, every proof is made again."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from datagen.dataset.validate.findings import Checked, Finding
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.relations import relation_table
from datagen.retrac.questions.attempts import TEMPLATES, question_id
from datagen.retrac.questions.clues import CLUE_TYPES
from datagen.retrac.questions.format_1 import format_1_fault, format_1_id
from datagen.retrac.questions.graph import FactGraph, open_graph
from datagen.retrac.questions.proofs import MEANINGS, Prover, hops_of, prover_for, text_fault
from datagen.runtime.terminal import log
from datagen.runtime.workers import start_processes
from datagen_formats.chunking import chunks
from datagen_formats.questions import QUESTIONS, Question, Tree
from datagen_formats.reader import Dataset

Fault = tuple[str, str]

_UNIT_ROWS, _ROWS_PER_PROCESS = 250, 1000
_OWN_RELATIONS = "Questions made with --relations were not proved again; validate the folder that they came from."


def check_questions(dataset: Dataset, corpus: Corpus | None, workers: int | None) -> Iterator[Checked]:
    """Without a corpus, it finds only the faults that the rows themselves show."""
    inputs = dataset.manifest.recipe.inputs
    if corpus and inputs and corpus.sha256 not in (item.sha256 for item in inputs):
        log.warning("warning: %s was made from another corpus, named %s", dataset.path, inputs[0].name)
    splits = dataset.splits(QUESTIONS)
    rows = ((split, row) for split in splits for row in dataset.rows(QUESTIONS, split))
    graph = (
        open_graph(corpus, relation_table(dataset.manifest.recipe.settings.get("relations", ""))) if corpus else None
    )
    check, ids = partial(_check, graph, dataset.kind == "questions"), set[str]()
    with start_processes(workers, sum(splits.values()) // _ROWS_PER_PROCESS) as pool:
        for numbered_ids, errors in pool.map(check, chunks(enumerate(rows), _UNIT_ROWS)):
            for number, id in numbered_ids:
                if id in ids:
                    errors.append(Finding(number, None, "duplicate_id", f"an earlier row has the id {id!r}"))
                ids.add(id)
            # Samples whose questions came from a table, or from several folders, may lack a user's relation table.
            known = [error for error in errors if error.code != "unknown_relation" or dataset.kind == "questions"]
            notes = [_OWN_RELATIONS] if len(known) < len(errors) else []
            yield Checked(len(numbered_ids), sorted(known, key=lambda error: error.row or 0), notes)


def _check(
    graph: FactGraph | None, needs_tree: bool, rows: list[tuple[int, tuple[str, dict[str, Any]]]]
) -> tuple[list[tuple[int, str]], list[Finding]]:
    prover = prover_for(graph) if graph else None
    errors = [
        Finding(number, None, *fault) for number, row in rows for fault in _faults_of_row(*row, needs_tree, prover)
    ]
    return [(number, row.get("id", "")) for number, (_, row) in rows], errors


def _faults_of_row(split: str, row: dict[str, Any], needs_tree: bool, prover: Prover | None) -> Iterator[Fault]:
    try:
        question = Question.from_row(row)
    except msgspec.DecodeError as error:
        yield "bad_row", f"the row is not a question ({error})"
        return
    # A mix may hold further test splits under other names.
    if question.split != split and split in ("train", "test"):
        yield "wrong_split", f"its root belongs in {question.split}, not {split}"
    if question.tree and not all(clue.predicate in CLUE_TYPES for node in question.tree.nodes for clue in node.clues):
        yield "bad_row", "the tree has a kind of clue that this release does not know"
    elif question.tree:
        yield from _faults(question, question.tree, prover)
    elif needs_tree:
        yield "no_tree", "the question has no tree, so its answer cannot be checked"


def _faults(question: Question, tree: Tree, prover: Prover | None) -> Iterator[Fault]:
    title, is_format_1 = tree.nodes[0].title, question.kind is None
    if question.root != title or not question.answer or (not tree.attribute and question.answer != title):
        yield "wrong_answer", f"the root or the answer does not go with the tree, whose root is {title!r}"
    # An id is a hash of what was composed. In format 1, a model's wording kept the id of the text that it replaced.
    made_id = format_1_id(question) if is_format_1 else question_id(question.question, tree)
    # A mix adds a tilde and a suffix to an id that two of its datasets have.
    if question.id.partition("~")[0] != made_id and (question.writer == TEMPLATES or not is_format_1):
        yield "text_differs_from_tree", "the question or its tree has been changed since they were made"
    if not is_format_1 and question.difficulty and question.difficulty.hops != hops_of(tree):
        yield "wrong_hops", f"the tree has {hops_of(tree)} hops"
    if code := text_fault(question, tree) or (prover and _fault_in_corpus(question, tree, prover)):
        yield code, MEANINGS[code]


def _fault_in_corpus(question: Question, tree: Tree, prover: Prover) -> str | None:
    proved = prover.fault(question, tree) if question.kind else format_1_fault(question, tree, prover)
    if isinstance(proved, str):
        return proved
    return None if prover.has_evidence(tree, prover.entities(tree)) else "bad_evidence"
