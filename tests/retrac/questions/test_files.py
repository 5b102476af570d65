import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen

ROWS = [{"question": "Who wrote “Emma”, and when?", "answer": "Jane Austen"}, {"question": "How many?", "answer": "7"}]


def read(path, content):
    path.write_bytes(content.encode())
    return [(question.question, *question.answers) for question in datagen.read_questions(path)]


@pytest.mark.parametrize("method", ["csv", "ndjson", "json", "parquet"])
def test_every_kind_of_table_gives_the_same_questions(tmp_path, method):
    path = tmp_path / f"mine.{method}"
    getattr(pl.DataFrame(ROWS), f"write_{method}")(path)
    questions = list(datagen.read_questions(path))
    assert [{"question": question.question, "answer": question.answer} for question in questions] == ROWS
    assert questions[0].id != questions[1].id


def test_a_spreadsheet_with_a_title_other_case_and_gaps_is_read(tmp_path):
    content = "\ufeffMy quiz\r\n\r\n Question ;ANSWER;Notes\r\nWho?;Ada;x\r\n;;\r\nWhy?;;\r\n"
    assert read(tmp_path / "quiz.csv", content) == [("Who?", "Ada"), ("Why?",)]


@pytest.mark.parametrize(
    ("columns", "answers"),
    [
        ({}, ()),
        ({"answer": 0}, ("0",)),
        ({"answer": 1820.0}, ("1820",)),
        ({"answer": float("nan")}, ()),
        ({"answer": ["Ada", "Lovelace"], "aliases": ["Ada", "A. L."]}, ("Ada", "Lovelace", "A. L.")),
        ({"golden_answers": '["Ada", "Lovelace"]'}, ("Ada", "Lovelace")),
        ({"answers": "['Ada', 'Lovelace']"}, ("Ada", "Lovelace")),
        ({"answer": "[citation needed]"}, ("[citation needed]",)),
        ({"answer": {"value": "Ada", "aliases": ["Lovelace"]}}, ("Ada", "Lovelace")),
    ],
)
def test_answers_are_read_as_public_sets_write_them(tmp_path, columns, answers):
    assert read(tmp_path / "set.jsonl", json.dumps({"question": "Who?"} | columns)) == [("Who?", *answers)]


@given(ids=st.lists(st.sampled_from([None, 1, "1", "1~2", "1~3"]), max_size=8), text=st.text(min_size=1))
def test_every_row_is_kept_under_an_id_of_its_own(tmp_path_factory, ids, text):
    path = tmp_path_factory.getbasetemp() / "ids.jsonl"
    path.write_text("".join(json.dumps({"id": id, "question": f"Q{text}?"}) + "\n" for id in ids))
    assert len({question.id for question in datagen.read_questions(path)}) == len(ids)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"frage": "Wer?"}', "row 1 has no `question` column, only frage"),
        ('{"question": "Who?"}\n{"question": " ", "answer": "Ada"}', "row 2 has no text for its question"),
        ('{"question": "Who?", "answer": {"a": 1}}', "row 1 has an object where text is due"),
    ],
)
def test_a_bad_row_is_named(tmp_path, content, message):
    with pytest.raises(datagen.DatagenError, match=message):
        read(tmp_path / "bad.jsonl", content)


def test_our_own_questions_keep_their_trees_through_a_single_file(cli, plain):
    dataset = datagen.make_questions(plain, "made", count=5)
    assert cli("convert", "made", "--out", "made.jsonl").code == 0
    assert list(datagen.read_questions("made.jsonl")) == list(datagen.read_questions(dataset))


def test_a_folder_of_something_else_is_refused(plain):
    with pytest.raises(datagen.DatagenError, match="holds corpus, not questions"):
        list(datagen.read_questions(plain.dataset))
