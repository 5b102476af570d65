import json
import re
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import datagen
from datagen_formats.messages import Message, ToolCall
from datagen_formats.sharegpt import to_sharegpt
from datagen_formats.tables import read_rows
from tests.cards.made import read_jsonl, write_jsonl

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]
SHAPES = [{"query": ["a"]}, {"url": "é\u2028"}, {"n": 1}, {"n": "one"}, {}, {"n": None}]
NUMBERS = [{"x": 0.3}, {"x": 1e-12}, {"x": 2**70}]
FILES = ["out.jsonl", "out.parquet", "out.arrow"]


def conversation(arguments):
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": arguments}}
    messages = [
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "Done.", "tool_call_id": "c"},
        {"role": "assistant", "content": "Yes."},
    ]
    return {"messages": messages, "tools": TOOLS}


def arguments_in(rows):
    return [row["messages"][1]["tool_calls"][0]["function"]["arguments"] for row in rows]


def load_file(load_dataset, name):
    kind = Path(name).suffix[1:].replace("jsonl", "json")
    return load_dataset(kind, data_files=str(Path(name).resolve()), split="train")


def read_function_call(value):
    """A `function_call` turn, read by the rule of LLaMA-Factory 0.9: the words before the calls, and the calls."""
    match = re.search(r"<tool_call>(.*?)</tool_call>", value, re.DOTALL)
    thought = re.search(r"<think>\n.*?\n</think>\n\n", value, re.DOTALL)
    words = value.replace(match[0], "") if match else thought[0] if thought else ""
    calls = json.loads(match[1] if match else value.removeprefix(words))
    return words, calls if isinstance(calls, list) else [calls]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("given_as", [json.dumps, dict])
def test_datasets_loads_arguments_of_differing_shapes_as_the_objects_they_were(cli, load_dataset, name, given_as):
    write_jsonl(Path("in.jsonl"), [conversation(given_as(arguments)) for arguments in SHAPES])
    assert cli("convert", "in.jsonl", "--to", "messages", "--out", name).code == 0
    rows = load_file(load_dataset, name)
    assert arguments_in(rows) == SHAPES
    assert json.loads(rows[0]["tools"]) == TOOLS


@pytest.mark.parametrize("name", FILES)
def test_numbers_that_datasets_would_change_keep_all_arguments_as_text(cli, load_dataset, name):
    write_jsonl(Path("in.jsonl"), map(conversation, SHAPES + NUMBERS))
    assert "stay JSON text" in cli("convert", "in.jsonl", "--to", "messages", "--out", name).err
    assert list(map(json.loads, arguments_in(load_file(load_dataset, name)))) == SHAPES + NUMBERS


def test_objects_can_be_asked_for_and_the_file_holds_them_exactly(cli):
    write_jsonl(Path("in.jsonl"), map(conversation, NUMBERS))
    cli("convert", "in.jsonl", "--to", "messages", "--arguments", "objects", "--out", "out.parquet")
    cli("convert", "out.parquet", "--out", "out.jsonl")
    assert arguments_in(read_jsonl(Path("out.jsonl"))) == NUMBERS


def test_a_plain_copy_to_parquet_does_not_give_calls_each_others_arguments(cli):
    write_jsonl(Path("in.jsonl"), map(conversation, SHAPES + NUMBERS))
    assert cli("convert", "in.jsonl", "--out", "out.parquet").code == 0
    assert list(map(json.loads, arguments_in(read_rows(Path("out.parquet"))))) == SHAPES + NUMBERS


def test_jsonl_messages_have_no_null_keys(cli, made):
    cli("convert", made("samples").path, "--to", "messages", "--out", "out.jsonl")
    messages = [message for row in read_jsonl(Path("out.jsonl")) for message in row["messages"]]
    assert len(messages) == sum(len(row["messages"]) for row in made("samples").rows())
    assert None not in [value for message in messages for value in message.values()]


@pytest.mark.parametrize("name", ["samples", "blocks"])
def test_trl_trains_on_an_export_with_each_call_encoded_once(made, load_dataset, tmp_path, name):
    trl = pytest.importorskip("trl")
    import tokenizers
    import transformers

    rows = load_dataset(datagen.convert(made(name), tmp_path / "out", to="messages").path, split="train").take(1)
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    bytewise = tokenizers.Tokenizer(tokenizers.models.BPE({byte: at for at, byte in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer, bytewise.decoder = tokenizers.pre_tokenizers.ByteLevel(), tokenizers.decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=bytewise, eos_token="<end>", pad_token="<end>")
    tokenizer.chat_template = (
        "{{ (tools or []) | map(attribute='function.name') | join(',') }}{% for m in messages %}[{{ m.role }}]"
        "{{ m.content }}{% for call in m.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}{% endfor %}"
    )
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, intermediate_size=8))
    settings = trl.SFTConfig(str(tmp_path / "model"), max_length=None, use_cpu=True, bf16=False, report_to=[])
    trainer = trl.SFTTrainer(model, settings, train_dataset=rows, processing_class=tokenizer)
    text, first = tokenizer.decode(trainer.train_dataset[0]["input_ids"]), next(made(name).rows())
    if name == "samples":
        assert text.lstrip().startswith("search,visit[system]")
        assert text.count('"arguments": {"') == first["calls"] > 0
    else:
        assert f"[user]{first['prompt']}[assistant]{first['completion']}" in text


