"""Draws a trace in a terminal: its board, and its search as a tree."""

from collections.abc import Iterator, Sequence

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.text import Text

from datagen_cards.views import Grid, Stacks, StepView, TraceView

_PLAN, _FAULT = "bold green", "bold red"
_LABELS = {"closer": "green", "no closer": "yellow", "dead end": "red"}
_CONTEXT_LINES = 2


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
        yield Text(f"{view.verdict}; {view.note}", _FAULT if view.flaw else _PLAN)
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
