"""GRPO on questions, with a tiny model that has first been taught to call `search`."""

import datasets
import pytest
import trl
from transformers import AutoTokenizer

import datagen
from benchmarks.research_grpo import LazyTeacher, make_task, teach_to_call
from datagen.llm.chat_template import transcripts
from datagen.train.research_grpo import set_call_parser
from tests.retrac.rl.test_environment import Unreachable
from tests.train.made import weights

SHORT = {"method": "grpo", "max_steps": 2, "batch_size": 1, "max_turns": 3, "max_length": 200}


class CarelessTeacher(LazyTeacher):
    """It always searches, and then answers red or blue by chance, so that rollouts differ in reward."""

    def turn(self, messages, tools):
        if messages[-1].role == "tool":
            return f"<answer>{self.random.choice(['red', 'blue'])}</answer>"
        return super().turn(messages, tools)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colours")
    questions, options = make_task(folder, things=2, copies=12)
    teacher = CarelessTeacher(search_share=1, seed=0)
    return questions, options | {"model": teach_to_call(folder, questions, options, teacher, steps=60, batch_size=2)}


def test_grpo_runs_the_calls_and_changes_the_weights(task, tmp_path):
    questions, options = task
    record = datagen.train_model(questions, out=tmp_path / "rl", **SHORT, **options)
    assert [entry.step for entry in record.history] == [1, 2]
    assert any(entry.tool_calls > 0 and entry.reward > 0 for entry in record.history)
    assert weights(options["model"]) != weights(record.path)
    assert datagen.train_model(questions, out=tmp_path / "rl", **SHORT, **options) == record
    with pytest.raises(datagen.DatagenError, match="trained with --corpus"):
        datagen.train_model(questions, out=tmp_path / "rl", **SHORT, **options | {"corpus": Unreachable()})


def test_a_search_that_is_down_stops_the_run_and_leaves_no_model(task, tmp_path):
    questions, options = task
    with pytest.raises(datagen.DatagenError, match="the index is down"):
        datagen.train_model(questions, out=tmp_path / "rl", **SHORT, **options | {"corpus": Unreachable()})
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.parametrize("given", ["the class", "an instance", "functions"])
def test_trl_takes_the_environment_and_the_functions_as_they_are(task, tmp_path, given):
    _, options = task
    tokenizer = AutoTokenizer.from_pretrained(options["model"], padding_side="left")
    set_call_parser(tokenizer, "tiny")
    row = {"question": "What colour is the kettle?", "answer": "red"}
    if given != "the class":
        row["prompt"] = datagen.research_prompt(row["question"], prompts=options["prompts"])
    tools = {
        "the class": lambda: {"environment_factory": datagen.ResearchEnv},
        "an instance": lambda: {"environment_factory": datagen.ResearchEnv(options["corpus"])},
        "functions": lambda: {"tools": datagen.research_tools(options["corpus"])},
    }[given]()
    seen = {}

    def spy(prompts, completions, **_):
        seen.update(
            prompt=prompts[0], results=[m["content"] for each in completions for m in each if m["role"] == "tool"]
        )
        return [0.0] * len(completions)

    limits = {"max_steps": 1, "max_completion_length": 200 if given == "an instance" else 8, "save_strategy": "no"}
    config = trl.GRPOConfig(tmp_path, use_cpu=True, bf16=False, report_to="none", **limits)
    trl.GRPOTrainer(
        str(options["model"]),
        [datagen.answer_reward, spy],
        config,
        train_dataset=datasets.Dataset.from_list([row]),
        processing_class=tokenizer,
        **tools,
    ).train()
    assert row["question"] in seen["prompt"][-1]["content"]
    if given == "an instance":
        assert any("The kettle is red." in result for result in seen["results"])


def test_a_dry_run_shows_the_very_prompt_of_the_samples_and_what_guessing_earns(cli, task):
    questions, options = task
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    run = cli("train", questions, "--method", "grpo", *flags, "--dry-run", "--json")
    samples = datagen.open_dataset(questions.parent / "samples")
    sample = datagen.Sample.from_row(next(row for row in samples.rows() if "kettle" in row["question"]))
    learnt = transcripts(AutoTokenizer.from_pretrained(options["model"]), sample.messages, sample.tools)[0]
    assert run.json["example"].partition("⟦")[0] == learnt.text[: learnt.trained[0][0]]
    assert "always answering 'red' would earn a reward of 0.500" in run.json["summary"]
    assert "may learn to guess" in run.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "use --method grpo"),
        (["--method", "grpo", "--model", "tiny"], "train the tiny model on samples first"),
        (["--method", "grpo", "--max-expansions", 9], "--max-expansions does nothing on questions"),
    ],
)
def test_a_wrong_call_on_questions_says_what_to_do(cli, task, flags, message):
    run = cli("train", task[0], "--corpus", task[1]["corpus"], *flags)
    assert (run.code, message in run.err) == (2, True)


def test_the_options_for_questions_are_refused_on_traces(cli, traces):
    assert "--corpus does nothing on traces" in cli("train", traces, "--corpus", "fiction").err
