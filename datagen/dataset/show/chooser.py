"""Finds the rows that `show` is asked for, or those that deserve a place on a page, and makes their views."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, Self, TypeVar

import msgspec
import polars as pl

from datagen.dataset.show.checks import RowChecker
from datagen.runtime.terminal import log
from datagen_cards.kinds import TABLE, DatasetKind, kind_of, kind_of_columns, kind_of_config
from datagen_cards.page import ConfigTab, ListEntry
from datagen_cards.reading import id_of, research_view, round_number
from datagen_cards.rows import Row, RowReader
from datagen_cards.survey import Survey
from datagen_cards.views import FaultView, QuestionView, ResearchView, View, ViewOptions
from datagen_formats.errors import DatagenError
from datagen_formats.questions import QUESTIONS
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED

Item = TypeVar("Item")

TABLE_ROWS = "rows"
"""The name of the one config that a table file has."""

_RUNS = 10
_MOST_ROUNDS = 64
_NAMED_ROWS = 16
# These configs get no tab beside the explicit traces, which have a switch for the format and labels on their steps.
_FOLDED = ("implicit", "steps", "frontier")


class SurveyedRows(NamedTuple):
    """All the rows of one tab of the page, and what was found in them."""

    name: str
    rows: RowReader
    checker: RowChecker
    survey: Survey


@dataclass(frozen=True)
class RowChooser:
    """Finds rows in the configs of a dataset, or in a table file. `place` is how an error names the source."""

    place: str
    dataset: Dataset | None
    configs: dict[str, RowReader]
    """The configs to look in, in order."""
    checkers: dict[str, RowChecker]
    options: ViewOptions

    @classmethod
    def of_dataset(cls, dataset: Dataset, config: str | None, split: str | None, options: ViewOptions) -> Self:
        names = [config] if config else dataset.configs
        configs = {name: rows for name in names if (rows := RowReader.of(dataset, name, split))}
        if not configs and (config or split):
            have = "; ".join(f"{name} ({', '.join(dataset.splits(name))})" for name in dataset.configs) or "none"
            raise DatagenError(f"{dataset.path} has no rows in {config or '*'}/{split or '*'}; it has {have}")
        checkers = {}
        for name in dataset.manifest.configs:
            kind = kind_of_config(dataset.manifest, name)
            # Other rows were checked when datagen made them.
            is_unchecked = kind.keeps_wrong_rows or kind_of(dataset.manifest) is TABLE
            are_rounds = _are_rounds(dataset.column_types(name))
            checkers[name] = RowChecker(kind, is_unchecked and bool(kind.file_checker), are_rounds)
        settings = dataset.manifest.recipe.settings | dataset.manifest.recipe.adjustable
        return cls(str(dataset.path), dataset, configs, checkers, replace(options, settings=settings))

    @classmethod
    def of_table(cls, path: Path, options: ViewOptions) -> Self:
        rows = RowReader.of_file(path)
        columns = {name for row in rows.first() for name in row.values}
        kind = kind_of_columns(columns)
        checker = RowChecker(kind, bool(kind.file_checker), _are_rounds(columns))
        return cls(str(path), None, {TABLE_ROWS: rows}, {TABLE_ROWS: checker}, options)

    def by_row(self, position: int) -> View:
        config, rows = next(iter(self.configs.items()), ("", RowReader(())))
        if not 0 <= position < len(rows):
            raise DatagenError(f"{self.place} has {len(rows):,} rows there, counted from 0; use another --row")
        return self._views(config, [rows.take([position])])[0]

    def by_id(self, id: str) -> View:
        """The first row with this id or title or, for the id of a question, all of its rounds."""
        wanted = [id, id.strip()]
        # A question's id is also that of a row in the config of questions, so the rounds are looked at first.
        for config, rows in sorted(self.configs.items(), key=lambda item: not self.checkers[item[0]].are_rounds):
            for column in ("id", "title"):
                if found := list(itertools.islice(rows.find(column, wanted), _NAMED_ROWS)):
                    if others := ", ".join(map(str, found[1:])):
                        log.info("Several rows have this id. Give --row for another: %s", others)
                    return self._views(config, [rows.take(found[:1])])[0]
            if self.checkers[config].are_rounds and (rounds := self._rounds(config, wanted)):
                return self._views(config, rounds)[0]
        raise DatagenError(f"{self.place} has no row with the id {id!r}; `show --row 0` opens the first")

    def surveys(self, limit: int) -> Iterator[SurveyedRows]:
        """Go through all the rows of each tab. Dropped rounds of research share a tab with the kept ones."""
        configs = dict(self.configs)
        if "explicit" in configs:
            configs = {name: rows for name, rows in configs.items() if name not in _FOLDED}
        if len(configs) > 1 and REJECTED in configs and self.checkers[REJECTED].are_rounds:
            configs = {self._kept: configs.pop(self._kept, RowReader(())) + configs.pop(REJECTED), **configs}
        for name, rows in configs.items():
            checker = self.checkers[name]
            if checker.are_rounds:
                checker = replace(checker, question_fields=self._question_fields())
            yield SurveyedRows(name, rows, checker, checker.survey(rows, limit))

    def tab(self, surveyed: SurveyedRows) -> ConfigTab:
        """Make a tab that has `survey.limit` entries, or as many as there are."""
        config, rows, checker, survey = surveyed
        if checker.are_rounds:
            questions, strays = _choose_questions(rows, survey)
            groups = [*self._rounds(config, questions), *([row] for row in rows.take(strays))]
        else:
            ranked = survey.ranking(rows.spread(survey.limit, _RUNS))
            groups = [[row] for row in rows.take(_first_distinct(ranked, survey.limit))]
        chosen = list(itertools.chain(*groups))
        listed = survey.listed(map(id_of, chosen), checker.fields_of(chosen)) if chosen else iter(())
        views = zip(self._views(config, groups), groups, strict=True)
        entries = [ListEntry(view, list(itertools.islice(listed, len(group)))) for view, group in views]
        checked = "" if config == REJECTED else checker.sentence(survey)
        return ConfigTab(config, len(rows), entries, survey.filters, survey.ranges, checked)

    @property
    def _kept(self) -> str:
        """The config that the rejected rows were dropped from."""
        return self.dataset.default_config if self.dataset else TABLE_ROWS

    def _whole(self, config: str) -> RowReader:
        """A config with all its splits, even one that was not asked for. It is empty if there is no such config."""
        if self.dataset and config in self.dataset.configs:
            return RowReader.of(self.dataset, config)
        return self.configs.get(config, RowReader(()))

    def _question_fields(self) -> pl.DataFrame | None:
        if not self.dataset or not self._whole(QUESTIONS) or "kind" not in self.dataset.column_types(QUESTIONS):
            return None
        batches = self.dataset.batches(QUESTIONS, None, ["id", "kind", "hops"])
        return pl.concat(map(pl.DataFrame, batches)).rename({"id": "question_id"}).unique("question_id")

    def _rounds(self, config: str, questions: Sequence[str]) -> list[list[Row]]:
        """For each of these question ids, its kept and its dropped rounds, in order."""
        by_question: dict[str, list[Row]] = {question: [] for question in questions}
        for rows in map(self._whole, dict.fromkeys([self._kept if config == REJECTED else config, REJECTED])):
            for row in rows.take(itertools.islice(rows.find("question_id", questions), _MOST_ROUNDS * len(questions))):
                by_question[str(row.values["question_id"])].append(row)
        return [sorted(rows, key=lambda row: round_number(row) or 0) for rows in by_question.values() if rows]

    def _views(self, config: str, groups: Sequence[Sequence[Row]]) -> list[View]:
        """A view for each group, which is one row, or the rounds on one question."""
        checker, firsts = self.checkers[config], [rows[0] for rows in groups]
        labels, asked = self._step_labels(config, firsts), self._questions_of(firsts if checker.are_rounds else [])
        views = []
        for rows, step_labels in zip(groups, labels, strict=True):
            options = replace(self.options, step_labels=step_labels)
            # The rows of a table file may be of different kinds.
            kind = checker.kind if self.dataset else None
            view = research_view(rows, options) if len(rows) > 1 else view_of(rows[0], options, kind)
            if isinstance(view, ResearchView):
                view = msgspec.structs.replace(view, asked=asked.get(str(rows[0].values.get("question_id"))))
            if findings := checker.findings([row.values for row in rows]):
                at, error = min(findings.items())
                place = f"{id_of(rows[at])}: " * (len(rows) > 1)
                flaw = FaultView(None, error.code, place + error.message)
                view = msgspec.structs.replace(view, group=view.group or error.code, flaw=flaw)
            views.append(view)
        return views

    def _step_labels(self, config: str, rows: Sequence[Row]) -> list[dict[str, Any] | None]:
        """For each trace, its row of the `steps` config, if there is one."""
        if config not in ("explicit", "implicit") or not (steps := self._whole("steps")):
            return [None] * len(rows)
        found = steps.take(steps.find("id", [row.values["id"] for row in rows]))
        labels = {(row.values["id"], row.values.get("sample")): row.values for row in found}
        return [labels.get((row.values["id"], row.values.get("sample"))) for row in rows]

    def _questions_of(self, rounds: Sequence[Row]) -> dict[str, QuestionView]:
        """Those of the rounds' questions that the dataset holds with their clues, by id."""
        questions, ids = self._whole(QUESTIONS), [str(row.values.get("question_id")) for row in rounds]
        views = (view_of(row, self.options) for row in questions.take(questions.find("id", ids) if ids else ()))
        return {view.id: view for view in views if isinstance(view, QuestionView) and view.entities}


