"""Nothing that was paid for is lost."""

import json
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from datagen import open_dataset, validate
from datagen.llm.replies import Reply
from datagen.retrac.agent.journal import Journal
from datagen.retrac.agent.rollout import Ended, Opened, Replied
from datagen_formats.messages import Message
from datagen_formats.questions import Question
from tests.retrac.distill.scripts import researcher, rows
from tests.retrac.distill.server import refuse

DATAGEN = Path(sys.executable).with_name("datagen")


def journals():
    return sorted(Path("out/journal").rglob("*.jsonl"))


def heed_ctrl_c():
    """A shell's background jobs, such as a CI run, inherit an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_goes_on_in_mid_round_and_repeats_only_what_was_in_flight(distill, arguments, server, stop):
    options = ("--rounds", 3, "--concurrency", 4)
    distill(*options, "--out", "calm", questions=10)
    answers = threading.Semaphore(53)
    server.requests = []
    server.script = lambda request: (
        researcher(request) if answers.acquire(blocking=False) else server.closing.wait() and refuse(500)
    )
    command = [DATAGEN, *map(str, arguments(*options, questions=10))]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as process:
        while len(server.requests) < 57 and process.poll() is None:
            time.sleep(0.01)
        assert "another run is writing out" in distill(*options, questions=10).err
        process.send_signal(stop)
        said = process.communicate(timeout=20)[1]
    assert said == (b"" if stop == signal.SIGKILL else b"stopped; the same command goes on from here\n")
    server.script = researcher
    assert distill(*options, questions=10).code == 0
    assert len(server.requests) == 120 + 4
    assert rows() == rows("calm")


def test_a_write_that_fails_for_lack_of_room_is_one_error_and_the_run_goes_on(distill, arguments, server):
    distill("--rounds", 4, "--out", "calm")
    server.requests = []
    full = subprocess.run(
        [DATAGEN, *map(str, arguments("--rounds", 4))],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000)),
        capture_output=True,
        text=True,
    )
    assert (full.returncode, full.stderr.count("\n"), ".jsonl" in full.stderr) == (1, 1, True), full.stderr
    assert 4 < len(server.requests) < 16
    assert distill("--rounds", 4).code == 0
    assert len(server.requests) <= 17
    assert rows() == rows("calm")


def test_a_journal_torn_in_any_line_gives_the_same_rows_for_the_missing_replies_alone(distill, server):
    distill("--rounds", 2)
    (path,), expected = journals(), rows()
    lines = path.read_bytes().split(b"\n")[:-1]
    for index in range(len(lines)):
        path.write_bytes(b"\n".join([*lines[:index], lines[index][:9]]))
        Path("out/samples/train-00000.arrow").unlink()
        shutil.rmtree("out/replies")
        server.requests = []
        assert distill("--rounds", 2).code == 0
        assert rows() == expected
        assert len(server.requests) == sum(b'"reply":' in line for line in lines[index:])
        Path("out/replies").mkdir(exist_ok=True)


def test_the_journal_has_a_version_and_holds_each_message_once(distill):
    distill()
    (path,) = journals()
    assert path.read_text().count("It floods. <answer>") == 1
    assert json.loads(path.read_bytes().partition(b"\n")[0]) == {"journal": 1}
    path.write_bytes(path.read_bytes().replace(b'"journal":1', b'"journal":2'))
    assert "from a newer datagen" in distill("--rounds", 2).err


def test_other_filters_or_fewer_rounds_need_no_server_and_more_rounds_cost_only_those(distill, server):
    distill("--rounds", 2)
    distill("--rounds", 3)
    assert (len(rows()), len(server.requests)) == (3, 12)
    server.__exit__()
    assert distill("--rounds", 2, "--correct-only").code == 0
    assert len(rows()) == 2
    assert "dropped 2: too_few_turns" in distill("--rounds", 2, "--min-turns", 4).out


def test_other_settings_are_refused_and_overwrite_deletes_no_reply(distill, server):
    distill()
    assert "was made with teacher 'm', not 'other'" in distill("--teacher", "other").err
    assert distill("--teacher", "other", "--overwrite").code == 0
    assert rows()[0]["teacher"] == "other"
    assert distill("--overwrite").code == 0
    assert (rows()[0]["teacher"], len(server.requests)) == ("m", 8)


def test_an_unfinished_run_is_not_paid_for_again_because_a_setting_was_mistyped(distill, server):
    assert distill("--max-total-tokens", 1).code == 1
    paid = len(server.requests)
    assert "was made with temperature None, not 0.5" in distill("--temperature", 0.5).err
    assert len(server.requests) == paid > 0


def test_a_run_that_got_no_reply_does_not_stand_in_the_way_of_its_corrected_command(distill, server):
    server.script = lambda request: refuse(401)
    assert distill("--temperature", 9).code == 1
    server.script = researcher
    assert distill().code == 0


def test_journals_that_are_read_and_written_out_in_many_pieces_give_the_same_dataset(distill, monkeypatch):
    distill("--rounds", 2, questions=30)
    whole = open_dataset("out")
    expected = rows(), rows(config="questions"), whole.counts, whole.manifest.facts
    monkeypatch.setattr("datagen.retrac.distill.write_samples.SHARD_BYTES", 40_000)
    monkeypatch.setattr("datagen.retrac.distill.runner._QUESTIONS_PER_SURVEY", 7)
    Path("out/samples/train-00000.arrow").unlink()
    assert distill("--rounds", 2, "--workers", 2, questions=30).code == 0
    pieces = open_dataset("out")
    assert len(pieces.shards(split="train")) > 3 and validate(pieces).ok
    assert (rows(), rows(config="questions"), pieces.counts, pieces.manifest.facts) == expected


def test_no_other_command_can_overwrite_a_models_replies(distill, cli, tiny_wiki):
    distill()
    paid = journals()
    cli("distill", "--corpus", tiny_wiki, "--questions", "questions.jsonl", "--out", "out", "--overwrite")
    assert cli("corpus", tiny_wiki.parent / "articles.jsonl", "--out", "out", "--overwrite").code == 0
    assert paid and set(journals()) >= set(paid)


def test_a_folder_that_lost_its_journal_is_not_emptied_by_a_changed_filter(distill, server):
    distill()
    shutil.rmtree("out/journal")
    assert distill().code == 0
    assert "has no journal" in distill("--min-turns", 2).err
    assert (len(rows()), len(server.requests)) == (1, 4)


def test_several_workers_share_the_slots_and_the_tokens_and_give_the_same_rows(distill, server):
    distill("--out", "alone", questions=20)
    server.requests, server.most_in_flight = [], 0
    assert distill("--workers", 2, "--concurrency", 2, "--max-total-tokens", 81 * 110, questions=20).code == 0
    assert (len(server.requests), rows()) == (80, rows("alone"))
    assert server.most_in_flight <= 2


def test_a_worker_that_was_given_up_for_dead_cannot_spoil_its_successors_journal(tmp_path):
    question = Question(id="q", question="?")
    with Journal(tmp_path, question) as dead:
        dead.add(Opened("q", ()))
        with Journal(tmp_path, question) as successor:
            dead.add(Replied(Reply(Message("assistant", "late"))))
            successor.add(Replied(Reply(Message("assistant", "mine"))))
            dead.add(Ended("answered"))
    (round,) = Journal(tmp_path, question).rounds
    assert ([turn.text for turn in round.turns], round.ending) == (["mine"], None)
