"""What a run reports while it trains, and the plots that it leaves."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

import datagen
from datagen.train.record import TrainingRecord
from tests.train.made import weights
from tests.train.test_runs import crash_at


def test_the_solve_rate_in_training_is_that_of_eval_and_changes_no_weight(cli, traces, student):
    # The student knows only its own rows, so they are the test split here.
    rows = datagen.convert(traces, "train.jsonl", split="train").path.read_text()
    Path("rows.jsonl").write_text("".join(rows.replace("{", f'{{"split": "{name}", ') for name in ("train", "test")))
    options = {"model": student, "max_steps": 5, "learning_rate": 1e-4}
    watched = datagen.train_model("rows.jsonl", eval_steps=2, out="watched", **options)
    rates = {entry.step: entry.test_solve_rate for entry in watched.history if entry.test_solve_rate is not None}
    report = datagen.evaluate(traces, model="watched", split="train")
    assert list(rates) == [2, 4, 5] and rates[5] == report.solve_rate > 0
    assert watched.history[-1].test_expansions == pytest.approx(report.expansions)
    assert weights("watched") == weights(datagen.train_model("rows.jsonl", out="plain", **options).path)
    assert len(ElementTree.parse("watched/solve-rate.svg").findall(".//{*}circle")) == 3


def test_training_json_holds_the_solve_rate_while_the_run_is_under_way(traces, tmp_path):
    with crash_at(3):
        datagen.train_model(traces, model="tiny", max_steps=9, eval_steps=2, eval_limit=2, out=tmp_path)
    record = TrainingRecord.load(tmp_path)
    assert (record.complete, record.curves()["test solve rate"]) == (False, [(2, 0)])


def test_grpo_logs_what_it_solves_and_pays_by_the_given_penalty_and_decay(cli, traces, student):
    command = ("train", traces, "--method", "grpo", "--model", student, "--split", "train", "--max-steps", 1)
    command += ("--trainer-args", '{"temperature": 1.5}')
    run = cli(*command, "--penalty", 0.1, "--decay", 1e-9, "--out", "steep", "--json")
    [entry] = run.json["history"]
    # With that decay, only the first expansion costs anything.
    assert 0 < entry["solve_rate"] < 1 and entry["reward"] == pytest.approx(0.9 * entry["solve_rate"])
    lengths = [row["expansions"] for row in datagen.open_dataset(traces).rows(split="train")]
    assert min(lengths) <= entry["expansions"] <= max(lengths)
    assert "solve rate" in run.err and Path("steep/expansions.svg").exists()
