"""From a campaign's journals to the shards of its dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from datagen.llm.replies import Usage
from datagen.retrac.agent.journal import Journal, journal_path
from datagen.retrac.distill.campaign import Campaign
from datagen.retrac.distill.flatten import sample_of, with_checks
from datagen.retrac.distill.judge import Judge, Pair
from datagen.retrac.distill.packed import Packed
from datagen.retrac.distill.store import Facts, joined, store
from datagen.runtime.terminal import progress
from datagen.runtime.workers import start_processes
from datagen_filters.runner import Rule
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import Part
from datagen_formats.samples import Sample
from datagen_formats.shards import SHARD_BYTES, Layout
from datagen_formats.state import StateKind


def harvest(
    campaign: Campaign, layout: Layout, judge: Judge, rules: Sequence[Rule[Sample]], in_order: bool
) -> tuple[Part, Facts]:
    """The samples of every finished question. `in_order` is for rules that remember, or that cannot be sent away."""

    def journal_bytes(packed: Packed) -> int:
        path = journal_path(campaign.journal, packed.unpack())
        return path.stat().st_size if path.exists() else 0

    def written() -> Iterator[tuple[Part, Facts]]:
        alone = in_order or judge.chats is not None
        with start_processes(campaign.workers, 1 if alone else len(units)) as pool:
            for part, facts in (map if alone else pool.map)(write, enumerate(units)):
                advance(facts.questions)
                yield part, facts

    plan, may_lack = campaign.plan, campaign.shortfall() is not None
    write = _Write(layout, campaign.journal, plan.rounds, plan.teacher_name, plan.loop.state, judge, rules, may_lack)
    units = list(chunks_by_weight(campaign.questions, journal_bytes, SHARD_BYTES))
    with progress("Writing samples", campaign.tally.questions) as advance:
        return joined(written())


@dataclass(frozen=True)
class _Write:
    """Writes one shard of each config and split."""

    layout: Layout
    journal: Path
    rounds: int
    teacher: str
    state: StateKind
    judge: Judge
    rules: Sequence[Rule[Sample]]
    may_lack_rounds: bool

    def __call__(self, unit: tuple[int, list[Packed]]) -> tuple[Part, Facts]:
        (number, questions), spent = unit, list[Usage]()
        part, facts = store(self.layout, self.judge.label(self._samples(questions, spent)), self.rules, number)
        facts.usage = sum(spent, Usage())
        return part, facts

    def _samples(self, questions: list[Packed], spent: list[Usage]) -> Iterator[Pair]:
        """Each round's tokens are added to `spent`."""
        for question in map(Packed.unpack, questions):
            journal = Journal(self.journal, question)
            rounds = journal.finished[: self.rounds]
            if len(rounds) == self.rounds:
                spent += (round.usage for round in rounds)
                samples = (sample_of(question, round, self.teacher) for round in rounds)
                yield from ((question, sample) for sample in with_checks(samples, self.state))
            elif not self.may_lack_rounds:
                raise DatagenError(f"{journal.path} lacks rounds; see that all nodes share the folder, and run again")
