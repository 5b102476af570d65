"""Each proof against brute force over the articles, and against corpora that are built to break it."""

import re
from itertools import combinations

import pytest
from msgspec.structs import replace

import datagen
from datagen import Article, Fact
from datagen.retrac.corpus.relations import relation_table
from datagen.retrac.questions.graph import open_graph
from datagen.retrac.questions.proofs import hops_of, prover_for
from datagen.retrac.tools.tool_text import parse_search
from datagen_formats.questions import Clue, Node, Question, Tree
from tests.retrac.questions.worlds import fitting, values


@pytest.fixture(scope="module", params=["plain", "fiction", "music"])
def made(request, tmp_path_factory):
    corpus = request.getfixturevalue(request.param)
    dataset = datagen.make_questions(corpus, tmp_path_factory.mktemp("made"), count=40, seed=3)
    return corpus, {article.title: article for article in corpus.articles()}, dataset


def questions(made):
    return list(datagen.read_questions(made[2]))


def test_validate_proves_every_question_again(made):
    assert datagen.validate(made[2], corpus=made[0]).errors == []


def test_every_hidden_node_has_one_solution_and_three_without_any_one_of_its_clues(made):
    for tree in (question.tree for question in questions(made)):
        for index in tree.hidden:
            node = tree.nodes[index]
            assert fitting(tree, index, made[1]) == {node.title}
            for place in range(len(node.clues)) if node.clues[1:] else ():
                assert len(fitting(tree, index, made[1], without=(index, place))) >= 3


def test_the_answer_follows_from_the_articles(made):
    articles = made[1]
    for question in questions(made):
        tree = question.tree
        roots = [tree.nodes[root].title for root in tree.roots]
        if tree.operation == "count":
            expected = str(sum(roots[0] in values(article, tree.attribute) for article in articles.values()))
        elif tree.operation:
            size = {
                root: int(re.match(r"\d+", values(articles[root], tree.attribute)[0].replace(",", ""))[0])
                for root in roots
            }
            expected = (min if tree.operation == "least" else max)(roots, key=size.get)
        else:
            [expected] = values(articles[roots[0]], tree.attribute) if tree.attribute else roots
        assert question.answer == (expected[:4] if tree.unit == "year" and not tree.operation else expected)


def test_hops_counts_the_rounds_in_which_the_nodes_can_be_looked_up(made):
    for question in questions(made):
        tree, rounds = question.tree, 0
        known = {index for index, node in enumerate(tree.nodes) if not node.clues}
        while len(known) < len(tree.nodes):
            known |= {index for index, node in enumerate(tree.nodes) if known.issuperset(node.children)}
            rounds += 1
        assert 3 <= question.difficulty.hops <= 6 and 0 <= question.difficulty.hops - rounds <= bool(tree.attribute)


def test_no_sentence_or_two_and_no_named_value_finds_the_answers_page(made):
    toolbox = datagen.Toolbox(made[0])
    for question in questions(made):
        tree, parts = question.tree, re.split(r"(?<=[a-z”\d][.?]) (?=[A-Z])", question.question)
        queries = [question.question, *parts, *map(" ".join, combinations(parts, 2))]
        queries += [re.sub("[“”]", "", query) for query in queries]
        queries += [
            tree.nodes[node.children[0]].title
            for node in tree.nodes
            if len(node.clues) == 1 and node.children and tree.nodes[node.children[0]].name
        ]
        found = {hit.title for query in queries for hit in parse_search(toolbox.search(query))[0].hits}
        assert found.isdisjoint(tree.nodes[root].title for root in tree.roots)
        assert not any(
            re.search(rf"(?<!\w){re.escape(name)}(?!\w)", question.question, re.I) for name in question.answers
        )


def page(title, *links, **fields):
    """An article whose facts link to their values. A tuple gives a value's text and then its links."""
    facts = [
        Fact(field, *((value[0], value[1:]) if isinstance(value, tuple) else (value, (value,))))
        for field, given in fields.items()
        for value in (given if isinstance(given, list) else [given])
    ]
    linked = (*links, *(link for fact in facts for link in fact.links))
    return Article(title=title, text=f"{title} has a page. {' '.join(linked)}", links=linked, facts=tuple(facts))


