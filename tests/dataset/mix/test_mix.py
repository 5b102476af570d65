import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest

import datagen
import datagen.dataset.mix.reordering
from datagen_cards.provenance import commands
from tests.cards.made import write_jsonl
from tests.lintree.traces.examples import column
from tests.lintree.traces.examples import made as traces

RELEASED = Path(__file__).parents[2] / "released/format-1"


def blocks():
    return traces("blocks", 300, rl=40, test=20, labels=True, blocks="4-6")


def grids():
    return traces("navigation", 200, rl=100, test=30, labels=True, size=6)


def rows_of(dataset, config, like):
    """The rows with the columns of the dataset `like`, in an order that no shuffle changes."""
    return sorted(map(repr, dataset.rows(config, None, list(like.column_types(config)))))


def test_without_weights_every_row_of_every_config_is_there_however_small_the_buckets(tmp_path, monkeypatch):
    whole = datagen.mix([blocks(), grids()], out=tmp_path / "whole")
    monkeypatch.setattr(datagen.dataset.mix.reordering, "BUCKET_BYTES", 20_000)
    mixed = datagen.mix([blocks(), grids()], out=tmp_path / "small")
    for config in blocks().configs:
        both = [row for each in (blocks(), grids()) for row in rows_of(each, config, each)]
        assert rows_of(mixed, config, blocks()) == sorted(both)
        assert list(mixed.rows(config)) == list(whole.rows(config))
    assert column(mixed, "id") == column(mixed, "id", "implicit") == column(mixed, "id", "steps")
    assert 30 < column(mixed, "domain")[:100].count("blocks") < 90
    assert datagen.validate(mixed).ok


@pytest.mark.parametrize(("more", "train", "rl"), [((), (100, 200), (40, 80)), (("--rows", 90), (30, 60), (30, 60))])
def test_weights_are_shares_of_the_training_splits_and_test_rows_all_stay(cli, more, train, rl):
    assert cli("mix", blocks().path, f"{grids().path}:2", *more).code == 0
    mixed = datagen.open_dataset("data/mix")
    shares = {split: Counter(column(mixed, "domain", split=split)) for split in mixed.splits()}
    assert [(own["blocks"], own["navigation"]) for own in shares.values()] == [train, rl, (20, 30)]
    assert set(column(mixed, "id", "frontier")) == set(column(mixed, "id"))


def test_the_orders_and_the_seed(tmp_path):
    hard = traces("navigation", 50, keep_failed=True, max_expansions=14)
    rising = datagen.mix([hard, blocks()], order="difficulty", out=tmp_path / "rising")
    ranks = [(not row["solved"], row["solved"] and row["expansions"]) for row in rising.rows(split="train")]
    assert ranks == sorted(ranks) and ranks[-1][0]
    given = datagen.mix([grids(), blocks()], order="given", out=tmp_path / "given")
    assert column(given, "id", split="rl") == column(grids(), "id", split="rl") + column(blocks(), "id", split="rl")
    one, two = (column(datagen.mix(blocks(), seed=seed, out=tmp_path / str(seed)), "id") for seed in (1, 2))
    assert one != two and sorted(one) == sorted(two)


def test_a_test_problem_leaves_train_even_under_other_block_names(tmp_path):
    prompts = [prompt for prompt in column(blocks(), "prompt", split="train") if "F" in prompt][:5]
    swapped = prompts[0].partition("\n")[2].translate(str.maketrans("AB", "BA"))
    # The reader sorts the stacks again.
    write_jsonl(tmp_path / "leak.jsonl", [{"prompt": text} for text in (f"Domain: blocks\n{swapped}", *prompts[1:])])
    leak = datagen.make_traces(sources=tmp_path / "leak.jsonl", split="test", out=tmp_path / "leak")
    assert leak.counts.kept == 5 and prompts[0] not in column(leak, "prompt")
    for name, options in (
        ("a", {"sources": [blocks(), leak]}),
        ("b", {"sources": blocks(), "extra_test": {"hard": leak}}),
    ):
        mixed = datagen.mix(**options, out=tmp_path / name)
        assert not set(prompts) & set(column(mixed, "prompt", split="train"))
        assert mixed.counts.dropped == {"split_overlap": 5} and datagen.validate(mixed).ok


def test_other_traces_of_a_problem_become_samples_and_equal_ones_go(tmp_path):
    again = datagen.make_traces(sources=grids(), search="astar", out=tmp_path / "astar")
    mixed = datagen.mix([grids(), again], out=tmp_path / "mix")
    distinct = {(row["id"], row["completion"]) for each in (grids(), again) for row in each.rows()}
    assert sorted((row["id"], row["completion"]) for row in mixed.rows()) == sorted(distinct)
    assert {(row["sample"], row["search"]) for row in mixed.rows()} == {(0, "best-first"), (1, "astar")}
    assert datagen.validate(mixed).ok
    assert "astar search" in (mixed.path / "README.md").read_text()


