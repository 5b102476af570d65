"""Training on failed searches, samples and exports, and `filter`'s count of the tokens that training takes."""

import pytest

import datagen
from tests.lintree.traces.examples import column, made


def sampled():
    options = {"samples": 3, "search_temperature": 1.0, "keep_failed": True, "max_expansions": 12, "labels": True}
    return made("navigation", 20, rl=6, test=4, size=6, **options)


def test_sft_skips_failed_searches_unless_asked():
    solved = column(sampled(), "solved", split="train")
    skipping, keeping = (
        datagen.train_model(sampled(), model="tiny", dry_run=True, keep_failed=flag) for flag in (False, True)
    )
    assert (skipping.rows, keeping.rows) == (sum(solved), len(solved))
    assert f"{solved.count(False)} rows are dropped: failed_search" in skipping.summary


def test_rl_takes_each_problem_once():
    assert datagen.train_model(sampled(), model="tiny", method="grpo", dry_run=True).rows == 6


@pytest.mark.parametrize("export", [{"to": "plan"}, {"drop": 1}])
def test_a_model_is_trained_on_an_export_and_scored_on_the_traces(tmp_path, export):
    rows = datagen.convert(sampled(), tmp_path / "rows", **export).path
    model = datagen.train_model(rows, model="tiny", max_steps=1, batch_size=4, out=tmp_path / "model")
    assert datagen.evaluate(sampled(), model=model.path, max_tokens=8, out=tmp_path / "outputs").rows == 4


def test_filter_counts_the_tokens_that_training_takes_and_drops_a_row_from_every_config(cli, student):
    counted = datagen.filter_traces(sampled(), tokenizer=student, out="counted")
    for config in ("explicit", "implicit"):
        preview = datagen.train_model(sampled(), config=config, model=student, keep_failed=True, dry_run=True)
        assert f": {sum(column(counted, 'tokens', config, 'train')):,} tokens" in preview.summary
    longest = list(map(max, column(counted, "tokens"), column(counted, "tokens", "implicit")))
    most = sorted(longest)[40]
    assert cli("filter", "counted", "--tokenizer", student, "--max-sample-tokens", most, "--out", "short").code == 0
    short = datagen.open_dataset("short")
    assert list(short.rows()) == [row for row, tokens in zip(counted.rows(), longest, strict=True) if tokens <= most]
    kept = {(row["id"], row["sample"]) for row in short.rows()}
    for config in ("implicit", "steps", "frontier"):
        assert list(short.rows(config)) == [row for row in counted.rows(config) if (row["id"], row["sample"]) in kept]
    assert column(short, "reason", "rejected") == ["too_many_tokens"] * (counted.counts.kept - len(kept))
    assert datagen.validate(short).ok


def test_filter_takes_a_users_rule_and_refuses_the_options_for_samples(cli):
    kept = datagen.filter_traces(sampled(), correct_only=True, filters=[lambda row: "late" if row["sample"] else None])
    assert list(kept.rows()) == [row for row in sampled().rows() if row["solved"] and not row["sample"]]
    assert "--min-turns does nothing on traces" in cli("filter", sampled().path, "--min-turns", 2).err
    assert "needs --tokenizer" in cli("filter", sampled().path, "--max-sample-tokens", 2).err
    assert "no filter is given" in cli("filter", sampled().path).err
