"""What makes the tiny model faster on a CPU: its precision in training and in decoding, and the padding of a batch.

OMP_NUM_THREADS=1 python -m benchmarks.tiny_model
"""

import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from transformers import AutoModelForCausalLM

import datagen
from benchmarks.timing import print_table
from datagen.evaluation.decoding import Decoder
from datagen.llm.local_model import open_model, tokens_of
from datagen.llm.tiny_model import trace_tokenizer
from datagen.train.job import LengthGroupedSampler

_BATCH = 32
_autocast = partial(torch.autocast, "cpu", torch.bfloat16)


def least_ms(work: Callable[[], object], repeats: int) -> str:
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    return f"{1000 * min(seconds):.0f}"


def main() -> None:
    rows = list(datagen.stream_traces("navigation", size=6, limit=3200))
    texts = [row["prompt"] + row["completion"] for row in rows]
    model = open_model("tiny", lambda: trace_tokenizer(texts[:500]))
    lengths = np.array([len(tokens) for tokens in tokens_of(model.tokenizer, texts)])
    batch = torch.randint(len(model.tokenizer), (_BATCH, round(lengths.mean())))

    def step(network: torch.nn.Module, precision: Callable[[], object]) -> None:
        with precision():
            loss = network(batch, labels=batch, use_cache=False).loss
        loss.backward()

    def decode(precision: Callable[[], object]) -> None:
        with precision():
            decoder.complete([row["prompt"] for row in rows[:128]], [], 30, lambda count: None)

    # The plain network comes first, because loading the tiny model changes how the whole process frees memory.
    plain = AutoModelForCausalLM.from_config(model.config)
    times = [["Forward and backward, float32", least_ms(partial(step, plain, nullcontext), 6)]]
    times.append(["The same under autocast", least_ms(partial(step, plain, _autocast), 6)])
    times.append(["The same as datagen runs it", least_ms(partial(step, model.load_weights(), nullcontext), 6)])
    decoder = Decoder(model, temperature=0, top_p=None, constrain=False)
    times.append(["Decoding, float32", least_ms(partial(decode, nullcontext), 3)])
    times.append(["The same under autocast", least_ms(partial(decode, _autocast), 3)])
    print_table(["Work", "CPU ms"], times)

    batches = lengths[list(LengthGroupedSampler(lengths, _BATCH, seed=0))].reshape(-1, _BATCH)
    print(f"padding is {1 - batches.sum() / (_BATCH * batches.max(axis=1).sum()):.1%} of the tokens in a batch")


if __name__ == "__main__":
    main()
