"""No reply is paid for twice, by any command. The measure is the number of requests that reach the server."""

import itertools
import json
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import datagen
from tests.flags import overridden
from tests.retrac.distill.scripts import STATE, make_wiki, researcher, rows, write_questions
from tests.retrac.distill.server import ChatServer, refuse, say

COMMANDS = {
    "distill": "distill --corpus {wiki} --questions {questions} --teacher m --extractor reader --judge judge "
    "--rounds 2 --min-turns 1 --out out",
    "filter": "filter {samples} --judge judge --min-turns 1 --out out",
    "traces-rate": "traces --domain blocks --train 2 --test 0 --rl 0 --blocks 3 --scorer rate:m --out out",
    "traces-propose": "traces --domain navigation --train 2 --test 0 --rl 0 --size 6 --scorer propose:m --out out",
    "compare": "compare {traces} --limit 1 --search best-first --max-expansions 8 --scorer rate:m --scorer propose:m",
    "eval-traces": "eval {traces} --model m",
    "eval-questions": "eval {questions} --corpus {wiki} --model m --judge judge --rounds 1 --runs 2",
    "research": "research Which? --corpus {wiki} --teacher m --rounds 2",
}
REPLACE_THEIR_OUTPUT = ("distill", "filter", "traces-rate", "traces-propose", "eval-traces")


class SamplingModel:
    """No two of its replies are equal, so a reply that is asked for again changes all the requests after it."""

    def __init__(self):
        self.numbers = itertools.count()

    def __call__(self, request):
        number = next(self.numbers)
        if "tools" not in request:
            return say(f"Reply {number}. <verdict>no</verdict>\nRATING: 5\nACTIONS: U D L R")
        if request.wants_state:
            return say(f"{STATE} {number}")
        return researcher(request) if request.turn < 2 else say(f"<answer>Orm {number}</answer>")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    given = {"wiki": make_wiki(folder), "questions": write_questions(folder / "questions.jsonl", 2)}
    traces = datagen.make_traces("blocks", train=0, rl=0, test=6, blocks=4, out=folder / "traces")
    with ChatServer(SamplingModel()) as server:
        samples = datagen.make_samples(
            corpus=given["wiki"], questions=given["questions"], teacher="m", base_url=server.url, out=folder / "samples"
        )
    return given | {"traces": traces.path, "samples": samples.path}


@pytest.fixture
def server():
    with ChatServer(SamplingModel()) as running:
        yield running


@pytest.fixture
def words(inputs, server):
    def of(name, *more):
        one_at_a_time = [] if name == "research" else ["--concurrency", "1"]
        address = [] if "--base-url" in more else ["--base-url", server.url]
        usual = [*(word.format(**inputs) for word in COMMANDS[name].split()), *one_at_a_time, *address]
        first_flag = next(place for place, word in enumerate(usual) if word.startswith("--"))
        return [*usual[:first_flag], *overridden(usual[first_flag:], more)]

    return of


@pytest.fixture
def paid_for(cli, words, server):
    """Run a command, and count its requests."""

    def run(name, *more, code=0):
        server.requests = []
        run.last = cli(*words(name, *more))
        assert run.last.code == code, run.last.err
        return len(server.requests)

    return run


def failing_after(count, model):
    answers = threading.Semaphore(count)
    return lambda request: model(request) if answers.acquire(blocking=False) else refuse(401)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_rerun_pays_for_nothing_and_says_so_and_fresh_pays_for_all(paid_for, name):
    anew = ["--overwrite"] * (name in REPLACE_THEIR_OUTPUT)
    whole = paid_for(name)
    assert whole >= 3 and "reused" not in paid_for.last.err
    assert paid_for(name) == 0
    assert paid_for(name, *anew) == 0
    reports = [line.split() for line in paid_for.last.err.splitlines() if line.startswith("reused")]
    assert sum(int(report[1]) for report in reports) == whole
    assert [paid_for(name, "--fresh"), paid_for(name, "--fresh"), paid_for(name, *anew)] == [whole, whole, 0]


