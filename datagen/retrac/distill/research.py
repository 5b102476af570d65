"""`datagen research`: the same loop, for one question."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datagen.llm.identity import digest
from datagen.retrac.agent.journal import Journal, Round
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.distill.batch import Batch
from datagen.retrac.distill.flatten import sample_of
from datagen.retrac.distill.packed import Packed
from datagen.retrac.distill.plan import Plan
from datagen.retrac.distill.scratch import journal_place, replies_place
from datagen.retrac.distill.tally import Tally, display
from datagen.runtime.options import at_least, refuse_others
from datagen_formats.answers import answer_in
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.questions import Question
from datagen_formats.reader import Dataset
from datagen_formats.samples import Sample
from datagen_formats.state import State
from datagen_formats.storable import storable_text

log = logging.getLogger("datagen")


@dataclass(frozen=True)
class Research:
    answer: str | None
    """The last round's: its final answer or, if it was stopped before it gave one, its state's."""
    rounds: list[Sample]


def research(
    question: str,
    *,
    corpus: str | Path | Dataset | Corpus | None = None,
    teacher: str | None = None,
    rounds: int = 8,
    out: str | Path | None = None,
    on_round: Callable[[Sample], None] = lambda sample: None,
    **options: Any,
) -> Research:
    """Research one question. `on_round` gets each round as it ends.

    The model's replies are cached in `out`, by default `data/research`. With `out`, the journal is kept there too.
    """
    at_least(1, rounds=rounds)
    text = storable_text(question).strip()
    if not text:
        raise UsageError("the question is empty; write it in quotes after `datagen research`")
    plan = Plan.of(teacher, corpus, rounds, options)
    refuse_others(options)
    plan.check_call()
    plan = plan.cached_in(replies_place(out, "research"))
    if teacher is None:
        log.info("with no --teacher, a rule-based program answers; it can only guess at a question not from a template")
    asked = Question(id=digest(text)[:16], question=text)
    samples: list[Sample] = []

    def finish(round: Round) -> None:
        samples.append(sample_of(asked, round, plan.teacher_name))
        on_round(samples[-1])

    with journal_place(out, plan, [text]) as place:
        folder = plan.journal_in(place)
        tally = Tally()
        for round in Journal(folder, asked).rounds[:rounds]:
            tally.count(*round.replies)
            if round.closed:
                finish(round)
        if len(samples) < rounds:
            tally.rounds = len(samples)
            with plan.serving() as serving, display(tally, rounds, watch_yield=False):
                batch = Batch(plan=serving, journal=folder, questions=[Packed.of(asked)], proven=bool(samples))
                batch.run(tally, finish)
            if len(samples) < rounds:
                raise DatagenError(f"round {len(samples) + 1} is unfinished: {tally.failure}. The same command goes on")
    plan.finish(tally.replies, tally.paid_replies)
    last = samples[-1]
    return Research(last.final_answer or answer_in(State.parse(last.state or "").answer or ""), samples)
