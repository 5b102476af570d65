"""The `datagen train` command."""

import logging
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from datagen.cli.common import AsJson, say, say_json
from datagen.cli.option_groups import takes
from datagen.train.options import Method, TrainOptions


@takes(TrainOptions)
def train(
    dataset: Annotated[str, Argument(metavar="DIR", help="A folder or Hub id of traces or of distilled samples.")],
    config: Annotated[str | None, Option(help="For traces, explicit or implicit; by default, the model's.")] = None,
    method: Annotated[Method, Option(help="heuristic trains a scorer for the search.")] = "sft",
    model: Annotated[
        str | None, Option(help="A Hub id, a folder, or `tiny` for a small new one; by default, the paper's.")
    ] = None,
    split: Annotated[str | None, Option(help="By default train, and for grpo, rl.")] = None,
    out: Annotated[Path | None, Option(help="The folder to write; by default, one under data/models/.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model that is already in the folder.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print one example with its trained tokens marked, and count the long rows.")
    ] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Train a model on traces or on distilled samples.

    Settings that are left out are the papers', or those that suit the tiny model. The same command goes on from its
    last checkpoint.

    \b
    datagen train data/navigation --model tiny --out data/models/sft
    datagen train data/navigation --method grpo --model data/models/sft
    accelerate launch --no_python datagen train data/samples
    """
    from datagen.train.run import train_model

    # Of the processes that a launcher starts, the first one prints for all.
    is_first = os.environ.get("RANK", "0") == "0"
    if not is_first:
        logging.getLogger("datagen").setLevel(logging.ERROR)
    result = train_model(
        dataset,
        config=config,
        method=method,
        model=model,
        split=split,
        out=out,
        overwrite=overwrite,
        dry_run=dry_run,
        **options,
    )
    if is_first and as_json:
        say_json(result)
    elif is_first:
        say("\n".join(result.lines()))
