"""Lays a conversation out with a model's chat template, as the texts that the model is trained on.

Each assistant turn follows exactly the text that a server would put before it, so the template needs no generation
marks. Several turns share one text for as long as the template leaves the earlier turns as they were written.
Importing this module needs the `train` extra.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from trl.chat_template_utils import get_chat_template_end_of_turn_token_id

from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.messages import Message, ToolCall

HERMES = "hermes"
# A made-up conversation, whose capitalised texts show which of its parts a template writes.
_PROBE_TOOLS = json.dumps(
    [
        {
            "type": "function",
            "function": {"name": "probe", "description": "TOOL-SCHEMA", "parameters": {"properties": {}}},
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


def transcripts(tokenizer: Any, messages: Sequence[Message], tools: str | None) -> list[Transcript]:
    """Return the texts that together train each assistant turn once. `tools` holds the tool schemas as JSON."""
    turns, schemas = [_for_template(message) for message in messages], json.loads(tools) if tools else None

    def render(count: int, prompt: bool) -> str:
        try:
            text: str = tokenizer.apply_chat_template(
                turns[:count], tools=schemas, add_generation_prompt=prompt, tokenize=False
            )
        except (TemplateError, TypeError, ValueError) as error:
            raise ChatTemplateError(f"fails ({error})") from None
        return text

    done: list[Transcript] = []
    for index, message in enumerate(messages):
        if message.role != "assistant" or not (message.calls or message.content.strip()):
            continue
        context, text = render(index, True), render(index + 1, False).rstrip()
        if not text.startswith(context):
            raise ChatTemplateError("writes a finished turn after other text than it is generated after")
        earlier = done.pop().trained if done and context.startswith(done[-1].text) else ()
        done.append(Transcript(text, (*earlier, (len(context), len(text)))))
    return done


def set_tool_template(tokenizer: Any, model_name: str, choice: str | None = None) -> None:
    """Give the tokenizer a chat template that can teach tool calls, or raise an error that says why none can.

    `choice` is the path of a Jinja file, or `hermes`. Without it, the model's own template is kept if it is fit, and
    is otherwise replaced by the Hermes one. The template is later saved with the model's weights.
    """
    speaks_chatml = {"<|im_start|>", "<|im_end|>"} <= tokenizer.get_added_vocab().keys()
    if choice == HERMES and not speaks_chatml:
        raise UsageError(f"{model_name} lacks ChatML's tokens, which {HERMES} needs; give --chat-template a Jinja file")
    if choice is None and speaks_chatml and (fault := _fault_of(tokenizer)):
        log.info("the chat template of %s %s, so the Hermes one replaces it", model_name, fault)
        choice = HERMES
    if choice:
        path = Path(__file__).with_name("hermes.jinja") if choice == HERMES else Path(choice).expanduser()
        if not path.is_file():
            raise UsageError(f"--chat-template {path} is not a file; give a Jinja file, or {HERMES}")
        tokenizer.chat_template = path.read_text(encoding="utf-8-sig", errors="replace")
    if fault := _fault_of(tokenizer):
        raise DatagenError(
            f"the chat template of {choice or model_name} {fault}; give --chat-template a Jinja file "
            "that writes the tools, their calls and their results, or choose a model that has one"
        )
    tokenizer.eos_token = tokenizer.convert_ids_to_tokens(get_chat_template_end_of_turn_token_id(tokenizer))


def keeps_reasoning(tokenizer: Any) -> bool:
    """Whether the template writes the reasoning of an assistant turn that calls a tool."""
    return "REASONING-TEXT" in transcripts(tokenizer, _PROBE, _PROBE_TOOLS)[0].text


def _fault_of(tokenizer: Any) -> str | None:
    """Say why the tokenizer's template cannot teach tool calls, or return None if it can."""
    if not tokenizer.chat_template:
        return "is missing"
    try:
        written = transcripts(tokenizer, _PROBE, _PROBE_TOOLS)
    except ChatTemplateError as error:
        return str(error)
    trained = "".join(each.text[start:end] for each in written for start, end in each.trained)
    if "CALL-ARGUMENT" not in trained or not all(mark in written[-1].text for mark in ("TOOL-SCHEMA", "TOOL-RESULT")):
        return "leaves out tools, their calls or their results"
    if get_chat_template_end_of_turn_token_id(tokenizer) is None:
        return "ends a turn with no special token, so a model would not learn to stop"
    return None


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