def view_of(row: Row, options: ViewOptions, kind: DatasetKind | None = None) -> View:
    """The view that the row's kind gives it. Without a `kind`, it is told from the columns that the row fills."""
    kind = kind or kind_of_columns([name for name, value in row.values.items() if value is not None])
    view: View = resolve_name(kind.view)(row, options)
    return view


def _are_rounds(columns: Collection[str]) -> bool:
    return "question_id" in columns and ("messages" in columns or "conversations" in columns)


def _choose_questions(rows: RowReader, survey: Survey) -> tuple[list[str], list[int]]:
    """The ids of the questions whose rounds rank highest, and the positions of any such rows that name no question."""
    ranked = list(survey.ranking(rows.spread(_MOST_ROUNDS * survey.limit, _RUNS)))
    ids = ((row.position, row.values.get("question_id")) for row in rows.take(ranked, ["question_id"]))
    keys: dict[int, str | int] = {position: position if id is None else str(id) for position, id in ids}
    chosen = set(_first_distinct(map(keys.__getitem__, ranked), survey.limit))
    in_order = [key for key in dict.fromkeys(keys.values()) if key in chosen]
    return [key for key in in_order if isinstance(key, str)], [key for key in in_order if isinstance(key, int)]


def _first_distinct(items: Iterable[Item], count: int) -> list[Item]:
    return list(dict.fromkeys(items))[:count]
