"""Mangles real rows and feeds them to every kernel that reads text, with bounds checks on.

A longer run: `make fuzz`.
"""

import json
import random
import sys
from collections import Counter

import numba
import pyarrow as pa

import datagen
from datagen.lintree.traces.convert import convert_traces
from tests.lintree.traces.examples import DOMAINS, made

PIECES = [
    "\n",
    " ",
    "\r",
    "\0",
    "\x1b",
    "é",
    "\\",
    '"',
    "-",
    "9" * 30,
    "127",
    "999999999",
    "0",
    "1",
    "sid=",
    " -> ",
    "```",
]
PIECES += ["EXPAND ", "ACT ", "PLAN", "GOAL_REACHED\n", "</think>", "<", "(", ",", ":", "}", "TABLE", "ZZZ", "ON{ "]


def mangled(draw, text):
    for _ in range(draw.choice([1, 1, 2, 6])):
        if draw.random() < 0.4:
            lines = text.split("\n")
            at = draw.randrange(len(lines))
            lines[at : at + draw.randrange(2)] = [draw.choice(lines)] * draw.choice([0, 1, 1, 40])
            text = "\n".join(lines)
        else:
            at = draw.randrange(len(text) + 1)
            new = draw.choice([draw.choice(PIECES), text[at : at + 9] * 70, draw.randbytes(5).decode("latin-1"), ""])
            text = text[:at] + new + text[at + draw.choice([0, 1, 1, 3, 100_000]) :]
    return text


def fuzz(rounds, seed):
    """Give the count of each verdict."""
    assert numba.config.BOUNDSCHECK, "set NUMBA_BOUNDSCHECK=1"
    draw, seen = random.Random(seed), Counter()
    rows = [row for domain in DOMAINS for config in ("explicit", "implicit") for row in made(domain).rows(config)]
    for _ in range(rounds):
        chosen = draw.choices(rows, k=500)
        prompts = [mangled(draw, row["prompt"]) if draw.random() < 0.3 else row["prompt"] for row in chosen]
        completions = [mangled(draw, row["completion"]) if draw.random() < 0.8 else row["completion"] for row in chosen]
        verdicts = datagen.verify_many(prompts, completions)
        seen.update(verdict.fault.code if verdict.fault else "sound" for verdict in verdicts)
        assert datagen.measure(prompts, completions, None).solve_rate == sum(verdict.ok for verdict in verdicts) / 500
        for asked in (pa.array(prompts), None):
            trees, explicit = (
                convert_traces(asked, pa.array(completions), to).texts.to_pylist() for to in ("tree", "explicit")
            )
            for tree, text, verdict in zip(trees, explicit, verdicts, strict=True):
                assert asked is None or (tree is not None) == verdict.valid
                assert tree is None or len(json.loads(tree)["nodes"]) == len(datagen.parse_trace(text).nodes)
    return seen


if __name__ == "__main__":
    counts = fuzz(int(sys.argv[1]), seed=1)
    print(f"{counts.total():,} inputs, no crash:", dict(counts.most_common()))
