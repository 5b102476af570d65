"""The dataset that `eval` leaves of a question set: each question, with the share of runs that answered it rightly."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from datagen.llm.identity import digest, public_name
from datagen.retrac.distill.config import ResearchConfig
from datagen.retrac.distill.judge import judge_settings
from datagen.retrac.distill.question_set import QuestionSet
from datagen.runtime.options import arguments_for
from datagen_cards.card import write_card
from datagen_cards.provenance import commands_into, made_after
from datagen_formats import questions
from datagen_formats.errors import UsageError
from datagen_formats.manifest import MANIFEST, Counts, Manifest, Recipe
from datagen_formats.questions import QUESTIONS, Question
from datagen_formats.schemas import column
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter

PASS_RATES = "pass_rates"

SCHEMA = pa.schema(
    [
        *questions.SCHEMA,
        column("pass_rate", pa.float64(), "The share of the runs whose answer was right."),
        column("runs", pa.int32(), "Independent runs of one round on the question."),
        column("passes", pa.int32(), "The runs whose answer was right."),
        column("given_answers", pa.list_(pa.string()), "Each run's answer, or null if it gave none."),
        column("mean_calls", pa.float64(), "Tool calls in a run, on average."),
    ]
)


@dataclass(frozen=True)
class RunOutcome:
    """What one run on a question came to."""

    answer: str | None
    correct: bool
    calls: int


class PassRateWriter:
    """Writes the dataset. It is made before any model is asked, so that a wrong `--out` costs nothing.

    `arguments` are those of `evaluate`, with `runs` and `split` as they were settled.
    """

    def __init__(self, config: ResearchConfig, asked: QuestionSet, arguments: Mapping[str, Any]) -> None:
        assert asked.input is not None
        self._recipe, corpus = _recipe(config, asked, arguments), config.corpus
        words = (asked.input.name, Path(config.teacher_name).name, digest(self._recipe)[:6])
        default = Path("data/outputs", re.sub(r"[^\w.-]+", "-", "-".join(words)))
        self.folder = Path(arguments["out"] or default).expanduser()
        self._reads = [arguments["questions"]]
        if self.folder.resolve() == arguments["questions"].resolve():
            raise UsageError(f"writing {self.folder} would replace its own input; use another --out")
        if (self.folder / MANIFEST).exists() and (kind := Manifest.load(self.folder).recipe.kind) != PASS_RATES:
            raise UsageError(f"{self.folder} holds {kind}, which the pass rates would replace; use another --out")
        self._earlier = commands_into(asked.manifest, asked.input.name) if asked.manifest else []
        if arguments["corpus"] is not None and corpus.articles:
            self._earlier[:0] = commands_into(corpus.articles.dataset.manifest, corpus.as_input.name)

    def write(self, outcomes: Iterable[tuple[Question, Sequence[RunOutcome]]]) -> None:
        """Replace any earlier pass rates in the folder. Its journals and replies stay, so those can be had again."""
        layout, rows = Layout(self.folder, {QUESTIONS: SCHEMA}), 0
        with DatasetWriter(layout, self._recipe, overwrite=True, reads=self._reads) as writer:
            with PartWriter(layout, "all") as part:
                for question, runs in outcomes:
                    part.add(QUESTIONS, question.split, question.to_row() | _rated(runs))
                    rows += 1
                writer.commit(part.close(Counts.of(rows)))
            writer.finish(write_card, made_after(self._earlier, PASS_RATES))


def _rated(runs: Sequence[RunOutcome]) -> dict[str, Any]:
    passes = sum(run.correct for run in runs)
    return {
        "pass_rate": passes / len(runs),
        "runs": len(runs),
        "passes": passes,
        "given_answers": [run.answer for run in runs],
        "mean_calls": sum(run.calls for run in runs) / len(runs),
    }


def _recipe(config: ResearchConfig, asked: QuestionSet, arguments: Mapping[str, Any]) -> Recipe:
    assert asked.input is not None and asked.terms is not None
    counts = {name: arguments[name] for name in ("split", "limit", "rounds", "runs", "answer_column")}
    settings = config.settings | counts | judge_settings(config.judging, config.prompts)
    flags = {"corpus": None if arguments["corpus"] is None else config.corpus.as_input.name, **settings}
    flags |= {
        "model": config.model and public_name(config.model),
        "teacher": config.user_teacher and config.user_teacher.label,
        "base_url": "URL" if config.server.base_url else None,
        "search_url": config.live.search_url and "SEARCH_URL",
        "prompts": config.loop.prompts and Path(config.loop.prompts).resolve().name,
        "own_teacher": None,
        "judge_prompts": None,
    }
    # `validate` needs the relation table that the questions were made with, and the card names their writer.
    made_with = asked.manifest.recipe.settings if asked.manifest else {}
    inherited = {name: made_with[name] for name in ("writer", "relations") if name in made_with}
    return Recipe(
        kind=PASS_RATES,
        command=("eval", asked.input.name, *arguments_for(flags)),
        settings=inherited | settings | {"teacher": config.teacher_name},
        inputs=(config.corpus.as_input, asked.input),
        license=asked.terms.license,
        credits=asked.terms.credits,
    )
