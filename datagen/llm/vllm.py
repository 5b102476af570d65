"""Starts `vllm serve` on loopback, and sees that it never outlives the run."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from datagen.llm.identity import OwnServerUrl
from datagen.llm.options import ServerOptions
from datagen.runtime.options import require
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError, UsageError

# A pattern for the model's name, its tool parser and its reasoning parser. The first match counts.
PARSERS = (
    (r"glm-?(4\.?7|5)", "glm47", "glm45"),
    (r"glm-?4", "glm45", "glm45"),
    (r"qwen3.*coder", "qwen3_coder", None),
    (r"qwen3[._][5-9]", "qwen3_coder", "qwen3"),
    (r"qwen3.*instruct", "hermes", None),
    (r"qwen3.*thinking|qwq|deepresearch", "hermes", "deepseek_r1"),
    (r"qwen3", "hermes", "qwen3"),
    (r"gpt.oss", "openai", "openai_gptoss"),
    (r"deepseek.v4\.1", "deepseek_v41", "deepseek_v41"),
    (r"deepseek.v4", "deepseek_v4", "deepseek_v4"),
    (r"deepseek.v3\.2", "deepseek_v32", "deepseek_v3"),
    (r"deepseek.v3\.1", "deepseek_v31", "deepseek_v3"),
    (r"deepseek.r1", "deepseek_v3", "deepseek_r1"),
    (r"deepseek.v3", "deepseek_v3", None),
    (r"kimi.k2.instruct", "kimi_k2", None),
    (r"kimi.k2", "kimi_k2", "kimi_k2"),
    (r"gemma.?4", "gemma4", "gemma4"),
    (r"minimax.m3", "minimax_m3", "minimax_m3"),
    (r"minimax.m2", "minimax_m2", "minimax_m2"),
    (r"llama-?4", "llama4_pythonic", None),
    (r"llama-?3", "llama3_json", None),
    (r"mistral|ministral|devstral", "mistral", None),
    (r"", "hermes", None),
)
_GRACE_S = 15
# The pipe from us closes however we end, `kill -9` included. $1 is the server's process group.
_WATCHDOG = f'read _; kill -TERM -"$1"; sleep {_GRACE_S}; kill -KILL -"$1"'


@contextmanager
def served(model: str, options: ServerOptions) -> Iterator[tuple[str, ...]]:
    """The URLs at which the model answers: those given, or that of a vLLM that runs until the block ends."""
    if options.base_url:
        yield tuple(options.base_url)
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [_program(model), "serve", model, *_arguments(model, options.vllm_args, port)]
    # Without VLLM_HOST_IP, vLLM opens a socket toward a public address to learn its own.
    environment = {"VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1", **os.environ}
    environment.pop("VLLM_API_KEY", None)
    with tempfile.NamedTemporaryFile(prefix="datagen-vllm-", suffix=".log", delete=False) as output:
        log.info("starting vLLM for %s, which can take minutes; its log is %s", model, output.name)
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment, start_new_session=True
        )
    watchdog = subprocess.Popen(
        ["sh", "-c", _WATCHDOG, "sh", str(server.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        while not _is_ready(port):
            if server.poll() is not None:
                raise DatagenError(
                    f"vLLM stopped before it was ready ({_first_error(Path(output.name))}); "
                    f"read {output.name}, and set what it needs with --vllm-args"
                )
            time.sleep(0.2)
        yield (OwnServerUrl(f"http://127.0.0.1:{port}/v1"),)
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(server.pid, signal.SIGTERM)
            server.wait(_GRACE_S)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        watchdog.kill()
        watchdog.communicate()


def _program(model: str) -> str:
    program = shutil.which("vllm", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if program is None:
        require("vllm", f"serving {model} with no --base-url")
        raise DatagenError("the vllm package is installed but its command is not on PATH; add it, or use --base-url")
    return program


def _arguments(model: str, more: str | None, port: int) -> list[str]:
    try:
        given = shlex.split(more or "")
    except ValueError as error:
        raise UsageError(f"--vllm-args cannot be split into words ({error}); check its quotes") from None
    flags = {word.partition("=")[0].replace("_", "-") for word in given}
    if ours := flags & {"--host", "--port", "--api-key", "--served-model-name"}:
        raise UsageError(f"--vllm-args cannot set {min(ours)}; start that server yourself, and give --base-url")
    tools, reasoning = _parsers(model)
    # Without `auto`, vLLM does not start unless the model's whole window fits in memory.
    chosen = {"--max-model-len": "auto", "--tool-call-parser": tools, "--reasoning-parser": reasoning}
    defaults = [word for name, value in chosen.items() if value and name not in flags for word in (name, value)]
    fixed = ["--host", "127.0.0.1", "--port", str(port), "--enable-auto-tool-choice", "--enable-prompt-tokens-details"]
    return [*fixed, *defaults, *given]


def _parsers(model: str) -> tuple[str, str | None]:
    name = Path(model).name
    # A trained student's folder has any name, but its chat template shows how it writes calls.
    if (template := Path(model) / "chat_template.jinja").is_file():
        text = template.read_text(encoding="utf-8")
        if "<tool_call>" in text:
            tools = "qwen3_coder" if "<function=" in text else "glm47" if "<arg_key>" in text else "hermes"
            return tools, None
    return next((tools, thought) for pattern, tools, thought in PARSERS if re.search(pattern, name, re.IGNORECASE))


def _is_ready(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", port, timeout=2)) as connection:
        connection.request("GET", "/v1/models")
        return connection.getresponse().status == 200
    return False


def _first_error(path: Path) -> str:
    """The first error is the cause; those after it only pass it up."""
    lines = path.read_text(errors="replace").strip().splitlines() or ["it printed nothing"]
    errors = (match[0] for line in lines if (match := re.search(r"(?:\w+Error|error): .+", line)))
    return next(errors, lines[-1])[:300]
