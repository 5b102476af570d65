"""The teacher client against a loopback server of fixed latency, beside the openai SDK and datatrove.

python -m venv /tmp/peers && /tmp/peers/bin/pip install -r benchmarks/requirements-distill.txt
python -m benchmarks.distill --peers /tmp/peers/bin/python
"""

import argparse
import itertools
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import pyarrow as pa
from pyarrow import parquet

import datagen
from benchmarks.timing import DATAGEN, print_table, run
from datagen.retrac.corpus.opening import open_corpus
from datagen.retrac.tools.toolbox import TOOLS
from datagen_formats.questions import SCHEMA

HERE = Path(__file__).parent
SLOTS = 256


@contextmanager
def serving(folder):
    titles = open_corpus().titles
    (folder / "titles.json").write_text(json.dumps(list(titles)))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.distill_server", str(port), folder / "titles.json"]
    ) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/v1/models"):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def figures(url):
    with urlopen(f"{url}/figures") as response:
        return json.load(response)


def client_cpu(url, folder, peers, conversations, turns, clients):
    """Each client's median over several turns. Ratios are taken within a turn, where other load skews them least."""
    (folder / "tools.json").write_text(json.dumps(TOOLS))
    pythons = {"datagen": sys.executable} | dict.fromkeys(clients, peers)
    times, seen = {client: [] for client in pythons}, {}
    for _, (client, python) in itertools.product(range(turns), pythons.items()):
        command = [python, "-m", "benchmarks.distill_clients", client, url, str(conversations), folder]
        cpu_s, seen[client] = float(subprocess.check_output(command)), figures(url)
        times[client].append(1000 * cpu_s / seen[client]["requests"])
    for client, each in times.items():
        requests, ratios = (
            seen[client]["requests"],
            [ms / ours for ms, ours in zip(each, times["datagen"], strict=True)],
        )
        sizes = f"{requests:,}", f"{seen[client]['bytes'] / requests / 1000:.0f}"
        medians = f"{statistics.median(each):.2f}", f"{statistics.median(ratios):.2f}x"
        yield client, *sizes, *medians, f"{min(ratios):.2f} to {max(ratios):.2f}"


def distill(url, folder, count, model, rounds):
    """The whole command, with real tools, on copies of 100 real questions and their trees."""
    made = list(datagen.make_questions(count=100, out=folder / "made").rows())
    copies = ({**made[n % 100], "id": str(n), "question": f"{made[n % 100]['question']} ({n})"} for n in range(count))
    parquet.write_table(pa.Table.from_pylist(list(copies), SCHEMA), folder / "questions.parquet")
    options = ["--corpus", "fiction", "--questions", folder / "questions.parquet", "--out", folder / model]
    options += ["--teacher", model, "--base-url", url, "--concurrency", SLOTS, "--rounds", rounds, "--min-turns", 1]
    return run(DATAGEN, "distill", *options), figures(url)


def slots(url, folder, count):
    cost, seen = distill(url, folder, count, "8-calls-1", rounds=1)
    shares = (f"{seen[name] / SLOTS:.1%}" for name in ("in_flight_while_questions_wait", "in_flight"))
    yield f"{count:,}", f"{seen['requests']:,}", *shares, f"{cost.wall_s:.0f}", f"{cost.cpu_s:.1f}"


def memory(url, folder, count, calls):
    model = f"{calls}-calls-0"
    cost, seen = distill(url, folder, count, model, rounds=4)
    journal = sum(path.stat().st_size for path in (folder / model / "journal").rglob("*.jsonl"))
    stored = sum(batch.nbytes for batch in datagen.open_dataset(folder / model).batches(columns=["messages"]))
    sizes = (f"{size / 1e6:,.0f}" for size in (seen["bytes"], stored, journal))
    yield f"{count:,}", calls, f"{seen['requests']:,}", f"{cost.peak_mb:,.0f}", *sizes, f"{cost.cpu_s:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", help="the Python that has the peers; without it, that table is left out")
    parser.add_argument("--conversations", type=int, default=64, help="for the CPU table")
    parser.add_argument("--turns", type=int, default=7, help="how often each client is measured")
    parser.add_argument("--clients", nargs="+", default=["datatrove", "openai"], help="the peers to measure")
    parser.add_argument("--slot-questions", type=int, default=1280, help="for the slots table; 0 leaves it out")
    parser.add_argument("--questions", type=int, default=33_000, help="for the memory table; 0 leaves it out")
    parser.add_argument("--calls", type=int, default=1, help="calls a round, for the memory table")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, serving(folder := Path(scratch)) as url:
        if given.peers:
            header = ["Client", "Requests", "KB each", "CPU ms each", "Against datagen", "Least and most"]
            print_table(header, client_cpu(url, folder, given.peers, given.conversations, given.turns, given.clients))
        if given.slot_questions:
            header = ["Questions", "Requests", "Slots full while questions wait", "Whole run", "Wall s", "CPU s"]
            print_table(header, slots(url, folder, given.slot_questions))
        if given.questions:
            header = ["Questions", "Calls a round", "Requests", "Peak MB", "MB sent", "MB of messages", "MB of journal"]
            print_table([*header, "CPU s"], memory(url, folder, given.questions, given.calls))


if __name__ == "__main__":
    main()
