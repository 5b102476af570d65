"""Finding the rows that matter: failures, filters, sorting, the search, and getting back to a place."""

import shlex
from collections import Counter

import pytest

import datagen
from tests.cards.made import write_jsonl
from tests.dataset.show.test_show import PROMPT, TRACE

DAMAGE = [
    lambda text: text[:-2],
    lambda text: text[:-4],
    lambda text: text.replace("PLAN ", "PLAN " + "U " * 12),
    lambda text: "\n".join(text.split("\n")[:3]),
    lambda text: "\n".join(text.split("\n")[:4]),
    lambda text: text.replace("sid=2 ", "sid=9 ", 1),
    lambda text: text.replace("sid=1 P=(", "sid=1 P=(1", 1),
    lambda text: text.replace("GOAL_REACHED", "Done!"),
    lambda text: "I give up.",
]


@pytest.fixture
def outputs(made, tmp_path):
    """220 rows with no verdicts, of which 9 are broken."""
    texts = [{"prompt": row["prompt"], "completion": row["completion"]} for row in made("sokoban").rows()]
    rows = [{"id": f"r{at}", **texts[at % len(texts)]} for at in range(220)]
    for row, damage in zip(rows[15::22], DAMAGE, strict=False):
        row["completion"] = damage(row["completion"])
    return write_jsonl(tmp_path / "outputs.jsonl", rows)


def listed(page):
    return page.texts(".row b")


def test_all_broken_rows_are_there_by_kind_with_counts_and_a_filter_for_all(visit, outputs):
    errors = datagen.validate(outputs).errors
    page = visit(outputs)
    assert page.texts(".size") == ["A sample of 100 of the 220 rows. Every row was replayed."]
    page.click(".chip", "all failed9")
    assert listed(page) == [f"r{error.row}" for error in errors]
    for code, count in Counter(error.code for error in errors).items():
        page.click(".chip", f"{code.replace('_', ' ')}{count}")
        assert listed(page) == [f"r{error.row}" for error in errors if error.code == code]
        assert page.texts("h2") == listed(page)[:1]
    page.click(".chip", "not failed91 of 211")
    assert (len(listed(page)), page.texts(".row .badge")) == (91, [])


def test_a_line_that_is_no_json_is_one_more_broken_row(visit, outputs):
    outputs.write_text(outputs.read_text()[:-50])
    page = visit(outputs)
    page.click(".chip", "bad row1")
    assert "outputs.jsonl, line 220 is not JSON" in page.texts("main")[0]
    assert page.texts(".chip")[1] == "all failed10"


def test_a_broken_conversation_says_what_is_wrong(visit):
    sound = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello"}]
    page = visit([*[{"messages": sound}] * 30, {"messages": sound[::-1]}], "rows?is.failure=*", limit=5)
    assert page.texts("h2") == ["row 30"]
    assert page.texts(".flaw") == ["the conversation does not open with a user message"]


def test_rows_sort_by_any_number_and_the_extremes_of_the_whole_dataset_are_there(visit, made):
    rows = list(made("sokoban").rows())
    page = visit(made("sokoban"), limit=8)
    columns = {name: [row[name] for row in rows] for name in ("expansions", "backtracks")}
    for name, values in {**columns, "plan length": [len(row["plan"]) for row in rows]}.items():
        page.choose("sort", f"{name} ({min(values)} to {max(values)})")
        shown = list(map(int, page.texts(".row .value")))
        assert (shown[0], shown[-1], shown) == (max(values), min(values), sorted(shown, reverse=True))
        assert page.texts("h2") == [rows[values.index(max(values))]["id"]]
    page.click(".order")
    assert list(map(int, page.texts(".row .value"))) == sorted(shown)


def test_filters_on_the_split_and_the_kind_combine(visit, made):
    page = visit(made("sokoban"))
    page.choose("split", "test (10)")
    assert listed(page) == [row["id"] for row in made("sokoban").rows(split="test")]
    questions = list(made("questions").rows())
    kind, hops = questions[-1]["kind"], questions[-1]["hops"]
    page = visit(made("questions"))
    page.choose("kind", kind)
    page.choose("hops", str(hops))
    assert listed(page) == [row["id"] for row in questions if (row["kind"], row["hops"]) == (kind, hops)]


def search(page, text):
    page.run("((box) => (box.focus(), box.select()))(document.querySelector('[type=search]'))")
    page.type(text)
    return listed(page)


