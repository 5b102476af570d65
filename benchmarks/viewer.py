"""The time and memory of `show --html`, which looks at every row, at two sizes.

python -m benchmarks.viewer [--rows 1000000] [--domain blocks]
"""

import argparse
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.sharing import make_traces
from benchmarks.timing import DATAGEN, print_table, run

_WRITTEN_ROWS = 10_000


def write_outputs(path: Path, rows: int, traces: Path, is_broken: Callable[[int], bool]) -> Path:
    """Write a table of a model's outputs, with no verdicts. It repeats some traces, and cuts the broken ones short."""
    with path.open("w") as file:
        lines = traces.read_text().splitlines()
        for at, row in enumerate(itertools.islice(itertools.cycle(map(json.loads, lines)), rows)):
            completion = row["completion"][:-9] if is_broken(at) else row["completion"]
            print(json.dumps({"id": str(at), "prompt": row["prompt"], "completion": completion}), file=file)
    return path


def measure(domain: str, rows: int, scratch: Path) -> Iterator[list[str]]:
    make_traces(domain, rows, folder := scratch / f"traces-{rows}")
    few = write_outputs(scratch / "few.jsonl", rows, scratch / "traces.jsonl", lambda at: at % 20_000 == 19_999)
    every = write_outputs(scratch / "every.jsonl", rows, scratch / "traces.jsonl", lambda at: True)
    sources = {"A folder of traces": folder, "JSONL, 1 row in 20,000 broken": few, "JSONL, every row broken": every}
    for label, source in sources.items():
        cost = run(DATAGEN, "show", source, "--html", scratch / "page.html")
        yield [label, f"{rows:,}", f"{cost.cpu_s:.1f}", f"{cost.peak_mb:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows in the larger datasets")
    parser.add_argument("--domain", default="blocks")
    asked = parser.parse_args()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        # This also compiles the kernels, so that no figure includes that.
        make_traces(asked.domain, _WRITTEN_ROWS, scratch / "small")
        run(DATAGEN, "convert", scratch / "small", "--out", scratch / "traces.jsonl")
        warm = write_outputs(scratch / "warm.jsonl", 10, scratch / "traces.jsonl", lambda at: at < 5)
        run(DATAGEN, "show", warm, "--html", scratch / "page.html")
        results = (measure(asked.domain, rows, scratch) for rows in (asked.rows // 10, asked.rows))
        print_table(["`show --html`", "Rows", "CPU s", "Peak MB"], itertools.chain.from_iterable(results))


if __name__ == "__main__":
    main()
