"""Stepping through a search, and opening each part of the page."""

import shutil
from pathlib import Path

import pytest

from datagen_formats.lintree.prompt import cells
from tests.cards.viewer.test_faults import player
from tests.dataset.show.test_show import PROMPT, TRACE


def test_the_board_the_tree_and_the_text_move_together(visit, made):
    lines = next(made("navigation").rows())["completion"].split("\n")
    page = visit(made("navigation"))
    assert page.texts(".lines .current") == lines[-2:]
    page.press("Home")
    for sid, line in enumerate(line for line in lines if line.startswith("EXPAND")):
        first, *blocked = page.texts(".lines .current")
        assert (first, player(page), page.texts(".node.current text:first-of-type")) == (
            line,
            cells(line)[0],
            [str(sid)],
        )
        assert all(text.startswith("BLOCKED") for text in blocked)
        page.press("ArrowRight")
    assert len(page.texts(".node.plan")) == len(lines[-1].split())


def test_a_node_or_a_line_can_be_clicked_and_the_format_switched_in_place(visit, made):
    explicit, implicit = (
        next(made("sokoban").rows(name))["completion"].split("\n") for name in ("explicit", "implicit")
    )
    page = visit(made("sokoban"))
    page.click(".node text:first-of-type", "3")
    sid = int(page.texts(".node.current text")[0])
    page.click(".formats button", "implicit")
    assert (page.texts(".lines li"), page.texts(".lines .current")) == (implicit, [implicit[sid]])
    page.click(".formats button", "explicit")
    page.click(".lines li", explicit[2])
    assert player(page) == cells(explicit[2])[0]


def test_play_runs_through_the_search(visit):
    page = visit([{"prompt": PROMPT, "completion": TRACE}], "rows/0/2")
    page.press(" ")
    page.wait_until("document.querySelector('.counter').textContent === 'end'")
    assert page.texts(".lines .current") == ["GOAL_REACHED", "PLAN R R"]


@pytest.mark.parametrize(
    "clicked", [".row:nth-child(3)", ".chip", "nav button:last-child", ".formats button", ".zoom button"]
)
def test_after_a_click_on_anything_space_plays_from_the_current_node(visit, made, clicked):
    page = visit(made("outputs"))
    page.click(clicked)
    page.press("Home", *["ArrowRight"] * 5)
    row = page.texts("h2")
    page.run("""(window.seen = [], new MutationObserver(([{addedNodes}]) => window.seen.push(addedNodes[0].textContent))
        .observe(document.querySelector('.counter'), {childList: true}))""")
    page.press(" ")
    page.wait_until("window.seen.length")
    assert (page.run("window.seen[0]").split()[:2], page.texts("h2")) == (["node", "6"], row)


def test_no_two_nodes_of_a_tree_share_a_place(visit, made):
    page = visit(made("sokoban"))
    for row in list(made("sokoban").rows())[:12]:
        places = page.run("[...document.querySelectorAll('.node')].map((node) => node.getAttribute('transform'))")
        assert (page.texts("h2"), len(set(places))) == ([row["id"]], row["expansions"] + 1)
        page.press("ArrowDown")


def test_step_labels_are_marked_on_the_tree(visit, made):
    page = visit(made("labelled"))
    assert len(page.texts(".mark.closer")) == next(made("labelled").rows("steps"))["labels"].count(True)


@pytest.mark.parametrize("name", ["corpus", "questions", "samples"])
def test_every_tab_opens_and_the_overview_draws_its_plots(visit, made, name):
    page = visit(made(name), "overview", limit=3)
    widths = page.run("Promise.all([...document.images].map((plot) => plot.decode().then(() => plot.naturalWidth)))")
    assert set(widths) == {420}
    for config in set(made(name).configs) - {"rejected"}:
        page.click("nav button", config)
        assert page.texts("h2") == page.texts(".row b")[:1] != []


@pytest.mark.parametrize("name", ["corpus", "outputs", "questions", "samples", "traces"])
def test_a_folder_of_format_1_opens(visit, name, tmp_path):
    page = visit(shutil.copytree(Path(__file__).parents[2] / "released" / "format-1" / name, tmp_path / name), limit=3)
    assert page.texts("h2") == page.texts(".row b")[:1] != []


def test_one_row_makes_a_page_of_its_own(visit, made):
    row = list(made("blocks").rows())[45]
    page = visit(made("blocks"), id=row["id"])
    assert (page.texts(".lines li"), page.texts(".row")) == (row["completion"].split("\n"), [])
