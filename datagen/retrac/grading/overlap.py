"""Exact match and F1 as question-answering benchmarks define them, so that a score can stand beside published ones.

They are stricter than our grader, which also knows that "3 May 1901" is "May 3, 1901".
"""

import re
import string
from collections import Counter
from collections.abc import Iterable

_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_VERDICTS = (["yes"], ["no"], ["noanswer"])


def exact_match(answer: str | None, gold_answers: Iterable[str]) -> bool:
    """Whether the answer is a gold one, apart from letter case, ASCII punctuation and English articles."""
    return bool(answer) and any(_words(answer or "") == _words(gold) for gold in gold_answers)


def token_f1(answer: str | None, gold_answers: Iterable[str]) -> float:
    """The best harmonic mean of the precision and the recall of the answer's words, over the gold answers."""
    return max((_f1(_words(answer), _words(gold)) for gold in gold_answers), default=0.0) if answer else 0.0


def _words(text: str) -> list[str]:
    return _ARTICLE.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split()


def _f1(answer: list[str], gold: list[str]) -> float:
    # HotpotQA and 2Wiki give no partial credit where either side is a bare yes or no.
    if not (answer and gold) or answer in _VERDICTS or gold in _VERDICTS:
        return float(answer == gold)
    return 2 * (Counter(answer) & Counter(gold)).total() / (len(answer) + len(gold))
