"""The research tools and prompt in the shapes that RL trainers take: plain functions, and an environment for TRL.

Both are made from a `Toolbox`, so a policy is shown the same descriptions, results and errors as in `distill` and
`eval`. Nothing here imports a trainer.
"""

import inspect
import json
from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any, Self, get_type_hints

from datagen.llm.prompts import Prompts
from datagen.retrac.agent.agent import PROMPTS, clipped
from datagen.retrac.agent.options import LoopOptions
from datagen.retrac.corpus.backends import CorpusSource, open_for_research
from datagen.retrac.corpus.descriptions import COLLECTIONS, ENCYCLOPEDIA, describe
from datagen.retrac.tools.functions import ToolSource
from datagen.retrac.tools.toolbox import Toolbox
from datagen.runtime.options import at_least
from datagen.runtime.plugins import as_list
from datagen_formats.credentials import Secrets
from datagen_formats.errors import UsageError
from datagen_formats.messages import Function, ToolCall, schemas_of
from datagen_formats.schemas import storable_json

Tool = Callable[..., str]

_HINTS = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list[str]}


def research_prompt(
    question: str, *, collection: str = ENCYCLOPEDIA.collection, prompts: str | Path | None = None
) -> list[dict[str, str]]:
    """Return the system message and the user message that open the research on a question.

    Args:
        question: The text of the question.
        collection: What the tools search: `encyclopedia`, `documents` or `web`. A `ResearchEnv` has this attribute.
        prompts: A folder of prompt files that replace the built-in ones by name.

    Example:
        >>> rows = rows.map(lambda row: {"prompt": research_prompt(row["question"])})
    """
    if collection not in COLLECTIONS:
        raise UsageError(f"the collection {collection} is unknown; use one of {', '.join(COLLECTIONS)}")
    return opening_messages(question, collection, PROMPTS.replaced_from(prompts))


def opening_messages(question: str, collection: str, prompts: Prompts) -> list[dict[str, str]]:
    return [
        {"role": "system", "content": prompts.render("system", collection=collection)},
        {"role": "user", "content": prompts.render("question", question=question)},
    ]


def research_tools(
    corpus: CorpusSource = None,
    *,
    tools: Sequence[ToolSource] | None = None,
    max_tool_chars: int = LoopOptions.max_tool_chars,
    page_chars: int = LoopOptions.page_chars,
) -> list[Tool]:
    """Return `search` and `visit` as plain functions, for TRL's `tools=` and for verl's `function_tool`.

    They have type hints and Google docstrings, and may be called from several threads. A call with wrong arguments
    returns a sentence that says what is wrong.

    Args:
        corpus: A corpus folder or Hub id, what `open_wiki` returns, or your own object with `search` and `page`.
            The default is the fictional encyclopedia.
        tools: More functions with type hints and docstrings, which follow the two in the list.
        max_tool_chars: The most characters in one result.
        page_chars: The most characters that `visit` shows of a page at a time.

    Example:
        >>> search, visit = research_tools("data/wiki")
        >>> print(search(["longest river"]))
    """
    return _functions(Toolbox(open_for_research(corpus, {}).backend, page_chars, tools=as_list(tools)), max_tool_chars)


def _functions(toolbox: Toolbox, max_tool_chars: int) -> list[Tool]:
    at_least(500, max_tool_chars=max_tool_chars)
    secrets = Secrets.held()

    def call(name: str, arguments: dict[str, Any]) -> str:
        asked = ToolCall("", Function(name, storable_json(arguments).decode()))
        asked = schemas_of(toolbox.declarations).with_lists_decoded(asked)
        return clipped(secrets.redact(toolbox.call(name, asked.function.arguments)), max_tool_chars)

    return [_as_function(each["function"], toolbox, call) for each in json.loads(toolbox.declarations)]


