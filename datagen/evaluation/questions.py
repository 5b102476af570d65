"""How well a teacher or a student answers a question set: round after round, and by votes among independent runs."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from datagen.retrac.agent.journal import Journal
from datagen.retrac.agent.options import JudgeOptions
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.distill.asking import check_corpus, load_questions
from datagen.retrac.distill.campaign import Campaign, research_then_judge
from datagen.retrac.distill.flatten import sample_of
from datagen.retrac.distill.judge import Judge
from datagen.retrac.distill.packed import Packed
from datagen.retrac.distill.plan import Plan
from datagen.retrac.distill.scratch import journal_place, replies_place
from datagen.retrac.grading.normalise import Tokens, normalise
from datagen.runtime.options import at_least, refuse_others
from datagen_formats.errors import DatagenError
from datagen_formats.reader import Dataset
from datagen_formats.samples import Sample
from datagen_formats.state import tagged

# A run that states no confidence weighs as much as one that cannot decide.
_UNSTATED_CONFIDENCE = 50.0


class Score(Struct, frozen=True):
    """Tokens and calls are means for a question, over the n rounds or runs."""

    accuracy: float
    tokens: float
    calls: float


class ResearchReport(Struct, frozen=True):
    model: str
    questions: int
    scores: dict[str, Score]
    """By names such as `RT@4` and `MV@8`."""

    def lines(self) -> Iterator[str]:
        asked = f"{self.questions:,} question{'s' * (self.questions != 1)}"
        yield f"{self.model} on {asked}; tokens and calls are for one question"
        for family in (_BY_ROUND, _BY_RUN):
            if count := sum(name.startswith(f"{next(iter(family))}@") for name in self.scores):
                yield f"{'n':>3}" + "".join(f"{name + '@n':>8}" for name in family) + f"{'tokens':>12}{'calls':>8}"
            for n in range(1, count + 1):
                scores = [self.scores[f"{name}@{n}"] for name in family]
                shares = "".join(f"{score.accuracy:>8.1%}" for score in scores)
                yield f"{n:>3}{shares}{scores[0].tokens:>12,.0f}{scores[0].calls:>8.1f}"


class _Attempt(Struct, frozen=True):
    answer: Tokens | None
    correct: bool
    confidence: float
    tokens: int
    calls: int


def evaluate_questions(
    questions: str | Path | Dataset,
    *,
    model: str | None = None,
    corpus: str | Path | Dataset | Corpus | None = None,
    answer_column: str | None = None,
    rounds: int = 8,
    runs: int | None = None,
    split: str | None = None,
    limit: int | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    **options: Any,
) -> ResearchReport:
    """Score `rounds` Re-TRAC rounds, and `runs` independent one-round runs (by default as many), on each question.

    With no `model`, the rule-based program answers. Replies are cached in `out`, by default `data/eval`.
    """
    runs = rounds if runs is None else runs
    at_least(0, rounds=rounds, runs=runs)
    at_least(1, rounds=max(rounds, runs), limit=limit, workers=workers)
    judging = JudgeOptions.pop(options)
    plan = Plan.of(model, corpus, rounds, options)
    refuse_others(options)
    plan.check_call(judging, ray)
    asked = load_questions(questions, limit, split, answer_column=answer_column, wiki=plan.wiki)
    check_corpus(asked, plan.wiki, corpus is not None)
    chosen = [packed.unpack() for packed in asked.chosen]
    if unanswered := next((question for question in chosen if not question.answers), None):
        raise DatagenError(f"question {unanswered.id} has no answer to score against; add one, or remove the question")
    copies = [
        Packed.of(msgspec.structs.replace(each, id=f"{each.id}#{run}", tree=None))
        for each in chosen
        for run in range(runs)
    ]
    cached = replies_place(out, "eval")
    plan = plan.cached_in(cached)
    voting = replace(plan, rounds=1, independent=True)
    scores: dict[str, Score] = {}
    with journal_place(out, plan, [question.question for question in chosen]) as place:
        recursive = Campaign(
            plan=plan, journal=plan.journal_in(place), questions=asked.chosen, workers=workers, ray=ray
        )
        independent = Campaign(
            plan=voting, journal=voting.journal_in(place), questions=copies, workers=workers, ray=ray
        )
        with research_then_judge([recursive, independent], judging, cached) as judge:
            for campaign, family, count in ((recursive, _BY_ROUND, rounds), (independent, _BY_RUN, runs)):
                if shortfall := campaign.shortfall():
                    raise DatagenError(shortfall)
                scores |= _scores(list(_attempts(campaign, judge)), family, count)
    return ResearchReport(plan.teacher_name, len(asked.chosen), scores)


def _attempts(campaign: Campaign, judge: Judge) -> Iterator[_Attempt]:
    pairs = (
        (question, sample_of(question, round))
        for question in map(Packed.unpack, campaign.questions)
        for round in Journal(campaign.journal, question).finished[: campaign.plan.rounds]
    )
    for _, sample in judge.label(pairs):
        tokens = (sample.prompt_tokens or 0) + (sample.completion_tokens or 0)
        answer = normalise(sample.final_answer) if sample.final_answer else None
        yield _Attempt(answer, bool(sample.correct), _confidence(sample), tokens, sample.calls)


def _confidence(sample: Sample) -> float:
    stated = re.search(r"\d+(\.\d+)?", tagged(sample.research[-1].content, "confidence") or "")
    if stated is None:
        return _UNSTATED_CONFIDENCE
    value = float(stated[0])
    return value * 100 if stated[1] and value <= 1 else min(value, 100)


_Metric = Callable[[Sequence[_Attempt]], bool]


def _scores(attempts: list[_Attempt], family: dict[str, _Metric], count: int) -> dict[str, Score]:
    """`attempts` holds `count` for the first question, then as many for the next."""
    scores = {}
    for n in range(1, count + 1):
        firsts = [attempts[start : start + n] for start in range(0, len(attempts), count)]
        tokens = sum(attempt.tokens for first in firsts for attempt in first) / len(firsts)
        calls = sum(attempt.calls for first in firsts for attempt in first) / len(firsts)
        for name, metric in family.items():
            scores[f"{name}@{n}"] = Score(sum(map(metric, firsts)) / len(firsts), tokens, calls)
    return scores


def _any_is_right(attempts: Sequence[_Attempt]) -> bool:
    return any(attempt.correct for attempt in attempts)


def _vote(attempts: Sequence[_Attempt], weight: Callable[[_Attempt], float]) -> bool:
    """Votes are pooled by normalised answer, never by the gold answer. A tie goes to the earlier run."""
    ballots: dict[Tokens, list[_Attempt]] = defaultdict(list)
    for attempt in attempts:
        if attempt.answer:
            ballots[attempt.answer].append(attempt)
    winners = max(ballots.values(), key=lambda same: sum(map(weight, same)), default=None)
    return winners is not None and winners[0].correct


def _surest_is_right(attempts: Sequence[_Attempt]) -> bool:
    return max(attempts, key=lambda attempt: attempt.confidence if attempt.answer else -1).correct


_BY_ROUND: dict[str, _Metric] = {"RT": lambda attempts: attempts[-1].correct, "AP": _any_is_right}
_BY_RUN: dict[str, _Metric] = {
    "Pass": _any_is_right,
    "MV": lambda attempts: _vote(attempts, lambda attempt: 1),
    "WV": lambda attempts: _vote(attempts, lambda attempt: attempt.confidence),
    "Best": _surest_is_right,
}
