import io
import json
import shutil
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import pyarrow as pa
import pytest
import yaml
from datasets import get_dataset_config_names

import datagen
import datagen_formats.shards
from tests.dataset.push.server import READER, WRITER, Refusal
from tests.lintree.puzzles.test_every_command import PLUGIN, SOURCES

REPO = "owner/traces"


def header(hub):
    return yaml.safe_load(hub.text(REPO, "README.md").split("---\n")[1])


def shards(hub):
    return sorted(path for path in hub.files(REPO) if path.endswith(".parquet"))


def commits(hub):
    return sum("/commit/" in request for request in hub.requests)


def blocks(out, **settings):
    return datagen.make_traces(domain="blocks", **{"train": 20, "rl": 0, "test": 0} | settings, out=out)


def test_what_was_pushed_loads_with_the_same_rows(cli, hub, made, load_dataset):
    dataset = made("blocks")
    run = cli("push", dataset.path, REPO)
    assert (run.code, commits(hub), hub.repos[REPO].private) == (0, 1, True)
    assert f'load_dataset("{REPO}", "explicit")' in run.out
    assert not any(path.endswith(".arrow") for path in hub.files(REPO))
    assert load_dataset(REPO)["test"].to_list() == list(dataset.rows(split="test"))
    streamed = load_dataset(REPO, "implicit", split="train", streaming=True)
    assert list(streamed) == list(dataset.rows("implicit", "train"))


def test_the_pushed_card_names_the_repo_and_its_plots_are_there(hub, made):
    datagen.push(made("blocks"), REPO)
    card = hub.text(REPO, "README.md")
    assert f'load_dataset("{REPO}", "explicit"' in card
    assert "](plots/expansions.svg)" in card
    assert hub.text(REPO, "plots/expansions.svg").startswith("<svg")


def test_public_applies_to_a_new_repo_and_never_opens_an_old_one(cli, hub, made):
    assert "(public)" in cli("push", made("blocks").path, "owner/open", "--public").out
    cli("push", made("blocks").path, REPO)
    run = cli("push", made("blocks").path, REPO, "--public")
    assert "stays private" in run.err
    assert (hub.repos["owner/open"].private, hub.repos[REPO].private) == (False, True)


def test_a_dry_run_lists_what_the_push_then_does_and_changes_nothing(cli, hub, made):
    assert "add     explicit/train-00000.parquet" in cli("push", made("blocks").path, REPO, "--dry-run").out
    assert not hub.repos
    datagen.push(made("blocks"), REPO)
    fewer, before = blocks("fewer"), (hub.files(REPO), list(hub.uploads))
    assert "delete  explicit/test-00000.parquet" in cli("push", "fewer", REPO, "--dry-run").out
    planned = datagen.push(fewer, REPO, dry_run=True)
    assert (hub.files(REPO), hub.uploads) == before
    done = datagen.push(fewer, REPO)
    assert (done.added, done.deleted) == (planned.added, planned.deleted)


def test_pushing_the_same_dataset_again_commits_nothing(cli, hub, made):
    datagen.push(made("blocks"), REPO)
    assert "is up to date" in cli("push", made("blocks").path, REPO).out
    assert commits(hub) == 1


def test_a_push_with_a_split_less_and_a_new_column_leaves_nothing_stale(hub, made, load_dataset, tmp_path):
    datagen.push(made("blocks"), REPO)
    load_dataset(REPO)
    hub.edit(REPO, {"explicit/notes.txt": "mine", "plots/mine.svg": "<svg/>"})
    labelled = blocks(tmp_path / "labelled", labels=True)
    datagen.push(labelled, REPO)
    assert {split: rows.to_list() for split, rows in load_dataset(REPO).items()} == {"train": list(labelled.rows())}

    datagen.push(blocks(tmp_path / "plain"), REPO)
    assert shards(hub) == ["explicit/train-00000.parquet", "implicit/train-00000.parquet"]
    assert get_dataset_config_names(REPO) == ["explicit", "implicit"]
    assert "plots/shortest-plan.svg" not in hub.files(REPO)
    assert {"explicit/notes.txt", "plots/mine.svg"} <= hub.files(REPO).keys()


def test_hundreds_of_shards_are_one_commit_and_a_smaller_push_removes_them(hub, made, tmp_path, monkeypatch):
    with monkeypatch.context() as small:
        small.setattr(datagen_formats.shards, "SHARD_BYTES", 1)
        small.setattr(datagen_formats.shards, "BATCH_BYTES", 1)
        table = datagen.convert(blocks(tmp_path / "rows", train=200), tmp_path / "rows.arrow").path
        many = datagen.convert(table, tmp_path / "many").path
    datagen.push(many, REPO)
    assert (len(shards(hub)), commits(hub)) == (200, 1)
    datagen.push(datagen.convert(table, tmp_path / "few").path, REPO)
    assert (shards(hub), commits(hub)) == (["default/train-00000.parquet"], 2)


