from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from datagen.cli.common import say


def show(
    source: Annotated[
        str, Argument(metavar="PATH", help="A dataset folder, a Hub id, a table file, or one trace in a text file.")
    ],
    id: Annotated[
        str | None, Option(help="Show the row with this id, the article with this title, or this question's rounds.")
    ] = None,
    row: Annotated[int | None, Option(help="Show the row at this position, counted from 0.")] = None,
    config: Annotated[str | None, Option(help="Look in this config only.")] = None,
    split: Annotated[str | None, Option(help="Look in this split only.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page that works offline.")] = None,
    limit: Annotated[int, Option(help="The most rows of each config that the page holds.")] = 100,
    full: Annotated[bool, Option("--full", help="Print prompts and tool results whole.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Let the page replace a file that datagen did not write.")
    ] = False,
) -> None:
    """Look at a dataset or at one row, in the terminal or as a page.

    \b
    datagen show data/blocks
    datagen show data/blocks --row 0
    datagen show data/blocks --html blocks.html
    """
    from datagen.dataset.show.run import show

    show(source, id, row=row, config=config, split=split, html=html, limit=limit, full=full, overwrite=overwrite)
    if html:
        say(f"{html}: open it in a browser")
