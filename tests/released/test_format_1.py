"""Folders as release 0.1 stored them. They are never made again: every later release must open them."""

import json
import shutil
from pathlib import Path

import pytest

import datagen
from datagen.llm.prompts import Prompts
from datagen.retrac.agent.agent import PROMPTS
from tests.retrac.distill.server import ChatServer, refuse, say

ROWS = {
    "traces": {"explicit": 3, "implicit": 3, "steps": 3, "frontier": 45},
    "corpus": {"articles": 60},
    "questions": {"questions": 2},
    "samples": {"samples": 4, "questions": 2},
}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ROWS)
def test_every_row_opens_and_is_sound(name):
    dataset = datagen.open_dataset(name)
    assert {config: len(list(dataset.rows(config))) for config in dataset.configs} == ROWS[name]
    assert datagen.validate(dataset, corpus="corpus" if "questions" in ROWS[name] else None).errors == []


def test_a_corpus_is_searched_though_its_index_is_of_an_older_version():
    corpus = datagen.open_corpus("corpus")
    assert [corpus.search(title).hits[0].title for title in corpus.titles] == [*corpus.titles]


def test_a_journal_gives_its_samples_again_with_no_teacher():
    before = list(datagen.open_dataset("samples").rows())
    shutil.rmtree("samples/samples")
    # Nothing may be asked of a server, and none is started for a run that has nothing pending.
    again = datagen.make_samples(
        corpus="corpus", questions="questions", teacher="m", rounds=2, min_turns=3, out="samples"
    )
    assert [{name: row[name] for name in before[0]} for row in again.rows()] == before


def rerun(cli, name, *more):
    return cli(*datagen.open_dataset(name).manifest.recipe.command, "--out", name, *more)


def test_a_complete_folder_is_left_as_it_is(cli):
    before = Path("traces/manifest.json").read_bytes()
    assert rerun(cli, "traces").code == 0
    assert Path("traces/manifest.json").read_bytes() == before


def test_an_unfinished_folder_is_resumed_over_the_shards_that_its_crash_left_unlisted(cli):
    old, path = datagen.open_dataset("traces"), Path("traces/manifest.json")
    rows, manifest = list(old.rows()), json.loads(path.read_text())
    path.write_text(json.dumps(manifest | {"complete": False, "parts": manifest["parts"][:1]}))
    Path("traces/explicit/.train-00000.arrow.0a1b2c3d.partial").touch()
    assert cli(*old.manifest.recipe.command, "--out", "traces").code == 0
    assert list(datagen.open_dataset("traces").rows()) == rows
    assert datagen.validate("traces").ok and not list(Path("traces").rglob("*.partial"))


def test_questions_are_replaced_only_on_request_and_their_plots_are_replaced_in_place(cli):
    command = list(datagen.open_dataset("questions").manifest.recipe.command)
    command[command.index("--count") + 1] = "3"
    command += ["--hops", "2", "--out", "questions"]
    assert "from release 0.1" in cli(*command).err
    assert cli(*command, "--overwrite").code == 0
    extended = datagen.open_dataset("questions")
    assert (extended.counts.kept, extended.manifest.format_version) == (3, 2)
    assert {f"plots/{path.name}" for path in Path("questions/plots").iterdir()} == set(extended.manifest.extras)


def test_overwrite_spares_a_folder_called_work_that_the_manifest_still_lists(cli):
    Path("corpus/work").mkdir()
    Path("corpus/work/notes.txt").write_text("mine")
    assert rerun(cli, "corpus", "--overwrite").code == 0
    assert Path("corpus/work/notes.txt").read_text() == "mine"


def new_prompts():
    Path("prompts").mkdir()
    for path in PROMPTS.built_in.iterdir():
        Path("prompts", path.name).write_text("A new prompt.")
    return Path("prompts").resolve()


def test_a_journal_keeps_its_own_tools_and_state_request_after_the_built_in_ones_change(monkeypatch):
    before = list(datagen.open_dataset("samples").rows())
    for path in Path("samples/journal").rglob("*.jsonl"):
        # Without its last line, the last round is closed by this release.
        path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    monkeypatch.setattr("datagen.retrac.tools.toolbox._built_in_tools", lambda has_operators: [])
    monkeypatch.setattr("datagen.retrac.distill.config.PROMPTS", Prompts(new_prompts()))
    options = {"corpus": "corpus", "questions": "questions", "rounds": 2, "min_turns": 3, "overwrite": True}
    with ChatServer(lambda request: refuse(401)) as server:
        again = datagen.make_samples(teacher="m", base_url=server.url, out="samples", **options)
    assert [(row["messages"], row["tools"]) for row in again.rows()] == [
        (row["messages"], row["tools"]) for row in before
    ]


def test_the_replies_to_independent_chats_are_used_until_a_fresh_run():
    def completions(**options):
        datagen.evaluate("traces", model="m", base_url=server.url, brief=False, out="outputs", **options)
        return [row["completion"] for row in datagen.open_dataset("outputs").rows()]

    with ChatServer(lambda request: say("A new reply.")) as server:
        assert completions(overwrite=True) == ["An old reply."]
        assert completions(fresh=True) == completions(overwrite=True) == ["A new reply."]


def test_a_copy_of_a_run_gives_its_questions_so_that_its_journal_is_used():
    before = [row["messages"] for row in datagen.open_dataset("samples").rows()]
    shutil.copytree("samples", "copy")
    options = {"teacher": "m", "rounds": 2, "min_turns": 3, "overwrite": True}
    again = datagen.make_samples(corpus="corpus", questions="copy", out="samples", **options)
    assert [row["messages"] for row in again.rows()] == before
