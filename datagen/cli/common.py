"""The flags and reports that several commands share. `takes` turns a group of options into flags."""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args

from typer import Option

from datagen.runtime.options import Options, flag
from datagen.runtime.terminal import printable
from datagen_formats.errors import DatagenError

if TYPE_CHECKING:
    from datagen_formats.reader import Dataset

Out = Annotated[Path | None, Option(help="The folder to write; by default, one under data/.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the dataset that is already in the folder.")]
Seed = Annotated[int, Option(help="The same settings and seed give the same rows.")]
WorkerCount = Annotated[int | None, Option("--workers", help="Cores to use; by default, all.")]
RayAddress = Annotated[
    str | None,
    Option("--ray", metavar="ADDRESS", help="Run on this Ray cluster, whose nodes share the folders."),
]
License = Annotated[str | None, Option(help="The card's licence id; by default the inputs' own, or cc0-1.0.")]
AsJson = Annotated[bool, Option("--json", help="Print the report as JSON.")]

Command = TypeVar("Command", bound=Callable[..., None])

# Python callers may pass these options in several forms, but on a command line they are text.
_COMMAND_LINE_TYPES: dict[str, Any] = {
    "allow_host": list[str] | None,
    "base_url": list[str] | None,
    "extra_body": str | None,
    "plan_length": str | None,
    "prompts": str | None,
    "tokenizer": str | None,
    "trainer_args": str | None,
}


def say(text: str) -> None:
    """Print part of a report to stdout, with any control characters escaped."""
    print(printable(text))


def say_json(report: Any) -> None:
    import msgspec

    print(json.dumps(msgspec.to_builtins(report, enc_hook=str), indent=2))


def report_made(dataset: "Dataset") -> None:
    """Print how many rows a run kept and why it dropped the others. If it kept none, raise an error."""
    counts = dataset.counts
    splits = ", ".join(f"{split} {rows:,}" for split, rows in dataset.splits().items())
    say(f"{dataset.path}: kept {counts.kept:,} of {counts.read:,}" + (f" ({splits})" if splits else ""))
    for reason, count in counts.dropped.items():
        say(f"  dropped {count:,}: {reason}")
    if not counts.kept:
        raise DatagenError(f"nothing was kept in {dataset.path}; the reasons above say what to change")


def takes(*groups: type[Options], without: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Give a command that ends in `**options` a flag for each field of the groups, but for those in `without`."""

    def extend(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        for field in (field for group in groups for field in fields(group) if field.name not in without):
            kind, text = get_args(field.type)
            annotation: Any = Annotated[_COMMAND_LINE_TYPES.get(field.name, kind), Option(flag(field.name), help=text)]
            default = None if field.default == () else field.default
            parameters.append(
                inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            )
            command.__annotations__[field.name] = annotation
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return extend
