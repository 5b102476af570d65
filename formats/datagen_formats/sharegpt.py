"""Conversations in LLaMA-Factory's `sharegpt` shape, where the model and the world strictly take turns."""

import itertools
import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from datagen_formats.messages import Message, ToolCall
from datagen_formats.schemas import column

TURN = pa.struct([("from", pa.string()), ("value", pa.string())])
SCHEMA = pa.schema(
    [
        column("conversations", pa.list_(TURN), "Turns from `human`, `gpt`, `function_call` and `observation`."),
        column("system", pa.string(), "The system prompt, or empty."),
        column("tools", pa.string(), "The tools' schemas as JSON text, or empty."),
    ]
)

# The results of parallel calls are one turn, and chat templates put these tags around a turn's two ends.
_BETWEEN_RESULTS = "\n</tool_response>\n<tool_response>\n"


class UnconvertibleError(ValueError):
    """The shape cannot hold this conversation. The arguments are a code and a sentence."""


def to_sharegpt(messages: Sequence[Message], tools: str | None) -> dict[str, Any]:
    """Convert one conversation.

    Raises `UnconvertibleError` if LLaMA-Factory would skip the result, or would read it as another conversation.
    """
    system = messages[0].content if messages and messages[0].role == "system" else None
    turns: list[dict[str, str]] = []
    calls: list[str | None] = []
    for role, run in itertools.groupby(messages[system is not None :], lambda message: message.role):
        first, *more = run
        if role == "system" or (more and role != "tool") or (role == "assistant") != bool(len(turns) % 2):
            raise UnconvertibleError(
                "bad_role_order", f"sharegpt has no place for a {role} message after {len(turns)} turns"
            )
        if role == "tool":
            # With the ids gone, only the order ties a result to its call.
            results = sorted(
                [first, *more], key=lambda result: [*calls, result.tool_call_id].index(result.tool_call_id)
            )
            turns.append({"from": "observation", "value": _BETWEEN_RESULTS.join(item.content for item in results)})
        elif role == "user":
            turns.append({"from": "human", "value": first.content})
        else:
            calls = [call.id for call in first.calls]
            turns.append({"from": "function_call" if calls else "gpt", "value": _reply(first)})
    if not turns or len(turns) % 2:
        raise UnconvertibleError("bad_role_order", "the conversation does not end with an assistant message")
    return {"conversations": turns, "system": system or "", "tools": _functions(tools)}


def _reply(message: Message) -> str:
    thought = f"<think>\n{message.reasoning_content}\n</think>\n\n" if message.reasoning_content else ""
    if not message.calls:
        return thought + message.content
    if "<tool_call>" in thought + message.content or "</think>" in (message.reasoning_content or ""):
        raise UnconvertibleError("raw_tool_call", "the text before a call holds a tag that would be read as the call")
    calls = ", ".join(map(_call, message.calls))
    calls = calls if len(message.calls) == 1 else f"[{calls}]"
    # Bare JSON is the documented form. Words before a call need the tags.
    return f"{thought}{message.content}\n<tool_call>{calls}</tool_call>" if message.content.strip() else thought + calls


def _call(call: ToolCall) -> str:
    if call.arguments is None:
        raise UnconvertibleError("arguments_not_json", f"the arguments of {call.name} are not a JSON object")
    # The arguments go in as they were written. In JSON a `<` is always inside a string, where this escape equals it.
    text = f'{{"name": {json.dumps(call.name, ensure_ascii=False)}, "arguments": {call.function.arguments}}}'
    return text.replace("<", "\\u003c") if "tool_call>" in text or "think>" in text else text


def _functions(tools: str | None) -> str:
    try:
        functions = [tool.get("function", tool) for tool in json.loads(tools or "[]")]
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise UnconvertibleError("bad_tools", "tools is not a JSON list of function schemas") from None
    return json.dumps(functions, ensure_ascii=False) if functions else ""
