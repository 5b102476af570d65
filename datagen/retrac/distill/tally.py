"""What a run has done so far, and the live display of it."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from datagen.llm.replies import Reply, Usage
from datagen_cards.plots import short

log = logging.getLogger("datagen")

_LOG_EVERY_S = 60
# The rounds that end first are the short ones, so a verdict on the yield waits for a fair number.
_YIELD_AFTER_ROUNDS, _LOW_YIELD = 40, 0.05
_ADVICE = {
    "invalid_tool_call": "check the server's tool parser, and --max-tokens",
    "no_final_answer": "raise --max-turns, --max-context or --max-tokens",
    "too_few_turns": "use harder questions; --min-turns can be lowered afterwards at no cost",
    "no_state": "raise --max-tokens, or give a --state-model",
}


@dataclass
class Tally:
    questions: int = 0
    rounds: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)
    replies: int = 0
    paid_replies: int = 0
    """Those of the models' replies that this run asked for. The others were stored."""
    sound_turns: int = 0
    failure: str | None = None
    """Why a question was last left unfinished."""

    @property
    def kept(self) -> int:
        return self.rounds - self.dropped.total()

    def count(self, *replies: Reply) -> None:
        # The rule-based teacher's turns take no tokens, and are not counted.
        for usage in (reply.usage for reply in replies if reply.usage.prompt_tokens):
            self.usage += usage
            self.replies += 1

    def add(self, other: "Tally") -> None:
        self.questions += other.questions
        self.rounds += other.rounds
        self.dropped += other.dropped
        self.usage += other.usage
        self.replies += other.replies
        self.paid_replies += other.paid_replies
        self.sound_turns += other.sound_turns
        self.failure = other.failure or self.failure


@contextmanager
def display(tally: Tally, rounds: int, watch_yield: bool) -> Iterator[Callable[[], None]]:
    """Yield a function to call when the tally has changed. A terminal gets a live line, and a log one a minute."""
    started_at = logged_at = time.monotonic()
    rounds_before = tally.rounds

    def status() -> str:
        parts = [f"{tally.rounds:,}/{rounds:,} rounds"]
        if tally.usage.total:
            parts.append(f"{short(tally.usage.prompt_tokens)} tokens in, {short(tally.usage.completion_tokens)} out")
        if tally.rounds and watch_yield:
            parts.append(f"yield {tally.kept / tally.rounds:.0%}")
        if done := tally.rounds - rounds_before:
            left_s = (time.monotonic() - started_at) * max(0, rounds - tally.rounds) / done
            parts.append(f"{timedelta(seconds=round(left_s))} left")
        return " | ".join(parts)

    warned = not watch_yield

    def changed() -> None:
        nonlocal logged_at, warned
        if not warned and tally.rounds >= _YIELD_AFTER_ROUNDS and tally.kept < _LOW_YIELD * tally.rounds:
            warned, reason = True, tally.dropped.most_common(1)[0][0]
            log.warning(
                "warning: the yield is near zero: %d of %d rounds so far pass, most failing as %s; %s",
                *(tally.kept, tally.rounds, reason, _ADVICE[reason]),
            )
        if not sys.stderr.isatty() and time.monotonic() - logged_at > _LOG_EVERY_S:
            logged_at = time.monotonic()
            log.info("%s", status())

    if not sys.stderr.isatty():
        yield changed
        return

    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def line() -> Table:
        grid = Table.grid(padding=(0, 1))
        grid.add_row(ProgressBar(rounds, tally.rounds, width=10), status())
        return grid

    with Live(console=Console(stderr=True), get_renderable=line, transient=True, redirect_stdout=False):
        yield changed
