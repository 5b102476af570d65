"""Facts from tables of triples, the relation table, and the reading of values."""

import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen import Article, Fact
from datagen.retrac.corpus.relations import field_key, relation_table
from datagen.retrac.questions.values import items_in, quantity_in
from tests.retrac.questions.worlds import music_facts, write_rows

TRIPLES = [
    ("Ada Quill", "birthPlace", "Farland"),
    ("Ada Quill", "birthPlace", "Ormsby"),
    ("Ada Quill", "birth_date", "1815-12-10"),
    ("Ada Quill", "shoeSize", "Large"),
    ("Ormsby", "subdivisionName", "Farland"),
]
SHIPS = """
[kinds]
ship = { fields = ["shipyard"] }
yard = { noun = "shipyard" }

[relations.built_at]
fields = ["shipyard"]
ends = ["ship", "yard"]
single = true
forward = ["was built at {}"]
backward = ["built {}"]
question = "Where was {} built?"

[relations.captain]
fields = ["captain"]
ends = ["ship", "person"]
forward = ["sailed under {}"]
backward = ["commanded {}"]
"""


def rows(triples, names=("subject", "relation", "object")):
    return [dict(zip(names, triple, strict=True)) for triple in triples]


def test_a_table_of_facts_gives_a_page_for_each_entity(cli, tmp_path):
    write_rows(tmp_path / "facts.jsonl", rows(TRIPLES))
    assert cli("corpus", "facts.jsonl", "--out", "wiki").code == 0
    corpus = datagen.open_corpus("wiki")
    assert sorted(corpus.titles) == ["Ada Quill", "Farland", "Large", "Ormsby"]
    ada = corpus.page("Ada Quill")
    assert ada.facts[:2] == (
        Fact("birth place", "Ormsby, Farland", ("Ormsby", "Farland")),
        Fact("birth date", "1815-12-10"),
    )
    assert "Ada Quill was born in Ormsby, Farland." in ada.text and "Ada Quill" in corpus.page("Large").links


def test_uris_other_headers_and_a_spreadsheets_csv_give_the_same_pages(tmp_path):
    def uri(name):
        return name if name[0].isdigit() else f"http://dbpedia.org/resource/{name.replace(' ', '_')}"

    with (tmp_path / "facts.csv").open("w", encoding="utf-8-sig", newline="") as file:
        lines = [(uri(one), f"http://dbpedia.org/property/{field}", uri(other)) for one, field, other in TRIPLES]
        csv.writer(file, delimiter=";").writerows([("Head", "Predicate", "Tail"), *lines, ("Ada Quill", "spouse", "")])
    clean = datagen.make_corpus(write_rows(tmp_path / "facts.jsonl", rows(TRIPLES)), tmp_path / "clean")
    assert list(datagen.make_corpus(tmp_path / "facts.csv", tmp_path / "other").rows()) == list(clean.rows())


def test_facts_are_added_only_to_the_pages_that_bear_them_out(tmp_path):
    articles = [Article(title="Ada Quill", text="She grew up in Ormsby."), Article(title="Ormsby", text="A town.")]
    table = write_rows(tmp_path / "facts.jsonl", rows(TRIPLES))
    corpus = datagen.open_corpus(datagen.make_corpus(articles, tmp_path / "wiki", facts=table))
    assert [page.facts for page in corpus.articles()] == [(Fact("birth place", "Ormsby", ("Ormsby",)),), ()]
    assert corpus.page("Ada Quill").links == ("Ormsby",)


@pytest.mark.parametrize("date", ["1815-12-10", "10/12/1815", "1815/12/10", "10-12-1815", "10.12.1815", "10 Dec 1815"])
def test_a_date_is_no_entity_however_it_is_written(tmp_path, date):
    table = write_rows(tmp_path / "facts.jsonl", rows([("Ada Quill", "birthDate", date)]))
    assert [row["title"] for row in datagen.make_corpus(table, tmp_path / "wiki").rows()] == ["Ada Quill"]


