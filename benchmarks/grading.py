"""How often `datagen.grade` is right about MuSiQue's answers, beside SQuAD's exact match, and how fast it is.

python -m benchmarks.grading DATA/musique/questions.json
"""

import argparse
import json
import re
import string
import time
from collections import Counter
from pathlib import Path

import datagen
from benchmarks.answer_rewrites import HEDGES, HELD_OUT, HELD_OUT_HEDGES, HELD_OUT_SENTENCES, ONE_SIGN, TUNED
from benchmarks.timing import print_table


def squad(reply, gold):
    """The usual scorer in RL code: the last pair of tags, without case, punctuation and articles."""

    def plain(text):
        return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(str.maketrans("", "", string.punctuation))).split()

    return plain([reply, *re.findall(r"(?s)<answer>(.*?)</answer>", reply)][-1]) == plain(gold)


def rewritten(answers, rewrites):
    return [(name, reply, gold) for name, rewrite in rewrites.items() for gold in answers if (reply := rewrite(gold))]


def cases(questions):
    """Each set's name, whether its replies are right, and its rows of kind, reply and gold answer."""
    finals = sorted({question["answer"] for question in questions})
    steps = sorted({step["answer"] for each in questions for step in each["question_decomposition"]} - {*finals})
    answers = finals + steps
    numbers = [answer for answer in answers if answer.isdigit()]
    yield "Rewrites used in development", True, rewritten(finals, TUNED)
    held_out = rewritten(answers, HELD_OUT)
    yield "Held-out rewrites, in `<answer>` tags", True, [row for row in held_out if "<answer>" in row[1]]
    yield "Held-out rewrites, with no tags", True, [row for row in held_out if "<answer>" not in row[1]]
    sentences = {form: form.format for form in HELD_OUT_SENTENCES}
    yield "Held-out answers inside a sentence", True, rewritten(answers, sentences)
    signs = [(other, one.format(n), other.format(n)) for one, other in ONE_SIGN for n in numbers]
    yield "Pairs that differ in one sign", False, signs + [(kind, gold, reply) for kind, reply, gold in signs]
    rivals = list(zip(answers, answers[50:] + answers[:50], strict=True))
    for name, forms in (("Hedges and lists", HEDGES), ("Held-out hedges inside a sentence", HELD_OUT_HEDGES)):
        yield name, False, [(form, form.format(*pair), pair[0]) for form in forms for pair in rivals]
    yield "Another question's answer", False, [(one, one, gold) for one in finals for gold in finals if one != gold]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    sets = list(cases(json.loads(parser.parse_args().questions.read_text(encoding="utf-8"))))
    table = []
    datagen.grade("one", "1")
    for name, is_right, rows in sets:
        start = time.process_time()
        misses = Counter(kind for kind, reply, gold in rows if datagen.grade(reply, gold).correct != is_right)
        microseconds = (time.process_time() - start) / len(rows) * 1e6
        theirs = sum(squad(reply, gold) == is_right for _, reply, gold in rows) / len(rows)
        table.append([name, f"{len(rows):,}", f"{1 - misses.total() / len(rows):.1%}", f"{theirs:.1%}"])
        table[-1].append(f"{microseconds:.0f}")
        if misses:
            print(f"{name}, misses: {dict(misses)}")
    print_table(["Set", "Cases", "`grade`", "SQuAD's exact match", "CPU µs a case"], table)


if __name__ == "__main__":
    main()