@pytest.mark.parametrize("name", COMMANDS)
def test_an_interrupted_fresh_run_loses_neither_the_old_replies_nor_the_new(paid_for, server, name):
    model, whole = server.script, paid_for(name)
    server.script = failing_after(whole - 1, model)
    paid_for(name, "--fresh", code=1)
    server.script = model
    assert [paid_for(name), paid_for(name, "--fresh"), paid_for(name)] == [0, 1, 0]


@pytest.mark.parametrize("name", ["distill", "filter", "traces-rate", "compare", "eval-traces", "eval-questions"])
def test_a_killed_run_repeats_only_the_request_in_flight(paid_for, words, server, name, tmp_path, monkeypatch):
    model, whole = server.script, paid_for(name)
    (tmp_path / "killed").mkdir()
    monkeypatch.chdir(tmp_path / "killed")
    server.requests, answered = [], whole // 2
    server.script = lambda request: (
        model(request) if len(server.requests) <= answered else server.closing.wait() and refuse(500)
    )
    with subprocess.Popen([Path(sys.executable).with_name("datagen"), *words(name)]) as process:
        while len(server.requests) <= answered and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    server.script = model
    assert paid_for(name) == whole - answered


@pytest.mark.parametrize("name", ["research", "compare", "eval-questions"])
def test_another_server_is_asked_though_its_model_has_the_same_name(paid_for, server, name):
    whole = paid_for(name)
    with ChatServer(server.script) as other:
        paid_for(name, "--base-url", other.url)
        assert len(other.requests) == whole
        assert paid_for(name, "--base-url", other.url, "--base-url", server.url) == 0
    assert paid_for(name, "--base-url", server.origin.replace("127.0.0.1", "localhost") + "/?api_key=a-new-one") == 0


def test_other_sampling_is_another_request(paid_for):
    assert paid_for("research") == paid_for("research", "--temperature", "0.5") > 0


def test_equal_requests_of_other_runs_rounds_and_attempts_are_draws_of_their_own(paid_for, server):
    model = server.script
    server.script = lambda request: say("Sorry.") if request.wants_state else model(request)
    paid_for("eval-questions", "--rounds", "2", "--runs", "3", "--limit", "1")
    turns = [json.dumps(request) for request in server.requests if "tools" in request and request.turn == 0]
    assert sorted(map(turns.count, set(turns))) == [2, 3]
    assert sum(request.wants_state for request in server.requests) == 2 * 3
    assert paid_for("eval-questions", "--rounds", "2", "--runs", "4", "--limit", "1") == 3 + 1


def test_the_cache_outlasts_the_journal_and_serves_several_workers_and_other_settings(paid_for):
    paid_for("distill", "--workers", "2", "--concurrency", "2")
    expected = rows()
    shutil.rmtree("out/journal")
    assert paid_for("distill", "--overwrite", "--workers", "2", "--concurrency", "2") == 0
    assert "reused 20 stored replies of m and reader, and asked for 0 more" in paid_for.last.err
    assert paid_for("distill", "--overwrite", "--max-turns", "9") == 0
    assert rows() == expected


def test_the_rows_of_a_fresh_run_stay_even_if_the_cache_is_deleted(paid_for):
    paid_for("distill")
    outdated = rows()
    paid_for("distill", "--fresh")
    fresh = rows()
    shutil.rmtree("out/replies")
    paid_for("distill", "--overwrite")
    assert rows() == fresh != outdated


def test_a_damaged_or_torn_line_of_the_cache_costs_only_its_own_reply(paid_for):
    paid_for("eval-traces", "--out", "out")
    (path,) = Path("out/replies").rglob("*.jsonl")
    content = path.read_bytes()
    path.write_bytes(content[:40] + bytes(10) + content[50:-5])
    assert [paid_for("eval-traces", "--out", "out", "--overwrite") for _ in range(2)] == [2, 0]
    paid_for("research")
    (path,) = Path("data/research/replies").rglob("*.jsonl")
    path.write_bytes(path.read_bytes()[:-5])
    assert [paid_for("research"), paid_for("research")] == [1, 0]


@pytest.mark.parametrize("command", ["distill --limit 1", "eval {traces}", "filter {samples}", "research Which?"])
def test_fresh_is_refused_where_no_model_is_asked(cli, inputs, command):
    assert cli(*command.format(**inputs).split(), "--fresh").code == 2
