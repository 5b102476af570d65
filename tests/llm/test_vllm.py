"""Starting and stopping `vllm serve`, with a script in its place. tests/servers/vllm.sh runs the real one."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.retrac.distill.scripts import rows, write_questions

STAND_IN = f"""#!{sys.executable}
import json, os, sys, time
sys.path.insert(0, {str(Path(__file__).parents[3])!r})
from tests.retrac.distill.server import ChatServer, say

if "--crash" in sys.argv:
    sys.exit("ValueError: the model does not fit\\nRuntimeError: see above")

def script(request):
    with open("asked.json.partial", "w") as file:
        json.dump([os.getpid(), sys.argv[1:], os.environ["VLLM_HOST_IP"], os.environ["VLLM_NO_USAGE_STATS"]], file)
    os.rename("asked.json.partial", "asked.json")
    time.sleep(60 * ("--hang" in sys.argv))
    return say("0) Current Answer\\nVell")

with ChatServer(script, port=int(sys.argv[sys.argv.index("--port") + 1])):
    time.sleep(60)
"""


@pytest.fixture
def words(tmp_path, monkeypatch, tiny_wiki):
    (tmp_path / "vllm").write_text(STAND_IN)
    (tmp_path / "vllm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    questions = write_questions(tmp_path / "q.jsonl", 1)
    return ["distill", "--corpus", tiny_wiki, "--questions", questions, "--rounds", "1", "--min-turns", "1"]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state) and not state.startswith("Z")


@pytest.mark.parametrize(
    ("model", "more", "parsers"),
    [
        ("zai-org/GLM-4.7", "", "--tool-call-parser glm47 --reasoning-parser glm45"),
        ("Qwen/Qwen3-4B-Instruct-2507", "-tp 2", "--tool-call-parser hermes -tp 2"),
        ("moonshotai/Kimi-K2-Instruct", "", "--tool-call-parser kimi_k2"),
        ("deepseek-ai/DeepSeek-V4-Pro", "", "--tool-call-parser deepseek_v4 --reasoning-parser deepseek_v4"),
        ("google/gemma-4-31B-it", "", "--tool-call-parser gemma4 --reasoning-parser gemma4"),
        ("MiniMaxAI/MiniMax-M3", "", "--tool-call-parser minimax_m3 --reasoning-parser minimax_m3"),
        ("Qwen/Qwen3-8B", "--tool-call-parser=mine", "--reasoning-parser qwen3 --tool-call-parser=mine"),
    ],
)
def test_it_starts_on_loopback_with_the_models_parsers_and_is_stopped(cli, words, model, more, parsers):
    assert cli(*words, "--teacher", model, "--vllm-args", more).code == 0
    pid, given, own_address, no_statistics = json.loads(Path("asked.json").read_text())
    assert given[:4] == ["serve", model, "--host", "127.0.0.1"]
    assert " ".join(given).endswith(f"--enable-prompt-tokens-details --max-model-len auto {parsers}")
    assert (own_address, no_statistics, is_running(pid)) == ("127.0.0.1", "1", False)
    assert rows(f"data/samples-{model.split('/')[1].lower()}")[0]["teacher"] == model


def test_it_is_stopped_even_if_the_run_is_killed(cli, words):
    command = [Path(sys.executable).with_name("datagen"), *words, "--teacher", "m", "--vllm-args=--hang"]
    with subprocess.Popen(command) as process:
        while not Path("asked.json").exists() and process.poll() is None:
            time.sleep(0.02)
        pid = json.loads(Path("asked.json").read_text())[0]
        assert is_running(pid)
        process.kill()
    deadline = time.monotonic() + 10
    while is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(pid)


def test_a_failed_start_gives_its_cause(cli, words):
    run = cli(*words, "--teacher", "m", "--vllm-args=--crash")
    assert (run.code, "stopped before it was ready (ValueError: the model does not fit)" in run.err) == (1, True)


def test_it_is_the_same_server_on_whatever_port_it_starts(cli, words):
    assert cli(*words, "--teacher", "m", "--judge", "m", "--out", "out").code == 0
    Path("asked.json").unlink()
    shutil.rmtree("out/journal")
    run = cli(*words, "--teacher", "m", "--judge", "m", "--out", "out", "--overwrite")
    assert (run.code, run.err.count("reused"), Path("asked.json").exists()) == (0, 2, False)
