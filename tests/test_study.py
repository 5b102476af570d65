"""The study's command, with a plan that is small enough for a test."""

import shutil
from dataclasses import replace

import pytest

from benchmarks.study.__main__ import PAGE, RESULTS, Study
from benchmarks.study.page import write_page
from benchmarks.study.plan import FULL, TOY
from benchmarks.study.results import ResultFolder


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
