"""What the heuristic and the verifiers share in training. Each is a `ScoringNetwork`, which TRL has no trainer for."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import datasets
import msgspec
import pyarrow as pa
from transformers import Trainer, TrainingArguments

from datagen.llm.scoring_network import ScoringNetwork
from datagen.train.examples import write_arrow
from datagen.train.job import TrainingJob
from datagen.train.launch import processes
from datagen.train.options import Preset
from datagen_formats.files import write_whole


def fit_head(
    job: TrainingJob,
    preset: Preset,
    trainer_class: type[Trainer],
    schema: pa.Schema,
    examples: Iterable[tuple[Any, ...] | str],
    new_network: Callable[[int], ScoringNetwork],
) -> None:
    """Train a network on labelled examples, which the first process writes to disk for all, and for a resumed run.

    Each example is a value for each column of `schema`, or the reason why it is dropped. `new_network` takes the
    micro-batch size.
    """
    arguments = head_arguments(job, preset, preset.micro_batch_size)
    path, reasons = job.checkpoints / "examples.arrow", job.checkpoints / "dropped.json"
    if processes().is_main_process and not reasons.exists():
        dropped = Counter[str]()
        write_arrow(path, schema, _kept(examples, dropped))
        write_whole(reasons, msgspec.json.encode(dropped))
    processes().wait_for_everyone()
    network, rows = new_network(preset.micro_batch_size), datasets.Dataset.from_file(str(path))
    trainer = trainer_class(network, arguments, as_columns, rows, optimizers=job.optimizers(network, preset))
    run_head(job, trainer, network, msgspec.json.decode(reasons.read_bytes()))


def _kept(examples: Iterable[tuple[Any, ...] | str], dropped: Counter[str]) -> Iterator[tuple[Any, ...]]:
    for example in examples:
        if isinstance(example, str):
            dropped[example] += 1
        else:
            yield example


def head_arguments(job: TrainingJob, preset: Preset, micro_batch: int) -> TrainingArguments:
    return job.arguments(TrainingArguments, preset, preset.batch_size, micro_batch, remove_unused_columns=False)


def run_head(job: TrainingJob, trainer: Trainer, network: ScoringNetwork, dropped: Mapping[str, int]) -> None:
    job.run(trainer, len(job.source), dropped, processes().on_main_process(network.save))


def as_columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Collate rows into lists. The network pads them itself, a micro-batch at a time."""
    return {name: [row[name] for row in rows] for name in rows[0]}
