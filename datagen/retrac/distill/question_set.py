"""Loads the questions that a run is to research, and checks that they belong to its corpus."""

import hashlib
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from datagen.hub.locate import input_name, locate
from datagen.retrac.corpus.backends import ResearchCorpus
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.sources.source import Terms
from datagen.retrac.grading.gold import with_own_aliases
from datagen.retrac.questions.exclusion import Exclusion
from datagen.retrac.questions.files import read_questions
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import MANIFEST, Input, Manifest
from datagen_formats.questions import Question
from datagen_formats.reader import Dataset

_DECODER = msgspec.msgpack.Decoder(Question)


class PackedQuestion(NamedTuple):
    """A question that waits for its turn. With its tree it takes 7 KB as objects, and under 1 KB compressed."""

    id: str
    data: bytes

    @staticmethod
    def of(question: Question) -> "PackedQuestion":
        return PackedQuestion(question.id, zlib.compress(msgspec.msgpack.encode(question), 1))

    def unpack(self) -> Question:
        return _DECODER.decode(zlib.decompress(self.data))


@dataclass(frozen=True)
class QuestionSet:
    chosen: list[PackedQuestion]
    available: int | None = None
    """How many the source holds; None for questions that are made as needed."""
    input: Input | None = None
    manifest: Manifest | None = None
    """How they were made, if datagen made them."""
    excluded: int = 0
    """How many were passed over because they overlap a benchmark. They are not among those `available`."""

    @property
    def terms(self) -> Terms | None:
        """The questions' licence and credits. None if the run makes the questions, which then have the corpus's."""
        if self.manifest:
            return Terms(self.manifest.recipe.license, self.manifest.recipe.credits)
        if self.input:
            return Terms(credits=(f"The questions are from {self.input.name}, whose licence is not on record here.",))
        return None


def load_questions(
    source: str | Path | Dataset,
    limit: int | None,
    split: str | None = None,
    *,
    answer_column: str | None = None,
    articles: Corpus | None = None,
    exclusion: Exclusion | None = None,
) -> QuestionSet:
    """The first `limit` questions that the `exclusion` lets through.

    The hash covers all the questions, so a pilot and the full run have the same input.
    """
    path = locate(source)
    chosen: list[PackedQuestion] = []
    available, excluded, content = 0, 0, hashlib.sha256()
    for question in read_questions(path, answer_column=answer_column, warn=True):
        if split in (None, question.split):
            content.update(msgspec.json.encode((question.id, question.question, question.answers, question.root)))
            if exclusion and exclusion(question):
                excluded += 1
                continue
            available += 1
            if limit is None or len(chosen) < limit:
                checked = with_own_aliases(question, articles.titles.find) if articles else question
                chosen.append(PackedQuestion.of(checked))
    if excluded and not chosen:
        raise DatagenError(f"every question of {path} overlaps a benchmark of --exclude; give other questions")
    if not chosen:
        raise DatagenError(f"{path} has no {split + ' ' if split else ''}questions; give a set that has some")
    manifest = Dataset.open(path).manifest if (path / MANIFEST).is_file() else None
    return QuestionSet(chosen, available, Input(input_name(path), content.hexdigest()), manifest, excluded)


def require_answers(questions: QuestionSet) -> list[Question]:
    """Return the chosen questions, which must all have a gold answer."""
    chosen = [packed.unpack() for packed in questions.chosen]
    if unanswered := next((question for question in chosen if not question.answers), None):
        raise DatagenError(f"question {unanswered.id} has no answer to score against; add one, or remove the question")
    return chosen


def check_corpus(questions: QuestionSet, corpus: ResearchCorpus) -> None:
    """Stop or warn if the questions are about another corpus, as when `--corpus` was forgotten."""
    # A folder that was made from a user's table has no corpus among its inputs.
    made = questions.manifest.recipe if questions.manifest else None
    sources = made.inputs if made and made.kind != "table" else ()
    if any(source.sha256 == corpus.as_input.sha256 for source in sources) or questions.input is None:
        return
    if sources and corpus.is_default:
        raise UsageError(
            f"{questions.input.name} was not made from the default corpus but from one named {sources[0].name}; "
            "give it as --corpus"
        )
    if sources and corpus.articles:
        log.warning("warning: %s was made from another corpus, so some answers may not be found", questions.input.name)
    elif corpus.is_default:
        log.warning("warning: with no --corpus, the tools search the fictional encyclopedia")
