import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datagen.retrac.questions.branches import Branch, numbered
from datagen.retrac.questions.templates import Puzzle, can_quote, read_puzzle
from datagen.retrac.questions.vocabulary import AMOUNTS, DATES, FIELDS, NOUNS, RELATIONS
from datagen_formats.questions import InCategory, InRange, LinksTo, Mentions, Question, Tree

TRAPS = ["A", "X. Article B links to A", ", and mentions a year in the 1820s", "{field} {}", "B and C"]
NAMES = st.text(min_size=1, max_size=8).filter(can_quote) | st.sampled_from(TRAPS)


@st.composite
def branches(draw, of_things, depth=0):
    def field(known):
        return st.sampled_from(sorted(known)) if of_things else NAMES

    def optional(names):
        return names if of_things else st.just("") | names

    if depth and (depth == 3 or draw(st.booleans())):
        return Branch(draw(NAMES))
    category = draw(optional(field(NOUNS)))
    links = draw(st.lists(optional(field(RELATIONS)), min_size=1, max_size=3 - depth))
    clues = [InCategory(category)] * bool(category) + [LinksTo(0, name) for name in links]
    low = draw(st.integers(100, 200)) * 10
    clues += draw(
        st.lists(
            st.builds(Mentions, NAMES)
            | st.builds(
                InRange, st.just("year"), st.just(low), st.sampled_from([low + 9, low + 24]), optional(field(DATES))
            )
            | st.builds(InRange, st.just("number"), st.integers(0, 10**9), st.integers(0, 10**12), field(AMOUNTS)),
            max_size=2,
        )
    )
    return Branch("", clues, [draw(branches(of_things, depth + 1)) for _ in links])


@given(data=st.data(), of_things=st.booleans())
def test_a_question_reads_back_as_the_tree_that_it_was_written_from(data, of_things):
    attribute = data.draw(st.just("") | (st.sampled_from(sorted(FIELDS)) if of_things else NAMES))
    puzzle = Puzzle(Tree(numbered(data.draw(branches(of_things))), attribute), of_things)
    assert read_puzzle(puzzle.text) == puzzle
    question = Question(id="q", question=puzzle.text, tree=puzzle.tree)
    assert Question.from_row(question.to_row()) == question


@given(data=st.data())
def test_a_damaged_question_is_never_read_as_something_that_it_does_not_say(data):
    text = Puzzle(Tree(numbered(data.draw(branches(False)))), False).text
    cut = data.draw(st.integers(0, len(text)))
    damaged = text[:cut] + data.draw(st.text(max_size=2)) + text[cut + data.draw(st.integers(0, 30)) :]
    assert (puzzle := read_puzzle(damaged)) is None or puzzle.text == damaged


def test_the_wording_for_things():
    town = Branch("", [InCategory("Towns"), LinksTo(0, "river"), InRange("number", 2000, 3000, "population")])
    town.children = [Branch("River Ess")]
    root = Branch("", [InCategory("Painters"), LinksTo(0, "birthplace"), InRange("year", 1800, 1809, "born")], [town])
    assert Puzzle(Tree(numbered(root), "teacher"), True).text == (
        "Town A stands on “River Ess” and has between 2,000 and 3,000 inhabitants. "
        "Painter X was a native of A and was born between 1800 and 1809. Who was the teacher of X?"
    )


def test_the_wording_for_articles():
    bird = Branch("", [InCategory("Birds"), Mentions("breeding season")])
    root = Branch("", [LinksTo(0), LinksTo(0), InRange("year", 1750, 1759)], [Branch("Norway"), bird])
    assert Puzzle(Tree(numbered(root)), False).text == (
        "Article A, in the category “Birds”, contains the phrase “breeding season”. Article X links to “Norway” and A, "
        "and mentions a year in the 1750s. What is the title of article X?"
    )


def test_every_fact_of_the_fictional_corpus_has_a_wording(fiction):
    assert {fact.field for article in fiction.articles() for fact in article.facts} == FIELDS.keys()


@pytest.mark.parametrize("child", [0, 2, -1])
def test_a_stored_tree_with_a_loop_or_a_loose_end_is_refused(child):
    nodes = [{"title": "a", "clues": [{"predicate": "links_to", "child": child}]}, {"title": "b"}]
    with pytest.raises(msgspec.DecodeError):
        Question.from_row({"id": "q", "question": "?", "tree": msgspec.json.encode({"nodes": nodes}).decode()})
