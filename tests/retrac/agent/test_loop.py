"""The protocol, and what becomes of each kind of reply."""

import json
import re
from itertools import count, pairwise

import polars as pl
import pytest

from datagen_formats.messages import check_messages, messages_of
from datagen_formats.state import State, tagged
from tests.retrac.distill.scripts import STATE, URL, at_turn, is_first_round, researcher, rows, unless
from tests.retrac.distill.server import ChatServer, Response, call, refuse, say


def wants_state(request):
    return request.wants_state


def rejected():
    (row,) = rows(config="rejected")
    return row


def test_each_round_is_one_sound_sample_that_loads_in_datasets_and_polars(distill, load_dataset):
    run = distill("--rounds", 4)
    samples = load_dataset("out")["train"].to_list()
    assert samples == pl.scan_ipc("out/samples/*").collect().to_dicts()
    assert [(row["id"], row["round"], row["turns"]) for row in samples] == [(f"q0-r{n}", n, 3) for n in range(1, 5)]
    for row in samples:
        roles = [message["role"] for message in row["messages"]]
        assert roles == ["system", "user", *["assistant", "tool"] * 2, "assistant", "user", "assistant"]
        assert (row["final_answer"], row["answer"], row["correct"]) == ("Vell", "The Vell", True)
        assert (row["state"], row["state_complete"], row["state_grounded"]) == (STATE, True, True)
        assert not list(check_messages(messages_of(row["messages"]), row["tools"]))
    assert [row["repeated_calls"] for row in samples] == [0, 2, 2, 2]
    assert load_dataset("out", "questions")["train"]["id"] == ["q0"]
    assert "4        1     1   100%      100%" in run.out


def test_history_is_only_appended_to_and_a_later_round_starts_from_the_latest_state_alone(distill, server):
    states = count(1)
    server.script = lambda request: say(f"{STATE} #{next(states)}") if request.wants_state else researcher(request)
    distill("--rounds", 3)
    for start in (0, 4, 8):
        round = server.requests[start : start + 4]
        assert all(b.messages[: len(a.messages)] == a.messages and a["tools"] == b["tools"] for a, b in pairwise(round))
        assert [request.wants_state for request in round] == [False, False, False, True]
    opening = server.requests[8]
    assert len(opening.messages) == 2
    assert tagged(opening.text, "state") == f"{STATE} #2"
    assert opening.text.index("<state>") < opening.text.index("<question>")
    assert "The Vell" not in json.dumps(server.requests)


def test_the_base_state_has_five_sections_and_may_follow_the_question(distill, server):
    server.script = unless(wants_state, say(State(*["x"] * 5).render()))
    distill("--rounds", 2, "--state", "base", "--state-position", "after")
    assert "4) Uncertainties" in server.requests[3].text and "5) Failed" not in server.requests[3].text
    assert server.requests[4].text.index("<question>") < server.requests[4].text.index("<state>")
    assert [row["state_complete"] for row in rows()] == [True, True]


@pytest.mark.parametrize(
    ("fields", "content", "sent_back"),
    [
        ({"reasoning": "Hm."}, "Go.", {"content": "Go.", "reasoning": "Hm."}),
        ({"reasoning_content": "Hm."}, "Go.", {"content": "Go.", "reasoning_content": "Hm."}),
        ({}, "Hm.\n</think>\n\nGo.", {"content": "<think>\nHm.\n</think>\n\nGo."}),
        ({}, "<think>Hm.</think>Go.", {"content": "<think>\nHm.\n</think>\n\nGo."}),
    ],
)
def test_reasoning_is_stored_in_one_field_and_sent_back_as_it_came(distill, server, fields, content, sent_back):
    server.script = unless(at_turn(0), call("search", {"query": "river"}, content, **fields))
    distill()
    stored, sent = rows()[0]["messages"][2], server.requests[1].messages[2]
    assert (stored["content"], stored["reasoning_content"]) == ("Go.", "Hm.")
    assert {name: sent[name] for name in sent.keys() - {"role", "tool_calls"}} == sent_back


