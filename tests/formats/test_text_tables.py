import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datagen_formats.errors import DatagenError
from datagen_formats.tables import read_rows

ROWS = [{"question": "Who, in 1843?", "answer": "Ada"}, {"question": "Where; when?", "answer": None}]
CSV = 'question,answer\n"Who, in 1843?",Ada\nWhere; when?,\n'
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def rows(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_rows(tmp_path / name))

    return rows


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", CSV),
        ("a.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", CSV.replace("\n", "\r")),
        ("a.csv", f"Our questions, first draft\n\n{CSV}\n,\nquestion,answer\n"),
        ("a.csv", 'sep=;\nquestion;answer;\nWho, in 1843?;Ada;\n"Where; when?"\n'),
        ("a.csv", ', question , answer\n0, "Who, in 1843?", Ada\n1, Where; when?,\n'),
        ("a.tsv", "question\tanswer\nWho, in 1843?\tAda\nWhere; when?\t\n"),
        ("a.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n")),
        ("a.json", JSONL),
        ("a.json", "\ufeff" + json.dumps(ROWS, indent=2)),
        ("a.json", json.dumps({"version": 1, "data": ROWS})),
        ("a.json", json.dumps({"id": "v1", "title": "Our questions", "data": ROWS})),
        ("a.json", json.dumps(dict(enumerate(ROWS)))),
        ("a.json", json.dumps({name: [row[name] for row in ROWS] for name in ROWS[0]})),
        ("a.json", json.dumps({name: {n: row[name] for n, row in enumerate(ROWS)} for name in ROWS[0]})),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, name, text):
    assert read(name, text) == ROWS


def test_a_single_column_keeps_its_commas(read):
    assert read("a.csv", "Question\nWho, in 1843?\n") == [{"Question": "Who, in 1843?"}]


def test_a_title_is_skipped_above_unfamiliar_columns_too(read):
    assert read("a.csv", "Draft\nq;a\nWho?;Ada\n") == [{"q": "Who?", "a": "Ada"}]


@pytest.mark.parametrize("row", [{"question": "Who?"}, {"messages": [{"role": "user"}], "tools": [{"name": "a"}]}])
def test_a_json_object_that_is_one_row_stays_one_row(read, row):
    assert read("a.json", json.dumps(row)) == [row]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Draft\nquestion,answer\nWho, in 1843?,Ada\n", "line 3 has 3 cells for 2 columns"),
        ("a.csv", 'question,answer\n"a\nb",c\n"Who?,Ada\nWhere?,Bree\n', "line 4 has a stray quote"),
        ("a.csv", "question,question\n", "two columns named 'question'"),
        ("a.csv", "question\nOù?\n".encode("cp1252"), "not UTF-8"),
        ("a.csv", "question\nOù?\n".encode("utf-16"), "not UTF-8"),
        ("a.json", '[{"question": "Who?"},]', "not JSON"),
        ("a.json", '["Who?"]', "row 1 is not a JSON object"),
        ("a.json", json.dumps({"train": ROWS, "test": ROWS}), "several lists of rows"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_place(read, name, content, message):
    with pytest.raises(DatagenError, match=message):
        read(name, content)


cell = st.text(st.sampled_from('ab,;|\t"\n\r \u2028é')).map(str.strip).filter(bool)


@given(st.lists(st.fixed_dictionaries({"title": cell, "text": cell})), st.sampled_from(",;|\t"))
def test_whatever_the_csv_module_writes_reads_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["title", "text"], delimiter=separator)
        writer.writeheader()
        writer.writerows(rows)
    assert list(read_rows(path)) == rows
