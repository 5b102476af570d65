import re
from random import Random

import pytest

import datagen
from datagen.retrac.questions.statements import checked_relation
from datagen_formats.questions import Clue
from datagen_formats.state import tagged
from tests.retrac.distill.server import ChatServer, refuse, say

VERBS = ("studied under", "succeeded", "was deposed by", "was knighted by", "married")


def biographies(count=150):
    rng = Random(0)
    names = sorted({"".join(rng.choices("bdgklmnprst") + rng.choices("aeioukr", k=6)).title() for _ in range(count)})
    for name in names:
        others = rng.sample([other for other in names if other != name], 3)
        told = [
            f"In later years, {name} {verb} {other}." for verb, other in zip(rng.sample(VERBS, 3), others, strict=True)
        ]
        yield datagen.Article(title=name, text=" ".join([f"{name} was a famous potter.", *told]), links=tuple(others))


def stage(request):
    starts = {
        "Read the sentence": "fact",
        "Say what kind": "noun",
        "A program composed": "smooth",
        "Answer this": "unaided",
    }
    return next((name for start, name in starts.items() if request.text.startswith(start)), "aided")


class Model:
    """It knows the answers of the questions that it was given. `faults` makes it fail on some, by their number."""

    def __init__(self, questions=(), faults=(), smoothing=lambda text: text):
        self.questions, self.faults, self.smoothing = list(questions), dict(faults), smoothing

    def __call__(self, request):
        if stage(request) == "noun":
            return say("potter")
        if stage(request) == "fact":
            sentence, one, other = re.findall(r"Sentence: (.*)\nA: (.*)\nB: (.*)", request.text)[-1]
            verb = next(verb for verb in VERBS if verb in sentence)
            return say("NONE" if verb == "married" else f"{one} | {verb} | {other}\n\nThis follows from the sentence.")
        text = tagged(request.text, "question")
        if stage(request) == "smooth":
            return say(f"<question>{self.smoothing(text)}</question>")
        numbers = (n for n, each in enumerate(self.questions) if text in (each.question, self.smoothing(each.question)))
        fault, question = self.faults.get(number := next(numbers)), self.questions[number]
        if stage(request) == "aided" and fault == "misled":
            facts = tagged(request.text, "facts")
            named = "|".join(re.escape(node.title) for node in question.tree.nodes)
            return say(re.search(rf"(?m)^(?!{named})(.+?) (?:[a-z]+ed|is|was|has|had|[a-z]{{3,}}s) ", facts)[1])
        knows = fault != "lost" if stage(request) == "aided" else fault == "easy"
        return say(f"<answer>{question.answer if knows else 'Something else'}</answer>")


@pytest.fixture(scope="module")
def questions(fiction, tmp_path_factory):
    """In the order in which they are made."""
    folder, found = tmp_path_factory.mktemp("made"), []
    for count in range(1, 11):
        found += set(datagen.read_questions(datagen.make_questions(fiction, folder, count=count, kind="tree"))) - {
            *found
        }
    return found


def test_a_question_is_dropped_if_the_model_knows_it_cannot_follow_it_or_takes_the_near_miss(cli, questions):
    with ChatServer(Model(questions, enumerate(["easy", "lost", "misled"]))) as server:
        run = cli(
            "questions", "--count", 4, "--kind", "tree", "--writer", "m", "--base-url", server.url, "--out", "made"
        )
    assert run.code == 0 and cli("validate", "made", "--corpus", "fiction").code == 0
    dataset = datagen.open_dataset("made")
    reasons = {row["id"]: row["reason"] for row in dataset.rows("rejected")}
    assert [reasons[question.id] for question in questions[:3]] == [
        "answered_without_tools",
        "not_answered_from_evidence",
        "picked_near_miss",
    ]
    assert {(row["question"], row["writer"]) for row in dataset.rows()} == {(q.question, "m") for q in questions[3:7]}
    assert all(questions[0].root not in each.text for each in server.requests if stage(each) == "unaided")


@pytest.mark.parametrize(
    ("smoothing", "is_kept"),
    [
        (lambda text: text.replace(" and ", " and also "), True),
        (lambda text: text + " It was in 1750.", False),
        (lambda text: text.partition(". ")[2], False),
        (lambda text: "Certainly! What would you like?", False),
    ],
)
def test_a_smoothing_that_adds_or_loses_anything_falls_back_to_the_composed_text(
    questions, tmp_path, smoothing, is_kept
):
    with ChatServer(Model(questions, smoothing=smoothing)) as server:
        made = datagen.make_questions(out=tmp_path, count=3, kind="tree", writer="m", base_url=server.url)
    composed = {question.question for question in questions[:3]}
    assert {row["question"] for row in made.rows()} == ({*map(smoothing, composed)} if is_kept else composed)
    assert datagen.validate(made, corpus="fiction").ok


