"""What a model's folder says of its training. Reading it needs no torch."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from datagen.runtime.extras import require
from datagen.train.settings import Engine
from datagen_formats.errors import DatagenError
from datagen_formats.files import atomic

HEURISTIC = "heuristic"
RECORD = "training.json"
LESSON = "datagen"
"""The key in `config.json`, which goes with the weights to the Hub and to any server."""


class Lesson(Struct, frozen=True):
    """What datagen has taught a model."""

    task: str | None = None
    """`explicit`, `implicit`, `samples` or `heuristic`."""
    tiny: bool = False
    reply_tokens: int | None = None
    """Room enough for any completion like those that it was trained on."""

    def uses_vllm(self, engine: Engine) -> bool:
        if engine == "vllm":
            require("vllm", "--engine vllm")
        # The tiny model is done before vLLM has started.
        return engine == "vllm" or (engine == "auto" and not self.tiny and find_spec("vllm") is not None)


class Progress(Struct, frozen=True, omit_defaults=True):
    """Means over the steps since the entry before."""

    step: int
    loss: float
    reward: float | None = None


class Training(Struct, frozen=True, kw_only=True):
    version: int = 1
    path: str
    settings: dict[str, Any]
    """All that decides the weights."""
    complete: bool = False
    files: tuple[str, ...] = ()
    rows: int = 0
    dropped: dict[str, int] = {}
    history: tuple[Progress, ...] = ()
    seconds: float = 0.0
    """In the steps of the run that finished it."""
    loading_seconds: float = 0.0
    """The part of `seconds` that went to fetching batches."""

    def save(self) -> None:
        with atomic(Path(self.path, RECORD)) as partial:
            partial.write_bytes(msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(self, path="."))))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (path := folder / RECORD).is_file():
            return None
        try:
            record = msgspec.json.decode(path.read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise DatagenError(f"{path} is not datagen's ({error}); restore it, or use another folder") from None
        # These names are deleted by --overwrite, and a model's folder may come from anyone.
        if strange := [name for name in record.files if name in ("", "..") or Path(name).name != name]:
            raise DatagenError(f"{path} names {strange[0]!r}, which is outside its folder; restore it")
        return msgspec.structs.replace(record, path=str(folder))

    def lines(self) -> list[str]:
        first, last = self.history[0], self.history[-1]
        change = f"loss {first.loss:.4f} to {last.loss:.4f}"
        if first.reward is not None:
            change = f"reward {first.reward:.4f} to {last.reward:.4f}"
        dropped = [f"  dropped {count:,}: {reason}" for reason, count in self.dropped.items()]
        return [f"{self.path}: {last.step:,} steps on {self.rows:,} rows, {change}", *dropped]


class Preview(Struct, frozen=True):
    """What a run would train on."""

    example: str
    """With the trained tokens between ⟦ and ⟧."""
    rows: int
    too_long: int
    summary: str

    def lines(self) -> list[str]:
        return [self.example, "", self.summary]


def model_name(model: str | Path) -> str:
    return str(Path(model).expanduser()) if str(model).startswith("~") else str(model)


def lesson_in(config: dict[str, Any]) -> Lesson:
    return msgspec.convert(config.get(LESSON) or {}, Lesson)


def local_lesson(model: str) -> Lesson | None:
    """None unless `model` is a folder on this machine."""
    folder = Path(model)
    if not folder.is_dir():
        return None
    if (record := Training.load(folder)) and not record.complete:
        raise DatagenError(f"{folder} is unfinished; to finish it, run its `datagen train` command again")
    try:
        return lesson_in(msgspec.json.decode((folder / "config.json").read_bytes(), type=dict))
    except (OSError, msgspec.DecodeError) as error:
        raise DatagenError(f"{folder} holds no model ({error}); give the --out folder of `datagen train`") from None
