"""Size ranges, bounds on difficulty, several samples of a problem, and failed searches."""

import json
from collections import Counter
from itertools import groupby

import pytest

import datagen
import datagen.lintree.traces.generate
from datagen.lintree.search.settings import STRATEGIES
from tests.lintree.traces import reference
from tests.lintree.traces.examples import DOMAINS, EXPLICIT, PROMPT, column, made

WALLED_IN = "Domain: navigation\nSize: 3x3\nWalls: (0,1) (1,0)\nStart: A=(0,0)\nGoal: A=(2,2)\n"
GAVE_UP = "\n".join([*EXPLICIT.split("\n")[:4], "NO_PLAN"])


def by_problem(dataset):
    return [list(rows) for _, rows in groupby(dataset.rows(), lambda row: row["id"])]


def test_a_range_tries_every_size_equally_often():
    assert Counter(column(made("navigation", 200, size="6-10"), "size")) == dict.fromkeys(range(6, 11), 40)
    rooms = made("sokoban", 120, size="6-7", boxes="1-3", keep_failed=True)
    shapes = Counter((row["size"], row["prompt"].partition("Goal")[2].count("(")) for row in rooms.rows())
    assert shapes == {(size, boxes): 20 for size in (6, 7) for boxes in (1, 2, 3)}


def test_a_range_keeps_its_first_rows_as_the_count_grows_and_one_size_is_a_plain_size():
    assert list(made("navigation", 1000, size="6-10").rows())[:200] == list(made("navigation", 200, size="6-10").rows())
    assert made("navigation", size="10-10").manifest == made("navigation").manifest


@pytest.mark.parametrize("domain", DOMAINS)
def test_backtracks_counts_the_steps_that_leave_the_newest_node(domain):
    for row in made(domain).rows():
        steps = [line.split()[1] for line in row["completion"].split("\n") if line.startswith("EXPAND")][1:]
        assert row["backtracks"] == sum(parent != f"sid={newest}" for newest, parent in enumerate(steps))


@pytest.mark.parametrize(
    ("options", "keeps"),
    [
        ({"min_expansions": 12}, lambda row: row["expansions"] >= 12),
        ({"min_backtracks": 2}, lambda row: row["backtracks"] >= 2),
        ({"plan_length": "7-8"}, lambda row: len(row["plan"]) in (7, 8)),
        ({"plan_length": 5}, lambda row: len(row["plan"]) == 5),
    ],
)
def test_a_bound_keeps_exactly_the_default_rows_that_meet_it(options, keeps):
    bounded = made("blocks", 50, **options)
    assert list(bounded.rows()) == [row for row in made("blocks", 2000).rows() if keeps(row)][:50]


def test_each_strategy_gives_the_trace_that_it_gives_alone_unless_that_repeats_one():
    dataset = made("navigation", 60, size=6, search=STRATEGIES)
    alone = {name: list(made("navigation", 60, size=6, search=name, keep_failed=True).rows()) for name in STRATEGIES}
    for number, rows in enumerate(by_problem(dataset)):
        expected = {}
        for name in STRATEGIES:
            if alone[name][number]["solved"]:
                expected.setdefault(alone[name][number]["completion"], name)
        assert [(row["completion"], row["search"]) for row in rows] == list(expected.items())
        assert [row["sample"] for row in rows] == list(range(len(rows)))
    assert dataset.counts.read == 60 * len(STRATEGIES)


@pytest.mark.parametrize("search", [name for name in STRATEGIES if name != "mcts"])
def test_samples_at_a_temperature_are_sound_and_differ(search):
    dataset = made("navigation", 30, size=6, samples=4, search=search, search_temperature=1.0)
    problems = by_problem(dataset)
    assert len(problems) == 30 and dataset.counts.kept > 90
    assert all(len({row["completion"] for row in rows}) == len(rows) for rows in problems)
    assert all(reference.is_sound(row["prompt"], row["completion"]) for row in dataset.rows())
    assert datagen.validate(dataset).ok


def test_a_python_scorer_gives_the_samples_of_the_same_rule():
    options = {"samples": 3, "search_temperature": 0.5, "keep_failed": True, "max_expansions": 8}
    own = made("blocks", 20, scorer=lambda steps: [-step.heuristic for step in steps], **options)
    assert list(own.rows()) == list(made("blocks", 20, **options).rows())


def test_an_interrupted_run_with_samples_is_finished_with_the_same_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(datagen.lintree.traces.generate, "_PART_EXPANSIONS", 600)
    options = {"blocks": 4, "train": 400, "rl": 0, "test": 20, "samples": 3, "search_temperature": 1, "out": tmp_path}
    whole = datagen.make_traces("blocks", **options).manifest
    (tmp_path / "implicit/train-00002.arrow").unlink()
    assert datagen.make_traces("blocks", workers=1, **options).manifest == whole


@pytest.mark.parametrize("search", STRATEGIES)
@pytest.mark.parametrize("domain", DOMAINS)
def test_a_failed_search_is_the_start_of_the_longer_one_and_earns_nothing(domain, search):
    short, long = (made(domain, 25, search=search, keep_failed=True, max_expansions=most) for most in (9, 60))
    assert column(short, "id") == column(long, "id") and not all(column(short, "solved"))
    for row, longer in zip(short.rows(), long.rows(), strict=True):
        verdict = datagen.verify(row["prompt"], row["completion"])
        assert (verdict.ok, verdict.gave_up) == (row["solved"], not row["solved"])
        assert (datagen.reward([row["prompt"]], [row["completion"]])[0] > 0) == row["solved"]
        assert longer["completion"].startswith(row["completion"].removesuffix("NO_PLAN"))
        assert row["solved"] or (row["plan"], row["completion"][-8:]) == ([], "\nNO_PLAN")
    assert datagen.validate(short).ok


