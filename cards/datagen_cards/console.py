"""Prints the view of one row, or the summary of a dataset, in a terminal with rich."""

import math
import shlex
from collections.abc import Iterator, Sequence

from rich import box
from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.rule import Rule
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from datagen_cards.markdown import is_figure
from datagen_cards.statistics import Summary
from datagen_cards.views import (
    Facts,
    Grid,
    QuestionView,
    Remaining,
    ResearchView,
    RoundView,
    Stacks,
    StepView,
    TraceView,
    TurnView,
    View,
)

_ROLES = {"system": "magenta", "user": "cyan", "assistant": "green", "tool": "yellow"}
_CHANGES = {"same": ("  ", ""), "added": ("+ ", "green"), "removed": ("- ", "red")}
_LINES, _CHARACTERS = 6, 600
_BARS = " ▁▂▃▄▅▆▇█"

_PLAN, _FAULT = "bold green", "bold red"
_LABELS = {"closer": "green", "no closer": "yellow", "dead end": "red"}
_CONTEXT_LINES = 2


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
    if view.flaw and not isinstance(view, TraceView):
        console.print(Text(view.flaw.message, "red"))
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
    if view.given_answers:
        given = " · ".join(f"{answer.text} ×{answer.runs}" for answer in view.given_answers)
        yield Text.assemble(("The runs answered: ", "dim"), given)
    trees = {root: Tree(Text(view.entities[root].title, "bold"), guide_style="dim") for root in view.roots}
    for index, entity in enumerate(view.entities):
        for clue in entity.clues:
            label = Text(clue.text.removesuffix(" {}").replace("{}", "…"))
            if clue.child is not None:
                child = view.entities[clue.child]
                label.append(" → ").append(child.title, "bold" if child.clues else "cyan")
                label.append(" (hidden)" if child.clues else " (named)", "dim")
            label.append(_remaining(clue.remaining), "dim")
            branch = trees[index].add(label.append(_evidence(clue.evidence)))
            if clue.child is not None:
                trees[clue.child] = branch
    yield from (trees[root] for root in view.roots)


def _remaining(remaining: Remaining | None) -> str:
    if not remaining:
        return ""
    more = " or more" * remaining.more_answers
    return f"  [without it: {remaining.answers:,}{more} answer{'s' * (remaining.answers != 1 or bool(more))}]"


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
    dropped = (f", dropped: {item.reason} ({item.why})" * bool(item.reason), "red")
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


def trace_parts(view: TraceView) -> Iterator[RenderableType]:
    if isinstance(view.board, Grid):
        yield _grid(view.board, view)
    elif isinstance(view.board, Stacks) and view.start:
        wanted = Text("\n".join(f"{block} on {below}" for block, below in view.board.supports.items()))
        goal = _stacks(view.board.goal) if view.board.goal else wanted
        yield Columns(
            [Group(Text("start", "dim"), _stacks(view.start)), Group(Text("goal", "dim"), goal)], padding=(0, 6)
        )
    elif view.prompt:
        yield Text(view.prompt.rstrip())
    if view.steps:
        yield Text("\n").join(_tree(view))
    if view.plan is not None:
        yield Text.assemble(("PLAN ", "dim"), (" ".join(view.plan), _PLAN if view.path and not view.flaw else ""))
    if view.verdict:
        yield Text(f"{view.verdict}; {view.note}", _FAULT if view.flaw else _PLAN if view.is_solved else "")
    if view.flaw:
        place = f"line {view.flaw.line}: " if view.flaw.line else ""
        yield Text("\n").join([Text(f"{place}{view.flaw.code}: {view.flaw.message}", "red"), *_context(view)])


def _grid(board: Grid, view: TraceView) -> Group:
    """Draw the grid in the usual Sokoban signs, and mark the cells of the plan and those that the search only tried."""
    signs = dict.fromkeys(board.walls, ("#", "bright_black"))
    on_plan = set(view.path)
    for step in sorted(view.steps, key=lambda step: step.sid in on_plan):
        if step.pieces and not step.faulty:
            signs[_cell(step.pieces[0])] = ("•", _PLAN) if step.sid in on_plan else ("◦", "blue")
    signs |= dict.fromkeys(board.targets, (".", "bold magenta"))
    for index, cell in enumerate(map(_cell, view.start or ())):
        signs[cell] = ("@+$*"[2 * bool(index) + (cell in board.targets)], "bold yellow" if index else "bold cyan")
    rows = []
    for row in range(board.rows):
        cells = (signs.get((row, column), (" ", "")) for column in range(board.columns))
        rows.append(Text.assemble(*((sign + (sign if sign == "#" else " "), style) for sign, style in cells)))
    boxes = "  $ box" * (len(view.start or ()) > 1)
    legend = Text(f"@ start{boxes}  . goal" + "  • plan  ◦ tried" * bool(view.steps), "dim")
    drawing = Text("\n", no_wrap=True).join(rows)
    return Group(Panel(drawing, width=2 * board.columns + 2, padding=0, border_style="dim"), legend)


def _cell(piece: Sequence[int | str]) -> tuple[int, int]:
    return int(piece[0]), int(piece[1])


def _stacks(stacks: Sequence[Sequence[int | str]]) -> Text:
    width = max(len(str(block)) for stack in stacks for block in stack)
    levels = reversed(range(max(map(len, stacks))))
    rows = [[f"[{stack[at]:^{width}}]" if at < len(stack) else " " * (width + 2) for stack in stacks] for at in levels]
    return Text("\n".join([*map(" ".join, rows), "─" * ((width + 3) * len(stacks) - 1)]))


def _tree(view: TraceView) -> Iterator[Text]:
    """Draw a line for each node. The plan, or else the largest branch, is not indented, so the tree stays narrow."""
    steps, on_plan = view.steps, set(view.path)
    children: list[list[StepView]] = [[] for _ in steps]
    sizes = [1] * len(steps)
    for step in reversed(steps):
        if step.parent is not None:
            children[step.parent].append(step)
            sizes[step.parent] += sizes[step.sid]
    waiting = [(step, "", "") for step in reversed(steps) if step.parent is None]
    while waiting:
        step, lead, margin = waiting.pop()
        yield _line(step, lead, step.sid in on_plan)
        if below := children[step.sid]:
            main = max(below, key=lambda child: (child.sid in on_plan, sizes[child.sid]))
            waiting.append((main, margin, margin))
            waiting += [(child, f"{margin}├─", f"{margin}│ ") for child in below if child is not main]


def _line(step: StepView, lead: str, on_plan: bool) -> Text:
    sign, style = ("✗", _FAULT) if step.faulty else ("●", _PLAN) if on_plan else ("○", "")
    line = Text.assemble((lead, "dim"), (f"{sign} {step.sid} {step.action or 'start'}", style), "  ", step.state)
    if step.label:
        line.append(f"  {step.label}" + f", {step.distance} to go" * (step.distance is not None), _LABELS[step.label])
    if step.blocked:
        line.append("  blocked: " + " ".join(text.partition(" ")[0] for text in step.blocked), "dim")
    return line


def _context(view: TraceView) -> Iterator[Text]:
    """The lines of the trace around its first fault."""
    if view.flaw and (at := view.flaw.line):
        lines = next(iter(view.wordings.values())).lines
        for number in range(max(1, at - _CONTEXT_LINES), min(len(lines), at + _CONTEXT_LINES) + 1):
            yield Text(
                f"{'>' if number == at else ' '} {number:>4} {lines[number - 1]}", "red" if number == at else "dim"
            )
