"""The generation constraint: the grammar of legal traces, applied to a model's tokens."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from datagen.evaluation.grammar import Cursor


class Constraint:
    def __init__(self, tokenizer: Any, end: int) -> None:
        # Some tokenizers drop a space that opens the text, so each token is decoded after another.
        anchor = tokenizer.encode("A", add_special_tokens=False)
        pairs = [[*anchor, token] for token in range(len(tokenizer))]
        decoded = tokenizer.backend_tokenizer.decode_batch([anchor, *pairs], skip_special_tokens=True)
        self._texts = {token: text[len(decoded[0]) :] for token, text in enumerate(decoded[1:]) if text != decoded[0]}
        self._end = end
        self._tokens: dict[str, list[int]] = {}
        """For each text that some token begins with, the tokens that are exactly it."""
        for token, text in self._texts.items():
            for length in range(1, len(text)):
                self._tokens.setdefault(text[:length], [])
            self._tokens.setdefault(text, []).append(token)

    def enforce(
        self, cursor: Cursor, token: int, logits: Tensor, pick: Callable[[Tensor], Tensor]
    ) -> tuple[int, Cursor]:
        """The model's token if it is legal, else its pick among the legal ones, and the cursor after that.

        This draws each legal token as often as masking would, and spares a trained model the cost of the mask.
        """
        if token == self._end and cursor.may_end:
            return token, cursor
        if token in self._texts and (after := cursor.after(self._texts[token])):
            return token, after
        legal = dict(self._legal(cursor, ""))
        if cursor.may_end or not legal:
            legal[self._end] = cursor
        tokens = sorted(legal)
        token = tokens[int(pick(logits[None, torch.tensor(tokens, device=logits.device)]))]
        return token, legal[token]

    def _legal(self, cursor: Cursor, written: str) -> Iterator[tuple[int, Cursor]]:
        for character in cursor.next_characters:
            if (tokens := self._tokens.get(written + character)) is not None:
                after = cursor.after(character)
                yield from ((token, after) for token in tokens)
                yield from self._legal(after, written + character)