def test_reasoning_is_not_part_of_the_answer(distill, server):
    server.script = unless(at_turn(2), say("Maybe <answer>Orm</answer>? No.</think>Vell"))
    distill()
    assert rows()[0]["final_answer"] == "Vell"


@pytest.mark.parametrize(
    ("reply", "ending", "reason"),
    [
        (say('<tool_call>{"name": "search"}</tool_call>'), "raw_call", "invalid_tool_call"),
        (say(None, reasoning='I will <tool_call>{"name": "search"}'), "raw_call", "invalid_tool_call"),
        (say(None), "empty_reply", "no_final_answer"),
        (say("<answer>Vell</answer> and", "length"), "cut_off", "no_final_answer"),
        (say("<think>Still thinking", "length"), "cut_off", "no_final_answer"),
        (call("search", {"query": "Orm"}, finish="length"), "cut_call", "invalid_tool_call"),
        (call("search", {"query": "Orm"}, tokens=(100, 8192)), "cut_call", "invalid_tool_call"),
        (say("<answer>Unknown.</answer>"), "answered", "no_final_answer"),
    ],
)
def test_a_failed_turn_is_no_answer_and_the_state_is_still_written(distill, server, reply, ending, reason):
    server.script = unless(at_turn(2), reply)
    assert distill().code == 1
    row = rejected()
    assert (row["ending"], row["reason"], row["final_answer"], row["state"]) == (ending, reason, None, STATE)


def test_a_cut_call_is_not_run_but_has_a_result(distill, server):
    server.script = unless(at_turn(0), call("search", {"query": "river"}, finish="length"))
    distill()
    assert [message["content"] for message in server.requests[1].messages if message["role"] == "tool"] == [
        "Error: this call was cut off, so it was not run."
    ]


def test_calls_are_run_even_if_the_finish_reason_says_stop(distill, server):
    server.script = unless(at_turn(0), call("search", {"query": "river"}, finish="stop"))
    distill()
    assert URL in rows()[0]["messages"][3]["content"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("search", '{"query": ["riv'), ("search", '{"query": 1}'), ("search", "{}"), ("fly", "{}"), ("visit", "[]")],
)
def test_after_an_invalid_call_the_round_goes_on_and_its_sample_is_dropped(distill, server, name, text):
    server.script = unless(at_turn(0), call(name, text))
    distill()
    row = rejected()
    assert (row["reason"], row["final_answer"]) == ("invalid_tool_call", "Vell")
    assert row["messages"][2]["tool_calls"][0]["function"] == {"name": name, "arguments": text}
    assert row["messages"][3]["content"].startswith("Error")


def test_a_missing_page_and_an_empty_search_are_ordinary_results(distill, server):
    nothing = unless(at_turn(0), call("search", {"query": "zzz"}))
    server.script = unless(at_turn(1), call("visit", {"url": "https://elsewhere.example/x", "goal": ""}), nothing)
    assert distill().code == 0


