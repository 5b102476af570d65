"""Converts traces from either format to either format, or to JSON trees."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from datagen.lintree.traces.replay import replay
from datagen.lintree.traces.texts import texts_of
from datagen.lintree.traces.verdicts import explain
from datagen_formats.lintree.faults import Fault, FaultCode
from datagen_formats.lintree.rewrite import rewrite
from datagen_formats.ragged import Ragged


@dataclass(frozen=True)
class ConvertedTraces:
    texts: pa.Array
    """The converted traces. The entry of a trace with a fault is null."""
    ambiguous: int
    """The number of implicit steps that more than one node could have taken."""
    faults: dict[int, Fault]


def convert_traces(
    prompts: pa.Array | None, completions: pa.Array, to: str, parents: pa.Array | None = None
) -> ConvertedTraces:
    """Convert each trace whose search is valid, even if its plan is wrong or it ends in `NO_PLAN`.

    `to` is `explicit`, `implicit` or `tree`. The parent of an ambiguous step is taken from `parents` if they are given,
    and is otherwise the earliest node.
    """
    prompt_rows, texts = (
        None if prompts is None else Ragged.of_arrow(texts_of(prompts)),
        Ragged.of_arrow(texts_of(completions)),
    )
    replayed = replay(prompt_rows, texts, hints=None if parents is None else Ragged.of_arrow_lists(parents))
    verdicts = replayed.verdicts
    sound = verdicts["valid"] | (verdicts["code"] == FaultCode.NO_PLAN)
    faults = {row: explain(replayed, prompt_rows, texts, row) for row in np.flatnonzero(~sound).tolist()}
    if prompt_rows is None and to != "implicit":
        no_prompt = Fault(None, "bad_prompt", "a prompt, by whose rules an implicit trace's parents are found", "none")
        faults = dict.fromkeys(np.flatnonzero(~verdicts["explicit"]).tolist(), no_prompt) | faults

    converted = rewrite(texts, replayed.parents, to).strings()
    if faults:
        converted = converted.take(pa.array([None if row in faults else row for row in range(texts.rows)], pa.int32()))
    return ConvertedTraces(converted, int(verdicts["ambiguous"][sound].sum()), dict(sorted(faults.items())))
