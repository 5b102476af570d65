"""`--model tiny`: a small Qwen3 with new weights, and a tokenizer made from the dataset."""

import string
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast, Qwen3Config

_SAMPLED_TEXTS = 20_000
_SAMPLED_MESSAGES = 2_000
_VOCABULARY = 4096
_PAD, _END, _UNKNOWN = "<|pad|>", "<|im_end|>", "<|unknown|>"

# A token is one value (a cell, a number, a block or an action) with the fixed words around it, so no step of the
# model goes to spelling. `EXPAND sid=0 ACT U -> sid=1 A=(4,3)` is four tokens.
_VALUE = r"\(\d+,\d+\)|\d+|\b[A-Z]\b(?![={])|TABLE|PLAN|Walls:"
_TRACE_TOKEN = rf"[\s\S]{{0,40}}?(?:{_VALUE})(?: WALL| ->| ?\}})?"


def trace_tokenizer(texts: Iterable[str]) -> PreTrainedTokenizerFast:
    """Make a tokenizer whose vocabulary is the commonest pieces of these traces.

    A piece that is not in the vocabulary is spelt with shorter tokens, down to single characters.
    """
    split = pre_tokenizers.Split(Regex(_TRACE_TOKEN), "isolated")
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


def tiny_config(tokenizer: PreTrainedTokenizerFast) -> Qwen3Config:
    return Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=96,
        intermediate_size=192,
        num_hidden_layers=3,
        num_attention_heads=3,
        num_key_value_heads=3,
        head_dim=32,
        max_position_embeddings=65_536,
        rope_parameters={"rope_type": "default", "rope_theta": 1000.0},
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
