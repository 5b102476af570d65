import pytest
from hypothesis import given
from hypothesis import strategies as st

from datagen.retrac.questions.branches import Branch, numbered
from datagen.retrac.questions.generate import own_questions
from datagen.retrac.questions.predicates import quantity, years_in
from datagen.retrac.questions.solver import Solver
from datagen_formats.questions import InCategory, InRange, LinksTo, Mentions, Tree
from tests.retrac.questions.worlds import KINDS, PHRASES, brute_force


@pytest.fixture(scope="module")
def articles(plain):
    return list(plain.articles())


def test_every_question_has_one_solution_by_brute_force(corpus):
    articles = list(corpus.articles())
    for question in own_questions(corpus, 40):
        assert brute_force(question.tree, articles) == {question.root}


def test_no_clue_of_the_root_is_enough_by_brute_force(plain, articles):
    for question in own_questions(plain, 40):
        nodes = question.tree.nodes
        kind = [clue for clue in nodes[0].clues if isinstance(clue, InCategory)]
        for clue in nodes[0].clues:
            children = [Branch(nodes[clue.child].title)] if isinstance(clue, LinksTo) else []
            assert len(brute_force(Tree(numbered(Branch("", [*kind, clue], children))), articles)) > 1


OWN_CLUES = st.lists(
    st.sampled_from([*KINDS, "No such kind"]).map(InCategory)
    | st.sampled_from(PHRASES).map(Mentions)
    | st.builds(
        lambda low, width, field: InRange("year", low, low + width, field),
        st.integers(1500, 1900),
        st.integers(0, 200),
        st.sampled_from(["", "birth date"]),
    )
    | st.integers(0, 9000).map(lambda low: InRange("number", low, low + 3000, "weight")),
    max_size=2,
)


@given(data=st.data())
def test_the_solver_agrees_with_brute_force_on_trees_with_any_number_of_solutions(plain, articles, data):
    def branch(depth):
        if depth and (depth == 3 or data.draw(st.booleans())):
            return Branch(articles[data.draw(st.integers(0, len(articles) - 1))].title)
        clues = data.draw(OWN_CLUES)
        fields = data.draw(st.lists(st.sampled_from(["", "", "rival"]), min_size=not clues, max_size=2))
        return Branch("", clues + [LinksTo(0, field) for field in fields], [branch(depth + 1) for _ in fields])

    tree = Tree(numbered(branch(0)))
    assert {plain.titles[number] for number in Solver(plain).solve(tree)[0]} == brute_force(tree, articles)


def test_a_year_is_a_whole_word():
    assert years_in("1066, (1215–1216) but not 21066, 10661, A1066, 1920s or 3001; 2001") == [1066, 1215, 1216, 2001]


@pytest.mark.parametrize(
    ("value", "unit", "number"),
    [("12 May 1820", "year", 1820), ("1,234,567.5 km2", "number", 1234567.5), ("384 BC", "year", None)],
)
def test_a_fact_gives_its_first_year_or_number(value, unit, number):
    assert quantity(value, unit) == number