def _as_function(declared: dict[str, Any], toolbox: Toolbox, call: Callable[[str, dict[str, Any]], str]) -> Tool:
    """Make a function from whose signature and docstring transformers reads this declaration back."""
    name, properties = declared["name"], declared["parameters"]["properties"]
    required = declared["parameters"].get("required", ())
    if own := toolbox.functions.get(name):
        hints = get_type_hints(own.plugin.value)
    else:
        hints = {key: _HINTS[schema["type"]] for key, schema in properties.items()}
    names = sorted(properties, key=lambda key: key not in required)

    def tool(*values: Any, **arguments: Any) -> str:
        return call(name, dict(zip(names, values, strict=False)) | arguments)

    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    parameters = [
        inspect.Parameter(key, kind, default=empty if key in required else None, annotation=hints[key]) for key in names
    ]
    described = "".join(f"\n    {key}: {properties[key].get('description', key)}" for key in names)
    tool.__name__ = tool.__qualname__ = name
    tool.__doc__ = f"{declared['description']}\n\nArgs:{described}" if names else declared["description"]
    tool.__annotations__ = {key: hints[key] for key in names}
    tool.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return tool


class ResearchEnv:
    """An environment for TRL's `GRPOTrainer`, whose methods `search` and `visit` are the policy's tools.

    Give `environment_factory` the class to search the fictional encyclopedia, or an instance to search another corpus.
    The environment keeps nothing from one rollout to the next, so that one instance serves them all.

    Args:
        corpus: A corpus folder or Hub id, what `open_wiki` returns, or your own object with `search` and `page`.
        tools: More functions with type hints and docstrings, which become methods too.
        prompts: A folder of prompt files that replace the built-in ones by name.
        max_tool_chars: The most characters in one result.
        page_chars: The most characters that `visit` shows of a page at a time.

    Example:
        >>> GRPOTrainer(model, answer_reward, train_dataset=rows, environment_factory=ResearchEnv("data/wiki"))
    """

    def __init__(
        self,
        corpus: CorpusSource = None,
        *,
        tools: Sequence[ToolSource] | None = None,
        prompts: str | Path | None = None,
        max_tool_chars: int = LoopOptions.max_tool_chars,
        page_chars: int = LoopOptions.page_chars,
    ) -> None:
        backend = open_for_research(corpus, {}).backend
        toolbox = Toolbox(backend, page_chars, tools=as_list(tools))
        self.prompts, self.collection = PROMPTS.replaced_from(prompts), describe(backend).collection
        self.failure: Exception | None = None
        """An error that a tool raised. TRL would only show it to the policy, so `answer_reward` raises it again."""
        self.declarations: list[dict[str, Any]] = json.loads(toolbox.declarations)
        """The tools as the policy is shown them, in OpenAI's form."""
        methods = {}
        for declaration, tool in zip(self.declarations, _functions(toolbox, max_tool_chars), strict=True):
            if hasattr(self, name := tool.__name__) or name == "get_reward" or name.startswith("_"):
                raise UsageError(f"an environment cannot have a tool named {name}; rename that function")
            methods[name] = staticmethod(tool)
            setattr(self, name, _DeclaredTool(declaration, tool, partial(setattr, self, "failure")))
        # TRL takes the tools' names from the environment's class, and then the tools themselves from the instance.
        self.__class__ = type(type(self).__name__, (type(self),), methods)

    def __call__(self) -> Self:
        return self

    def reset(self, /, **row: Any) -> str | None:
        """Begin a rollout on a row of the dataset. If the row has no `prompt`, return the text that asks its question.

        TRL puts that text in a user message. For a system message too, give the rows a `prompt` from `research_prompt`.
        """
        self.failure = None
        if "prompt" in row:
            if isinstance(row["prompt"], str):
                raise UsageError("a `prompt` must be a list of messages; make it with datagen.research_prompt")
            return None
        if not isinstance(row.get("question"), str):
            raise UsageError(f"a row needs a `question` or a `prompt`, and this one has {', '.join(row) or 'nothing'}")
        messages = opening_messages(row["question"], self.collection, self.prompts)
        return "\n\n".join(message["content"] for message in messages)


class _DeclaredTool(dict[str, Any]):
    """A tool that is also its own declaration. It passes any error to `on_failure`, and then raises it.

    TRL hands an environment's methods to the chat template, which prints a dict as it is, but would rebuild a
    function's declaration without its bounds. A student has to see the very prompt that its samples had.
    """

    def __init__(self, declaration: dict[str, Any], tool: Tool, on_failure: Callable[[Exception], None]) -> None:
        super().__init__(declaration)
        self._tool, self._on_failure = tool, on_failure
        update_wrapper(self, tool)

    def __call__(self, /, *values: Any, **arguments: Any) -> str:
        try:
            return self._tool(*values, **arguments)
        except Exception as error:
            self._on_failure(error)
            raise
