import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen.retrac.agent.rule_teacher.teacher import Researcher
from datagen.retrac.questions.generate import own_questions
from datagen_formats.answers import answer_in
from datagen_formats.messages import Message
from datagen_formats.state import State, urls_in


@dataclass
class Round:
    messages: list
    state: str

    @property
    def calls(self):
        return [call for message in self.messages for call in message.calls]

    @property
    def answer(self):
        return answer_in(self.messages[-1].content) if self.messages[-1].role == "assistant" else None


def one_round(corpus, question, state="", turns=64, most_chars=None):
    """Each message comes from a new researcher, which has seen nothing but the masked tree and the messages."""
    toolbox, tree = datagen.Toolbox(corpus), question.tree.masked()
    messages = [Message("user", f"<state>{state}</state>\n<question>{question.question}</question>")]
    for _ in range(turns):
        messages.append(Researcher(tree).turn(messages))
        if not messages[-1].calls:
            break
        (call,) = messages[-1].calls
        messages.append(
            Message("tool", toolbox.call(call.name, call.function.arguments)[:most_chars], tool_call_id=call.id)
        )
    return Round(messages, Researcher(tree).state([*messages, Message("user", "Write the state.")]).render())


def until_solved(corpus, question, keep=lambda state: state, **options):
    rounds = [one_round(corpus, question, **options)]
    while rounds[-1].answer is None and len(rounds) < 30:
        rounds.append(one_round(corpus, question, keep(rounds[-1].state), **options))
    return rounds


@pytest.fixture(scope="module")
def asked(fiction, plain, music, tmp_path_factory):
    sets = [
        (wiki, datagen.make_questions(wiki, tmp_path_factory.mktemp("made"), count=20, seed=5))
        for wiki in (fiction, plain, music)
    ]
    sets.append((fiction, datagen.make_questions(fiction, tmp_path_factory.mktemp("made"), count=5, kind="count")))
    return [(wiki, question) for wiki, made in sets for question in datagen.read_questions(made)]


@pytest.fixture(scope="module")
def solved(asked):
    return [(question, one_round(wiki, question)) for wiki, question in asked]


@pytest.fixture(scope="module")
def long(fiction):
    return next(question for question in own_questions(fiction, 5) if not question.tree.attribute)


def test_it_answers_every_question_with_the_calls_that_the_row_gives(solved):
    assert all(datagen.grade(one.answer, question.answers) for question, one in solved)
    assert [len(one.calls) for _, one in solved] == [question.difficulty.tool_calls for question, _ in solved]


def test_it_types_no_hidden_name_before_a_tool_has_shown_it(solved):
    for question, one in solved:
        hidden = [question.tree.nodes[index].title for index in question.tree.hidden]
        assert not any(title in repr(question.tree.masked()) for title in hidden)
        for at, message in enumerate(one.messages):
            shown = "\n".join(each.content for each in one.messages[:at])
            said = f"{message.reasoning_content} {[call.arguments for call in message.calls]}"
            assert message.role != "assistant" or all(title in shown for title in hidden if title in said)


def test_it_searches_with_plain_keywords_but_for_link_questions(solved):
    for question, one in solved:
        queries = [query for call in one.calls if call.name == "search" for query in call.arguments["query"]]
        assert any(re.search('"|linksto:|incategory:', query) for query in queries) == (question.kind == "link")


def test_it_cites_only_pages_that_it_has_opened(solved):
    for _, one in solved:
        opened = "\n".join(
            message.content for message in one.messages if message.content.startswith(("Page:", "No such"))
        )
        assert urls_in(one.state) and urls_in(one.state) | urls_in(one.messages[-1].content) <= urls_in(opened)


def test_a_researcher_that_goes_on_from_turn_to_turn_says_what_a_new_one_would(solved):
    for question, one in solved[::4]:
        researcher = Researcher(question.tree.masked())
        for at in (*range(1, len(one.messages), 2), 1, len(one.messages) - 1, len(one.messages) - 1):
            assert researcher.turn(one.messages[:at]) == one.messages[at]


@pytest.mark.parametrize("sections", [5, 8])
def test_rounds_that_are_cut_short_name_no_answer_and_add_up(asked, sections):
    def keep(state):
        return State(*State.parse(state).sections[:sections]).render()

    for wiki, question in asked[::3]:
        *early, last = until_solved(wiki, question, keep, turns=7 if sections == 5 else 4)
        assert datagen.grade(last.answer, question.answers)
        assert all(State.parse(one.state).answer in ("None", last.answer) for one in early)


def test_results_that_are_clipped_only_cost_it_calls(fiction, long):
    assert one_round(fiction, long, most_chars=2500).answer == long.answer


def test_an_answer_that_is_handed_down_is_checked_with_one_call(fiction, long):
    again = one_round(fiction, long, one_round(fiction, long).state)
    assert (len(again.calls), again.answer) == (1, long.answer)


