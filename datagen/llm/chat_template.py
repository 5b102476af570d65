"""Lays a conversation out with a model's chat template, as the texts that the model is trained on.

Each assistant turn follows exactly the text that a server would put before it, so the template needs no generation
marks. Several turns share one text for as long as the template leaves the earlier turns as they were written.
Importing this module needs the `train` extra.
"""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from msgspec.structs import replace

from datagen.llm.identity import digest
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.messages import Message, ToolCall

HERMES = "hermes"
REASONING, TEXT_BESIDE_CALLS = "the reasoning", "the text beside a call"
DROPS_CALLS = "leaves out tool calls"
# Some templates, such as Gemma 4's, write a turn the way that it is generated only in their thinking mode.
_THINKING_ON = "{%- set enable_thinking = enable_thinking | default(true) -%}"
_NO_PARAMETERS = {"type": "object", "properties": {}}
# A made-up conversation, whose capitalised texts show which of its parts a template writes.
_PROBE_TOOLS = json.dumps(
    [
        {
            "type": "function",
            "function": {"name": "probe", "description": "TOOL-SCHEMA", "parameters": _NO_PARAMETERS},
        }
    ]
)
_PROBE = (
    Message("system", "SYSTEM-TEXT"),
    Message("user", "USER-TEXT"),
    Message("assistant", "", "REASONING-TEXT", (ToolCall.of("call00001", "probe", query="CALL-ARGUMENT"),)),
    Message("tool", "TOOL-RESULT", tool_call_id="call00001"),
    Message("assistant", "ANSWER-TEXT"),
    Message("user", "STATE-REQUEST"),
    Message("assistant", "STATE-TEXT"),
)
_QUESTION = {"role": "user", "content": "USER-TEXT"}


class ChatTemplateError(Exception):
    """The template cannot write this conversation the way that a server would.

    The message continues a sentence that begins "the chat template ...".
    """


@dataclass(frozen=True)
class Transcript:
    """One training text, which holds a conversation up to the end of one of its assistant turns."""

    text: str
    trained: tuple[tuple[int, int], ...]
    """The start and end of each assistant turn, in characters."""
    lost: frozenset[str] = frozenset()
    """What the template left out of those turns: `REASONING`, `TEXT_BESIDE_CALLS` or both."""


def transcripts(tokenizer: Any, messages: Sequence[Message], tools: str | None) -> list[Transcript]:
    """Return the texts that together train each assistant turn once. `tools` holds the tool schemas as JSON."""
    turns, schemas = [_for_template(message) for message in messages], _schemas_in(tools)
    done: list[Transcript] = []
    for index, message in enumerate(messages):
        if message.role != "assistant" or not (message.calls or message.content.strip()):
            continue
        context = _render(tokenizer, turns[:index], schemas, prompt=True)
        turn = _turn_after(tokenizer, context, turns[: index + 1], schemas)
        if message.calls:
            _check_last_call(tokenizer, message)
        earlier = done.pop() if done and context.startswith(done[-1].text) else Transcript("", ())
        text = context + turn + _missing_stop(tokenizer, str(tokenizer.chat_template), bool(message.calls))
        done.append(
            Transcript(text, (*earlier.trained, (len(context), len(text))), earlier.lost | _lost(message, turn))
        )
    return done


def lost_in_one_text(tokenizer: Any, messages: Sequence[Message], tools: str | None) -> set[str]:
    """Return what the template leaves out when it writes the whole conversation at once, as most trainers have it."""
    turns = [*map(_for_template, messages)]
    text = _render(tokenizer, turns, _schemas_in(tools), adapt=False)
    for message in messages:
        if message.calls:
            _check_last_call(tokenizer, message)
    return {part for message in messages for part in _lost(message, text)}