def test_no_reply_is_paid_for_twice_after_a_failure_a_larger_count_or_overwrite(questions, tmp_path):
    model, options = Model(questions), {"out": tmp_path, "kind": "tree", "writer": "m", "retries": 0}
    with ChatServer(lambda request: model(request) if stage(request) == "unaided" else refuse(401)) as server:
        with pytest.raises(datagen.DatagenError):
            datagen.make_questions(count=4, base_url=server.url, **options)
        server.script, server.requests = model, []
        datagen.make_questions(count=4, base_url=server.url, **options)
        assert len(server.requests) == 4 * 2
        assert datagen.make_questions(count=6, base_url=server.url, **options).counts.kept == 6
        datagen.make_questions(count=6, base_url=server.url, overwrite=True, **options)
        assert len(server.requests) == 4 * 2 + 2 * 3
        datagen.make_questions(count=6, base_url=server.url, fresh=True, **options)
        assert len(server.requests) == 4 * 2 + 2 * 3 + 6 * 3


def test_a_model_that_gets_nothing_through_is_stopped_after_a_hundred(cli):
    with ChatServer(lambda request: say("I cannot say.")) as server:
        run = cli("questions", "--count", 900, "--writer", "m", "--base-url", server.url)
    assert run.code == 1 and "not_answered_from_evidence" in run.err and len(server.requests) == 2 * 100


def follow_facts(request):
    """Answers a chain from the listed facts: its far end is in one fact only, and is not named in the question."""
    names = re.findall(r"[A-Z]\w+", tagged(request.text, "facts"))
    [answer] = (name for name in names if names.count(name) == 1 and name not in tagged(request.text, "question"))
    return say(f"<answer>{answer}</answer>")


def test_on_prose_the_model_states_each_link_once_and_the_questions_can_be_researched(tmp_path):
    corpus, model = datagen.make_corpus(biographies(), tmp_path / "wiki"), Model()
    others = {"unaided": lambda request: say("<answer>Nobody</answer>"), "aided": follow_facts}
    with ChatServer(lambda request: others.get(stage(request), model)(request)) as server:
        made = datagen.make_questions(
            corpus, tmp_path / "made", count=15, kind="chain", writer="m", base_url=server.url
        )
    assert len({request.text for request in server.requests}) == len(server.requests)
    for question in datagen.read_questions(made):
        assert "potter" in question.question and not re.search("married|article|links", question.question)
        for node in question.tree.nodes:
            for clue in node.clues:
                said = clue.wording.replace("{}", question.tree.nodes[clue.child].title)
                assert (f"{said} {node.title}" if clue.wording[0] == "{" else f"{node.title} {said}") in clue.evidence
    assert datagen.validate(made, corpus=corpus).errors == []
    samples = datagen.make_samples(corpus=corpus, questions=made, out=tmp_path / "samples", rounds=1, min_turns=0)
    assert [row["correct"] for row in samples.rows()] == [True] * 15


@pytest.mark.parametrize(
    ("statement", "relation"),
    [
        ("Tessa Morland | sailed to | Kestrel Bay", "sailed to"),
        ("Tessa Morland | sailed to the | Kestrel Bay.\n\nNote: so it says.", "sailed to"),
        ("Tessa Morland | later sailed to | Kestrel Bay", "sailed to"),
        ("NONE", ""),
        ("Tessa Morland | sailed to | the bay", ""),
        ("She | sailed to | Kestrel Bay", ""),
        ("Tessa Morland | in 1831 sailed to | Kestrel Bay", ""),
        ("Tessa Morland | left Dunmore and sailed to | Kestrel Bay", ""),
        ("Tessa Morland | was born in | Kestrel Bay", ""),
        ("Tessa Morland | secretly sailed to | Kestrel Bay", ""),
        ("Tessa Morland | never sailed to | Kestrel Bay", ""),
    ],
)
def test_a_statement_needs_both_names_and_nothing_that_the_sentence_lacks(statement, relation):
    clue = Clue("statement", phrase="sailed to", evidence="In 1831 she left Dunmore and later sailed to Kestrel Bay.")
    assert checked_relation(statement, "Tessa Morland", "Kestrel Bay", clue) == relation


@pytest.mark.parametrize("test", ["unaided", "aided"])
def test_a_question_whose_test_the_service_refuses_is_dropped_and_the_run_finishes(fiction, questions, tmp_path, test):
    model = Model(questions)

    def script(request):
        is_refused = stage(request) == test and questions[0].question in request.text
        return refuse(400, "Content Exists Risk") if is_refused else model(request)

    with ChatServer(script) as server:
        made = datagen.make_questions(fiction, tmp_path / "out", count=2, kind="tree", writer="m", base_url=server.url)
    assert (made.counts.kept, made.counts.dropped["refused"]) == (2, 1)
