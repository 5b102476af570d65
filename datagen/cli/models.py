"""The commands that train a model and score it: `train` and `eval`."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from datagen.cli.common import AsJson, say, say_json, takes
from datagen.cli.distill import AnswerColumn, CorpusFlag, ToolFlags
from datagen.evaluation.options import EvalOptions, ResearchOptions
from datagen.llm.options import ServerOptions
from datagen.retrac.agent.options import JudgeOptions, LoopOptions, WikiOptions
from datagen.runtime.terminal import log
from datagen.train.options import Method, TrainOptions


@takes(TrainOptions, WikiOptions, without=("lora",))
def train(
    dataset: Annotated[
        str, Argument(metavar="PATH", help="A folder or Hub id of traces, samples or questions, or a table file.")
    ],
    config: Annotated[
        str | None, Option(help="For traces, explicit or implicit. The default is the format that the model knows.")
    ] = None,
    method: Annotated[
        Method,
        Option(help="sft imitates rows, grpo learns from rewards, heuristic guides a search, verifier judges one."),
    ] = "sft",
    model: Annotated[
        str | None, Option(help="A Hub id, a folder, or `tiny` for a small new model. The default is the paper's.")
    ] = None,
    split: Annotated[
        str | None, Option(help="The split to train on: by default train, or rl for RL on traces.")
    ] = None,
    corpus: CorpusFlag = None,
    tools: ToolFlags = None,
    answer_column: AnswerColumn = None,
    out: Annotated[Path | None, Option(help="The folder for the model. The default is under data/models/.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model that is already in the folder.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Train nothing. Show one example, count the tokens and estimate the memory.")
    ] = False,
    lora: Annotated[
        bool | None,
        Option("--lora/--no-lora", help="Train LoRA adapters. The default is to do so if 80 GB would not be enough."),
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Train a model on traces, on conversations, or by GRPO on questions.

    A setting that you leave out takes the papers' value, or one that suits the tiny model. If a run stops, the same
    command goes on from its last checkpoint.

    \b
    datagen train data/navigation --model tiny --eval-steps 500 --out data/models/sft
    datagen train data/navigation --method grpo --model data/models/sft
    datagen train data/samples --dry-run
    datagen train chats.jsonl --model Qwen/Qwen3-8B --lora
    datagen train data/questions --method grpo --corpus data/wiki
    """
    from datagen.train.run import train_model

    # Of the processes that a launcher starts, the first one prints for all.
    is_first = os.environ.get("RANK", "0") == "0"
    if not is_first:
        log.setLevel("ERROR")
    result = train_model(
        dataset,
        config=config,
        method=method,
        model=model,
        split=split,
        corpus=corpus,
        tools=tools,
        answer_column=answer_column,
        out=out,
        overwrite=overwrite,
        dry_run=dry_run,
        lora=lora,
        **options,
    )
    if is_first and as_json:
        say_json(result)
    elif is_first:
        say("\n".join(result.lines()))


@takes(
    EvalOptions, ResearchOptions, ServerOptions, LoopOptions, JudgeOptions, WikiOptions, without=("brief", "max_tokens")
)
def eval(
    dataset: Annotated[str, Argument(metavar="DIR", help="A folder or Hub id of traces, or a question set.")],
    model: Annotated[
        list[str] | None,
        Option(
            help="A folder, a Hub id, a server's name for it, or `tiny` (untrained); by default, the rules. "
            "Repeat it to print several models side by side."
        ),
    ] = None,
    verifier: Annotated[
        Path | None, Option(metavar="FOLDER", help="Traces: a trained verifier, which picks the best of the --runs.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Questions: your own teacher, to score in place of a model.")
    ] = None,
    tools: ToolFlags = None,
    config: Annotated[str | None, Option(help="Traces: explicit or implicit; by default, the model's.")] = None,
    split: Annotated[str | None, Option(help="By default, test. For questions, `all` takes every one.")] = None,
    limit: Annotated[int | None, Option(help="Score the first N rows.")] = None,
    brief: Annotated[
        bool | None,
        Option("--brief/--no-brief", help="Traces: put the rules and an example first; by default, if it needs them."),
    ] = None,
    max_tokens: Annotated[int | None, Option(help="The most tokens in one reply.")] = None,
    out: Annotated[Path | None, Option(help="The folder for the outputs; by default, one under data/outputs/.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Traces: make the outputs in the folder anew.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score a model on puzzles, or on research questions.

    \b
    datagen eval data/navigation --model data/models/sft --constrain
    datagen eval data/navigation --model data/models/sft --model data/models/grpo --runs 8
    datagen eval data/blocks --model Qwen/Qwen3-8B --base-url http://localhost:8000/v1 --limit 100
    datagen eval data/questions --model data/models/student --rounds 8
    """
    from datagen.evaluation.report import side_by_side
    from datagen.evaluation.run import evaluate
    from datagen.llm.model_metadata import local_metadata, model_name

    models: list[str | None] = [*dict.fromkeys(model)] if model else [None]
    # A folder that holds no model is reported before the models ahead of it are scored.
    for name in filter(None, models):
        local_metadata(model_name(name))
    reports = [
        evaluate(
            dataset,
            model=name,
            verifier=verifier,
            teacher=teacher,
            tools=tools,
            config=config,
            split=split,
            limit=limit,
            brief=brief,
            max_tokens=max_tokens,
            out=out / re.sub(r"[^\w-]+", "-", name).strip("-") if out and name and len(models) > 1 else out,
            overwrite=overwrite,
            **options,
        )
        for name in models
    ]
    if as_json:
        say_json(reports if len(reports) > 1 else reports[0])
    else:
        say("\n".join(side_by_side(reports) if len(reports) > 1 else reports[0].lines()))
