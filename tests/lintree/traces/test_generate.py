import json
import os
import re
import subprocess
import sys

import polars as pl
import pytest

import datagen
import datagen.lintree.traces.generate
from tests.lintree.traces import reference
from tests.lintree.traces.examples import (
    DOMAINS,
    EXPLICIT,
    IMPLICIT,
    PROMPT,
    SOKOBAN_OPENING,
    SOKOBAN_PROMPT,
    column,
    made,
)


def test_the_papers_examples_come_out_byte_for_byte(tmp_path):
    for name, prompt in (("navigation", PROMPT), ("sokoban", SOKOBAN_PROMPT)):
        (tmp_path / f"{name}.jsonl").write_text(json.dumps({"prompt": prompt}))
    navigation, sokoban = (
        datagen.make_traces(sources=tmp_path / f"{name}.jsonl", out=tmp_path / name, max_expansions=5000)
        for name in ("navigation", "sokoban")
    )
    assert column(navigation, "prompt") + column(sokoban, "prompt") == [PROMPT, SOKOBAN_PROMPT]
    assert column(navigation, "completion") + column(navigation, "completion", "implicit") == [EXPLICIT, IMPLICIT]
    assert column(sokoban, "completion")[0].startswith(SOKOBAN_OPENING)


@pytest.mark.parametrize(
    ("domain", "rows", "options"),
    [
        *((domain, 2000, {}) for domain in DOMAINS),
        ("blocks", 20, {"blocks": "27-30", "max_expansions": 60}),
        ("navigation", 30, {"size": 32}),
        ("sokoban", 60, {"size": 7, "boxes": 4}),
        ("sokoban", 60, {"size": 5, "boxes": 1}),
    ],
)
def test_rows_equal_the_plain_reference(domain, rows, options):
    dataset = made(domain, rows, **options)
    assert dataset.splits() == {"train": rows}
    for row, twin in zip(dataset.rows("explicit"), dataset.rows("implicit"), strict=True):
        assert (row["completion"], row["plan"], row["parents"]) == reference.search(row["prompt"])
        assert twin == row | {"completion": reference.implicit(row["completion"])}
        assert row["expansions"] == len(row["parents"])


@pytest.mark.parametrize(("domain", "paper"), [("blocks", 9.54), ("navigation", 20.27), ("sokoban", 73.21)])
def test_the_defaults_are_the_papers_in_size_and_difficulty(cli, domain, paper):
    assert cli("traces", "--domain", domain).code == 0
    dataset = datagen.open_dataset(f"data/{domain}")
    assert dataset.splits("implicit") == {"train": 20_000, "rl": 20_000, "test": 1_000}
    rows = pl.scan_ipc(f"data/{domain}/explicit/*.arrow").select("prompt", "expansions").collect()
    assert rows["expansions"].mean() == pytest.approx(paper, rel=0.2)
    assert rows["prompt"].n_unique() == 41_000


def test_a_dataset_loads_in_datasets(load_dataset):
    dataset = made("blocks", 30, rl=20, test=10)
    assert load_dataset(dataset.path)["test"].to_list() == list(dataset.rows("explicit", "test"))
    assert list(load_dataset(dataset.path, "implicit", streaming=True)["rl"]) == list(dataset.rows("implicit", "rl"))


def test_navigation_goals_are_at_least_twelve_steps_away():
    puzzles = map(reference.puzzle_of, column(made("navigation"), "prompt"))
    assert min(reference.distance(puzzle, puzzle.start) for puzzle in puzzles) == 12


def renamed(prompt):
    """The least spelling of a four-block problem, under any naming of its blocks."""
    puzzle = reference.puzzle_of(prompt)
    start = puzzle.supports(puzzle.start)
    namings = (dict(zip("ABCD", order, strict=True)) | {"TABLE": "-"} for order in reference.permutations("ABCD"))
    return min(tuple(sorted((names[b], names[start[b]], names[puzzle.goal[b]]) for b in start)) for names in namings)


def test_no_seed_and_no_renaming_moves_a_problem_to_another_split():
    homes = {}
    for seed in (1, 2, 3):
        dataset = made("blocks", 600, rl=600, test=200, blocks=4, seed=seed)
        for split in dataset.splits():
            for prompt in column(dataset, "prompt", split=split):
                assert homes.setdefault(renamed(prompt), split) == split
    assert len(homes) > 200


def test_ids_and_splits_are_part_of_the_format():
    first = {domain: column(made(domain, 1, rl=1, test=1), "id") for domain in DOMAINS}
    assert first == {
        "blocks": ["blocks-46d58c797114ee9b", "blocks-b91c8fcd54900828", "blocks-5ee0b87fb5a4d590"],
        "navigation": ["navigation-67b640212efdecc5", "navigation-7ab28d3496763043", "navigation-3afdf60245432aed"],
        "sokoban": ["sokoban-0d434550a7c6f4a5", "sokoban-052b77678d5e1de8", "sokoban-c6864d1e971012e5"],
    }


def test_neighbouring_seeds_share_nothing():
    one, two = (set(column(made("navigation", seed=seed), "id")) for seed in (1, 2))
    assert len(one | two) == 400


