"""Every command and public function: small, at its default size, large, and on inputs of unusual shape.

python -m benchmarks.sweep [FOLDER]

Each command is a new process, so its time includes starting Python. Later rows read what earlier ones made.
With a FOLDER, that is kept there, and a row that has been measured is not run again.
It needs Linux, about 55 GB of disk, and on two cores an hour and a half. `push` goes to the tests' loopback Hub.
"""

import ctypes
import json
import os
import random
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import datagen
from benchmarks.timing import DATAGEN, Cost, print_table, run
from tests.dataset.push.server import Hub, environment

ONLY_TRAIN = "--rl 0 --test 0 --train"
TRACES = {"t100": "100 rows", "t41k": "41,000 rows", "t10m": "10,000,000 rows"}
SHAPES = {"blocks20": "20 blocks", "grid32": "32x32 grids", "boxes4": "four boxes"}
SAMPLES = {
    "s100": "samples of 100 questions",
    "s33k": "samples of 33,000 questions",
    "s100kb": "3,000 samples of 100 KB",
}
LARGE_CORPORA = {"c10000000": "10,000,000 articles", "long": "pages of 200 KB"}

# So that no row pays for compiling a kernel.
WARM_UP = [
    command
    for domain in ("navigation", "blocks", "sokoban")
    for command in (
        f"traces --domain {domain} --labels {ONLY_TRAIN} 5 --out warm",
        "validate warm",
        "convert warm --to tree --out warm-out",
        "traces --from warm --out warm-out",
        "eval warm --split train --out warm-out",
        "show warm --html warm.html",
        "compare warm",
    )
]

COMMANDS = [
    ("100 rows", f"traces --domain navigation {ONLY_TRAIN} 100 --out t100"),
    ("41,000 rows", "traces --domain navigation --out t41k"),
    ("10,000,000 rows", f"traces --domain navigation {ONLY_TRAIN} 10000000 --out t10m"),
    ("10,000,000 rows of Blocks World", f"traces --domain blocks {ONLY_TRAIN} 10000000 --out b10m"),
    ("10,000,000 rows of Sokoban", f"traces --domain sokoban {ONLY_TRAIN} 10000000 --out k10m"),
    ("20 blocks", "traces --domain blocks --blocks 20 --out blocks20"),
    ("32x32 grids", "traces --domain navigation --size 32 --out grid32"),
    ("four boxes", "traces --domain sokoban --boxes 4 --out boxes4"),
    ("`--from` 41,000 rows, A*", "traces --from t41k --search astar --out again"),
    ("`--labels`, 100 rows of 20 blocks", f"traces --domain blocks --blocks 20 --labels {ONLY_TRAIN} 100 --out l1"),
    ("`--labels`, 100 rows of four boxes", f"traces --domain sokoban --boxes 4 --labels {ONLY_TRAIN} 100 --out l2"),
    *((f"{count:,} articles", f"corpus fiction --count {count} --out c{count}") for count in (100, 2000, 200_000)),
    ("10,000,000 articles", "corpus fiction --count 10000000 --out c10000000"),
    ("1,000 pages of 200 KB", "corpus long.jsonl --out long"),
    ("100", "questions --count 100 --out q100"),
    ("1,000", "questions --out q1000"),
    ("330,000, from 200,000 articles", "questions --corpus c200000 --count 330000 --out q330k"),
    ("10,000, from 10,000,000 articles", "questions --corpus c10000000 --count 10000 --out q10k"),
    ("100, from pages of 200 KB", "questions --corpus long --count 100 --out qlong"),
    ("100 questions", "distill --out s100"),
    ("33,000 questions", "distill --corpus c200000 --questions q330k --limit 33000 --out s33k"),
    ("1,000 questions, 10,000,000 articles", "distill --corpus c10000000 --questions q10k --limit 1000 --out s1000"),
    ("100 questions, pages of 200 KB", "distill --corpus long --questions qlong --out slong"),
    (SAMPLES["s100"], "filter s100 --min-turns 5 --out f100"),
    (SAMPLES["s33k"], "filter s33k --min-turns 5 --out f33k"),
    (SAMPLES["s100kb"], "filter big.jsonl --min-turns 1 --out s100kb"),
    *((about, f"validate {name}") for name, about in (TRACES | SHAPES | SAMPLES).items()),
    ("330,000 questions, `--corpus`", "validate q330k --corpus c200000"),
    *((f"to tree, {about}", f"convert {name} --to tree --out a-{name}") for name, about in (TRACES | SHAPES).items()),
    *((f"to sharegpt, {about}", f"convert {name} --to sharegpt --out a-{name}") for name, about in SAMPLES.items()),
    *((f"`--html`, {about}", f"show {name} --html {name}.html") for name, about in (TRACES | SAMPLES).items()),
    ("row 9,999,999", "show t10m --row 9999999"),
    ("100 problems", "compare t100"),
    ("1,000 problems", "compare t41k"),
    ("10,000 problems", "compare t41k --split rl --limit 10000"),
    *((f"1,000 problems, {about}", f"compare {name}") for name, about in SHAPES.items()),
    ("tiny, 10 steps, 100 rows", "train t100 --model tiny --max-steps 10 --out m100"),
    ("tiny, 10 steps, 20,000 rows", "train t41k --model tiny --max-steps 10 --out m41k"),
    ("tiny, 10 steps, 1,500,000 rows", "train t10m --model tiny --max-steps 10 --limit 1500000 --out m10m"),
    ("that tiny model, 100 rows", "eval t41k --model m41k --limit 100 --out e100"),
    ("the rule search, 1,000 rows", "eval t41k --out e1000"),
    ("the rule search, 20,000 rows", "eval t41k --split rl --out e20k"),
    ("100 questions, 8 rounds and 8 runs", "eval q100 --split all"),
    *((about, f"push {name} owner/{name}") for name, about in (TRACES | SAMPLES).items()),
    ("330,000 questions", "distill --corpus c200000 --questions q330k --out s330k"),
]


