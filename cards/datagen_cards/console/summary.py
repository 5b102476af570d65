"""Prints the summary of a dataset in a terminal, with rich."""

import math
import shlex

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from datagen_cards.markdown import is_figure
from datagen_cards.summary import Summary

_BARS = " ▁▂▃▄▅▆▇█"


def terminal() -> Console:
    """A console that takes every string as plain text, and never as markup."""
    return Console(markup=False, emoji=False, highlight=False)


def print_summary(summary: Summary, source: str) -> None:
    console = terminal()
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
