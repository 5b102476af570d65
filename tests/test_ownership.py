"""We replace and delete only what we wrote, and nothing sound goes before its replacement exists."""

import os
import shutil
from pathlib import Path

import pytest
import yaml

import datagen
from tests.formats.test_dataset_folder import ROWS, make

TRACES = ("traces", "--domain", "blocks", "--train", 12, "--test", 4, "--rl", 0)
MINE = "Written by the user.\n"


def plant(folder, *names):
    paths = [Path(folder, name) for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(MINE)
    return paths


def intact(paths):
    return all(path.is_file() and path.read_text() == MINE for path in paths)


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_users_files_among_the_shards_survive_every_kind_of_rerun(cli):
    cli(*TRACES, "--out", "d")
    names = ("explicit/reviewed-20270104.parquet", "explicit/.notes.partial", "plots/.fig.svg.20270104.partial")
    mine = plant("d", *names, "journal/a.jsonl", "replies/b.jsonl", ".lock")
    assert cli("validate", "d").code == 0
    Path("d/implicit/test-00000.arrow").unlink()
    for command in (TRACES, (*TRACES, "--seed", 1, "--overwrite"), ("corpus", "fiction", "--count", 60, "--overwrite")):
        assert cli(*command, "--out", "d").code == 0
        assert intact(mine)
    assert not Path("d/implicit").exists()


def test_a_run_in_the_working_folder_leaves_the_users_plots_and_partial_files(cli):
    mine = plant(".", "plots/expansions.svg", ".thesis.docx.partial", ".thesis.docx.20270104.partial")
    for more in ((), ("--seed", 1, "--overwrite")):
        assert cli(*TRACES, "--out", ".", *more).code == 0
        assert intact(mine)
        assert "(plots-2/expansions.svg)" in Path("README.md").read_text()
        assert Path("plots-2/expansions.svg").read_text().startswith("<svg")


def test_a_plot_that_the_user_edited_is_theirs(cli):
    cli(*TRACES, "--out", "d")
    plot = Path("d/plots/expansions.svg")
    plot.write_text(edited := plot.read_text().replace("#fff", "#eee"))
    assert cli(*TRACES, "--out", "d", "--seed", 1, "--overwrite").code == 0
    assert plot.read_text() == edited


def test_a_file_with_the_name_of_a_new_shard_is_not_replaced(cli):
    cli(*TRACES, "--out", "d")
    mine, again = plant("d", "explicit/rl-00000.arrow"), (*TRACES[:-1], 3, "--out", "d")
    assert "explicit/rl-00000.arrow was not written by datagen" in cli(*again, "--overwrite").err
    assert intact(mine) and "rl" not in datagen.open_dataset("d").splits()
    mine[0].unlink()
    assert cli(*again).code == 0
    assert datagen.open_dataset("d").splits()["rl"] == 3


def test_a_folder_called_work_beside_a_corpus_is_the_users(cli):
    corpus = ("corpus", "fiction", "--out", "d", "--count")
    cli(*corpus, 60)
    mine = plant("d", "work/notes.txt", "index/notes.txt")
    assert cli(*corpus, 60).code == cli(*corpus, 70, "--overwrite").code == 0
    assert intact(mine) and len(datagen.open_corpus("d").titles) == 70


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (("show", "d", "--html"), "index.html"),
        (("compare", "d", "--search", "astar", "--plot"), "notes.md"),
    ],
)
def test_a_page_or_a_plot_replaces_only_one_that_we_wrote_and_nobody_edited(cli, command, name):
    cli(*TRACES, "--out", "d")
    mine = plant(".", name)
    refused = cli(*command, name)
    assert (refused.code, "--overwrite" in refused.err, intact(mine)) == (2, True, True)
    assert cli(*command, name, "--overwrite").code == 0
    first = mine[0].read_text()
    assert cli(*command, name, "--limit", 3).code == 0
    assert mine[0].read_text() != first
    mine[0].write_text(first.replace(">", "> ", 1))
    assert cli(*command, name).code == 2
    Path(f"folder-{name}").mkdir()
    assert "not a plain file" in cli(*command, f"folder-{name}", "--overwrite").err


