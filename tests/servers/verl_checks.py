"""verl's own code on our rows, tools and reward. It starts no trainer and no Ray.

Run `pytest tests/servers/verl_checks.py` in a throwaway environment that has datagen and verl.
"""

import asyncio
from types import SimpleNamespace

import pytest
import torch
from omegaconf import OmegaConf
from verl.tools.tool_registry import load_all_tools
from verl.trainer.ppo.reward import get_custom_reward_fn
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn

import datagen
from datagen.llm.chat_template import HERMES, set_template
from datagen.llm.tiny_model import chat_tokenizer

TOOLS_FILE = """
from verl.tools.function_tool import function_tool

import datagen

for tool in datagen.research_tools():
    function_tool(tool)
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verl")
    (tools := folder / "tools.py").write_text(TOOLS_FILE)
    questions = datagen.make_questions(count=12, out=folder / "questions")
    traces = datagen.make_traces("navigation", size=4, train=4, rl=0, test=0, workers=1, out=folder / "traces")
    datagen.convert(questions, folder / "questions.parquet", to="verl", split="train")
    shards = datagen.open_dataset(datagen.convert(traces, folder / "puzzles", to="verl").path)
    tokenizer = chat_tokenizer(row["question"] for row in questions.rows())
    set_template(tokenizer, "tiny", HERMES)
    config = {"max_prompt_length": 4096, "function_tool_path": str(tools), "filter_overlong_prompts_workers": None}
    files = [str(folder / "questions.parquet"), *(str(shards.file(shard)) for shard in shards.shards())]
    rows = RLHFDataset(files, tokenizer, OmegaConf.create(config))
    score = get_custom_reward_fn(
        OmegaConf.create({"reward": {"custom_reward_function": {"path": "pkg://datagen", "name": "compute_score"}}})
    )
    return SimpleNamespace(
        rows=rows,
        questions=list(questions.rows(split="train")),
        traces=list(traces.rows()),
        tokenizer=tokenizer,
        tools={tool.name: tool for tool in load_all_tools(tool_config_path=None, function_tool_path=str(tools))},
        score=lambda row, text: score(
            data_source=row["data_source"],
            solution_str=text,
            ground_truth=row["reward_model"]["ground_truth"],
            extra_info=row["extra_info"],
        ),
    )


def test_the_dataset_class_reads_and_batches_both_kinds_of_row(made):
    batch = collate_fn([made.rows[at] for at in range(len(made.rows))])
    assert list(batch["agent_name"]) == ["tool_agent"] * len(made.questions) + ["single_turn_agent"] * 4
    assert batch["raw_prompt"][0] == datagen.research_prompt(made.questions[0]["question"])
    assert len(set(batch["index"])) == len(made.rows)
    assert isinstance(batch["dummy_tensor"], torch.Tensor)
    assert [schema["function"]["name"] for schema in made.rows.tool_schemas] == ["search", "visit"]


def test_a_rollout_is_scored_as_verl_decodes_it(made):
    for at, question in enumerate(made.questions):
        row, arguments = made.rows[at], {"query": [question["root"]]}
        result = asyncio.run(made.tools["search"].call(arguments))
        assert question["root"] in result
        call = {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"function": {"name": "search", "arguments": arguments}}],
        }
        opening = made.tokenizer.apply_chat_template(row["raw_prompt"], add_generation_prompt=True, tokenize=False)
        for answer, reward in ((question["answer"], 1), (f"{question['answer']} or Atlantis", 0), ("", 0)):
            turns = [
                call,
                {"role": "tool", "content": result},
                {"role": "assistant", "content": f"<answer>{answer}</answer>"},
            ]
            text = made.tokenizer.apply_chat_template(row["raw_prompt"] + turns, tokenize=False).removeprefix(opening)
            assert (
                made.score(row, made.tokenizer.decode(made.tokenizer.encode(text), skip_special_tokens=True)) == reward
            )


def test_a_trace_is_scored_by_replay(made):
    row = made.rows[len(made.questions)]
    assert made.score(row, made.traces[0]["completion"]) > 0 == made.score(row, "PLAN U")
