from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from datagen.cli.common import AsJson, say, say_json
from datagen_formats.errors import DatagenError


def convert(
    source: Annotated[
        str, Argument(metavar="PATH", help="A dataset folder, a Hub id, a table file, or one trace in a text file.")
    ],
    out: Annotated[Path, Option(help="A folder, or one file that ends in .jsonl, .parquet or .arrow.")],
    to: Annotated[
        Literal["explicit", "implicit", "tree", "messages", "sharegpt"] | None,
        Option(help="The format of the rows; by default they stay as they are."),
    ] = None,
    shards: Annotated[
        Literal["arrow", "parquet"] | None, Option(help="The format of a folder's shards; by default arrow.")
    ] = None,
    config: Annotated[str | None, Option(help="Convert this config only.")] = None,
    split: Annotated[str | None, Option(help="Convert this split only.")] = None,
    arguments: Annotated[
        Literal["auto", "objects", "text"],
        Option(help="Tool arguments under --to messages. auto gives objects, unless loading would change a number."),
    ] = "auto",
    skip_invalid: Annotated[
        bool, Option("--skip-invalid", help="Leave out and count the rows that cannot be converted.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace what is already at --out.")] = False,
    as_json: AsJson = False,
) -> None:
    """Convert rows to another format, or to another kind of file.

    \b
    datagen convert data/samples --to sharegpt --split train --out train.jsonl
    datagen convert data/blocks --shards parquet --out data/blocks-parquet
    datagen convert outputs.jsonl --to explicit --skip-invalid --out explicit.jsonl
    """
    from datagen.dataset.convert.run import convert

    done = convert(
        source,
        out,
        to=to,
        shards=shards,
        config=config,
        split=split,
        arguments=arguments,
        skip_invalid=skip_invalid,
        overwrite=overwrite,
    )
    if as_json:
        say_json(done)
    else:
        say(f"{done.path}: {done.rows:,} row{'s' * (done.rows != 1)}")
        if done.ambiguous or to in ("explicit", "tree"):
            how = ", settled by the `parents` column or else as the earliest"
            say(f"  ambiguous steps: {done.ambiguous:,}" + how * bool(done.ambiguous))
        for reason, count in done.skipped.items():
            say(f"  skipped {count:,}: {reason}")
    if not done.rows:
        raise DatagenError(f"no row of {source} can be converted; run without --skip-invalid to see why")