def test_a_problem_with_no_move_is_kept_with_its_labels(tmp_path):
    (tmp_path / "in.jsonl").write_text("\n".join(json.dumps({"prompt": prompt}) for prompt in (WALLED_IN, PROMPT)))
    dataset = datagen.make_traces(sources=tmp_path / "in.jsonl", keep_failed=True, labels=True, out=tmp_path / "out")
    row = next(dataset.rows())
    assert (
        row["completion"] == "EXPAND sid=0 A=(0,0)\nBLOCKED ACT D -> (1,0) WALL\nBLOCKED ACT R -> (0,1) WALL\nNO_PLAN"
    )
    assert (row["ending"], row["optimal_length"], column(dataset, "optimal_length")[1]) == ("unsolvable", None, 6)
    assert set(column(dataset, "id", "frontier")) == {column(dataset, "id")[1]}
    assert datagen.validate(dataset).ok


def test_each_sample_has_its_own_labels(cli):
    dataset = made(
        "navigation", 10, size=6, samples=3, search_temperature=2.0, keep_failed=True, labels=True, max_expansions=12
    )
    for row, steps in zip(dataset.rows(), dataset.rows("steps"), strict=True):
        assert (steps["id"], steps["sample"], len(steps["labels"])) == (row["id"], row["sample"], row["expansions"])
        assert all(line in row["completion"] for line in steps["completions"])
    last = list(dataset.rows("steps"))[-1]
    shown = cli("show", dataset.path, "--row", dataset.counts.kept - 1).out
    assert shown.count("no closer") == last["labels"].count(False)
    assert (
        "a sound search that found no plan"
        in cli("show", dataset.path, "--row", column(dataset, "solved").index(False)).out
    )


@pytest.mark.parametrize(
    ("completion", "solved", "code"),
    [
        (GAVE_UP, False, None),
        (f"<think>\n{GAVE_UP[:-8]}\n</think>\n\nNO_PLAN", False, None),
        (GAVE_UP, True, "no_plan"),
        (GAVE_UP, None, "no_plan"),
        (EXPLICIT, False, "wrong_column"),
        (GAVE_UP.replace("(6,6)", "(6,7)"), False, "wrong_state"),
        (GAVE_UP + "\nPLAN U L L U L L", False, "text_after_end"),
        (EXPLICIT.partition("GOAL")[0] + "NO_PLAN", False, "past_goal"),
        (EXPLICIT.partition("PLAN")[0] + "NO_PLAN", False, "text_after_end"),
        ("NO_PLAN", False, "missing_root"),
    ],
)
def test_no_plan_is_accepted_only_after_a_sound_search_in_a_row_that_says_it_failed(tmp_path, completion, solved, code):
    (tmp_path / "row.jsonl").write_text(json.dumps({"prompt": PROMPT, "completion": completion, "solved": solved}))
    assert [error.code for error in datagen.validate(tmp_path / "row.jsonl").errors] == [code] * bool(code)
    assert (datagen.reward([PROMPT], [completion])[0] > 0) == (completion == EXPLICIT)


def test_eval_and_compare_count_each_problem_once_and_see_the_hard_ones(tmp_path):
    options = {"train": 0, "test": 40, "max_expansions": 20, "keep_failed": True}
    one, several = made("navigation", **options), made("navigation", samples=3, search_temperature=1.0, **options)
    reports = [
        datagen.evaluate(each, max_expansions=20, out=tmp_path / str(at)) for at, each in enumerate((one, several))
    ]
    assert [(report.rows, report.left_out) for report in reports] == [(40, 0)] * 2
    assert reports[0].solve_rate == reports[1].solve_rate == sum(column(one, "solved")) / 40 < 1
    assert datagen.compare(several, search="beam").problems == 40


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--size 10-6", "--size 10-6 is no number or rising range"),
        ("--size 6-999999999", "use 3 to 127"),
        ("--size large", "large"),
        ("--samples 3", "add --search-temperature"),
        ("--search beam --search beam", "would repeat"),
        ("--samples 1 --search beam --search astar", "use 2 or more"),
        ("--samples 0", "--samples 0"),
        ("--search mcts --search-temperature 1", "does nothing with --search mcts"),
        ("--search-temperature nan", "out of range"),
        ("--min-expansions 400", "needs more than --max-expansions 350"),
        ("--plan-length long", "write it like 6 or 6-10"),
        ("--size 4 --plan-length 30", "loosen --plan-length"),
    ],
)
def test_a_wrong_choice_is_one_line_that_names_the_fix(cli, arguments, message):
    run = cli("traces", "--domain", "navigation", "--train", 2000, "--rl", 0, "--test", 0, *arguments.split())
    assert (run.code, message in run.err.splitlines()[-1]) == (2, True)


def test_the_cards_command_makes_the_same_choices(cli):
    options = {"size": "6-7", "boxes": "1-2", "min_backtracks": 1, "plan_length": "3-30", "keep_failed": True}
    dataset = made("sokoban", 10, search=("astar", "beam"), samples=3, search_temperature=0.5, **options)
    assert cli(*dataset.manifest.recipe.command, "--out", "again").code == 0
    assert datagen.open_dataset("again").manifest == dataset.manifest