def test_a_table_of_facts_without_its_columns_is_refused(cli, tmp_path):
    write_rows(tmp_path / "facts.jsonl", rows(TRIPLES, "abc"))
    run = cli("corpus", "fiction", "--count", 50, "--facts", "facts.jsonl")
    assert run.code == 1 and "subject, relation and object" in run.err


def test_a_users_relations_enter_questions_and_validate_needs_no_flag_for_them(cli, tmp_path):
    people = sorted({row["subject"] for row in music_facts() if row["relation"] == "almaMater"})
    ships = [
        (f"Vessel {person[:-1]}o", person, f"Dock {people[number % 9][:-1]}i") for number, person in enumerate(people)
    ]
    more = [
        triple for ship, captain, yard in ships for triple in ((ship, "captain", captain), (ship, "shipyard", yard))
    ]
    datagen.make_corpus(write_rows(tmp_path / "facts.jsonl", music_facts() + rows(more)), tmp_path / "wiki")
    (tmp_path / "ships.toml").write_text(SHIPS.replace("\n", "\r\n"), encoding="utf-8-sig")
    for out, flags in {"without": [], "with": ["--relations", "ships.toml"]}.items():
        assert cli("questions", "--corpus", "wiki", "--count", 80, "--out", out, *flags).code == 0
        texts = " ".join(question.question for question in datagen.read_questions(out))
        assert bool(re.search("sailed under|commanded|built", texts)) == bool(flags)
    (tmp_path / "ships.toml").unlink()
    assert cli("validate", "with", "--corpus", "wiki").code == 0
    assert (
        cli("distill", "--corpus", "wiki", "--questions", "with", "--limit", 30, "--rounds", 1, "--min-turns", 0).code
        == 0
    )
    assert cli("validate", "data/samples", "--corpus", "wiki").code == 0


@pytest.mark.parametrize(
    ("wrong", "right", "named"),
    [
        ("[kinds", "[kinds]", "line 2"),
        ('["ship", "dock"]', '["ship", "yard"]', "unknown kind 'dock'"),
        ('"was built at"', '"was built at {}"', "write {} once"),
        ("singel", "single", "singel"),
        ('{ parents = ["yard"] }', '{ noun = "shipyard" }', "descends from it"),
        ("{ titles = '(' }", '{ noun = "shipyard" }', "unterminated"),
    ],
)
def test_a_wrong_relations_file_gets_one_line_that_names_the_fault(cli, tmp_path, wrong, right, named):
    (tmp_path / "ships.toml").write_text(SHIPS.replace(right, wrong))
    run = cli("questions", "--relations", "ships.toml")
    assert run.code == 1 and "ships.toml" in run.err and named in run.err


def test_the_table_has_eighty_relations_and_assumes_no_gender():
    relations = relation_table().relations.values()
    assert sum(not relation.is_quantity for relation in relations) >= 80
    assert not any(
        re.search(r"\b(?:he|she|his|her)\b", text) for each in relations for text in each.forward + each.backward
    )
    assert len({field_key(name) for name in ("birth_place", "birthPlace", "Birth place", "birth place2")}) == 1


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [
        ("9 April 1950", "year", 1950),
        ("1974–present", "year", 1974),
        ("c. 1500", "year", None),
        ("1200 BC", "year", None),
        ("1,950", "year", None),
        ("12,345 (2020)", "number", 12345),
        ("1.2 million", "number", None),
        ("300 mi", "number", None),
        ("−40", "number", None),
    ],
)
def test_a_year_or_an_amount_is_read_only_where_it_is_beyond_doubt(value, unit, expected):
    assert quantity_in(value, unit) == expected


NAMES = st.lists(
    st.text("abcdé", min_size=2, max_size=6).map(str.title),
    min_size=1,
    max_size=5,
    unique_by=lambda name: name.replace("é", "e").replace("É", "E"),
)


@given(NAMES, st.sampled_from([", ", " and ", "; ", " / "]), st.data())
def test_a_list_gives_each_of_its_items_with_its_link(names, separator, data):
    linked = [name for name in names if data.draw(st.booleans())]
    items = items_in(separator.join(names) + " (until 1999)", [f"{name} (band)" for name in linked])
    assert [(item.text, item.is_linked) for item in items] == [(name, name in linked) for name in names]
