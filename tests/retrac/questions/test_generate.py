import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import datagen
from datagen.retrac.questions import selection
from datagen_filters.questions import VarietyFilter
from datagen_formats.articles import DISAMBIGUATION, Article
from datagen_formats.manifest import Manifest
from datagen_formats.questions import Clue, Node, Question, Tree, split_of
from tests.retrac.questions.worlds import plain_articles, values


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return datagen.make_corpus(plain_articles(70), tmp_path_factory.mktemp("corpora") / "small")


def made(corpus, out, **options):
    return list(datagen.read_questions(datagen.make_questions(corpus, out, **{"count": 60} | options)))


def test_the_command_needs_no_argument_but_a_count_and_its_output_loads(cli, load_dataset):
    run = cli("questions", "--count", 80)
    assert run.code == 0 and "kept 80 of" in run.out
    loaded = load_dataset("data/questions")
    assert loaded["train"].num_rows + loaded["test"].num_rows == 80
    assert all(split_of(root) == split for split in loaded for root in loaded[split]["root"])
    assert cli("validate", "data/questions", "--corpus", "fiction").code == 0


@pytest.mark.parametrize("kind", ["chain", "tree", "comparison", "count"])
def test_a_kind_and_its_hops_can_be_chosen(fiction, tmp_path, kind):
    questions = made(fiction, tmp_path, count=12, kind=kind, hops="4-5")
    assert {question.kind for question in questions} == {kind}
    assert {question.difficulty.hops for question in questions} <= {4, 5}


def test_by_default_the_kinds_that_a_corpus_allows_are_mixed(fiction, music, plain, tmp_path):
    kinds = [
        {each.kind for each in made(wiki, tmp_path / str(n), count=70)}
        for n, wiki in enumerate((fiction, music, plain))
    ]
    assert kinds[0] == {"chain", "tree", "comparison", "count"} and kinds[2] == {"link"}
    # Few single facts of the music world fit only one entity, so a chain is rare there.
    assert kinds[1] - {"chain"} == {"tree", "comparison"}


@pytest.mark.parametrize(("name", "kind"), [("music", "count"), ("plain", "count")])
def test_nothing_is_counted_in_a_corpus_that_may_be_incomplete(cli, request, name, kind):
    run = cli("questions", "--corpus", request.getfixturevalue(name).dataset.path, "--kind", kind)
    assert run.code == 2 and "only on the fictional corpus" in run.err


def test_a_question_from_facts_speaks_of_the_world_in_whole_sentences(fiction, music, tmp_path):
    for question in [*made(fiction, tmp_path / "a", count=200), *made(music, tmp_path / "b", count=100)]:
        text = question.question
        assert not re.search(
            r"\b(?:article|link|category|phrase|field|background|[B-HJ-Z]\b|he|she|his|her)\b|[{}]|\.\.", text
        )
        assert text.count("?") == 1 and text.lstrip("“")[0].isupper()
        assert "Farland" not in (question.answer, *text.split())
        assert all(len(re.findall(r"\w (?:who|whom|that (?:is|was|has)) ", part)) <= 3 for part in text.split(". "))
        for ordinal, noun in re.findall(r"\b[Tt]he (second|third) (\w+)", text):
            assert re.search(rf"\b[Aa] {ordinal} {noun}", text)


def test_link_questions_come_with_a_word_on_what_they_are_good_for(cli, plain):
    run = cli("questions", "--corpus", plain.dataset.path, "--count", 5, "--out", "made")
    assert "not natural questions" in run.err and "not natural questions" in Path("made/README.md").read_text()


@pytest.mark.parametrize("shape", [{"branching": 1}, {"depth": 2}, {"nodes": 6}, {"depth": 3, "branching": 3}])
def test_the_shape_of_a_tree_can_be_bounded(fiction, tmp_path, shape):
    questions = made(fiction, tmp_path, count=30, **shape)
    trees = [question.tree for question in questions]
    reached = {
        "depth": max(tree.depth() for tree in trees),
        "branching": max(len(node.children) for tree in trees for node in tree.nodes),
        "nodes": max(len(tree.nodes) for tree in trees),
    }
    assert all(reached[name] <= most for name, most in shape.items()) and {each.kind for each in questions} == {"tree"}