def test_the_owners_text_keys_and_configs_survive_a_push(hub, made, tmp_path):
    datagen.push(made("blocks"), REPO)
    card = hub.text(REPO, "README.md")
    card = card.replace("license: cc0-1.0", "license: mit\nlanguage: [en]").replace("tags:\n", "tags:\n- mine\n")
    card = card.replace("configs:\n", "configs:\n- config_name: extra\n  data_files: extra.parquet\n")
    card = card.replace("<!-- datagen: begin", "Above it.\n\n<!-- datagen: begin")
    card = card.replace("## Limits\n", "## Limits\n\nInside it.\n") + "\n## Citation\n\nBelow it.\n"
    hub.edit(REPO, {"README.md": card.replace("\n", "\r\n")})

    datagen.push(blocks(tmp_path / "other"), REPO)
    card, keys = hub.text(REPO, "README.md"), header(hub)
    assert [card.count(text) for text in ("Above it.", "## Limits\n\nInside it.", "Below it.")] == [1, 1, 1]
    assert ("--train 20 " in card, "--train 40 " in card, card.count("## Columns")) == (True, False, 1)
    assert (keys["license"], keys["language"], keys["tags"][0]) == ("mit", ["en"], "mine")
    assert [entry["config_name"] for entry in keys["configs"]] == ["extra", "explicit", "implicit"]


def test_what_the_user_wrote_in_the_local_card_is_published_once(hub, tmp_path):
    card = blocks(tmp_path / "d").path / "README.md"
    card.write_text(card.read_text().replace("license:", "language: [en]\nlicense:") + "\nMade for a course.\n")
    for _ in range(2):
        datagen.push(tmp_path / "d", REPO)
    assert hub.text(REPO, "README.md").count("Made for a course.") == 1
    assert "path/to/this/folder" not in hub.text(REPO, "README.md")
    assert (header(hub)["language"], commits(hub)) == (["en"], 1)


def test_a_repo_that_was_there_keeps_its_card_and_its_default_config(hub, made):
    hub.edit(REPO, {"README.md": "---\nconfigs:\n- config_name: old\n  data_files: a.parquet\n---\n# Mine\n"})
    datagen.push(made("blocks"), REPO)
    assert [entry["config_name"] for entry in header(hub)["configs"] if entry.get("default")] == ["old"]
    assert "# Mine\n" in hub.text(REPO, "README.md")


@pytest.mark.parametrize(
    "theirs",
    [
        {"explicit/train-00000.parquet": "theirs"},
        {"README.md": "---\nconfigs:\n- config_name: explicit\n  data_files: a.parquet\n---\n"},
    ],
)
def test_a_file_or_config_that_is_not_ours_is_never_replaced(cli, hub, made, theirs):
    hub.edit(REPO, theirs)
    run = cli("push", made("blocks").path, REPO)
    assert (run.code, "--name" in run.err, hub.uploads) == (1, True, [])
    assert cli("push", made("blocks").path, REPO, "--name", "b").code == 0


def test_several_domains_share_a_repo_as_configs(hub, made, load_dataset, tmp_path):
    for domain in ("blocks", "navigation", "sokoban"):
        datagen.push(made(domain), REPO)
    datagen.push(again := blocks(tmp_path / "again"), REPO)
    for dataset, config in ((again, None), (again, "blocks-explicit"), (made("sokoban"), "sokoban-explicit")):
        assert load_dataset(REPO, config, split="train").to_list() == list(dataset.rows(split="train"))
    assert len(get_dataset_config_names(REPO)) == 8
    card = hub.text(REPO, "README.md")
    assert [card.count(f"# {name} search traces") for name in ("Blocks World", "Navigation", "Sokoban")] == [1, 1, 1]
    assert "](sokoban/plots/expansions.svg)" in card


def test_of_two_pushes_that_race_both_arrive(hub, made, load_dataset):
    def overtake():
        del hub.before["commit"]
        datagen.push(made("navigation"), REPO)

    hub.before["commit"] = overtake
    assert datagen.push(made("blocks"), REPO).address == f"{REPO}/blocks"
    assert len(hub.uploads) == len(set(hub.uploads)) == 8
    assert load_dataset(REPO, split="test")["domain"][0] == "navigation"
    assert load_dataset(REPO, "blocks-explicit", split="test")["domain"][0] == "blocks"


def test_a_push_that_is_killed_leaves_the_repo_as_it_was_and_sends_nothing_twice(hub, made, tmp_path):
    datagen.push(blocks(tmp_path / "first"), REPO)
    before, reached, killed = hub.files(REPO), threading.Event(), threading.Event()

    def hold():
        reached.set()
        killed.wait()
        raise Refusal(400, "The client has gone")

    hub.before["commit"] = hold
    process = subprocess.Popen([Path(sys.executable).with_name("datagen"), "push", made("blocks").path, REPO])
    arrived = reached.wait(120)
    process.kill()
    process.wait()
    killed.set()
    assert (arrived, hub.files(REPO)) == (True, before)
    uploads, hub.before = list(hub.uploads), {}
    datagen.push(made("blocks"), REPO)
    assert (hub.uploads, len(shards(hub))) == (uploads, 4)


