"""Which rows a page holds, and what it says of the others, checked against plain counting."""

import csv
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import datagen
from datagen.dataset.show import remaining
from datagen_cards.fields import Fields
from datagen_cards.survey import Survey
from datagen_formats.chunking import chunks
from datagen_formats.questions import Question
from tests.cards.made import write_jsonl
from tests.dataset.show.test_show import PROMPT, TRACE
from tests.retrac.questions.worlds import fitting, plain_articles


def first_tab(source, folder, **options):
    datagen.show(source, html=folder / "page.html", **options)
    data = re.search('type="application/json">(.*)</script>', (folder / "page.html").read_text())[1]
    return json.loads(data)["page"]["tabs"][0]


def rows_of(tab):
    return [row for entry in tab["entries"] for row in entry["rows"]]


ERRORS = st.sampled_from([None] * 6 + ["a", "b", "c"])
ROWS = st.lists(
    st.fixed_dictionaries({"error": ERRORS, "score": st.none() | st.integers(-9, 9)}), min_size=1, max_size=60
)


@settings(max_examples=40)
@given(ROWS, st.integers(1, 30), st.integers(1, 25))
def test_a_survey_agrees_with_plain_counting_however_the_rows_are_cut(rows, limit, stretch):
    survey = Survey(limit)
    for some in chunks(rows, stretch):
        (fields := Fields.of_dicts(some)).judge(None, are_rounds=False)
        survey.add(fields)
    failed, scores = Counter(row["error"] for row in rows if row["error"]), {row["score"] for row in rows} - {None}
    assert survey.failures == failed
    assert survey.ranges == ({"score": (min(scores), max(scores))} if len(scores) > 1 else {})
    chosen = [rows[at] for at in dict.fromkeys(survey.ranking(range(len(rows))))][:limit]
    if limit >= len(failed) + 2:
        assert {row["error"] for row in chosen} >= set(failed)
        assert {row["score"] for row in chosen} >= set(survey.ranges.get("score", ()))
    if limit >= failed.total() + 2:
        assert Counter(row["error"] for row in chosen if row["error"]) == failed


def write_table(path, rows):
    if path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            (writer := csv.DictWriter(file, list(rows[0]))).writeheader()
            writer.writerows(rows)
    elif path.suffix == ".parquet":
        parquet.write_table(pa.Table.from_pylist(rows), path, row_group_size=70)
    else:
        write_jsonl(path, rows)
    return path


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv", "rows.parquet"])
def test_every_kind_of_file_gives_the_same_failures_filters_and_extremes(tmp_path, name):
    rows = [{"id": f"r{at}", "prompt": PROMPT, "completion": TRACE, "greedy": True, "reward": 0.5} for at in range(600)]
    rows[313] |= {"completion": TRACE[:-2], "reward": float("nan")}
    rows[414]["reward"], rows[515]["reward"], rows[599]["greedy"] = -1.0, 2.5, False
    tab = first_tab(write_table(tmp_path / name, rows), tmp_path, limit=6)
    assert tab["filters"] == {"failure": {"plan_misses_goal": 1, "": 599}, "greedy": {"true": 599, "false": 1}}
    assert tab["ranges"]["reward"] == [-1, 2.5]
    assert {row["id"] for row in rows_of(tab)} > {"r313", "r414", "r515", "r599"}


def test_when_the_failed_rows_do_not_fit_sound_rows_keep_their_share(tmp_path):
    rows = [{"error": f"timed out after {at} s" if at % 2 else ""} for at in range(1000)]
    tab = first_tab(write_jsonl(tmp_path / "rows.jsonl", rows), tmp_path)
    failures = tab["filters"]["failure"]
    assert (failures[""], sum(failures.values()), len(failures) < 50) == (500, 1000, True)
    kinds = Counter(row["labels"].get("failure", "") for row in rows_of(tab))
    assert (set(kinds), kinds[""] > 10) == (set(failures), True)


def test_the_summary_of_a_table_names_its_failed_and_its_extreme_rows(cli):
    rows = [
        {"prompt": PROMPT, "completion": TRACE[:-2] if at in (7, 150) else TRACE, "s": at % 99} for at in range(200)
    ]
    out = cli("show", write_jsonl(Path("rows.jsonl"), rows)).out
    assert re.search(r"plan_misses_goal +2 +1.0% +7, 150", out)
    assert re.search(r"s +0 +0 +98 +98", out)


def test_a_file_with_no_readable_line_is_one_error(cli):
    Path("rows.jsonl").write_text(json.dumps([{"id": 1}], indent=1))
    run = cli("show", "rows.jsonl", "--html", "page.html")
    assert (run.code, "give it the ending .json" in run.err) == (1, True)