def test_an_answer_is_the_root_or_one_of_its_facts_with_their_other_names(fiction, tmp_path):
    for question in made(fiction, tmp_path / "root", count=20, answers="root"):
        assert question.answer == question.root and set(fiction.page(question.root).redirects) <= set(question.aliases)
    for question in made(fiction, tmp_path / "attribute", count=40, answers="attribute"):
        assert values(fiction.page(question.root), question.tree.attribute) == [question.answer]


def test_a_table_of_titles_and_texts_alone_gives_questions(cli, tmp_path):
    rows = ({"title": article.title, "text": article.text} for article in plain_articles())
    (tmp_path / "table.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert cli("corpus", "table.jsonl", "--out", "wiki").code == 0
    assert cli("questions", "--corpus", "wiki", "--count", 30, "--out", "made").code == 0
    assert cli("validate", "made", "--corpus", "wiki").code == 0
    run = cli("questions", "--corpus", "wiki", "--answers", "attribute", "--count", 5, "--out", "facts")
    assert run.code == 1 and "more facts" in run.err


def test_lists_dates_and_disambiguation_pages_are_in_no_tree(tmp_path):
    ordinary = list(plain_articles())
    links = {
        "text": " ".join(f"See {one.title}." for one in ordinary[:9]),
        "links": [one.title for one in ordinary[:9]],
    }
    odd = [Article(title=title, **links) for title in ("List of things", "Everything", "1066")]
    odd.append(Article(title="Mercury", categories=(DISAMBIGUATION,), **links))

    def linked(number, article):
        more = ("Everything", odd[number % 4].title) if number % 3 == 0 else ("Everything",)
        text = article.text + "".join(f" It is in {title}." for title in more)
        return Article(title=article.title, text=text, links=article.links + more, categories=article.categories)

    corpus = datagen.make_corpus([*map(linked, range(240), ordinary), *odd], tmp_path / "wiki")
    used = {node.title for question in made(corpus, tmp_path / "made", count=70) for node in question.tree.nodes}
    assert len(used) > 150 and used.isdisjoint(article.title for article in odd if article.title != "Everything")


def test_a_root_has_few_questions_and_no_two_of_them_are_alike(small, tmp_path):
    dataset = datagen.make_questions(small, tmp_path, count=62, per_root=1, hops="2")
    questions = list(datagen.read_questions(dataset))
    assert max(Counter(question.root for question in questions).values()) == 1
    assert len({question.id for question in questions}) == 62


def test_a_tree_with_one_leaf_changed_is_a_near_duplicate_and_one_with_all_changed_is_not():
    def question(*leaves):
        root = Node("Root", tuple(Clue("links_to", child) for child in range(1, len(leaves) + 1)))
        return Question(id="q", question="?", answer=str(leaves), root="Root", tree=Tree((root, *map(Node, leaves))))

    variety = VarietyFilter(per_root=2)
    verdicts = [variety(question(*leaves)) for leaves in ("abcde", "abcdf", "abxyz", "klmno")]
    assert verdicts == [None, "near_duplicate", None, "root_is_full"]


def test_no_answer_and_no_run_of_relations_takes_over_a_set(fiction, tmp_path):
    questions = made(fiction, tmp_path, count=500, kind="chain")
    runs = Counter(tuple(clue.relation for node in each.tree.nodes for clue in node.clues) for each in questions)
    assert max(Counter(each.answer for each in questions).values()) <= 3 and max(runs.values()) <= 25


def test_rows_do_not_depend_on_the_workers_or_the_hash_seed(plain, tmp_path):
    command = [
        "questions",
        "--corpus",
        plain.dataset.path,
        "--count",
        "120",
        "--workers",
        "2",
        "--out",
        tmp_path / "two",
    ]
    subprocess.run(
        [sys.executable, "-c", "from datagen.cli import main; main()", *command],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        check=True,
    )
    assert made(plain, tmp_path / "one", count=120, workers=1) == list(datagen.read_questions(tmp_path / "two"))


def test_a_larger_count_keeps_the_first_questions_and_another_seed_does_not(plain, tmp_path):
    few, more = made(plain, tmp_path / "few", count=10), made(plain, tmp_path / "more", count=30)
    assert set(few) < set(more) and set(made(plain, tmp_path / "other", count=30, seed=1)).isdisjoint(more)


@pytest.mark.parametrize("parts_left", [[], [0], [0, 2]])
def test_a_resumed_run_equals_an_undisturbed_one(small, tmp_path, monkeypatch, parts_left):
    monkeypatch.setattr(selection, "PART_ROWS", 16)
    options = {"count": 55, "per_root": 1, "hops": "2"}
    whole = datagen.make_questions(small, tmp_path, **options).manifest
    cut = Manifest.load(tmp_path)
    cut.complete, cut.parts = False, [cut.parts[number] for number in parts_left]
    cut.save(tmp_path)
    assert datagen.make_questions(small, tmp_path, **options).manifest == whole


def test_more_than_the_roots_allow_is_refused_before_any_work(cli, tmp_path):
    run = cli("questions", "--count", 1_000_000)
    assert run.code == 2 and "2,000 articles cannot give 1,000,000" in run.err and not (tmp_path / "data").exists()


def test_a_spent_corpus_ends_the_run_and_keeps_what_it_gave(cli, tmp_path):
    datagen.make_corpus(plain_articles(30), tmp_path / "wiki")
    for _ in range(2):
        run = cli("questions", "--corpus", "wiki", "--count", 3000, "--per-root", 100, "--nodes", 5, "--out", "made")
        kept = datagen.open_dataset("made").counts.kept
        assert run.code == 1 and f"stopped at {kept} of 3,000" in run.err and kept > 0


def test_a_corpus_with_no_links_ends_in_a_message(cli, tmp_path):
    datagen.make_corpus([Article(title="Alone", text="Nothing else is here.")], tmp_path / "wiki")
    run = cli("questions", "--corpus", "wiki", "--count", 1)
    assert run.code == 1 and "more facts or links" in run.err


@pytest.mark.parametrize(
    "words",
    [
        "--count 0",
        "--depth 0",
        "--branching 0",
        "--nodes 1",
        "--nodes 21",
        "--per-root 0",
        "--temperature 1",
        "--hops 0",
        "--hops 5-2",
        "--hops many",
        "--hops 5 --depth 2",
        "--depth 3 --kind chain",
    ],
)
def test_a_wrong_call_names_its_flag(cli, words):
    run = cli("questions", *words.split())
    assert run.code == 2 and words.split()[0] in run.err


def test_what_a_benchmark_asks_about_is_excluded(plain, tmp_path):
    first, second, third = [
        question for question in made(plain, tmp_path / "all", count=20) if not question.tree.attribute
    ][:3]
    rows = [
        {"problem": "Which one?", "answer": first.answer.upper()},
        {"problem": "Tell me this: " + second.question.lower()[:160]},
        {"problem": "What year?", "answer": 1820},
    ]
    (tmp_path / "benchmark.json").write_text(json.dumps(rows))
    dataset = datagen.make_questions(plain, tmp_path / "made", count=30, exclude=tmp_path / "benchmark.json")
    reasons = {row["id"]: row["reason"] for row in dataset.rows("rejected")}
    assert (reasons[first.id], reasons[second.id]) == ("excluded_answer", "excluded_text")
    assert dataset.counts.kept == 30 and third in datagen.read_questions(dataset)


def test_an_empty_benchmark_is_refused(cli, tmp_path):
    (tmp_path / "benchmark.csv").write_text("question,answer\n")
    run = cli("questions", "--exclude", "benchmark.csv")
    assert run.code == 1 and "would exclude nothing" in run.err


def test_a_set_that_excludes_another_shares_no_root_with_it(plain, tmp_path):
    held_out = {question.root for question in made(plain, tmp_path / "held-out")}
    others = made(plain, tmp_path / "others", seed=1, exclude=[tmp_path / "held-out"])
    assert held_out.isdisjoint(question.root for question in others)


@pytest.mark.parametrize("source", ["wikispeedia/articles.parquet", "enwiki/enwiki-pages-articles-sample.xml.bz2"])
def test_real_articles_give_valid_questions_that_the_rule_teacher_answers(real_data, tmp_path, source):
    corpus = datagen.make_corpus(real_data / source, tmp_path / "wiki")
    questions = datagen.make_questions(corpus, tmp_path / "made", count=5)
    assert datagen.validate(questions, corpus=corpus).ok
    samples = datagen.make_samples(corpus=corpus, questions=questions, out=tmp_path / "samples", min_turns=0)
    assert sum(row["correct"] for row in samples.rows() if row["round"] == 4) == 5
