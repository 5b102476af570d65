"""Ways in which models write an answer, for `benchmarks.grading`. It imports nothing from the grader.

Each rewrite gives a new text, or None where it does not apply. The `HELD_OUT` sets are only ever measured: a grader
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
    "bold label": "**Reasoning:** the two pages agree.\n\n**Answer**: {}".format,
    "after thinking": "<think>\nThe answer is unclear so far. Let me check.\n</think>\n\n{}".format,
    "announced, then explained": "The correct answer is: {}\n\nThe second page states it.".format,
    "in conclusion": "In conclusion, the answer to the question is {}.".format,
    "inline maths": r"The final answer is \(\boxed{{\textbf{{{}}}}}\).".format,
    "tags in a code block": "```xml\n<answer>{}</answer>\n```".format,
    "tags and confidence": "<answer>{}</answer>\n<confidence>85</confidence>".format,
    "title case": tagged(str.title),
    "bold and italic": tagged("***{}***".format),
    "bullet": tagged("- {}".format),
    "square brackets": tagged("[{}]".format),
    "added article": tagged(lambda answer: f"the {answer}" if re.search("River|County|Airport", answer) else None),
    "ampersand": tagged(lambda answer: answer.replace(" and ", " & ")),
    "decomposed accents": tagged(lambda answer: unicodedata.normalize("NFD", answer)),
    "no commas": tagged(lambda answer: answer.replace(",", "")),
    "the year": tagged(lambda answer: f"the year {answer}" if re.fullmatch(r"\d{4}", answer) else None),
    "LaTeX number": tagged(whole(lambda number: f"${number:,}$".replace(",", "{,}"))),
    "dashed date": tagged(dated(lambda date: f"{date.day}-{date:%b}-{date.year}")),
    "year first": tagged(dated(lambda date: f"{date.year} {date:%B} {date.day}")),
    "label in capitals": "Two pages agree.\n\nFINAL ANSWER: {}".format,
    "label and a tick": "Two pages agree.\n\n✅ **Answer:** {}".format,
    "all in bold": "Two pages agree.\n\n**Final Answer: {}**".format,
    "based on": 'Based on the search results, the answer is "{}".'.format,
    "answer first": "**{}**\n\nThe second page states it.".format,
    "my answer": "I compared the dates. So my answer is {}".format,
    "in one sentence": "The second page names it, so the answer is {}.".format,
    "plain sentence": "According to the second page, it was {}.".format,
}
HELD_OUT = {
    "heading with a colon": "## Evidence\nTwo pages agree.\n\n## Answer:\n**{}**".format,
    "after a rule": "Two pages agree.\n\n---\n\n**Final answer:** {}.".format,
    "thus": "The second page names it. Thus, the final answer is *{}*.".format,
    "label, then a source": "Answer: {}\nSource: https://wiki.example/wiki/Page".format,
    "tags, then a source": "<answer> {} </answer>\n\nSource: https://wiki.example/wiki/Page".format,
    "tags in bold": "**<answer>{}</answer>**".format,
    "label in tags": tagged("Answer: {}".format),
    "HTML bold": tagged("<b>{}</b>".format),
    "single quotes": tagged("'{}'".format),
    "wrapped line": tagged(lambda answer: answer.replace(" ", "\n", 1)),
    "curly apostrophe": tagged(lambda answer: answer.replace("'", "’")),
    "spaces for hyphens": tagged(lambda answer: re.sub(r"(?<=[a-z]) ?- ?", " ", answer)),
    "era": tagged(lambda answer: f"{answer} AD" if re.fullmatch(r"\d{4}", answer) else None),
    "words and digits": tagged(whole(lambda number: f"{SMALL[number]} ({number})" if number < len(SMALL) else None)),
    "on a date": tagged(dated(lambda date: f"on {ordinal(date.day)} {date:%B} {date.year}")),
    "date with slashes": tagged(dated(lambda date: f"{date.month}/{date.day}/{date.year}")),
}
# Replies with no tags that give their answer inside a sentence.
HELD_OUT_SENTENCES = [
    "Both articles give the same name, and therefore the answer is {}.",
    "The infobox lists it directly, which means the answer is **{}**.",
    "Putting these facts together, the final answer is {}.",
    "Since the first clue rules out the rest, the answer must be {}.",
    "I traced the link back to its source; the answer is {}.",
    "After reading all three pages I can confirm that the answer is {}.",
    "The dates line up — so my answer is {}.\n\nLet me know if you need the sources.",
    "I searched twice.\n\nThe last page settles it, so the correct answer is: {}",
    "The answer is {}, because the second page says so.",
    "That makes {} the answer.",
    "{} is the answer to your question.",
    "The one that fits every clue is {}.",
    "From what the article says, it is {}.",
    "The search led to one page. It shows that the answer to this question is {}.",
]
# Replies with no tags that must earn nothing, although {0} is the gold answer. {1} is another question's answer.
HELD_OUT_HEDGES = [
    "The pages disagree, so the answer is {0} or {1}.",
    "If the first page is right, the answer is {0}; otherwise it is {1}.",
    "Going by the infobox, the answer is {1}, but going by the text, the answer is {0}.",
    "Some sources claim the answer is {0}.",
    "It is tempting to say that the answer is {0}.",
    "I found little, so the answer is probably {0}.",
    "One page names it, so the answer is {0}. Then again, {1} fits too.",
    "Depending on the year, the answer is {0}.\n\nFor later years, take {1}.",
    "Two fit the clues, so the answer is one of {1} and {0}.",
    "At first, the answer was {0}, until I read about {1}.",
    "The answer is {0} because of the date, though {1} has an equal claim.",
    "I cannot confirm that the answer is {0}.",
    "According to one page, it was {0}; according to the next, {1}.",
    "Assuming no later change, the answer is {0}.",
]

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
