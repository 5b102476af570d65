"""The reward for an answer to a question, for reinforcement learning."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from datagen.retrac.grading.gold import ALIAS_COLUMNS, ANSWER_COLUMNS, GoldColumns, column_key
from datagen.retrac.grading.grader import grade
from datagen.retrac.grading.normalise import Tokens, normalise
from datagen_formats.errors import UsageError

Completion = str | Sequence[Mapping[str, Any]]

_GOLD_COLUMNS = (*ANSWER_COLUMNS, *ALIAS_COLUMNS)

# Where a transcript was decoded without its special tokens, the bare name of the role follows a tool's result.
_AFTER_RESULT = re.compile(r"</tool_response>\s*(?:assistant\b)?")
_ENDS_WITH_TAG = re.compile(r"</answer>[\s.*`]*(?:<confidence>[\d.%\s]*</confidence>\s*)?\Z", re.IGNORECASE)


def answer_reward(completions: Sequence[Completion], **columns: Any) -> list[float]:
    """Give each completion 1 if it ends with the right answer and no other, and 0 otherwise.

    Only the policy's last message is graded, so nothing that a tool showed can earn a reward. There is no partial
    credit, since overlap of words would pay for listing candidates. TRL's `GRPOTrainer` takes this function as it is.

    Args:
        completions: Each is a list of chat messages, a reply, or a transcript with results in `<tool_response>` tags.
        **columns: The dataset's columns, with one value for each completion. The gold answers are read from `answer`
            and `aliases`, or from a column such as `golden_answers` or `reward_model`. The others are ignored.

    Example:
        >>> answer_reward(["<answer>the Nile</answer>", "<answer>Nile or Congo</answer>"], answer=["Nile", "Nile"])
        [1.0, 0.0]
    """
    # With a search that is down every rollout fails, and the policy would learn to answer without searching.
    for environment in columns.get("environments") or ():
        if isinstance(failure := getattr(environment, "failure", None), Exception):
            raise failure
    pairs = zip(completions, _gold_of_each(columns, len(completions)), strict=True)
    return [float(_is_right(_last_reply(completion), gold)) for completion, gold in pairs]


def best_constant_guess(golds: Iterable[Sequence[str]]) -> tuple[str, int]:
    """Return the one answer that is right for the most questions, and their number. It earns that with no research."""
    counts, spellings = Counter[Tokens](), dict[Tokens, str]()
    for answers in golds:
        forms = {normalise(answer): answer for answer in answers}
        counts.update(forms.keys())
        spellings |= forms
    form, count = counts.most_common(1)[0]
    return spellings[form], count


def _gold_of_each(columns: Mapping[str, Any], count: int) -> list[tuple[str, ...]]:
    known = {key: values for name, values in columns.items() if (key := column_key(name)) in _GOLD_COLUMNS}
    for name, values in known.items():
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or len(values) != count:
            raise UsageError(f"`{name}` must be a list with one item for each of the {count} completions")
    reader, golds = GoldColumns("the dataset", None), []
    for row in range(count):
        try:
            golds.append(reader.answers({name: values[row] for name, values in known.items()}))
        except ValueError as error:
            raise UsageError(f"the gold answer of completion {row} is {error}; give a text or a list of them") from None
        # A silent zero would let a whole run learn nothing.
        if not golds[-1]:
            raise UsageError(f"completion {row} has no gold answer; give the dataset a filled `answer` column")
    return golds


def _last_reply(completion: Completion) -> str:
    """The text of the policy's last message. It is empty if the rollout stopped at a call or at a result."""
    if isinstance(completion, str):
        text = _AFTER_RESULT.split(completion)[-1]
        return "" if "<tool_response>" in text else text
    if not completion or completion[-1].get("role", "assistant") != "assistant" or completion[-1].get("tool_calls"):
        return ""
    content = completion[-1].get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _is_right(reply: str, gold: Sequence[str]) -> bool:
    """The reward is stricter than `grade` in one way: a reply that has an answer tag must end with the closing one.

    Text after the tag could take the answer back, and a tag that was cut off could have gone on with a rival.
    """
    said = reply.rpartition("</think>")[2]
    if "<answer>" in said.lower() and not _ENDS_WITH_TAG.search(said):
        return False
    return grade(reply, gold).correct