def test_among_exported_rounds_a_row_that_names_no_question_is_not_lost(made, tmp_path):
    path = write_jsonl(tmp_path / "rows.jsonl", list(made("samples").rows()))
    path.write_text(path.read_text()[:-10])
    rows = rows_of(first_tab(path, tmp_path))
    assert (len(rows), rows[-1]["labels"]["failure"]) == (made("samples").counts.kept, "bad_row")


def test_the_page_names_no_home_folder(made, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(made("blocks").path.parent))
    datagen.show(made("blocks"), html=tmp_path / "page.html", split="test")
    page = (tmp_path / "page.html").read_text()
    assert ("datagen show '~/blocks' --split test" in page, str(Path.home()) in page) == (True, False)


def counts_of(questions, folder):
    """What remains without each clue, by its question's place, its node and its own place."""
    views = enumerate(entry["view"] for entry in first_tab(questions, folder)["entries"])
    nodes = ((at, index, node) for at, view in views for index, node in enumerate(view["entities"]))
    return {(at, index, nth): clue["remaining"] for at, index, node in nodes for nth, clue in enumerate(node["clues"])}


def test_what_remains_without_a_clue_is_what_trying_every_article_finds(tmp_path, monkeypatch):
    articles = {article.title: article for article in plain_articles(facts=False)}
    corpus = datagen.make_corpus(articles.values(), tmp_path / "plain")
    questions = datagen.make_questions(corpus=corpus, count=6, workers=1, out=tmp_path / "questions")
    trees = [Question.from_row(row).tree for row in questions.rows()]
    for most in (remaining.MOST_COUNTED, 3):
        monkeypatch.setattr(remaining, "MOST_COUNTED", most)
        counts = counts_of(questions, tmp_path)
        assert any(index for _, index, _ in counts)
        for (at, index, place), found in counts.items():
            expected = [min(most, len(fitting(trees[at], node, articles, (index, place)))) for node in (index, 0)]
            assert [found["candidates"], found["answers"]] == expected


def test_an_exact_count_of_answers_does_not_depend_on_where_counting_stops(made, tmp_path, monkeypatch):
    monkeypatch.setattr(remaining, "MOST_COUNTED", 10**6)
    whole = counts_of(made("questions"), tmp_path)
    monkeypatch.setattr(remaining, "MOST_COUNTED", 5)
    exact = {clue: found for clue, found in counts_of(made("questions"), tmp_path).items() if not found["more_answers"]}
    assert any(found["more_candidates"] for found in exact.values())
    assert all(found["answers"] == whole[clue]["answers"] >= 1 for clue, found in exact.items())


def test_a_corpus_that_is_not_beside_the_questions_is_given_by_its_flag(cli, made):
    datagen.make_questions(corpus=shutil.copytree(made("corpus").path, "far/wiki"), count=1, workers=1, out="questions")
    assert "without it" not in cli("show", "questions", "--row", 0).out
    assert "without it" in cli("show", "questions", "--row", 0, "--corpus", "far/wiki").out
    assert "another corpus" in cli("show", "questions", "--row", 0, "--corpus", "fiction").err
    assert "holds no questions" in cli("show", made("blocks").path, "--row", 0, "--corpus", "far/wiki").err


def test_an_id_that_several_rows_have_names_the_others(cli):
    write_jsonl(Path("rows.jsonl"), [{"id": id, "run": at} for at, id in enumerate("abab")])
    run = cli("show", "rows.jsonl", "--id", " b")
    assert ("run 1" in run.out, "Give --row for another: 3" in run.err) == (True, True)


def test_columns_of_familiar_names_may_have_any_type(tmp_path):
    table = {
        "correct": [1, 0, 1],
        "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        "reason": ["It is right, I think.", None, "So is this."],
        "error": pa.nulls(3),
        "model": [b"\xff", b"a", None],
        "text": [1, 2, 3],
        "plan": [{"a": 1}] * 3,
        "score": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "loss": pa.array([0.5, float("inf"), 1.5], pa.float32()),
    }
    parquet.write_table(pa.table(table), tmp_path / "rows.parquet")
    tab = first_tab(tmp_path / "rows.parquet", tmp_path)
    assert (tab["filters"]["failure"], tab["filters"]["kind"]) == ({"not_correct": 1, "": 2}, {"a": 2, "b": 1})
    assert (tab["ranges"]["loss"], [entry["view"]["group"] for entry in tab["entries"]]) == ([0.5, 1.5], [""] * 3)
    assert [row["labels"].get("failure") for row in rows_of(tab)] == [None, "not_correct", None]
