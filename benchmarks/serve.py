"""`datagen serve` beside bm25s behind FastAPI, each on one core, on a million articles.

python -m benchmarks.serve PEER_PYTHON MUSIQUE WORK [--count 1000000]

PEER_PYTHON has the packages of requirements-serve.txt. MUSIQUE is a folder with questions.json and passages.json.
The corpus and the indexes are made in the folder WORK, and are used again if they are there.
"""

import argparse
import asyncio
import json
import os
import random
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import aiohttp
import pyarrow as pa
import pyarrow.parquet as pq

import datagen
from benchmarks.timing import DATAGEN, print_table, run
from datagen_formats.articles import ARTICLES, SCHEMA, Article, to_batch

PEER = Path(__file__).with_name("serve_peer.py")
COLUMNS = ["title", "text", "links"]
TOPK = 3
CLIENTS = 16
MANY_CLIENTS = 256
PASSES = 3


@dataclass(frozen=True)
class Server:
    name: str
    url: str
    pid: int

    @property
    def cpu_s(self) -> float:
        """The CPU time of all its threads so far."""
        tasks = Path(f"/proc/{self.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def passages_of(musique: Path) -> list[Article]:
    """Each passage is an article of its own, so that finding a title means finding the evidence."""
    seen, articles = Counter[str](), []
    for passage in json.loads((musique / "passages.json").read_bytes()):
        seen[title := passage["title"]] += 1
        articles.append(Article(title=title if seen[title] == 1 else f"{title} ({seen[title]})", text=passage["text"]))
    return articles


def prepare(python: str, musique: Path, work: Path, count: int) -> None:
    table = work / "articles.parquet"
    if not table.exists():
        fiction = datagen.make_corpus("fiction", work / "fiction", count=count)
        with pq.ParquetWriter(table, pa.schema(map(SCHEMA.field, COLUMNS))) as writer:
            for batch in fiction.batches(ARTICLES, columns=COLUMNS):
                writer.write_batch(batch)
            writer.write_batch(to_batch(passages_of(musique)).select(COLUMNS))
    if not (work / "corpus/index").exists():
        run(DATAGEN, "corpus", table, "--out", work / "corpus", "--license", "cc-by-4.0")
    if not (work / "bm25s").exists():
        run(python, PEER, "index", table, work / "bm25s")


@contextmanager
def started(name: str, *command: object) -> Iterator[Server]:
    """Run a server on one core. Its port is added to the command."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    core = str(max(os.sched_getaffinity(0)))
    with subprocess.Popen(["taskset", "-c", core, *map(str, command), str(port)], stdout=subprocess.DEVNULL) as process:
        try:
            server = Server(name, f"http://127.0.0.1:{port}/retrieve", process.pid)
            while asyncio.run(ask(server, ["river"], 1)) == [None]:
                if process.poll() is not None:
                    raise SystemExit(f"{name} did not start")
                time.sleep(1)
            yield server
        finally:
            process.terminate()


async def ask(server: Server, queries: list[str], clients: int, topk: int = TOPK) -> list[list[str] | None]:
    """Send one query in each request. Return the titles that each found, or None where the request failed."""
    titles: list[list[str] | None] = [None] * len(queries)
    waiting = enumerate(queries)

    async def client(session: aiohttp.ClientSession) -> None:
        for number, query in waiting:
            body = {"queries": [query], "topk": topk, "return_scores": True}
            try:
                async with session.post(server.url, json=body, raise_for_status=True) as response:
                    [found] = (await response.json())["result"]
            except (aiohttp.ClientError, TimeoutError):
                continue
            titles[number] = [hit["document"]["contents"].partition("\n")[0][1:-1] for hit in found]

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    return titles


def recall(server: Server, questions: list[dict], passages: list[Article], topk: int) -> float:
    """The mean share of a question's supporting passages that one search for the question finds."""
    texts = {passage.title: passage.text for passage in passages}
    found, shares = asyncio.run(ask(server, [question["question"] for question in questions], 4, topk)), []
    for question, titles in zip(questions, found, strict=True):
        evidence = {each["paragraph_text"] for each in question["paragraphs"] if each["is_supporting"]}
        shares.append(len(evidence & set(map(texts.get, titles))) / len(evidence))
    return mean(shares)


def musique_queries(questions: list[dict]) -> list[str]:
    """The questions, and each of their steps with the earlier steps' answers filled in, as an agent would search."""
    queries = []
    for question in questions:
        queries.append(question["question"])
        for step in (steps := question["question_decomposition"]):
            text = step["question"]
            for number, earlier in enumerate(steps, 1):
                text = text.replace(f"#{number}", earlier["answer"])
            queries.append(text)
    return queries


def fiction_queries(corpus: datagen.Corpus, count: int, wanted: int) -> list[str]:
    """Runs of ten words from the fiction. It has few words besides its names, so most of these match much of it."""
    rng, queries = random.Random(0), []
    for number in rng.sample(range(count), wanted):
        words = corpus.article(number).text.split()
        start = rng.randrange(max(1, len(words) - 10))
        queries.append(" ".join(words[start : start + 10]))
    return queries


def speeds(servers: list[Server], queries: list[str]) -> Iterator[list[str]]:
    """The servers take turns, on a new part of the queries each time, so that no query is sent to a server twice."""
    cpu_s, wall_s = Counter[Server](), Counter[Server]()
    for part in range(PASSES):
        for server in servers:
            cpu_before, before = server.cpu_s, time.perf_counter()
            assert None not in asyncio.run(ask(server, queries[part::PASSES], CLIENTS))
            wall_s[server] += time.perf_counter() - before
            cpu_s[server] += server.cpu_s - cpu_before
    for server in servers:
        figures = (
            f"{len(queries) / spent[server]:,.0f} ({spent[server] / spent[servers[0]]:.1f})"
            for spent in (cpu_s, wall_s)
        )
        yield [server.name, *figures]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("python")
    parser.add_argument("musique", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--count", type=int, default=1_000_000)
    given = parser.parse_args()
    work = given.work
    os.environ |= {"OTEL_SDK_DISABLED": "true", "NUMBA_NUM_THREADS": "1", "DATAGEN_CACHE": str(work / "cache")}
    prepare(given.python, given.musique, work, given.count)
    questions, passages = json.loads((given.musique / "questions.json").read_bytes()), passages_of(given.musique)
    fiction = fiction_queries(datagen.open_corpus(work / "corpus"), given.count, 4000)

    peer = given.python, PEER, "serve", work / "articles.parquet", work / "bm25s"
    with ExitStack() as stack:
        servers = [
            stack.enter_context(started("`datagen serve`", DATAGEN, "serve", work / "corpus", "--port")),
            stack.enter_context(started("bm25s with numba", *peer)),
        ]
        # The load test also warms the servers up.
        load = fiction[1200:]
        errors = ([each.name, len(load), asyncio.run(ask(each, load, MANY_CLIENTS)).count(None)] for each in servers)
        print_table([f"{MANY_CLIENTS} clients at once", "Requests", "Errors"], errors)
        for name, queries in {"MuSiQue": musique_queries(questions), "Fiction": fiction[:1200]}.items():
            header = [f"{name}, {len(queries):,} queries", "A CPU-second (ours is N times it)", "A second"]
            print_table(header, speeds(servers, queries))
        depths = (3, 5, 10, 20)
        print_table(
            ["Recall of the evidence", *(f"Top {depth}" for depth in depths)],
            ([server.name, *(f"{recall(server, questions, passages, k):.1%}" for k in depths)] for server in servers),
        )


if __name__ == "__main__":
    main()
