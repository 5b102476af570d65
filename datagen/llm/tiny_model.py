"""`--model tiny`: a small Qwen3 with new weights, and a tokenizer made from the dataset."""

import ctypes
import platform
import string
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from torch.nn.functional import linear, pad
from transformers import PreTrainedTokenizerFast, Qwen3Config

_SAMPLED_TEXTS = 20_000
_SAMPLED_MESSAGES = 2_000
_VOCABULARY = 4096
_HEAD_WIDTH = 32
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_PAD, _END, _UNKNOWN = "<|pad|>", "<|im_end|>", "<|unknown|>"

# A token is one value (a cell, a number, a block or an action) with the fixed words around it, so no step of the
# model goes to spelling. `EXPAND sid=0 ACT U -> sid=1 A=(4,3)` is four tokens. A sid is thus another token where it is
# cited than where it is made. Giving it one token solved no more problems (docs/results.md).
_VALUE = r"\(\d+,\d+\)|\d+|\b[A-Z]\b(?![={])|TABLE|PLAN|Walls:"
TRACE_TOKEN = rf"[\s\S]{{0,40}}?(?:{_VALUE})(?: WALL| ->| ?\}})?"


def trace_tokenizer(texts: Iterable[str], token_pattern: str = TRACE_TOKEN) -> PreTrainedTokenizerFast:
    """Make a tokenizer whose vocabulary is the commonest matches of `token_pattern` in these traces.

    A piece that is not in the vocabulary is spelt with shorter tokens, down to single characters.
    """
    split = pre_tokenizers.Split(Regex(token_pattern), "isolated")
    counts = Counter(piece for text in islice(texts, _SAMPLED_TEXTS) for piece, _ in split.pre_tokenize_str(text))
    pieces = {*string.printable, *(piece for piece, _ in counts.most_common(_VOCABULARY))}
    vocabulary = {piece: number for number, piece in enumerate([_PAD, _END, _UNKNOWN, *sorted(pieces)])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token=_UNKNOWN, continuing_subword_prefix=""))
    tokenizer.pre_tokenizer, tokenizer.decoder = split, decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=_PAD, eos_token=_END, unk_token=_UNKNOWN)


def chat_tokenizer(texts: Iterable[str]) -> PreTrainedTokenizerFast:
    """Train a byte-level BPE tokenizer, with ChatML's special tokens, on the texts of some messages."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=_VOCABULARY,
        special_tokens=[_PAD, _END, "<|im_start|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(islice(texts, _SAMPLED_MESSAGES), trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=_PAD, eos_token=_END)


def tiny_config(tokenizer: PreTrainedTokenizerFast, layers: int = 3, width: int = 96) -> Qwen3Config:
    return Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=layers,
        num_attention_heads=width // _HEAD_WIDTH,
        num_key_value_heads=width // _HEAD_WIDTH,
        head_dim=_HEAD_WIDTH,
        max_position_embeddings=65_536,
        rope_parameters={"rope_type": "default", "rope_theta": 1000.0},
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )


def speed_up_on_cpu(network: torch.nn.Module) -> None:
    """Make the tiny model's training steps cheaper on a CPU."""
    # glibc would hand each step's activations back to the system, and the next step would fault them in again.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    # Autocast gains nothing, because it also moves attention to bfloat16, whose backward pass is slow on a CPU.
    if torch.cpu._is_avx512_bf16_supported():
        for layer in network.modules():
            if type(layer) is torch.nn.Linear and layer.bias is None:
                layer.__class__ = _BFloat16Linear


class _BFloat16Linear(torch.nn.Linear):
    """Multiplies in bfloat16 while it trains on a CPU. Its weights and its output keep their type."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not (self.training and input.is_cpu):
            return super().forward(input)
        rows = input.flatten(0, -2).bfloat16()
        # oneDNN compiles and keeps a routine for each shape, so the rows are padded to one of four sizes an octave.
        padding = -len(rows) % (1 << max(0, len(rows).bit_length() - 3))
        products = linear(pad(rows, (0, 0, 0, padding)), self.weight.bfloat16())
        return products[: len(rows)].to(input.dtype).view(*input.shape[:-1], -1)
