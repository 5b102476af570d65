"""The Tree of Thoughts scorers: a language model rates or proposes the steps, and the puzzle's rules apply them."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from datagen.lintree.search.scorers import Score, Step
from datagen.llm.chats import CachedChatClient
from datagen.llm.prompts import Prompts
from datagen.llm.replies import Reply
from datagen_formats.messages import Message

_BEST_RATING = 10
_REMARK = re.compile(r"\s\([^()]*[a-z]{3}[^()]*\)")
_WORD = re.compile(r"(?:[^,(*`]|\([^()]*\))+")

_PROMPTS = Prompts(Path(__file__).with_name("prompts"))


def rate_steps(chats: CachedChatClient, steps: Sequence[Step]) -> list[Score]:
    """Ask the model to rate each step. A reply without a rating gives `nan`, which means no verdict."""
    replies = chats.ask(_chat("rate", step) for step in steps)
    return [_with_cost(Score(_rating(reply) - _BEST_RATING), reply) for reply in replies]


def propose_steps(chats: CachedChatClient, steps: Sequence[Step]) -> list[Score]:
    """Ask the model, once for each node, which actions are worth trying.

    The first action that it names scores 0, the next -1, and so on. Steps that it does not name are pruned.
    """
    families = [list(siblings) for _, siblings in groupby(steps, lambda step: (step.problem, step.before))]
    replies = chats.ask(_chat("propose", siblings[0]) for siblings in families)
    return [score for family in zip(families, replies, strict=True) for score in _scores_of_proposal(*family)]


def _chat(name: str, step: Step) -> list[Message]:
    texts = {field: getattr(step, field) for field in ("prompt", "state", "action", "next_state")}
    return [Message("user", _PROMPTS.render(name, about=step.problem.puzzle.about, **texts))]


def _text_after_label(reply: Reply, label: str) -> str:
    """Return what follows the last `LABEL:` on its line. A reply that was cut off gives nothing."""
    found = [] if reply.cut else re.findall(rf"(?i){label}\W{{0,3}}:(.*)", reply.text)
    return found[-1] if found else ""


def _rating(reply: Reply) -> float:
    number = re.match(r"[\s*`]*([0-9]+(\.[0-9]+)?)", _text_after_label(reply, "RATING"))
    return float(number[1]) if number and float(number[1]) <= _BEST_RATING else math.nan


def _scores_of_proposal(siblings: list[Step], reply: Reply) -> list[Score]:
    """Score the steps from one node by the model's list of actions. The first step carries the cost of the call."""
    legal = siblings[0].problem.moves(siblings[0].before)
    # A remark in brackets is no action. Commas part the actions of a list, but also stand within one: "move(a,b)".
    pieces = (piece.strip("*`.,") for piece in _REMARK.sub("", _text_after_label(reply, "ACTIONS")).split())
    words = dict.fromkeys(word for piece in pieces for word in ([piece] if piece in legal else _WORD.findall(piece)))
    proposed = [word for word in words if word in legal]
    left_out = -math.inf if proposed else math.nan
    first, *rest = (Score(-proposed.index(step.action) if step.action in proposed else left_out) for step in siblings)
    return [_with_cost(replace(first, illegal=len(words) - len(proposed)), reply), *rest]


def _with_cost(score: Score, reply: Reply) -> Score:
    return replace(score, calls=1, tokens=reply.usage.prompt_tokens + reply.usage.completion_tokens)