def write_unusual_inputs() -> None:
    """Fictional articles padded with other articles' prose, and conversations whose tool results are such pages."""
    draw, articles = (
        random.Random(0),
        list(datagen.open_corpus(datagen.make_corpus("fiction", "c", count=1000)).articles()),
    )
    padding = [" ".join(draw.sample(article.text.lower().split(), 20)) + "." for article in articles]

    def prose(size: int) -> str:
        return "\n\n".join(draw.choices(padding, k=size // len(padding[0])))

    with Path("long.jsonl").open("w") as file:
        for article in articles:
            row = {"title": article.title, "links": article.links, "categories": article.categories}
            print(json.dumps(row | {"text": f"{article.text}\n\n{prose(200_000)}"}), file=file)
    with Path("big.jsonl").open("w") as file:
        for number in range(3000):
            messages: list[dict[str, Any]] = [{"role": "user", "content": f"Question {number}?"}]
            for turn in map(str, range(20)):
                call = {"id": turn, "type": "function", "function": {"name": "search", "arguments": '{"query": ["x"]}'}}
                messages += [{"role": "assistant", "content": "Looking.", "tool_calls": [call]}]
                messages += [{"role": "tool", "tool_call_id": turn, "content": prose(5000)}]
            print(json.dumps({"messages": [*messages, {"role": "assistant", "content": "Yes"}]}), file=file)


def calls() -> Iterator[tuple[str, str, Callable[[], object]]]:
    """The functions that no command stands for."""

    def each(function: Callable[..., object], *columns: list[Any]) -> Callable[[], object]:
        return lambda: [function(*row) for row in zip(*columns, strict=True)]

    for name, about, count in (
        ("t100", "", 100),
        ("t10m", "", 100_000),
        *((n, f", {a}", 1000) for n, a in SHAPES.items()),
    ):
        rows = list(islice(datagen.open_dataset(name).rows("implicit", None, ["prompt", "completion"]), count))
        prompts, completions = ([row[column] for row in rows] for column in ("prompt", "completion"))
        for function in (datagen.verify_many, datagen.reward, datagen.measure):
            yield function.__name__, f"{count:,} rows{about}", partial(function, prompts, completions)
        if count <= 1000:
            yield "verify", f"100 calls{about}", each(datagen.verify, prompts[:100], completions[:100])
            yield "parse_trace", f"100 calls{about}", each(datagen.parse_trace, completions[:100])
            yield "solve_many", f"100 rows{about}", partial(datagen.solve_many, prompts[:100])
            yield "solve", f"100 calls{about}", each(datagen.solve, prompts[:100])
    yield "open_dataset", "10,000,000 rows", partial(datagen.open_dataset, "t10m")
    yield "read_questions", "330,000", lambda: sum(1 for _ in datagen.read_questions("q330k"))
    for name, about in LARGE_CORPORA.items():
        corpus = datagen.open_corpus(name)
        tools, titles = datagen.Toolbox(corpus), [corpus.titles[number] for number in range(100)]
        yield "open_corpus", about, partial(datagen.open_corpus, name)
        yield "Toolbox.search", f"100 calls, {about}", each(tools.search, titles)
        yield "Toolbox.visit", f"100 calls, {about}", each(tools.visit, titles, titles[::-1])


def timed(work: Callable[[], object]) -> Cost:
    """The second call, since the first may load kernels. Its memory is what it adds to the process's peak."""

    def peak_mb() -> float:
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    work()
    # Freed memory goes back to the system, and the peak starts again from what is left.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, wall, cpu = peak_mb(), time.perf_counter(), time.process_time()
    work()
    return Cost(time.perf_counter() - wall, time.process_time() - cpu, peak_mb() - before)


def run_command(command: str) -> Cost:
    words = shlex.split(command)
    return run(DATAGEN, *words, *["--overwrite"] * ("--out" in words))


def command_rows() -> list[list[str]]:
    record = Path("measured.json")
    measured = json.loads(record.read_text()) if record.exists() else {}
    if not Path("big.jsonl").exists():
        run(sys.executable, "-c", "from benchmarks.sweep import write_unusual_inputs; write_unusual_inputs()")
    for command in WARM_UP:
        run_command(command)
    rows: dict[str, list[list[str]]] = {}
    for place, (about, command) in enumerate(COMMANDS):
        name, *_, last = command.split()
        if command not in measured:
            measured[command] = astuple(run_command(command))
            record.write_text(json.dumps(measured, indent=1))
        if "--out" in command and not any(last in later.split() for _, later in COMMANDS[place + 1 :]):
            shutil.rmtree(last, ignore_errors=True)
        wall_s, cpu_s, peak_mb = measured[command]
        label = "" if name in rows else f"`{name}`"
        rows.setdefault(name, []).append([label, about, f"{wall_s:,.1f}", f"{cpu_s:,.1f}", f"{peak_mb:,.0f}"])
    return [row for own in rows.values() for row in own]


def function_rows() -> list[list[str]]:
    rows: dict[str, list[list[str]]] = {}
    for name, about, work in calls():
        cost, label = timed(work), "" if name in rows else f"`{name}()`"
        figures = [f"{cost.wall_s:.3f}", f"{cost.cpu_s:.3f}", f"+{cost.peak_mb:,.0f}"]
        rows.setdefault(name, []).append([label, about, *figures])
    return [row for own in rows.values() for row in own]


def main(folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch, Hub(Path(scratch, "hub")) as hub:
        os.environ |= {"PYTHONPATH": str(Path(__file__).parent.parent), **environment(hub, Path(scratch, "hf"))}
        Path(folder or scratch).mkdir(exist_ok=True)
        os.chdir(folder or scratch)
        print_table(["", "Input", "Seconds", "CPU seconds", "Peak MB"], [*command_rows(), *function_rows()])


if __name__ == "__main__":
    main(*sys.argv[1:])
