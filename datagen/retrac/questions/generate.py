"""Makes a set of questions from a corpus."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from datagen.llm.cache import with_generation
from datagen.llm.identity import identity_of, public_name
from datagen.llm.options import ServerOptions
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.opening import open_corpus
from datagen.retrac.corpus.relations import read_relation_table
from datagen.retrac.questions.attempts import LINK_CLUES, PROSE_CLUES, TEMPLATES
from datagen.retrac.questions.exclusion import Benchmarks, locate_benchmarks, read_exclusion
from datagen.retrac.questions.graph import open_graph
from datagen.retrac.questions.planning import plan_attempts, plan_long_attempts
from datagen.retrac.questions.proofs import prover_for
from datagen.retrac.questions.selection import QuestionParts, Selection
from datagen.retrac.questions.settings import COUNT, PER_ROOT, QuestionOptions
from datagen.retrac.questions.statements import FactStater
from datagen.runtime.options import arguments_for, at_least, flag
from datagen.runtime.terminal import progress
from datagen.runtime.workers import start_workers
from datagen_cards.card import write_card
from datagen_cards.provenance import commands_into, made_after
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import MANIFEST, Counts, Manifest, Recipe
from datagen_formats.questions import QUESTIONS, SCHEMA, Question
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED, with_reason
from datagen_formats.shards import Layout
from datagen_formats.writer import DatasetWriter


def make_questions(
    corpus: str | Path | Dataset | Corpus | None = None,
    out: str | Path | None = None,
    *,
    count: int = COUNT,
    seed: int = 0,
    per_root: int = PER_ROOT,
    relations: str | Path | None = None,
    exclude: Benchmarks = (),
    writer: str | None = None,
    license: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    overwrite: bool = False,
    kind: Literal["chain", "tree", "comparison", "count", "mixed"] = QuestionOptions.kind,
    hops: str | None = QuestionOptions.hops,
    depth: int | None = QuestionOptions.depth,
    branching: int | None = QuestionOptions.branching,
    nodes: int | None = QuestionOptions.nodes,
    answers: Literal["root", "attribute", "mixed"] | None = QuestionOptions.answers,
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
    """Write multi-hop questions, each proved to have one answer in the corpus and to need all of its hops.

    Args:
        corpus: A corpus folder. By default it is the fictional encyclopedia.
        out: The folder to write; by default `data/questions`. The same call resumes an interrupted one.
        count: How many questions to keep. If the corpus gives fewer, those are written before the error.
        per_root: The most questions that lead to one entity.
        relations: A TOML file that extends the relation table.
        exclude: Benchmarks whose questions and answers are kept out.
        writer: A served model. It states facts from prose where the corpus has none, and smooths and tests questions.

    The other keywords are the flags of `datagen questions`, such as `kind`, `hops` and `base_url`.

    Example:
        >>> make_questions("data/wiki", "data/chains", count=500, kind="chain", hops="3-4")
    """
    arguments = dict(locals())
    wanted, server = QuestionOptions.take(arguments), ServerOptions.take(arguments)
    at_least(1, count=count, per_root=per_root)
    if not writer and (unused := server.changed()):
        raise UsageError(f"{flag(next(iter(unused)))} does nothing alone; add --writer MODEL")
    source, table = open_corpus(corpus), read_relation_table(relations)
    _refuse_too_many(source, count, per_root)
    files = locate_benchmarks(exclude)
    exclusion, benchmarks = read_exclusion(files)
    attempts = plan_attempts(open_graph(source, table), wanted, seed, has_writer=bool(writer))
    needs_prose = attempts.predicates == PROSE_CLUES
    if needs_prose and ray:
        raise UsageError("--ray does not help where a --writer states the facts; use --concurrency instead")

    inputs = [source.as_input, *benchmarks]
    flags = {"corpus": corpus and source.as_input.name, "count": count, "seed": seed or None, **wanted.changed()}
    flags |= {"per_root": None if per_root == PER_ROOT else per_root, "exclude": [item.name for item in inputs[1:]]}
    flags |= {"relations": relations and Path(relations).name, "writer": writer and public_name(writer)}
    recipe = Recipe(
        kind="questions",
        command=("questions", *arguments_for(flags | server.sampling | {"license": license})),
        settings={"writer": identity_of(writer) if writer else TEMPLATES, "per_root": per_root}
        | {"clues": "prose" if needs_prose else "links" if attempts.predicates == LINK_CLUES else "facts"}
        | ({"relations": table.extension} if relations else {})
        | wanted.changed()
        | server.sampling,
        seed=seed,
        inputs=tuple(inputs),
        adjustable={"count": count},
        license=license or source.license,
        credits=source.credits,
    )
    layout = Layout(Path(out or "data/questions").expanduser(), {QUESTIONS: SCHEMA, REJECTED: with_reason(SCHEMA)})
    if (layout.folder / MANIFEST).is_file() and not overwrite and Manifest.load(layout.folder).format_version == 1:
        raise UsageError(
            f"{layout.folder} is from release 0.1, whose questions differ; use another --out, or --overwrite"
        )
    recipe = with_generation(recipe, layout.folder, server, writer)
    with ExitStack() as stack:
        folder = DatasetWriter(layout, recipe, overwrite=overwrite, reads=[source.dataset.path, *files])
        stack.enter_context(folder)
        model = None
        if writer:
            from datagen.llm.chats import CachedChatClient
            from datagen.retrac.questions.writer import QuestionWriter

            chats = stack.enter_context(CachedChatClient(writer, server, layout.folder))
            model = QuestionWriter(chats, public_name(writer), prover_for(attempts.graph))
        if model and needs_prose:
            # Attempts wait for the model, so threads keep it busy. Few run ahead, since replies are paid for.
            attempts = replace(attempts, stater=FactStater(attempts.graph, model.ask))
            pool = stack.enter_context(start_workers(workers or min(server.concurrency, count // 20 + 1)))
            selection = Selection(attempts, per_root, pool, unit_attempts=1)
        else:
            cores = workers if workers is not None or ray else _cores_for(count)
            selection = Selection(
                attempts, per_root, stack.enter_context(start_workers(cores, processes=True, ray=ray))
            )
        stack.enter_context(closing(selection))
        advance = stack.enter_context(progress("Questions", count))
        QuestionParts(layout, selection, exclusion, model, advance).fill(folder, count)
        earlier = commands_into(source.dataset.manifest, source.as_input.name) if corpus else []
        dataset = folder.finish(write_card, made_after(earlier, QUESTIONS))
    if dataset.counts.kept < count:
        raise DatagenError(f"{_shortfall(dataset.counts, count)}. What was made is in {dataset.path}")
    return dataset


def own_questions(corpus: Corpus, count: int, seed: int = 0) -> list[Question]:
    """The questions that plain `distill` makes for itself. They are long enough for its 15-turn filter."""
    _refuse_too_many(corpus, count, PER_ROOT)
    attempts = plan_long_attempts(open_graph(corpus, read_relation_table(None)), seed)
    with (
        start_workers(_cores_for(10 * count), processes=True) as pool,
        closing(Selection(attempts, PER_ROOT, pool)) as selection,
    ):
        questions = selection.take(count)
    if len(questions) < count:
        raise DatagenError(_shortfall(Counts.of(len(questions), selection.dropped), count))
    return questions


def _cores_for(count: int) -> int | None:
    """Starting processes takes longer than a few hundred questions do."""
    return 1 if count <= 300 else None


def _refuse_too_many(corpus: Corpus, count: int, per_root: int) -> None:
    if count > len(corpus) * per_root:
        raise UsageError(
            f"{len(corpus):,} articles cannot give {count:,} questions at {per_root} a root; ask for fewer, "
            "use a larger corpus, or raise --per-root of `datagen questions`"
        )


_ADVICE = {
    "root_is_full": "raise --per-root",
    "found_by_one_search": "raise --hops",
    "not_answered_from_evidence": "use a stronger --writer, or raise --max-tokens",
    "answered_without_tools": "raise --hops",
    "excluded_answer": "use a corpus that --exclude leaves more of",
    "no_unique_tree": "lower --hops, or use a corpus with more facts or links",
}


def _shortfall(counts: Counts, wanted: int) -> str:
    worst = Counter(counts.dropped).most_common(3)
    advice = next((_ADVICE[reason] for reason, _ in worst if reason in _ADVICE), "use a larger corpus")
    return (
        f"stopped at {counts.kept:,} of {wanted:,} questions, since further attempts hardly give any "
        f"(dropped: {', '.join(f'{count:,} {reason}' for reason, count in worst)}); ask for fewer, or {advice}"
    )
