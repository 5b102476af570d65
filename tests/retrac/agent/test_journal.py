"""A journal that is damaged, or that was written under other prompts and tools."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from datagen import validate
from tests.retrac.distill.scripts import STATE, TOOLS_JSON, researcher, rows
from tests.retrac.distill.server import say

OTHER_TOOLS = TOOLS_JSON.replace("Search the ", "Look through the ")


@pytest.fixture
def journal(distill, server):
    """Two rounds by a teacher whose states all differ, as those of a sampling one do."""
    numbers = itertools.count()
    server.script = lambda request: say(f"{STATE} {next(numbers)}") if request.wants_state else researcher(request)
    distill("--rounds", 2)
    server.requests = []
    (path,) = Path("out/journal").rglob("*.jsonl")
    return path


def with_nuls(line):
    return line[:5] + bytes(10) + line[15:]


@pytest.mark.parametrize("damage", [with_nuls, lambda line: b"", lambda line: b"\xff[[[\n"])
def test_damage_to_any_line_costs_no_reply_and_changes_no_row(distill, server, journal, damage):
    lines, expected = journal.read_bytes().splitlines(keepends=True), rows()
    for index, line in enumerate(lines):
        journal.write_bytes(b"".join([*lines[:index], damage(line), *lines[index + 1 :]]))
        assert distill("--rounds", 2, "--overwrite").code == 0
        assert (rows(), server.requests) == (expected, []), index


def test_with_no_cache_the_replies_after_a_damaged_result_are_still_used(distill, server, journal):
    lines, expected = journal.read_bytes().splitlines(keepends=True), rows()
    journal.write_bytes(damaged := b"".join([*lines[:3], with_nuls(lines[3]), *lines[4:]]))
    shutil.rmtree("out/replies")
    run = distill("--rounds", 2, "--overwrite")
    (aside,) = journal.parent.glob("*.damaged")
    assert (aside.read_bytes(), aside.name in run.err) == (damaged, True)
    assert (rows(), server.requests) == (expected, [])


def test_replies_are_not_joined_to_a_history_that_their_teacher_never_saw(distill, server, journal):
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join([*lines[:3], with_nuls(lines[3].replace(b"Vell", b"Lost")), *lines[4:]]))
    shutil.rmtree("out/replies")
    assert distill("--rounds", 2, "--overwrite").code == 0
    assert len(server.requests) == 7


def test_each_round_keeps_the_prompts_and_tools_that_it_ran_under(distill, server, monkeypatch, tmp_path):
    # The run stops just after the first question's state, and so before its round is closed.
    assert distill("--max-total-tokens", 440).code == 1
    old_system, old_request = server.requests[0].messages[0]["content"], server.requests[3].text
    monkeypatch.setattr("datagen.retrac.tools.toolbox._built_in_tools", lambda has_operators: json.loads(OTHER_TOOLS))
    monkeypatch.setattr("datagen.llm.prompts._built_in", lambda folder, name: f"The new {name} prompt.")
    assert distill("--rounds", 2).code == 0
    found = [(row["tools"], row["messages"][0]["content"], row["messages"][-2]["content"]) for row in rows()]
    assert found == [
        (TOOLS_JSON, old_system, old_request),
        (OTHER_TOOLS, "The new system prompt.", "The new state prompt."),
    ]
    assert len(server.requests) == 8 and validate("out").ok


def test_a_round_that_was_stopped_halfway_goes_on_with_its_own_tools(distill, server, monkeypatch):
    assert distill("--max-total-tokens", 1).code == 1
    monkeypatch.setattr("datagen.retrac.tools.toolbox._built_in_tools", lambda has_operators: json.loads(OTHER_TOOLS))
    assert distill().code == 0
    assert [request["tools"] for request in server.requests] == [json.loads(rows()[0]["tools"])] * 4
