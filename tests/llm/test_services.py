"""Hosted services and other servers, as the loopback server imitates them."""

import json
import random
from pathlib import Path

import pytest

import datagen
from datagen.llm.completions import parse_reply
from tests.retrac.distill import services
from tests.retrac.distill.scripts import STATE, at_turn, number, researcher, rows, unless
from tests.retrac.distill.server import ChatServer, Response, call, refuse, say

NO_REASONING = ("--extra-body", '{"reasoning_effort": "none"}')


def dropped():
    return [(row["question_id"], row["reason"]) for row in rows(config="rejected")]


@pytest.mark.parametrize("more", [(), ("--require-call",)])
@pytest.mark.parametrize(
    "name", ["zai", "gemini", "openrouter", "deepseek", "mistral", "openai", "anthropic", "strict_gateway", "sglang"]
)
def test_each_service_gives_sound_samples_and_turns_down_no_request_of_the_run(distill, server, name, more):
    server.service = getattr(services, name)
    run = distill("--rounds", 2, *NO_REASONING, *more)
    assert run.code == 0, run.err
    assert [(row["correct"], row["state"]) for row in rows()] == [(True, STATE)] * 2
    # OpenAI's error for `max_tokens` names the field that it wants, so each process learns that for itself.
    assert len(server.requests) == 8 + (name == "openai")
    assert datagen.validate("out").ok


@pytest.mark.parametrize("name", ["gemini", "openrouter", "mistral"])
def test_opaque_fields_outlast_a_restart_in_the_journal_and_are_in_no_sample(distill, server, name):
    server.service = getattr(services, name)
    assert distill("--max-total-tokens", 1).code == 1
    assert (distill().code, len(server.requests)) == (0, 4)
    (journal,) = Path("out/journal").rglob("*.jsonl")
    assert "opaque-1234" in journal.read_text() and "opaque-1234" in json.dumps(server.requests[1])
    assert "opaque-1234" not in repr(rows())


def test_a_message_with_any_unknown_fields_goes_back_as_it_came():
    draw = random.Random(0)
    values = ["", "text", 0, False, 1.5, [], {}, [{"a": None}], {"b": ["é\n"]}]

    def unknown():
        return {f"field_{draw.randrange(5)}": draw.choice(values) for _ in range(draw.randrange(3))}

    for _ in range(300):
        function = {"name": "search", "arguments": '{"query":  "a"}'}
        calls = [
            {"id": f"c{n}", "type": "function", "function": function, **unknown()} for n in range(draw.randrange(3))
        ]
        content = draw.choice(["Go.", [services.THINKING, {"type": "text", "text": "Go."}], *[None, ""] * bool(calls)])
        reasoning = {
            name: draw.choice(["", "Hm."]) for name in ("reasoning", "reasoning_content") if draw.random() < 0.5
        }
        response = say(content, **unknown(), **reasoning, **({"tool_calls": calls} if calls else {}))
        reply = parse_reply(json.dumps(response.body, indent=1).encode(), 0, 0)
        assert json.loads(reply.wire) == response.body["choices"][0]["message"]


def test_reasoning_in_content_parts_is_in_the_sample(distill, server):
    server.service = services.mistral
    distill()
    assert {each["reasoning_content"] for each in rows()[0]["messages"] if each["role"] == "assistant"} == {"Hm."}


