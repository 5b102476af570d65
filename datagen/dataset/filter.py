"""`datagen filter`: other filters on a finished run, or on trajectories from elsewhere, with no teacher."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from datagen.hub.locate import input_name, locate
from datagen.llm.cache import with_generation
from datagen.llm.options import ServerOptions
from datagen.retrac.agent.agent import PROMPTS
from datagen.retrac.agent.options import FilterOptions, JudgeOptions
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.distill.filters import FilterSource, SampleFilters
from datagen.retrac.distill.import_trajectories import read_trajectories
from datagen.retrac.distill.judge import QuestionAndSample, judge_settings, open_judge, regraded
from datagen.retrac.distill.question_set import PackedQuestion
from datagen.retrac.distill.write_samples import PART, layout_of, write_shards
from datagen.retrac.questions.exclusion import Benchmarks, Exclusion, locate_benchmarks, read_exclusion
from datagen.runtime.options import arguments_for, refuse_unused
from datagen.runtime.terminal import log, progress
from datagen_cards.card import write_card
from datagen_cards.edits import fingerprint
from datagen_cards.provenance import commands_into, made_after
from datagen_formats.errors import UsageError
from datagen_formats.manifest import Counts, Input, Recipe, sha256_of
from datagen_formats.questions import QUESTIONS, Question
from datagen_formats.reader import Dataset
from datagen_formats.samples import SAMPLES, Sample
from datagen_formats.schemas import REJECTED
from datagen_formats.state import SECTIONS, StateKind
from datagen_formats.writer import DatasetWriter


def filter_samples(
    path: str | Path | Dataset,
    *,
    out: str | Path | None = None,
    state: StateKind = "full",
    answer_column: str | None = None,
    corpus: str | Path | Dataset | None = None,
    prompts: str | Path | None = None,
    overwrite: bool = False,
    license: str | None = None,
    filters: Sequence[FilterSource] | None = None,
    exclude: Benchmarks = (),
    min_turns: int = FilterOptions.min_turns,
    correct_only: bool = FilterOptions.correct_only,
    sound_state: bool = FilterOptions.sound_state,
    grounded_only: bool = FilterOptions.grounded_only,
    keep_open: bool = FilterOptions.keep_open,
    tokenizer: str | Path | None = FilterOptions.tokenizer,
    max_sample_tokens: int | None = FilterOptions.max_sample_tokens,
    drop_duplicates: bool = FilterOptions.drop_duplicates,
    judge: str | None = JudgeOptions.judge,
    judge_url: str | None = JudgeOptions.judge_url,
    judge_branches: bool = JudgeOptions.judge_branches,
    base_url: Sequence[str] = ServerOptions.base_url,
    vllm_args: str | None = ServerOptions.vllm_args,
    concurrency: int = ServerOptions.concurrency,
    temperature: float | None = ServerOptions.temperature,
    top_p: float | None = ServerOptions.top_p,
    max_tokens: int = ServerOptions.max_tokens,
    extra_body: str | Mapping[str, Any] | None = ServerOptions.extra_body,
    timeout_s: float = ServerOptions.timeout_s,
    retries: int = ServerOptions.retries,
    fresh: bool = ServerOptions.fresh,
) -> Dataset:
    """Grade and filter research rounds again, with no teacher, and write them as a new dataset.

    The keywords that are not described here are the flags of the same names in `datagen filter --help`.

    Args:
        path: A folder that `make_samples` wrote, whose dropped rounds count too, or a table with `messages`.
        out: The folder to write.
        state: For a table, the sections that a state must have.
        answer_column: For a table, the column of gold answers.
        corpus: For a folder, the corpus that it was made from. Aliases that name another article are then removed.
        filters: Functions that take a `Sample`, and return a reason to drop it or None to keep it.
        exclude: Benchmarks. A question that overlaps one is removed with its rounds, and is not kept in `rejected`.

    Example:
        >>> filter_samples("data/samples", min_turns=8, correct_only=True, out="data/correct")
    """
    arguments = dict(locals())
    judging, server = JudgeOptions.take(arguments), ServerOptions.take(arguments)
    chosen = SampleFilters(FilterOptions.take(arguments), filters, has_judge=bool(judge))
    if not judging.judge:
        refuse_unused("without --judge", server.changed() | {"prompts": prompts})
    if state not in SECTIONS:
        raise UsageError(f"--state {state} is unknown; use base or full")
    source, wording = locate(path), PROMPTS.replaced_from(prompts)
    settings = chosen.settings | judge_settings(judging, wording)
    files = locate_benchmarks(exclude)
    exclusion, benchmarks = read_exclusion(files)
    settings |= {"exclude": [item.name for item in benchmarks]} if benchmarks else {}
    run = Dataset.open(source) if source.is_dir() else None
    if run is None:
        if corpus is not None:
            raise UsageError("--corpus is for a folder that `datagen distill` made, not for a table; drop it")
        settings |= {"state": state} | ({"answer_column": answer_column} if answer_column else {})
        pairs, origin = read_trajectories(source, state, answer_column), Input(input_name(source), sha256_of(source))
    else:
        _check_run(run)
        refuse_unused("on a folder, whose states have their kind", {"state": None if state == "full" else state})
        if answer_column:
            raise UsageError(f"--answer-column is for a table, and {source} is a dataset folder; drop it")
        articles = None if corpus is None else _corpus_of(run, corpus)
        settings |= {"corpus": articles.as_input.name} if articles else {}
        pairs = regraded(_rounds_of(run), run.manifest.recipe, articles)
        origin = Input(input_name(source), fingerprint(run.manifest))
    before = run.manifest.recipe if run else Recipe(kind=SAMPLES, command=(), settings={}, license="unknown")
    recipe = Recipe(
        kind=SAMPLES,
        command=("filter", origin.name, *arguments_for(settings | {"judge_prompts": None, "license": license})),
        settings=_without_filters(before) | settings,
        inputs=(*before.inputs, origin, *benchmarks),
        license=license or before.license,
        credits=before.credits,
    )
    stem = Path(origin.name.partition("@")[0]).stem
    layout = layout_of(Path(out or f"data/{stem}-filtered").expanduser(), before)
    recipe = with_generation(recipe, layout.folder, server, judging.judge)
    with DatasetWriter(layout, recipe, overwrite=overwrite, reads=[source, *files]) as writer:
        # A user's filter may have been edited since the last run, so it is always run again.
        if PART in writer.parts and writer.facts and not filters:
            return writer.finish(write_card)
        with open_judge(judging, server, wording, layout.folder) as labeller:
            pairs, excluded = _with_progress(pairs, run.counts.read if run else None), Counter[str]()
            labelled = labeller.label(_without_excluded(pairs, exclusion, excluded))
            part, facts = write_shards(layout, labelled, [*chosen.early, *chosen.late])
        writer.commit(msgspec.structs.replace(part, counts=part.counts + Counts.of(0, excluded)))
        facts.judge_usage = labeller.usage
        earlier = made_after(commands_into(run.manifest, origin.name) if run else (), SAMPLES)
        return writer.finish(write_card, msgspec.to_builtins(facts) | earlier)


def _check_run(run: Dataset) -> None:
    if run.kind != SAMPLES or QUESTIONS not in run.manifest.configs:
        holds = "only a part of a run" if run.kind == SAMPLES else f"{run.kind}, not samples"
        raise UsageError(f"{run.path} holds {holds}; give a folder that `datagen distill` made")
    if extra := sorted(run.splits().keys() - {"train", "test"}):
        raise UsageError(
            f"filtering would dissolve the extra test {extra[0]} of {run.path}; filter first, and then mix"
        )
    # A mix leaves out what its datasets dropped.
    if REJECTED not in run.manifest.configs:
        return
    excluded = sum(count for reason, count in run.counts.dropped.items() if reason.startswith("excluded_"))
    if missing := run.counts.read - run.counts.kept - excluded - sum(run.splits(REJECTED).values()):
        log.warning(
            "warning: the %s rounds that were dropped earlier are not there, so they are neither filtered anew nor "
            "counted; `datagen push --rejected` uploads them",
            f"{missing:,}",
        )


def _corpus_of(run: Dataset, source: str | Path | Dataset) -> Corpus:
    corpus, inputs = Corpus.open(source), run.manifest.recipe.inputs
    if all(each.sha256 != corpus.sha256 for each in inputs):
        raise UsageError(f"{run.path} was not made from {corpus.dataset.path}; give the corpus that it was made from")
    return corpus


def _without_filters(recipe: Recipe) -> dict[str, Any]:
    """The settings of an earlier run that still hold. Its filters do not, since what they dropped is judged anew."""
    outdated = {"convert", "filter", *(field.name for field in fields(FilterOptions))}
    return {name: value for name, value in (recipe.settings | recipe.adjustable).items() if name not in outdated}


def _rounds_of(run: Dataset) -> Iterator[QuestionAndSample]:
    """Kept and dropped rounds, back in the order in which they were made."""
    for split in run.splits(QUESTIONS):
        questions = {row["id"]: PackedQuestion.of(Question.from_row(row)) for row in run.rows(QUESTIONS, split)}
        places = {id: place for place, id in enumerate(questions)}
        both = (
            map(Sample.from_row, run.rows(config, split)) for config in (SAMPLES, REJECTED) if config in run.configs
        )
        for sample in heapq.merge(*both, key=lambda sample: (places[sample.question_id], sample.round)):
            yield questions[sample.question_id].unpack(), sample


def _without_excluded(
    pairs: Iterable[QuestionAndSample], exclusion: Exclusion, excluded: Counter[str]
) -> Iterator[QuestionAndSample]:
    """Leave out the rounds on a benchmark's questions, and count them in `excluded`.

    An ordinary filter would leave the question in the `questions` config, from where it could still reach RL.
    """
    for question, sample in pairs:
        if reason := exclusion(question):
            excluded[reason] += 1
        else:
            yield question, sample


def _with_progress(pairs: Iterable[QuestionAndSample], total: int | None) -> Iterator[QuestionAndSample]:
    with progress("Filtering", total) as advance:
        for pair in pairs:
            yield pair
            advance(1)
