"""What a model's `config.json` says about how datagen trained it. Reading this does not need torch."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from datagen.runtime.options import require
from datagen_formats.errors import DatagenError

Engine = Literal["auto", "transformers", "vllm"]

TINY = "tiny"
"""The name that stands for a small new model, in place of a folder or a Hub id."""
HEURISTIC = "heuristic"
PROCESS_VERIFIER, OUTCOME_VERIFIER = VERIFIERS = ("process verifier", "outcome verifier")
METADATA_KEY = "datagen"
"""The key in `config.json`. That file goes with the weights to the Hub and to any server."""
TRAINING_RECORD = "training.json"


class ModelMetadata(Struct, frozen=True):
    """What datagen trained a model to do. A model from elsewhere has the defaults."""

    task: str | None = None
    """`explicit` or `implicit` for a format of traces, `samples` for research, `heuristic`, or one of `VERIFIERS`."""
    tiny: bool = False
    """Whether the model began as `--model tiny`."""
    reply_tokens: int | None = None
    """Enough tokens for any completion like those that the model was trained on."""
    format: str | None = None
    """For a verifier, the format of the traces that it reads."""

    @property
    def writes_text(self) -> bool:
        return self.task not in (HEURISTIC, *VERIFIERS)

    def uses_vllm(self, engine: Engine) -> bool:
        """Whether vLLM runs this model under the given `--engine`."""
        if engine == "vllm":
            require("vllm", "--engine vllm")
        # transformers finishes with the tiny model before vLLM would have started.
        return engine == "vllm" or (engine == "auto" and not self.tiny and find_spec("vllm") is not None)


def model_name(model: str | Path) -> str:
    """Return a model's Hub id or folder as text, with a leading `~` expanded."""
    return str(Path(model).expanduser()) if str(model).startswith("~") else str(model)


def metadata_in(config: dict[str, Any]) -> ModelMetadata:
    """Return the metadata among the fields of a `config.json`."""
    return msgspec.convert(config.get(METADATA_KEY) or {}, ModelMetadata)


def local_metadata(model: str) -> ModelMetadata | None:
    """Return the metadata of the model in a folder, or None if `model` is not a folder on this machine."""
    folder = Path(model)
    if not folder.is_dir():
        return None
    try:
        record = folder / TRAINING_RECORD
        if record.is_file() and msgspec.json.decode(record.read_bytes(), type=dict).get("complete") is False:
            raise DatagenError(f"{folder} is unfinished; to finish it, run its `datagen train` command again")
        return metadata_in(msgspec.json.decode((folder / "config.json").read_bytes(), type=dict))
    except (OSError, msgspec.DecodeError) as error:
        raise DatagenError(f"{folder} holds no model ({error}); give the --out folder of `datagen train`") from None
