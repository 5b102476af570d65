"""What `datagen train` reports: the record of a run, and the preview of a dry run. Nothing here needs torch."""

from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from datagen.llm.model_metadata import TRAINING_RECORD
from datagen_cards.plots import line_plot
from datagen_formats.errors import DatagenError
from datagen_formats.files import write_whole


class LogEntry(Struct, frozen=True, omit_defaults=True):
    """The means over the steps since the previous entry."""

    step: int
    loss: float
    reward: float | None = None
    solve_rate: float | None = None
    """The share of the rollouts on puzzles that earned a reward."""
    expansions: float | None = None
    """The mean number of expansions in those rollouts."""
    tool_calls: float | None = None
    """The mean number of calls in a rollout on a question."""
    test_solve_rate: float | None = None
    """With `--eval-steps`, the share of the test problems that the model solved at this step."""
    test_expansions: float | None = None

    def measures(self) -> dict[str, float]:
        """Return the values that were measured, by their names in plain words."""
        values = msgspec.structs.asdict(self).items()
        return {name.replace("_", " "): value for name, value in values if name != "step" and value is not None}


class TrainingRecord(Struct, frozen=True, kw_only=True):
    """The settings and the history of one run. It is saved beside the weights, as `training.json`."""

    version: int = 1
    path: str
    settings: dict[str, Any]
    """All the settings that decide the weights."""
    complete: bool = False
    files: tuple[str, ...] = ()
    """The names of the files that datagen wrote, and may therefore replace."""
    rows: int = 0
    dropped: dict[str, int] = {}
    history: tuple[LogEntry, ...] = ()
    seconds: float = 0.0
    """The time spent in training, by the last run if the training was resumed."""

    def save(self, folder: Path) -> None:
        write_whole(folder / TRAINING_RECORD, msgspec.json.format(msgspec.json.encode(replace(self, path="."))))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Return the record in a folder, or None if the folder has none."""
        if not (path := folder / TRAINING_RECORD).is_file():
            return None
        try:
            record = msgspec.json.decode(path.read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise DatagenError(f"{path} is not datagen's ({error}); restore it, or use another folder") from None
        # These names are deleted by --overwrite, and a model's folder may come from anyone.
        if strange := [name for name in record.files if name in ("", "..") or Path(name).name != name]:
            raise DatagenError(f"{path} names {strange[0]!r}, which is outside its folder; restore it")
        return replace(record, path=str(folder))

    def curves(self) -> dict[str, list[tuple[int, float]]]:
        """Return the step and the value of each measurement, by the name of what was measured."""
        curves: dict[str, list[tuple[int, float]]] = {}
        for entry in self.history:
            for name, value in entry.measures().items():
                curves.setdefault(name, []).append((entry.step, value))
        return curves

    def save_plots(self, folder: Path) -> None:
        """Draw a plot of each measure over the steps. The test's solve rate shares one with that of the rollouts."""
        plots: dict[str, dict[str, list[tuple[int, float]]]] = {}
        for name, curve in self.curves().items():
            plots.setdefault(name.removeprefix("test "), {})[name] = curve
        for name, series in plots.items():
            plot = line_plot(series, title=f"{name.capitalize()} in training", x_label="step", y_label=name)
            (folder / f"{name.replace(' ', '-')}.svg").write_text(plot, encoding="utf-8")

    def lines(self) -> list[str]:
        return [
            f"{self.path}: {self.history[-1].step:,} steps on {self.rows:,} rows",
            *(f"  {name} {curve[0][1]:.4g} to {curve[-1][1]:.4g}" for name, curve in self.curves().items()),
            *(f"  dropped {count:,}: {reason}" for reason, count in self.dropped.items()),
        ]


class TrainingPreview(Struct, frozen=True):
    """What a run would train on."""

    example: str
    """One example, with its trained tokens between ⟦ and ⟧."""
    rows: int
    too_long: int
    summary: str
    memory_bytes: int | None = None
    """The estimated peak on each GPU, for `sft` and `grpo` on a pretrained model."""

    def lines(self) -> list[str]:
        return [self.example, "", self.summary]
