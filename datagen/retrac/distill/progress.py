"""Counts what a research run has done so far, and shows that on the terminal or in the log."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from datagen.llm.replies import Reply, Usage
from datagen.runtime.terminal import log
from datagen_cards.plots import short

_LOG_EVERY_S = 60
# The questions that end first have short rounds, so a warning about the yield waits for a fair number.
_YIELD_AFTER_ROUNDS, _LOW_YIELD = 40, 0.05
_ADVICE = {
    "refused": "relax the service's content filter, or use another service",
    "history_cut": "give the server's true window as --max-context",
    "invalid_tool_call": "check the server's tool parser, and --max-tokens",
    "no_final_answer": "raise --max-turns, --max-context or --max-tokens",
    "too_few_turns": "use harder questions; --min-turns can be lowered afterwards at no cost",
    "no_state": "raise --max-tokens, or give a --state-model",
}


@dataclass
class RunStats:
    """The work in a run's journals, whether this run did it or an earlier one."""

    verdicts: dict[str, list[str | None]] = field(default_factory=dict)
    """For each finished question's id, the reason to drop each of its rounds, or None to keep it."""
    rounds: int = 0
    outcomes: Counter[str | None] = field(default_factory=Counter)
    """How often each of those verdicts was given."""
    usage: Usage = field(default_factory=Usage)
    replies: int = 0
    paid_replies: int = 0
    """Those of the models' replies that this run asked for. The others were stored."""
    sound_turns: int = 0
    """Turns that show that the server parses the model's tool calls."""
    failure: str | None = None
    """Why a question was last left unfinished."""

    def finish_question(self, id: str, reasons: list[str | None]) -> None:
        self.verdicts[id] = reasons
        self.outcomes.update(reasons)

    def count(self, *replies: Reply) -> None:
        # The rule-based teacher's turns take no tokens, and are not counted.
        for usage in (reply.usage for reply in replies if reply.usage.prompt_tokens):
            self.usage += usage
            self.replies += 1

    def add(self, other: "RunStats") -> None:
        self.verdicts |= other.verdicts
        self.rounds += other.rounds
        self.outcomes += other.outcomes
        self.usage += other.usage
        self.replies += other.replies
        self.paid_replies += other.paid_replies
        self.sound_turns += other.sound_turns
        self.failure = other.failure or self.failure


@contextmanager
def display(stats: RunStats, rounds: int, watch_yield: bool) -> Iterator[Callable[[], None]]:
    """Yield a function to call when the stats have changed. A terminal gets a live line, and a log one a minute."""
    started_at = logged_at = time.monotonic()
    rounds_before = stats.rounds

    def status() -> str:
        parts = [f"{stats.rounds:,}/{rounds:,} rounds"]
        if stats.usage.total:
            parts.append(f"{short(stats.usage.prompt_tokens)} tokens in, {short(stats.usage.completion_tokens)} out")
        if stats.outcomes and watch_yield:
            parts.append(f"yield {stats.outcomes[None] / stats.outcomes.total():.0%}")
        if done := stats.rounds - rounds_before:
            left_s = (time.monotonic() - started_at) * max(0, rounds - stats.rounds) / done
            parts.append(f"{timedelta(seconds=round(left_s))} left")
        return " | ".join(parts)

    warned = not watch_yield

    def changed() -> None:
        nonlocal logged_at, warned
        kept, filtered = stats.outcomes[None], stats.outcomes.total()
        if not warned and filtered >= _YIELD_AFTER_ROUNDS and kept < _LOW_YIELD * filtered:
            warned, reason = True, max(filter(None, stats.outcomes), key=stats.outcomes.__getitem__)
            log.warning(
                "warning: the yield is near zero: %d of %d rounds so far pass, most failing as %s; %s",
                *(kept, filtered, reason, _ADVICE.get(reason, "filters can be changed afterwards at no cost")),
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
        grid.add_row(ProgressBar(rounds, stats.rounds, width=10), status())
        return grid

    with Live(console=Console(stderr=True), get_renderable=line, transient=True, redirect_stdout=False):
        yield changed