def test_sharegpt_samples_alternate_and_keep_every_call_result_and_thought(cli, made):
    assert cli("convert", made("samples").path, "--to", "sharegpt", "--out", "out.jsonl").code == 0
    for row, sample in zip(read_jsonl(Path("out.jsonl")), made("samples").rows(), strict=True):
        assert (row["id"], row["system"], "messages" in row) == (sample["id"], sample["messages"][0]["content"], False)
        assert [tool["name"] for tool in json.loads(row["tools"])] == ["search", "visit"]
        for at, (turn, message) in enumerate(zip(row["conversations"], sample["messages"][1:], strict=True)):
            assert turn["from"] in (("human", "observation"), ("gpt", "function_call"))[at % 2]
            assert message["content"] in turn["value"]
            assert (message["reasoning_content"] or "") in turn["value"]
            if calls := [call["function"] for call in message["tool_calls"] or ()]:
                expected = [call | {"arguments": json.loads(call["arguments"])} for call in calls]
                assert read_function_call(turn["value"])[1] == expected


TRICKY = st.text() | st.sampled_from(["</tool_call>", "<tool_call>{}</tool_call>", "<think>\nx\n</think>\n\n", "\\<"])
VALUES = st.recursive(st.none() | st.integers() | st.floats(-1e300, 1e300) | TRICKY, st.lists, max_leaves=4)


@given(
    st.lists(st.dictionaries(TRICKY, VALUES, max_size=3), min_size=1, max_size=3),
    st.sampled_from(["", "First, this."]),
    st.sampled_from([None, "Hmm."]),
)
def test_any_arguments_come_back_from_sharegpt_and_results_follow_their_calls(arguments, content, reasoning):
    calls = tuple(ToolCall.of(f"c{at}", "f", **values) for at, values in enumerate(arguments))
    results = [Message("tool", call.id, tool_call_id=call.id) for call in reversed(calls)]
    messages = [Message("user", "Go."), Message("assistant", content, reasoning, calls), *results]
    turns = to_sharegpt([*messages, Message("assistant", "Done.")], None)["conversations"]
    words, read = read_function_call(turns[1]["value"])
    assert [call["arguments"] for call in read] == arguments
    assert content in words
    assert (reasoning or "") in words
    assert re.findall(r"c\d", turns[2]["value"]) == [call.id for call in calls]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda row: row["messages"].pop(), "bad_role_order"),
        (lambda row: row["messages"].insert(3, {"role": "user", "content": "Stop."}), "bad_role_order"),
        (lambda row: row["messages"][1]["tool_calls"][0]["function"].update(arguments="{"), "arguments_not_json"),
        (lambda row: row["messages"][1].update(content="<tool_call>x</tool_call>"), "raw_tool_call"),
        (lambda row: row.update(tools="{"), "bad_tools"),
        (lambda row: row.update(messages=7), "bad_messages"),
    ],
)
def test_a_conversation_that_sharegpt_cannot_hold_stops_the_run_or_is_counted(cli, change, code):
    change(bad := conversation({}))
    write_jsonl(Path("in.jsonl"), [conversation({}), bad])
    run = cli("convert", "in.jsonl", "--to", "sharegpt", "--out", "out.jsonl")
    assert (run.code, Path("out.jsonl").exists()) == (1, False)
    assert f"in.jsonl, row 1 cannot be converted ({code}" in run.err
    report = cli("convert", "in.jsonl", "--to", "sharegpt", "--out", "out.jsonl", "--skip-invalid", "--json").json
    assert (report["rows"], report["skipped"], len(read_jsonl(Path("out.jsonl")))) == (1, {code: 1}, 1)


def test_questions_become_a_question_and_its_answer(cli, made):
    cli("convert", made("questions").path, "--to", "sharegpt", "--out", "out.parquet")
    row, question = parquet.read_table("out.parquet").to_pylist()[0], next(made("questions").rows())
    assert [turn["value"] for turn in row["conversations"]] == [question["question"], question["answer"]]


@pytest.mark.parametrize("to", ["messages", "sharegpt"])
@pytest.mark.parametrize("name", ["samples", "questions", "blocks"])
def test_an_exported_folder_validates_shows_and_has_a_card(cli, made, name, to):
    assert cli("convert", made(name).path, "--to", to, "--shards", "parquet", "--out", "out").code == 0
    assert datagen.validate("out").ok
    assert "assistant" in cli("show", "out", "--row", 0).out
    assert f"--to {to} --shards parquet" in Path("out/README.md").read_text()


def test_bytes_cannot_go_to_json_and_the_error_says_so(cli):
    parquet.write_table(pa.table({"blob": [b"\xff"]}), "in.parquet")
    assert "blob holds bytes" in cli("convert", "in.parquet", "--out", "out.jsonl").err
