"""Supervised fine-tuning on traces or samples, by TRL's `SFTTrainer`."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import datasets
import msgspec
from transformers import Trainer
from trl import SFTConfig, SFTTrainer  # type: ignore[attr-defined]

from datagen.llm.model_metadata import TINY
from datagen.runtime.terminal import log, progress
from datagen.train.examples import (
    SCHEMA,
    TokenCounts,
    TokenizedExample,
    encode_samples,
    encode_traces,
    write_arrow,
)
from datagen.train.job import LengthGroupedTrainer, TrainingJob, largest_divisor
from datagen.train.launch import processes
from datagen.train.options import TINY_TRACES, TRACE_TOKENS, Preset
from datagen.train.record import TrainingPreview
from datagen.train.tables import Rows
from datagen_formats.errors import DatagenError
from datagen_formats.files import write_whole
from datagen_formats.samples import SAMPLES


def train_sft(job: TrainingJob[Rows]) -> None:
    trainer, counts = sft_trainer(job)
    job.run(trainer, counts.rows, counts.dropped)


def preview_sft(job: TrainingJob[Rows]) -> TrainingPreview:
    examples = _examples(job, counts := TokenCounts())
    first = next(examples)
    deque(examples, maxlen=0)
    too_long = counts.dropped.pop("too_long", 0)
    summary = [
        f"{counts.rows:,} rows as {counts.sequences:,} sequences: {counts.tokens:,} tokens, "
        f"{counts.trained_tokens:,} of them trained (⟦marked⟧ above)",
        f"{too_long:,} rows are too long: the limit is {max_length(job):,} tokens, the longest {counts.longest:,}",
        *(f"{count:,} rows are dropped: {reason}" for reason, count in counts.dropped.items()),
    ]
    preset = _sft_preset(job)
    preview = TrainingPreview(first.marked(job.model.tokenizer), counts.rows, too_long, "\n".join(summary))
    return job.with_memory(preview, largest_divisor(preset.batch_size, preset.micro_batch_size) * counts.longest_kept)


def sft_trainer(job: TrainingJob[Rows]) -> tuple[SFTTrainer, TokenCounts]:
    """Tokenize the rows and load the weights. Return the trainer, ready to start, and the counts of the rows."""
    preset, counts = _sft_preset(job), _tokenize_to_disk(job)
    reply_tokens = min(TRACE_TOKENS, 2 * counts.most_trained)
    if job.source.config == SAMPLES:
        job.model.set_task(SAMPLES)
    else:
        job.model.set_task(job.source.config, reply_tokens)
        if job.model.metadata.tiny and job.options.epochs is None:
            preset = replace(preset, epochs=min(preset.epochs, max(1, round(TINY_TRACES / counts.rows))))
    arguments = job.arguments(
        SFTConfig,
        preset,
        preset.batch_size,
        preset.micro_batch_size,
        max_length=None,
        dataset_kwargs={"skip_prepare_dataset": True},
    )
    network = job.network(arguments)
    trainer = (_TinySFTTrainer if job.model.metadata.tiny else _LengthGroupedSFTTrainer)(
        network,
        arguments,
        train_dataset=datasets.Dataset.from_file(str(job.checkpoints / "examples.arrow")),
        processing_class=job.model.tokenizer,
        optimizers=job.optimizers(network, preset),
    )
    job.watch_solve_rate(trainer, reply_tokens)
    return trainer, counts


def max_length(job: TrainingJob[Rows]) -> int:
    """The most tokens in a row. A longer row is dropped."""
    return job.options.max_length or job.model.fit_to_context(_sft_preset(job).max_length)


def _sft_preset(job: TrainingJob[Rows]) -> Preset:
    return job.preset(SAMPLES if job.source.config == SAMPLES else "traces")


def _examples(job: TrainingJob[Rows], counts: TokenCounts) -> Iterator[TokenizedExample]:
    """Yield the examples of the rows that fit, and add every row to `counts`. It is an error if none fits."""
    source, tokenizer = job.source, job.model.tokenizer
    if source.config == SAMPLES:
        rows = encode_samples(tokenizer, source.rows("messages", "tools"))
    else:
        rows = encode_traces(tokenizer, source.rows("prompt", "completion", "solved"), job.options.keep_failed)
    with progress("tokenizing", len(source)) as advance:
        yield from counts.keep(rows, max_length(job), advance)
    for part, count in counts.lost.items():
        log.warning(
            "warning: the chat template leaves out %s in %d rows; to train on it, give --chat-template a Jinja file, "
            "or hermes",
            part,
            count,
        )
    if not counts.rows and counts.dropped["too_long"]:
        raise DatagenError(
            f"every row of {source.path} is over {max_length(job):,} tokens, up to {counts.longest:,}; "
            "raise --max-length, or choose a model with a longer context"
        )
    if not counts.rows and counts.dropped["failed_search"]:
        raise DatagenError(f"every search in {source.path} failed; to train on them, add --keep-failed")
    if not counts.rows:
        [(reason, _)] = counts.dropped.most_common(1)
        raise DatagenError(f"no row of {source.path} can be trained on: {reason}; fix the rows or the template")


def _tokenize_to_disk(job: TrainingJob[Rows]) -> TokenCounts:
    """Tokenize the rows in the first process. The others read the result, as does a resumed run of a saved model."""
    path = job.checkpoints / "examples.json"
    if processes().is_main_process and (job.model.name == TINY or not path.exists()):
        counts = TokenCounts()
        rows = ((example.tokens, example.labels, len(example.tokens)) for example in _examples(job, counts))
        write_arrow(job.checkpoints / "examples.arrow", SCHEMA, rows)
        write_whole(path, msgspec.json.encode(counts))
        for reason, count in counts.dropped.items():
            log.warning("dropped %d of %d rows: %s", count, len(job.source), reason)
    processes().wait_for_everyone()
    return TokenCounts(**msgspec.json.decode(path.read_bytes()))


class _LengthGroupedSFTTrainer(LengthGroupedTrainer, SFTTrainer):
    """TRL's trainer, with batches that need little padding."""

    def compute_loss(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        # Attention is causal and the padding is on the right, so no real token sees it. Masking it all the same would
        # take a byte for each pair of tokens, and rule out the fastest kernel.
        if "attention_mask" in inputs:
            inputs["attention_mask"].fill_(1)
        return super().compute_loss(model, inputs, *arguments, **keywords)  # type: ignore[no-untyped-call]


class _TinySFTTrainer(_LengthGroupedSFTTrainer):
    """Uses the model's own loss. TRL's saves memory on a large vocabulary, but takes a third of this model's time."""

    def compute_loss(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        # Attention is causal and the padding is on the right, so it needs no mask.
        inputs = {"input_ids": inputs["input_ids"], "labels": inputs["labels"], "use_cache": False}
        return Trainer.compute_loss(self, model, inputs, *arguments, **keywords)
