"""The tiny round before a run, and the first call that a round can be required to make."""

import pytest

from datagen import research
from tests.retrac.distill import services
from tests.retrac.distill.scripts import at_turn, researcher, rows, unless
from tests.retrac.distill.server import ChatServer, refuse, say, willing

THINKING = '{"thinking": {"type": "enabled", "budget_tokens": 9000}}'


def test_it_is_a_call_a_result_and_a_state_and_is_paid_for_once(distill, server):
    distill("--limit", 1, questions=4)
    assert [request.messages[-1]["role"] for request in server.trials] == ["user", "tool", "user"]
    assert server.trials[-1].text == server.requests[-1].text
    distill("--workers", 2, questions=4)
    assert (len(rows()), len(server.trials)) == (4, 3)


def test_what_it_settles_reaches_other_processes(distill, server):
    server.service = services.zai
    assert (distill("--workers", 2, questions=4).code, len(server.requests)) == (0, 16)


def test_a_rerun_of_research_sends_no_trial_either(server, tiny_wiki):
    for _ in range(2):
        research("Which?", corpus=tiny_wiki, teacher="m", base_url=server.url, rounds=1)
    assert (len(server.trials), len(server.requests)) == (3, 4)


def always(response):
    return lambda request, model: response


def on(condition, response):
    return lambda request, model: response if condition(request) else model(request)


@pytest.mark.parametrize(
    ("service", "more", "advice"),
    [
        (services.openai, (), """give --extra-body '{"reasoning_effort": "none"}'"""),
        (services.openai, ("--temperature", 0), "leave out --temperature"),
        (services.anthropic, ("--temperature", 1, "--top-p", 0.9), "leave out --top-p"),
        (services.anthropic, ("--extra-body", THINKING), "raise --max-tokens"),
        (always(refuse(400, "Invalid max_tokens value, the range is [1, 4096]")), (), "lower --max-tokens"),
        (always(refuse(400, "Unknown name top_k")), ("--extra-body", '{"top_k": 1}'), "remove top_k from --extra-body"),
        (always(refuse(400, "gemma3 does not support tools")), (), "choose a model that can call tools"),
        (always(refuse(400, "API key not valid.")), (), "check the key in OPENAI_API_KEY"),
        (always(say('<tool_call>{"name": "search"}</tool_call>')), (), "--tool-call-parser"),
        (always(say("Fine.", "a new reason")), (), "ended for the reason 'a new reason'"),
        (on(lambda request: request.turn == 1, refuse(400, "Bad role")), (), "did not take a tool's result"),
        (on(lambda request: request.wants_state, refuse(400, "Bad role")), (), "did not take the state request"),
        (on(lambda request: request.wants_state, services.REFUSALS["azure"]), (), "refused the state request"),
    ],
)
def test_a_failure_names_its_cause_and_what_helps_before_any_question(distill, server, service, more, advice):
    server.service = service
    run = distill(*more, "--concurrency", 1, questions=20)
    assert (run.code, run.err.count("\n"), server.requests) == (1, 1, [])
    assert advice in run.err
    server.service = None
    assert distill().code == 0


@pytest.mark.parametrize("flag", ["--state-model", "--extractor", "--judge"])
def test_each_other_model_is_tried_too(distill, server, flag):
    with ChatServer(researcher, key="another") as other:
        run = distill(flag, "helper", flag.removesuffix("-model") + "-url", other.url)
    assert ("wants a key" in run.err, server.requests) == (True, [])


def test_a_state_writer_has_a_dialect_of_its_own(distill, server):
    with ChatServer(researcher, service=services.zai) as writer:
        assert distill("--state-model", "big", "--state-url", writer.url).code == 0
    assert [request.get("tool_choice") for request in writer.requests] == [None]


def test_one_bad_call_of_a_weak_model_does_not_stop_the_run(distill, server):
    server.trial_script = unless(lambda request: len(server.trials) == 1, say("<tool_call>{"), willing)
    assert distill().code == 0


def from_memory(otherwise):
    is_free = lambda request: at_turn(0)(request) and request.get("tool_choice") != "required"  # noqa: E731
    return unless(is_free, say("<answer>Vell</answer>"), otherwise)


def test_a_teacher_that_answers_from_memory_can_be_required_to_call_first(distill, server):
    server.script, server.trial_script = from_memory(researcher), from_memory(willing)
    assert "add --require-call" in distill("--out", "free").err
    server.requests = []
    assert "warning" not in distill("--require-call", "--rounds", 2).err
    assert [request.get("tool_choice") for request in server.requests] == ["required", None, None, "none"] * 2
    assert [row["messages"][1]["content"] for row in rows()] == [server.requests[n].text for n in (0, 4)]


def test_where_a_call_cannot_be_forced_a_round_without_one_has_no_answer(server, tiny_wiki):
    server.service, server.script = services.zai, from_memory(researcher)
    found = research("Which?", corpus=tiny_wiki, teacher="m", base_url=server.url, rounds=1, require_call=True)
    assert (found.answer, found.rounds[0].ending) == (None, "no_call")
    assert "Begin with a tool call" in server.requests[0].text
