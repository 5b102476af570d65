"""`datagen.grade`: whether a reply gives the gold answer."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from datagen.retrac.grading.gold import gold_answers
from datagen.retrac.grading.normalise import ROUGHLY, Tokens, normalise
from datagen_formats.answers import is_non_answer, stated_answer
from datagen_formats.errors import UsageError
from datagen_formats.messages import holds_raw_call

_LEAD_IN = re.compile(
    r"(?:(?:according to|based on) (?:the|this|both) (?:\w+ ){0,2}(?:page|article|source|result|infobox)s?, )?"
    r"(?:(?:the )?(?:final )?answer(?: is:?|:)|it is|it was|it's|(?:in )?the year|(?:in|on)(?= (?:\w+\.? )?\d)) ",
    re.IGNORECASE,
)
_GLOSS = re.compile(r"([^()]+) \(([^()]+)\)\.?")
_HEDGE = re.compile(
    r"\b(?:or|and|either|maybe|perhaps|possibly|probably|likely|might|not|unsure|guess|i think)\b|[?;|&\n]|\s/\s",
    re.IGNORECASE,
)
_LIST_COMMA = re.compile(r"[^\d\s],|、")
# A longer answer than this, beyond the gold one's length, is an essay. Its words are not compared one by one.
_SPARE_CHARS = 2000


@dataclass(frozen=True, slots=True)
class Grade:
    """What `grade` found. It is true in an `if` only when the answer is right."""

    verdict: Literal["right", "wrong", "no_answer"]
    answer: str | None
    """The answer that was read from the reply, or None if it gives none."""
    exact_match: bool
    """Whether the normalised answer is a gold one, token for token. A right answer such as "in 1895" may not be."""
    f1: float
    """The best overlap of tokens with a gold answer. It is 1 if the answer is right, and 0 if it hedges."""

    @property
    def correct(self) -> bool:
        return self.verdict == "right"

    def __bool__(self) -> bool:
        return self.correct


_NO_ANSWER = Grade("no_answer", None, exact_match=False, f1=0.0)


def grade(reply: str | None, gold: str | float | Sequence[str | float]) -> Grade:
    """Grade a model's reply against the gold answer. Numbers, dates and amounts are compared as values.

    Args:
        reply: The model's last message, or only its answer.
        gold: The right answer, or a list of right answers of which any one will do.

    Example:
        >>> grade("<answer>March 9th, 1788</answer>", "9 March 1788").verdict
        'right'
    """
    try:
        answers = gold_answers(gold)
    except ValueError as error:
        raise UsageError(f"the gold answer is {error}; give a text, a number or a list of them") from None
    if not answers:
        raise UsageError("the gold answer is empty; give a text, a number or a list of them")
    if not isinstance(reply, str | None):
        raise UsageError(f"the reply is a {type(reply).__name__}; give the text of the model's last message")
    return _grade(reply or "", answers)


def label(reply: str, answers: Sequence[str]) -> tuple[str | None, bool | None]:
    """A sample's `final_answer` and `correct`. Without gold answers, `correct` is None."""
    result = _grade(reply, answers)
    return result.answer, result.correct if answers else None


def _grade(reply: str, answers: Sequence[str]) -> Grade:
    answer = stated_answer(reply)
    if not answer or holds_raw_call(reply.rpartition("</think>")[2]):
        return _NO_ANSWER
    golds = [normalise(gold) for gold in answers]
    is_comparable = bool(answers) and len(answer) <= _SPARE_CHARS + max(map(len, answers))
    # Normalising drops a question mark, so "Nile?" has to be caught before it.
    is_asked = answer.endswith("?") and not any("?" in gold for gold in answers)
    # This comes first because "Unknown" and "I Don't Know" are titles too.
    if is_comparable and not is_asked:
        if normalise(answer) in golds:
            return Grade("right", answer, exact_match=True, f1=1.0)
        if _says_the_same(answer, golds):
            return Grade("right", answer, exact_match=False, f1=1.0)
    if is_non_answer(answer):
        return _NO_ANSWER
    overlaps = (
        _f1(normalise(answer), normalise(gold)) for gold in answers if is_comparable and not _hedges(answer, gold)
    )
    return Grade("wrong", answer, exact_match=False, f1=max(overlaps, default=0.0))


def _says_the_same(answer: str, golds: list[Tokens]) -> bool:
    """Whether the answer differs from a gold one only by a lead-in, by spaces, or by saying it twice."""

    def is_gold(text: str) -> bool:
        return any(_spaced_alike(said, form) for said in _readings(text) for gold in golds for form in _forms(gold))

    if gloss := _GLOSS.fullmatch(answer):
        return is_gold(gloss[1]) and is_gold(gloss[2])
    first, *others = answer.split(" or ")
    return is_gold(answer) or (bool(others) and is_gold(first) and {*map(normalise, others)} == {normalise(first)})


def _readings(answer: str) -> Iterator[Tokens]:
    yield normalise(answer)
    if lead_in := _LEAD_IN.match(answer):
        yield normalise(answer[lead_in.end() :])


def _forms(gold: Tokens) -> Iterator[Tokens]:
    """The gold answer "about 5" accepts "5". The gold answer "5" does not accept "about 5"."""
    yield gold
    if gold[0] == ROUGHLY:
        yield gold[1:]


def _spaced_alike(one: Tokens, other: Tokens) -> bool:
    """Whether one only splits words of the other, as "north western" does. "Li Nan" is not "Lin An"."""
    if "".join(one) != "".join(other):
        return False
    fewer, more = sorted(({*accumulate(map(len, tokens))} for tokens in (one, other)), key=len)
    text = "".join(one)
    return fewer <= more and all(text[at - 1 : at + 1].isalpha() for at in more - fewer)


def _hedges(answer: str, gold: str) -> bool:
    """Whether the answer has words of doubt, or more candidates, than the gold one. One comma may add a region."""
    return (
        len(_HEDGE.findall(answer)) > len(_HEDGE.findall(gold))
        or len(_LIST_COMMA.findall(answer)) > len(_LIST_COMMA.findall(gold)) + 1
    )


def _f1(said: Tokens, gold: Tokens) -> float:
    """A value is right or wrong as a whole, so an answer with another number or sign than the gold one gets nothing."""
    values, gold_values = ({token for token in tokens if not token.isalpha()} for tokens in (said, gold))
    if gold_values and not values <= gold_values:
        return 0.0
    shared = (Counter(said) & Counter(gold)).total()
    return 2 * shared / (len(said) + len(gold))
