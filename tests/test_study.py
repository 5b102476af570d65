"""The study's command, with a plan that is small enough for a test."""

import shutil
from dataclasses import replace

import pytest

import datagen
from benchmarks.study.__main__ import PAGE, RESULTS, Study
from benchmarks.study.page import write_page
from benchmarks.study.plan import FULL, TOY
from benchmarks.study.results import ResultFolder
from benchmarks.study.training import SHARED_SID_TOKEN
from datagen.llm.tiny_model import trace_tokenizer


def test_the_page_and_its_plot_are_what_the_stored_results_give(tmp_path):
    write_page(page := shutil.copyfile(PAGE, tmp_path / PAGE.name), FULL, ResultFolder(RESULTS))
    for suffix in (".md", ".svg"):
        assert page.with_suffix(suffix).read_bytes() == PAGE.with_suffix(suffix).read_bytes()


def test_another_machine_goes_on_from_the_stored_results_alone(tmp_path):
    page, results = shutil.copyfile(PAGE, tmp_path / PAGE.name), ResultFolder(tmp_path / "pieces")
    Study(TOY, results, page, tmp_path / "first").run(["plan"], workers=1)
    second = Study(TOY, results, page, tmp_path / "second")
    second.run(["plan", "fewer"], workers=1)
    assert [folder.name for folder in second.work.iterdir()] == ["navigation4-implicit-fewer-rows-0"]
    assert "| SFT on plans alone | 0.0% |" in page.read_text()
    assert "It waits for the winner of experiment 2" in page.read_text()

    changed = replace(second, plan=replace(TOY, recipes=replace(TOY.recipes, teraflops=1)))
    with pytest.raises(SystemExit, match="measured with other settings"):
        changed.left()


def test_a_shared_sid_is_the_same_token_where_its_node_is_made_and_where_it_is_cited():
    for row in datagen.stream_traces("blocks", blocks=5, min_backtracks=2, limit=5):
        tokenizer = trace_tokenizer([row["completion"]], SHARED_SID_TOKEN)
        sids = [token for token in tokenizer.tokenize(row["completion"]) if "sid" in token]
        assert len(sids) == 1 + 2 * row["expansions"]
        assert set(sids) == {f" sid={sid}" for sid in range(row["expansions"] + 1)}
