"""Chooses the rows that `show` opens, and gives each the view of its kind."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from datagen_cards.kinds import DatasetKind, kind_of_columns, kind_of_config
from datagen_cards.page import ConfigTab
from datagen_cards.reading import is_conversation, research_view
from datagen_cards.rows import Row, RowReader
from datagen_cards.views import View, ViewOptions
from datagen_formats.errors import DatagenError
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED

_RUNS = 10
# These configs get no tab beside the explicit traces, which have a switch for the format and labels on their steps.
_FOLDED = ("implicit", "steps", "frontier")


@dataclass(frozen=True)
class RowChooser:
    """Finds rows in the configs of a dataset, or in a table file. `place` is how an error names the source."""

    place: str
    configs: dict[str, RowReader]
    """The configs to look in, in order."""
    everything: dict[str, RowReader]
    """All the configs, in which a row's labels and a question's dropped rounds are found."""
    kinds: dict[str, DatasetKind]
    """The kind of each config. A table file has none, since its rows may differ."""
    both_formats: bool

    @classmethod
    def of_dataset(cls, dataset: Dataset, config: str | None, split: str | None, both_formats: bool) -> Self:
        names = [config] if config else dataset.configs
        configs = {name: rows for name in names if (rows := RowReader.of(dataset, name, split))}
        if not configs and (config or split):
            have = "; ".join(f"{name} ({', '.join(dataset.splits(name))})" for name in dataset.configs) or "none"
            raise DatagenError(f"{dataset.path} has no rows in {config or '*'}/{split or '*'}; it has {have}")
        everything = {name: RowReader.of(dataset, name) for name in dataset.configs}
        kinds = {name: kind_of_config(dataset.manifest, name) for name in configs}
        return cls(str(dataset.path), configs, everything, kinds, both_formats)

    @classmethod
    def of_table(cls, path: Path, both_formats: bool) -> Self:
        configs = {"rows": RowReader.of_file(path)}
        return cls(str(path), configs, configs, {}, both_formats)

    def by_row(self, position: int) -> View:
        config, rows = next(iter(self.configs.items()), ("", RowReader(())))
        if not 0 <= position < len(rows):
            raise DatagenError(f"{self.place} has {len(rows):,} rows there, counted from 0; use another --row")
        return self._views(config, rows.take([position]))[0]

    def by_id(self, wanted: str) -> View:
        """The first row with this id or title or, for the id of a question, all of its rounds."""
        for config, rows in self.configs.items():
            for position in itertools.chain(rows.find("id", [wanted]), rows.find("title", [wanted])):
                return self._views(config, rows.take([position]))[0]
            if rounds := self._rounds(config, [wanted]):
                return rounds[0]
        raise DatagenError(f"{self.place} has no row with the id {wanted!r}; `show --row 0` opens the first")

    def tabs(self, limit: int) -> Iterator[ConfigTab]:
        """Yield the tabs of the HTML page, each with up to `limit` rows of one config."""
        for config, rows in self.configs.items():
            if config in _FOLDED and "explicit" in self.configs:
                continue
            groups = rows.first_of_each("reason" if config == REJECTED else "error", limit)
            if len(rows) > limit and groups:
                # A rare reason is the one that people look for, so the reasons take turns.
                turns = itertools.chain(*itertools.zip_longest(*(group.positions for group in groups.values())))
                positions: Sequence[int] = [at for at in turns if at is not None][:limit]
            else:
                positions = rows.spread(limit, _RUNS)
            chosen = rows.take(positions)
            questions = [str(row.values["question_id"]) for row in chosen if row.values.get("question_id") is not None]
            whole = config != REJECTED and len(questions) == len(chosen) and self._rounds(config, questions)
            totals = {name: group.rows for name, group in groups.items() if name}
            yield ConfigTab(config, len(rows), len(chosen), totals, whole or self._views(config, chosen))

    def _rounds(self, config: str, questions: Sequence[str]) -> list[View]:
        """For each of these question ids, one view of its rounds in this config and among the rejected rows."""
        configs = dict.fromkeys([config, REJECTED])
        sources = [self.everything[name] for name in configs if name in self.everything]
        found = [row for rows in sources for row in rows.take(rows.find("question_id", questions))]
        by_question: dict[str, list[Row]] = {question: [] for question in questions}
        for row in found:
            if is_conversation(row.values):
                by_question[str(row.values["question_id"])].append(row)
        return [research_view(rounds) for rounds in by_question.values() if rounds]

    def _views(self, config: str, rows: Sequence[Row]) -> list[View]:
        labels: dict[Any, dict[str, Any]] = {}
        if config in ("explicit", "implicit") and (steps := self.everything.get("steps")):
            found = steps.find("id", [row.values["id"] for row in rows])
            labels = {row.values["id"]: row.values for row in steps.take(itertools.islice(found, len(rows)))}
        options = (ViewOptions(labels.get(row.values["id"]) if labels else None, self.both_formats) for row in rows)
        return [view_of(*pair, self.kinds.get(config)) for pair in zip(rows, options, strict=True)]


def view_of(row: Row, options: ViewOptions, kind: DatasetKind | None = None) -> View:
    """The view that the row's kind gives it. Without a `kind`, it is told from the columns that the row fills."""
    kind = kind or kind_of_columns([name for name, value in row.values.items() if value is not None])
    view: View = resolve_name(kind.view)(row, options)
    return view
