"""Opens a model in this process with transformers. Importing this module needs the `train` extra.

The config and the tokenizer are loaded first and the weights later, so that a wrong call fails before the slow step.
"""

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
from datagen.llm.model_metadata import METADATA_KEY, TINY, ModelMetadata, local_metadata, metadata_in
from datagen.llm.tiny_model import speed_up_on_cpu, tiny_config
from datagen_formats.errors import DatagenError


@dataclass(frozen=True)
class LocalModel:
    """A model's config and tokenizer. `name` is its folder, its Hub id or `tiny`."""

    name: str
    config: Any
    tokenizer: Any
    metadata: ModelMetadata

    def load_weights(self, auto_class: Any = AutoModelForCausalLM, dtype: torch.dtype = torch.float32) -> Any:
        """Return the network. The default is float32, because bfloat16 rounds away updates as small as 1e-5."""
        if self.name == TINY:
            network = auto_class.from_config(self.config)
        else:
            with loading(self.name):
                network = auto_class.from_pretrained(self.name, config=self.config, dtype=dtype)
        if self.metadata.tiny:
            speed_up_on_cpu(network)
        return network

    def fit_to_context(self, tokens: int) -> int:
        """Return `tokens`, or the length of the model's context if that is shorter."""
        return min(tokens, getattr(self.config.get_text_config(), "max_position_embeddings", tokens))

    def set_task(self, task: str, reply_tokens: int | None = None, format: str | None = None) -> None:
        """Write what the model is being trained to do into its config, which is saved with the weights."""
        metadata = ModelMetadata(task, self.metadata.tiny, reply_tokens, format)
        setattr(self.config, METADATA_KEY, msgspec.to_builtins(metadata))


def open_model(name: str, new_tokenizer: Callable[[], Any] | None = None) -> LocalModel:
    """Open a folder or a Hub id. For `tiny`, make a new model around the tokenizer that `new_tokenizer` returns."""
    _turn_off_telemetry_and_bars()
    if name == TINY and new_tokenizer:
        tokenizer = new_tokenizer()
        return LocalModel(name, tiny_config(tokenizer), tokenizer, ModelMetadata(tiny=True))
    # A mistyped folder must not be sent to the Hub as a name, so `locate` reports it as missing.
    if local_metadata(name) is None and "/" in name and not _looks_like_hub_id(name):
        locate(Path(name).absolute())
    with loading(name):
        config = AutoConfig.from_pretrained(name)
        tokenizer = AutoTokenizer.from_pretrained(name)
    if tokenizer.eos_token is None:
        raise DatagenError(f"{name} has no end-of-text token; give a causal language model")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return LocalModel(name, config, tokenizer, metadata_in(config.to_dict()))


def _looks_like_hub_id(name: str) -> bool:
    owner, _, rest = name.partition("/")
    return "/" not in rest and owner not in ("", "data") and not Path(owner).exists()


@contextmanager
def loading(name: str | Path) -> Iterator[None]:
    """Turn a failure to load one of the model's files into one error that names the model."""
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DatagenError(f"{name} cannot be loaded ({cause}); give a Hub id, a model's folder or {TINY}") from None


def tokens_of(tokenizer: Any, texts: Sequence[str], opening: bool = True) -> list[list[int]]:
    """Return each text's token ids. `opening` adds any special token that the model expects at the start."""
    backend = tokenizer.backend_tokenizer
    backend.no_truncation()
    backend.no_padding()
    return [encoding.ids for encoding in backend.encode_batch_fast(texts, add_special_tokens=opening)]


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def has_fast_bfloat16() -> bool:
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def _turn_off_telemetry_and_bars() -> None:
    # TRL reports each new trainer through the Hub client, which may have read the environment variable already.
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "VLLM_NO_USAGE_STATS": "1"}
    logging.disable_progress_bar()
