import json

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen import Article, Fact
from datagen.retrac.corpus.sources.mentions import add_links, write_names
from tests.dataset.push.fixture import hub  # noqa: F401

ROWS = [
    {"title": "Ada", "text": "Ada lives in Bree.", "links": ["Bree", "Elsewhere"], "categories": ["People", "Poets"]},
    {"title": "Bree", "text": 'A town; a "small" one.\n\nIt has an inn.', "links": [], "categories": []},
]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def build(cli, tmp_path):
    def run(name, text, *options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return cli("corpus", name, "--overwrite", *options)

    return run


def made():
    return datagen.open_corpus("data/corpus")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(ROWS)),
        ("a.jsonl", jsonl({name.upper(): value for name, value in row.items()} for row in ROWS)),
        ("a.csv", 'Name,Content,Links,Category\nAda,Ada lives in Bree.,Bree|Elsewhere,People; Poets\nBree,"{}",,'),
        (
            "a.csv",
            "title,text,links,categories\nAda,Ada lives in Bree.,\"['Bree', 'Elsewhere']\",People|Poets\nBree,\"{}\"",
        ),
    ],
)
def test_every_form_of_a_table_gives_the_same_corpus(cli, build, name, text):
    pl.DataFrame(ROWS).write_parquet("a.parquet")
    assert cli("corpus", "a.parquet", "--out", "reference").code == 0
    build(name, text.replace("{}", ROWS[1]["text"].replace('"', '""')))
    assert made().sha256 == datagen.open_corpus("reference").sha256
    assert made().page("Ada").links == ("Bree",)


def test_a_corpus_loads_in_datasets_and_is_itself_a_source(harbours, load_dataset, tmp_path):
    assert load_dataset(harbours.dataset.path)["train"][0]["facts"][0]["value"] == "Port Selwyn"
    again = datagen.open_corpus(datagen.make_corpus(harbours.dataset.path, tmp_path / "again"))
    assert (again.sha256, again.credits) == (harbours.sha256, harbours.credits)


def test_rows_that_are_no_articles_are_counted_by_reason(build):
    rows = [{"title": "C"}, *ROWS, ROWS[0], {"title": " ", "text": "x"}, {"title": "D" * 300, "text": "x"}]
    build("a.jsonl", jsonl(rows))
    assert made().dataset.counts.dropped == {"duplicate_title": 1, "no_text": 1, "no_title": 1, "title_too_long": 1}


def test_odd_cells_survive(build):
    row = {
        "title": 1984,
        "text": "a\u2028b\x85c \ud83d",
        "facts": {"by": ["Eric", "George"], "year": 1949},
        "revision": 7,
    }
    build("a.jsonl", jsonl([row, {"title": "A | B\nC\u0327", "text": "x"}]))
    novel, other = made().articles()
    assert (novel.title, novel.text, novel.revision, other.title) == ("1984", "a\u2028b\x85c ?", 7, "A / B Ç")
    assert novel.facts == (Fact("by", "Eric"), Fact("by", "George"), Fact("year", "1949"))


def write_as(library, table, path):
    if library == "pandas":
        table.to_pandas().to_csv(path, sep="\t" if path.endswith(".tsv") else ",")
    else:
        import datasets

        datasets.Dataset(table).to_csv(path)


@pytest.mark.parametrize(("library", "name"), [("pandas", "a.csv"), ("pandas", "a.tsv"), ("datasets", "a.csv")])
def test_lists_and_facts_that_pandas_or_datasets_wrote_are_read_whole(cli, harbours, library, name):
    write_as(library, pa.Table.from_batches(harbours.dataset.batches()), name)
    assert datagen.open_corpus(datagen.make_corpus(name)).sha256 == harbours.sha256


@pytest.mark.parametrize("library", ["pandas", "datasets"])
def test_real_articles_keep_every_link_through_a_csv_file(cli, real_data, library):
    table = pl.scan_parquet(real_data / "wikispeedia/articles.parquet").head(300).collect().to_arrow()
    write_as(library, table, "a.csv")
    rows = datagen.make_corpus("a.csv").rows(columns=["links", "categories"])
    for row, given_row in zip(rows, table.to_pylist(), strict=True):
        assert row == {name: [" ".join(item.split()) for item in given_row[name]] for name in row}


