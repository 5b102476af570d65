import re
from pathlib import Path

import pytest
import typer

import datagen
from datagen.cli import COMMANDS, build_app
from tests.lintree.traces.examples import PROMPT, made

TRACES = "traces --domain blocks --train 2 --rl 0 --test 0"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_that_takes_one_value_is_refused_when_given_twice(cli, command):
    parameters = typer.main.get_command(build_app()).commands[command].params
    single = [each for each in parameters if each.opts[0].startswith("--") and not each.multiple]
    assert single
    for parameter in single:
        words = [parameter.opts[0], *["1"] * (not parameter.is_flag)]
        run = cli(command, *words, *words)
        assert (run.code, f"{parameter.opts[0]}" in run.err, "given 2 times" in run.err) == (2, True, True)


@pytest.mark.parametrize("call", ["traces --domain blocks --domain=sokoban", "eval x --brief --no-brief"])
def test_a_flag_is_the_same_flag_in_another_spelling(cli, call):
    assert "given 2 times" in cli(*call.split()).err


def test_a_flag_that_takes_a_list_may_repeat(cli):
    run = cli("compare", made("blocks").path, "--limit", 2, "--search", "beam", "--search", "astar", "--beam-width", 2)
    assert (run.code, "beam" in run.out, "astar" in run.out) == (0, True, True)


@pytest.mark.parametrize(
    ("call", "unused"),
    [
        (TRACES, "--temperature 1"),
        (TRACES, "--base-url http://127.0.0.1:9/v1"),
        (f"{TRACES} --scorer oracle", "--max-tokens 5"),
        (TRACES, "--beam-width 2"),
        (f"{TRACES} --search mcts", "--policy-weight 0.5"),
        (f"{TRACES} --search beam", "--exploration 2"),
        (TRACES, "--max-scorer-calls 3"),
        (TRACES, "--max-scorer-seconds 3"),
        (TRACES, "--solver-states 9"),
        ("traces --from DATA", "--seed 1"),
        ("compare DATA", "--top-p 0.5"),
        ("compare DATA --search trajectory", "--beam-width 2"),
        ("show DATA", "--limit 3"),
        ("show DATA", "--full"),
        ("show DATA --row 0 --html a.html", "--limit 3"),
        ("convert DATA --to sharegpt --out a.jsonl", "--arguments text"),
        ("convert DATA --out a.jsonl", "--skip-invalid"),
        ("filter a.jsonl", "--concurrency 3"),
        ("filter a.jsonl", "--prompts folder"),
        ("corpus a.jsonl", "--seed 3"),
        ("corpus fiction", "--language de"),
        ("distill --questions a.jsonl", "--seed 3"),
        ("distill", "--retries 3"),
        ("research Who?", "--language de"),
        ("train DATA --max-steps 1", "--epochs 2"),
        ("validate DATA", "--corpus nowhere"),
        ("eval DATA --split train", "--batch-size 2"),
        ("eval DATA --split train", "--seed 2"),
        ("eval DATA --split train --model m --base-url http://127.0.0.1:9/v1", "--top-p 0.5"),
        ("eval DATA --split train --model m --base-url http://127.0.0.1:9/v1", "--batch-size 2"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused_before_anything_is_written(cli, call, unused):
    run = cli(*[made("blocks").path if word == "DATA" else word for word in f"{call} {unused}".split()])
    assert (run.code, bool(re.search(f"{unused.split()[0]} (does nothing|is for)", run.err))) == (2, True)
    assert not list(Path().iterdir())


def test_a_budget_is_refused_for_conversations_that_hold_no_trace(cli):
    Path("c.jsonl").write_text(
        '{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi"}]}'
    )
    assert "--max-expansions does nothing" in cli("validate", "c.jsonl", "--max-expansions", 3).err


def test_the_functions_refuse_as_the_commands_do():
    with pytest.raises(datagen.DatagenError, match="--beam-width does nothing"):
        datagen.solve(PROMPT, beam_width=2)
