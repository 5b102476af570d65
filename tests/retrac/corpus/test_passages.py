import json
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen import Article, Fact
from datagen.retrac.corpus.sources.passages import PassageJoiner

PASSAGES = [("Bree", "Bree is a market town."), ("Ash", "A river."), ("Bree ", "Its bridge crosses the Ash.")]


@pytest.fixture
def table(cli, tmp_path):
    rows = (json.dumps({"id": number, "title": title, "text": text}) for number, (title, text) in enumerate(PASSAGES))
    (tmp_path / "a.jsonl").write_text("\n".join(rows))
    return tmp_path / "a.jsonl"


def test_passages_that_are_not_adjacent_make_one_article_with_the_links_of_all(table):
    corpus = datagen.open_corpus(datagen.make_corpus(table))
    bree = corpus.article(0)
    assert (bree.text, bree.links) == ("Bree is a market town.\n\nIts bridge crosses the Ash.", ("Ash",))
    assert (corpus.dataset.counts.read, corpus.dataset.counts.dropped) == (3, {"joined_passage": 1})


def test_count_counts_articles_and_not_passages(table):
    assert "bridge" in datagen.open_corpus(datagen.make_corpus(table, count=2)).article(0).text


def test_an_article_has_the_links_categories_and_facts_of_all_its_passages(corpus_of):
    first = Article(title="A", text="One.", links=("B",), categories=("X",), facts=(Fact("f", "1"),))
    second = Article(title="A", text="Two.", links=("C", "B"), anchors=("sea", ""), categories=("Y", "X"))
    article = corpus_of(first, Article(title="B", text="b"), second, Article(title="C", text="c")).page("A")
    assert article.anchored_links() == [("B", "B"), ("C", "sea")]
    assert (article.categories, article.facts) == (("X", "Y"), first.facts)


def test_pages_with_one_title_and_different_urls_stay_apart(corpus_of):
    urls = ["https://a.example/z#top", "https://a.example/b", "https://a.example/z#end", ""]
    corpus = corpus_of(*(Article(title="Intro", url=url, text=str(number)) for number, url in enumerate(urls)))
    assert [(it.title, it.url, it.text.split()) for it in corpus.articles()] == [
        ("Intro", "https://a.example/z", ["0", "2", "3"]),
        ("Intro (2)", "https://a.example/b", ["1"]),
    ]


@given(st.lists(st.tuples(st.sampled_from("ABCD"), st.sampled_from("wxyz"))))
def test_each_title_gets_its_distinct_passages_in_order_and_every_row_is_counted(tmp_path_factory, pairs):
    rows = [Article(title=title, text=text) for title, text in pairs]
    items = list(PassageJoiner(lambda: rows, tmp_path_factory.getbasetemp()).articles())
    expected = {
        title: "\n\n".join(text for other, text in dict.fromkeys(pairs) if other == title) for title, _ in pairs
    }
    assert [(it.title, it.text) for it in items if isinstance(it, Article)] == list(expected.items())
    assert len(items) == len(pairs)


def test_the_passages_wait_on_disk_and_not_in_memory(tmp_path):
    def rows():
        return (Article(title=f"T{number % 500}", text=f"{number} {'x' * 10_000}") for number in range(2000))

    tracemalloc.start()
    kinds = Counter(map(type, PassageJoiner(rows, tmp_path).articles()))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kinds == {Article: 500, str: 1500} and peak_bytes < 2_000_000


def test_no_passage_of_musique_is_lost(real_data, tmp_path):
    source = real_data / "musique/passages.json"
    corpus = datagen.open_corpus(datagen.make_corpus(source, tmp_path))
    assert (len(corpus), corpus.dataset.counts.dropped) == (1764, {"joined_passage": 126})
    assert all(row["text"].strip() in corpus.page(row["title"]).text for row in json.loads(source.read_bytes()))
