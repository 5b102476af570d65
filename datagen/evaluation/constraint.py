"""`--constrain`: lets a model decode only those tokens that keep its trace legal by the puzzle's own rules.

The grammar works on characters, and `TraceConstraint` applies it to a tokenizer's tokens. It allows every legal step
from every node, in any order, so the search and the plan are still the model's own.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from datagen.lintree.puzzles.problem import Problem, State


class _Alternatives(NamedTuple):
    """Several texts, of which one must be written next."""

    texts: Mapping[str, Any]
    """The part of each text that is still to be written, with a value that says what the text means."""
    then: Callable[[Any], "GrammarCursor"]
    """Takes the value of the text that was written to its end, and returns what may follow it."""


@dataclass(frozen=True)
class GrammarCursor:
    """What may be written next in a trace that is legal so far. It is false if the trace has become illegal."""

    choices: tuple[_Alternatives, ...] = ()
    may_end: bool = False

    def __bool__(self) -> bool:
        return bool(self.choices) or self.may_end

    def __or__(self, other: "GrammarCursor") -> "GrammarCursor":
        return GrammarCursor(self.choices + other.choices, self.may_end or other.may_end)

    @property
    def next_characters(self) -> set[str]:
        return {text[0] for choice in self.choices for text in choice.texts}

    def after(self, written: str) -> "GrammarCursor":
        """Return the cursor after `written` has been added to the trace."""
        result = GrammarCursor()
        for texts, then in self.choices:
            rest = {}
            for text, value in texts.items():
                if written.startswith(text):
                    result |= then(value).after(written[len(text) :]) if text != written else then(value)
                elif text.startswith(written):
                    rest[text[len(written) :]] = value
            result |= _one_of(rest, then)
        return result


def start_of_trace(prompt: str, explicit: bool, max_expansions: int) -> GrammarCursor:
    """Return the cursor before the first character of a trace, in the explicit or the implicit format."""
    problem = Problem.parse(prompt)
    return _text("EXPAND ", partial(_SearchSoFar(problem, explicit, max_expansions, 0, {}).node, problem.start))


def _one_of(texts: Mapping[str, Any], then: Callable[[Any], GrammarCursor]) -> GrammarCursor:
    return GrammarCursor((_Alternatives(texts, then),) if texts else ())


def _text(text: str, then: Callable[[], GrammarCursor]) -> GrammarCursor:
    return _one_of({text: None}, lambda _: then())


@dataclass(frozen=True)
class _SearchSoFar:
    """The search that a trace has written so far. Each method returns the cursor for one part of a line."""

    problem: Problem
    explicit: bool
    budget: int
    nodes: int
    steps: Mapping[str, State]
    """Every step that is legal now, as the start of its line, with the state that the step gives."""

    def node(self, state: State) -> GrammarCursor:
        """The rest of an EXPAND line, which shows the new node's state."""
        sid = f"sid={self.nodes} " if self.explicit else ""
        return _text(f"{sid}{self.problem.show(state)}\n", partial(self._grow, state))

    def _grow(self, state: State) -> GrammarCursor:
        """What follows a new node: the plan if it is a goal, and otherwise a next line, while the budget lasts."""
        problem = self.problem
        if problem.is_goal(state):
            return _text("GOAL_REACHED\nPLAN", partial(self._plan, problem.start, 0))
        moves = problem.moves(state).items()
        if self.explicit:
            steps = {f"EXPAND sid={self.nodes} ACT {action} -> ": child for action, child in moves}
        else:
            steps = {f"EXPAND ACT {action} -> {problem.show(child)}\n": child for action, child in moves}
        grown = replace(self, nodes=self.nodes + 1, steps={**self.steps, **steps})
        if grown.nodes > self.budget or not grown.steps:
            return GrammarCursor(may_end=True)
        return grown._line(frozenset(problem.blocked(state)))

    def _line(self, blocked: frozenset[str]) -> GrammarCursor:
        """A legal step, or a note of one of the newest state's `blocked` moves that has not been noted yet."""
        notes = {f"BLOCKED ACT {move}\n": blocked - {move} for move in blocked}
        return _one_of(self.steps, self.node if self.explicit else self._grow) | _one_of(notes, self._line)

    def _plan(self, state: State, length: int) -> GrammarCursor:
        """The plan's next action, which must be legal in `state`, or the end of the trace."""
        moves = self.problem.moves(state) if length < self.budget else {}
        actions = {f" {action}": child for action, child in moves.items()}
        return _one_of(actions, lambda child: self._plan(child, length + 1)) | GrammarCursor(may_end=True)


class TraceConstraint:
    """Applies the grammar to one tokenizer's tokens. `end` is the id of the token that ends a text."""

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
        self, cursor: GrammarCursor, token: int, logits: Tensor, pick: Callable[[Tensor], Tensor]
    ) -> tuple[int, GrammarCursor]:
        """Return the model's token if it is legal, or else its pick among the legal ones, and the cursor after it.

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

    def _legal(self, cursor: GrammarCursor, written: str) -> Iterator[tuple[int, GrammarCursor]]:
        """Yield each legal token that begins with `written`, with the cursor after that token."""
        for character in cursor.next_characters:
            if (tokens := self._tokens.get(written + character)) is not None:
                after = cursor.after(character)
                yield from ((token, after) for token in tokens)
                yield from self._legal(after, written + character)
