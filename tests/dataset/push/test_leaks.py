"""No secret is written, and `push` refuses a folder that has one."""

import json
import shutil
from pathlib import Path

import pytest

import datagen
from tests.cards.made import write_jsonl

REPO = "owner/rows"
KEY = "k3y-Zq81-pWm0-77aa"
SHAPED_KEY = "sk-proj-" + "a1B2" * 8
RELEASED = Path(__file__).parents[2] / "released/format-1"


def refusal(cli, hub, *arguments):
    run = cli("push", *arguments, REPO, "--public")
    assert (run.code, REPO in hub.repos) == (1, False)
    assert KEY not in run.err and SHAPED_KEY not in run.err
    return run.err


@pytest.mark.parametrize("shards", ["arrow", "parquet"])
def test_a_key_inside_a_compressed_shard_stops_the_push_and_the_named_fix_works(cli, hub, monkeypatch, shards):
    rows = [{"id": "1", "turns": [{"text": f"The proxy said {KEY}. " * 50}]}, {"id": "2", "turns": []}]
    cli("convert", write_jsonl(Path("rows.jsonl"), rows), "--shards", shards, "--out", "old")
    monkeypatch.setenv("JUDGE_API_KEY", KEY)
    error = refusal(cli, hub, "old")
    assert f"train-00000.{shards} holds a secret (the value of JUDGE_API_KEY)" in error
    assert "datagen convert old --out NEW" in error
    assert cli("convert", "old", "--out", "new").code == cli("push", "new", REPO).code == 0
    assert list(datagen.open_dataset(REPO).rows()) == json.loads(json.dumps(rows).replace(KEY, "***"))


@pytest.mark.parametrize("body", [{"api_key": KEY}, {"user": SHAPED_KEY}, {"url": f"http://me:{KEY}@localhost"}])
def test_a_key_in_the_settings_of_a_format_1_folder_stops_the_push_though_we_do_not_hold_it(cli, hub, body):
    path = shutil.copytree(RELEASED / "samples", Path("old")) / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["recipe"]["settings"]["extra_body"] = body
    manifest["recipe"]["command"] += ["--extra-body", json.dumps(body)]
    path.write_text(json.dumps(manifest))
    assert "manifest.json holds a secret" in refusal(cli, hub, "old")
    assert cli("convert", "old", "--out", "new").code == cli("push", "new", REPO).code == 0
    for name in ("README.md", "manifest.json"):
        assert KEY not in hub.text(REPO, name) and SHAPED_KEY not in hub.text(REPO, name)


def test_a_copy_drops_from_its_rows_the_key_that_it_drops_from_its_settings(cli):
    cli("convert", write_jsonl(Path("rows.jsonl"), [{"text": f"The proxy said {KEY}."}]), "--out", "old")
    manifest = json.loads(Path("old/manifest.json").read_text())
    manifest["recipe"]["settings"]["extra_body"] = {"api_key": KEY}
    Path("old/manifest.json").write_text(json.dumps(manifest))
    assert cli("convert", "old", "--out", "new").code == 0
    assert list(datagen.open_dataset("new").rows()) == [{"text": "The proxy said ***."}]


def test_a_key_in_a_journal_stops_only_a_push_of_the_raw_rounds(cli, hub, monkeypatch):
    journal = next(shutil.copytree(RELEASED / "samples", Path("old")).rglob("*.jsonl"))
    journal.write_text(journal.read_text() + json.dumps({"reply": KEY}) + "\n")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert f"{journal} holds a secret" in refusal(cli, hub, "old", "--raw")
    assert cli("push", "old", REPO).code == 0


def test_a_key_that_the_user_pasted_into_the_card_stops_the_push(cli, hub, monkeypatch):
    card = shutil.copytree(RELEASED / "traces", Path("old")) / "README.md"
    card.write_text(f"{card.read_text()}\nRun it with SEARCH_API_KEY={KEY}.\n")
    monkeypatch.setenv("SEARCH_API_KEY", KEY)
    assert "README.md holds a secret" in refusal(cli, hub, "old")


def test_a_placeholder_key_neither_changes_rows_nor_stops_a_push(cli, hub, monkeypatch):
    rows = [{"text": "The EMPTY box: start vLLM with --api-key token-abc123."}]
    monkeypatch.setenv("OPENAI_API_KEY", "EMPTY")
    monkeypatch.setenv("JUDGE_API_KEY", "token-abc123")
    cli("convert", write_jsonl(Path("rows.jsonl"), rows), "--out", "d")
    assert cli("push", "d", REPO).code == 0
    assert list(datagen.open_dataset(REPO).rows()) == rows


@pytest.mark.parametrize("name", ["traces", "corpus", "questions", "samples"])
def test_a_folder_of_format_1_is_converted_and_pushed_with_the_same_rows(cli, hub, name):
    old = datagen.open_dataset(shutil.copytree(RELEASED / name, Path("old")))
    assert cli("convert", "old", "--out", "new").code == cli("push", "old", REPO).code == 0
    for copy in map(datagen.open_dataset, ("new", REPO)):
        assert all(list(copy.rows(config)) == list(old.rows(config)) for config in old.configs)
