"""The manual's `sh` and `python` examples run as written, a page at a time, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import datagen
from tests.api_reference import anchor_of, api_reference, public_objects
from tests.command_reference import command_reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


def examples(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```$", page.read_text(encoding="utf-8"))


def anchors_in(page):
    prose = re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))
    return {anchor_of(heading) for heading in re.findall(r"(?m)^#+ (.*)", prose)}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_a_pages_examples_run(page, tmp_path):
    # One script, so that a later example may use an earlier one's names as well as its files.
    script = "import subprocess\n" + "".join(
        code if language == "python" else f"subprocess.run(['bash', '-euc', {code!r}], check=True)\n"
        for language, code in examples(page)
    )
    (tmp_path / "page.py").write_text(script, encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HF_DATASETS_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    run = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-2000:] + run.stderr[-4000:]


def test_the_new_puzzle_is_the_one_that_is_tested_and_takes_thirty_lines():
    puzzle = (ROOT / "tests/lintree/puzzles/python/jugs.py").read_text(encoding="utf-8")
    assert puzzle in examples(ROOT / "docs/guides/puzzle.md")[0][1]
    assert len([line for line in puzzle.splitlines() if line]) <= 30


@pytest.mark.parametrize("page", sorted((ROOT / "docs/guides").glob("*.md")), ids=name_of)
def test_a_guide_has_examples_that_run_and_800_words_at_most(page):
    assert examples(page) and len(page.read_text(encoding="utf-8").split()) <= 800


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text(encoding="utf-8")
    pages = {str(page.relative_to(ROOT / "docs")) for page in (ROOT / "docs").rglob("*.md")} - {"README.md"}
    assert {page for page in pages if f"]({page})" not in index} == set()


def test_the_readmes_trace_is_one_that_datagen_generates():
    shown = re.search(r"(?s)```text\n(.*?)\n```", (ROOT / "README.md").read_text(encoding="utf-8"))[1]
    rows = datagen.stream_traces("navigation", size=4, min_backtracks=1, limit=30)
    assert shown in {row["prompt"] + row["completion"] for row in rows}


def test_each_extension_takes_twenty_lines_at_most():
    assert max(code.count("\n") for _, code in examples(ROOT / "docs/extending.md")) <= 20


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere_and_every_flag_exists(page):
    text = page.read_text(encoding="utf-8")
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target), f"{target.name} has no heading #{anchor}"
    sections = dict(re.findall(r"(?s)## datagen (\w+)\n(.*?```\n)", command_reference()))
    for command, words in re.findall(r"\bdatagen (\w+)((?: +[^\s`|#]+)*)", re.sub(r"'[^'\n]*'", "", text)):
        for flag in re.findall(r" (--[a-z-]+)", words) if command in sections else []:
            assert re.search(rf"{flag}\b", sections[command]), f"datagen {command} has no {flag}"


def test_the_command_reference_is_what_help_prints():
    assert (ROOT / "docs/commands.md").read_text(encoding="utf-8") == command_reference(), "run `make docs`"


def test_the_api_page_is_what_the_docstrings_say():
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == api_reference(), "run `make docs`"


def test_every_public_name_has_a_docstring_and_every_function_an_example():
    # The helpers of compiled puzzles share one example, which is docs/compiled-puzzle.md.
    for name, definition in public_objects().items():
        assert definition.docstring, name
        if definition.is_function and not definition.decorators:
            assert "Args:" in definition.docstring.value and "Example:" in definition.docstring.value, name
