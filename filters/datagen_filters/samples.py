"""The built-in filters for research samples. Each returns its reason to drop a sample, or None to keep it.

`invalid_tool_call`, `no_final_answer` and `too_few_turns` are those of the Re-TRAC paper.
"""

import hashlib
from collections.abc import Callable

import msgspec

from datagen_filters.runner import Reason
from datagen_formats.messages import check_calls, check_roles, schemas_of
from datagen_formats.samples import Sample


def refused(sample: Sample) -> Reason | None:
    return "refused" if sample.refused_by else None


def history_cut(sample: Sample) -> Reason | None:
    """A student would learn to write a reply from messages that its teacher never saw."""
    return "history_cut" if sample.history_cut else None


def invalid_tool_call(sample: Sample) -> Reason | None:
    schemas = None if sample.tools is None else schemas_of(sample.tools)
    faulty = sample.ending in ("cut_call", "raw_call") or any(check_calls(sample.messages, schemas))
    return "invalid_tool_call" if faulty else None


def no_final_answer(sample: Sample, keep_open: bool = False) -> Reason | None:
    return "no_final_answer" if sample.final_answer is None and not (keep_open and sample.is_open) else None


def too_few_turns(sample: Sample, minimum: int) -> Reason | None:
    return "too_few_turns" if sample.turns < minimum else None


def no_state(sample: Sample) -> Reason | None:
    """A state was asked for, and none came."""
    return "no_state" if sample.state == "" else None


def malformed(sample: Sample) -> Reason | None:
    """Only a trajectory from elsewhere can get this far with a message that is out of place or empty."""
    return "malformed" if any(check_roles(sample.messages)) else None


def not_correct(sample: Sample) -> Reason | None:
    return None if sample.correct or sample.is_open else "not_correct"


def ungrounded_answer(sample: Sample) -> Reason | None:
    return "ungrounded_answer" if sample.answer_grounded is False else None


def unsound_state(sample: Sample) -> Reason | None:
    return None if sample.state_complete and sample.state_grounded else "unsound_state"


def too_many_tokens(sample: Sample, count: Callable[[Sample], int], maximum: int) -> Reason | None:
    return "too_many_tokens" if count(sample) > maximum else None


def duplicate(sample: Sample, seen: set[bytes]) -> Reason | None:
    """The same question, calls and answer as an earlier sample. It adds to `seen`, so it is the last rule to run."""
    calls = [(call.name, call.arguments) for message in sample.messages for call in message.calls]
    content = msgspec.json.encode((sample.question, calls, sample.final_answer), order="sorted")
    if (key := hashlib.blake2b(content, digest_size=16).digest()) in seen:
        return "duplicate"
    seen.add(key)
    return None
