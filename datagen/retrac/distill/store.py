"""Filters samples into a dataset folder, and reports on them by round."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from datagen.llm.replies import Usage
from datagen.retrac.distill.judge import Pair
from datagen_cards.plots import short
from datagen_filters.runner import Funnel, Rule
from datagen_formats import questions, samples
from datagen_formats.manifest import Counts, Part, Recipe
from datagen_formats.questions import QUESTIONS
from datagen_formats.samples import SAMPLES, Sample
from datagen_formats.schemas import REJECTED, with_reason
from datagen_formats.shards import Layout, PartWriter

PART = "all"


class RoundFacts(Struct):
    round: int
    samples: int = 0
    kept: int = 0
    dropped: dict[str, int] = {}
    labelled: int = 0
    correct: int = 0

    def __add__(self, other: "RoundFacts") -> "RoundFacts":
        return RoundFacts(
            self.round,
            self.samples + other.samples,
            self.kept + other.kept,
            _summed(self.dropped, other.dropped),
            self.labelled + other.labelled,
            self.correct + other.correct,
        )


class Projection(Struct, frozen=True):
    """What a number of questions would take, at this run's rates."""

    questions: int
    kept: int
    usage: Usage
    cost: float | None


class Facts(Struct):
    """What a manifest says of its samples, kept and dropped alike."""

    teacher: str | None = None
    questions: int = 0
    unfinished: int = 0
    rounds: list[RoundFacts] = []
    endings: dict[str, int] = {}
    checks: dict[str, int] = {}
    usage: Usage = msgspec.field(default_factory=Usage)
    judge_usage: Usage = msgspec.field(default_factory=Usage)
    cost: float | None = None
    projection: Projection | None = None


def layout_of(out: Path, source: Recipe | None = None) -> Layout:
    schemas = {SAMPLES: samples.SCHEMA, QUESTIONS: questions.SCHEMA, REJECTED: with_reason(samples.SCHEMA)}
    return Layout(out, schemas, source=source)


def store(
    layout: Layout, pairs: Iterable[Pair], rules: Sequence[Rule[Sample]], number: int | None = None
) -> tuple[Part, Facts]:
    funnel, stored = Funnel(rules), set()
    rounds: dict[int, RoundFacts] = {}
    endings: Counter[str] = Counter()
    checks: Counter[str] = Counter()
    teacher = None
    with PartWriter(layout, PART, number) as part:
        for question, sample in pairs:
            if (key := (question.id, question.split)) not in stored:
                stored.add(key)
                part.add(QUESTIONS, question.split, question.to_row())
            reason = funnel.store(sample, sample.to_row(), part, SAMPLES, question.split)
            _count(rounds.setdefault(sample.round, RoundFacts(sample.round)), sample, reason)
            endings[sample.ending] += 1
            checks.update(_checks(sample))
            teacher = sample.teacher
        by_round = [rounds[number] for number in sorted(rounds)]
        facts = Facts(teacher, len(stored), rounds=by_round, endings=dict(endings), checks=dict(checks))
        return part.close(funnel.counts), facts


def joined(pieces: Iterable[tuple[Part, Facts]]) -> tuple[Part, Facts]:
    """What `store` gave for consecutive runs of questions, as if it had been given them all."""
    whole, facts = Part(PART, (), Counts()), Facts()
    for part, more in pieces:
        whole = Part(PART, whole.shards + part.shards, whole.counts + part.counts)
        facts = Facts(
            teacher=facts.teacher or more.teacher,
            questions=facts.questions + more.questions,
            rounds=[*map(RoundFacts.__add__, facts.rounds, more.rounds)] or facts.rounds or more.rounds,
            endings=_summed(facts.endings, more.endings),
            checks=_summed(facts.checks, more.checks),
            usage=facts.usage + more.usage,
        )
    return whole, facts


def _summed(counts: dict[str, int], more: dict[str, int]) -> dict[str, int]:
    return {name: counts.get(name, 0) + more.get(name, 0) for name in counts | more}


def report(manifest_facts: Mapping[str, Any]) -> Iterator[str]:
    """The lines that close a run."""
    facts = msgspec.convert(manifest_facts, Facts)
    reasons = sorted({reason for round in facts.rounds for reason in round.dropped})
    table = [["round", "samples", "kept", "yield", *reasons, "accuracy"]]
    for round in facts.rounds:
        dropped = (f"{round.dropped.get(reason, 0):,}" for reason in reasons)
        kept, accuracy = _share(round.kept, round.samples), _share(round.correct, round.labelled)
        table.append([str(round.round), f"{round.samples:,}", f"{round.kept:,}", kept, *dropped, accuracy])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    yield from ("  ".join(map(str.rjust, row, widths)) for row in table)
    checks = Counter(facts.checks)
    if others := [f"{count:,} {ending}" for ending, count in facts.endings.items() if ending != "answered"]:
        yield f"rounds that ended without an answer: {', '.join(others)}"
    if states := checks["states"]:
        complete, grounded = _share(checks["complete"], states), _share(checks["grounded"], states)
        yield f"states: {complete} have every section, {grounded} cite only URLs that were seen"
        yield f"calls: {_share(checks['repeated_calls'], checks['calls'])} repeat an earlier round's"
    if judged := checks["failed_and_judged"]:
        yield f"failed rounds that left a planned branch unexplored: {checks['unexplored']:,} of {judged:,}"
    if facts.unfinished:
        yield f"left out as unfinished: {facts.unfinished:,} questions"
    if facts.usage.total:
        yield f"spent on {facts.questions:,} questions: {_spending(facts.usage, facts.cost)}"
    if facts.judge_usage.total:
        yield f"spent on the judge: {_spending(facts.judge_usage, None)}"
    if ahead := facts.projection:
        yield f"projected for {ahead.questions:,} questions: {_spending(ahead.usage, ahead.cost)}; {ahead.kept:,} kept"


def _count(round: RoundFacts, sample: Sample, reason: str | None) -> None:
    round.samples += 1
    round.kept += reason is None
    round.labelled += sample.correct is not None
    round.correct += bool(sample.correct)
    if reason:
        round.dropped[reason] = round.dropped.get(reason, 0) + 1


def _checks(sample: Sample) -> dict[str, int]:
    counts = {
        "states": sample.state is not None,
        "complete": sample.state_complete,
        "grounded": sample.state_grounded,
        "calls": sample.calls,
        "repeated_calls": sample.repeated_calls,
        "failed_and_judged": sample.unexplored_branch is not None,
        "unexplored": sample.unexplored_branch,
    }
    return {name: int(count or 0) for name, count in counts.items()}


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"


def _spending(usage: Usage, cost: float | None) -> str:
    cached = f" ({_share(usage.cached_tokens, usage.prompt_tokens)} cached)" if usage.cached_tokens else ""
    text = f"{short(usage.prompt_tokens)} tokens in{cached}, {short(usage.completion_tokens)} out"
    return text if cost is None else f"{text}, costing {cost:,.2f}"
