"""`datagen distill`: questions, four rounds of research on each, and a dataset of the rounds that pass."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from datagen.llm.cache import with_generation
from datagen.llm.identity import public_name
from datagen.llm.replies import Usage
from datagen.retrac.agent.options import CostOptions, FilterOptions, JudgeOptions
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.sources.licensing import CC0, Terms
from datagen.retrac.distill.asking import QuestionSet, check_corpus, load_questions
from datagen.retrac.distill.campaign import Campaign, research_then_judge
from datagen.retrac.distill.harvest import harvest
from datagen.retrac.distill.judge import judge_settings
from datagen.retrac.distill.packed import Packed
from datagen.retrac.distill.plan import Plan
from datagen.retrac.distill.rules import chosen_rules, filter_settings
from datagen.retrac.distill.store import PART, Facts, Projection, layout_of
from datagen.retrac.questions.generate import own_questions
from datagen.runtime.options import arguments_for, at_least, refuse_others, refuse_unused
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
    corpus: str | Path | Dataset | Corpus | None = None,
    questions: str | Path | Dataset | None = None,
    answer_column: str | None = None,
    teacher: str | None = None,
    rounds: int = 4,
    limit: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    skip_unfinished: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    license: str | None = None,
    **options: Any,
) -> Dataset:
    """Distil research trajectories from a teacher. Every other flag of `datagen distill` is a keyword too.

    The same call goes on where an earlier one stopped. Raises `DatagenError` if questions are left unfinished.
    """
    at_least(1, rounds=rounds, limit=limit, workers=workers)
    filters, judging, costs = FilterOptions.pop(options), JudgeOptions.pop(options), CostOptions.pop(options)
    plan = Plan.of(teacher, corpus, rounds, options)
    refuse_others(options)
    plan.check_call(judging, ray)
    if questions is not None:
        refuse_unused("with --questions", {"seed": seed or None})
    rules = chosen_rules(filters)
    if questions is not None:
        asked = load_questions(questions, limit, answer_column=answer_column, wiki=plan.wiki)
    elif answer_column:
        raise UsageError("--answer-column names a column of --questions; give that table, or drop it")
    else:
        asked = _own_questions(plan, limit, seed)
    check_corpus(asked, plan.wiki, corpus is not None)

    # A model's run has a folder of its own, so that a bare `datagen distill --overwrite` cannot touch it.
    named = "-" + re.sub(r"[^\w.]+", "-", Path(teacher).name.lower()) if teacher else ""
    layout = layout_of(Path(out or f"data/samples{named}").expanduser())
    plan = plan.cached_in(layout.folder)
    folder, journal = layout.folder, plan.journal_in(layout.folder)
    adjustable = {"rounds": rounds, "limit": limit, **filter_settings(filters), **judge_settings(judging, plan.prompts)}
    adjustable |= {"answer_column": answer_column} if answer_column else {}
    adjustable |= costs.changed("input_price", "cached_price", "output_price")
    recipe = _recipe(plan, judging, asked, seed, adjustable, corpus is not None, license)
    models = (plan.teacher, plan.loop.state_model, plan.loop.extractor, judging.judge)
    recipe = with_generation(recipe, folder, plan.server, *models)
    reads = [path for path in (corpus, questions) if isinstance(path, str | Path)]
    if plan.is_paid and not (overwrite or plan.server.fresh):
        _guard_paid_work(journal, recipe.published(), skip_unfinished)

    with ExitStack() as stack:
        writer = DatasetWriter(layout, recipe, overwrite=overwrite, reads=map(Path, reads))
        stack.enter_context(writer)
        if PART in writer.parts and writer.facts.get("unfinished") == 0:
            return writer.finish(write_card)
        campaign = Campaign(
            plan=plan,
            journal=journal,
            questions=asked.chosen,
            min_turns=filters.min_turns,
            max_total_tokens=costs.max_total_tokens,
            workers=workers,
            ray=ray,
        )
        judge = stack.enter_context(research_then_judge([campaign], judging, folder))
        if (shortfall := campaign.shortfall()) and not skip_unfinished:
            raise DatagenError(f"{shortfall}; with --skip-unfinished, it writes the dataset without them")
        part, facts = harvest(
            campaign, layout, judge, rules, in_order=filters.drop_duplicates or bool(filters.tokenizer)
        )
        writer.commit(part)
        facts.unfinished, facts.judge_usage = len(asked.chosen) - facts.questions, judge.usage
        _project(facts, part.counts.kept, asked, costs)
        earlier = made_after(_earlier_commands(plan, asked, corpus is not None), SAMPLES)
        return writer.finish(write_card, msgspec.to_builtins(facts) | earlier)


def _own_questions(plan: Plan, limit: int | None, seed: int) -> QuestionSet:
    if not isinstance(plan.wiki, Corpus):
        raise UsageError("questions cannot be made from a live wiki; give --questions, or a corpus folder")
    return QuestionSet([*map(Packed.of, own_questions(plan.wiki, limit or OWN_QUESTIONS, seed))])


def _guard_paid_work(journal: Path, recipe: Recipe, skip_unfinished: bool) -> None:
    folder = journal.parent.parent
    if (folder / MANIFEST).is_file() and not journal.exists():
        old = Manifest.load(folder)
        # Other filters, the columns of a new format and a partial repair would each replace sound samples.
        remade = old.recipe.published() != recipe or old.format_version < FORMAT_VERSION
        remade |= skip_unfinished and any(shard.damage(folder) for shard in old.shards)
        if old.parts and remade and not old.recipe.difference(recipe):
            raise UsageError(
                f"{folder} has no journal, so its rounds would be dropped, and might be paid for again; "
                "restore the journal, use `datagen filter` for other filters, or give --overwrite"
            )


def _recipe(
    plan: Plan,
    judging: JudgeOptions,
    asked: QuestionSet,
    seed: int,
    adjustable: dict[str, Any],
    corpus_given: bool,
    license: str | None,
) -> Recipe:
    wiki, loop = plan.wiki, plan.loop
    named = {"teacher": plan.teacher, "state_model": loop.state_model, "extractor": loop.extractor}
    shown = {
        "corpus": wiki.as_input.name if corpus_given else None,
        **plan.live.changed("language", "keep_urls"),
        "api_url": plan.live.api_url and "API_URL",
        "questions": asked.input and asked.input.name,
        **plan.settings,
        **{name: model and public_name(model) for name, model in named.items()},
        "base_url": "URL" if plan.server.base_url else None,
        "state_url": loop.state_url and "URL",
        "extractor_url": loop.extractor_url and "URL",
        **adjustable,
        "prompts": loop.prompts and Path(loop.prompts).resolve().name,
        "judge_url": judging.judge_url and "URL",
        "judge_prompts": None,
        "seed": None if asked.input else seed or None,
        "license": license,
    }
    sources = [Terms(wiki.license, wiki.credits), *filter(None, [asked.terms])]
    # Rows are free of conditions only if both the pages and the questions are.
    inherited = next((terms.license for terms in sources if terms.license != CC0), CC0)
    return Recipe(
        kind=SAMPLES,
        command=("distill", *arguments_for(shown)),
        settings=plan.settings,
        seed=None if asked.input else seed,
        inputs=(wiki.as_input, *filter(None, [asked.input])),
        adjustable=adjustable,
        license=license or inherited,
        credits=tuple(dict.fromkeys(credit for terms in sources for credit in terms.credits)),
    )


def _earlier_commands(plan: Plan, asked: QuestionSet, corpus_given: bool) -> Iterator[str]:
    if corpus_given and isinstance(plan.wiki, Corpus):
        yield from commands_into(plan.wiki.dataset.manifest, plan.wiki.as_input.name)
    if asked.manifest and asked.input:
        yield from commands_into(asked.manifest, asked.input.name)


def _project(facts: Facts, kept: int, asked: QuestionSet, costs: CostOptions) -> None:
    """Scale a pilot up to the whole question set, or for the run's own questions to the size of the paper's."""
    facts.cost = _cost(facts.usage, costs)
    full = asked.available or PAPER_QUESTIONS
    if facts.usage.total and len(asked.chosen) < full:
        scale = full / facts.questions
        usage = Usage(*(round(count * scale) for count in msgspec.structs.astuple(facts.usage)))
        facts.projection = Projection(full, round(kept * scale), usage, _cost(usage, costs))


def _cost(usage: Usage, costs: CostOptions) -> float | None:
    if costs.input_price is None or costs.output_price is None:
        return None
    cached_price = costs.input_price if costs.cached_price is None else costs.cached_price
    prompts = (usage.prompt_tokens - usage.cached_tokens) * costs.input_price + usage.cached_tokens * cached_price
    return (prompts + usage.completion_tokens * costs.output_price) / 1e6
