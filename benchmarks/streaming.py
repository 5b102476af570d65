"""`stream_traces` beside reasoning-gym, both in memory and in CPU time.

python -m benchmarks.streaming PEER_PYTHON [ROWS]

PEER_PYTHON is the interpreter of an environment that has benchmarks/requirements-traces.txt. Each side runs in a
process of its own, and is timed from its second row on, so that neither pays for its imports. The sides take turns,
and the best of three turns counts.
"""

import subprocess
import sys
from collections.abc import Iterator

from benchmarks.timing import print_table
from benchmarks.traces import GRID

TURNS = 3
TIMED = "import time\n{setup}\nfor _ in read(1): pass\nstart = time.process_time()\nfor _ in read({rows}): pass\n"
PEER = f"import reasoning_gym\nread = lambda rows: reasoning_gym.create_dataset({GRID}, seed=1, size=rows)"
OURS = "import datagen\nread = lambda rows: datagen.stream_traces({domain!r}, seed=1, limit=rows){method}"
READINGS = {"Arrow batches": ".batches()", "Row by row": ""}


def rate(python: str, setup: str, rows: int) -> float:
    script = TIMED.format(setup=setup, rows=rows) + "print(time.process_time() - start)"
    return rows / float(subprocess.run([python, "-c", script], capture_output=True, text=True, check=True).stdout)


def rates(python: str, rows: int) -> Iterator[list[str]]:
    for domain in ("navigation", "blocks"):
        sides = [(sys.executable, OURS.format(domain=domain, method=method), rows) for method in READINGS.values()]
        turns = [[rate(*side) for side in ((python, PEER, rows // 4), *sides)] for _ in range(TURNS)]
        peer, *ours = map(max, zip(*turns, strict=True))
        for reading, own in zip(READINGS, ours, strict=True):
            yield [domain, reading, f"{own:,.0f}", f"{peer:,.0f}", f"{own / peer:.1f}x"]


def main(python: str, rows: str = "200000") -> None:
    print_table(["Domain", "Read as", "Rows a CPU-second", "reasoning-gym", "Ratio"], rates(python, int(rows)))


if __name__ == "__main__":
    main(*sys.argv[1:])