def set_template(tokenizer: Any, model_name: str, choice: str | None = None, needs_tools: bool = True) -> None:
    """Give the tokenizer a chat template that a model can be trained with, or raise an error that says why none can.

    `choice` is the path of a Jinja file, or `hermes`. Without it, the model's own template is kept if it is fit, and
    is otherwise replaced by the Hermes one. The template is later saved with the model's weights.
    """
    if choice is None and (fault := fault_of(tokenizer, needs_tools)):
        if _speaks_chatml(tokenizer):
            log.info("the chat template of %s %s, so the Hermes one replaces it", model_name, fault)
            choice = HERMES
        elif isinstance(own := tokenizer.chat_template, str) and "enable_thinking" in own:
            tokenizer.chat_template = _THINKING_ON + own
            if not fault_of(tokenizer, needs_tools):
                log.info("the chat template of %s %s, so its thinking mode becomes the default", model_name, fault)
    if choice:
        load_template(tokenizer, model_name, choice)
    if fault := fault_of(tokenizer, needs_tools):
        raise DatagenError(
            f"the chat template of {choice or model_name} {fault}; "
            "give --chat-template a Jinja file without that fault, or choose another model"
        )
    tokenizer.eos_token = _stop_token(tokenizer)


def set_plain_text_template(tokenizer: Any) -> None:
    """Give the tokenizer a chat template that passes the user's message through unchanged.

    Traces are trained with no chat marks, and with this template a chat server adds none either.
    """
    tokenizer.chat_template = tokenizer.decode(tokenizer("")["input_ids"]) + "{{ messages[-1]['content'] }}"


def load_template(tokenizer: Any, model_name: str, choice: str) -> None:
    """Give the tokenizer the template that `--chat-template` names."""
    if choice == HERMES and not _speaks_chatml(tokenizer):
        raise UsageError(f"{model_name} lacks ChatML's tokens, which {HERMES} needs; give --chat-template a Jinja file")
    if not (path := template_file(choice)).is_file():
        raise UsageError(f"--chat-template {path} is not a file; give a Jinja file, or {HERMES}")
    tokenizer.chat_template = path.read_text(encoding="utf-8-sig", errors="replace")


def template_file(choice: str) -> Path:
    return Path(__file__).with_name("hermes.jinja") if choice == HERMES else Path(choice).expanduser()


def _speaks_chatml(tokenizer: Any) -> bool:
    return bool({"<|im_start|>", "<|im_end|>"} <= tokenizer.get_added_vocab().keys())


def fault_of(tokenizer: Any, needs_tools: bool) -> str | None:
    """Say why a model cannot be trained with the tokenizer's template, or return None if it can."""
    if not tokenizer.chat_template:
        return "is missing"
    try:
        written = transcripts(tokenizer, *(_PROBE, _PROBE_TOOLS) if needs_tools else (_PROBE[-2:], None))
        if needs_tools and "TOOL-RESULT" not in written[-1].text:
            return "leaves out the results of tools"
        if _stop_token(tokenizer) is None:
            return "ends a turn with no special token, so a model would not learn to stop"
    except ChatTemplateError as error:
        return str(error)
    return None


def _turn_after(tokenizer: Any, context: str, turns: list[dict[str, Any]], schemas: Any) -> str:
    """Return the text of the last of the turns, as a model would generate it after `context`."""
    if (text := _render(tokenizer, turns, schemas)).startswith(context):
        return text[len(context) :].rstrip()
    # Once a turn is finished, gpt-oss's template rewrites the earlier ones, and Mistral's moves the system prompt.
    # Neither happens to the first reply of a conversation.
    opening = _render(tokenizer, [_QUESTION], prompt=True)
    # GLM's opens a block of reasoning for every reply, which a turn that has none must then close.
    for turn in (turns[-1], {"reasoning_content": " "} | turns[-1]):
        if (text := _render(tokenizer, [_QUESTION, turn])).startswith(opening):
            return text[len(opening) :].rstrip()
    raise ChatTemplateError("writes a finished turn after other text than it is generated after")


