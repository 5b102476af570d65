"""Turns rows into tokens and labels. A row that cannot be trained on whole is dropped and counted, never cut."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from datagen.llm.chat_template import ChatTemplateError, Transcript, transcripts
from datagen.llm.local_model import tokens_of
from datagen_formats.chunking import chunks
from datagen_formats.conversations import read_conversation
from datagen_formats.files import atomic

IGNORED = -100
"""The label of a token that is left out of the loss."""
SCHEMA = pa.schema([("input_ids", pa.list_(pa.int32())), ("labels", pa.list_(pa.int32())), ("length", pa.int32())])


@dataclass(frozen=True)
class TokenizedExample:
    """One training sequence. Each label is the token itself, or `IGNORED` where the token is not trained."""

    tokens: NDArray[np.int32]
    labels: NDArray[np.int32]
    lost: frozenset[str] = frozenset()
    """What the chat template left out of the trained turns."""

    def marked(self, tokenizer: Any) -> str:
        """Return the text, with the trained parts between ⟦ and ⟧."""
        runs = groupby(zip(self.tokens.tolist(), self.labels != IGNORED, strict=True), key=lambda pair: pair[1])
        texts = ((trained, tokenizer.decode([token for token, _ in run])) for trained, run in runs)
        return "".join(f"⟦{text}⟧" if trained else text for trained, text in texts)


Encoded = Sequence[TokenizedExample] | str
"""The examples that one row gives, or the reason why it gives none."""


@dataclass
class TokenCounts:
    """How many rows, sequences and tokens were kept for training, and why the other rows were dropped."""

    rows: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    lost: Counter[str] = field(default_factory=Counter)
    """For each part of a turn that the chat template leaves out, the rows that lose it."""
    sequences: int = 0
    tokens: int = 0
    trained_tokens: int = 0
    most_trained: int = 0
    """The most trained tokens in one sequence."""
    longest: int = 0
    """The tokens in the longest sequence, counting the rows that were dropped."""
    longest_kept: int = 0

    def keep(
        self, rows: Iterable[Encoded], max_length: int, advance: Callable[[int], None]
    ) -> Iterator[TokenizedExample]:
        """Yield the examples of the rows that have at most `max_length` tokens, and count all rows."""
        for row in rows:
            advance(1)
            if isinstance(row, str):
                self.dropped[row] += 1
                continue
            length = max(len(example.tokens) for example in row)
            self.longest = max(self.longest, length)
            if length > max_length:
                self.dropped["too_long"] += 1
                continue
            self.rows, self.longest_kept = self.rows + 1, max(self.longest_kept, length)
            self.lost.update({part for example in row for part in example.lost})
            for example in row:
                trained = int(np.count_nonzero(example.labels != IGNORED))
                self.sequences += 1
                self.tokens += len(example.tokens)
                self.trained_tokens += trained
                self.most_trained = max(self.most_trained, trained)
                yield example


def encode_traces(tokenizer: Any, rows: Iterable[dict[str, Any]], keep_failed: bool = False) -> Iterator[Encoded]:
    """Tokenize traces. The completion and the end-of-text token are trained, and the prompt is not."""
    end = tokenizer.eos_token_id
    for chunk in chunks(rows, 512):
        # The two are tokenized separately, because at inference the prompt is tokenized alone.
        prompts = tokens_of(tokenizer, [row["prompt"] for row in chunk])
        completions = tokens_of(tokenizer, [row["completion"] for row in chunk], opening=False)
        for row, prompt, completion in zip(chunk, prompts, completions, strict=True):
            # In a CSV file the value is text.
            if str(row.get("solved")).lower() == "false" and not keep_failed:
                yield "failed_search"
                continue
            tokens = np.array([*prompt, *completion, end], np.int32)
            labels = tokens.copy()
            labels[: len(prompt)] = IGNORED
            yield [TokenizedExample(tokens, labels)]


def encode_samples(tokenizer: Any, rows: Iterable[dict[str, Any]]) -> Iterator[Encoded]:
    """Tokenize conversations with the chat template. Only the assistant's turns are trained."""

    def written(row: dict[str, Any]) -> list[Transcript] | str:
        try:
            messages = read_conversation(row["messages"])
            return transcripts(tokenizer, messages, row.get("tools")) or "the assistant says nothing"
        except ChatTemplateError as error:
            return f"the chat template {error}"
        except ValueError:
            return "the messages or the tools cannot be read"

    for chunk in chunks(map(written, rows), 16):
        examples = iter(labelled(tokenizer, [each for row in chunk if not isinstance(row, str) for each in row]))
        yield from (row if isinstance(row, str) else [*islice(examples, len(row))] for row in chunk)


def labelled(tokenizer: Any, written: Sequence[Transcript]) -> list[TokenizedExample]:
    """Tokenize transcripts, and label the assistant's turns in them."""
    texts = [transcript.text for transcript in written]
    encodings = tokenizer(texts, add_special_tokens=False, verbose=False).encodings if texts else ()
    return [_labelled(*pair) for pair in zip(written, encodings, strict=True)]


def _labelled(transcript: Transcript, encoding: Any) -> TokenizedExample:
    """Label the turns by their place in the text, so that role marks in a page cannot pass for a turn."""
    tokens = np.array(encoding.ids, np.int32)
    labels = np.full_like(tokens, IGNORED)
    for start, end in transcript.trained:
        # Some tokenizers map white space to no token.
        first = next(token for at in range(start, end) if (token := encoding.char_to_token(at)) is not None)
        turn = slice(first, encoding.char_to_token(end - 1) + 1)
        labels[turn] = tokens[turn]
    return TokenizedExample(tokens, labels, transcript.lost)


def write_arrow(path: Path, schema: pa.Schema, rows: Iterable[tuple[Any, ...]]) -> None:
    """Write rows to an Arrow file, so that memory stays flat and all processes share one copy."""
    with atomic(path) as partial, pa.OSFile(str(partial), "wb") as file, pa.ipc.new_stream(file, schema) as writer:
        for chunk in chunks(rows, 256):
            writer.write_batch(pa.record_batch([*map(list, zip(*chunk, strict=True))], schema=schema))
