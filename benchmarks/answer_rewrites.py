"""Ways in which models write an answer, for `benchmarks.grading`. It imports nothing from the grader.

Each rewrite gives a new text, or None where it does not apply. Those in `HELD_OUT` are only ever measured: a grader
that is changed to pass one of them needs new ones.
"""

import re
import unicodedata
from datetime import datetime

SMALL = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


def whole(rewrite):
    """A rewrite of whole numbers other than years."""

    def apply(answer):
        is_count = re.fullmatch(r"\d{1,3}(,\d{3})*|\d{5,}", answer)
        return rewrite(int(answer.replace(",", ""))) if is_count else None

    return apply


def dated(rewrite):
    def apply(answer):
        for layout in ("%d %B %Y", "%B %d, %Y", "%b. %d, %Y"):
            try:
                return rewrite(datetime.strptime(answer, layout))
            except ValueError:
                continue
        return None

    return apply


def ordinal(day):
    return f"{day}{'th' if 10 < day < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"


def tagged(rewrite):
    return lambda answer: (text := rewrite(answer)) not in (None, answer) and f"I checked. <answer>{text}</answer>"


def without_accents(answer):
    return "".join(each for each in unicodedata.normalize("NFD", answer) if not unicodedata.combining(each))


TUNED = {
    "in tags": "Both pages agree.\n<answer>\n{}\n</answer>".format,
    "announced in bold": "The answer is **{}**.".format,
    "boxed": r"So we get \boxed{{{}}}".format,
    "lower case": tagged(str.lower),
    "full stop": tagged("{}.".format),
    "link": tagged("[{}](https://wiki.example/wiki/Page)".format),
    "no article": tagged(lambda answer: re.sub("^[Tt]he ", "", answer)),
    "no accents": tagged(without_accents),
    "tight hyphens": tagged(lambda answer: answer.replace(" - ", "-")),
    "decimal": tagged(whole("{}.0".format)),
    "number in words": tagged(whole(lambda number: SMALL[number] if number < len(SMALL) else None)),
    "ISO date": tagged(dated(lambda date: date.date().isoformat())),
    "American date": tagged(dated(lambda date: f"{date:%B} {ordinal(date.day)}, {date.year}")),
}
HELD_OUT = {
    "heading": "I read three pages.\n\n### Final Answer\n\n{}".format,
    "labelled, with confidence": "Explanation: two pages say so.\nExact Answer: {}\nConfidence: 90%".format,
    "boxed text": "$$\n\\boxed{{\\text{{{}}}}}\n$$".format,
    "sentence with no tags": "After checking both pages, the one you are looking for is **{}**.".format,
    "JSON": '{{"answer": "{}"}}'.format,
    "upper case": tagged(str.upper),
    "curly quotes": tagged("“{}”".format),
    "code": tagged("`{}`".format),
    "citation": tagged("{} [2]".format),
    "no-break spaces": tagged(lambda answer: answer.replace(" ", "\u202f")),
    "no full stops": tagged(lambda answer: re.sub(r"\.(?!\d)", "", answer)),
    "en dashes": tagged(lambda answer: re.sub(" ?- ?", "–", answer)),
    "year with a lead-in": tagged(lambda answer: f"In {answer}." if re.fullmatch(r"\d{4}", answer) else None),
    "thin spaces": tagged(whole(lambda number: f"{number:,}".replace(",", "\u2009"))),
    "short date": tagged(dated(lambda date: f"{date.day:02} {date:%b} {date.year}")),
    "date with weekday": tagged(dated(lambda date: f"{date:%A}, {date:%B} {date.day}, {date.year}")),
    "spoken date": tagged(dated(lambda date: f"the {ordinal(date.day)} of {date:%B}, {date.year}")),
}

# Each pair of layouts gives two different values that differ in one sign.
ONE_SIGN = [
    *(("{}", f"{sign}{{}}") for sign in "-−–.$£<>±√"),
    *(("{}", f"{{}}{sign}") for sign in "%‰°²½+!′"),
    *(("${}", "€{}"), ("<{}", "≤{}"), ("{} °C", "{} °F"), ("{} km", "{} km²"), ("{}′", "{}″"), ("{}/7", "{}-7")),
    *(("{}:7", "{}.7"), ("x+{}", "x-{}"), ("{}×7", "{}+7"), ("{}^7", "{}7"), ("x={}", "x≠{}"), ("-{} °C", "{} °C")),
]
HEDGES = [
    "<answer>{0} or {1}</answer>",
    "<answer>{1}, {0}</answer>",
    "<answer>{1}</answer> <answer>{0}</answer>",
    "<answer>{0} ({1})</answer>",
    "<answer>{0} / {1}</answer>",
    "<answer>not {0}</answer>",
    "The answer is {0} or possibly {1}.",
    "Candidates:\n- {1}\n- {0}",
]
