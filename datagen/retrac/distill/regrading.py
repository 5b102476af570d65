"""Grades stored rounds again, so that a folder made by an earlier release gets today's labels with no request."""

import unicodedata
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.distill.judge import QuestionAndSample
from datagen.retrac.grading.gold import with_own_aliases
from datagen.retrac.grading.grader import label
from datagen_formats.manifest import Recipe


def regraded(pairs: Iterable[QuestionAndSample], recipe: Recipe, corpus: Corpus | None) -> Iterator[QuestionAndSample]:
    """Each round with its answer read and graded again. With a corpus, aliases that name another article go too.

    Where the grader finds no match, the verdict of a judge, or of the table that the rounds came from, stands.
    """
    has_other_verdicts = "judge" in recipe.settings | recipe.adjustable or "teacher" not in recipe.settings
    for stored, sample in pairs:
        question = with_own_aliases(stored, corpus.titles.find) if corpus else stored
        reply = sample.research[-1].content if sample.ending == "answered" else ""
        answer, correct = label(reply, question.answers)
        # Release 0.1 asked no judge about an answer that had a gold one's letters and digits, such as .5 for 5.
        was_asked = _letters(sample.final_answer or "") not in map(_letters, stored.answers)
        if correct is None or (answer and not correct and has_other_verdicts and was_asked):
            correct = sample.correct
        branch = sample.unexplored_branch if correct is False else None
        yield question, replace(sample, final_answer=answer, correct=correct, unexplored_branch=branch)


def _letters(answer: str) -> str:
    words = unicodedata.normalize("NFKD", answer).casefold().replace("&", " and ").split()
    bare = ("".join(filter(str.isalnum, word)) for word in words)
    return "".join(word for word in bare if word not in ("the", "a", "an"))
