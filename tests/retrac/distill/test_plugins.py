"""Users' own tools, back ends, teachers and filters."""

import json
import os
import threading
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Literal

import pytest

import datagen
from datagen import Agent, DatagenError, Message, Reply, Toolbox, ToolCall, Usage
from tests.retrac.distill.scripts import STATE, at_turn, researcher, rows, unless, write_questions
from tests.retrac.distill.server import call, say

OWN_CODE = '''
import os, threading
import datagen

LOCK = threading.Lock()

def process(name: str) -> str:
    """Say which process this is."""
    with LOCK:
        return f"{name} {os.getpid()}"

class Pages:
    def search(self, query, page):
        return datagen.SearchResults(query, page, 1, [datagen.Hit("Own\\npage", "https://own.example/1", "Found.")])
    def page(self, address):
        return datagen.Article(title="Own page", text="It floods.")

class Teacher:
    def turn(self, messages, tools):
        if tools and len(messages) == 2:
            calls = [("process", '{"name": "in"}'), ("search", '{"query": "x"}'), ("visit", '{"url": "x", "goal": ""}')]
            return {"tool_calls": [{"function": {"name": name, "arguments": text}} for name, text in calls]}
        return "<answer>Vell</answer>" if tools else "0) Current Answer\\nVell"

def odd(sample):
    return "odd" if int(sample.question_id[1:]) % 2 else None
'''
OWN_FLAGS = "--corpus own.py:Pages --teacher own.py:Teacher --tool own.py:process --filter own.py:odd"


def answers(messages, tools):
    return "<answer>Vell</answer>" if tools else STATE


@pytest.fixture
def make(tiny_wiki, tmp_path):
    questions = write_questions(tmp_path / "q.jsonl", 4)
    return partial(datagen.make_samples, corpus=tiny_wiki, questions=questions, rounds=1, min_turns=1, out="out")


@pytest.mark.parametrize("workers", [1, 2])
def test_all_four_work_from_a_file_and_the_card_names_them(cli, tmp_path, workers):
    Path("own.py").write_text(OWN_CODE)
    flags = OWN_FLAGS.replace("own.py", str(tmp_path / "own.py")).split()
    questions = write_questions(Path("q.jsonl"), 4)
    run = cli("distill", *flags, "--questions", questions, "--min-turns", 2, "--workers", workers, "--out", "out")
    assert run.code == 0, run.err
    assert datagen.open_dataset("out").counts.dropped == {"odd": 8} and datagen.validate("out").ok
    row = rows()[0]
    where, found, page = (message["content"] for message in row["messages"] if message["role"] == "tool")
    assert (where == f"in {os.getpid()}") == (workers == 1)
    assert "1. Own page\n" in found and "> It floods." in page and "incategory" not in row["tools"]
    card = " ".join(Path("out/README.md").read_text().replace("\\\n", "").split())
    assert all(f"--{words}".strip() in card for words in OWN_FLAGS.split("--")[1:])
    assert "The teacher was a model" not in card and "own code: own.py:Teacher" in card
    assert str(tmp_path) not in card + Path("out/manifest.json").read_text()


def test_eval_and_research_take_the_same_flags(cli):
    Path("own.py").write_text(OWN_CODE)
    flags = [*OWN_FLAGS.split()[:6], "--rounds", 1]
    assert cli("research", "Which?", *flags).out.endswith("Answer: Vell\n")
    scores = json.loads(cli("eval", write_questions(Path("q.jsonl"), 2), *flags, "--json").out)["scores"]
    assert (scores["RT@1"]["accuracy"], scores["MV@1"]["calls"]) == (1, 3)


def test_functions_that_no_worker_can_import_are_sent_to_it(make):
    here = os.getpid()
    made = make(
        teacher=lambda *given: answers(*given), filters=[lambda s: "here" if os.getpid() == here else None], workers=2
    )
    assert made.counts.kept == 4


def test_an_object_that_cannot_be_pickled_works_here_and_is_refused_for_workers(make):
    lock = threading.Lock()
    options = {"teacher": answers, "filters": [lambda sample: "held" if lock.locked() else None]}
    with pytest.raises(DatagenError, match="cannot be sent to other processes"):
        make(**options, workers=2)
    assert make(**options).counts.kept == 4


@pytest.mark.parametrize("seam", ["tool", "filter"])
def test_code_that_raises_is_named_and_no_reply_is_paid_for_twice(make, server, seam):
    broken = True

    def fragile(value: str) -> None:
        """Look something up."""
        if broken:
            raise KeyError("gone")

    server.script = unless(at_turn(0), call("fragile", {"value": "x"})) if seam == "tool" else researcher
    run = partial(make, teacher="m", base_url=server.url, **{f"{seam}s": [fragile]})
    with pytest.raises(DatagenError, match=rf"the {seam} \S+:fragile raised KeyError at .*line \d+ \('gone'\)"):
        run()
    broken = False
    assert (run().counts.kept, len(server.requests)) == (4, 16)


