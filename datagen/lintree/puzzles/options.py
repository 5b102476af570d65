"""The options of a puzzle's generator, which are the keywords of its `shape` function."""

import inspect
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from datagen.lintree.puzzles.puzzle import Puzzle, Shape
from datagen.runtime.options import read_range
from datagen_formats.errors import UsageError

FLAGS = ("blocks", "size", "boxes", "numbers")
"""The options that have a flag and a keyword of their own. Any option can be given as `--option NAME=VALUE`."""


def given_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Collect a puzzle's options from the arguments of `make_traces`."""
    options = dict(arguments["options"] or {})
    for name in FLAGS:
        if arguments[name] is not None:
            if name in options:
                raise UsageError(f"--{name} and --option {name} set the same thing; give one of them")
            options[name] = arguments[name]
    return options


def read_options(pairs: Sequence[str]) -> dict[str, str]:
    """Read the values of `--option`."""
    options = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals or (name := name.strip().replace("-", "_")) in options:
            raise UsageError(f"--option {pair} cannot be read; write NAME=VALUE, and give each name once")
        options[name] = value
    return options


def shape_of(puzzle: Puzzle, options: Mapping[str, Any]) -> Shape:
    return puzzle.shape(**checked_options(puzzle.name, inspect.signature(puzzle.shape), options))


def checked_options(puzzle_name: str, signature: inspect.Signature, options: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse the options that the signature lacks, and turn any text into the type that it asks for."""
    known = {} if signature == inspect.signature(Shape) else signature.parameters
    if unknown := sorted(options.keys() - known.keys()):
        instead = f"use {' and '.join(map(spelling_of, known))}" if known else "leave it out"
        raise UsageError(f"{spelling_of(unknown[0])} is not an option of {puzzle_name}; {instead}")
    return {name: _converted(known[name], value) for name, value in options.items()}


def spelling_of(name: str) -> str:
    return f"--{name}" if name in FLAGS else f"--option {name}"


def _converted(parameter: inspect.Parameter, value: Any) -> Any:
    """Read text as the parameter's annotation or, without one, as the type of its default."""
    if not isinstance(value, str):
        return value
    kind = parameter.annotation
    if kind is parameter.empty or isinstance(kind, str):
        kind = Any if parameter.default in (None, parameter.empty) else type(parameter.default)
    with suppress(msgspec.DecodeError, TypeError):
        return msgspec.json.decode(value, type=kind)
    try:
        return msgspec.convert(value, kind, strict=False)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"{spelling_of(parameter.name)} cannot be {value!r} ({error}); give another value") from None


def stated_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options as the manifest and the card's command hold them."""
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in options.items()}
    pairs = [f"{name}={text}" for name, text in texts.items() if name not in FLAGS]
    return {name: value for name, value in options.items() if name in FLAGS} | ({"option": pairs} if pairs else {})


def read_bounds(name: str, value: int | str, least: int, most: int) -> tuple[int, int]:
    """Read an option that is a number or a range such as `3-6`, and return its two ends."""
    with suppress(UsageError):
        if least <= (numbers := read_range(name, value))[0] and numbers[-1] <= most:
            return numbers[0], numbers[-1]
    given = f"{spelling_of(name)}{' ' if name in FLAGS else '='}{value}"
    raise UsageError(f"{given} is no number or rising range from {least} to {most:,}; write it like 4 or 3-6")
