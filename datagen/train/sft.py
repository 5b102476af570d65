"""Supervised training, on traces or on distilled samples."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import msgspec
from trl import SFTConfig, SFTTrainer  # type: ignore[attr-defined]

from datagen.llm.chat_template import keeps_reasoning
from datagen.llm.local_model import tokens_of
from datagen.runtime.terminal import progress
from datagen.train.examples import (
    SCHEMA,
    TokenCounts,
    TokenizedExample,
    encode_samples,
    encode_traces,
    stored,
    write_arrow,
)
from datagen.train.job import TrainingJob, length_grouped_sampler, processes
from datagen.train.options import TINY_TRACES, TRACE_TOKENS
from datagen_formats.errors import DatagenError
from datagen_formats.files import atomic
from datagen_formats.samples import SAMPLES

log = logging.getLogger("datagen")


def train_sft(job: TrainingJob) -> None:
    trainer, tally = sft_trainer(job)
    job.run(trainer, tally.rows, tally.dropped)


def preview_sft(job: TrainingJob) -> tuple[TokenizedExample, TokenCounts]:
    """The first example that would be trained on, and the counts of them all."""
    _check_template(job)
    tally = TokenCounts()
    examples = _examples(job, tally)
    first = next(examples)
    for _ in examples:
        pass
    return first, tally


def sft_trainer(job: TrainingJob) -> tuple[SFTTrainer, TokenCounts]:
    _check_template(job)
    preset, tally = job.preset(job.source.dataset.kind), _prepare(job)
    if job.source.dataset.kind == SAMPLES:
        job.model.set_task(SAMPLES)
    else:
        job.model.set_task(job.source.config, min(TRACE_TOKENS, 2 * tally.most_trained))
        if job.model.metadata.tiny and job.options.epochs is None:
            preset = replace(preset, epochs=min(preset.epochs, max(1, round(TINY_TRACES / tally.rows))))
    arguments = job.arguments(
        SFTConfig,
        preset,
        preset.batch_size,
        preset.micro_batch_size,
        max_length=None,
        dataset_kwargs={"skip_prepare_dataset": True},
    )
    network = job.model.load_weights()
    trainer = _LengthGroupedSFTTrainer(
        network,
        arguments,
        train_dataset=stored(job.work / "examples.arrow"),
        processing_class=job.model.tokenizer,
        optimizers=job.optimizers(network, preset),
    )
    return trainer, tally


def max_length(job: TrainingJob) -> int:
    return job.options.max_length or job.model.fit_to_context(job.preset(job.source.dataset.kind).max_length)


def set_plain_text_template(tokenizer: Any) -> None:
    """Traces are trained with no chat marks. With this template, a chat server adds none either."""
    opening = tokenizer.decode(tokens_of(tokenizer, [""])[0])
    tokenizer.chat_template = opening + "{{ messages[-1]['content'] }}"


def _check_template(job: TrainingJob) -> None:
    if job.source.dataset.kind != SAMPLES:
        set_plain_text_template(job.model.tokenizer)
        return
    messages = (message for row in islice(job.source.rows("messages"), 100) for message in row["messages"])
    if any(message["reasoning_content"] for message in messages) and not keeps_reasoning(job.model.tokenizer):
        log.warning(
            "warning: the chat template leaves out the teacher's reasoning; to train on it, use --chat-template hermes"
        )


def _examples(job: TrainingJob, tally: TokenCounts) -> Iterator[TokenizedExample]:
    source, tokenizer = job.source, job.model.tokenizer
    if source.dataset.kind == SAMPLES:
        rows = encode_samples(tokenizer, source.rows("messages", "tools"))
    else:
        rows = encode_traces(tokenizer, source.rows("prompt", "completion"))
    with progress("tokenizing", len(source)) as advance:
        yield from tally.keep(rows, max_length(job), advance)
    if not tally.rows and tally.dropped["too_long"]:
        raise DatagenError(
            f"every row of {source.dataset.path} is over {max_length(job):,} tokens, up to {tally.longest:,}; "
            "raise --max-length, or choose a model with a longer context"
        )
    if not tally.rows:
        raise DatagenError(f"no row of {source.dataset.path} fits the chat template; run `datagen validate` on it")


def _prepare(job: TrainingJob) -> TokenCounts:
    """Tokenize once, for all processes and for any resumed run."""
    path = job.work / "examples.json"
    if processes().is_main_process and not path.exists():
        tally = TokenCounts()
        rows = ((example.tokens, example.labels, len(example.tokens)) for example in _examples(job, tally))
        write_arrow(job.work / "examples.arrow", SCHEMA, rows)
        with atomic(path) as partial:
            partial.write_bytes(msgspec.json.encode(tally))
        for reason, count in tally.dropped.items():
            log.warning("dropped %d of %d rows: %s", count, len(job.source), reason)
    processes().wait_for_everyone()
    return TokenCounts(**msgspec.json.decode(path.read_bytes()))


class _LengthGroupedSFTTrainer(SFTTrainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        return length_grouped_sampler(self)
