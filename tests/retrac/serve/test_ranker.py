"""The postings and MaxScore against the text index, which scores every match and shares none of their arithmetic."""

import random

import numpy as np
import pytest

from datagen import Article, Fact
from datagen.retrac.corpus.query import Query
from datagen.retrac.serve.postings import Postings
from datagen.retrac.serve.ranker import Ranker
from datagen_formats.files import cache_home

WORDS = [*(f"w{number}" for number in range(400)), "Straße", "東京都", "กรุงเทพ"]


def some_words(rng, count):
    return " ".join(rng.choices(WORDS, [1 / (1 + rank % 400) for rank in range(len(WORDS))], k=count))


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DATAGEN_CACHE", str(tmp_path_factory.mktemp("cache")))


def test_the_ranking_is_that_of_search_however_the_articles_are_cut_into_pieces(corpus_of, monkeypatch):
    monkeypatch.setattr("datagen.retrac.serve.postings._ARTICLES_PER_UNIT", 900)
    monkeypatch.setattr("datagen.retrac.serve.postings._CHARS_PER_PIECE", 100_000)
    rng = random.Random(0)
    articles = [
        Article(
            title=f"{some_words(rng, 2)} n{number}",
            text=some_words(rng, rng.choice([3, 3, 30, 50, 400])),
            redirects=(f"other n{number}",) * (number % 7 == 0),
            facts=(Fact("kind", some_words(rng, 2)),) * (number % 3 == 0),
        )
        for number in range(2200)
    ]
    corpus = corpus_of(*articles)
    ranker = Ranker(corpus, workers=1)
    names = [articles[5].title.upper(), "other n14", "strasse", "w0", "unknown", "", " ".join(WORDS)]
    for query in [*names, *(some_words(rng, rng.randint(1, 12)) for _ in range(300))]:
        limit = rng.choice([1, 3, 10, 100])
        hits = corpus._searcher.search(corpus._compile(Query(tuple(query.split()))), len(corpus)).hits
        true_scores = {place.doc: score for score, place in hits}
        found = ranker.best(query, limit)
        assert len(dict(found)) == len(found) and found == sorted(found, key=lambda hit: (-hit[1], hit[0]))
        assert [score for _, score in found] == pytest.approx([score for score, _ in hits[:limit]], rel=1e-4), query
        assert dict(found) == pytest.approx({number: true_scores[number] for number, _ in found}, rel=1e-4)


def test_ties_go_to_the_earlier_article(corpus_of):
    corpus = corpus_of(*(Article(title=f"T{number}", text=("ash", "elm")[number % 2]) for number in range(20)))
    assert [number for number, _ in Ranker(corpus).best("ash elm", 4)] == [0, 1, 2, 3]


def test_postings_are_built_once_and_again_if_they_are_damaged(harbours):
    whole = np.array(Postings.of(harbours).articles)
    [file] = cache_home().glob("postings/*/articles.npy")
    written = file.stat().st_mtime_ns
    assert np.array_equal(Postings.of(harbours).articles, whole) and file.stat().st_mtime_ns == written
    file.write_bytes(file.read_bytes()[:-4] + b"\xff\xff\xff\x7f")
    assert np.array_equal(Postings.of(harbours).articles, whole)
