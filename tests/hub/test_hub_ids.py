from pathlib import Path

import pytest
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen.hub.locate import Address, hub_address
from tests.cards.made import read_jsonl

REPO = "owner/repo"


def rows(source):
    return list(datagen.open_dataset(source).rows())


def test_commands_read_traces_by_their_hub_id(cli, hub, made):
    datagen.push(made("blocks"), REPO)
    assert cli("validate", REPO, "--json").json["valid"] == 100
    assert "Blocks World search traces" in cli("show", REPO).out
    assert "solved" in cli("show", REPO, "--row", 3).out
    assert cli("convert", REPO, "--split", "test", "--out", "test.jsonl").code == 0
    assert read_jsonl(Path("test.jsonl")) == list(made("blocks").rows(split="test"))
    assert cli("eval", REPO, "--json").json["solve_rate"] == 1
    assert cli("compare", REPO, "--search", "best-first").code == 0
    assert cli("push", REPO, "owner/copy").code == 0
    assert rows("owner/copy") == rows(made("blocks"))


def test_a_corpus_questions_and_samples_from_one_shared_repo_feed_the_commands_that_take_them(cli, hub, made):
    local = datagen.make_questions(corpus=made("corpus"), count=3, out="local")
    for dataset in (made("samples"), made("corpus"), local):
        datagen.push(dataset, REPO)
    corpus = ("--corpus", f"{REPO}/corpus", "--workers", 1)
    assert cli("questions", *corpus, "--count", 3, "--out", "q").code == 0
    assert rows("q") == rows(local)
    assert cli("distill", *corpus, "--questions", f"{REPO}/questions", "--min-turns", 1, "--out", "s").code == 0
    assert cli("filter", REPO, "--out", "f").code == 0
    assert [row["messages"] for row in rows("f")] == [row["messages"] for row in rows(made("samples"))]
    at = f"{REPO}@{hub.repos[REPO].head}"
    assert f"datagen questions --corpus {at}/corpus " in Path("q/README.md").read_text()
    assert f"sh\ndatagen distill --corpus {at}/corpus --questions {at}/questions " in Path("s/README.md").read_text()


def test_filtering_a_pushed_run_names_it_by_its_id_and_says_that_its_rejects_are_missing(cli, hub, made):
    datagen.push(made("samples"), REPO)
    assert f"the {sum(made('samples').counts.dropped.values())} rounds that were dropped" in cli("filter", REPO).err
    command = datagen.open_dataset("data/repo-filtered").manifest.recipe.command
    assert command[1] == f"{REPO}@{hub.repos[REPO].head}"
    assert cli(*command, "--out", "again").code == 0
    assert rows("again") == rows("data/repo-filtered")


def test_a_corpus_made_from_a_pushed_one_keeps_its_credit(cli, hub):
    articles = [datagen.Article(title="Bree", text="A town.", links=("Bree",))]
    datagen.push(datagen.make_corpus(articles, "own", license="cc-by-4.0", credit="Text by the archive."), REPO)
    recipe = datagen.make_corpus(REPO, "again").manifest.recipe
    assert (recipe.license, recipe.credits[0]) == ("cc-by-4.0", "Text by the archive.")


def test_each_dataset_of_a_shared_repo_opens_by_name_and_only_it_is_downloaded(cli, hub, made):
    for domain in ("blocks", "sokoban"):
        datagen.push(made(domain), REPO)
    hub.requests.clear()
    assert rows(REPO) == rows(f"{REPO}/blocks") == rows(made("blocks"))
    assert not [request for request in hub.requests if "sokoban/explicit" in request]
    assert rows(f"{REPO}/sokoban") == rows(made("sokoban"))
    datagen.push(REPO, "owner/copy")
    assert "Sokoban" not in hub.text("owner/copy", "README.md")
    assert f"use {REPO}/blocks or {REPO}/sokoban" in cli("show", f"{REPO}/chess").err


def test_a_repo_of_named_datasets_opens_while_it_has_one_and_then_asks_which(cli, hub, made):
    datagen.push(made("blocks"), REPO, name="a")
    assert rows(REPO) == rows(made("blocks"))
    datagen.push(made("sokoban"), REPO, name="b")
    run = cli("show", REPO)
    assert (run.code, f"use {REPO}/a or {REPO}/b" in run.err) == (2, True)


def test_an_id_follows_the_repo_unless_it_names_a_revision(hub, made):
    first = datagen.push(made("blocks"), REPO, name="x").commit
    assert rows(REPO) == rows(made("blocks"))
    datagen.push(made("sokoban"), REPO, name="x")
    assert rows(REPO) == rows(made("sokoban"))
    assert rows(f"{REPO}@{first}/x") == rows(made("blocks"))


def test_what_was_read_once_opens_offline(cli, hub, made, monkeypatch):
    datagen.push(made("blocks"), REPO)
    expected = rows(REPO)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert rows(REPO) == expected
    assert "is not a file or folder here, and the Hub could not be reached" in cli("show", "owner/other").err


def test_one_table_of_any_repo_opens_by_its_address(cli, hub):
    hub.edit(REPO, {"manifest.json": "{}", "more/rows.jsonl": '{"a": 1}\n'})
    assert f"hf://{REPO}/FILE" in cli("show", REPO).err
    assert "A table of 1 row." in cli("show", f"hf://{REPO}/more/rows.jsonl").out
    assert "has no file nope.jsonl" in cli("show", f"hf://{REPO}/nope.jsonl").err


@pytest.mark.parametrize(
    "typed", ["blcks", "data/blocks", "runs/blcks", "./a/b", "/a/b", "~/a", "a/b.jsonl", "a/b/c/d"]
)
def test_a_mistyped_path_is_a_local_error_and_reaches_no_server(cli, hub, typed):
    Path("runs/blocks").mkdir(parents=True)
    run = cli("show", typed)
    assert (run.code, "does not exist" in run.err, hub.requests) == (2, True, [])
    assert ("did you mean runs/blocks?" in run.err) == (typed == "runs/blcks")


def test_a_name_that_could_be_either_says_that_it_is_neither(cli, hub):
    run = cli("show", "rnus/blocks")
    assert run.code == 1
    assert run.err.startswith("error: rnus/blocks is not a file or folder here, and the Hub has no dataset")


def test_a_local_folder_wins_over_a_repo_unless_the_scheme_is_given(cli, hub, made):
    datagen.push(made("sokoban"), REPO)
    datagen.convert(made("blocks"), REPO)
    assert rows(REPO) == rows(made("blocks"))
    assert rows(f"hf://{REPO}") == rows(Path(f"hf://datasets/{REPO}")) == rows(made("sokoban"))


@given(st.from_regex(r"x[a-z0-9_-]{1,9}/x[a-z0-9_-]{1,9}", fullmatch=True), st.sampled_from([None, "v1.0"]), st.text())
def test_an_address_reads_back_and_no_text_breaks_the_parser(repo_id, revision, text):
    assert hub_address(f"{repo_id}{'@v1.0' * bool(revision)}/part") == Address(repo_id, revision, "part")
    assert hub_address(text) is None or "/" in text
