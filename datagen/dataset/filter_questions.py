"""`datagen filter` on questions: keeps those with a pass rate in a range, and drops those that overlap a benchmark."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from datagen.dataset.derived import schema_of
from datagen.hub.locate import input_name, locate
from datagen.retrac.grading.gold import column_key
from datagen.retrac.questions.exclusion import Benchmarks, locate_benchmarks, read_exclusion
from datagen.retrac.questions.files import QUESTION_COLUMNS, read_questions
from datagen.runtime.options import arguments_for
from datagen.runtime.plugins import load_filters
from datagen_cards.card import write_card
from datagen_cards.edits import fingerprint
from datagen_cards.kinds import original_kind_name
from datagen_cards.provenance import commands_into, made_after
from datagen_filters.runner import FilterRunner, Reason, Rule
from datagen_formats.errors import UsageError
from datagen_formats.manifest import Input, Recipe, sha256_of
from datagen_formats.questions import QUESTIONS, SCHEMA, Question
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED, with_reason
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.tables import read_rows
from datagen_formats.writer import DatasetWriter

Row = dict[str, Any]

_SHARE = r"\s*(\d+\.?\d*|\.\d+)\s*"


def filter_questions(
    path: str | Path | Dataset,
    *,
    pass_rate: str | tuple[float, float] | None = None,
    exclude: Benchmarks = (),
    filters: Sequence[Callable[[Row], str | None] | str] | None = None,
    answer_column: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    license: str | None = None,
) -> Dataset:
    """Write the questions that pass the filters as a new question set, for `train`, `distill`, `eval` or `convert`.

    Args:
        path: A folder of questions, the folder that `evaluate` saved their pass rates in, or a table of questions.
        pass_rate: The lowest and the highest pass rate to keep, as a pair or as text such as `"0.1-0.9"`.
        exclude: Benchmarks whose questions and answers are kept out.
        filters: Functions that take a row as a dict, and return a reason to drop it or None to keep it.
        answer_column: For a table, the column of gold answers.
        out: The folder to write; by default, one under `data/`.
        overwrite: Replace the dataset that is already in the folder.
        license: The licence id for the card; by default that of the questions.

    Example:
        >>> filter_questions("data/rated", pass_rate=(0.1, 0.9), out="data/learnable").counts
    """
    source, plugins = locate(path), load_filters(filters)
    questions = read_questions(source, answer_column=answer_column, warn=True)
    data = Dataset.open(source) if source.is_dir() else None
    if data and (data.default_config != QUESTIONS or not data.shards()):
        raise UsageError(f"{source} holds no question set; give a folder from `datagen questions` or `datagen eval`")
    if pass_rate is None and not (exclude or plugins):
        raise UsageError("no filter is given; for questions use --pass-rate, --exclude or --filter")
    schema = schema_of(data, QUESTIONS) if data else SCHEMA
    bounds = None if pass_rate is None else _read_range(pass_rate)
    if bounds and "pass_rate" not in schema.names:
        raise UsageError(f"{source} is no folder of pass rates; run `datagen eval` on it, and give that run's --out")
    files = locate_benchmarks(exclude)
    exclusion, benchmarks = read_exclusion(files)

    rules: list[Rule[tuple[Question, Row]]] = [lambda pair: exclusion(pair[0])]
    if bounds:
        rules.append(lambda pair: _outside(pair[1]["pass_rate"], *bounds))
    rules.append(lambda pair: next(filter(None, (each.reason_to_drop(pair[1], pair[0].id) for each in plugins)), None))

    options = {"pass_rate": bounds and "{:g}-{:g}".format(*bounds), "exclude": [item.name for item in benchmarks]}
    options |= {"filter": [plugin.label for plugin in plugins], "answer_column": answer_column}
    name = input_name(source)
    before = data.manifest.recipe if data else Recipe(kind="table", command=(), settings={}, license="unknown")
    recipe = Recipe(
        kind=before.kind,
        command=("filter", name, *arguments_for(options | {"license": license})),
        settings=before.settings | {key: value for key, value in options.items() if value},
        seed=before.seed,
        inputs=(*before.inputs, Input(name, fingerprint(data.manifest) if data else sha256_of(source)), *benchmarks),
        license=license or before.license,
        credits=before.credits,
    )
    folder = Path(out or f"data/{Path(name.partition('@')[0]).stem}-filtered").expanduser()
    layout, runner = Layout(folder, {QUESTIONS: schema, REJECTED: with_reason(schema)}), FilterRunner(rules)
    with DatasetWriter(layout, recipe, overwrite=overwrite, reads=[source, *files]) as writer:
        # A user's filter may have been edited since the last run, so it is always run again.
        if plugins or not writer.parts:
            with PartWriter(layout, "all") as part:
                for question, row, split in _with_rows(questions, data):
                    runner.store((question, row), row, part, QUESTIONS, split)
                writer.commit(part.close(runner.counts))
        facts = made_after(commands_into(data.manifest, name), original_kind_name(data.manifest)) if data else {}
        return writer.finish(write_card, facts)


def holds_questions(path: Path) -> bool:
    """Whether `filter` takes a folder or a table for questions. A table has a column of them, and no replies."""
    if path.is_dir():
        return Dataset.open(path).default_config == QUESTIONS
    names = {column_key(name) for row in islice(read_rows(path), 1) for name in row}
    return names.isdisjoint(("messages", "conversations", "completion")) and not names.isdisjoint(QUESTION_COLUMNS)


def _with_rows(questions: Iterator[Question], data: Dataset | None) -> Iterator[tuple[Question, Row, str]]:
    """Each question, with its row and its split. A folder's rows keep all their columns."""
    if data is None:
        return ((question, question.to_row(), question.split) for question in questions)
    splits = (shard.split for shard in data.shards() for _ in range(shard.rows))
    return zip(questions, data.rows(), splits, strict=True)


def _read_range(given: str | tuple[float, float]) -> tuple[float, float]:
    text = given if isinstance(given, str) else "-".join(f"{share:f}" for share in given)
    if (match := re.fullmatch(f"{_SHARE}[-–]{_SHARE}", text)) and float(match[1]) <= float(match[2]) <= 1:
        return (float(match[1]), float(match[2])) if isinstance(given, str) else given
    raise UsageError(f"--pass-rate {given} is not a range within 0 to 1; write it like 0.1-0.9, the lower end first")


def _outside(rate: float, low: float, high: float) -> Reason | None:
    return "pass_rate_too_low" if rate < low else "pass_rate_too_high" if rate > high else None