def _check_last_call(tokenizer: Any, message: Message) -> None:
    """Raise an error if the template writes the turn in the same way whatever its last call is."""
    *earlier, last = message.calls
    other = replace(message, tool_calls=(*earlier, ToolCall.of(last.id, f"other_{last.name}", other="")))
    if len({_render(tokenizer, [_QUESTION, _for_template(each)]) for each in (message, other)}) == 1:
        raise ChatTemplateError("writes only one call a turn" if earlier else DROPS_CALLS)


def _lost(message: Message, text: str) -> set[str]:
    parts = {REASONING: message.reasoning_content or "", TEXT_BESIDE_CALLS: message.content if message.calls else ""}
    return {name for name, part in parts.items() if part.strip() not in text}


def _stop_token(tokenizer: Any) -> str | None:
    """Return the special token that ends a reply."""
    reply = transcripts(tokenizer, _PROBE[-2:], None)[0].text.rpartition("STATE-TEXT")[2]
    return next((token for token in tokenizer.tokenize(reply)[::-1] if token in tokenizer.get_added_vocab()), None)


@lru_cache(maxsize=8)
def _missing_stop(tokenizer: Any, template: str, after_call: bool) -> str:
    """Return the token that the next message starts with, if the template has none to end a turn. GLM stops so.

    `template` only keeps the cache apart for each of a tokenizer's templates.
    """
    special, reply = tokenizer.get_added_vocab(), _for_template(_PROBE[-1])
    ending = _render(tokenizer, [_QUESTION, reply]).rpartition("STATE-TEXT")[2]
    if any(token in special for token in tokenizer.tokenize(ending)):
        return ""
    turn, following = map(_for_template, _PROBE[2:4]) if after_call else (reply, _QUESTION)
    before = _render(tokenizer, [_QUESTION, turn])
    tokens = tokenizer.tokenize(_render(tokenizer, [_QUESTION, turn, following]).partition(before[-20:])[2])
    return str(tokens[0]) if tokens and tokens[0] in special else ""


def _render(
    tokenizer: Any, turns: list[dict[str, Any]], schemas: Any = None, prompt: bool = False, adapt: bool = True
) -> str:
    """Apply the template. With `adapt`, one that refuses the calls gets them in the other shapes that are in use."""
    errors = []
    for shape in (dict, _with_text_arguments, _with_short_ids) if adapt else (dict,):
        try:
            shaped = [*map(shape, turns)]
            return str(
                tokenizer.apply_chat_template(shaped, tools=schemas, add_generation_prompt=prompt, tokenize=False)
            )
        except (TemplateError, TypeError, ValueError, IndexError) as error:
            errors.append(error)
    raise ChatTemplateError(f"fails ({errors[0]})")


def _with_text_arguments(turn: dict[str, Any]) -> dict[str, Any]:
    """DeepSeek's template takes a call's arguments as JSON text."""
    turn = deepcopy(turn)
    for call in turn.get("tool_calls", ()):
        call["function"]["arguments"] = json.dumps(call["function"]["arguments"], ensure_ascii=False)
    return turn


def _with_short_ids(turn: dict[str, Any]) -> dict[str, Any]:
    """Mistral's template takes only ids of nine letters and digits."""
    turn = deepcopy(turn)
    for holder, key in ((turn, "tool_call_id"), *((call, "id") for call in turn.get("tool_calls", ()))):
        if key in holder:
            holder[key] = digest(holder[key])[:9]
    return turn


def _schemas_in(tools: Any) -> Any:
    try:
        return (json.loads(tools) if isinstance(tools, str) and tools else tools) or None
    except ValueError:
        raise ChatTemplateError("cannot write tools that are not JSON") from None


def _for_template(message: Message) -> dict[str, Any]:
    turn: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.reasoning_content:
        turn["reasoning_content"] = turn["reasoning"] = message.reasoning_content
    if message.tool_call_id:
        turn["tool_call_id"] = message.tool_call_id
    if any(call.arguments is None for call in message.calls):
        raise ChatTemplateError("cannot write arguments that are not JSON")
    if message.calls:
        # Templates encode the arguments, so the stored text is decoded here, once.
        turn["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    return turn