def test_a_teacher_that_raises_keeps_its_earlier_turns(make):
    turns, broken = Counter(), True

    def teacher(messages, tools):
        if broken and not tools:
            raise OSError("no credit")
        turns[messages[1].content, bool(tools)] += 1
        return answers(messages, tools)

    with pytest.raises(DatagenError, match=r"the teacher \S+ raised OSError"):
        make(teacher=teacher)
    broken = False
    assert (make(teacher=teacher).counts.kept, set(turns.values())) == (4, {1})


def test_a_blocking_teacher_takes_turns_side_by_side_and_its_tokens_count(make):
    together = threading.Barrier(4, timeout=20)

    def teacher(messages, tools):
        together.wait()
        return Reply(Message("assistant", answers(messages, tools)), Usage(7, 3))

    assert {row["prompt_tokens"] for row in make(teacher=teacher).rows()} == {14}


def test_fresh_runs_a_changed_teacher_again(make):
    answer = "Orm"

    async def teacher(messages, tools):
        return f"<answer>{answer}</answer>" if tools else STATE

    make(teacher=teacher)
    answer = "Vell"
    assert {row["correct"] for row in make(teacher=teacher, fresh=True).rows()} == {True}


def test_a_filter_sees_each_sample_once_and_is_run_again_after_an_edit(make):
    seen, reason = Counter(), None

    def own(sample):
        seen[sample.id] += 1
        return reason

    assert (make(teacher=answers, filters=[own], rounds=2).counts.kept, set(seen.values())) == (8, {1})
    reason = "edited"
    assert make(teacher=answers, filters=[own], rounds=2).counts.dropped == {"edited": 8}
    assert datagen.validate("out").ok


def test_a_filter_sees_the_judges_label(make, server):
    server.script = lambda request: say("<verdict>yes</verdict>")
    options = {"judge": "j", "judge_url": server.url, "filters": [lambda sample: None if sample.correct else "wrong"]}
    made = make(teacher=lambda messages, tools: "<answer>That one</answer>" if tools else STATE, **options)
    assert made.counts.kept == 4


def test_the_live_yield_counts_optional_filters(distill):
    Path("own.py").write_text("def none(sample):\n    return 'unwanted'")
    assert (
        "0 of 40 rounds so far pass, most failing as unwanted" in distill("--filter", "own.py:none", questions=40).err
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"filters": [lambda sample: True]}, "returned True for q"),
        ({"teacher": lambda messages, tools: None}, "must return a datagen.Message"),
        ({"teacher": object()}, "needs a method turn"),
        ({"corpus": object()}, "needs the methods search"),
        ({"tools": [answers]}, "has no docstring"),
        ({"tools": [write_questions.__call__]}, "must take `args`"),
        ({"tools": [Toolbox(None).visit]}, "already a tool named visit"),
        ({"tools": ["missing.py:f"]}, "there is no file missing.py"),
        ({"filters": ["json:missing"]}, "json does not define missing"),
        ({"filters": ["too_short"]}, "write it as FILE.py:NAME"),
    ],
)
def test_a_mistake_in_a_users_code_gets_one_clear_error(make, options, said):
    with pytest.raises(DatagenError, match=said):
        make(**{"teacher": answers} | options)


@pytest.mark.parametrize("model", ["qwen3:8b", "llama3:latest", "json:latest"])
def test_a_model_id_with_a_colon_is_still_a_model(make, server, model):
    make(teacher=model, base_url=server.url)
    assert {request["model"] for request in server.requests} == {model}


def test_an_agent_needs_no_folder_and_a_tool_gets_only_arguments_that_fit():
    def pick(names: list[str], end: Literal["first", "last"] = "first") -> dict:
        """Pick a name."""
        return {"picked": names[0 if end == "first" else -1]}

    def teacher(messages, tools):
        calls = (ToolCall.of("a", "pick", names="Vell"), ToolCall.of("b", "pick", names=["Orm"], end="middle"))
        return Message("assistant", "", tool_calls=calls) if len(messages) == 2 else answers(messages, tools)

    first, second = Agent(teacher, [pick]).run("Which river?", rounds=2)
    assert first.messages[3].content == '{"picked":"Vell"}' and "break its schema: in end" in first.messages[4].content
    assert STATE in second.messages[1].content and not list(Path().iterdir())
