import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen.retrac.questions.files import read_questions
from datagen_formats.cells import MAX_DEPTH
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
        ("a.csv", f"```csv\n{CSV}```\n"),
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
        ("a.jsonl", json.dumps(ROWS, indent=2), "one JSON list"),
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
    try:
        assert list(read_rows(path)) == rows
    except DatagenError as error:
        # Only a cell that could as well be several rows of a TSV file may be refused.
        assert separator == "\t" and "opens a quote" in str(error)
        assert any("\t" in text and len(text.splitlines()) > 1 for row in rows for text in row.values())


line_cell = st.text(st.sampled_from('ab" ,')).map(str.strip)


@given(st.lists(st.tuples(line_cell.map("{}?".format), line_cell), max_size=5))
def test_lines_of_a_plain_tsv_file_are_never_joined(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "plain.tsv"
    path.write_text("".join(f"{question}\t{answer}\n" for question, answer in [("question", "answer"), *rows]))
    try:
        assert len(list(read_rows(path))) == len(rows)
    except DatagenError as error:
        assert "quote" in str(error)


def test_an_inch_mark_that_would_join_three_questions_is_named(read):
    with pytest.raises(DatagenError, match="line 2 opens a quote that closes only on line 4"):
        read("a.tsv", 'question\tanswer\nWhich mark means inches?\t"\nWhich river?\tZambezi\nHow wide is an LP?\t12"\n')


@pytest.mark.parametrize("row", [('"Hey Jude" was written by whom?', "Paul McCartney"), ("Which mark?", '"')])
def test_quotes_in_a_plain_tsv_file_are_text(read, row):
    rows = read("a.tsv", "question\tanswer\n" + "\t".join(row) + "\nWhich river?\tZambezi\n")
    assert [tuple(row.values()) for row in rows] == [row, ("Which river?", "Zambezi")]


def test_a_quoted_tsv_cell_may_hold_indented_paragraphs(read):
    assert read("a.tsv", 'title\ttext\nA\t"One.\n\tA ""two""."\n') == [{"title": "A", "text": 'One.\n\tA "two".'}]


def test_a_row_that_holds_the_word_title_is_not_taken_for_the_header(read):
    assert [row["heading"] for row in read("a.csv", "heading,prose\nAda,A poet.\nTitle,A name.\n")] == ["Ada", "Title"]


@pytest.mark.parametrize("header", ["PROMPT,COMPLETION", "Prompt,Completion"])
def test_a_table_of_traces_is_validated_and_converted_whatever_the_case_of_its_header(cli, tmp_path, header):
    row = next(datagen.open_dataset(Path(__file__).parents[1] / "released/format-1/traces").rows())
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), [row["prompt"], row["completion"]]])
    report = datagen.validate("a.csv")
    assert (report.valid, report.errors) == (1, [])
    assert not any("columns were not checked" in note for note in report.notes)
    assert cli("convert", "a.csv", "--to", "messages", "--out", "b.jsonl").code == 0


def nested(depth):
    return '{"title": "A", "text": "B", "extra": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 600, 100_000])
@pytest.mark.parametrize(("name", "form"), [("a.jsonl", "{}\n"), ("a.json", "[{}]")])
def test_json_that_nests_too_deep_is_refused_in_one_line(read, name, form, depth):
    with pytest.raises(DatagenError, match=rf"{name}.*(nested more than|not JSON)"):
        read(name, form.format(nested(depth)))


@pytest.mark.parametrize("depth", [600, 5000])
@pytest.mark.parametrize("cell", ["arguments", "tools"])
@pytest.mark.parametrize(
    "command",
    [
        ("validate", "--workers", 1),
        ("filter", "--min-turns", 1, "--out", "kept"),
        ("convert", "--to", "messages", "--out", "b.jsonl"),
        ("convert", "--to", "sharegpt", "--out", "b.jsonl"),
    ],
)
def test_deep_json_inside_a_text_cell_gets_a_result_or_one_line(cli, tmp_path, command, cell, depth):
    texts = {"arguments": "{}", "tools": "{}", cell: '{"a":' * depth + "1" + "}" * depth}
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": texts["arguments"]}}
    messages = [
        {"role": "user", "content": "Who?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Ada."},
        {"role": "assistant", "content": "Ada"},
    ]
    row = {"messages": messages, "answer": "Ada"} | ({"tools": f"[{texts['tools']}]"} if cell == "tools" else {})
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    run = cli(command[0], "a.jsonl", *command[1:])
    assert run.code in (0, 1) and "Traceback" not in run.err


def test_a_question_with_a_deep_or_abbreviated_list_gets_a_result_or_one_line(tmp_path):
    deep = '["a",' + "[" * 600 + "]" * 600 + "]"
    (tmp_path / "a.jsonl").write_text(json.dumps({"question": "Who?", "answer": deep, "tree": '{"a":' * 5000}))
    assert [question.question for question in read_questions(tmp_path / "a.jsonl")] == ["Who?"]
    (tmp_path / "a.csv").write_text("question,answers\nWho?,['a' 'b' 'c' ... 'x' 'y' 'z']\n")
    with pytest.raises(DatagenError, match=r"row 1.*cut short"):
        list(read_questions(tmp_path / "a.csv"))


def test_answers_that_pandas_wrote_are_read_as_lists(tmp_path):
    (tmp_path / "a.csv").write_text("question,golden_answers\nWhich river?,['Zambezi' 'Zambezi River']\n")
    [question] = read_questions(tmp_path / "a.csv")
    assert (question.answer, question.aliases) == ("Zambezi", ("Zambezi River",))


@pytest.mark.parametrize("out", ["b.parquet", "b.arrow"])
def test_the_deepest_json_that_is_read_can_be_stored(cli, tmp_path, out):
    (tmp_path / "a.jsonl").write_text(nested(MAX_DEPTH))
    assert cli("convert", "a.jsonl", "--out", out).code == 0
    assert list(read_rows(tmp_path / out)) == [json.loads(nested(MAX_DEPTH))]