def test_a_key_in_an_unknown_field_is_written_nowhere(distill, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789-secret")
    server.script = unless(at_turn(0), call("search", {"query": "river"}, debug={"authorization": key}))
    assert distill().code == 0
    assert not any(key in path.read_text() for path in Path("out").rglob("*.jsonl"))


@pytest.mark.parametrize("reason", ["model_context_window_exceeded", "model_length", "MAX_TOKENS", "a new reason"])
def test_a_finish_reason_that_we_do_not_know_is_no_success(distill, server, reason):
    server.script = unless(at_turn(2), say("<answer>Vell</answer> or", reason))
    distill()
    assert (dropped(), rows(config="rejected")[0]["ending"]) == ([("q0", "no_final_answer")], "cut_off")


@pytest.mark.parametrize(
    "failure",
    [
        say("<answer>Orm</answer> or", "network_error"),
        say("<answer>Orm</answer> or", "insufficient_system_resource"),
        services.error(200, 502, "Provider returned error"),
        services.error(200, 429, "Rate limited upstream"),
    ],
)
def test_a_failure_that_comes_with_status_200_is_asked_again(distill, server, failure):
    server.script = unless(lambda request: len(server.requests) == 3, failure)
    distill()
    assert (rows()[0]["final_answer"], len(server.requests)) == ("Vell", 5)


@pytest.mark.parametrize(
    "bad_call",
    [
        services.error(400, "tool_use_failed", "Failed to call a function.", failed_generation="search(river)"),
        services.error(500, "server_error", "The model produced output that does not match the expected format"),
        say(None, "MALFORMED_FUNCTION_CALL"),
    ],
)
def test_a_call_that_the_service_itself_rejects_is_the_models_fault(distill, server, bad_call):
    server.script = unless(lambda request: number(request) == 1 and at_turn(1)(request), bad_call)
    assert (distill(questions=2).code, dropped()) == (0, [("q1", "invalid_tool_call")])


@pytest.mark.parametrize("name", services.OUT_OF_CREDIT)
def test_running_out_of_credit_stops_the_run_at_once_and_loses_nothing(distill, server, name):
    server.script = unless(at_turn(2), services.OUT_OF_CREDIT[name])
    assert ("is out of credit" in distill().err, len(server.requests)) == (True, 3)
    server.script = researcher
    assert (distill().code, len(server.requests)) == (0, 5)


@pytest.mark.parametrize(
    ("name", "role"),
    [*((name, "teacher") for name in services.REFUSALS), ("azure", "state writer"), ("unknown words", "state writer")],
)
def test_one_refused_prompt_is_one_dropped_row_and_is_not_sent_again(distill, server, name, role):
    step = at_turn(1) if role == "teacher" else lambda request: request.wants_state
    server.script = unless(lambda request: number(request) == 1 and step(request), services.REFUSALS[name])
    run = distill(questions=3)
    assert (run.code, "refused a prompt" in run.err, len(rows())) == (0, True, 2)
    assert (dropped(), rows(config="rejected")[0]["refused_by"]) == ([("q1", "refused")], role)
    server.__exit__()
    assert distill("--overwrite", questions=3).code == 0


def test_an_error_that_every_prompt_gets_is_no_refusal(distill, server):
    distill("--limit", 3, questions=4)
    server.service = lambda request, model: refuse(400, "This account is closed.")
    for _ in range(3):
        assert "1 of 4 questions are unfinished" in distill(questions=4).err
    server.service = None
    assert (distill(questions=4).code, len(rows())) == (0, 4)


def test_an_error_that_most_questions_get_is_no_refusal(distill, server):
    server.script = unless(lambda request: number(request) > 0 and request.turn == 2, refuse(400))
    for _ in range(2):
        assert "3 of 4 questions are unfinished" in distill(questions=4).err


@pytest.mark.parametrize("name", ["azure", "zai reply", "openrouter", "unknown words"])
def test_a_prompt_that_the_judge_refuses_is_one_dropped_row(distill, cli, server, name):
    server.script = unless(at_turn(2), say("<answer>That river</answer>"))
    verdicts = unless(lambda request: "#1" in request.text, services.REFUSALS[name], lambda request: say("yes"))
    with ChatServer(verdicts) as judge:
        judging = ("--judge", "j", "--judge-url", judge.url)
        assert distill(*judging, questions=3).code == 0
    assert (dropped(), [row["correct"] for row in rows()]) == ([("q1", "refused")], [True, True])
    assert distill(*judging, "--overwrite", questions=3).code == 0
    with ChatServer(lambda request: say("yes")) as other:
        cli("filter", "out", "--min-turns", 1, "--judge", "j", "--judge-url", other.url, "--out", "again")
    assert len(rows("again")) == 3


def test_a_page_that_the_extractor_refuses_is_shown_by_its_passages(distill, server):
    server.script = unless(lambda request: request["model"] == "reader", services.REFUSALS["azure"])
    distill("--extractor", "reader")
    assert "It floods each spring" in rows()[0]["messages"][5]["content"]


def test_a_state_is_written_after_a_limit_where_no_user_may_follow_a_tool(distill, server):
    server.service = services.mistral
    distill("--max-turns", 2)
    assert (rows(config="rejected")[0]["state"], len(server.requests)) == (STATE, 3)


def test_a_server_that_would_hide_the_tools_is_told_none_only_after_a_failed_state(distill, server):
    server.service = services.sglang
    server.script = unless(lambda request: len(server.requests) == 4, call("search", {"query": "more"}))
    assert distill().code == 0
    assert [request.get("tool_choice") for request in server.requests] == [None] * 4 + ["none"]


def reader(pages, reasoning=None):
    def script(request):
        if request.wants_state or request.turn == pages:
            return say(STATE if request.wants_state else "<answer>Vell</answer>")
        return call("visit", {"url": "Orm", "goal": "barley"}, id=f"call-{request.turn}", reasoning=reasoning)

    return script


@pytest.mark.parametrize("window", [1500, 2048, 3000, 4096])
def test_a_server_that_truncates_in_silence_is_caught(distill, server, window):
    server.service, server.script = services.ollama(window), reader(pages=12)
    run = distill("--max-tool-chars", 1500)
    assert (dropped(), "OLLAMA_CONTEXT_LENGTH" in run.err) == ([("q0", "history_cut")], True)
    assert sum(request.truncated and not request.wants_state for request in server.requests) <= 2


def test_a_template_that_drops_reasoning_is_not_taken_for_truncation(distill, server):
    def forgetful(request, model):
        kept = [each | {"reasoning": None} if request.wants_state else each for each in request.messages]
        response = services.edited(model(request), prompt_tokens=services.tokens(request["tools"], *kept))
        return Response(response.body | {"usage": response.body["usage"] | {"completion_tokens": 2100}})

    server.service, server.script = forgetful, reader(pages=6, reasoning="Hm. " * 2000)
    assert (distill().code, dropped()) == (0, [])


def test_a_list_that_is_written_as_text_is_run_and_stored_as_a_list(distill, server):
    server.service = services.lists_as_text
    distill()
    asking, result = rows()[0]["messages"][4:6]
    assert json.loads(asking["tool_calls"][0]["function"]["arguments"])["url"] == ["Vell", "Orm"]
    assert "floods each spring" in result["content"] and "market town" in result["content"]


def test_a_list_as_text_that_is_not_json_is_an_invalid_call(distill, server):
    server.script = unless(at_turn(1), call("visit", {"url": "['Vell', 'Orm']", "goal": "floods"}))
    distill()
    assert dropped() == [("q0", "invalid_tool_call")]
    assert 'is not of type "array"' in server.requests[2].text


def test_eval_leaves_out_its_own_temperature_where_none_is_taken_but_not_the_users(cli, server):
    traces = datagen.make_traces("blocks", train=0, rl=0, test=2, blocks=3, out="traces").path
    server.service, server.script = services.openai, lambda request: say("No idea.")
    words = ("eval", traces, "--model", "m", "--base-url", server.url)
    run = cli(*words)
    assert (run.code, run.err.count("takes no temperature")) == (0, 1)
    assert "leave out --temperature" in cli(*words, "--temperature", 0.5).err
