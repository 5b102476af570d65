"""Wrong, busy and failing servers."""

import json
import select
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path

import pytest

from tests.retrac.distill.scripts import STATE, at_turn, number, researcher, rows, unless
from tests.retrac.distill.server import ChatServer, Response, call, refuse, say

KEY = "sk-0123456789-secret"


def one_error(run, code=1):
    assert (run.code, run.err.count("\n")) == (code, 1), run.err
    return run.err


def test_a_url_where_nothing_listens_is_one_error(distill):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        assert f"no server answers at {url}" in one_error(distill(url=url))


def test_a_wrong_path_is_one_error(distill, server):
    assert "usually ends in /v1" in one_error(distill(url=server.url + "/wrong"))


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
def test_the_usual_ways_to_write_a_url_all_work(distill, server, ending):
    assert distill(url=server.url.removesuffix("/v1") + ending).code == 0


def test_a_wrong_model_name_lists_the_right_ones_and_does_not_spoil_the_folder(distill, server):
    server.models = {"glm": 65536}
    assert "has no model m; it serves glm" in one_error(distill())
    assert distill("--teacher", "glm").code == 0


def test_a_wrong_or_missing_key_is_one_error_that_does_not_show_it(distill, server, monkeypatch):
    server.key = "another"
    assert "wants a key; set OPENAI_API_KEY" in one_error(distill(questions=20))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    error = one_error(distill(questions=20))
    assert "refused the key in OPENAI_API_KEY" in error and KEY not in error


def test_no_key_or_url_reaches_any_file_or_log(distill, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
    server.key, url = KEY, server.url + "?token=hush-hush"
    server.script = unless(at_turn(2), refuse(500, f"Authorization: Bearer {KEY} at {url}"))
    failed = distill("--retries", 2, url=url)
    server.script = researcher
    passed = distill(url=url)
    assert (failed.code, passed.code) == (1, 0)
    stored = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file()) + repr(rows()).encode()
    assert not any(secret in failed.err + passed.err + passed.out for secret in (KEY, "hush-hush"))
    assert not any(secret.encode() in stored for secret in (KEY, "hush-hush", "127.0.0.1", str(Path.cwd().parent)))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--base-url", "localhost:8000"], "not an http or https one"),
        (["--base-url", "http://me:pw@127.0.0.1/v1"], "holds a password"),
        (["--extra-body", "top_k=1"], "not a JSON object"),
        (["--extra-body", '{"stream": true}'], "cannot set stream"),
        (["--concurrency", 0], "--concurrency 0 is out of range"),
        (["--concurrency", 1_000_000], "use 16,384 or less"),
        (["--extra-body", "[" * 100_000], "not a JSON object"),
        (["--limit", 0], "--limit 0 is out of range"),
        (["--judge-branches"], "add --judge"),
        (["--input-price", 1], "add --output-price"),
    ],
)
def test_a_wrong_call_is_one_error(distill, words, message):
    assert message in one_error(distill(*words), code=2)


def test_a_url_without_a_model_is_not_taken_for_the_rule_based_teacher(cli, server, tiny_wiki):
    assert "add --teacher MODEL" in one_error(cli("distill", "--corpus", tiny_wiki, "--base-url", server.url), code=2)


def test_sampling_options_reach_the_server(distill, server):
    distill("--temperature", 0, "--top-p", 0.9, "--max-tokens", 2000, "--extra-body", '{"top_k": 20}')
    sent = {(each["temperature"], each["top_p"], each["max_tokens"], each["top_k"]) for each in server.requests}
    assert sent == {(0, 0.9, 2000, 20)}