def test_a_list_that_pandas_cut_short_is_refused_with_its_row(cli):
    write_as("pandas", pa.Table.from_pylist([ROWS[1], ROWS[0] | {"links": ["Bree"] * 1001}]), "a.csv")
    run = cli("corpus", "a.csv")
    assert run.code == 1 and "a.csv, row 2" in run.err and "cut short" in run.err


def test_nan_is_a_missing_value_in_every_column(build):
    nan = float("nan")
    others = dict.fromkeys(["url", "links", "categories", "redirects", "facts", "revision"], nan)
    rows = [{"title": "Bree", "text": nan}, {"title": nan, "text": "orphan"}, {"title": "Ash", "text": "A.", **others}]
    build("a.jsonl", jsonl([*rows, {"title": 1984.0, "text": "B.", "categories": [nan], "facts": {"born": nan}}]))
    assert made().dataset.counts.dropped == {"no_text": 1, "no_title": 1}
    assert list(made().articles()) == [
        Article(title=title, text=text, url=f"https://wiki.example/wiki/{title}")
        for title, text in [("Ash", "A."), ("1984", "B.")]
    ]


def test_colour_codes_and_padding_are_no_part_of_a_title(corpus_of):
    corpus = corpus_of(
        Article(title="\x1b[32mBree\x1b[0m\0", text="x"), Article(title="Ada", text="y", links=("Bree",))
    )
    assert corpus.page("Ada").links == ("Bree",)


def test_a_link_does_not_go_to_a_title_in_other_capitals(corpus_of):
    texts = {"ACID": (), "Base pair": (), "Lab": ("Acid", "base_pair")}
    corpus = corpus_of(*(Article(title=title, text="x", links=links) for title, links in texts.items()))
    assert corpus.page("Lab").links == ("Base pair",)


def test_a_missing_column_is_named_with_the_flag_that_fixes_it(build):
    table = "heading,prose\nAda,A poet.\n"
    run = build("a.csv", table)
    assert run.code == 1 and "no column 'title', only heading, prose" in run.err and "--title-column" in run.err
    assert build("a.csv", table, "--title-column", "heading", "--text-column", "Prose").code == 0


@pytest.mark.parametrize("cells", [{"text": ["a"]}, {"links": [{"to": "B"}]}, {"links": "[unclosed"}, {"facts": "b"}])
def test_a_cell_of_the_wrong_kind_is_an_error_that_names_its_row(build, cells):
    run = build("a.jsonl", jsonl([ROWS[0], ROWS[1] | cells]))
    assert run.code == 1 and "a.jsonl, row 2" in run.err


def test_a_corpus_with_no_links_at_all_is_made_with_a_warning(build):
    run = build("a.csv", "title,text\n1,One.\n")
    assert run.code == 0 and "gives no questions" in run.err and made().count("one") == 1


def test_an_empty_table_keeps_nothing_and_says_so(build):
    assert build("a.jsonl", "").code == 1
    with pytest.raises(datagen.DatagenError, match="no articles"):
        made()


@pytest.mark.parametrize("option", [("--title", "Ada"), ("--config", "en"), ("--count", 0)])
def test_an_option_that_cannot_apply_is_a_wrong_call(build, option):
    run = build("a.jsonl", jsonl(ROWS), *option)
    assert run.code == 2 and option[0] in run.err


def test_a_tables_licence_is_unknown_unless_it_is_given_or_found(build, tmp_path):
    (tmp_path / "LICENSE").write_text("Apache License, Version 2.0")
    assert "--license" in build("a.jsonl", jsonl(ROWS)).err and made().license == "unknown"
    build("a.jsonl", jsonl(ROWS), "--license", "CC-BY-4.0", "--credit", "By the town archive.")
    assert (made().license, made().credits) == ("cc-by-4.0", ("By the town archive.",))
    (tmp_path / "LICENSE").write_text("   GNU Free Documentation License\n")
    build("a.jsonl", jsonl(ROWS))
    assert made().license == "gfdl"
    build("a.jsonl", jsonl([ROWS[0] | {"url": "https://fr.wikipedia.org/wiki/Ada"}]))
    assert made().license == "cc-by-sa-4.0" and "fr.wikipedia.org" in made().credits[0]


