"""Trains a process or an outcome verifier by cross-entropy on exact labels."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor

from datagen.lintree.search.learned_verifier import Verifier, encode
from datagen.llm.model_metadata import OUTCOME_VERIFIER, PROCESS_VERIFIER
from datagen.runtime.terminal import progress
from datagen.train.head_training import fit_head
from datagen.train.job import LengthGroupedTrainer, TrainingJob
from datagen.train.options import TrainOptions
from datagen.train.record import TrainingPreview
from datagen.train.rows import SplitRows
from datagen.train.verifier_examples import ExampleMaker, VerifierExample
from datagen_formats.errors import DatagenError
from datagen_formats.lintree.schema import FORMATS

_NUMBERS, _LABELS = pa.list_(pa.int32()), pa.list_(pa.float32())
_SCHEMA = pa.schema(
    {"input_ids": _NUMBERS, "positions": _NUMBERS, "sound": _LABELS, "closer": _LABELS, "length": pa.int32()}
)
_PREVIEWED_ROWS = 200


def verifier_examples(source: SplitRows, options: TrainOptions) -> Iterator[list[VerifierExample]]:
    """Yield the examples of each row, which is a dataset's trace or one of the outputs that `datagen eval` saved."""
    maker = ExampleMaker(options.supervision == "process", _format_of(source), source.config in FORMATS, options.seed)
    return maker.examples(source.rows("prompt", "completion"))


def _format_of(source: SplitRows) -> str:
    return source.config if source.config in FORMATS else str(source.dataset.manifest.recipe.settings["config"])


def train_verifier(job: TrainingJob) -> None:
    task = PROCESS_VERIFIER if job.options.supervision == "process" else OUTCOME_VERIFIER
    preset, format = job.preset("verifier"), _format_of(job.source)
    job.model.set_task(task, format=format)
    fit_head(
        job, preset, _VerifierTrainer, _SCHEMA, _tokenized(job), lambda size: Verifier(job.model, size, task, format)
    )


def _tokenized(job: TrainingJob) -> Iterator[tuple[Any, ...] | str]:
    """Yield the columns of each example, or the reason why it is dropped."""
    verdicts, limit = Counter[bool | None](), _max_length(job)
    with progress("labelling", len(job.source)) as advance:
        for examples in verifier_examples(job.source, job.options):
            encoded = encode(job.model.tokenizer, [example.text for example in examples])
            for example, tokens, positions in zip(examples, *encoded, strict=True):
                if len(tokens) > limit:
                    yield "too_long"
                    continue
                verdicts.update(set(example.sound))
                labels = (
                    [math.nan if label is None else float(label) for label in each]
                    for each in (example.sound, example.closer)
                )
                yield tokens, positions, *labels, len(tokens)
            advance(1)
    if not verdicts:
        raise DatagenError(f"every row of {job.source.dataset.path} is over {limit:,} tokens; raise --max-length")
    if not (verdicts[True] and verdicts[False]):
        raise DatagenError(
            f"the traces of {job.source.dataset.path} are all {'right' if verdicts[True] else 'wrong'}, and a verifier "
            "needs both kinds; sample more with `datagen eval --split train --runs 8`, or give a folder of traces"
        )


def _max_length(job: TrainingJob) -> int:
    return job.options.max_length or job.model.fit_to_context(job.preset("verifier").max_length)


def preview_verifier(job: TrainingJob) -> TrainingPreview:
    """Show the examples of the first row, and count the labels of the first few rows."""
    rows = list(islice(verifier_examples(job.source, job.options), _PREVIEWED_ROWS))
    examples = list(chain(*rows))
    lengths = map(len, encode(job.model.tokenizer, [example.text for example in examples])[0])
    too_long = sum(length > _max_length(job) for length in lengths)
    summary = [
        f"{len(job.source):,} rows; the first {len(rows):,} give {len(examples):,} examples, {too_long:,} too long"
    ]
    for name in ("sound", "closer"):
        if labels := [label for example in examples for label in getattr(example, name) if label is not None]:
            summary.append(f"{sum(labels):,} of their {len(labels):,} labels for `{name}` are true")
    shown = "\n\n".join(example.marked() for example in rows[0])
    return TrainingPreview(shown, len(job.source), too_long, "\n".join(summary))


class _VerifierTrainer(LengthGroupedTrainer):
    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        logits = model(inputs["input_ids"], inputs["positions"])
        labels = torch.tensor([list(chain(*inputs["sound"])), list(chain(*inputs["closer"]))], device=logits.device).T
        known = ~labels.isnan()
        losses = torch.nn.functional.binary_cross_entropy_with_logits(logits[known], labels[known], reduction="sum")
        return losses / known.sum().clamp(min=1)
