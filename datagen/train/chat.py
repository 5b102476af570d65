"""From a conversation to the texts that it is trained as, with no generation marks needed in the template.

Each assistant turn follows the very text that a server would put before it. Turns share a text for as long as the
template leaves the earlier ones as they were written.
"""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from trl.chat_template_utils import get_chat_template_end_of_turn_token_id

from datagen.train.models import Model
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.messages import Message, ToolCall

log = logging.getLogger("datagen")

HERMES = "hermes"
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


class UnfitError(Exception):
    """The template cannot write this conversation the way that a server would."""


@dataclass(frozen=True)
class Transcript:
    text: str
    trained: tuple[tuple[int, int], ...]
    """The start and end of each assistant turn, in characters."""


def transcripts(tokenizer: Any, messages: Sequence[Message], tools: str | None) -> list[Transcript]:
    turns, schemas = [_for_template(message) for message in messages], json.loads(tools) if tools else None

    def render(count: int, prompt: bool) -> str:
        try:
            text: str = tokenizer.apply_chat_template(
                turns[:count], tools=schemas, add_generation_prompt=prompt, tokenize=False
            )
        except (TemplateError, TypeError, ValueError) as error:
            raise UnfitError(f"fails ({error})") from None
        return text

    done: list[Transcript] = []
    for index, message in enumerate(messages):
        if message.role != "assistant" or not (message.calls or message.content.strip()):
            continue
        context, text = render(index, True), render(index + 1, False).rstrip()
        if not text.startswith(context):
            raise UnfitError("writes a finished turn after other text than it is generated after")
        earlier = done.pop().trained if done and context.startswith(done[-1].text) else ()
        done.append(Transcript(text, (*earlier, (len(context), len(text)))))
    return done


def settle_template(model: Model, choice: str | None) -> None:
    """Give the tokenizer a template that can teach tool calls, or refuse. It is saved with the weights."""
    tokenizer = model.tokenizer
    speaks_chatml = {"<|im_start|>", "<|im_end|>"} <= tokenizer.get_added_vocab().keys()
    if choice == HERMES and not speaks_chatml:
        raise UsageError(f"{model.name} lacks ChatML's tokens, which {HERMES} needs; give --chat-template a Jinja file")
    if choice is None and speaks_chatml and (fault := _fault_of(tokenizer)):
        if not model.lesson.tiny:
            log.info("the chat template of %s %s, so the Hermes one replaces it", model.name, fault)
        choice = HERMES
    if choice:
        path = Path(__file__).with_name("hermes.jinja") if choice == HERMES else Path(choice).expanduser()
        if not path.is_file():
            raise UsageError(f"--chat-template {path} is not a file; give a Jinja file, or {HERMES}")
        tokenizer.chat_template = path.read_text(encoding="utf-8-sig", errors="replace")
    if fault := _fault_of(tokenizer):
        raise DatagenError(
            f"the chat template of {choice or model.name} {fault}; give --chat-template a Jinja file "
            "that writes the tools, their calls and their results, or choose a model that has one"
        )
    tokenizer.eos_token = tokenizer.convert_ids_to_tokens(get_chat_template_end_of_turn_token_id(tokenizer))


def keeps_reasoning(tokenizer: Any) -> bool:
    return "REASONING-TEXT" in transcripts(tokenizer, _PROBE, _PROBE_TOOLS)[0].text


def _fault_of(tokenizer: Any) -> str | None:
    if not tokenizer.chat_template:
        return "is missing"
    try:
        written = transcripts(tokenizer, _PROBE, _PROBE_TOOLS)
    except UnfitError as error:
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
        raise UnfitError("cannot write arguments that are not JSON")
    if message.calls:
        # Templates encode the arguments, so the stored text is decoded here, once.
        turn["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    return turn