def test_a_wrong_answer_in_the_state_is_never_given(fiction, long):
    wrong = long.tree.nodes[-1].title
    assert one_round(fiction, long, one_round(fiction, long).state.replace(long.answer, wrong)).answer != wrong


def test_in_another_corpus_it_gives_up_and_does_not_guess(plain, long):
    one = one_round(plain, long)
    assert one.messages[-1].content.endswith("<answer>Unknown</answer>") and State.parse(one.state).answer == "None"


@given(st.data())
def test_no_damage_to_a_state_stops_it(solved, data):
    question, one = data.draw(st.sampled_from(solved))
    lines = data.draw(st.lists(st.sampled_from(one.state.split("\n")) | st.text(max_size=20), max_size=12))
    opening = Message("user", "<state>{}</state>".format("\n".join(lines)))
    message = Researcher(question.tree.masked()).turn([opening])
    assert message.calls or "<answer>" in message.content


def test_it_refuses_questions_without_a_tree_and_names_the_flag(cli, tmp_path):
    (tmp_path / "own.jsonl").write_text(json.dumps({"question": "Who wrote Emma?", "answer": "Jane Austen"}))
    for words in (["distill", "--questions", "own.jsonl"], ["research", "Who wrote Emma?"]):
        run = cli(*words)
        assert run.code == 2 and "--teacher" in run.err
    assert not (tmp_path / "data/samples/manifest.json").exists()


def test_research_takes_one_of_our_own_questions_with_no_teacher(long, tmp_path):
    assert datagen.research(long, rounds=1, out=tmp_path).answer == long.answer


def test_questions_of_format_1_can_still_be_distilled(tmp_path):
    shutil.copytree(Path(__file__).parents[3] / "released/format-1", tmp_path, dirs_exist_ok=True)
    options = {"corpus": tmp_path / "corpus", "questions": tmp_path / "questions", "rounds": 1, "min_turns": 0}
    assert [row["correct"] for row in datagen.make_samples(out=tmp_path / "new", **options).rows()] == [True, True]


def test_plain_distill_keeps_a_long_right_round_of_each_of_its_long_questions(tmp_path):
    made = datagen.make_samples(out=tmp_path, limit=12)
    assert all(row["hidden_nodes"] >= 8 and len(row["question"].split()) <= 160 for row in made.rows("questions"))
    rows = list(made.rows("samples"))
    assert len(rows) == 12 and all(row["correct"] and row["answer_grounded"] for row in rows)
    assert all(row["turns"] - 5 < row["answer_turn"] < row["turns"] for row in rows if row["answer_turn"] > 10)


def test_the_cold_start_recipe_keeps_open_rounds_and_those_that_go_on_from_them(tmp_path):
    made = datagen.make_samples(out=tmp_path / "kept", limit=8, max_turns=6, min_turns=3, keep_open=True)
    rows = list(made.rows("samples"))
    open_rows = [row for row in rows if row["final_answer"] is None]
    assert len(open_rows) >= 16 and all(
        row["correct"] is None and "is open: find" in row["state"] for row in open_rows if row["round"] == 1
    )
    assert 4 * sum("is open: find" in row["messages"][1]["content"] for row in rows) >= len(rows)
    assert datagen.validate(made).ok
    assert datagen.filter_samples(made, out=tmp_path / "closed", min_turns=3).counts.kept == len(rows) - len(open_rows)
    assert (
        list(datagen.filter_samples(made, out=tmp_path / "same", min_turns=3, keep_open=True).rows("samples")) == rows
    )


@pytest.mark.parametrize(
    ("query", "turn", "kept"), [(None, None, 0), ("Nowhere Zzyzx", None, 0), ("first page", 1, 1)], ids=str
)
def test_an_answer_from_memory_is_not_grounded_even_if_the_teacher_searches_for_it(tmp_path, query, turn, kept):
    def teacher(messages, tools):
        if not tools:
            return "0) Current Answer\nNowhere Zzyzx"
        if query and messages[-1].role == "user":
            call = {
                "id": "1",
                "type": "function",
                "function": {"name": "search", "arguments": json.dumps({"query": [query]})},
            }
            return {"role": "assistant", "content": "", "tool_calls": [call]}
        return "<answer>Nowhere Zzyzx</answer>"

    text = "The first page tells of Nowhere Zzyzx." if turn else "The first page."
    corpus = datagen.make_corpus([datagen.Article(title="One", text=text)], tmp_path / "wiki")
    (tmp_path / "own.jsonl").write_text(json.dumps({"question": "Where?", "answer": "Nowhere Zzyzx"}))
    options = {"teacher": teacher, "rounds": 1, "min_turns": 0, "grounded_only": True}
    made = datagen.make_samples(corpus=corpus, questions=tmp_path / "own.jsonl", out=tmp_path / "made", **options)
    [row] = made.rows("samples" if kept else "rejected")
    assert (row["answer_turn"], row.get("reason")) == (turn, None if kept else "ungrounded_answer")