def is_unique(folder, articles, title, clue, child):
    prover = prover_for(open_graph(datagen.open_corpus(datagen.make_corpus(articles, folder)), relation_table()))
    tree = Tree((Node(title, (replace(clue, child=1),)), Node(child)))
    entities = prover.entities(tree)
    return prover.solver.is_unique(entities[0], "", prover.matches(tree, entities)[0])


ADA = page("Ada Quill", birth_place="Ormsby", spouse="Ben Roe")
BORN_IN, BIRTHPLACE_OF = Clue("fact", relation="birth_place"), Clue("inverse_fact", relation="birth_place")


@pytest.mark.parametrize(
    ("other", "unique"),
    [
        (page("Cy Vane", birth_place="Hale"), True),
        (page("Cy Vane", "Ormsby", birth_place="Hale"), True),
        (page("Cy Song (song)", "Ormsby"), True),
        (page("Cy Vane", placeOfBirth="Ormsby"), False),
        (page("Cy Vane", "Ormsby", alma_mater="Hale College"), False),
        (page("Cy Vane", "Ormsby"), False),
        (page("Cy Vane", birth_place=("Ormsby",)), False),
        (page("Cy Vane", birth_place=("Eastgate, Ormsby", "Eastgate", "Ormsby")), False),
    ],
)
def test_missing_and_unlinked_data_counts_against_uniqueness(tmp_path, other, unique):
    assert is_unique(tmp_path, [ADA, other], "Ada Quill", BORN_IN, "Ormsby") == unique


@pytest.mark.parametrize(
    ("value", "unique"),
    [
        (("Ormsby, Farland", "Ormsby", "Farland"), True),
        (("Ormsby, Farland (now Nearland)", "Ormsby"), True),
        (("Eastgate, Ormsby", "Ormsby"), False),
        (["Ormsby", "Hale"], False),
        (("near the old mill", "Ormsby"), False),
    ],
)
def test_a_hop_goes_through_a_value_only_if_it_is_one_entity(tmp_path, value, unique):
    articles = [page("Ada Quill", birth_place=value), page("Ormsby")]
    assert is_unique(tmp_path, articles, "Ormsby", BIRTHPLACE_OF, "Ada Quill") == unique


def test_a_list_is_no_entity(tmp_path):
    articles = [page("Ada Quill", birth_place="List of towns"), page("List of towns")]
    assert not is_unique(tmp_path, articles, "List of towns", BIRTHPLACE_OF, "Ada Quill")


def test_a_second_spouse_whom_only_her_own_page_knows_of_is_a_rival(tmp_path):
    spouse_of = Clue("inverse_fact", relation="spouse")
    assert is_unique(tmp_path / "one", [ADA], "Ben Roe", spouse_of, "Ada Quill")
    assert not is_unique(
        tmp_path / "two", [ADA, page("Cy Vane", spouse="Ada Quill")], "Ben Roe", spouse_of, "Ada Quill"
    )


def fault_of(folder, articles, tree, answer):
    prover = prover_for(open_graph(datagen.open_corpus(datagen.make_corpus(articles, folder)), relation_table()))
    proved = prover.fault(Question(id="q", question="Which one?", answer=answer, tree=tree), tree)
    return proved if isinstance(proved, str) else None


def test_a_clue_that_adds_nothing_is_found(tmp_path):
    clues = (replace(BORN_IN, child=1), Clue("fact", 2, relation="spouse"))
    tree = Tree((Node("Ada Quill", clues), Node("Ormsby"), Node("Ben Roe")))
    assert fault_of(tmp_path, [ADA], tree, "Ada Quill") == "clue_not_needed"


@pytest.mark.parametrize(("also", "fault"), [({}, None), ({"death_place": "Hale"}, "hop_can_be_skipped")])
def test_a_page_that_shows_a_later_hop_is_found(tmp_path, also, fault):
    articles = [
        page("Ada Quill", spouse="Ben Roe", **also),
        page("Ben Roe", father="Cy Vane"),
        page("Cy Vane", birth_place="Hale"),
    ]
    father, spouse = (
        Clue("inverse_fact", child, relation=name, field=name) for child, name in enumerate(("father", "spouse"), 1)
    )
    nodes = (Node("Cy Vane", (father,), noun="person"), Node("Ben Roe", (spouse,), noun="person"), Node("Ada Quill"))
    tree = Tree(nodes, "birth_place", relation="birth_place", single=True, unit="entity")
    assert hops_of(tree) == 3 and fault_of(tmp_path, articles, tree, "Hale") == fault
