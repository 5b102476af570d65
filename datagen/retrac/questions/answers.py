"""Whether an answer is the gold one, by its spelling alone."""

import re
import unicodedata
from collections.abc import Sequence

# A number keeps its sign and its point, and a name such as C++ its tail.
_TOKEN = re.compile(r"(?:(?<![\w-])-)?\d+(?:\.\d+)*|[^\W\d_]+[+#]*")
_LATIN_ACCENTS = re.compile("[\u0300-\u036f]")


def normalised(answer: str) -> str:
    """Without case, accents, punctuation, thousands separators or a leading article."""
    text = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", answer)).casefold()
    text = re.sub(r"(?<=\d),(?=\d{3}\b)|['’]", "", text).replace("&", " and ").replace("−", "-")
    # Python's \w leaves out the vowel signs of many scripts, which tell words apart.
    text = "".join(f"x{ord(each):x}" if unicodedata.category(each)[0] == "M" else each for each in text)
    tokens = _TOKEN.findall(text)
    return " ".join(tokens[1:] if tokens[1:] and tokens[0] in ("the", "a", "an") else tokens) or answer.strip()


def is_right(answer: str | None, gold: Sequence[str]) -> bool | None:
    """None if there is no gold answer."""
    return (answer is not None and normalised(answer) in map(normalised, gold)) if gold else None
