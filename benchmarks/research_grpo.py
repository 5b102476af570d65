"""Does GRPO on questions teach a model to search? `python -m benchmarks.research_grpo FOLDER` finds out on a CPU.

The tiny model first imitates a lazy teacher, which searches in one round out of three and otherwise guesses. So the
model can write a call, and seldom does. GRPO then sees only the questions, the corpus and the reward.
"""

import argparse
import json
import random
import time
from pathlib import Path

import datagen
from datagen import Message, ToolCall

COLOURS = ("red", "blue", "green", "yellow", "black", "white", "grey", "brown")
THINGS = ("kettle", "lantern", "barrow", "saddle", "anchor", "ladder", "basket", "hammer")
# Short prompts, since nearly all of the time goes to reading them.
PROMPTS = {
    "system": "Answer between <answer> and </answer>.",
    "question": "{{ question }}",
    "state": "Write the state.",
}


class LazyTeacher:
    def __init__(self, search_share, seed):
        self._search_share, self.random = search_share, random.Random(seed)

    def turn(self, messages, tools):
        last = messages[-1]
        if not tools:
            return "None"
        if last.role == "tool":
            return f"<answer>{next(colour for colour in COLOURS if f'is {colour}' in last.content)}</answer>"
        if self.random.random() < self._search_share:
            thing = next(thing for thing in THINGS if thing in last.content)
            return Message("assistant", "", tool_calls=(ToolCall.of("1", "search", query=[thing]),))
        return f"<answer>{self.random.choice(COLOURS)}</answer>"


def make_task(folder, things, copies):
    """Write a corpus with one page for each thing, the questions about their colours, and the prompts."""
    (folder / "prompts").mkdir(parents=True, exist_ok=True)
    for name, text in PROMPTS.items():
        (folder / "prompts" / f"{name}.txt").write_text(text)
    facts = list(zip(THINGS[:things], COLOURS, strict=False))
    tables = {
        "pages": [{"title": thing.title(), "text": f"The {thing} is {colour}."} for thing, colour in facts],
        "questions": [{"question": f"What colour is the {thing}?", "answer": colour} for thing, colour in facts]
        * copies,
    }
    for name, rows in tables.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    corpus = datagen.make_corpus(folder / "pages.jsonl", out=folder / "corpus").path
    return folder / "questions.jsonl", {"corpus": corpus, "prompts": folder / "prompts"}


def teach_to_call(folder, questions, task, teacher, steps, batch_size, seed=0):
    """Distil the teacher, and return the folder of a tiny model that imitates it."""
    samples = datagen.make_samples(
        questions=questions, teacher=teacher, rounds=1, min_turns=1, concurrency=1, out=folder / "samples", **task
    )
    return datagen.train_model(
        samples, model="tiny", max_steps=steps, batch_size=batch_size, seed=seed, out=folder / "sft"
    ).path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder, seed, start = arguments.folder, arguments.seed, time.process_time()
    questions, task = make_task(folder, things=8, copies=40)
    student = teach_to_call(folder, questions, task, LazyTeacher(1 / 3, seed), steps=200, batch_size=8, seed=seed)
    limits = {"max_steps": 12, "max_turns": 3, "max_length": 160}
    record = datagen.train_model(
        questions, method="grpo", model=student, seed=seed, out=folder / "grpo", **limits, **task
    )
    for entry in record.history:
        print(f"step {entry.step}: reward {entry.reward:.2f}, {entry.tool_calls:.2f} calls a rollout")
    print(f"{time.process_time() - start:.0f} CPU-seconds, {record.seconds:.0f} s of the clock in GRPO")


if __name__ == "__main__":
    main()
