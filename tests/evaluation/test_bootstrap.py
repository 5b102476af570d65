import shlex
from collections import Counter
from pathlib import Path

import pytest

import datagen
from tests.evaluation.test_traces import problem_in, rows_of
from tests.retrac.distill.server import ChatServer, refuse, say

SEARCHES = ("breadth-first", "best-first", "depth-first")


def searches_in_turn(format="explicit", hopeless=()):
    """A model whose samples of a problem are a short trace with a wrong plan, and then one trace by each strategy."""
    asked = Counter()

    def reply(request):
        prompt = problem_in(request)
        asked[prompt] += 1
        if asked[prompt] == 1 or prompt in hopeless:
            return say(getattr(datagen.solve(prompt, scorer="oracle"), format).rpartition(" ")[0])
        return say(getattr(datagen.solve(prompt, search=SEARCHES[asked[prompt] % 3], max_expansions=5000), format))

    return reply


@pytest.mark.parametrize(
    ("domain", "size", "format"),
    [
        ("navigation", {"size": 6}, "explicit"),
        ("sokoban", {"size": 7}, "implicit"),
        ("countdown", {}, "explicit"),
        ("blocks", {"blocks": 4}, "implicit"),
    ],
)
def test_the_shortest_sound_sample_of_each_problem_is_kept_in_both_formats(cli, domain, size, format):
    source = datagen.make_traces(domain, train=8, rl=0, test=2, search="depth-first", workers=1, out="source", **size)
    prompts = [row["prompt"] for row in source.rows(split="train")]
    with ChatServer(searches_in_turn(format, hopeless=prompts[:1])) as server:
        own = datagen.bootstrap_traces(source, model="m", base_url=server.url, samples=4, labels=True, out="own")
    assert own.splits() == {"train": 7}
    for config in ("explicit", "implicit"):
        for prompt, row in zip(prompts[1:], own.rows(config), strict=True):
            solutions = [datagen.solve(prompt, search=search, max_expansions=5000) for search in SEARCHES]
            fewest = min(each.expansions for each in solutions)
            assert row["completion"] in [getattr(each, config) for each in solutions if each.expansions == fewest]
    [rejected] = own.rows("rejected")
    assert (rejected["prompt"], rejected["reason"]) == (prompts[0], "no_sound_sample")
    assert own.manifest.facts["mean_expansions"] < own.manifest.facts["source_mean_expansions"]
    assert cli("validate", "own", "--workers", 1).code == 0


def test_the_card_says_that_a_model_wrote_the_rows_also_after_an_export_and_a_mix(cli, traces):
    with ChatServer(searches_in_turn()) as server:
        run = cli(
            "traces", "--from", traces, "--model", "org/m", "--base-url", server.url, "--samples", 2, "--out", "own"
        )
    assert "kept 12 of 12" in run.out
    assert (
        cli("convert", "own", "--out", "chat", "--to", "messages").code
        == cli("mix", "own", traces, "--out", "mix").code
        == 0
    )
    for folder in ("own", "chat", "mix"):
        assert "A model wrote every search: org/m." in Path(folder, "README.md").read_text()
    card = Path("own/README.md").read_text()
    assert "A program wrote every trace" not in card
    assert card.index("datagen traces --domain navigation") < card.index(
        "datagen traces --from navigation --model org/m"
    )
    assert server.url not in card + Path("own/manifest.json").read_text()


def test_a_stopped_run_goes_on_and_pays_for_no_reply_twice(cli, traces):
    reply = searches_in_turn()
    with ChatServer(lambda request: refuse(401) if len(server.requests) == 15 else reply(request)) as server:
        command = ("traces", "--from", traces, "--model", "m", "--base-url", server.url, "--concurrency", 1)
        assert [cli(*command, "--samples", 2).code for _ in range(3)] == [1, 0, 0]
    assert len(server.requests) == 24 + 1
    assert len(rows_of("data/navigation-bootstrapped")) == 12


def test_a_local_models_rows_come_again_from_the_cards_command_and_can_be_trained_on(cli, traces, student, monkeypatch):
    own = datagen.bootstrap_traces(
        traces, model=student, samples=2, temperature=0.5, limit=6, out=Path("own").resolve()
    )
    assert own.counts.kept > 0
    assert datagen.train_model(own, model=student, dry_run=True).rows == own.counts.kept
    assert str(student) not in Path("own/manifest.json").read_text()
    again = Path("again").resolve()
    monkeypatch.chdir(traces.parent)
    assert cli(*shlex.split(own.command)[1:-1], again).code == 0
    assert rows_of(again) == rows_of(own.path)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--model", "m", "--search", "astar"], "--search does nothing with --model"),
        (["--model", "m", "--min-backtracks", 1], "--min-backtracks does nothing with --model"),
        (["--model", "m", "--split", "test"], "would flatter it"),
        (["--model", "m", "--from", "other"], "one --from"),
        (["--model", "m", "--samples", 0], "out of range"),
        (["--model", "tiny"], "train the tiny model first"),
        (["--limit", 3], "--limit does nothing without --model"),
    ],
)
def test_a_wrong_call_is_refused_with_the_fix(cli, traces, flags, advice):
    run = cli("traces", "--from", traces, *flags)
    assert (run.code, advice in run.err) == (2, True), run.err
