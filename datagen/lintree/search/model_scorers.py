"""Tree of Thoughts: a language model rates or proposes the steps, and the puzzle's rules apply them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from datagen.lintree.search.scorers import Score, Step
from datagen.llm.chats import CachedChatClient
from datagen.llm.replies import Reply
from datagen_formats.messages import Message

_BEST_RATING = 10

_RATE = """{about}

{prompt}
A search has come to {state} and could take {action}, which gives {next_state}.
How close is that to solving the problem? 0 is hopeless, and 10 is solved.
End your reply with a line of the form
RATING: number"""

_PROPOSE = """{about}

{prompt}
A search has come to {state}.
Name up to three legal actions that are worth trying from there, the best first.
End your reply with a line of the form
ACTIONS: first second third"""


@dataclass(frozen=True)
class Rater:
    """One call a step. A reply with no rating is no verdict."""

    chats: CachedChatClient

    def __call__(self, steps: Sequence[Step]) -> list[Score]:
        replies = self.chats.ask(_chat(_RATE, step) for step in steps)
        return [_charged(Score(_rating(reply) - _BEST_RATING), reply) for reply in replies]


@dataclass(frozen=True)
class Proposer:
    """One call a node. A step's value is minus its place in the list, and those left out are pruned."""

    chats: CachedChatClient

    def __call__(self, steps: Sequence[Step]) -> list[Score]:
        families = [list(siblings) for _, siblings in groupby(steps, lambda step: (step.problem, step.before))]
        replies = self.chats.ask(_chat(_PROPOSE, siblings[0]) for siblings in families)
        return [score for family in zip(families, replies, strict=True) for score in _ranked(*family)]


def _chat(template: str, step: Step) -> list[Message]:
    texts = {name: getattr(step, name) for name in ("prompt", "state", "action", "next_state")}
    return [Message("user", template.format(about=step.problem.puzzle.about, **texts).lstrip())]


def _last_line(reply: Reply, label: str) -> str:
    found = [] if reply.cut else re.findall(rf"(?i){label}\W{{0,3}}:(.*)", reply.text)
    return found[-1] if found else ""


def _rating(reply: Reply) -> float:
    number = re.match(r"[\s*`]*([0-9]+(\.[0-9]+)?)", _last_line(reply, "RATING"))
    return float(number[1]) if number and float(number[1]) <= _BEST_RATING else math.nan


def _ranked(siblings: list[Step], reply: Reply) -> list[Score]:
    words = dict.fromkeys(
        filter(None, (word.strip("*`.") for word in re.split(r"[\s,]+", _last_line(reply, "ACTIONS"))))
    )
    legal = siblings[0].problem.moves(siblings[0].before)
    proposed = [word for word in words if word in legal]
    left_out = -math.inf if proposed else math.nan
    first, *rest = (Score(-proposed.index(step.action) if step.action in proposed else left_out) for step in siblings)
    return [_charged(replace(first, illegal=len(words) - len(proposed)), reply), *rest]


def _charged(score: Score, reply: Reply) -> Score:
    return replace(score, calls=1, tokens=reply.usage.prompt_tokens + reply.usage.completion_tokens)