def test_the_search_takes_a_rounds_id_two_words_a_word_of_the_answer_and_stray_spaces(visit, made):
    sample = list(made("samples").rows("rejected"))[-1]
    words = sample["question"].split()
    page = visit(made("samples"))
    assert search(page, sample["id"]) == [sample["question_id"]]
    assert page.texts(".tab[aria-pressed=true] .top b") == [f"Round {sample['round']}"]
    assert search(page, f" {sample['question_id']} ") == [sample["question_id"]]
    for text in (f"{words[-1]} {words[1]}", sample["answer"].split()[0].upper()):
        assert sample["question_id"] in search(page, text)
    assert len(listed(page)) < 6


def test_no_match_says_so_and_gives_a_command_that_opens_the_row(visit, cli, tmp_path):
    rows = [{"id": f"it's $({at})", "prompt": PROMPT, "completion": TRACE} for at in range(40)]
    page = visit(write_jsonl(tmp_path / "my rows.jsonl", rows), limit=3)
    missing = next(row["id"] for row in rows if row["id"] not in listed(page))
    assert (search(page, f" {missing}"), page.texts(".advice b")) == ([], ["No match."])
    [command] = page.texts(".advice code")
    assert cli(*shlex.split(command)[1:]).out.startswith(missing)
    page = visit(rows)
    assert (search(page, "nothing"), page.texts(".advice")) == ([], ["No match."])


@pytest.mark.parametrize(("name", "limit"), [("sokoban", 19), ("sokoban", 1), ("outputs", 7), ("samples", 5)])
def test_a_page_holds_as_many_rows_as_the_limit_says(visit, made, name, limit):
    assert len(set(listed(visit(made(name), limit=limit)))) == limit


def test_the_list_is_one_tab_stop_and_the_keyboard_alone_reaches_everything(visit, made):
    page, stops = visit(made("sokoban")), []
    while "implicit" not in stops:
        page.press("Tab")
        stops.append(page.run("document.activeElement.role ?? document.activeElement.textContent"))
        assert len(stops) < 25
    assert (stops.count("listbox"), stops.count("option")) == (1, 0)
    page.press(" ", "ArrowDown")
    assert (page.texts(".formats [aria-pressed=true]"), page.texts("h2")) == (["implicit"], listed(page)[1:2])
    page.press("f", "/")
    page.type(listed(page)[7])
    page.press("Enter")
    assert (page.texts(".formats [aria-pressed=true]"), len(listed(page))) == (["explicit"], 1)
    page.press("?")
    assert {"Space", "f", "/", "?"} < set(page.texts("dialog kbd"))
    page.press("Escape")
    assert page.texts("dialog") == []


def test_a_reload_keeps_the_format_the_filters_the_order_and_the_node(visit, made):
    page = visit(made("sokoban"))
    page.choose("split", "test")
    page.choose("sort", "expansions")
    page.press("/", *"soko", "Enter", "ArrowDown", "Home", "ArrowRight", "ArrowRight")
    page.click(".formats button", "implicit")
    page.wait_until("location.hash.includes('implicit')")
    state = [".row b", "h2", ".counter", ".lines .current", ".formats [aria-pressed=true]"]
    before = list(map(page.texts, state)), page.each("select, [type=search]", "item.value")
    page.reload()
    assert (list(map(page.texts, state)), page.each("select, [type=search]", "item.value")) == before
    assert (len(before[0][0]), before[0][2], before[1][0]) == (10, ["node 2 of " + page.texts(".value")[1]], "soko")


def test_back_returns_to_the_previous_row_at_its_node(visit, made):
    page = visit(made("sokoban"))
    ids = listed(page)
    page.click(".row", ids[4])
    page.press("Home", "ArrowRight")
    page.click(".row", ids[9])
    for id, counter in ((ids[4], "node 1 of"), (ids[0], "end")):
        page.run("history.back()")
        page.wait_until(f"document.querySelector('h2').textContent === '{id}'")
        assert page.texts(".counter")[0].startswith(counter)


@pytest.mark.parametrize(
    "place", ["nope/1", "explicit/999/999", "explicit/x?sort=constructor&is.__proto__=%E0&format=x"]
)
def test_an_address_that_fits_nothing_still_opens_the_page(visit, made, place):
    assert visit(made("sokoban"), place, limit=3).texts("h2, .about")
