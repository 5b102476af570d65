"""The state, messages and replies, as text."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datagen.llm.completions import parse_reply
from datagen_formats.conversations import read_conversation
from datagen_formats.messages import CallFault, Function, Message, ToolCall, check_messages, schemas_of
from datagen_formats.state import HEADINGS, State, urls_in
from tests.retrac.distill.scripts import TOOLS_JSON
from tests.retrac.distill.server import say

bodies = st.text("abc XYZ019.:-*#)\n\u2028é", max_size=40).map(str.strip)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["query", "page", "url", "goal", "role", "content"]), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(st.lists(st.none() | bodies, min_size=8, max_size=8))
def test_a_rendered_state_parses_back(sections):
    assert State.parse(State(*sections).render()) == State(*sections)


@pytest.mark.parametrize(
    "layout",
    [
        "{n}) {title}\n",
        "## {n}) {title}\n\n",
        "**{n}. {title}:** ",
        "### **{n}) {title}**\r\n",
        "{n}) **{title}**: ",
        "# {title}\n",
    ],
)
@pytest.mark.parametrize("spell", [str, str.upper, lambda title: title.replace("&", "and")])
def test_headings_may_be_markdown(layout, spell):
    parts = (layout.format(n=n, title=spell(title)) + f"- body {n}\n" for n, title in enumerate(HEADINGS))
    assert State.parse("Here it is.\n" + "".join(parts)).sections == tuple(f"- body {n}" for n in range(8))


def test_a_sentence_that_starts_like_a_heading_is_not_one():
    state = State.parse("0) Current Answer\nVell\nFailed attempts at Orm were many.\n1) Check the mill")
    assert state.failed is state.facts is None
    assert not state.is_complete("base")


def test_a_url_is_the_same_however_it_is_cited():
    shown = urls_in("URL: https://w.example/wiki/Caf%C3%A9_(town)\n")
    for cited in ("[x](https://w.example/wiki/Café_(town)).", "[URL: https://w.example/wiki/Café_(town)#Past | no]"):
        assert urls_in(cited) == shown
    assert urls_in("https://w.example/wiki/Café") != shown


@given(st.sampled_from(["search", "visit"]), values)
def test_the_schema_check_equals_a_plain_one(name, arguments):
    def strings(value):
        return isinstance(value, str) or (isinstance(value, list) and value and all(isinstance(v, str) for v in value))

    given = arguments if isinstance(arguments, dict) else {}
    page = given.get("page", 1)
    fits = {
        "search": strings(given.get("query")) and type(page) is int and page >= 1,
        "visit": strings(given.get("url")) and isinstance(given.get("goal"), str),
    }
    read = schemas_of(TOOLS_JSON).read(ToolCall("1", Function(name, json.dumps(arguments))))
    assert isinstance(read, CallFault) != bool(fits[name])


ASK, ANSWER = Message("user", "?"), Message("assistant", "!")
CALL = Message("assistant", "", tool_calls=(ToolCall.of("1", "search", query="x"),))
RESULT = Message("tool", "found", tool_call_id="1")


@pytest.mark.parametrize(
    ("messages", "codes"),
    [
        ([ASK, CALL, RESULT, ANSWER], []),
        ([ASK, CALL, ANSWER], ["call_without_result"]),
        ([ASK, CALL, RESULT, RESULT, ANSWER], ["result_without_call"]),
        ([ASK, Message("assistant", "<tool_call>")], ["raw_tool_call"]),
        ([ASK, Message("assistant", " ")], ["empty_message"]),
        ([ANSWER], ["bad_role_order"]),
        ([ASK, CALL, RESULT], ["bad_role_order"]),
    ],
)
def test_each_fault_of_a_conversation_has_its_code(messages, codes):
    assert [code for code, _ in check_messages(messages, TOOLS_JSON)] == codes


@given(st.text(st.characters(), max_size=30), st.text(st.characters(), max_size=30))
def test_any_reply_can_be_stored_and_read_back(text, reasoning):
    message = parse_reply(json.dumps(say(text, reasoning=reasoning).body).encode(), 0, 0).message
    assert msgspec.json.decode(msgspec.json.encode(message), type=Message) == message


@given(values)
def test_any_value_is_a_conversation_or_a_value_error(value):
    try:
        messages = read_conversation(value)
    except ValueError:
        return
    assert read_conversation(msgspec.to_builtins(messages)) == messages
