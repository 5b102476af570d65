"""Samples and models that are written by hand, so that each test knows what should be trained."""

import json
import re
from pathlib import Path

import trl
from safetensors.torch import load_file

from datagen.hub.locate import open_dataset
from datagen.llm.tiny_model import chat_tokenizer, tiny_config
from datagen.retrac.tools.toolbox import TOOLS
from datagen.train import methods
from datagen.train.options import TrainOptions
from datagen.train.rows import SplitRows
from datagen.train.sft import sft_trainer
from datagen_formats.manifest import Counts, Recipe
from datagen_formats.messages import Message, ToolCall
from datagen_formats.samples import SCHEMA, Sample
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter


def round_of(page="PAGE-TEXT", arguments=None):
    first = arguments or ToolCall.of("call00001", "search", query=["FIRST-QUERY café"], page=0.3)
    return (
        Message("system", "SYSTEM-PROMPT"),
        Message("user", "THE-QUESTION"),
        Message("assistant", "", "FIRST-THOUGHT", (first,)),
        Message("tool", "SEARCH-HITS", tool_call_id="call00001"),
        Message("assistant", "", "SECOND-THOUGHT", (ToolCall.of("call00002", "visit", url=["THE-URL"], goal="g"),)),
        Message("tool", page, tool_call_id="call00002"),
        Message("assistant", "<answer>THE-ANSWER</answer>", "LAST-THOUGHT"),
        Message("user", "STATE-REQUEST"),
        Message("assistant", "THE-STATE"),
    )


def write_samples(folder, *rounds):
    layout = Layout(Path(folder), {"samples": SCHEMA})
    known = {"question_id": "q", "round": 1, "turns": 3, "final_answer": "a", "question": "?", "calls": 2}
    with DatasetWriter(layout, Recipe(kind="samples", command=("distill",), settings={})) as writer:
        with PartWriter(layout, "all") as part:
            for number, messages in enumerate(rounds):
                sample = Sample(id=str(number), messages=messages, tools=json.dumps(TOOLS), ending="answered", **known)
                part.add("samples", "train", sample.to_row())
            writer.commit(part.close(Counts.of(len(rounds))))
        return writer.finish(lambda dataset, described: []).path


def template(name):
    """A real model's chat template, from TRL's collection."""
    return (Path(trl.__file__).parent / "chat_templates" / f"{name}.jinja").read_text()


def weightless_model(folder, chat_template, chatml=True):
    """A model's folder that fails as soon as its weights are asked for."""
    tokenizer = chat_tokenizer(["some text"])
    tokenizer.chat_template = chat_template
    marks = set(re.findall(r"<[|｜][\w▁]+[|｜]?>|<\w+\|>", chat_template or "")) - {"<|im_start|>"}
    tokenizer.add_tokens(sorted(marks), special_tokens=True)
    tokenizer.save_pretrained(folder)
    tiny_config(tokenizer).save_pretrained(folder)
    if not chatml:
        path = Path(folder, "tokenizer.json")
        path.write_text(path.read_text().replace("<|im_start|>", "<|other|>"))
    return folder


def job_of(dataset, folder, model="tiny", method="sft", config=None, split="train", **options):
    data = open_dataset(dataset)
    source = SplitRows(data, config or data.default_config, split)
    return methods.new_job(source, str(model), TrainOptions(**options), Path(folder), method)


def real_batch(job):
    """For each sequence of the Trainer's first batch: all of its text, and the part that has labels."""
    trainer, _ = sft_trainer(job)
    batch, decode = next(iter(trainer.get_train_dataloader())), job.model.tokenizer.decode
    return [
        (decode(tokens[present.bool()]), decode(labels[labels != -100]))
        for tokens, labels, present in zip(batch["input_ids"], batch["labels"], batch["attention_mask"], strict=True)
    ]


def weights(folder):
    files = sorted(Path(folder).glob("*.safetensors"))
    assert files
    return {name: tensor.tolist() for path in files for name, tensor in load_file(path).items()}
