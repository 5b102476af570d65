"""Reads what a row records of its own failure, and says in words why a filter dropped a round of research."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from datagen_formats.messages import check_calls, check_roles, schemas_of
from datagen_formats.samples import Sample

REASON_PATTERN = r"^\w[\w -]{0,59}$"
"""A filter's reason is a short name. Any other text in a column called `reason` is somebody's explanation."""
NO_ERROR = ("", "false", "none", "null", "nan", "0")
"""What other programs write in a column called `error` where there is no error."""

_REASONS = {
    "history_cut": "a reply was written without all of the messages before it",
    "no_state": "a state was asked for, and none came",
    "ungrounded_answer": "no tool result showed the answer",
    "duplicate": "an earlier round has the same question, calls and answer",
}
_ENDINGS = {
    "answered": "its last reply names none",
    "turn_limit": "it ran out of turns",
    "context_limit": "the context window was full",
    "cut_off": "a reply was cut off",
    "cut_call": "a tool call was cut off",
    "raw_call": "a tool call was written as plain text",
    "empty_reply": "a reply was empty",
    "no_call": "it made no tool call",
    "refused": "a request was refused",
    "stopped": "the trajectory breaks off",
}


def reason_of(row: Mapping[str, Any]) -> str:
    """The reason for which a filter dropped the row, or nothing."""
    reason = row.get("reason")
    return reason if isinstance(reason, str) and re.fullmatch(REASON_PATTERN, reason) else ""


def error_of(row: Mapping[str, Any]) -> str:
    """The error that the row records, or nothing."""
    error = row.get("error")
    return str(error) if isinstance(error, str | int | float) and str(error).lower() not in NO_ERROR else ""


def why_dropped(row: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    """The row's `reason` in words, or nothing if it was kept. `settings` are those that the dataset was made with."""
    reason = reason_of(row)
    try:
        explained = reason and _explain(reason, Sample.from_row(row), settings)
    except (msgspec.DecodeError, UnicodeError):
        explained = None
    return explained or _REASONS.get(reason) or reason.replace("_", " ")


def _explain(reason: str, sample: Sample, settings: Mapping[str, Any]) -> str | None:
    match reason:
        case "too_few_turns":
            needed = f"{settings['min_turns']} needed" if "min_turns" in settings else "which is too few"
            return f"{sample.turns} turn{'s' * (sample.turns != 1)}, {needed}"
        case "too_many_tokens" if "max_sample_tokens" in settings:
            return f"longer than {settings['max_sample_tokens']:,} tokens"
        case "no_final_answer":
            return f"no answer, as {_ENDINGS[sample.ending]}"
        case "invalid_tool_call" if sample.ending in ("cut_call", "raw_call"):
            return _ENDINGS[sample.ending]
        case "invalid_tool_call":
            schemas = None if sample.tools is None else schemas_of(sample.tools)
            return next((f"a bad tool call ({said})" for _, said in check_calls(sample.messages, schemas)), None)
        case "malformed":
            return next((said for _, said in check_roles(sample.messages)), None)
        case "not_correct":
            return "the answer is wrong" if sample.correct is False else "the answer is not known to be right"
        case "unsound_state":
            return "the state cites a URL that it never saw" if sample.state_complete else "the state lacks a section"
        case "refused":
            return f"the {sample.refused_by or 'teacher'}'s service refused a request"
    return None
