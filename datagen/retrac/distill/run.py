"""`datagen distill`: questions, four rounds of research on each, and a dataset of the rounds that pass."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from datagen.llm.cache import with_generation
from datagen.llm.identity import digest, public_name
from datagen.llm.options import ServerOptions
from datagen.llm.replies import Usage
from datagen.retrac.agent.options import CostOptions, FilterOptions, JudgeOptions, LoopOptions, WikiOptions
from datagen.retrac.agent.teachers import TeacherSource
from datagen.retrac.corpus.backends import CorpusSource
from datagen.retrac.corpus.sources.source import CC0
from datagen.retrac.distill.config import ResearchConfig
from datagen.retrac.distill.filters import FilterSource, SampleFilters
from datagen.retrac.distill.judge import judge_settings
from datagen.retrac.distill.question_set import PackedQuestion, QuestionSet, check_corpus, load_questions
from datagen.retrac.distill.report import Projection, SampleReport
from datagen.retrac.distill.runner import RolloutRunner, require_clues, research_then_judge
from datagen.retrac.distill.write_samples import PART, layout_of, write_samples
from datagen.retrac.questions.exclusion import Benchmarks, Exclusion, locate_benchmarks, read_exclusion
from datagen.retrac.questions.generate import own_questions
from datagen.retrac.tools.functions import ToolSource
from datagen.runtime.options import arguments_for, at_least, refuse_unused
from datagen.runtime.terminal import log
from datagen_cards.card import write_card
from datagen_cards.provenance import commands_into, made_after
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import FORMAT_VERSION, MANIFEST, Manifest, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.samples import SAMPLES
from datagen_formats.writer import DatasetWriter

OWN_QUESTIONS = 100
PAPER_QUESTIONS = 33_000


def make_samples(
    *,
    corpus: CorpusSource = None,
    questions: str | Path | Dataset | None = None,
    answer_column: str | None = None,
    exclude: Benchmarks = (),
    teacher: TeacherSource | None = None,
    tools: Sequence[ToolSource] | None = None,
    filters: Sequence[FilterSource] | None = None,
    rounds: int = 4,
    limit: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    skip_unfinished: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    license: str | None = None,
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
    max_turns: int = LoopOptions.max_turns,
    max_context: int = LoopOptions.max_context,
    max_tool_chars: int = LoopOptions.max_tool_chars,
    page_chars: int = LoopOptions.page_chars,
    state: Literal["base", "full"] = LoopOptions.state,
    state_position: Literal["before", "after"] = LoopOptions.state_position,
    require_call: bool = LoopOptions.require_call,
    state_model: str | None = LoopOptions.state_model,
    state_url: str | None = LoopOptions.state_url,
    extractor: str | None = LoopOptions.extractor,
    extractor_url: str | None = LoopOptions.extractor_url,
    prompts: str | Path | None = LoopOptions.prompts,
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
    max_total_tokens: int | None = CostOptions.max_total_tokens,
    input_price: float | None = CostOptions.input_price,
    cached_price: float | None = CostOptions.cached_price,
    output_price: float | None = CostOptions.output_price,
    language: str = WikiOptions.language,
    contact: str | None = WikiOptions.contact,
    api_url: str | None = WikiOptions.api_url,
    rate: float = WikiOptions.rate,
    keep_urls: bool = WikiOptions.keep_urls,
    search_url: str | None = WikiOptions.search_url,
    allow_host: Sequence[str] = WikiOptions.allow_host,
) -> Dataset:
    """Have a teacher research questions, and write the rounds that pass the filters as a dataset.

    The same call goes on where an earlier one stopped. The keywords that are not described here are the flags of the
    same names in `datagen distill --help`. In place of an object of your own, `"FILE.py:NAME"` also works.

    Args:
        corpus: A corpus folder or Hub id, `wikipedia`, `web`, or an object with `search` and `page`. The default is
            the fictional encyclopedia.
        teacher: A model's name, or an object with `turn(messages, tools)`. The default is the rule-based program.
        tools: Functions with type hints and docstrings, which the teacher can call beside `search` and `visit`.
        questions: A question set or a table. By default, questions are made from the corpus.
        exclude: Benchmarks. A question that overlaps one is not researched.
        filters: Functions that take a `Sample`, and return a reason to drop it or None to keep it.
        rounds: The rounds on each question. Each round is one sample.
        limit: Take only the first questions, this many.
        out: The folder to write.

    Raises:
        DatagenError: If questions are left unfinished, unless `skip_unfinished` is set.

    Example:
        >>> make_samples(limit=10, filters=[lambda sample: None if sample.calls > 20 else "few_calls"]).counts
    """
    arguments = dict(locals())
    at_least(1, rounds=rounds, limit=limit, workers=workers)
    filter_options, costs = FilterOptions.take(arguments), CostOptions.take(arguments)
    config = ResearchConfig.take(arguments)
    if questions is not None:
        refuse_unused("with --questions", {"seed": seed or None})
    chosen_filters = SampleFilters(filter_options, filters, has_judge=bool(judge))
    for plugin in chosen_filters.plugins if config.sent_to_workers else ():
        plugin.check_picklable()
    files = locate_benchmarks(exclude)
    exclusion, benchmarks = read_exclusion(files)
    if questions is not None:
        articles = config.corpus.articles
        asked = load_questions(questions, limit, answer_column=answer_column, articles=articles, exclusion=exclusion)
    elif answer_column:
        raise UsageError("--answer-column names a column of --questions; give that table, or drop it")
    else:
        asked = _own_questions(config, limit, seed, exclusion)
    if benchmarks:
        log.info("--exclude leaves out %s of the questions", f"{asked.excluded:,}")
    check_corpus(asked, config.corpus)
    require_clues(config, asked.chosen)

    # Each teacher has a folder of its own, so that a bare `datagen distill --overwrite` cannot touch paid work.
    named = (
        "" if teacher is None else "-" + re.sub(r"[^\w.]+", "-", Path(config.model or config.teacher_name).name.lower())
    )
    layout = layout_of(Path(out or f"data/samples{named}").expanduser())
    config = config.cached_in(layout.folder)
    adjustable = {"rounds": rounds, "limit": limit, **chosen_filters.settings}
    adjustable |= judge_settings(config.judging, config.prompts)
    adjustable |= {"answer_column": answer_column} if answer_column else {}
    if benchmarks:
        # The hash has the samples written again when a benchmark's file changes and keeps its name.
        adjustable |= {"exclude": [item.name for item in benchmarks], "exclude_hash": digest(benchmarks)[:12]}
    adjustable |= costs.changed("input_price", "cached_price", "output_price")
    recipe = _recipe(config, asked, seed, adjustable, corpus is not None, license)
    models = (config.model, state_model, extractor, judge, config.teacher_name if "plugins" in config.caches else None)
    recipe = with_generation(recipe, layout.folder, config.server, *models)
    reads = [Path(path) for path in (corpus, questions) if isinstance(path, str | Path)] + files
    if config.is_paid and not (overwrite or fresh):
        _guard_paid_work(config.journal_in(layout.folder), recipe.published(), skip_unfinished, bool(filters))

    with DatasetWriter(layout, recipe, overwrite=overwrite, reads=reads) as writer:
        # A user's filter may have been edited since the last run, so it is always run again.
        if PART in writer.parts and writer.facts.get("unfinished") == 0 and not filters:
            if config.plugins:
                log.info("%s is already finished; if you have changed your own code, add --fresh", layout.folder)
            return writer.finish(write_card)
        runner = RolloutRunner(config, layout.folder, asked.chosen, chosen_filters, max_total_tokens)
        with research_then_judge([runner], layout.folder) as labeller:
            if (shortfall := runner.shortfall()) and not skip_unfinished:
                raise DatagenError(f"{shortfall}; with --skip-unfinished, it writes the dataset without them")
            part, report = write_samples(runner, layout, labeller, chosen_filters.late)
            writer.commit(part)
            report.unfinished, report.judge_usage = len(asked.chosen) - report.questions, labeller.usage
            report.excluded = asked.excluded
            _project(report, part.counts.kept, asked, costs)
            earlier = made_after(_earlier_commands(config, asked, corpus is not None), SAMPLES)
            return writer.finish(write_card, msgspec.to_builtins(report) | earlier)


def _own_questions(config: ResearchConfig, limit: int | None, seed: int, exclusion: Exclusion) -> QuestionSet:
    if (articles := config.corpus.articles) is None:
        name = config.corpus.as_input.name
        source = "a live wiki" if name == "wikipedia" else f"the back end {name}"
        raise UsageError(f"questions cannot be made from {source}; give --questions, or a corpus folder")
    made = own_questions(articles, limit or OWN_QUESTIONS, seed)
    if not (kept := [PackedQuestion.of(question) for question in made if not exclusion(question)]):
        raise DatagenError("every question overlaps a benchmark of --exclude; raise --limit, or use another --seed")
    return QuestionSet(kept, excluded=len(made) - len(kept))


def _guard_paid_work(journal: Path, recipe: Recipe, skip_unfinished: bool, refilters: bool) -> None:
    """Stop if the folder has lost its journal, and this run would write its samples again."""
    folder = journal.parent.parent
    if (folder / MANIFEST).is_file() and not journal.exists():
        old = Manifest.load(folder)
        # Other filters, the columns of a new format and a partial repair would each replace sound samples.
        remade = refilters or old.recipe.published() != recipe or old.format_version < FORMAT_VERSION
        remade |= skip_unfinished and any(shard.damage(folder) for shard in old.shards)
        if old.parts and remade and not old.recipe.difference(recipe):
            raise UsageError(
                f"{folder} has no journal, so its rounds would be dropped, and might be paid for again; "
                "restore the journal, use `datagen filter` for other filters, or give --overwrite"
            )


def _recipe(
    config: ResearchConfig,
    asked: QuestionSet,
    seed: int,
    adjustable: dict[str, Any],
    corpus_given: bool,
    license: str | None,
) -> Recipe:
    """What decides the dataset's rows, and the command for its card, in which no URL or path appears."""
    corpus, loop = config.corpus, config.loop
    named = {"teacher": config.model, "state_model": loop.state_model, "extractor": loop.extractor}
    shown = {
        "corpus": corpus.as_input.name if corpus_given else None,
        **config.live.changed("language", "keep_urls"),
        "api_url": config.live.api_url and "API_URL",
        "questions": asked.input and asked.input.name,
        **config.settings,
        "search_url": config.live.search_url and "SEARCH_URL",
        "allow_host": ["HOST"] * len(config.live.allow_host),
        **{name: model and public_name(model) for name, model in named.items()},
        **({"teacher": config.user_teacher.label, "own_teacher": None} if config.user_teacher else {}),
        "base_url": "URL" if config.server.base_url else None,
        "state_url": loop.state_url and "URL",
        "extractor_url": loop.extractor_url and "URL",
        **adjustable,
        "prompts": loop.prompts and Path(loop.prompts).resolve().name,
        "judge_url": config.judging.judge_url and "URL",
        "judge_prompts": None,
        "exclude_hash": None,
        "seed": None if asked.input else seed or None,
        "license": license,
    }
    sources = [corpus.terms, *filter(None, [asked.terms])]
    # Rows are free of conditions only if both the pages and the questions are.
    inherited = next((terms.license for terms in sources if terms.license != CC0), CC0)
    # `validate` needs the relation table that the questions were made with.
    relations = asked.manifest.recipe.settings.get("relations") if asked.manifest else None
    return Recipe(
        kind=SAMPLES,
        command=("distill", *arguments_for(shown)),
        settings=config.settings | ({"relations": relations} if relations else {}),
        seed=None if asked.input else seed,
        inputs=(corpus.as_input, *filter(None, [asked.input])),
        adjustable=adjustable,
        license=license or inherited,
        credits=tuple(dict.fromkeys(credit for terms in sources for credit in terms.credits)),
    )


