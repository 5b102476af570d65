import json
import random
import string
from urllib.parse import quote

import pytest

import datagen
from datagen_formats.credentials import Secrets, publishable

KEY = "k3y/Zq81+pWm0=="


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "JUDGE_API_KEY", "HF_TOKEN", "SERPER_API_KEY"])
def test_a_key_from_the_environment_is_redacted_however_it_is_spelled(monkeypatch, variable):
    monkeypatch.setenv(variable, f"{KEY}\n")
    secrets = Secrets.held()
    for spelling in (KEY, quote(KEY, safe=""), KEY.replace("/", "\\/")):
        assert secrets.redact(f"Bearer {spelling}.") == "Bearer ***."
        assert secrets.redact(spelling.encode()) == b"***"
    assert secrets.found_in(KEY.encode()) == f"the value of {variable}"
    assert KEY not in repr(secrets)


@pytest.mark.parametrize("dummy", ["", "x", "EMPTY", "ollama", "not-needed", "placeholder", "12345678", "Anything"])
def test_a_placeholder_key_never_changes_text(monkeypatch, dummy):
    monkeypatch.setenv("OPENAI_API_KEY", dummy)
    text = f"The box is {dummy}, next to the exit."
    assert Secrets.held({"api_key": dummy}).redact(text) == text


@pytest.mark.parametrize(
    "option",
    [
        {"api_key": KEY},
        {"extra_headers": {"Authorization": f"Bearer {KEY}"}},
        json.dumps({"providers": [{"apiKey": KEY}]}),
        f"http://localhost/v1?api-version=2024-02-01&key={quote(KEY, safe='')}",
        f"http://me:{quote(KEY, safe='')}@localhost/v1",
        f"--tensor-parallel-size 8 --api-key {KEY}",
    ],
)
def test_a_key_in_an_option_is_held_and_is_not_recorded(option):
    assert Secrets.held(None, option).redact(f"On 2024-02-01: {KEY}") == "On 2024-02-01: ***"
    recorded = publishable({"option": option})
    assert "Zq81" not in str(recorded)
    assert publishable(recorded) == recorded


def test_ordinary_settings_are_recorded_as_they_are():
    schema = {"properties": {"password": {"type": "string"}}}
    body = {"eos_token": "<|endoftext|>", "max_tokens": 9, "prompt_cache_key": "run-2027-01", "guided_json": schema}
    settings = {"model": "org/task-specific-model-with-7b-weights", "body": body, "command": [json.dumps(body)]}
    assert publishable(settings) == settings


def test_a_short_password_is_masked_only_in_its_own_field():
    settings = {"password": "cat", "topic": "cat", "url": "http://cat:cat@localhost"}
    assert publishable(settings) == {"password": "***", "topic": "cat", "url": "http://cat:***@localhost"}


def test_redacted_json_stays_valid():
    rng = random.Random(0)
    for _ in range(200):
        key = "k9" + "".join(rng.choices(string.ascii_letters + string.punctuation, k=20)) + "z"
        reply = json.dumps({"content": f"You sent {key}, thanks"}).encode()
        assert json.loads(Secrets.held({"api_key": key}).redact(reply)) == {"content": "You sent ***, thanks"}


def test_a_secret_is_found_exactly_when_the_content_holds_it():
    rng = random.Random(0)
    for _ in range(2000):
        keys = ["".join(rng.choices(rng.sample("abc1_", 2), k=4)) for _ in range(3)]
        content = "".join(rng.choices(rng.sample("abc1_", 3), k=30))
        expected = next((key for key in keys if key in content), None)
        assert Secrets({key: key for key in keys}).found_in(content.encode()) == expected


def test_a_key_is_masked_in_tool_arguments_that_are_stored_as_json(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": {"query": KEY}}}
    messages = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "", "tool_calls": [call]}]
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": messages}))
    datagen.convert(tmp_path / "chats.jsonl", tmp_path / "out", to="messages")
    [row] = datagen.open_dataset(tmp_path / "out").rows()
    assert json.loads(row["messages"][1]["tool_calls"][0]["function"]["arguments"]) == {"query": "***"}
