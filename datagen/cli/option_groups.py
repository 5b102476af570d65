"""Turns the fields of a group of options into a command's flags, so that each flag is declared once."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Annotated, Any, TypeVar, get_args

from typer import Option

from datagen.runtime.options import Options, flag

Command = TypeVar("Command", bound=Callable[..., None])

# Python callers may pass these options in several forms, but on a command line they are text.
_COMMAND_LINE_TYPES: dict[str, Any] = {
    "base_url": list[str] | None,
    "extra_body": str | None,
    "prompts": str | None,
    "tokenizer": str | None,
    "trainer_args": str | None,
}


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
