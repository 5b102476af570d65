"""Run by ray.sh: each command on a cluster whose second node is killed in mid-run, against a one-machine run."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import datagen
from tests.lintree.puzzles.python.test_python_puzzle import JUGS
from tests.retrac.distill.scripts import make_wiki, researcher, write_questions
from tests.retrac.distill.server import ChatServer
from tests.retrac.distill.test_plugins import OWN_CODE, OWN_FLAGS

BIN = Path(sys.executable).parent
ADDRESS = "127.0.0.1:6390"


@contextmanager
def node(*arguments):
    """Yield a function that kills the node and all its workers."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run tests/servers/ray.sh"
    command = [BIN / "ray", "start", "--block", "--num-cpus=1", "--node-ip-address=127.0.0.1", "--disable-usage-stats"]
    process = subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True, start_new_session=True)

    def kill():
        # Workers make process groups of their own, but stay in the session.
        members = subprocess.run(["ps", "-o", "pid=", "-s", str(process.pid)], capture_output=True, text=True).stdout
        for pid in members.split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        process.wait()
        return len(members.split())

    try:
        assert any("--block" in line for line in process.stdout), "the node did not start"
        yield kill
    finally:
        kill()


@pytest.fixture(scope="module")
def head():
    with node(
        "--head", f"--port={ADDRESS.rpartition(':')[2]}", "--include-dashboard=false", "--object-store-memory=200000000"
    ):
        yield


def has_begun(folder):
    return any(folder.glob("*/*.arrow")) or any(path.stat().st_size > 100_000 for path in folder.glob("[jw]*/**/*.*"))


@pytest.mark.parametrize(
    "arguments",
    [
        ("traces", "--domain", "sokoban", "--train", "150000"),
        ("questions", "--count", "2500"),
        ("distill", "--limit", "300"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_killed_node_loses_and_doubles_nothing(head, tmp_path, arguments):
    command = [BIN / "datagen", *arguments, "--out"]
    subprocess.run([*command, "local"], cwd=tmp_path, check=True)
    with node(f"--address={ADDRESS}", "--object-store-memory=200000000") as kill:
        run = subprocess.Popen([*command, "cluster", "--ray", ADDRESS], cwd=tmp_path)
        try:
            while run.poll() is None and not has_begun(tmp_path / "cluster"):
                time.sleep(0.05)
            assert run.poll() is None, "the run ended before the node could be killed"
            assert kill() > 2
            assert run.wait(600) == 0
        finally:
            run.kill()
    local, cluster = (datagen.open_dataset(tmp_path / name) for name in ("local", "cluster"))
    assert cluster.counts == local.counts
    for config in local.configs:
        assert cluster.scan(config).collect().equals(local.scan(config).collect())
    assert datagen.validate(cluster).ok


def test_an_address_with_no_cluster_is_one_quick_error(tmp_path):
    command = [BIN / "datagen", "traces", "--domain", "blocks", "--ray", "127.0.0.1:6391"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert (run.returncode, "no Ray cluster answers" in run.stderr.splitlines()[-1]) == (1, True)


def test_the_nodes_fill_and_use_the_reply_cache(head, tmp_path):
    inputs = ["--corpus", make_wiki(tmp_path), "--questions", write_questions(tmp_path / "questions.jsonl", 4)]
    with ChatServer(researcher) as server:
        command = [BIN / "datagen", "distill", *inputs, "--teacher", "m", "--base-url", server.url, "--ray", ADDRESS]
        command += ["--rounds", "1", "--min-turns", "1", "--out", "out", "--overwrite"]
        subprocess.run(command, cwd=tmp_path, check=True)
        shutil.rmtree(tmp_path / "out/journal")
        again = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert (len(server.requests), "reused 16 stored replies" in again.stderr) == (16, True)


@pytest.mark.parametrize("how", ["file", "script"])
def test_the_nodes_run_a_users_own_code(head, tmp_path, how):
    write_questions(tmp_path / "q.jsonl", 4)
    command = [BIN / "datagen", "distill", *OWN_FLAGS.split(), "--questions", "q.jsonl", "--min-turns", "2"]
    command += ["--ray", ADDRESS, "--out", "out"]
    code = OWN_CODE
    if how == "script":
        command = [sys.executable, "own.py"]
        code = code.replace("with LOCK:", "if name:") + (
            "datagen.make_samples(corpus=Pages(), teacher=Teacher(), tools=[process], filters=[odd], "
            f"questions='q.jsonl', min_turns=2, ray={ADDRESS!r}, out='out')"
        )
    (tmp_path / "own.py").write_text(code)
    subprocess.run(command, cwd=tmp_path, check=True)
    made = datagen.open_dataset(tmp_path / "out")
    assert (made.counts.kept, "own.py:process" in made.manifest.recipe.command) == (8, True)


def test_the_nodes_load_a_puzzle_in_plain_python(head, tmp_path):
    command = [BIN / "datagen", "traces", "--plugin", JUGS, "--domain", "jugs", "--option", "largest=20"]
    command += ["--train", "200", "--rl", "0", "--test", "0", "--out"]
    for flags in (["local"], ["cluster", "--ray", ADDRESS]):
        subprocess.run([*command, *flags], cwd=tmp_path, check=True)
    assert [*datagen.open_dataset(tmp_path / "cluster").rows()] == [*datagen.open_dataset(tmp_path / "local").rows()]
