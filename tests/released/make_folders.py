"""Writes small folders of the current format, one of each kind of dataset, into tests/released/format-N.

Run `python -m tests.released.make_folders` before the first release of a format, and never after it.
"""

import hashlib
import json
import os
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import datagen
from datagen_formats.manifest import FORMAT_VERSION
from tests.retrac.distill.server import ChatServer, call, say

# A stored reply belongs to its server's port, so the tests must serve on the same one.
PORT = 28431
MODEL = {"base_url": f"http://127.0.0.1:{PORT}/v1"}

# The calls that ask a model, which the tests repeat.
SAMPLES = MODEL | {"corpus": "corpus", "questions": "questions", "teacher": "m", "rounds": 2, "min_turns": 3}
OUTPUTS = MODEL | {"dataset": "traces", "model": "m", "brief": False}
PASS_RATES = MODEL | {"dataset": "questions", "corpus": "corpus", "model": "m", "split": "all", "rounds": 0, "runs": 1}


def digest_of(rows, columns):
    values = [[row[name] for name in columns] for row in rows]
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _teacher(request):
    """Researches for three turns, but gives up on round 2 at once, so that some rounds are rejected."""
    if "tools" not in request:
        return say("An old reply.")
    if request.wants_state:
        return say("0) Current Answer\nAtlantis")
    if request.turn == 2 or "Atlantis" in request.messages[1]["content"]:
        return say("<answer>Atlantis</answer>", reasoning_content="Nothing fits.")
    if request.turn == 1:
        return call("visit", {"url": [datagen.open_corpus("corpus").titles[0]], "goal": "its age"}, id="call-2")
    return call("search", {"query": ["river"]})


def _make_datasets(scratch):
    # The tests import this file, and should not wait for transformers.
    from tests.train.made import template, weightless_model

    choices = {"search": ["best-first", "breadth-first"], "keep_failed": True, "max_expansions": 8, "labels": True}
    datagen.make_traces("blocks", blocks=4, train=3, rl=1, test=1, out="traces", **choices)
    datagen.make_corpus("fiction", "corpus", count=60)
    datagen.make_questions("corpus", "questions", count=2, hops="2")
    with ChatServer(_teacher, port=PORT):
        datagen.make_samples(out="samples", **SAMPLES)
        datagen.evaluate(out="outputs", **OUTPUTS)
        datagen.evaluate(out="pass_rates", **PASS_RATES)
    for to in ("tree", "plan", "preference", "verl"):
        datagen.convert("traces", to, to=to, split="train")
    datagen.convert("traces", "thinned", drop=0.9, split="train")
    for to in ("messages", "sharegpt"):
        datagen.convert("samples", to, to=to)
    model = weightless_model(scratch / "model", template("qwen3"))
    datagen.convert("samples", "rendered", to="messages", tokenizer=model, render=True)
    (scratch / "notes.jsonl").write_text('{"note": "A row of no known kind."}\n')
    datagen.convert(scratch / "notes.jsonl", "table")


def _contents(dataset):
    for config in dataset.configs:
        rows, columns = list(dataset.rows(config)), list(dataset.column_types(config))
        yield config, {"rows": len(rows), "columns": columns, "sha256": digest_of(rows, columns)}


def main():
    os.environ["HF_HUB_OFFLINE"] = "1"
    folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with chdir(folder), TemporaryDirectory() as scratch:
        _make_datasets(Path(scratch))
        for lock in Path().glob("*/.datagen.lock"):
            lock.unlink()
        contents = {path.name: dict(_contents(datagen.open_dataset(path))) for path in sorted(Path().iterdir())}
        Path("contents.json").write_text(json.dumps(contents, indent=1) + "\n")


if __name__ == "__main__":
    main()
