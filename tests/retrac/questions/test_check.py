import json

import pytest

import datagen
from datagen.retrac.questions.attempts import question_id
from datagen_formats.manifest import Counts, Recipe
from datagen_formats.questions import SCHEMA, Question, split_of
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter
from tests.retrac.questions.worlds import plain_articles


@pytest.fixture(scope="module")
def sound(plain, tmp_path_factory):
    return next(
        datagen.read_questions(datagen.make_questions(plain, tmp_path_factory.mktemp("made"), count=1))
    ).to_row()


def codes(folder, corpus, *rows, split=None):
    layout = Layout(folder, {"questions": SCHEMA})
    with DatasetWriter(layout, Recipe(kind="questions", command=(), settings={})) as writer:
        with PartWriter(layout, "all") as part:
            for row in rows:
                part.add("questions", split or split_of(row["root"]), row)
            writer.commit(part.close(Counts.of(len(rows))))
        return {
            error.code for error in datagen.validate(writer.finish(lambda dataset, earlier: []), corpus=corpus).errors
        }


def with_tree(row, change):
    """The row with a changed tree, and the id that goes with it."""
    tree = json.loads(row["tree"])
    change(tree["nodes"])
    row = row | {"tree": json.dumps(tree)}
    return row | {"id": question_id(row["question"], Question.from_row(row).tree)}


def test_a_sound_question_passes(tmp_path, plain, sound):
    assert codes(tmp_path, plain, sound) == set()


def test_a_false_clue_no_longer_singles_the_root_out_and_only_the_corpus_shows_it(tmp_path, plain, sound):
    def add_a_false_clue(nodes):
        nodes[0]["clues"].append({"predicate": "mentions", "phrase": "no page says this"})

    row = with_tree(sound, add_a_false_clue)
    assert codes(tmp_path / "with", plain, row) == {"not_unique"}
    assert codes(tmp_path / "without", None, row) == set()


def test_a_twin_of_the_root_makes_the_answer_ambiguous(tmp_path, sound):
    articles = list(plain_articles())
    root = next(article for article in articles if article.title == sound["root"])
    twin = type(root)(title="Twin", text=root.text, links=root.links, categories=root.categories, facts=root.facts)
    corpus = datagen.open_corpus(datagen.make_corpus([*articles, twin], tmp_path / "wiki"))
    assert codes(tmp_path / "made", corpus, sound) == {"not_unique"}


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda row: {"answer": "Another"}, "wrong_answer"),
        (lambda row: {"answer": "N/A"}, "placeholder_answer"),
        (lambda row: {"aliases": ["Another"]}, "wrong_answer"),
        (lambda row: {"question": row["question"].replace("links to", "ignores", 1)}, "text_differs_from_tree"),
        (lambda row: {"question": f"Is it {row['aliases'][-1].upper()}?", "writer": "model"}, "answer_in_text"),
        (lambda row: {"question": "why " * 121, "writer": "model"}, "too_long"),
        (lambda row: {"hops": 9}, "wrong_hops"),
        (lambda row: with_tree(row, lambda nodes: nodes[0]["clues"][0].update(predicate="new")), "bad_row"),
        (lambda row: {"tree": "{"}, "bad_row"),
        (lambda row: {"tree": None}, "no_tree"),
        (lambda row: with_tree(row, lambda nodes: nodes[0]["clues"][0].update(evidence="Made up.")), "bad_evidence"),
        (lambda row: with_tree(row, lambda nodes: nodes[-1].update(title="Nowhere")), "missing_article"),
    ],
)
def test_each_fault_has_its_code(tmp_path, plain, sound, change, code):
    assert code in codes(tmp_path, plain, sound | change(sound))


def test_a_wording_that_one_search_answers_is_a_fault(tmp_path, plain, sound):
    hidden = {node["title"] for node in json.loads(sound["tree"])["nodes"]}
    text = " ".join(link for link in plain.page(sound["root"]).links if link not in hidden)
    assert "found_by_one_search" in codes(tmp_path, plain, sound | {"question": text, "writer": "model"})


def test_a_repeated_id_and_a_root_in_the_other_split_are_faults(tmp_path, sound):
    other = {"train": "test", "test": "train"}[split_of(sound["root"])]
    assert codes(tmp_path, None, sound, sound, split=other) == {"duplicate_id", "wrong_split"}


def test_a_check_against_the_wrong_corpus_says_so(cli, plain):
    datagen.make_questions(plain, "asked", count=2)
    assert "another corpus, named plain" in cli("validate", "asked", "--corpus", "fiction").err
    assert not cli("validate", "asked", "--corpus", plain.dataset.path).err


def test_rows_keep_their_numbers_and_a_repeat_is_found_across_processes(tmp_path, sound):
    texts = (f"{sound['question']} {number % 2100}" for number in range(2101))
    tree = Question.from_row(sound).tree
    rows = [
        sound
        | {"id": question_id(text, tree), "question": text, "answer": "Wrong" if number == 1234 else sound["answer"]}
        for number, text in enumerate(texts)
    ]
    assert codes(tmp_path, None, *rows) == {"duplicate_id", "wrong_answer"}
    report = datagen.validate(tmp_path, workers=2)
    assert [(error.row, error.code) for error in report.errors] == [(1234, "wrong_answer"), (2100, "duplicate_id")]
    assert (report.rows, report.valid) == (2101, 2099)