def test_a_failed_upload_is_one_error_without_the_signed_url(cli, hub, made):
    def refuse():
        raise Refusal(400, "Storage is full")

    hub.before["upload"] = refuse
    run = cli("push", made("blocks").path, REPO)
    assert (run.code, run.err.count("\n"), commits(hub)) == (1, 1, 0)
    assert "Storage is full" in run.err
    assert "SECRET" not in run.err


@pytest.mark.parametrize(("token", "said"), [("", "no Hub token"), (READER, "write"), ("hf_expired", "write")])
@pytest.mark.parametrize("exists", [False, True])
def test_no_token_or_no_permission_is_one_clear_error(cli, hub, made, monkeypatch, token, said, exists):
    if exists:
        hub.edit(REPO, {})
    monkeypatch.setenv("HF_TOKEN", token)
    run = cli("push", made("blocks").path, REPO)
    assert (run.code, run.err.count("\n"), hub.uploads) == (1, 1, [])
    assert said in run.err
    assert "hf auth login" in run.err


def test_an_invalid_dataset_is_refused_before_the_hub_hears_of_it(cli, hub, made):
    shard = shutil.copytree(made("blocks").path, Path("d")) / "explicit" / "train-00000.arrow"
    shard.write_bytes(shard.read_bytes()[::-1])
    run = cli("push", "d", REPO)
    assert (run.code, hub.requests) == (1, [])
    assert "damaged_shard" in run.err


@pytest.mark.parametrize("arguments", [["traces"], ["a/b/c"], ["a b/c"], [REPO, "--name", "../x"], [REPO, "--raw"]])
def test_a_wrong_call_is_refused(cli, hub, made, arguments):
    assert (cli("push", made("blocks").path, *arguments).code, hub.repos) == (2, {})


def test_outputs_are_published_with_their_failures(hub, made, load_dataset):
    datagen.push(made("outputs"), REPO)
    assert set(load_dataset(REPO, split="test")["valid"]) == {True, False}
    assert "no model took part" in hub.text(REPO, "README.md")


def test_rejects_and_raw_rounds_stay_local_unless_asked_for(hub, made, load_dataset):
    samples = made("samples")
    datagen.push(samples, REPO, rejected=True, raw=True)
    assert load_dataset(REPO, "rejected", split="train").to_list() == list(samples.rows("rejected", "train"))
    archive = pa.input_stream(hub.folder / hub.files(REPO)["journal.tar.zst"], compression="zstd").read()
    with tarfile.open(fileobj=io.BytesIO(archive)) as rounds:
        packed = {entry.name: rounds.extractfile(entry).read() for entry in rounds}
    assert packed
    assert all((samples.path / name).read_bytes() == content for name, content in packed.items())

    datagen.push(samples, REPO)
    assert not [path for path in hub.files(REPO) if "rejected" in path or "journal" in path]
    assert get_dataset_config_names(REPO) == ["samples", "questions"]
    assert "### By round" in hub.text(REPO, "README.md")
    assert json.loads(hub.text(REPO, "manifest.json"))["counts"]["dropped"] == samples.counts.dropped


@pytest.mark.parametrize("name", ["labelled", "corpus", "questions", "samples"])
def test_every_kind_is_published_without_a_key_or_a_local_path(hub, made, name):
    datagen.push(made(name), REPO)
    texts = "".join(hub.text(REPO, path) for path in hub.files(REPO) if not path.endswith(".parquet"))
    assert not [secret for secret in (WRITER, hub.url, str(made(name).path.parent), "/index") if secret in texts]
    assert datagen.validate(REPO).ok


@pytest.mark.parametrize("puzzle", SOURCES)
def test_traces_of_every_kind_of_puzzle_are_pushed_whole(cli, hub, load_dataset, puzzle):
    assert cli("traces", *PLUGIN, *SOURCES[puzzle], "--train", 8, "--rl", 0, "--test", 0, "--out", "d").code == 0
    assert cli("push", "d", REPO, *PLUGIN).code == 0
    assert load_dataset(REPO)["train"].to_list() == list(datagen.open_dataset("d").rows(split="train"))


def test_a_licence_that_the_hub_does_not_know_is_found_before_anything_is_made_or_sent(cli, hub):
    card = blocks("blocks").path / "README.md"
    card.write_text(card.read_text().replace("license: cc0-1.0", "license: Apache 2"))
    run = cli("push", "blocks", REPO)
    assert (run.code, hub.repos, hub.uploads) == (1, {}, [])
    assert '("license" must be one of' in run.err
    card.write_text(card.read_text().replace("license: Apache 2", "license: apache-2.0"))
    assert cli("push", "blocks", REPO).code == 0


def test_unchanged_shards_are_known_on_storage_that_gives_no_sha256(cli, hub):
    hub.xet_v2 = True
    datagen.push(blocks("first"), REPO)
    assert datagen.push("first", REPO).added == {}
    assert "explicit/train-00000.parquet" in datagen.push(blocks("second", seed=1), REPO).added
