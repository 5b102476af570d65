"""The rule-based teacher on the fictional encyclopedia, a live wiki, and the terminal."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import datagen
from tests.retrac.corpus.server import WikiServer
from tests.retrac.distill.scripts import at_turn, rows, unless
from tests.retrac.distill.server import call


def test_with_no_arguments_but_a_limit_every_question_is_solved_and_kept_once(cli):
    run = cli("distill", "--limit", 12)
    first, second, _, last = datagen.open_dataset("data/samples").manifest.facts["rounds"]
    assert (first["kept"], second["kept"], last["correct"]) == (12, 0, 12)
    assert run.out.split()[:4] == ["round", "samples", "kept", "yield"]
    assert {row["teacher"] for row in rows("data/samples")} == {"rule-based program"}
    assert cli("validate", "data/samples").code == 0

    datagen.make_samples(limit=5, out="grown")
    datagen.make_samples(limit=12, out="grown", workers=2)
    assert all(rows("grown", config) == rows("data/samples", config) for config in ("samples", "rejected"))


def test_questions_from_a_corpus_are_not_researched_in_the_fictional_one_by_mistake(cli):
    datagen.make_questions(corpus=datagen.make_corpus("fiction", "other", count=500, seed=7).path, count=2, out="asked")
    run = cli("distill", "--questions", "asked")
    assert (run.code, "give it as --corpus" in run.err) == (2, True)


def test_the_tools_work_on_a_live_wiki(distill, server, monkeypatch, tmp_path):
    monkeypatch.setenv("DATAGEN_CACHE", str(tmp_path / "cache"))
    with WikiServer() as wiki:
        title = next(iter(wiki.pages))
        server.script = unless(at_turn(1), call("visit", {"url": title, "goal": "anything"}))
        live = ("--corpus", "wikipedia", "--api-url", wiki.url, "--contact", "me@example.org", "--rate", 1000)
        assert distill(*live).code == 0
    assert rows()[0]["messages"][5]["content"].startswith(f"Page: {title}")


def test_a_terminal_shows_rounds_tokens_yield_and_time_left(cli, arguments):
    screen, terminal = pty.openpty()
    command = [Path(sys.executable).with_name("datagen"), *map(str, arguments(questions=2))]
    shown = b""
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"}):
        os.close(terminal)
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"2/2 rounds | 800 tokens in, 80 out | yield 100% | 0:00:00 left" in shown
