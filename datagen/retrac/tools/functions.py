"""Turns a user's plain function into a tool: its type hints give the schema, and its docstring the description."""

import asyncio
import inspect
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, get_type_hints

import docstring_parser
import msgspec

from datagen.runtime.plugins import Plugin, load_plugin
from datagen_formats.errors import UsageError
from datagen_formats.schemas import storable_text

ToolSource = Callable[..., Any] | str
"""A function, or `FILE.py:NAME` or `MODULE:NAME` for one."""


def declare(name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """A tool's declaration, in the form of OpenAI's `tools`."""
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


class FunctionTool:
    """A user's function, with the declaration that a model is shown."""

    def __init__(self, source: ToolSource | Plugin) -> None:
        self.plugin = load_plugin("tool", source, instantiate=False)
        function = self.plugin.value
        self.name: str = getattr(function, "__name__", "")
        if not (callable(function) and re.fullmatch(r"[A-Za-z0-9_]{1,64}", self.name)):
            raise self._unfit("is not a function with a plain name; define it with `def`")
        docstring = docstring_parser.parse(inspect.getdoc(function) or "")
        if not (description := (docstring.description or "").strip()):
            raise self._unfit("has no docstring; add one that tells the model what the tool does")
        try:
            _, definitions = msgspec.json.schema_components([self._arguments_type])
        except (TypeError, NameError) as error:
            raise self._unfit(
                f"has a type hint that JSON cannot express ({error}); use str, int, list or the like"
            ) from None
        schema = definitions.pop("_Arguments")
        del schema["title"]
        for parameter in docstring.params:
            if parameter.arg_name in schema["properties"] and parameter.description:
                schema["properties"][parameter.arg_name]["description"] = parameter.description
        self.declaration = declare(self.name, description, schema | ({"$defs": definitions} if definitions else {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return FunctionTool, (self.plugin,)

    def run(self, arguments: dict[str, Any]) -> str:
        """Call the function with arguments that fit its schema. A result that is not text is shown as JSON."""
        try:
            typed = msgspec.convert(arguments, self._arguments_type, strict=False)
        except msgspec.ValidationError as error:
            return f"Error: {self.name} cannot take these arguments: {error}"
        with self.plugin.reporting_errors():
            result = self.plugin.value(**msgspec.structs.asdict(typed))
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
            return (
                storable_text(result) if isinstance(result, str) else msgspec.json.encode(result, enc_hook=str).decode()
            )

    @cached_property
    def _arguments_type(self) -> type[msgspec.Struct]:
        """A record with one field for each of the function's parameters."""
        hints = get_type_hints(self.plugin.value, include_extras=True)
        fields = []
        for name, parameter in inspect.signature(self.plugin.value).parameters.items():
            if name not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise self._unfit(f"must take `{name}` as a keyword with a type hint, such as `{name}: str`")
            default = msgspec.NODEFAULT if parameter.default is parameter.empty else parameter.default
            fields.append((name, hints[name], default))
        return msgspec.defstruct("_Arguments", fields, kw_only=True)

    def _unfit(self, fault: str) -> UsageError:
        return UsageError(f"the tool {self.plugin.label} {fault}")
