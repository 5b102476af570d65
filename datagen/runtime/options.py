"""Groups of options that commands and functions share, and checks of a call: its ranges, its flags and its extras."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib.util import find_spec
from typing import Any, Self

from datagen_formats.errors import DatagenError, UsageError

_MODULE_OF_EXTRA = {
    "train": "trl",
    "vllm": "vllm",
    "ray": "ray",
    "web": "trafilatura",
    "serve": "mcp",
    "documents": "pdfplumber",
}


def flag(name: str) -> str:
    """Return the flag for a keyword, such as `--max-turns` for `max_turns`."""
    return "--" + name.replace("_", "-")


def at_least(least: float, **values: float | None) -> None:
    """Refuse any of the named values that is below `least` or is not finite. None is allowed."""
    for name, value in values.items():
        if value is not None and not least <= value < math.inf:
            raise UsageError(f"{flag(name)} {value} is out of range; use {least:,} or more")


def read_range(name: str, value: int | str) -> range:
    """Read the value of the option `name`, which is a whole number such as 6 or a range such as `6-10`."""
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?", str(value))
    numbers = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not numbers:
        raise UsageError(f"{flag(name)} {value} is no number or rising range; write it like 6 or 6-10")
    return numbers


def range_text(numbers: range) -> int | str:
    """Write a range as the manifest and the card's command hold it."""
    return numbers[0] if len(numbers) == 1 else f"{numbers[0]}-{numbers[-1]}"


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options. Each field is annotated with its help text: `Annotated[int, "The most turns."]`.

    A public function lists the group's fields as keywords, and collects them again in one step:

        def research(question: str, *, concurrency: int = ServerOptions.concurrency, ...) -> ResearchResult:
            arguments = dict(locals())  # This comes first, while the arguments are the only local names.
            server, loop = ServerOptions.take(arguments), LoopOptions.take(arguments)
    """

    @classmethod
    def take(cls, arguments: Mapping[str, Any]) -> Self:
        """Build the group from the arguments that are named like its fields. `arguments` is left as it is."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    def changed(self, *names: str) -> dict[str, Any]:
        """Return the fields that are not at their defaults. If `names` are given, only those fields are looked at."""
        chosen = (field for field in fields(self) if field.name in names or not names)
        return {field.name: value for field in chosen if (value := getattr(self, field.name)) != field.default}


def refuse_unused(when: str, given: Mapping[str, Any]) -> None:
    """Refuse options that would have no effect in this call. None stands for an option that was left out."""
    for name, value in given.items():
        if value is not None:
            raise UsageError(f"{flag(name)} does nothing {when}; drop it")


def arguments_for(settings: Mapping[str, Any]) -> list[str]:
    """Return the command-line arguments that give these settings, for the command that a manifest records."""
    words: list[str] = []
    for name, value in settings.items():
        if value is True:
            words.append(flag(name))
        elif isinstance(value, list | tuple):
            words += [word for item in value for word in (flag(name), str(item))]
        elif value is not None and value is not False:
            words += [flag(name), json.dumps(value) if isinstance(value, dict) else str(value)]
    return words


def require(extra: str, purpose: str) -> None:
    """Raise an error with the install command unless the extra is installed. `purpose` names what needs it."""
    if find_spec(_MODULE_OF_EXTRA[extra]) is None:
        raise DatagenError(f"{purpose} needs the {extra} extra; in datagen's folder, run: pip install '.[{extra}]'")
