"""Makes a set of questions from a corpus."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from datagen.hub.locate import input_name, locate
from datagen.llm.cache import with_generation
from datagen.llm.identity import identity_of, public_name
from datagen.llm.options import ServerOptions
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.opening import open_corpus
from datagen.retrac.questions.attempts import TEMPLATES, Attempts, grower_for
from datagen.retrac.questions.exclusion import Exclusion
from datagen.retrac.questions.files import read_questions
from datagen.retrac.questions.parts import Parts
from datagen.retrac.questions.selection import Selection
from datagen.retrac.questions.settings import COUNT, PER_ROOT, Shape
from datagen.runtime.options import arguments_for, at_least, flag, refuse_others
from datagen.runtime.terminal import progress
from datagen.runtime.workers import start_workers
from datagen_cards.card import write_card
from datagen_cards.provenance import commands_into, made_after
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import Counts, Input, Recipe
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
    exclude: str | Path | Sequence[str | Path] = (),
    writer: str | None = None,
    license: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Dataset:
    """Write `count` questions, each with one answer in the corpus, which by default is the fictional one.

    The other keywords shape the trees (`depth`, `branching`, `nodes`, `answers`) or say where the `writer` model is
    served (`base_url` and so on). If the corpus gives fewer than `count`, those are written before the error.
    """
    shape, server = Shape.pop(options), ServerOptions.pop(options)
    refuse_others(options)
    at_least(1, count=count, per_root=per_root)
    if not writer and (unused := server.changed()):
        raise UsageError(f"{flag(next(iter(unused)))} does nothing alone; add --writer MODEL")
    source = open_corpus(corpus)
    _refuse_too_many(source, count, per_root)
    files = [locate(file) for file in ([exclude] if isinstance(exclude, str | Path) else exclude)]
    benchmarks = [list(read_questions(file)) for file in files]
    exclusion = Exclusion(itertools.chain(*benchmarks))

    inputs = [source.as_input, *map(_as_input, files, benchmarks)]
    flags = {"corpus": corpus and source.as_input.name, "count": count, "seed": seed or None, **shape.changed()}
    flags |= {"per_root": None if per_root == PER_ROOT else per_root, "exclude": [item.name for item in inputs[1:]]}
    flags |= {"writer": writer and public_name(writer), **server.sampling, "license": license}
    recipe = Recipe(
        kind="questions",
        command=("questions", *arguments_for(flags)),
        settings={"writer": identity_of(writer) if writer else TEMPLATES, "per_root": per_root}
        | asdict(shape)
        | server.sampling,
        seed=seed,
        inputs=tuple(inputs),
        adjustable={"count": count},
        license=license or source.license,
        credits=source.credits,
    )
    layout = Layout(Path(out or "data/questions").expanduser(), {QUESTIONS: SCHEMA, REJECTED: with_reason(SCHEMA)})
    recipe = with_generation(recipe, layout.folder, server, writer)
    reads = [source.dataset.path, *files]
    with ExitStack() as stack:
        folder = stack.enter_context(DatasetWriter(layout, recipe, overwrite=overwrite, reads=reads))
        rewording = None
        if writer:
            from datagen.llm.chats import CachedChatClient
            from datagen.retrac.questions.rewording import Rewording

            chats = stack.enter_context(CachedChatClient(writer, server, layout.folder))
            rewording = Rewording(chats, public_name(writer), grower_for(source).solver, exclusion)
        cores = workers if workers is not None or ray else _cores_for(count)
        pool = stack.enter_context(start_workers(cores, processes=True, ray=ray))
        selection = stack.enter_context(closing(Selection(Attempts(source, shape, seed), per_root, pool)))
        advance = stack.enter_context(progress("Questions", count))
        Parts(layout, selection, exclusion, rewording, advance).fill(folder, count)
        earlier = commands_into(source.dataset.manifest, source.as_input.name) if corpus else []
        dataset = folder.finish(write_card, made_after(earlier, QUESTIONS))
    if dataset.counts.kept < count:
        raise DatagenError(f"{_shortfall(dataset.counts, count)}. What was made is in {dataset.path}")
    return dataset


def own_questions(corpus: Corpus, count: int, seed: int = 0) -> list[Question]:
    """The questions that `make_questions` writes at its defaults, in the order in which it makes them."""
    _refuse_too_many(corpus, count, PER_ROOT)
    with (
        start_workers(_cores_for(count), processes=True) as pool,
        closing(Selection(Attempts(corpus, Shape(), seed), PER_ROOT, pool)) as selection,
    ):
        questions = selection.take(count)
    if len(questions) < count:
        raise DatagenError(_shortfall(Counts.of(len(questions), selection.dropped), count))
    return questions


def _cores_for(count: int) -> int | None:
    """Starting processes takes longer than a few hundred questions do."""
    return 1 if count <= 300 else None


def _as_input(path: Path, questions: list[Question]) -> Input:
    if not questions:
        raise DatagenError(f"--exclude {path} has no questions, so it would exclude nothing; give the whole file")
    return Input(input_name(path), hashlib.sha256(msgspec.json.encode(questions)).hexdigest())


def _refuse_too_many(corpus: Corpus, count: int, per_root: int) -> None:
    if count > len(corpus) * per_root:
        raise UsageError(
            f"{len(corpus):,} articles cannot give {count:,} questions at {per_root} a root; ask for fewer, "
            "use a larger corpus, or raise --per-root of `datagen questions`"
        )


_ADVICE = {
    "root_is_full": "raise --per-root",
    "found_by_one_search": "raise --depth or --nodes",
    "no_attribute": "use --answers root",
    "no_unique_tree": "use a corpus with more links",
    "no_question_written": "use a --writer that follows instructions",
    "not_answered_from_evidence": "use a stronger --writer",
    "answered_without_tools": "raise --depth",
    "excluded_answer": "use a corpus that --exclude leaves more of",
    "reply_cut_off": "raise --max-tokens",
}


def _shortfall(counts: Counts, wanted: int) -> str:
    worst = Counter(counts.dropped).most_common(3)
    advice = next((_ADVICE[reason] for reason, _ in worst if reason in _ADVICE), "use a larger corpus")
    return (
        f"stopped at {counts.kept:,} of {wanted:,} questions, since under 1 attempt in 100 still gives one (dropped: "
        f"{', '.join(f'{count:,} {reason}' for reason, count in worst)}); ask for fewer, or {advice}"
    )
