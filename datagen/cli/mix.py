"""`datagen mix`: join several datasets into one."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from datagen.cli.common import License, Out, Overwrite, Seed, report_made
from datagen_formats.errors import UsageError


def mix(
    datasets: Annotated[
        list[str],
        Argument(metavar="PATH[:WEIGHT]...", help="Datasets of one kind. A weight is a share of train and rl."),
    ],
    rows: Annotated[int | None, Option(help="The most rows in each of train and rl.")] = None,
    order: Annotated[
        Literal["shuffle", "difficulty", "given"], Option(help="The order of the rows; difficulty is easy to hard.")
    ] = "shuffle",
    extra_test: Annotated[
        list[str] | None,
        Option(metavar="NAME=PATH", help="Add this dataset's test rows as a split of that name; repeatable."),
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    license: License = None,
) -> None:
    """Join datasets of traces, questions or samples, with no problem in two splits.

    \b
    datagen mix data/blocks data/sokoban:2 --out data/both
    datagen mix data/small data/large --order difficulty --extra-test hard=data/huge
    """
    from datagen.dataset.mix.run import mix

    tests: dict[str, str] = {}
    for name, _, path in (text.partition("=") for text in extra_test or ()):
        if not path or name in tests:
            raise UsageError(f"--extra-test {name} needs a name of its own and a dataset; write it like hard=data/big")
        tests[name] = path
    sources, weights = zip(*map(_with_weight, datasets), strict=True)
    options = {"extra_test": tests, "seed": seed, "out": out, "overwrite": overwrite, "license": license}
    report_made(mix(sources, weights=weights, rows=rows, order=order, **options))  # type: ignore[arg-type]


def _with_weight(text: str) -> tuple[str, float | None]:
    """Split `PATH:WEIGHT`, unless a folder has that whole name."""
    match = re.fullmatch(r"(.+):(-?[0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?)", text)
    return (match[1], float(match[2])) if match and not Path(text).exists() else (text, None)
