import json
import random
import string
from urllib.parse import quote

import pytest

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
