import re
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen.retrac.agent.rule_teacher.notes import Notes
from datagen.retrac.agent.rule_teacher.teacher import Researcher
from datagen.retrac.questions.generate import own_questions
from datagen.retrac.questions.templates import read_puzzle
from datagen_formats.answers import answer_in
from datagen_formats.messages import Message
from datagen_formats.state import State, urls_in


def reply(messages, want_state=False):
    """From a researcher that has seen nothing but these messages."""
    return Message("assistant", Researcher().state(messages).render()) if want_state else Researcher().turn(messages)


@dataclass
class Round:
    messages: list
    state: str

    @property
    def calls(self):
        return [call for message in self.messages for call in message.calls]

    @property
    def answer(self):
        return answer_in(self.messages[-1].content)


def one_round(corpus, question, state="", turns=64):
    toolbox = datagen.Toolbox(corpus)
    messages = [Message("user", f"<state>{state}</state>\n<question>{question}</question>")]
    for _ in range(turns):
        messages.append(reply(messages))
        if not messages[-1].calls:
            break
        (call,) = messages[-1].calls
        messages.append(Message("tool", toolbox.call(call.name, call.function.arguments), tool_call_id=call.id))
    return Round(messages, reply([*messages, Message("user", "Write the state.")], want_state=True).content)


def until_solved(corpus, question, keep=lambda state: state, **options):
    rounds = [one_round(corpus, question, **options)]
    while State.parse(rounds[-1].state).gaps != "None" and len(rounds) < 60:
        rounds.append(one_round(corpus, question, keep(rounds[-1].state), **options))
    return rounds


@pytest.fixture(scope="module")
def solved(fiction, plain):
    return [(one, until_solved(wiki, one.question)) for wiki in (fiction, plain) for one in own_questions(wiki, 25)]


@pytest.fixture(scope="module")
def hard(fiction):
    titled = (question for question in own_questions(fiction, 25) if not question.tree.attribute)
    return max(titled, key=lambda question: question.difficulty.tool_calls)


def test_it_answers_every_question_from_the_messages_alone(solved):
    assert [rounds[-1].answer for _, rounds in solved] == [question.answer for question, _ in solved]


def test_a_researcher_that_goes_on_from_turn_to_turn_says_what_a_new_one_would(solved):
    researcher = Researcher()
    for one in (one for _, rounds in solved for one in rounds):
        for at in (*range(1, len(one.messages), 2), 1, len(one.messages) - 1, len(one.messages) - 1):
            assert researcher.turn(one.messages[:at]) == one.messages[at]
        assert researcher.state(one.messages).render() == one.state


def test_a_round_has_at_most_twenty_calls_and_is_cut_short_only_there(solved):
    assert any(rounds[2:] for _, rounds in solved)
    for _, rounds in solved:
        assert [len(one.calls) for one in rounds[:-1]] == [20] * len(rounds[:-1]) and len(rounds[-1].calls) <= 20
        assert all(message.reasoning_content for one in rounds for message in one.messages if message.calls)


def test_it_makes_no_call_beyond_the_work_and_one_guess_a_round(solved):
    for question, rounds in solved:
        calls = sum(len(one.calls) for one in rounds)
        assert abs(calls - question.difficulty.tool_calls) <= 2 * len(rounds[:-1])


def test_it_cites_only_pages_that_it_has_opened(solved):
    for _, rounds in solved:
        opened = set()
        for one in rounds:
            opened |= {call.arguments["url"][0] for call in one.calls if call.name == "visit"}
            assert set(re.findall(r"Source: visit \| URL: (\S+)", one.state)) <= opened
            assert urls_in(one.messages[-1].content) <= urls_in(" ".join(opened))


def test_what_a_state_calls_verified_is_true(solved):
    for question, rounds in solved:
        truth = {letter: question.tree.nodes[n].title for n, letter in read_puzzle(question.question).letters.items()}
        for one in rounds:
            assert State.parse(one.state).is_complete("full")
            claims = re.findall(r"^- (\w) is (not )?“(.*?)”: .*Verified: yes", one.state, re.MULTILINE)
            assert claims and all((truth[letter] == title) != bool(denied) for letter, denied, title in claims)


def test_a_state_reads_back_as_the_notes_that_it_was_written_from(solved):
    for question, rounds in solved:
        for one in rounds:
            assert Notes.read(read_puzzle(question.question), one.state).state().render() == one.state


def test_out_of_turns_it_gives_a_candidate_and_calls_it_a_guess(fiction, hard):
    first = one_round(fiction, hard.question)
    assert fiction.page(first.answer).categories == fiction.page(hard.root).categories
    assert "only a guess" in first.messages[-1].content


def test_a_solved_question_costs_one_call_to_check_in_later_rounds(fiction, hard):
    later = one_round(fiction, hard.question, until_solved(fiction, hard.question)[-1].state)
    assert [call.name for call in later.calls] == ["visit"] and later.answer == hard.answer


def test_a_wrong_answer_in_the_state_is_found_out(fiction, hard):
    state, right = until_solved(fiction, hard.question)[-1].state, fiction.page(hard.root)
    wrong = next(one for one in fiction.articles() if one.categories == right.categories and one != right)
    later = one_round(fiction, hard.question, state.replace(right.url, wrong.url).replace(right.title, wrong.title))
    assert later.answer == hard.answer


def test_the_base_sections_are_enough_to_go_on_from(fiction, hard):
    rounds = until_solved(fiction, hard.question, keep=lambda state: state.partition("\n\n5) ")[0])
    assert rounds[-1].answer == hard.answer and len(rounds) < 8


def test_rounds_that_the_loop_cuts_short_still_add_up(fiction, hard):
    rounds = until_solved(fiction, hard.question, turns=3)
    assert State.parse(rounds[-1].state).answer == hard.answer
    assert sum(len(one.calls) for one in rounds) == hard.difficulty.tool_calls


def test_in_another_corpus_it_gives_up_and_says_so(plain, hard):
    first = one_round(plain, hard.question)
    assert first.answer is None and "could not identify" in first.messages[-1].content
    assert one_round(plain, hard.question, first.state).calls == []


def test_a_question_in_other_words_gets_one_search_and_a_guess(fiction, hard):
    question = f"What do we know of {hard.root}?"
    first = one_round(fiction, question)
    assert [call.name for call in first.calls] == ["search", "visit"] and first.answer == hard.root
    later = one_round(fiction, question, first.state)
    assert (later.calls, later.answer, later.state) == ([], hard.root, first.state)


@given(data=st.data())
def test_no_damage_to_a_state_stops_it(solved, data):
    question, rounds = data.draw(st.sampled_from(solved))
    lines = data.draw(st.lists(st.sampled_from(rounds[0].state.split("\n")) | st.text(max_size=20), max_size=12))
    state = "\n".join(lines)
    messages = [Message("user", f"<state>{state}</state><question>{question.question}</question>")]
    while (message := reply(messages)).calls:
        messages += [message, Message("tool", "Error: nothing works")]
    assert "<answer>" in message.content and State.parse(reply(messages, want_state=True).content).is_complete("full")


def test_on_the_default_corpus_accuracy_rises_by_round_and_later_rounds_are_kept(tmp_path):
    dataset = datagen.make_samples(out=tmp_path, limit=30)
    rows = [*dataset.rows(), *dataset.rows("rejected")]
    right = [sum(bool(row["correct"]) for row in rows if row["round"] == number) for number in (1, 2, 3, 4)]
    assert right[0] < right[1] < right[3] and right[3] >= 27
    assert {1, 2, 3} <= {row["round"] for row in dataset.rows()}
