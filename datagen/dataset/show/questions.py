"""Builds the view of a question: its entities, each clue with its passage, and the answers that runs gave."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from datagen.retrac.grading.grader import label
from datagen.retrac.questions import link_clues, prose  # noqa: F401 (their clue types add themselves)
from datagen.retrac.questions.clues import CLUE_TYPES
from datagen_cards.drops import reason_of
from datagen_cards.reading import facts_of, note_of, record_view
from datagen_cards.rows import Row
from datagen_cards.views import (
    ClueCounts,
    ClueView,
    EntityView,
    GivenAnswer,
    QuestionView,
    RecordView,
    ViewOptions,
)
from datagen_formats.questions import Question, Tree


def question_view(row: Row, options: ViewOptions) -> QuestionView | RecordView:
    try:
        question = Question.from_row(row.values)
    except (msgspec.DecodeError, UnicodeError):
        return record_view(row, options)
    tree, passes = question.tree, row.values.get("passes")
    return QuestionView(
        id=question.id,
        note=note_of(question.question),
        group=reason_of(row.values),
        facts=facts_of(row, ["question", "answer", "root", "tree"]),
        question=question.question,
        answer=" / ".join(question.answers) or None,
        evidence=tree.evidence if tree else "",
        roots=tree.roots if tree else [],
        entities=list(_entities(tree, options.count_remaining(tree))) if tree else [],
        passes=passes if isinstance(passes, int) else None,
        given_answers=_given_answers(row, question),
    )


def _entities(tree: Tree, remaining: ClueCounts) -> Iterator[EntityView]:
    for index, node in enumerate(tree.nodes):
        clues = []
        for place, clue in enumerate(node.clues):
            kind = CLUE_TYPES.get(clue.predicate)
            text = (kind and kind.verb_phrase(clue)) or clue.wording or clue.predicate.replace("_", " ")
            text += " {}" * (bool(clue.child) and "{}" not in text)
            page = tree.nodes[clue.child] if kind and not kind.on_own_page else node
            clues.append(ClueView(text, clue.evidence, page.title, clue.child or None, remaining.get((index, place))))
        yield EntityView(node.title, node.noun, clues)


def _given_answers(row: Row, question: Question) -> list[GivenAnswer]:
    """The answers that the runs gave, the commonest first."""
    given = row.values.get("given_answers")
    counts = Counter(str(answer or "") for answer in given).most_common() if isinstance(given, list) else []
    verdicts = [label(f"<answer>{answer}</answer>", question.answers)[1] for answer, _ in counts]
    # The row keeps only the number of right answers. If a judge counted otherwise, nobody knows which they were.
    agrees = sum(runs for (_, runs), right in zip(counts, verdicts, strict=True) if right) == row.values.get("passes")
    return [
        GivenAnswer(note_of(answer or "(no answer)"), runs, right if agrees else None)
        for (answer, runs), right in zip(counts, verdicts, strict=True)
    ]
