import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datagen.retrac.corpus.fiction.encyclopedia import REGION, articles
from datagen.retrac.corpus.fiction.names import proper_name


@pytest.fixture(scope="module")
def world():
    return {article.title: article for article in articles(REGION + 500, seed=3)}


def facts(article):
    return {fact.field: fact.value for fact in article.facts}


def test_titles_and_redirects_are_distinct(world):
    names = [name.lower() for article in world.values() for name in (article.title, *article.redirects)]
    assert len(set(names)) == 2 * (REGION + 500)


def test_names_stay_distinct_where_the_short_ones_run_out():
    names = {proper_name(number, shift=5) for number in range(200_000)}
    assert len(names) == 200_000


def test_every_link_and_fact_stands_in_the_prose(world):
    for article in world.values():
        assert all(link in world and link in article.text and link != article.title for link in article.links)
        assert all(fact.value in article.text for fact in article.facts)


def test_works_are_made_within_their_makers_lives_and_teachers_are_older(world):
    works = [facts(article) for article in world.values() if article.categories == ("Operas",)]
    assert works
    for work in works:
        composer = facts(world[work["composer"]])
        assert composer["born"] < work["premiered"] < composer["died"]
        if "teacher" in composer:
            assert facts(world[composer["teacher"]])["born"] < composer["born"]


def test_a_slice_is_part_of_the_whole_and_another_seed_is_another_world(world):
    assert list(articles(REGION + 500, 3, REGION - 7, REGION + 9)) == list(world.values())[REGION - 7 : REGION + 9]
    assert sum(article.title in world for article in articles(300, seed=4)) < 10


@settings(max_examples=40)
@given(count=st.integers(0, 120), seed=st.integers())
def test_any_size_has_that_many_articles_and_no_broken_link(count, seed):
    made = {article.title: article for article in articles(count, seed)}
    assert len(made) == count and all(link in made for article in made.values() for link in article.links)
