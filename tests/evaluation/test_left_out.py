import pytest

import datagen
from tests.lintree.traces.examples import column, made


@pytest.mark.parametrize("config", ["explicit", "implicit"])
def test_the_report_counts_in_the_problems_that_the_dataset_left_out(cli, config):
    whole = made("sokoban", 0, test=60)
    expansions = column(whole, "expansions")
    kept, solved = (sum(count <= budget for count in expansions) for budget in (80, 30))
    assert 0 < solved < kept < 60
    cli("traces", "--from", whole.path, "--max-expansions", 80, "--out", "cut")

    command = ("eval", "cut", "--config", config, "--max-expansions", 30)
    report = cli(*command, "--json").json
    assert (report["solve_rate"], report["solve_rate_with_left_out"]) == pytest.approx((solved / kept, solved / 60))
    assert (report["left_out"], report["faults"]) == (60 - kept, {"over_budget": kept - solved})
    assert (report["correct_rate"], report["path_rate"]) == (report["solve_rate"], 1)
    assert f"{solved / 60:.1%} of 60" in cli(*command).out
    assert set(column(datagen.open_dataset(report["outputs"]), "error")) == {None, "over_budget"}

    cli("convert", "cut", "--shards", "parquet", "--out", "copy")
    assert cli("eval", "copy", "--json").json["left_out"] == 60 - kept


def test_only_the_scored_splits_problems_count_and_a_limit_takes_its_share(cli):
    alone = made("sokoban", 0, test=40, max_expansions=30)
    both, left_out = made("sokoban", 100, test=40, max_expansions=30), alone.counts.dropped["over_budget"]
    assert cli("eval", both.path, "--json").json["left_out"] == left_out
    assert cli("eval", both.path, "--limit", 20, "--json").json["left_out"] == round(left_out / 2)


def test_a_search_that_needs_one_expansion_too_many_is_over_budget(cli):
    dataset = made("navigation", 0, test=1)
    [needed] = column(dataset, "expansions")
    assert cli("eval", dataset.path, "--max-expansions", needed, "--json").json["faults"] == {}
    assert cli("eval", dataset.path, "--max-expansions", needed - 1, "--json").json["faults"] == {"over_budget": 1}


def test_boxoban_cut_to_two_boxes_gets_both_rates(cli, real_data):
    cli(
        "traces", "--from", real_data / "boxoban/unfiltered-test-000.txt", "--boxes", 2, "--split", "test", "--out", "b"
    )
    report = cli("eval", "b", "--json").json
    assert (round(report["solve_rate"], 3), list(report["faults"])) == (0.929, ["over_budget"])
    assert (report["left_out"], round(report["solve_rate_with_left_out"], 3)) == (290, 0.657)
    assert (report["unsolvable"], round(report["solve_rate_of_solvable"], 3)) == (119, 0.747)


def test_a_problem_with_no_solution_is_not_held_against_a_model(cli, tmp_path):
    rooms = [("#@$.   #", "#      #"), ("#@     #", "#  $  .#"), ("#@    $#", "#     .#")]
    levels = ("\n".join(["#" * 8, *rows, "#" * 8]) for rows in rooms)
    (tmp_path / "rooms.txt").write_text("\n\n".join(levels))
    cli("traces", "--from", "rooms.txt", "--split", "test", "--max-expansions", 2, "--out", "rooms")
    report = cli("eval", "rooms", "--json").json
    rates = [report[name] for name in ("solve_rate", "solve_rate_of_solvable", "solve_rate_with_left_out")]
    assert rates == pytest.approx([1, 1 / 2, 1 / 3])


def test_compare_counts_them_in_too(cli):
    dataset = made("sokoban", 0, test=40, max_expansions=30)
    run = cli("compare", dataset.path, "--search", "best-first")
    assert f" {40 / (40 + dataset.counts.dropped['over_budget']):.1%} " in run.out
