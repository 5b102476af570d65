"""Prints the view of one row, or the summary of a dataset, in a terminal with rich."""

import math
import shlex
from collections.abc import Iterator

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from datagen_cards.console.traces import trace_parts
from datagen_cards.markdown import is_figure
from datagen_cards.summary import Summary
from datagen_cards.views import Facts, QuestionView, ResearchView, RoundView, TraceView, TurnView, View

_ROLES = {"system": "magenta", "user": "cyan", "assistant": "green", "tool": "yellow"}
_CHANGES = {"same": ("  ", ""), "added": ("+ ", "green"), "removed": ("- ", "red")}
_LINES, _CHARACTERS = 6, 600
_BARS = " ▁▂▃▄▅▆▇█"


def print_view(view: View, full: bool) -> None:
    """Print a row. Without `full`, long prompts and tool results are shortened."""
    console = _console()
    console.print(Text.assemble((view.id, "bold"), (f"  {view.group}" * bool(view.group), "bold red")))
    if view.facts:
        console.print(_facts(view.facts))
    if isinstance(view, TraceView):
        parts = trace_parts(view)
    elif isinstance(view, ResearchView):
        parts = _research(view, full)
    elif isinstance(view, QuestionView):
        parts = _question(view)
    else:
        parts = (Group(Text(name, "bold"), Text(text)) for name, text in view.texts)
    for part in parts:
        console.print()
        # A line of a trace is to be read, searched and copied whole.
        console.print(part, soft_wrap=isinstance(view, TraceView) and isinstance(part, Text))


def _facts(facts: Facts) -> Text:
    return Text(", ".join(f"{name} {value}" for name, value in facts), "dim")


def _question(view: QuestionView) -> Iterator[RenderableType]:
    yield Text(view.question)
    if view.answer:
        yield Text.assemble(("Answer: ", "dim"), (view.answer, "bold green"), _evidence(view.evidence))
    if not view.entities:
        return
    trees = {0: Tree(Text(view.entities[0].title, "bold"), guide_style="dim")}
    for index, entity in enumerate(view.entities):
        for clue in entity.clues:
            label = Text(clue.text)
            if clue.child is not None:
                child = view.entities[clue.child]
                label.append(" → ").append(child.title, "bold" if child.clues else "cyan")
                label.append(" (hidden)" if child.clues else " (named)", "dim")
            branch = trees[index].add(label.append(_evidence(clue.evidence)))
            if clue.child is not None:
                trees[clue.child] = branch
    yield trees[0]


def _evidence(passage: str) -> Text:
    return Text(f"\n“{passage}”" if passage else "", "dim italic")


def _research(view: ResearchView, full: bool) -> Iterator[RenderableType]:
    if view.question:
        yield Text.assemble(
            view.question, ("\nGold answer: ", "dim") if view.answer else "", (view.answer or "", "bold")
        )
    for item in view.rounds:
        if item.number:
            yield Rule(_outcome(item), align="left", style="dim")
        yield _facts(item.facts)
        # The state is the last message, and is shown as what changed.
        turns = item.turns[:-1] if item.state else item.turns
        # In a round, the user's messages only repeat the question and the state.
        long_winded = () if full else ("system", "tool", "user") if item.state else ("system", "tool")
        yield from (_turn(turn, turn.role in long_winded) for turn in turns)
        for section in item.state:
            lines = (Text(_CHANGES[change][0] + line, _CHANGES[change][1]) for change, line in section.lines)
            yield Group(Text(f"state: {section.heading}", "bold blue"), *lines)


def _outcome(item: RoundView) -> Text:
    mark = {True: (" (right)", "green"), False: (" (wrong)", "red"), None: ("", "")}[item.correct]
    dropped = (f", dropped: {item.reason}" * bool(item.reason), "red")
    return Text.assemble((f"Round {item.number}: ", "bold"), item.answer or "no answer", mark, dropped)


def _turn(turn: TurnView, shorten: bool) -> Group:
    body = [Text(turn.reasoning.strip(), "dim italic"), Text(turn.content.strip())]
    if shorten:
        body[1] = _shortened(turn.content.strip())
    body += [Text.assemble((f"→ {name}", "bold"), f" {arguments}") for name, arguments in turn.calls]
    heading = Text(turn.role, f"bold {_ROLES.get(turn.role, '')}")
    return Group(heading, Padding(Group(*filter(None, body)), (0, 0, 0, 2), expand=False))


def _shortened(text: str) -> Text:
    start = "\n".join(text.split("\n")[:_LINES])[:_CHARACTERS]
    more = f" [… {len(text) - len(start):,} more characters; --full shows them]" * (start != text)
    return Text.assemble(start, (more, "dim"))


def _console() -> Console:
    """A console that takes every string as plain text, and never as markup."""
    return Console(markup=False, emoji=False, highlight=False)


def print_summary(summary: Summary, source: str) -> None:
    console = _console()
    console.print(Text(summary.title, "bold"), Text(summary.about), sep="\n", width=min(console.width, 100))
    for item in summary.tables:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
        for index, name in enumerate(item.header):
            right = index > 0 and all(is_figure(row[index]) for row in item.rows)
            table.add_column(name, justify="right" if right else "left", overflow="fold")
        for row in item.rows:
            table.add_row(*row)
        console.print(Text(f"\n{item.title}", "bold"), table)
    if summary.distributions:
        plots = Table.grid(padding=(0, 1))
        plots.add_column()
        plots.add_column(justify="right", style="dim")
        for spread in summary.distributions:
            tallest = max(count for _, count in spread.bars)
            bars = "".join(_BARS[math.ceil(8 * count / tallest)] for _, count in spread.bars)
            plots.add_row(
                spread.label, spread.bars[0][0], Text.assemble((bars, "blue"), (f" {spread.bars[-1][0]}", "dim"))
            )
        console.print("", plots)
    if summary.commands:
        console.print(Text("\nMade by", "bold"), *summary.commands, summary.terms, sep="\n", soft_wrap=True)
    source = shlex.quote(source)
    hint = f"\nOne row: datagen show {source} --row 0\nA page:  datagen show {source} --html page.html"
    console.print(Text(hint, "dim"), soft_wrap=True)