def _earlier_commands(config: ResearchConfig, asked: QuestionSet, corpus_given: bool) -> Iterator[str]:
    if corpus_given and config.corpus.articles:
        yield from commands_into(config.corpus.articles.dataset.manifest, config.corpus.as_input.name)
    if asked.manifest and asked.input:
        yield from commands_into(asked.manifest, asked.input.name)


def _project(report: SampleReport, kept: int, asked: QuestionSet, costs: CostOptions) -> None:
    """Scale a pilot up to the whole question set, or for the run's own questions to the size of the paper's."""
    report.cost = _cost(report.usage, costs)
    full = asked.available or PAPER_QUESTIONS
    if report.usage.total and len(asked.chosen) < full:
        scale = full / report.questions
        usage = Usage(*(round(count * scale) for count in msgspec.structs.astuple(report.usage)))
        report.projection = Projection(full, round(kept * scale), usage, _cost(usage, costs))


def _cost(usage: Usage, costs: CostOptions) -> float | None:
    if costs.input_price is None or costs.output_price is None:
        return None
    cached_price = costs.input_price if costs.cached_price is None else costs.cached_price
    prompts = (usage.prompt_tokens - usage.cached_tokens) * costs.input_price + usage.cached_tokens * cached_price
    return (prompts + usage.completion_tokens * costs.output_price) / 1e6