def test_a_service_that_wants_max_completion_tokens_gets_it(distill, server):
    advice = refuse(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server.script = unless(lambda request: "max_tokens" in request, advice)
    assert distill().code == 0
    assert [request.get("max_completion_tokens") for request in server.requests] == [None, *[8192] * 4]


def test_errors_a_cut_body_and_a_hung_socket_are_retried_and_leave_no_mark(distill, server):
    distill("--out", "calm", questions=6)
    faults = [refuse(429), refuse(502), Response(say("x").body, cut_short=True), Response(b"<html>"), say("", "abort")]
    seen = set()

    def script(request):
        if request.turn != 1 or (index := number(request)) in seen:
            return researcher(request)
        seen.add(index)
        return faults[index] if index < len(faults) else server.closing.wait() and refuse(500)

    server.script = script
    assert distill("--timeout-s", 1, questions=6).code == 0
    assert rows() == rows("calm")


def test_retry_after_is_honoured(distill, server):
    times = []

    def script(request):
        times.append(time.monotonic())
        return refuse(429, headers={"Retry-After": "0.8"}) if len(times) == 1 else researcher(request)

    server.script = script
    assert distill().code == 0
    assert times[1] - times[0] >= 0.8


def test_concurrency_backs_off_to_what_the_server_accepts(distill, server):
    slots = threading.Semaphore(4)

    def script(request):
        if not slots.acquire(blocking=False):
            return refuse(429)
        time.sleep(0.02)
        slots.release()
        return researcher(request)

    server.script = script
    assert distill("--concurrency", 32, questions=50).code == 0
    assert len(rows()) == 50
    assert len(server.requests) - 200 < 32 + 50


def test_concurrency_is_reached_and_never_passed(distill, server):
    all_there = threading.Barrier(8, timeout=20)

    def script(request):
        if len(server.requests) <= 8:
            all_there.wait()
        return researcher(request)

    server.script = script
    assert distill("--concurrency", 8, questions=30).code == 0
    assert server.most_in_flight == 8


def test_when_most_requests_fail_the_run_stops_and_later_goes_on(distill, server):
    server.script = unless(lambda request: len(server.requests) > 10, refuse(500, "on fire"))
    error = one_error(distill("--retries", 0, "--concurrency", 2, questions=100))
    assert "of 100 questions are unfinished: most requests" in error and "on fire" in error
    assert len(server.requests) < 30
    server.script, before = researcher, len(server.requests)
    assert distill(questions=100).code == 0
    assert len(server.requests) - before == 400 - 10


def test_our_failure_is_no_result_and_can_be_skipped_or_tried_again(distill, server, cli):
    server.script = unless(lambda request: number(request) == 1 and request.turn == 2, refuse(410, "gone"))
    assert "1 of 3 questions are unfinished" in one_error(distill(questions=3))
    assert "unfinished" in cli("filter", "out").err
    skipped = distill("--skip-unfinished", questions=3)
    assert (skipped.code, "left out as unfinished: 1" in skipped.out) == (0, True)
    assert ([row["question_id"] for row in rows()], rows(config="rejected")) == (["q0", "q2"], [])
    server.script, server.requests = researcher, []
    assert "unfinished" not in distill(questions=3).out
    assert (len(rows()), len(server.requests)) == (3, 2)


def test_requests_that_always_fail_do_not_block_the_questions_after_them(distill, server):
    server.script = unless(lambda request: number(request) < 6, refuse(400))
    for _ in range(2):
        distill("--concurrency", 1, "--skip-unfinished", questions=9)
    assert len(rows()) == 3


@pytest.mark.parametrize("questions", [1, 40])
@pytest.mark.parametrize("text", ["<tool_call>{}</tool_call>", ""])
def test_a_server_without_a_parser_is_named_and_its_replies_are_not_kept(distill, server, questions, text):
    server.script = lambda request: say(STATE if request.wants_state else text)
    assert "--tool-call-parser" in distill("--concurrency", 4, questions=questions).err
    assert len(server.requests) < 45
    server.script = researcher
    assert distill(questions=questions).code == 0
    assert len(rows()) == questions


def test_each_question_stays_on_one_of_several_servers(distill, server):
    with ChatServer(researcher) as other:
        distill("--base-url", other.url, "--rounds", 2, "--concurrency", 2, questions=12)
    homes = defaultdict(set)
    for each in (server, other):
        for request in each.requests:
            homes[number(request)].add(each.url)
    assert server.requests and other.requests
    assert [len(urls) for urls in homes.values()] == [1] * 12


def test_the_other_servers_take_over_from_one_that_is_down(distill, server):
    with ChatServer(lambda request: refuse(500)) as broken:
        assert distill("--base-url", broken.url, "--retries", 0, "--concurrency", 2, questions=30).code == 0
    assert (len(rows()), len(server.requests)) == (30, 120)


def test_a_pilot_projects_the_full_run_and_raising_the_limit_keeps_its_work(distill, server):
    pilot = distill("--limit", 2, "--input-price", 1000, "--output-price", 5000, questions=10)
    assert "spent on 2 questions: 800 tokens in, 80 out, costing 1.20" in pilot.out
    assert "projected for 10 questions: 4k tokens in, 400 out, costing 6.00; 10 kept" in pilot.out
    assert "projected" not in distill(questions=10).out
    assert (len(rows()), len(server.requests)) == (10, 40)
    assert json.loads(Path("out/manifest.json").read_text())["facts"]["usage"]["prompt_tokens"] == 4000


def test_the_token_limit_stops_the_run_and_counts_earlier_runs(distill, server):
    for _ in range(2):
        assert "--max-total-tokens" in one_error(distill("--max-total-tokens", 1100, "--concurrency", 1, questions=9))
        assert len(server.requests) == 10
    assert distill("--max-total-tokens", 4000, questions=9).code == 0
    assert len(server.requests) == 36


def test_a_yield_near_zero_is_warned_of_once(distill):
    assert distill("--min-turns", 15, questions=60).err.count("yield is near zero: 0 of 40 rounds") == 1


@pytest.mark.parametrize("spelled", [KEY, KEY.replace("-", "\\u002d")])
def test_secrets_that_a_proxy_echoes_with_status_200_are_written_nowhere(distill, server, monkeypatch, spelled):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    secrets = (KEY, "in-the-url-1234", "in-the-body-1234")
    echo = " ".join(secrets)

    def script(request):
        if request.turn == 0 and "tools" in request:
            response = call("search", {"query": echo}, echo, id=KEY, reasoning=echo)
        else:
            response = say(f"{STATE} {echo}")
        return Response(json.dumps(response.body).replace(KEY, spelled).encode())

    server.script = script
    options = ("--judge", "j", "--min-turns", 1, "--extra-body", json.dumps({"api_key": secrets[2]}))
    run = distill(*options, url=f"{server.url}?token={secrets[1]}")
    assert rows()[0]["messages"][2]["content"] == "*** *** ***"
    stored = [path.read_text() for path in Path("out").rglob("*.jsonl")]
    assert len(stored) == 3
    assert not any(secret in text for secret in secrets for text in (*stored, repr(rows()), run.out, run.err))


def test_a_key_in_extra_body_is_in_no_error_and_a_new_one_costs_no_reply(distill, server):
    server.script = unless(at_turn(2), Response({"detail": f"bad field {KEY}"}, 422))
    assert "bad field ***" in one_error(distill("--extra-body", json.dumps({"api_key": KEY})))
    server.script, server.requests = researcher, []
    assert distill("--extra-body", json.dumps({"api_key": KEY + "2"}), "--overwrite").code == 0
    assert len(server.requests) == 2


def test_a_placeholder_key_does_not_change_a_reply(distill, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "floods")
    distill()
    assert rows()[0]["messages"][6]["content"].startswith("It floods.")


@pytest.mark.parametrize(
    "refusal",
    [
        refuse(400, "Too many tokens, please wait before trying again."),
        refuse(400, "'max_tokens' is too large: 8192. This model's maximum context length is 8000 tokens."),
        refuse(413, "Request too large for this model on tokens per minute"),
        Response(b"<h1>413 Request Entity Too Large</h1>", 413),
    ],
)
def test_a_refusal_that_only_sounds_like_an_overflow_is_shown_and_tried_again(distill, server, refusal):
    server.script = unless(at_turn(1), refusal)
    assert f"HTTP {refusal.status}" in one_error(distill("--retries", 0))
    server.script = researcher
    assert distill().code == 0
    assert rows()[0]["ending"] == "answered"


def test_an_allowance_that_does_not_fit_does_not_end_a_round_whose_prompt_does(distill, server):
    refusal = refuse(400, "This model's maximum context length is 8192 tokens. However, you requested 8700 tokens.")
    server.script = unless(lambda request: "max_tokens" in request, refusal)
    assert distill().code == 0
    assert rows()[0]["ending"] == "answered"


@pytest.mark.parametrize("count", [100.0, 2**63, 10**30, 1e300, -5, "100", None, {}])
def test_an_odd_token_count_does_not_cost_the_reply(distill, server, count):
    usage = {"prompt_tokens": count, "completion_tokens": count, "prompt_tokens_details": {"cached_tokens": count}}
    server.script = lambda request: Response(researcher(request).body | {"usage": usage})
    assert (distill().code, len(server.requests)) == (0, 4)
    tokens = rows()[0]["prompt_tokens"]
    assert tokens == 400 if count == 100 else 0 < tokens < 20_000


@pytest.mark.parametrize("depth", [600, 100_000])
@pytest.mark.parametrize("place", ["arguments", "text of arguments", "unknown field", "error"])
def test_deeply_nested_json_gets_a_result_or_one_line(distill, server, place, depth):
    response = {
        "arguments": say(None, tool_calls=[{"function": {"name": "search", "arguments": {"query": "a", "b": "DEEP"}}}]),
        "text of arguments": call("search", '{"query": "a", "b": ' + "[" * depth + "]" * depth + "}"),
        "unknown field": call("search", {"query": "a"}, extra="DEEP"),
        "error": refuse(400, "DEEP"),
    }[place]
    body = json.dumps(response.body).replace('"DEEP"', "[" * depth + "]" * depth)
    server.script = unless(at_turn(0), Response(body.encode(), response.status))
    run = distill("--retries", 0)
    assert run.code == 0 or one_error(run)


def test_a_long_retry_after_says_what_is_awaited(arguments, server):
    server.script = lambda request: refuse(429, "Slow down", {"Retry-After": "3000"})
    command = [Path(sys.executable).with_name("datagen"), *map(str, arguments(questions=5))]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        said = select.select([process.stderr], [], [], 60)[0] and process.stderr.readline()
        process.kill()
    assert "asks for a pause of 3,000 seconds (HTTP 429: Slow down); waiting until" in said


def test_far_more_slots_than_questions_cost_nothing(distill, server):
    assert (distill("--concurrency", 16_384, "--judge", "j").code, len(server.requests)) == (0, 4)
