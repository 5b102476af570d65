from collections import Counter

import pytest

import datagen
from datagen_formats.lintree.prompt import cells
from datagen_formats.state import State
from tests.cards.browser import CHROMIUM, Browser
from tests.cards.made import write_jsonl
from tests.dataset.show.test_show import PROMPT, TRACE

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="install chromium to test the HTML viewer")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def visit(chromium, tmp_path):
    """Open a source's page. By the end of the test, it must have had no error and loaded nothing."""

    def open_page(source, place="", **options):
        if isinstance(source, list):
            source = write_jsonl(tmp_path / "rows.jsonl", source)
        datagen.show(source, html=tmp_path / "page.html", **options)
        chromium.open(tmp_path / "page.html", place)
        return chromium

    yield open_page
    assert chromium.problems == []
    assert [url for url in chromium.requests if not url.startswith(("data:", (tmp_path / "page.html").as_uri()))] == []


def player(page):
    return tuple(page.run(f"document.querySelector('.player').getAttribute('{axis}') - 0.5") for axis in ("cy", "cx"))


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
    page.click(".node text", "3")
    sid = int(page.texts(".node.current text")[0])
    page.click(".formats button", "implicit")
    assert (page.texts(".lines li"), page.texts(".lines .current")) == (implicit, [implicit[sid]])
    page.click(".formats button", "explicit")
    page.click(".lines li", explicit[2])
    assert player(page) == cells(explicit[2])[0]


def test_play_runs_through_the_search(visit):
    page = visit([{"prompt": PROMPT, "completion": TRACE}], "rows/0/2")
    page.press(" ")
    page.run(
        "new Promise((done) => setInterval(() => document.querySelector('.counter').innerText == 'end' && done(), 20))"
    )
    assert page.texts(".lines .current") == ["GOAL_REACHED", "PLAN R R"]


def test_no_two_nodes_of_a_tree_share_a_place(visit, made):
    page = visit(made("sokoban"))
    for row in list(made("sokoban").rows())[:12]:
        places = page.run("[...document.querySelectorAll('.node')].map((node) => node.getAttribute('transform'))")
        assert (page.texts("h2"), len(set(places))) == ([row["id"]], row["expansions"] + 1)
        page.press("ArrowDown")


def test_blocks_are_drawn_with_their_goal(visit, made):
    size = next(made("blocks").rows())["size"]
    page = visit(made("blocks"))
    assert len(page.texts(".now .block.good")) == len(page.texts(".goal .block")) == size
    page.press("Home")
    assert len(page.texts(".now .block.good")) < size


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("P=(1,0)", "P=(1,3)", 3),
        ("EXPAND ACT D", "oops", 3),
        ("PLAN R R", "PLAN R", 6),
        ("EXPAND P", "EXPAND sid=4 P", 1),
    ],
)
def test_an_invalid_trace_opens_where_it_goes_wrong(visit, old, new, line):
    completion = TRACE.replace(old, new)
    page = visit([{"prompt": PROMPT, "completion": completion}])
    assert page.texts(".lines .current.faulty") == [completion.split("\n")[line - 1]]
    assert page.texts(".flaw") == [f"Line {line}: {datagen.verify(PROMPT, completion).fault.message}"]


def test_step_labels_are_marked_on_the_tree(visit, made):
    page = visit(made("labelled"))
    assert len(page.texts(".mark.closer")) == next(made("labelled").rows("steps"))["labels"].count(True)


def test_a_questions_four_rounds_show_what_changed_in_the_state(visit, made):
    dataset = made("samples")
    question = next(dataset.rows())["question_id"]
    rows = [row for config in ("samples", "rejected") for row in dataset.rows(config) if row["question_id"] == question]
    states = [State.parse(row["state"]).sections for row in sorted(rows, key=lambda row: row["round"])]
    page = visit(dataset)
    assert page.texts(".tab .top b") == ["Round 1", "Round 2", "Round 3", "Round 4"]
    page.click(".tab", "Round 2")
    for change, before, after in (("added", *states[:2]), ("removed", *states[1::-1])):
        pairs = zip(before, after, strict=True)
        expected = [line for old, new in pairs for line in new.split("\n") if line not in ["", *old.split("\n")]]
        assert page.texts(f".change.{change}") == expected != []
    page.click(".state input")
    assert page.texts(".change.same") == []


def test_rejects_are_browsed_by_reason(visit, made):
    reasons = Counter(row["reason"] for row in made("samples").rows("rejected"))
    page = visit(made("samples"))
    page.click("nav button", "rejected")
    for reason, rows in reasons.items():
        page.click(".chip", f"{reason}{rows}")
        assert (page.texts(".row .badge"), page.texts(".heading .badge")) == ([reason] * rows, [reason])


def test_a_sample_says_so_and_holds_even_the_rarest_error(visit):
    cut = {"prompt": PROMPT, "completion": TRACE[:60], "error": "bad_line"}
    page = visit([*[{"prompt": PROMPT, "completion": TRACE, "error": None}] * 999, cut], limit=10)
    assert page.texts(".size") == ["A sample of 10 of the 1,000 rows"]
    assert len(page.texts(".row .badge")) == 1


@pytest.mark.parametrize("name", ["corpus", "questions", "samples"])
def test_every_tab_opens_and_the_overview_draws_its_plots(visit, made, name):
    page = visit(made(name), "overview", limit=3)
    widths = page.run("Promise.all([...document.images].map((plot) => plot.decode().then(() => plot.naturalWidth)))")
    assert set(widths) == {420}
    for config in made(name).configs:
        page.click("nav button", config)
        assert page.texts("h2") == page.texts(".row b")[:1] != []


def test_the_text_of_pages_and_models_stays_text(visit):
    text = "</script><!-- <img src=x onerror=alert(1)><script>alert(2)</script> $data ${x}"
    call = {"function": {"name": text, "arguments": text}}
    rows = [
        {"id": text, "prompt": text, "completion": f"EXPAND sid=0 {text}"},
        {"id": text, "messages": [{"role": text, "content": text, "tool_calls": [call]}], "state": text},
        {"id": text, "question": text, "answer": text},
        {"id": text, text: text * 2},
    ]
    page = visit(rows)
    for _ in rows:
        assert page.texts("h2") == [text]
        assert page.texts("main")[0].count(text) > 1
        assert page.run("document.querySelectorAll('img, script').length") == 2
        page.press("ArrowDown")


def test_one_row_makes_a_page_of_its_own(visit, made):
    row = list(made("blocks").rows())[45]
    page = visit(made("blocks"), id=row["id"])
    assert (page.texts(".lines li"), page.texts(".row")) == (row["completion"].split("\n"), [])
