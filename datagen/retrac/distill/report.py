"""What a manifest records about a dataset of samples, and the table and lines that show it at the end of a run."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from datagen.llm.replies import Usage
from datagen_cards.plots import short
from datagen_formats.samples import Sample


class RoundReport(Struct):
    round: int
    samples: int = 0
    kept: int = 0
    dropped: dict[str, int] = {}
    labelled: int = 0
    correct: int = 0


class Projection(Struct, frozen=True):
    """What a number of questions would take, at this run's rates."""

    questions: int
    kept: int
    usage: Usage
    cost: float | None


class SampleReport(Struct):
    """What a manifest says of its samples, kept and dropped alike."""

    teacher: str | None = None
    questions: int = 0
    unfinished: int = 0
    excluded: int = 0
    """The questions that were left out because they overlap a benchmark."""
    rounds: list[RoundReport] = []
    endings: dict[str, int] = {}
    checks: dict[str, int] = {}
    usage: Usage = msgspec.field(default_factory=Usage)
    judge_usage: Usage = msgspec.field(default_factory=Usage)
    cost: float | None = None
    projection: Projection | None = None

    def count(self, sample: Sample, reason: str | None) -> None:
        """Add a sample, with the reason for which it was dropped, if it was."""
        round = self._round(sample.round)
        round.samples += 1
        round.kept += reason is None
        round.labelled += sample.correct is not None or (sample.is_open and sample.answer is not None)
        round.correct += bool(sample.correct)
        _add_counts(round.dropped, {reason: 1} if reason else {})
        _add_counts(self.endings, {sample.ending: 1})
        _add_counts(self.checks, _checks(sample))
        self.teacher = sample.teacher

    def add(self, other: "SampleReport") -> None:
        """Add the report on another part of the same run."""
        self.teacher = self.teacher or other.teacher
        self.questions += other.questions
        self.usage += other.usage
        _add_counts(self.endings, other.endings)
        _add_counts(self.checks, other.checks)
        for more in other.rounds:
            round = self._round(more.round)
            round.samples += more.samples
            round.kept += more.kept
            round.labelled += more.labelled
            round.correct += more.correct
            _add_counts(round.dropped, more.dropped)

    def _round(self, number: int) -> RoundReport:
        place = bisect_left(self.rounds, number, key=lambda round: round.round)
        if place == len(self.rounds) or self.rounds[place].round != number:
            self.rounds.insert(place, RoundReport(number))
        return self.rounds[place]


def _add_counts(counts: dict[str, int], more: Mapping[str, int]) -> None:
    for name, count in more.items():
        counts[name] = counts.get(name, 0) + count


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


def report_lines(manifest_facts: Mapping[str, Any]) -> Iterator[str]:
    """The lines that close a run."""
    facts = msgspec.convert(manifest_facts, SampleReport)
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


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"


def _spending(usage: Usage, cost: float | None) -> str:
    cached = f" ({_share(usage.cached_tokens, usage.prompt_tokens)} cached)" if usage.cached_tokens else ""
    text = f"{short(usage.prompt_tokens)} tokens in{cached}, {short(usage.completion_tokens)} out"
    return text if cost is None else f"{text}, costing {cost:,.2f}"