def test_rows_do_not_depend_on_workers_hash_seed_or_count(tmp_path):
    command = [sys.executable, "-c", "from datagen.cli import main; main()", "traces", "--domain", "blocks"]
    for workers in ("1", "3"):
        arguments = ["--train", "3000", "--rl", "0", "--test", "0", "--workers", workers, "--out", tmp_path / workers]
        subprocess.run([*command, *arguments], check=True, env=os.environ | {"PYTHONHASHSEED": workers})
    one, three = (datagen.open_dataset(tmp_path / workers) for workers in ("1", "3"))
    assert one.manifest.shards == three.manifest.shards
    assert list(one.rows())[:200] == list(made("blocks").rows())


@pytest.mark.parametrize("from_dataset", [False, True])
def test_a_rerun_remakes_only_what_is_lost_and_gives_the_same_shards(tmp_path, monkeypatch, from_dataset):
    monkeypatch.setattr(datagen.lintree.traces.generate, "_PART_EXPANSIONS", 600)
    options = {"domain": "blocks", "blocks": 4, "train": 1500, "rl": 300, "test": 50}
    options = {"sources": made(**options)} if from_dataset else options
    whole = datagen.make_traces(**options, out=tmp_path).manifest
    assert len(whole.parts) > 6
    spared = (tmp_path / "explicit/train-00003.arrow").stat().st_mtime_ns
    (tmp_path / "implicit/train-00002.arrow").unlink()
    (tmp_path / "explicit/test-00000.arrow").write_bytes(b"")
    assert datagen.make_traces(**options, out=tmp_path).manifest == whole
    assert (tmp_path / "explicit/train-00003.arrow").stat().st_mtime_ns == spared
    assert datagen.validate(tmp_path).ok


def test_every_four_block_problem_can_be_had_and_no_more(cli):
    found = {}
    for split in ("train", "rl", "test"):
        others = [word for other in {"train", "rl", "test"} - {split} for word in (f"--{other}", 0)]
        asked = ("traces", "--domain", "blocks", "--blocks", 4, "--out", split, *others, f"--{split}")
        refused = cli(*asked, 5000)
        assert (refused.code, "more than exist" in refused.err) == (2, True)
        found[split] = int(re.search(rf"use --{split} (\d+)", refused.err)[1])
        assert cli(*asked, found[split]).code == 0
        while cli(*asked, found[split] + 1, "--overwrite").code == 0:
            found[split] += 1
    assert sum(found.values()) == 5256


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--domain sokoban --size 5 --boxes 9", "--boxes 9 does not fit a 5x5 room; use at most 4"),
        ("--domain blocks --blocks 6 --train 20000000", "more than exist"),
        ("--domain navigation --size 3", "more than exist"),
        ("--domain blocks --blocks 10-4", "--blocks 10-4"),
        ("--domain blocks --size 4", "--size is not an option of blocks; use --blocks"),
        ("--domain navigation --size 500", "use 3 to 127"),
        ("--domain chess", "use blocks, navigation, sokoban"),
        ("--domain blocks --train -1", "--train -1"),
        ("--domain blocks --split test", "--split is for"),
        ("--domain blocks --search dijkstra", "there is no search"),
        ("--domain blocks --scorer wisdom", "there is no scorer"),
        ("--domain blocks --max-expansions 0", "--max-expansions 0"),
        ("--domain navigation --max-expansions 3", "raise --max-expansions"),
        ("--from nowhere.txt", "nowhere.txt"),
        ("", "--domain"),
    ],
)
def test_a_wrong_call_is_one_line_that_names_the_fix(cli, arguments, message):
    run = cli("traces", *arguments.split())
    assert run.code == 2
    assert message in run.err.splitlines()[-1]


def test_the_cards_command_remakes_the_dataset(cli):
    dataset = made("sokoban", 20, search="beam", beam_width=7, boxes=1, seed=-3, labels=True)
    assert cli(*dataset.manifest.recipe.command, "--out", "again").code == 0
    assert datagen.open_dataset("again").manifest == dataset.manifest


def test_overwriting_removes_our_plots_and_spares_the_users(tmp_path):
    options = {"rl": 0, "test": 0, "out": tmp_path}
    datagen.make_traces("blocks", train=50, **options)
    datagen.make_traces("blocks", train=50, **options)
    assert list((tmp_path / "plots").iterdir())
    (tmp_path / "plots/mine.svg").write_text("mine")
    datagen.make_traces("blocks", train=1, overwrite=True, **options)
    assert [path.name for path in (tmp_path / "plots").iterdir()] == ["mine.svg"]


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    script = "import datagen, logging; logging.basicConfig(level='INFO')"
    script += "; from datagen.lintree.puzzles.registry import BUILT_IN"
    command = [sys.executable, "-c", f"{script}; [puzzle.rules for puzzle in BUILT_IN.values()]"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [subprocess.run(command, env=environment, capture_output=True, text=True, check=True) for _ in range(2)]
    assert ["Compiling" in run.stderr for run in runs] == [True, False]
