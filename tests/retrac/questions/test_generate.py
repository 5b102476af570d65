import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import combinations

import pytest

import datagen
from datagen.retrac.questions import parts
from datagen.retrac.questions.branches import Branch, numbered
from datagen.retrac.questions.generate import own_questions
from datagen.retrac.tools.tool_text import parse_search
from datagen_filters.questions import Variety
from datagen_formats.articles import DISAMBIGUATION, Article
from datagen_formats.manifest import Manifest
from datagen_formats.questions import InRange, LinksTo, Question, Tree, split_of
from tests.retrac.questions.worlds import plain_articles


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


def test_no_question_has_a_shortcut(corpus, tmp_path):
    toolbox = datagen.Toolbox(corpus)
    for question in made(corpus, tmp_path):
        assert len(question.question.split()) <= 120
        for name in (*question.answers, question.root):
            assert not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", question.question, re.IGNORECASE)
        for query in (question.question, re.sub('[“”"]', "", question.question)):
            assert question.root not in [hit.title for hit in parse_search(toolbox.search(query))[0].hits]


def test_each_clue_has_a_passage_of_its_article_that_supports_it(corpus, tmp_path):
    for question in made(corpus, tmp_path):
        nodes = question.tree.nodes
        for node in nodes:
            article = corpus.page(node.title)
            for clue in node.clues:
                if isinstance(clue, LinksTo):
                    assert nodes[clue.child].title in clue.evidence and clue.evidence.split("\n")[-1] in article.text
                if isinstance(clue, InRange):
                    numbers = re.findall(r"\d+", clue.evidence.replace(",", ""))
                    assert any(clue.low <= int(number) <= clue.high for number in numbers) and clue.low < clue.high
                assert "image size" not in clue.evidence


@pytest.mark.parametrize("shape", [{"branching": 1}, {"depth": 1}, {"nodes": 4}, {"depth": 2, "branching": 3}])
def test_trees_fill_the_shape_and_stay_inside_it(plain, tmp_path, shape):
    trees = [question.tree for question in made(plain, tmp_path, count=30, **shape)]
    reached = {
        "depth": max(tree.depth() for tree in trees),
        "branching": max(len(node.links) for tree in trees for node in tree.nodes),
        "nodes": max(len(tree.nodes) for tree in trees),
    }
    assert {name: reached[name] for name in shape} == shape


def test_an_answer_is_the_root_or_one_of_its_facts_with_their_other_names(corpus, tmp_path):
    for question in made(corpus, tmp_path / "root", count=20, answers="root"):
        assert question.answer == question.root and set(corpus.page(question.root).redirects) <= set(question.aliases)
    for question in made(corpus, tmp_path / "attribute", count=40, answers="attribute"):
        assert (question.tree.attribute, question.answer) in [
            (f.field, f.value) for f in corpus.page(question.root).facts
        ]
        if named := corpus.page(question.answer):
            assert set(named.redirects) <= set(question.aliases)
        if date := re.fullmatch(r"(\d+) May (\d+)", question.answer):
            assert question.aliases == (f"May {date[1]}, {date[2]}",)


def test_a_table_of_titles_and_texts_alone_gives_questions(cli, tmp_path):
    rows = ({"title": article.title, "text": article.text} for article in plain_articles())
    (tmp_path / "table.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert cli("corpus", "table.jsonl", "--out", "wiki").code == 0
    assert cli("questions", "--corpus", "wiki", "--count", 30, "--out", "made").code == 0
    assert cli("validate", "made", "--corpus", "wiki").code == 0
    run = cli("questions", "--corpus", "wiki", "--answers", "attribute", "--count", 5, "--out", "facts")
    assert run.code == 1 and "--answers root" in run.err


def test_lists_hubs_and_disambiguation_pages_are_in_no_tree(tmp_path):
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
    used = {node.title for question in made(corpus, tmp_path / "made", count=150) for node in question.tree.nodes}
    assert len(used) > 200 and used.isdisjoint(article.title for article in odd)


def test_a_root_has_few_questions_and_no_two_of_them_are_alike(small, tmp_path):
    dataset = datagen.make_questions(small, tmp_path, count=120, per_root=2, depth=1)
    questions = list(datagen.read_questions(dataset))
    assert max(Counter(question.root for question in questions).values()) == 2
    assert dataset.counts.dropped["near_duplicate"] and dataset.counts.dropped["root_is_full"]
    assert len({question.id for question in questions}) == 120
    assert all(
        one.tree.nodes != other.tree.nodes for one, other in combinations(questions, 2) if one.root == other.root
    )


def test_a_tree_with_one_leaf_changed_is_a_near_duplicate_and_one_with_all_changed_is_not():
    def question(*leaves):
        root = Branch("Root", [LinksTo(0)] * len(leaves), [Branch(leaf) for leaf in leaves])
        return Question(id="q", question="?", root="Root", tree=Tree(numbered(root)))

    variety = Variety(per_root=2)
    verdicts = [variety(question(*leaves)) for leaves in ("abcde", "abcdf", "abxyz", "klmno")]
    assert verdicts == [None, "near_duplicate", None, "root_is_full"]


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
    few, more = own_questions(plain, 10), own_questions(plain, 30)
    assert more[:10] == few and set(more) == set(made(plain, tmp_path, count=30))
    assert set(own_questions(plain, 30, seed=1)).isdisjoint(more)


@pytest.mark.parametrize("parts_left", [[], [0], [0, 2]])
def test_a_resumed_run_equals_an_undisturbed_one(small, tmp_path, monkeypatch, parts_left):
    monkeypatch.setattr(parts, "PART_ROWS", 35)
    options = {"count": 120, "per_root": 2, "depth": 1}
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
        run = cli("questions", "--corpus", "wiki", "--count", 3000, "--per-root", 100, "--nodes", 2, "--out", "made")
        kept = datagen.open_dataset("made").counts.kept
        assert run.code == 1 and f"stopped at {kept} of 3,000" in run.err and kept > 0


def test_a_corpus_with_no_links_ends_in_a_message(cli, tmp_path):
    datagen.make_corpus([Article(title="Alone", text="Nothing else is here.")], tmp_path / "wiki")
    run = cli("questions", "--corpus", "wiki", "--count", 1)
    assert run.code == 1 and "more links" in run.err


@pytest.mark.parametrize(
    "words", ["--count 0", "--depth 0", "--branching 0", "--nodes 1", "--nodes 21", "--per-root 0", "--temperature 1"]
)
def test_a_wrong_call_names_its_flag(cli, words):
    run = cli("questions", *words.split())
    assert run.code == 2 and words.split()[0] in run.err


def test_what_a_benchmark_asks_about_is_excluded(plain, tmp_path):
    first, second, third = [question for question in own_questions(plain, 20) if not question.tree.attribute][:3]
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
    questions = datagen.make_questions(corpus, tmp_path / "made", count=30)
    assert datagen.validate(questions, corpus=corpus).ok
    samples = datagen.make_samples(corpus=corpus, questions=questions, out=tmp_path / "samples", min_turns=0)
    assert sum(row["correct"] for row in samples.rows() if row["round"] == 4) >= 27