def test_an_extra_test_is_loaded_scored_compared_and_pushed_under_its_name(cli, hub, load_dataset):
    hard = traces("sokoban", 5, test=30, max_expansions=60)
    assert cli("mix", blocks().path, grids().path, "--extra-test", f"hard={hard.path}", "--out", "m").code == 0
    assert sorted(load_dataset("m")["hard"]["id"]) == sorted(column(hard, "id", split="test"))
    report, alone = datagen.evaluate("m", split="hard"), datagen.evaluate(hard)
    assert (report.rows, report.left_out) == (30, alone.left_out) and alone.left_out > 0
    assert datagen.compare("m", search="best-first").results[0].solve_rate == 1
    assert cli("push", "m", "owner/mix").code == 0
    assert load_dataset("owner/mix", split="hard").num_rows == 30


def test_licences_and_credits_stay_and_the_cards_commands_make_the_mix_again(cli):
    one, two = (traces(domain, 9, license=name) for domain, name in (("blocks", "mit"), ("sokoban", "cc-by-4.0")))
    assert datagen.mix([one, grids()], out="one").manifest.recipe.license == "mit"
    mixed = datagen.mix([one, two], weights=[2, None], extra_test={"far": grids()}, out="two")
    card = Path("two/README.md").read_text()
    assert mixed.manifest.recipe.license == "other" and "is mit." in card and "is cc-by-4.0." in card
    assert all(cli(*shlex.split(command)[1:]).code == 0 for command in commands(mixed.manifest))
    assert datagen.open_dataset("data/mix").manifest.shards == mixed.manifest.shards


def test_a_folder_of_format_1_gains_the_backtracks_column(tmp_path):
    mixed = datagen.mix([RELEASED / "traces", grids()], out=tmp_path)
    assert mixed.counts.kept == 333 and None not in column(mixed, "backtracks")
    assert datagen.validate(mixed).ok


def test_questions_are_mixed_easy_to_hard_with_no_repeat(tmp_path, made):
    own = made("questions")
    part = datagen.mix(own, rows=3, out=tmp_path / "part")
    mixed = datagen.mix([part, own], order="difficulty", out=tmp_path / "mix")
    assert sorted(column(mixed, "question")) == sorted(column(own, "question"))
    assert column(mixed, "tool_calls", split="train") == sorted(column(own, "tool_calls", split="train"))
    assert datagen.validate(mixed).ok


def test_two_teachers_rounds_on_one_question_both_stay_and_can_be_filtered(tmp_path):
    # Opening the corpus rebuilds its index, and the released folder must stay as it is.
    corpus = shutil.copytree(RELEASED / "corpus", tmp_path / "corpus")
    options = {"corpus": corpus, "questions": RELEASED / "questions", "rounds": 2, "min_turns": 1}
    other = datagen.make_samples(**options, state="base", out=tmp_path / "other")
    mixed = datagen.mix([RELEASED / "samples", other], out=tmp_path / "mix")
    assert len(set(column(mixed, "id"))) == mixed.counts.kept == 4 + other.counts.kept
    assert set(column(mixed, "question_id")) == set(column(mixed, "id", "questions"))
    assert datagen.validate(mixed).ok
    assert datagen.filter_samples(mixed, min_turns=1, out=tmp_path / "filtered").counts.kept == mixed.counts.kept


def test_a_root_of_an_extra_test_leaves_the_training_questions(tmp_path):
    own = datagen.open_dataset(RELEASED / "questions")
    one = datagen.mix(own, rows=1, out=tmp_path / "one")
    mixed = datagen.mix(own, extra_test={"held": one}, out=tmp_path / "mix")
    assert mixed.splits() == {"train": 1, "held": 1} and len(set(column(mixed, "root"))) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("A A", "give it once, with a weight"),
        ("A:0 B", "use a number above 0"),
        ("A Q", "mix one kind"),
        ("C", "mix traces, questions or samples"),
        ("A --extra-test B", "write it like hard=data/big"),
        ("A --extra-test test=B", "use a new lower-case word"),
        ("A --extra-test ../x=B", "use a new lower-case word"),
        ("A --extra-test hard=A", "hard would be empty"),
        ("A:1000 B", "would get no rows"),
        ("A B --out A", "would replace its own input"),
    ],
)
def test_a_wrong_mix_is_one_line_that_names_the_fix(cli, arguments, message):
    for name, path in {
        "A": blocks().path,
        "B": grids().path,
        "Q": RELEASED / "questions",
        "C": RELEASED / "corpus",
    }.items():
        Path(name).symlink_to(path)
    run = cli("mix", *arguments.split())
    assert (run.code, message in run.err.splitlines()[-1]) == (2, True)
