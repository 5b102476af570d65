"""The ways in which a request can fail, and how to tell them apart from what a server says."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from datagen_formats.errors import DatagenError

_LONGEST_RETRY_AFTER_S = 3600
_OVERFLOW = re.compile(
    r"(?i)context[ _](length|size|window)|maximum (model|context) length|prompt is too long|max_model_len"
    r"|input is too long|too many (input )?tokens|exceeds the maximum number of tokens"
)
_ALLOWANCE_TOO_LARGE = re.compile(r"(?i)max_(completion_|new_)?tokens\W{0,3} is too large")
_RATE_LIMIT = re.compile(
    r"(?i)please wait|try again (later|in )|rate.?limit|throttl|too many requests|tokens per (sec|min|hour|day)"
)


class RequestFailed(DatagenError):
    """One request got no reply. That says nothing about the model, so it is never stored as a result."""


class ServerDown(RequestFailed):
    """Most requests to this server got no reply."""


class ContextOverflow(RequestFailed):
    """The prompt and the reply's allowance do not fit the model's window. The prompt alone may still fit."""


def is_busy(status: int, text: str) -> bool:
    """Whether the server wants fewer requests. Some say so with a 400 or a 413, in words like those for an overflow."""
    return status in (429, 503, 529) or (status in (400, 413) and bool(_RATE_LIMIT.search(text)))


def is_overflow(status: int, text: str, max_tokens: int | None) -> bool:
    """Whether the model's window is too small. A proxy's limit on a request's size is another matter."""
    # If the request named no allowance, one that is too large was added on the way, and says nothing of the prompt.
    blames_a_proxy = max_tokens is None and _ALLOWANCE_TOO_LARGE.search(text)
    return status < 500 and bool(_OVERFLOW.search(text)) and not blames_a_proxy


def retry_after_s(headers: Mapping[str, str]) -> float:
    value = headers.get("Retry-After", "0")
    try:
        wait_s = float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0
    return min(wait_s, _LONGEST_RETRY_AFTER_S)
