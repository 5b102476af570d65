"""Rounds of research, questions and pass rates."""

import json
from collections import Counter

import pytest

import datagen
from datagen_formats.state import State
from tests.retrac.distill.scripts import STATE, make_wiki, number, researcher, write_questions
from tests.retrac.distill.server import ChatServer, call, say

MARKUP = "<img src=x onerror=alert(1)>"


def teacher(request):
    """Question 0 goes well, 1 is answered wrongly, 2 with no research, 3 with an unknown tool, and 4 is cut off."""
    question = None if request.wants_state else number(request)
    if question == 1 and request.turn == 2:
        return say(f"{MARKUP} <answer>Orm</answer>", reasoning="</script> It must be the town.")
    if question == 2 and request.turn == 1:
        return say("<answer>Vell</answer>")
    if question == 3 and request.turn == 1:
        return call("browse", {"url": "Vell"})
    return say("Let me think about", "length") if question == 4 else researcher(request)


@pytest.fixture(scope="module")
def wiki(tmp_path_factory):
    return make_wiki(tmp_path_factory.mktemp("wiki"))


@pytest.fixture(scope="module")
def taught(wiki, tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    given = {"corpus": wiki, "questions": write_questions(folder / "questions.jsonl", 5), "teacher": "m", "workers": 1}
    with ChatServer(teacher) as server:
        return datagen.make_samples(**given, base_url=server.url, min_turns=3, out=folder / "samples")


def test_a_models_wrong_answers_are_found_by_a_filter(visit, taught):
    page = visit(taught)
    page.click(".chip", "kept but wrong4")
    assert (page.texts(".row b"), page.texts(".tab .answer")) == (["q1"], ["wrong: Orm"] * 4)
    assert page.texts(".sign.wrong") == ["✗"] * 4
    assert (page.texts(".reasoning"), MARKUP in page.texts(".talk")[0]) == (["</script> It must be the town."], True)
    page.click(".turn:last-child summary")
    assert page.texts(".turn:last-child p") == [STATE]
    page.click(".chip", "all20")
    page.choose("correct", "false")
    assert sorted(page.texts(".row b")) == ["q1", "q4"]


@pytest.mark.parametrize(
    ("reason", "question", "why"),
    [
        ("too few turns", "q2", "2 turns, 3 needed"),
        ("invalid tool call", "q3", "a bad tool call (message 4: "),
        ("no final answer", "q4", "no answer, as a reply was cut off"),
    ],
)
def test_a_question_whose_rounds_were_all_dropped_shows_each_and_says_why(visit, taught, reason, question, why):
    page = visit(taught)
    page.click(".chip", f"{reason}4")
    assert (page.texts("nav [aria-pressed=true]"), page.texts("h2")) == (["samples20"], [question])
    assert page.texts(".tab .top b") == ["Round 1", "Round 2", "Round 3", "Round 4"]
    assert (page.texts(".tab .badge.bad"), page.texts(".tab .good")) == (["dropped"] * 4, [])
    assert [text[: len(why)] for text in page.texts(".why")] == [why] * 4


def test_the_default_filter_is_named_with_its_figure_even_if_it_kept_nothing(visit, taught, tmp_path):
    page = visit(datagen.filter_samples(taught, out=tmp_path / "strict"), "samples?search=q2")
    assert page.texts(".why") == ["2 turns, 15 needed"] * 4


def test_a_filter_opens_the_round_that_it_matched_and_rounds_have_their_questions_labels(visit, made):
    dataset = made("samples")
    kept, questions = list(dataset.rows()), list(dataset.rows("questions"))
    page = visit(dataset)
    assert page.texts(".tab.kept .badge.good") == ["kept" for row in kept if [row["question_id"]] == page.texts("h2")]
    page.choose("round", "3")
    assert page.texts(".tab[aria-pressed=true] .top b") == ["Round 3"]
    hops = questions[0]["hops"]
    page.choose("hops", str(hops))
    assert set(page.texts(".row b")) == {row["id"] for row in questions if row["hops"] == hops}
    page.click(".asked summary")
    assert page.run("((view) => view.scrollWidth <= view.clientWidth)(document.querySelector('main'))")
    assert len(page.texts(".remaining")) == next(row["clues"] for row in questions if [row["id"]] == page.texts("h2"))


def test_a_questions_four_rounds_show_what_changed_in_the_state(visit, made):
    dataset = made("samples")
    question = next(dataset.rows())["question_id"]
    rows = [row for config in ("samples", "rejected") for row in dataset.rows(config) if row["question_id"] == question]
    states = [State.parse(row["state"]).sections for row in sorted(rows, key=lambda row: row["round"])]
    page = visit(dataset)
    page.click(".tab", "Round 2")
    for change, before, after in (("added", *states[:2]), ("removed", *states[1::-1])):
        pairs = zip(before, after, strict=True)
        expected = [line for old, new in pairs for line in new.split("\n") if line not in ["", *old.split("\n")]]
        assert page.texts(f".change.{change}") == expected != []
    page.click(".state input")
    assert page.texts(".change.same") == []


def test_a_question_is_a_graph_and_each_clue_stands_beside_its_passage_and_its_count(visit, made):
    page = visit(made("questions"))
    for row in list(made("questions").rows())[:4]:
        nodes = json.loads(row["tree"])["nodes"]
        clues = [(node, clue) for node in nodes for clue in node.get("clues", ())]
        edges = {(node["title"], nodes[clue["child"]]["title"]) for node, clue in clues if "child" in clue}
        parent = "item.closest('ul').previousSibling.querySelector('.entity').textContent"
        assert set(map(tuple, page.each(".graph li > .link .entity", f"[{parent}, item.textContent]"))) == edges
        beside = page.each(
            ".clues tr:has(td)", "['.entity', 'blockquote'].map((at) => item.querySelector(at).textContent)"
        )
        assert sorted(beside) == sorted([node["title"], clue["evidence"]] for node, clue in clues)
        assert [" answer" in text for text in page.texts(".remaining b")] == [True] * len(clues)
        page.click(".graph .clue", "2")
        assert page.texts(".chosen .number") == ["2", "2"]
        page.press("ArrowDown")


def test_without_its_corpus_a_question_says_how_to_get_the_counts(visit, made):
    page = visit([next(made("questions").rows())])
    assert (page.texts(".remaining"), "--corpus" in page.texts(".clues .caption")[0]) == ([], True)
    assert visit([next(made("questions").rows())], corpus="fiction").texts(".remaining")


def test_pass_rates_show_each_runs_answer_and_the_questions_that_never_passed(visit, wiki, tmp_path):
    attempts = Counter()

    def student(request):
        attempts[question := number(request)] += not request.wants_state
        return say(
            STATE if request.wants_state else f"<answer>{'Vell' if attempts[question] <= question else 'Orm'}</answer>"
        )

    with ChatServer(student) as server:
        asked = write_questions(tmp_path / "asked.jsonl", 4)
        report = datagen.evaluate(asked, model="m", base_url=server.url, corpus=wiki, runs=3, rounds=0)
    page = visit(report.outputs)
    page.choose("sort", "pass rate (0 to 1)")
    assert page.texts(".row .badge") == ["3/3", "2/3", "1/3", "never passed"]
    page.choose("passed", "sometimes (2)")
    assert (page.texts("h2"), page.texts(".rate")) == (["q2"], ["2 of 3 runs right"])
    assert page.texts(".runs tr") == ["Vellright2 runs", "Ormwrong1 run"]
