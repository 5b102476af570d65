"""Checks against a real chat server: llama.cpp if `LLAMACPP` names its folder, and otherwise vLLM.

Run them with llamacpp.sh or vllm.sh. The model is far too small to research anything, so they prove the protocol only.
"""

import asyncio
import json
import os
import shlex
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from datagen import open_dataset
from datagen.llm.client import ChatClient
from datagen.llm.failures import ContextOverflow
from datagen.llm.options import ServerOptions
from datagen.llm.replies import EncodedHistory, Reply
from datagen.llm.vllm import served
from datagen.retrac.tools.toolbox import TOOLS
from datagen_formats.messages import Function, Message, ToolCall, check_calls, messages_of, schemas_of
from tests.flags import overridden
from tests.retrac.distill.scripts import make_wiki, write_questions

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = Path(__file__).parents[2] / "datagen/llm/hermes.jinja"
LLAMACPP = os.environ.get("LLAMACPP")
VLLM_ARGS = f"--dtype float32 --max-model-len 2048 --enforce-eager --chat-template {shlex.quote(str(TEMPLATE))}"
EXAMPLE = '<tool_call>\n{"name": "search", "arguments": {"query": ["river"]}}\n</tool_call>'
SYSTEM, ASK = Message("system", "Be brief."), Message("user", "Count from 1 to 100.")


@contextmanager
def llama_server(*more):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [f"{LLAMACPP}/bin/llama-server", "-m", f"{LLAMACPP}/model.gguf", "--alias", MODEL, "--threads", "1"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "2048", "--parallel", "1"]
    command += ["--jinja", "--chat-template-file", TEMPLATE, *more]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.1)
            yield (f"http://127.0.0.1:{port}/v1",)
        finally:
            process.terminate()


@pytest.fixture(scope="class")
def url():
    with llama_server() if LLAMACPP else served(MODEL, ServerOptions(vllm_args=VLLM_ARGS)) as urls:
        yield urls[0]


@pytest.fixture
def distill(cli, tmp_path):
    # The model needs a call to copy, and cannot write eight sections.
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/system.txt").write_text(f"Always reply with exactly this call:\n{EXAMPLE}")
    (tmp_path / "prompts/question.txt").write_text("{{ question }}\nRepeat this exactly:\n" + EXAMPLE)
    (tmp_path / "prompts/state.txt").write_text("Reply with one short sentence: what was my question about?")
    inputs = ["--corpus", make_wiki(tmp_path), "--questions", write_questions(tmp_path / "q.jsonl", 1)]
    fixed = ["--teacher", MODEL, "--prompts", "prompts", "--max-tokens", 64, "--temperature", 0, "--min-turns", 1]
    return lambda *more: cli("distill", *overridden([*inputs, *fixed, "--rounds", 1, "--out", "out"], more))


def all_rounds():
    dataset = open_dataset("out")
    return sorted([*dataset.rows(), *dataset.rows("rejected")], key=lambda row: row["round"])


def ask(url, work):
    async def run():
        async with ChatClient(url, ServerOptions(temperature=0)) as client:
            return await work(client)

    return asyncio.run(run())


class TestARunningServer:
    def test_real_calls_are_parsed_run_and_accepted_back_from_the_prefix_cache(self, distill, url):
        # This model makes no call of its own accord.
        forced = json.dumps({"tool_choice": "required", "parallel_tool_calls": False})
        run = distill("--base-url", url, "--extra-body", forced, "--max-turns", 2, "--rounds", 2)
        print(run.out, run.err, json.dumps(all_rounds()[0]["messages"][2:], indent=1))
        first, second = all_rounds()
        assert first["turns"] == 2
        assert first["messages"][3]["content"].startswith(("Search", "Page", "No such page"))
        assert not list(check_calls(messages_of(first["messages"]), schemas_of(first["tools"])))
        assert first["state"] and first["state"].strip() in second["messages"][1]["content"]
        assert open_dataset("out").manifest.facts["usage"]["cached_tokens"] > 0

    def test_its_window_is_found(self, url):
        assert ask(url, lambda client: client.check(MODEL)) == 2048

    def test_a_cut_reply_is_marked(self, url):
        reply = ask(url, lambda client: client.complete(MODEL, EncodedHistory([ASK]), 3))
        assert (reply.cut, reply.usage.completion_tokens) == (True, 3)

    def test_its_words_for_a_prompt_that_does_not_fit_are_understood(self, url):
        with pytest.raises(ContextOverflow):
            ask(url, lambda client: client.complete(MODEL, EncodedHistory([Message("user", "one two " * 1500)]), 8))

    @pytest.mark.skipif(bool(LLAMACPP), reason="llama.cpp takes any allowance")
    def test_its_words_for_an_allowance_over_the_window_are_understood(self, url):
        with pytest.raises(ContextOverflow):
            ask(url, lambda client: client.complete(MODEL, EncodedHistory([ASK]), 8192))

    def test_a_reply_that_reaches_the_windows_end_is_marked_as_cut(self, url):
        nearly_full = Message("user", "one two " * 1012)
        reply = ask(url, lambda client: client.complete(MODEL, EncodedHistory([nearly_full]), 100, ignore_eos=True))
        assert (reply.cut, reply.usage.total) == (True, 2048)

    @pytest.mark.parametrize("reasoning_in", ["reasoning", "reasoning_content", "content"])
    def test_it_accepts_a_history_with_reasoning_broken_arguments_and_an_empty_reply(self, url, reasoning_in):
        broken = Message("assistant", "", "Hm.", (ToolCall("call_2_0", Function("search", '{"query": ["riv')),))
        history = [SYSTEM, ASK, Reply(broken, reasoning_in=(reasoning_in,))]
        history += [Message("tool", "Error", tool_call_id="call_2_0"), Reply(Message("assistant", "")), ASK]
        assert ask(
            url, lambda client: client.complete(MODEL, EncodedHistory(history), 2, tools=TOOLS, tool_choice="none")
        ).text

    def test_a_wrong_model_or_path_is_one_error(self, distill, url):
        assert f"has no model other; it serves {MODEL}" in distill("--base-url", url, "--teacher", "other").err
        assert "usually ends in /v1" in distill("--base-url", url + "/wrong").err


@pytest.mark.skipif(not LLAMACPP, reason="for llama.cpp")
def test_a_wrong_key_is_one_error(distill, monkeypatch):
    with llama_server("--api-key", "the-right-key") as (url,):
        monkeypatch.setenv("OPENAI_API_KEY", "the-wrong-key")
        assert "refused the key in OPENAI_API_KEY" in distill("--base-url", url).err
        monkeypatch.setenv("OPENAI_API_KEY", "the-right-key")
        distill("--base-url", url)
    assert len(all_rounds()) == 1


@pytest.mark.skipif(bool(LLAMACPP), reason="for vLLM")
def test_a_teacher_with_no_url_is_served_by_vllm_and_stopped(distill):
    run = distill("--vllm-args", VLLM_ARGS)
    assert "starting vLLM" in run.err
    assert all_rounds()[0]["completion_tokens"] > 0
    assert subprocess.run(["pgrep", "-P", str(os.getpid())], capture_output=True).stdout == b""
