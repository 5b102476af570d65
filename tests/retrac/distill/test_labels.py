"""Gold answers and labels, through the commands."""

import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

import datagen
from datagen.retrac.distill.judge import regraded
from datagen.retrac.distill.question_set import load_questions
from datagen.retrac.grading.gold import own_aliases
from datagen_formats.manifest import Recipe
from datagen_formats.messages import Message
from datagen_formats.questions import Question
from datagen_formats.samples import Sample
from tests.retrac.distill.scripts import rows, write_rows

HERE = Path(__file__).parent


def trajectory(reply, **columns):
    return {"messages": [{"role": "user", "content": "What?"}, {"role": "assistant", "content": reply}], **columns}


def test_every_kind_of_answer_gets_its_expected_label(cli):
    cli("filter", HERE / "answers.jsonl", "--min-turns", 1, "--out", "out")
    got = {row["id"]: "right" if row["correct"] else "wrong" for row in rows()}
    got |= {row["id"]: row["reason"] for row in rows(config="rejected")}
    cases = map(json.loads, (HERE / "answers.jsonl").read_text(encoding="utf-8").splitlines())
    assert got == {case["id"]: case["expected"] for case in cases}


@pytest.mark.parametrize(
    "columns",
    [
        {"answer": 1302.0},
        {"answer": ["MCCCII", 1302]},
        {"answer": "['MCCCII' '1302']"},
        {"answer": None, "Golden Answers": ["1302"]},
        {"answer": "[]", "ground_truth": "1,302"},
        {"answers": "{'answer_start': array([4], dtype=int32), 'text': array(['1302'], dtype=object)}"},
        {"reward_model": {"style": "rule", "ground_truth": {"target": ["1302"]}}},
    ],
)
def test_trajectories_and_questions_share_one_reader_of_gold_answers(cli, tmp_path, columns):
    path = write_rows(tmp_path / "t.jsonl", [trajectory("1302", question="What?", **columns)])
    cli("filter", path, "--min-turns", 1, "--out", "out")
    (stored,), (question,) = rows(config="questions"), datagen.read_questions(path)
    assert rows()[0]["correct"] and (stored["answer"], *stored["aliases"]) == question.answers


def test_a_models_own_final_answer_is_never_its_gold_answer(cli, tmp_path):
    path = write_rows(tmp_path / "t.jsonl", [trajectory("Orm", final_answer="Orm", reference="Vell")])
    assert "other columns (reference)" in cli("filter", path, "--min-turns", 1, "--out", "out").err
    cli("filter", path, "--min-turns", 1, "--answer-column", "Reference", "--out", "graded")
    assert (rows()[0]["correct"], rows("graded")[0]["correct"]) == (None, False)


def test_an_empty_answer_column_gives_way_to_the_filled_one():
    (question,) = datagen.read_questions(HERE / "questions-null-answer.jsonl")
    assert question.answers == ("Zambezi",)


@pytest.fixture
def unusual(tmp_path):
    return write_rows(tmp_path / "mine.jsonl", [{"question": "Which? (#1)", "true_answer": "Vell", "level": 2}])


def test_the_other_columns_are_named_before_the_teacher_is_paid(distill, server, unusual):
    server.models = {"other": 65536}
    run = distill("--questions", unusual)
    assert "1 of the 1 rows" in run.err and "(true_answer, level), name that with --answer-column" in run.err
    assert "one of question, true_answer, level" in distill("--questions", unusual, "--answer-column", "gold").err
    assert not server.requests


def test_answer_column_serves_distill_and_eval(distill, cli, server, unusual, tiny_wiki):
    assert "no gold answer" not in distill("--questions", unusual, "--answer-column", "true_answer").err
    assert rows()[0]["correct"] is True
    served = ("--corpus", tiny_wiki, "--model", "m", "--base-url", server.url, "--rounds", 1, "--runs", 0)
    report = cli("eval", unusual, "--answer-column", "true_answer", *served, "--json").json
    assert report["scores"]["RT@1"]["accuracy"] == 1


