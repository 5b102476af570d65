"""The ways in which a request can fail, and how to tell them apart from what a server says."""

import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from datagen_formats.errors import DatagenError

PARSER_FLAGS = (
    "start vLLM with --enable-auto-tool-choice and the model's own --tool-call-parser and --reasoning-parser, "
    "or llama.cpp with --jinja"
)
REJECTIONS = (400, 403, 422, 451)
"""The statuses with which a server turns down a request for what it holds."""

_LONGEST_RETRY_AFTER_S = 3600
_OVERFLOW = re.compile(
    r"(?i)context[ _](length|size|window)|maximum (model|context|prompt) length|(prompt|input) (is )?too long"
    r"|max_model_len|too many (input )?tokens|exceeds (the maximum number of tokens|max length)"
)
_ALLOWANCE_TOO_LARGE = re.compile(r"(?i)max_(completion_|new_)?tokens\W{0,3} is too large")
_RATE_LIMIT = re.compile(
    r"(?i)please wait|try again (later|in )|rate.?limit|throttl|too many requests|tokens per (sec|min|hour|day)"
)
_NO_CREDIT = re.compile(r'(?i)insufficient[ _](quota|(account )?balance)|credit balance is too low|"code": ?"1113"')
_MODERATION = re.compile(
    r"(?i)content[ _-]?(filter|polic|management|exists risk|violates)|moderation|was flagged|safety system"
    r"|(sensitive|inappropriate|prohibited)[ _]content|considered high risk"
)
# What an error may speak of, and what the user can do about it. The first match counts.
_ADVICE = (
    (r"tools with reasoning_effort", 'give --extra-body \'{"reasoning_effort": "none"}\''),
    (r"top_p", "leave out --top-p"),
    (r"temperature", "leave out --temperature"),
    (r"budget_tokens", "raise --max-tokens above the budget for thinking"),
    (r"max_(completion_|output_)?tokens", "lower --max-tokens"),
    (r"support (for )?(tool|function)", "choose a model that can call tools"),
)


class RequestFailed(DatagenError):
    """One request got no reply. That says nothing about the model, so it is never stored as a result."""


class ServerDown(RequestFailed):
    """Most requests to this server got no reply."""


class ContextOverflow(RequestFailed):
    """The prompt and the reply's allowance do not fit the model's window. The prompt alone may still fit."""


def is_out_of_credit(status: int, text: str) -> bool:
    """Services say so with a 402, with a 400, and with the 429 that otherwise asks us to wait."""
    return status == 402 or bool(_NO_CREDIT.search(text))


def is_moderated(status: int, text: str) -> bool:
    """Whether a content filter has refused this prompt."""
    return status in REJECTIONS and bool(_MODERATION.search(text))


def is_busy(status: int, text: str) -> bool:
    """Whether the server wants fewer requests. Some say so with a 400 or a 413, in words like those for an overflow."""
    return status in (429, 503, 529) or (status in (400, 413) and bool(_RATE_LIMIT.search(text)))


def is_overflow(status: int, text: str, max_tokens: int | None) -> bool:
    """Whether the model's window is too small. A proxy's limit on a request's size is another matter."""
    # If the request named no allowance, one that is too large was added on the way, and says nothing of the prompt.
    blames_a_proxy = max_tokens is None and _ALLOWANCE_TOO_LARGE.search(text)
    return status < 500 and bool(_OVERFLOW.search(text)) and not blames_a_proxy


def error_in(body: bytes) -> dict[str, Any]:
    """The `error` object of a body, which is empty if it has none."""
    with suppress(msgspec.DecodeError, UnicodeError, KeyError, TypeError, RecursionError):
        if isinstance(error := msgspec.json.decode(body)["error"], dict):
            return error
    return {}


def is_unparsed(text: str) -> bool:
    """Whether the server says that it could not parse its model's reply, as llama.cpp does with a 500."""
    return "output that does not match the expected" in text


def advice_on(text: str, extra_fields: Iterable[str], key_variable: str) -> str | None:
    """What to change in the command, if a server's error names a field that one of our flags sets."""
    rules = [
        *_ADVICE,
        *((rf"\b{re.escape(name)}\b", f"remove {name} from --extra-body") for name in extra_fields),
        (r"(?i)api.key", f"check the key in {key_variable}"),
    ]
    return next((advice for pattern, advice in rules if re.search(pattern, text)), None)


def retry_after_s(headers: Mapping[str, str]) -> float:
    value = headers.get("Retry-After", "0")
    try:
        wait_s = float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0
    return min(wait_s, _LONGEST_RETRY_AFTER_S)
