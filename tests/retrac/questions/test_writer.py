import re

import pytest

import datagen
from datagen.retrac.questions.generate import own_questions
from datagen_formats.state import tagged
from tests.retrac.distill.server import ChatServer, refuse, say


class Model:
    """Words question n as `Riddle n?`, unless `faults` gives it a way to fail."""

    def __init__(self, questions, faults=()):
        self.questions, self.faults = questions, dict(faults)

    def __call__(self, request):
        if skeleton := tagged(request.text, "skeleton"):
            number = [question.question for question in self.questions].index(skeleton)
            question = self.questions[number]
            hidden = question.tree.nodes[question.tree.hidden[0]].title
            wording = {"leaks": question.aliases[-1:] or question.answers, "names": [hidden], "rambles": ["so"] * 130}
            text = " ".join([f"Riddle {number}?", *wording.get(self.faults.get(number), [])])
            if self.faults.get(number) == "chats":
                return say("Certainly! What would you like?")
            return say(f"<question>\n{text}\n</question>", "length" if self.faults.get(number) == "cut" else "stop")
        number = int(re.search(r"Riddle (\d+)", request.text)[1])
        aided = "<evidence>" in request.text
        knows = self.faults.get(number) != "broken" if aided else self.faults.get(number) == "easy"
        return say(f"<answer>{self.questions[number].answer if knows else 'Something else'}</answer>")


@pytest.fixture(scope="module")
def questions(fiction):
    return own_questions(fiction, 110)


def test_each_way_in_which_a_wording_fails_has_its_reason(cli, questions):
    faults = dict(enumerate(["leaks", "names", "rambles", "chats", "cut", "easy", "broken"]))
    with ChatServer(Model(questions, faults)) as server:
        run = cli("questions", "--count", 5, "--writer", "m", "--base-url", server.url, "--out", "made")
    assert run.code == 0
    dataset = datagen.open_dataset("made")
    reasons = {row["id"]: row["reason"] for row in dataset.rows("rejected")}
    assert [reasons[question.id] for question in questions[:7]] == [
        "answer_in_text",
        "names_hidden_node",
        "too_long",
        "no_question_written",
        "reply_cut_off",
        "answered_without_tools",
        "not_answered_from_evidence",
    ]
    assert {(row["question"], row["writer"]) for row in dataset.rows()} == {(f"Riddle {n}?", "m") for n in range(7, 12)}
    assert len(server.requests) == 5 * 1 + 2 + 3 + 5 * 3
    assert server.url not in (dataset.path / "manifest.json").read_text()
    assert cli("validate", "made", "--corpus", "fiction").code == 0


def test_only_the_writer_and_the_second_reader_see_the_evidence(questions, tmp_path):
    with ChatServer(Model(questions)) as server:
        datagen.make_questions(out=tmp_path, count=1, writer="m", base_url=server.url)
    writing, unaided, aided = (request.text for request in server.requests)
    passages = [line for node in questions[0].tree.nodes for clue in node.clues for line in clue.evidence.split("\n")]
    assert all(line in writing and line in aided and line not in unaided for line in passages)
    assert questions[0].root not in unaided and questions[0].question not in aided


def test_no_reply_is_paid_for_twice_after_a_failure_a_larger_count_or_overwrite(questions, tmp_path):
    model, options = Model(questions), {"out": tmp_path, "writer": "m", "retries": 0}
    with ChatServer(lambda request: model(request) if "<skeleton>" in request.text else refuse(401)) as server:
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


def test_a_model_that_gets_nothing_through_is_stopped_after_a_hundred(cli, questions):
    with ChatServer(Model(questions, dict.fromkeys(range(110), "chats"))) as server:
        run = cli("questions", "--count", 900, "--writer", "m", "--base-url", server.url)
    assert run.code == 1 and "100 no_question_written" in run.err and len(server.requests) == 100