def test_parallel_calls_each_get_their_result_even_without_ids(distill, server):
    calls = [{"function": {"name": "search", "arguments": {"query": word}}} for word in ("floods", "barley")]
    server.script = unless(at_turn(0), say(None, tool_calls=calls))
    distill()
    asking, first, second = rows()[0]["messages"][2:5]
    assert [made["id"] for made in asking["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]
    assert first["tool_call_id"] != second["tool_call_id"]
    assert "Vell" in first["content"] and "barley" in second["content"]


def test_arguments_are_stored_and_sent_as_the_very_text_that_came(distill, server, load_dataset):
    texts = ['{"query":"one", "a": 0.3, "b": 1e-12}', '{"url": ["Orm"], "goal": "1", "a": "one", "b": {}}']
    server.script = unless(at_turn(0), call("search", texts[0]), unless(at_turn(1), call("visit", texts[1])))
    distill()
    for messages in (load_dataset("out")["train"][0]["messages"], server.requests[-1].messages):
        assert [messages[index]["tool_calls"][0]["function"]["arguments"] for index in (2, 4)] == texts
    assert messages_of(rows()[0]["messages"])[2].calls[0].arguments == {"query": "one", "a": 0.3, "b": 1e-12}


def test_line_separators_half_characters_and_bad_bytes_survive_the_journal_and_arrow(distill, server):
    body = json.dumps(say("a\u2028b\x85c\ud83d BAD <answer>Vell</answer>").body).encode().replace(b"BAD", b"\xff")
    server.script = unless(at_turn(2), Response(body))
    distill()
    assert distill("--min-turns", 2).code == 0
    assert rows()[0]["messages"][6]["content"] == "a\u2028b\x85c? \ufffd <answer>Vell</answer>"
    assert len(server.requests) == 4


def test_the_turn_limit_ends_a_round_after_the_last_result(distill, server):
    distill("--max-turns", 2)
    assert [message["role"] for message in server.requests[-1].messages[-3:]] == ["assistant", "tool", "user"]
    assert (rejected()["ending"], rejected()["turns"]) == ("turn_limit", 2)


def test_tool_output_is_capped(distill, server):
    server.script = unless(at_turn(1), call("visit", {"url": ["Orm"] * 5, "goal": "barley"}))
    distill("--max-tool-chars", 600)
    assert len(rows()[0]["messages"][5]["content"]) == 600


def windowed(size, characters_per_token):
    """A teacher that never stops reading, behind a server that refuses what does not fit, as vLLM does."""

    def script(request):
        prompt = request.bytes // characters_per_token
        if prompt + request.get("max_tokens", 50) > size:
            return refuse(400, f"This model's maximum context length is {size} tokens.")
        if request.wants_state:
            return say(STATE, tokens=(prompt, 50))
        return call("visit", {"url": "Orm", "goal": "barley"}, tokens=(prompt, 20))

    return script


def test_a_round_ends_in_time_to_leave_room_for_its_state(distill, server):
    statuses, script = [], windowed(8000, 4)
    server.models, server.script = {"m": 8000}, lambda request: statuses.append(made := script(request)) or made
    distill("--rounds", 2)
    assert {response.status for response in statuses} == {200}
    assert [(row["ending"], row["state"]) for row in rows(config="rejected")] == [("context_limit", STATE)] * 2
    assert min(request["max_tokens"] for request in server.requests if request.wants_state) >= 2000


@pytest.mark.parametrize("max_tokens", [50, 2000])
def test_a_window_that_the_server_did_not_tell_ends_only_that_round(distill, server, max_tokens):
    server.script = windowed(6000, 2)
    distill("--rounds", 2, "--max-tokens", max_tokens)
    assert [(row["ending"], row["state"]) for row in rows(config="rejected")] == [("context_limit", STATE)] * 2
    later = [json.dumps(request) for request in server.requests if not is_first_round(request)]
    assert len(later) == len(set(later))


def test_a_window_too_small_for_the_prompts_is_refused_before_any_request(distill, server):
    server.models = {"m": 1024}
    assert "1,024 tokens cannot hold" in distill().err
    assert not server.requests


@pytest.mark.parametrize("bad", [say(""), say("<answer>Vell</answer>"), call("search", {}), say("0) Current Answer")])
def test_a_missing_state_is_asked_for_again(distill, server, bad):
    server.script = unless(lambda request: len(server.requests) == 4, bad)
    distill()
    assert server.requests[4].text.startswith(server.requests[3].text + "\n\nReply with the notes alone")
    assert [message["content"] for message in rows()[0]["messages"][-2:]] == [server.requests[3].text, STATE]


@pytest.mark.parametrize("no_room", [say(STATE, "length"), refuse(400, "The prompt is too long")])
def test_a_state_written_from_fewer_results_is_passed_on_but_is_not_trained_on(distill, cli, server, no_room):
    def is_full(request):
        return request.wants_state and is_first_round(request) and URL in request.messages[3]["content"]

    server.script = unless(is_full, no_room)
    assert distill("--rounds", 2).code == 0
    assert server.requests[-5].messages[3]["content"] == "(left out for lack of room)"
    assert (rejected()["round"], rejected()["reason"]) == (1, "history_cut")
    assert tagged(rows()[0]["messages"][1]["content"], "state") == STATE
    cli("filter", "out", "--min-turns", 1, "--out", "again")
    assert [row["round"] for row in rows("again")] == [2]


def test_a_state_that_runs_into_max_tokens_is_asked_for_at_ever_shorter_lengths(distill, server):
    def word_limit(request):
        return int(found[1]) if (found := re.search(r"at most (\d+) words", request.text)) else None

    too_long = say(STATE, "length", tokens=(100, 800))
    server.script = unless(lambda request: request.wants_state and (word_limit(request) or 999) > 100, too_long)
    distill("--max-tokens", 800)
    assert [word_limit(request) for request in server.requests[3:]] == [None, 200, 100]
    assert (rows()[0]["state"], rows()[0]["history_cut"]) == (STATE, False)


def test_a_state_that_never_comes_is_not_passed_on(distill, server):
    server.script = unless(lambda request: request.wants_state and 4 < len(server.requests) < 11, say("Sorry."))
    distill("--rounds", 3)
    assert (rejected()["round"], rejected()["reason"]) == (2, "no_state")
    assert tagged(server.requests[10].text, "state") == STATE


def test_an_invented_url_stays_unsound_in_later_rounds(distill, server):
    invented = "https://wiki.example/wiki/Atlantis"
    visits = unless(at_turn(1), call("visit", {"url": invented, "goal": "floods"}))
    server.script = unless(wants_state, say(f"## 0) Current Answer\nVell, by {invented}"), visits)
    distill("--rounds", 2)
    assert [(row["state_complete"], row["state_grounded"]) for row in rows()] == [(False, False)] * 2


def test_another_model_may_write_the_state_and_never_sees_the_teachers_key(distill, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-teachers-key")
    server.script = unless(at_turn(0), call("search", {"query": "river"}, reasoning="Hm."))
    with ChatServer(lambda request: say(STATE + " By the writer.")) as writer:
        distill("--state-model", "big", "--state-url", writer.url, "--extra-body", '{"top_k": 5}')
    (request,) = writer.requests
    assert (request["model"], request.key, request.get("top_k")) == ("big", None, None)
    assert "reasoning" not in request.messages[2]
    assert not any(request.wants_state for request in server.requests)
    assert rows()[0]["state"].endswith("By the writer.")


def test_a_model_may_read_the_pages(distill, server):
    server.script = unless(lambda request: request["model"] == "reader", say("It floods in spring, says the reader."))
    distill("--extractor", "reader")
    (reading,) = (request for request in server.requests if request["model"] == "reader")
    assert "past Orm" in tagged(reading.text, "page") and tagged(reading.text, "goal") == "floods"
    assert "says the reader" in rows()[0]["messages"][5]["content"]
    assert rows()[0]["prompt_tokens"] == 500


def test_own_prompt_files_replace_the_built_in_ones_as_people_save_them(distill, server, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/System.md").write_bytes("\ufeffBe brief.\r\nIt costs $5.\r\n".encode())
    (tmp_path / "mine/state.txt").write_text("Sum up.")
    server.script = unless(wants_state, say("Free text."))
    distill("--prompts", "mine", "--rounds", 2)
    assert server.requests[0].messages[0]["content"] == "Be brief.\nIt costs $5."
    assert (server.requests[3].text, tagged(server.requests[4].text, "state")) == ("Sum up.", "Free text.")
    (tmp_path / "mine/state.txt").write_text("Sum up well.")
    assert "was made with prompts" in distill("--prompts", "mine", "--rounds", 2).err


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("sytem.txt", "x", "sytem.txt is not a prompt"),
        ("question.txt", "{{ question }} {{ answer }}", "uses {{ answer }}; it can use question"),
        ("question.txt", "{question}", "never shows the question"),
        ("system.txt", "one\n{% if", "system.txt, line 2, is not a Jinja template"),
        ("system.txt", " ", "is empty"),
    ],
)
def test_a_faulty_prompt_file_is_named_before_any_request(distill, server, tmp_path, name, text, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text(text)
    assert message in distill("--prompts", "mine").err
    assert not server.requests
