"""Folders of format 2, from make_folders.py. Once they are released, every later release must open them."""

import json
import shutil
from pathlib import Path

import pytest

import datagen
from tests.released.make_folders import OUTPUTS, PASS_RATES, PORT, SAMPLES, digest_of
from tests.retrac.distill.server import ChatServer, say

FOLDERS = Path(__file__).with_name("format-2")
CONTENTS = json.loads((FOLDERS / "contents.json").read_text())


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(FOLDERS, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def assert_holds_the_stored_rows(name):
    dataset = datagen.open_dataset(name)
    for config, stored in CONTENTS[name].items():
        rows = list(dataset.rows(config))
        assert (len(rows), digest_of(rows, stored["columns"])) == (stored["rows"], stored["sha256"]), config


@pytest.mark.parametrize("name", CONTENTS)
def test_every_row_opens_as_it_was_stored_and_is_sound(name):
    assert datagen.open_dataset(name).manifest.format_version == 2
    assert_holds_the_stored_rows(name)
    report = datagen.validate(name, corpus="corpus" if name in ("questions", "samples") else None)
    # The one output is a model's reply that is no trace.
    assert [error.code for error in report.errors] == (["missing_root"] if name == "outputs" else [])


def test_a_corpus_is_searched():
    corpus = datagen.open_corpus("corpus")
    assert [corpus.search(title).hits[0].title for title in corpus.titles] == [*corpus.titles]


@pytest.mark.parametrize(
    ("name", "remake", "options", "deleted"),
    [
        ("samples", datagen.make_samples, SAMPLES, ["samples", "replies"]),
        ("outputs", datagen.evaluate, OUTPUTS, ["outputs"]),
        ("pass_rates", datagen.evaluate, PASS_RATES, ["questions"]),
    ],
    ids=["samples from the journal", "outputs from the replies", "pass rates"],
)
def test_lost_rows_come_back_with_no_request_to_the_model(name, remake, options, deleted):
    for folder in deleted:
        shutil.rmtree(Path(name, folder))
    with ChatServer(lambda request: say("A new reply."), port=PORT) as server:
        remake(out=name, **options)
    assert server.requests == []
    assert_holds_the_stored_rows(name)
