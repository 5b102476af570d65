"""Opens a model in two steps, so that whatever can be checked without its weights is checked first."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub.constants
import msgspec
import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from datagen.hub.locate import locate
from datagen.train.record import LESSON, Lesson, lesson_in, local_lesson
from datagen.train.settings import TINY
from datagen.train.tiny import tiny_config
from datagen_formats.errors import DatagenError


@dataclass(frozen=True)
class Model:
    name: str
    config: Any
    tokenizer: Any
    lesson: Lesson

    def weights(self, kind: Any = AutoModelForCausalLM, dtype: torch.dtype = torch.float32) -> Any:
        """In float32 by default, since steps as small as 1e-5 are rounded away in bfloat16."""
        if self.name == TINY:
            return kind.from_config(self.config)
        with loading(self.name):
            return kind.from_pretrained(self.name, config=self.config, dtype=dtype)

    def window(self, wanted: int) -> int:
        """`wanted`, unless the model's context is shorter."""
        return min(wanted, getattr(self.config.get_text_config(), "max_position_embeddings", wanted))

    def learn(self, task: str, reply_tokens: int | None = None) -> None:
        setattr(self.config, LESSON, msgspec.to_builtins(Lesson(task, self.lesson.tiny, reply_tokens)))


def open_model(name: str, new_tokenizer: Callable[[], Any] | None = None) -> Model:
    """`new_tokenizer` makes the tiny model's."""
    _quieten_libraries()
    if name == TINY and new_tokenizer:
        tokenizer = new_tokenizer()
        return Model(name, tiny_config(tokenizer), tokenizer, Lesson(tiny=True))
    # A mistyped folder must not be sent to the Hub as a name.
    if local_lesson(name) is None and "/" in name and not _looks_like_hub_id(name):
        locate(Path(name).absolute())
    with loading(name):
        config = AutoConfig.from_pretrained(name)
        tokenizer = AutoTokenizer.from_pretrained(name)
    if tokenizer.eos_token is None:
        raise DatagenError(f"{name} has no end-of-text token; give a causal language model")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return Model(name, config, tokenizer, lesson_in(config.to_dict()))


def _looks_like_hub_id(name: str) -> bool:
    owner, _, rest = name.partition("/")
    return "/" not in rest and owner not in ("", "data") and not Path(owner).exists()


@contextmanager
def loading(name: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DatagenError(f"{name} cannot be loaded ({cause}); give a Hub id, a model's folder or {TINY}") from None


def tokens_of(tokenizer: Any, texts: Sequence[str], opening: bool = True) -> list[list[int]]:
    """`opening` adds what the model expects at the start of a text."""
    backend = tokenizer.backend_tokenizer
    backend.no_truncation()
    backend.no_padding()
    return [encoding.ids for encoding in backend.encode_batch_fast(texts, add_special_tokens=opening)]


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def has_fast_bfloat16() -> bool:
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def _quieten_libraries() -> None:
    # TRL reports each trainer that is made, through the Hub client, which has read its variable by now.
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "VLLM_NO_USAGE_STATS": "1"}
    logging.disable_progress_bar()