def test_converting_to_one_file_leaves_files_that_only_look_like_our_scratch_files(cli):
    cli(*TRACES, "--out", "d")
    mine = plant(".", ".rows.jsonl.backup.partial", ".old-rows.jsonl.20270104.partial")
    (ours,) = plant(".", ".rows.jsonl.0a1b2c3d.partial")
    assert cli("convert", "d", "--out", "rows.jsonl").code == 0
    assert intact(mine) and not ours.exists()


def test_what_the_user_wrote_in_the_card_survives_overwrite(cli):
    cli(*TRACES, "--out", "d")
    card = Path("d/README.md")
    text = card.read_text().replace("## Columns", "We checked these by eye.\n\n## Columns")
    card.write_text(text.replace("tags:\n", "language: en\ntags:\n- reviewed\n") + "\nCite our paper.\n")
    assert cli("corpus", "fiction", "--count", 60, "--out", "d", "--overwrite").code == 0
    text = card.read_text()
    header = yaml.safe_load(text.split("---\n")[1])
    assert text.count("We checked these by eye.") == text.count("Cite our paper.") == 1
    assert "reviewed" in header["tags"] and header["language"] == "en"
    assert "Blocks World" not in text and "explicit" not in text


def test_a_card_in_another_encoding_is_not_mangled(cli):
    cli(*TRACES, "--out", "d")
    card = Path("d/README.md")
    card.write_bytes(saved := card.read_bytes() + "\nCafé\n".encode("latin-1"))
    assert "save it as UTF-8" in cli(*TRACES, "--out", "d", "--seed", 1, "--overwrite").err
    assert card.read_bytes() == saved


@pytest.mark.parametrize("change", [{"size": 4, "overwrite": True}, {"overwrite": True}, {"limit": 3}])
def test_a_dataset_stays_whole_until_its_replacement_is(tmp_path, change):
    make(tmp_path)
    before = files_of(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        make(tmp_path, stop_at=2, shard_format="parquet", **change)
    assert before.items() <= files_of(tmp_path).items()
    assert make(tmp_path, shard_format="parquet", **change | {"overwrite": False}) == [2]
    assert {path.suffix for path in (tmp_path / "notes").iterdir()} == {".parquet"}


def test_an_overwrite_that_fails_on_its_input_leaves_the_corpus(cli):
    cli("corpus", "fiction", "--count", 60, "--out", "d")
    before = files_of("d")
    Path("cut.xml").write_text("<mediawiki><siteinfo></siteinfo><page><title>A")
    assert cli("corpus", "cut.xml", "--out", "d", "--overwrite").code == 1
    assert before.items() <= files_of("d").items()


@pytest.mark.parametrize("earlier", [None, "arrow", "parquet"])
def test_a_kill_between_any_two_changes_to_the_folder_loses_nothing_and_strands_nothing(tmp_path, monkeypatch, earlier):
    """A copy of the folder, taken before each rename and each removal, is what a kill at that moment leaves."""
    live, copies = tmp_path / "live", []
    if earlier:
        make(live, shard_format=earlier, size=4)
    plant(live, "notes/reviewed-20270104.arrow" if earlier else "reviewed.txt")

    def after_a_copy(change):
        def run(*arguments, **options):
            copies.append(shutil.copytree(live, tmp_path / str(len(copies))))
            return change(*arguments, **options)

        return run

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, after_a_copy(getattr(os, name)))
        make(live, overwrite=True)
    assert len(copies) > 20
    for copy in copies:
        try:
            remade = make(copy)
        except datagen.DatagenError:
            assert list(datagen.open_dataset(copy).rows()) == ROWS
            remade = make(copy, overwrite=True)
        assert files_of(copy) == files_of(live)
    assert remade == []
