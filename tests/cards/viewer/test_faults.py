"""A faulty trace opens at its fault, which is marked on its line and its words, and it is never called solved."""

import pytest

import datagen
from tests.dataset.show.test_show import PROMPT, TRACE
from tests.retrac.distill.server import ChatServer, say


def player(page):
    return tuple(page.run(f"document.querySelector('.player').getAttribute('{axis}') - 0.5") for axis in ("cy", "cx"))


@pytest.mark.parametrize(
    ("old", "new", "line", "marked"),
    [
        ("P=(1,0)", "P=(1,3)", 3, ["P=(1,3) B={(0,1)}"]),
        ("EXPAND ACT D", "oops", 3, []),
        ("EXPAND P=(0,0)", "EXPAND P=(1,1)", 1, ["P=(1,1) B={(0,1)}"]),
        ("EXPAND P", "EXPAND sid=4 P", 1, []),
        ("PLAN R R", "PLAN R", 6, ["R"]),
        ("PLAN R R", "<answer>R  D R</answer>", 6, ["D"]),
    ],
)
def test_an_invalid_trace_opens_where_it_goes_wrong(visit, old, new, line, marked):
    completion = TRACE.replace(old, new)
    page = visit([{"prompt": PROMPT, "completion": completion}])
    assert page.texts(".lines .current.faulty") == [completion.split("\n")[line - 1]]
    assert page.texts(".flaw")[0].startswith(f"Line {line}: {datagen.verify(PROMPT, completion).fault.message}")
    assert (page.texts(".lines mark"), page.texts(".badge.good")) == (marked, [])


def test_a_wrong_plan_is_marked_at_its_action_and_the_board_shows_where_that_is(visit):
    page = visit([{"prompt": PROMPT, "completion": TRACE.replace("PLAN R R", "PLAN D R D R")}])
    assert page.each(".lines mark", "[item.previousSibling.textContent, item.textContent]") == [["PLAN D R ", "D"]]
    assert (player(page), page.texts(".said")) == ((1, 1), ["The plan gets here, where its action 3, D, is not legal."])


@pytest.mark.parametrize("length", [TRACE.index("\nEXPAND ACT D"), TRACE.index("\nPLAN"), 0])
def test_a_trace_that_is_cut_off_is_marked_where_it_ends(visit, length):
    page = visit([{"prompt": PROMPT, "completion": TRACE[:length]}])
    assert page.texts(".lines .current.faulty") == ["The text ends here."]


@pytest.mark.parametrize(
    ("stored", "faulty"),
    [
        ({"error": "over_budget", "error_line": 4}, TRACE.split("\n")[3:4]),
        ({"error": "over_budget", "error_line": "4.0"}, TRACE.split("\n")[3:4]),
        ({"error": "over_budget"}, []),
        ({"error": "timed out"}, []),
        ({"solved": False}, []),
    ],
)
def test_a_row_that_records_a_failure_is_not_called_solved(visit, stored, faulty):
    page = visit([{"prompt": PROMPT, "completion": TRACE, **stored}])
    assert (page.texts(".badge.good"), page.texts(".lines .faulty"), len(page.texts(".flaw"))) == ([], faulty, 1)
    assert page.texts(".chip")[1] == "all failed1"


def test_the_page_of_an_evaluation_shows_each_fault_that_its_report_counts(visit, made):
    answers = {row["prompt"]: row["completion"] for row in made("sokoban").rows(split="test")}
    short = sorted(answers, key=lambda prompt: len(answers[prompt]))
    budget = answers[short[5]].count(" -> ")
    answers[short[0]] = answers[short[0]][:-2]
    answers[short[1]] = answers[short[1]].partition("GOAL_REACHED")[0]
    with ChatServer(lambda request: say(answers[request.text[request.text.rindex("Domain: ") :]])) as server:
        report = datagen.evaluate(
            made("sokoban"), model="m", base_url=server.url, max_expansions=budget, runs=2, temperature=1
        )
    assert set(report.faults) == {"over_budget", "plan_misses_goal", "missing_goal"}
    page = visit(report.outputs)
    for code, count in report.faults.items():
        page.click(".chip", f"{code.replace('_', ' ')}{count}")
        assert (len(page.texts(".row")), len(page.texts(".lines .faulty")), page.texts(".badge.good")) == (
            count,
            1,
            [],
        )
    page.click(".chip", "over budget")
    assert page.texts(".node.faulty text:first-of-type") == [str(budget + 1)]
    assert [note.rpartition(", ")[2] for note in page.texts(".note")[:2]] == ["run 0", "run 1"]
    page.click(".chip", "not failed")
    assert (len(page.texts(".row")), page.texts(".badge.good")) == (round(report.solve_rate * 20), ["solved"])


def test_the_page_of_a_hub_id_names_that_id_in_its_command(visit, hub, made):
    datagen.push(made("outputs"), "owner/outputs")
    rows = list(made("outputs").rows())
    page = visit("owner/outputs", "outputs?is.failure=over_budget", limit=5)
    assert page.texts(".lines .faulty")[0].startswith("EXPAND")
    page.press("/")
    page.type("elsewhere")
    assert page.texts(".advice code") == ["datagen show owner/outputs --id elsewhere"]
    assert page.texts(".chip")[1].endswith(f" of {sum(row['error'] is not None for row in rows)}")