def test_answer_column_is_refused_where_there_is_no_table(distill, cli):
    distill()
    assert cli("filter", "out", "--answer-column", "x").code == cli("distill", "--answer-column", "x").code == 2


def test_no_alias_names_another_article(tmp_path):
    articles = [
        {"title": "Turkey (bird)", "text": "A bird.", "redirects": ["Meleagris", "TURKEY", "The Turkey"]},
        {"title": "Turkey", "text": "A country."},
        {"title": "Venus (planet)", "text": "A planet."},
        {"title": "Who (band)", "text": "A band."},
        {"title": "The Who", "text": "Another band."},
    ]
    corpus = datagen.open_corpus(datagen.make_corpus(write_rows(tmp_path / "a.jsonl", articles), out=tmp_path / "c"))
    names = ["Turkey", *articles[0]["redirects"]]
    assert own_aliases("Turkey (bird)", names, corpus.titles.find) == ["Meleagris"]
    assert own_aliases("Venus (planet)", ["Venus"], corpus.titles.find) == ["Venus"]
    assert own_aliases("Who (band)", ["Who"], corpus.titles.find) == []


@pytest.mark.parametrize(
    ("reply", "stored", "settings", "correct"),
    [
        ("5.0", False, {"teacher": "m"}, True),
        (".5", True, {"teacher": "m"}, False),
        (".5", True, {"teacher": "m", "judge": "j"}, False),
        ("half of ten", True, {"teacher": "m", "judge": "j"}, True),
        ("half of ten", True, {"state": "full"}, True),
        ("half of ten", None, {"teacher": "m", "judge": "j"}, None),
        ("I don't know", True, {"teacher": "m", "judge": "j"}, False),
    ],
)
def test_grading_again_mends_the_graders_labels_and_keeps_a_judges(reply, stored, settings, correct):
    messages = (Message("user", "?"), Message("assistant", f"<answer>{reply}</answer>"))
    fixed = {"id": "1", "question_id": "q", "round": 1, "tools": None, "turns": 1, "question": "?", "calls": 0}
    sample = Sample(**fixed, messages=messages, ending="answered", final_answer=reply, correct=stored)
    recipe = Recipe(kind="samples", command=(), settings=settings)
    ((_, again),) = regraded([(Question(id="q", question="?", answer="5"), sample)], recipe, None)
    assert again.correct is correct


def test_a_folder_of_the_first_release_is_graded_again_with_no_teacher(cli):
    # A copy, because opening an old corpus rebuilds its index.
    released = shutil.copytree(HERE.parent.parent / "released/format-1", Path("released"))
    run = cli("filter", released / "samples", "--corpus", released / "corpus", "--min-turns", 3, "--out", "out")
    assert run.code == 0
    assert [row["messages"] for row in rows()] == [row["messages"] for row in rows(released / "samples")]
    assert [row["correct"] for row in rows()] == [row["correct"] for row in rows(released / "samples")]


def test_an_older_questions_alias_for_another_article_is_dropped_when_it_is_loaded(tmp_path):
    question = next(datagen.read_questions(HERE.parent.parent / "released/format-1/questions"))
    stale = replace(question, answer="Turkey (bird)", aliases=("Turkey", "Meleagris"))
    path = write_rows(tmp_path / "q.jsonl", [stale.to_row(), replace(stale, tree=None).to_row()])
    articles = [{"title": title, "text": "It is."} for title in ("Turkey", "Turkey (bird)")]
    corpus = datagen.open_corpus(datagen.make_corpus(write_rows(tmp_path / "a.jsonl", articles), out=tmp_path / "c"))
    made, brought = (each.unpack() for each in load_questions(path, None, articles=corpus).chosen)
    assert (made.aliases, brought.aliases) == (("Meleagris",), ("Turkey", "Meleagris"))
