"""What the card adds to `datagen traces`, how fast `show` opens a row, and the memory of `convert` and `push`.

python -m benchmarks.sharing [--rows 1000000] [--domain blocks] [--questions 300]

`push` goes to the tests' loopback Hub, which runs in this process and is not counted.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import DATAGEN, Cost, print_table, run
from tests.dataset.push.server import Hub, environment

# By the time that a run writes its card, it has loaded Arrow. The card's own imports are counted.
_CARD = """
import json, pathlib, sys, time
import datagen_formats.writer
dataset = datagen_formats.writer.Dataset.open(pathlib.Path(sys.argv[1]))
wall_s, cpu_s = time.perf_counter(), time.process_time()
from datagen_cards.card import write_card
write_card(dataset)
print(json.dumps([time.perf_counter() - wall_s, time.process_time() - cpu_s]))
"""
_LAST_ID = "import datagen, sys; *_, b = datagen.open_dataset(sys.argv[1]).batches(columns=['id']); print(b[0][-1])"


def python(code: str, *arguments: object) -> str:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    return subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)], text=True).strip()


def figures(cost: Cost) -> list[str]:
    return [f"{cost.wall_s:.2f}", f"{cost.cpu_s:.2f}", f"{cost.peak_mb:.0f}"]


def make_traces(domain: str, rows: int, out: Path) -> Cost:
    return run(DATAGEN, "traces", "--domain", domain, "--train", rows, "--rl", 0, "--test", 0, "--out", out)


def card_row(rows: int, made: Cost, folder: Path) -> list[str]:
    wall_s, cpu_s = json.loads(python(_CARD, folder))
    return [f"{rows:,}", *figures(made)[:2], f"{wall_s:.2f}", f"{cpu_s:.2f}", f"{cpu_s / made.cpu_s:.0%}"]


def show_rows(folder: Path, rows: int) -> Iterator[list[str]]:
    calls = {
        "the summary": [],
        "the last row, by `--row`": ["--row", rows - 1],
        "the last row, by `--id`": ["--id", python(_LAST_ID, folder)],
    }
    for label, arguments in calls.items():
        yield [label, *figures(run(DATAGEN, "show", folder, *arguments))]


def export_rows(folder: Path, made: Cost, conversions: list[str]) -> Iterator[list[str]]:
    for conversion in conversions:
        *options, name = conversion.split()
        out = folder.with_name("out") / name
        cost = run(DATAGEN, "convert", folder, *options, "--out", out)
        shutil.rmtree(out.parent)
        yield [f"`convert {' '.join(options)} --out {name}`", *figures(cost), f"{cost.cpu_s / made.cpu_s:.2f}"]
    cost = run(DATAGEN, "push", folder, f"owner/{folder.name}")
    yield ["`push`", *figures(cost), f"{cost.cpu_s / made.cpu_s:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000, help="traces in the large dataset")
    parser.add_argument("--domain", default="blocks")
    parser.add_argument("--questions", type=int, default=300, help="questions to distil; 0 leaves samples out")
    asked = parser.parse_args()
    costs = ["wall s", "CPU s", "peak MB"]
    export_header = [*costs, "CPU, as a share of making the rows"]

    with TemporaryDirectory() as name, Hub(Path(name) / "hub") as hub:
        scratch = Path(name)
        os.environ |= environment(hub, scratch / "hf")
        # This compiles the kernels, so that no figure includes that.
        make_traces(asked.domain, 10, scratch / "warm")
        run(DATAGEN, "show", scratch / "warm", "--html", scratch / "warm.html")

        folders = {rows: scratch / f"traces-{rows}" for rows in (asked.rows // 25, asked.rows)}
        made = {rows: make_traces(asked.domain, rows, folder) for rows, folder in folders.items()}
        header = ["rows", "`traces` wall s", "`traces` CPU s", "card wall s", "card CPU s", "card's share of CPU"]
        print_table(header, (card_row(rows, made[rows], folder) for rows, folder in folders.items()))
        print_table([f"`show`, {asked.rows:,} rows", *costs], show_rows(folders[asked.rows], asked.rows))
        conversions = ["--to explicit a.arrow", "--to tree a.parquet", "--to messages a.jsonl", "--shards parquet a"]
        for rows, folder in folders.items():
            print_table([f"{rows:,} traces", *export_header], export_rows(folder, made[rows], conversions))

        if asked.questions:
            samples = scratch / "samples"
            cost = run(DATAGEN, "distill", "--limit", asked.questions, "--min-turns", 1, "--out", samples)
            conversions = ["--to messages a.parquet", "--to messages a.jsonl", "--to sharegpt a.jsonl"]
            print_table(
                [f"samples of {asked.questions:,} questions", *export_header], export_rows(samples, cost, conversions)
            )


if __name__ == "__main__":
    main()
