"""Writes samples, their questions and the dropped samples to the shards of a dataset folder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from datagen.llm.replies import Usage
from datagen.retrac.agent.flatten import sample_of, with_checks
from datagen.retrac.agent.journal import Journal, journal_path
from datagen.retrac.distill.judge import Judge, QuestionAndSample
from datagen.retrac.distill.question_set import PackedQuestion
from datagen.retrac.distill.report import SampleReport
from datagen.retrac.distill.runner import RolloutRunner
from datagen.runtime.terminal import progress
from datagen.runtime.workers import start_processes
from datagen_filters.runner import FilterRunner, Reason, Rule
from datagen_formats import questions, samples
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import Counts, Part, Recipe
from datagen_formats.questions import QUESTIONS
from datagen_formats.samples import SAMPLES, Sample
from datagen_formats.schemas import REJECTED, with_reason
from datagen_formats.shards import SHARD_BYTES, Layout, PartWriter
from datagen_formats.state import StateKind

PART = "all"


def layout_of(out: Path, source: Recipe | None = None) -> Layout:
    schemas = {SAMPLES: samples.SCHEMA, QUESTIONS: questions.SCHEMA, REJECTED: with_reason(samples.SCHEMA)}
    return Layout(out, schemas, source=source)


def write_shards(
    layout: Layout, pairs: Iterable[QuestionAndSample], rules: Sequence[Rule[Sample]], number: int | None = None
) -> tuple[Part, SampleReport]:
    """Filter the samples and write them. With a `number`, each config and split gets one shard of that number."""
    filters, report, written = FilterRunner(rules), SampleReport(), set()
    with PartWriter(layout, PART, number) as part:
        for question, sample in pairs:
            if (key := (question.id, question.split)) not in written:
                written.add(key)
                part.add(QUESTIONS, question.split, question.to_row())
            report.count(sample, filters.store(sample, sample.to_row(), part, SAMPLES, question.split))
        report.questions = len(written)
        return part.close(filters.counts), report


def write_samples(
    runner: RolloutRunner, layout: Layout, judge: Judge, late_filters: Sequence[Rule[Sample]]
) -> tuple[Part, SampleReport]:
    """Write the samples of every question that the runner has finished, on several cores where that is possible."""

    def journal_bytes(packed: PackedQuestion) -> int:
        path = journal_path(runner.journal, packed.unpack())
        return path.stat().st_size if path.exists() else 0

    config, verdicts = runner.config, runner.stats.verdicts
    finished = [packed for packed in runner.questions if packed.id in verdicts]
    write = _ShardWriter(layout, runner.journal, config.teacher_name, config.loop.state, judge, late_filters)
    units = [
        (number, [(packed, verdicts[packed.id]) for packed in unit])
        for number, unit in enumerate(chunks_by_weight(finished, journal_bytes, SHARD_BYTES))
    ]
    # The judge's client cannot be sent to another process, and the search for duplicates must see every sample.
    alone = bool(late_filters or judge.chats)
    whole, report = Part(PART, (), Counts()), SampleReport()
    with (
        start_processes(config.workers, 1 if alone else len(units)) as pool,
        progress("Writing samples", len(finished)) as advance,
    ):
        for part, more in (map if alone else pool.map)(write, units):
            whole = Part(PART, whole.shards + part.shards, whole.counts + part.counts)
            report.add(more)
            advance(more.questions)
    return whole, report


_FilteredQuestion = tuple[PackedQuestion, list[Reason | None]]
"""A question, and what the early filters said of each of its rounds."""


@dataclass(frozen=True)
class _ShardWriter:
    """Reads the journals of some questions, and writes one shard in each config and split."""

    layout: Layout
    journal: Path
    teacher: str
    state: StateKind
    judge: Judge
    late_filters: Sequence[Rule[Sample]]

    def __call__(self, unit: tuple[int, list[_FilteredQuestion]]) -> tuple[Part, SampleReport]:
        (number, filtered), spent = unit, list[Usage]()
        verdicts = {packed.id: reasons for packed, reasons in filtered}
        rules = [lambda sample: verdicts[sample.question_id][sample.round - 1], *self.late_filters]
        part, report = write_shards(self.layout, self.judge.label(self._samples(filtered, spent)), rules, number)
        report.usage = sum(spent, Usage())
        return part, report

    def _samples(self, filtered: list[_FilteredQuestion], spent: list[Usage]) -> Iterator[QuestionAndSample]:
        """The questions' samples in order. Each round's tokens are added to `spent`."""
        for packed, reasons in filtered:
            question = packed.unpack()
            journal = Journal(self.journal, question)
            if len(rounds := journal.finished[: len(reasons)]) < len(reasons):
                raise DatagenError(f"{journal.path} lacks rounds; see that all nodes share the folder, and run again")
            spent += (round.usage for round in rounds)
            made = (sample_of(question, round, self.teacher) for round in rounds)
            yield from ((question, sample) for sample in with_checks(made, self.state))
