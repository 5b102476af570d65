"""How well a teacher or a student answers a question set: round after round, and by votes among independent runs."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from datagen.evaluation.pass_rates import PassRateWriter, RunOutcome
from datagen.retrac.agent.flatten import sample_of, scored_by_state
from datagen.retrac.agent.journal import Journal
from datagen.retrac.distill.config import ResearchConfig
from datagen.retrac.distill.judge import Judge
from datagen.retrac.distill.question_set import PackedQuestion, check_corpus, load_questions, require_answers
from datagen.retrac.distill.runner import RolloutRunner, journal_folder, research_then_judge
from datagen.retrac.grading.normalise import Tokens, normalise
from datagen.retrac.grading.overlap import exact_match, token_f1
from datagen.runtime.options import at_least
from datagen_formats.chunking import chunks
from datagen_formats.errors import DatagenError
from datagen_formats.samples import Sample
from datagen_formats.state import tagged

# A run that states no confidence weighs as much as one that cannot decide.
_UNSTATED_CONFIDENCE = 50.0


class MetricScore(Struct, frozen=True):
    """`accuracy` is the mean score. Tokens and calls are means for a question, over the n rounds or runs."""

    accuracy: float
    tokens: float
    calls: float


class ResearchReport(Struct, frozen=True):
    model: str
    questions: int
    scores: dict[str, MetricScore]
    """By names such as `RT@4` and `MV@8`."""
    outputs: str
    """The folder of the dataset that holds each question's pass rate."""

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
        yield f"each question's pass rate: datagen show {self.outputs}"

    def figures(self) -> dict[str, str]:
        """The figures that are printed beside those of other models, by name."""
        return {"questions": f"{self.questions:,}"} | {
            name: f"{each.accuracy:.1%}" for name, each in self.scores.items()
        }


class _ScoredAnswer(Struct, frozen=True):
    answer: Tokens | None
    correct: bool
    confidence: float
    tokens: int
    calls: int
    exact_match: bool
    f1: float
    text: str | None


def evaluate_questions(questions: Path, split: str | None, arguments: Mapping[str, Any]) -> ResearchReport:
    """Score `rounds` Re-TRAC rounds, and `runs` independent one-round runs (by default as many), on each question.

    `arguments` are those of `evaluate`, with the model to score as `teacher`.
    """
    rounds, limit, out = arguments["rounds"], arguments["limit"], arguments["out"]
    runs = rounds if arguments["runs"] is None else arguments["runs"]
    at_least(0, rounds=rounds, runs=runs)
    at_least(1, rounds=max(rounds, runs), workers=arguments["workers"])
    replies = Path(out or "data/eval").expanduser()
    config = ResearchConfig.take(arguments).cached_in(replies)
    articles = config.corpus.articles
    asked = load_questions(questions, limit, split, answer_column=arguments["answer_column"], articles=articles)
    check_corpus(asked, config.corpus)
    chosen = require_answers(asked)
    settled = {"questions": questions, "runs": runs, "split": split or ("all" if questions.is_dir() else None)}
    pass_rates = PassRateWriter(config, asked, {**arguments, **settled})
    copies = [
        PackedQuestion.of(msgspec.structs.replace(each, id=f"{each.id}#{run}"))
        for each in chosen
        for run in range(runs)
    ]
    scores: dict[str, MetricScore] = {}
    with journal_folder(out, config, [question.question for question in chosen]) as folder:
        recursive = RolloutRunner(config, folder, asked.chosen)
        independent = RolloutRunner(replace(config, rounds=1, independent=True), folder, copies)
        with research_then_judge([recursive, independent], replies) as judge:
            for runner, family, count in ((recursive, _BY_ROUND, rounds), (independent, _BY_RUN, runs)):
                if shortfall := runner.shortfall():
                    raise DatagenError(shortfall)
                attempts = list(_attempts(runner, judge))
                scores |= _scores(attempts, family, count)
                # Later rounds build on the first, so without independent runs the first round is the only run.
                if count:
                    fresh = attempts if runner is independent else attempts[::count]
    outcomes = (RunOutcome(attempt.text, attempt.correct, attempt.calls) for attempt in fresh)
    pass_rates.write(zip(chosen, chunks(outcomes, runs or 1), strict=True))
    return ResearchReport(config.teacher_name, len(asked.chosen), scores, str(pass_rates.folder))


def _attempts(runner: RolloutRunner, judge: Judge) -> Iterator[_ScoredAnswer]:
    """The answer of each round of each question, in order."""
    pairs = (
        (question, scored_by_state(question, sample_of(question, round)))
        for question in map(PackedQuestion.unpack, runner.questions)
        for round in Journal(runner.journal, question).finished[: runner.config.rounds]
    )
    for question, sample in judge.label(pairs):
        tokens = (sample.prompt_tokens or 0) + (sample.completion_tokens or 0)
        answer = normalise(sample.final_answer) if sample.final_answer else None
        overlap = exact_match(sample.final_answer, question.answers), token_f1(sample.final_answer, question.answers)
        yield _ScoredAnswer(
            answer, bool(sample.correct), _confidence(sample), tokens, sample.calls, *overlap, sample.final_answer
        )


def _confidence(sample: Sample) -> float:
    stated = re.search(r"\d+(\.\d+)?", tagged(sample.research[-1].content, "confidence") or "")
    if stated is None:
        return _UNSTATED_CONFIDENCE
    value = float(stated[0])
    return value * 100 if stated[1] and value <= 1 else min(value, 100)


_Metric = Callable[[Sequence[_ScoredAnswer]], float]


def _scores(attempts: list[_ScoredAnswer], family: dict[str, _Metric], count: int) -> dict[str, MetricScore]:
    """`attempts` holds `count` for the first question, then as many for the next."""
    scores = {}
    for n in range(1, count + 1):
        firsts = [attempts[start : start + n] for start in range(0, len(attempts), count)]
        tokens = sum(attempt.tokens for first in firsts for attempt in first) / len(firsts)
        calls = sum(attempt.calls for first in firsts for attempt in first) / len(firsts)
        for name, metric in family.items():
            scores[f"{name}@{n}"] = MetricScore(sum(map(metric, firsts)) / len(firsts), tokens, calls)
    return scores


def _any_is_right(attempts: Sequence[_ScoredAnswer]) -> bool:
    return any(attempt.correct for attempt in attempts)


def _vote(attempts: Sequence[_ScoredAnswer], weight: Callable[[_ScoredAnswer], float]) -> bool:
    """Votes are pooled by normalised answer, never by the gold answer. A tie goes to the earlier run."""
    ballots: dict[Tokens, list[_ScoredAnswer]] = defaultdict(list)
    for attempt in attempts:
        if attempt.answer:
            ballots[attempt.answer].append(attempt)
    winners = max(ballots.values(), key=lambda same: sum(map(weight, same)), default=None)
    return winners is not None and winners[0].correct


def _surest_is_right(attempts: Sequence[_ScoredAnswer]) -> bool:
    return max(attempts, key=lambda attempt: attempt.confidence if attempt.answer else -1).correct


_BY_ROUND: dict[str, _Metric] = {
    "RT": lambda attempts: attempts[-1].correct,
    "AP": _any_is_right,
    "EM": lambda attempts: attempts[-1].exact_match,
    "F1": lambda attempts: attempts[-1].f1,
}
_BY_RUN: dict[str, _Metric] = {
    "Pass": _any_is_right,
    "MV": lambda attempts: _vote(attempts, lambda attempt: 1),
    "WV": lambda attempts: _vote(attempts, lambda attempt: attempt.confidence),
    "Best": _surest_is_right,
}
