"""What the card of a distilled dataset says of where its rows came from."""

import re
import shlex
from pathlib import Path

import pytest

from datagen import make_corpus, make_samples, open_dataset
from tests.retrac.corpus.server import CONTACT, WikiServer
from tests.retrac.distill.scripts import ARTICLES, rows, write_questions, write_rows


def card(folder):
    return Path(folder, "README.md").read_text()


def test_the_cards_commands_remake_a_filtered_run_from_nothing(cli, tmp_path, monkeypatch):
    for command in (
        "corpus fiction --count 200 --seed 3 --workers 1 --out a/town",
        "questions --corpus a/town --count 3 --depth 2 --out a/asked",
        "distill --corpus a/town --questions a/asked --rounds 2 --min-turns 1 --out a/run",
        "filter a/run --min-turns 2 --out a/kept",
    ):
        assert cli(*command.split()).code == 0
    text, made = card("a/kept"), rows("a/kept")
    assert "generated fiction" in text
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    for command in re.search(r"```sh\n(.*?)\n```", text, re.DOTALL)[1].splitlines():
        assert cli(*shlex.split(command)[1:]).code == 0
    assert rows("data/run-filtered") == made


def test_a_second_filter_does_not_claim_the_first_ones_rules(cli, distill):
    distill()
    cli("filter", "out", "--min-turns", 1, "--correct-only", "--out", "strict")
    cli("filter", "strict", "--min-turns", 2, "--out", "loose")
    assert open_dataset("loose").manifest.recipe.settings == {
        "teacher": "m",
        "rounds": 1,
        "limit": None,
        "min_turns": 2,
    }


def test_a_part_of_a_run_is_not_filtered(cli, distill):
    distill()
    cli("convert", "out", "--config", "samples", "--out", "part")
    assert "only a part of a run" in cli("filter", "part").err


def test_every_model_that_wrote_or_judged_is_named_also_after_a_filter(cli, distill, server):
    distill("--teacher", "/models/big", "--state-model", "scribe", "--judge", "court", "--judge-url", server.url)
    cli("filter", "out", "--min-turns", 1, "--out", "kept")
    for text in map(card, ("out", "kept")):
        assert re.search(r"a model: big\. A model wrote the states: scribe\. A model judged .*: court\.", text)
        assert "--judge-url URL" in text


@pytest.mark.parametrize(("pages", "rows_are"), [("cc0-1.0", "unknown"), ("cc-by-sa-3.0", "cc-by-sa-3.0")])
def test_questions_from_elsewhere_are_credited_and_never_declared_free(cli, tmp_path, pages, rows_are):
    make_corpus(write_rows(tmp_path / "articles.jsonl", ARTICLES), "wiki", license=pages)
    questions = write_questions(tmp_path / "theirs.jsonl", 1)
    options = {"teacher": lambda messages, tools: "<answer>A guess</answer>", "rounds": 1, "min_turns": 1}
    make_samples(corpus="wiki", questions=questions, out="out", **options)
    assert open_dataset("out").manifest.recipe.license == rows_are
    assert "The questions are from theirs.jsonl" in card("out")
    assert ("(https://creativecommons.org/licenses/by-sa/3.0/)" in card("out")) == (pages != "cc0-1.0")


def test_the_command_names_the_live_wikis_edition_but_not_its_address(distill, tmp_path, monkeypatch):
    monkeypatch.setenv("DATAGEN_CACHE", str(tmp_path / "cache"))
    with WikiServer() as wiki:
        distill("--corpus", "wikipedia", "--language", "de", "--api-url", wiki.url, "--contact", CONTACT, "--rate", 500)
    assert "--corpus wikipedia --language de --api-url API_URL " in card("out")
    assert not re.search(f"{wiki.url}|{CONTACT}", card("out"))