NAMES = ["New York", "New York City", "York", "Mercury (planet)", "Mercury (god)", "Venus (planet)", "However"]
NAMES += ["Political philosophy", "Honey", "1900", "北京", "St. Ives", "부산", "산"]


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("From New York City to York.", [("New York City", "New York City"), ("York", "York")]),
        ("York is old, as is St. Ives.", [("York", "York"), ("St. Ives", "St. Ives")]),
        ("They saw Venus and Mercury.", [("Venus (planet)", "Venus")]),
        ("It is a political philosophy.", [("Political philosophy", "political philosophy")]),
        ("However, honey was dear in 1900, however sweet.", []),
        ("The Yorkshire man met Alvin York at York Minster, said Source.", []),
        ("다리는 부산에 있다.", [("부산", "부산")]),
        ("농부산업은 산업이다.", []),
        ("他住在北京市。", [("北京", "北京")]),
    ],
)
def test_a_table_without_links_gets_them_from_the_names_in_its_text(build, text, links):
    build("a.jsonl", jsonl([{"title": "Source", "text": text}, *({"title": name, "text": "X."} for name in NAMES)]))
    assert made().page("Source").anchored_links() == links


run_of_words = st.lists(st.sampled_from(["Ab", "Cd", "Éf"]), min_size=2, max_size=4).map(" ".join)


@given(st.lists(run_of_words, min_size=1, unique=True), st.lists(run_of_words, max_size=6).map(" ".join))
def test_mentions_are_the_leftmost_longest_titles(tmp_path_factory, titles, text):
    expected, rest = [], text.split()
    while rest:
        fitting = [title for title in titles if rest[: len(title.split())] == title.split()]
        longest = max(fitting, key=len, default="-")
        expected, rest = expected + [longest] * bool(fitting), rest[len(longest.split()) :]
    folder = tmp_path_factory.getbasetemp() / "names"
    write_names([[Article(title=title, text="")] for title in titles], folder)
    assert add_links(folder, [Article(title="Source", text=text)])[0].links == tuple(dict.fromkeys(expected))


CARD = """---
license: [cc-by-sa-3.0, gfdl]
configs:
- {config_name: 2023.en, data_files: [{split: train, path: 2023.en/*}]}
- {config_name: 2023.fr, data_files: [{split: train, path: 2023.fr/*}]}
---
"""


@pytest.fixture
def encyclopedia(hub):  # noqa: F811
    texts = [jsonl([{"id": "1", "title": row["title"], "text": row["text"]}]) for row in ROWS]
    files = {"2023.en/train-0.jsonl": texts[0], "2023.en/train-1.jsonl": texts[1], "2023.fr/train-0.jsonl": texts[1]}
    hub.edit("owner/encyclopedia", {"README.md": CARD, **files})
    return hub


def test_a_hub_dataset_gives_linked_articles_with_its_cards_licence(cli, encyclopedia):
    assert cli("corpus", "owner/encyclopedia", "--config", "2023.en").code == 0
    assert made().page("Ada").links == ("Bree",)
    assert made().license == "cc-by-sa-3.0" and "owner/encyclopedia, under cc-by-sa-3.0 and gfdl" in made().credits[0]


def test_count_downloads_only_the_files_that_it_needs(cli, encyclopedia):
    assert "kept 1 of 1" in cli("corpus", "owner/encyclopedia", "--config", "2023.en", "--count", 1).out
    assert not any("train-1" in request for request in encyclopedia.requests if request.startswith("GET /datasets"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["owner/encyclopedia"], "needs --config, with one of its 2: 2023.en, 2023.fr"),
        (["owner/encyclopedia", "--config", "fr"], "2023.fr, 2023.en"),
        (["owner/other"], "no dataset owner/other"),
    ],
)
def test_a_wrong_hub_id_or_config_is_explained(cli, encyclopedia, arguments, message):
    run = cli("corpus", *arguments)
    assert run.code and message in run.err
