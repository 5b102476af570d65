"""The converters that make training data of traces: `--to plan`, `--drop`, `--instruct` and `--to preference`."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa

from datagen.dataset.convert.converters import (
    CHAT,
    Columns,
    ConvertedColumns,
    Converter,
    as_turns,
    parents_in,
    trace_texts,
)
from datagen.dataset.convert.files import InputFile
from datagen.dataset.validate.findings import Finding
from datagen.lintree.puzzles.problem import read_problems
from datagen.lintree.traces.instructions import in_think_tags, rules_for
from datagen.lintree.traces.preference import preference_pairs
from datagen.lintree.traces.thinning import thin_traces
from datagen_formats.lintree.schema import BACKTRACKS, DROP_LEVEL, PLAN, PREFERENCE, TOKENS, TRACES
from datagen_formats.ragged import Ragged
from datagen_formats.schemas import column
from datagen_formats.tables import read_batches

# These columns describe the steps of the completion, so they change with it.
_OF_STEPS = (TRACES.field("parents"), TRACES.field("expansions"), BACKTRACKS)
_READS = ("prompt", "completion", "parents")


def thinning_converter(names: Collection[str], shares: tuple[float, ...] | None, seed: int, as_chat: bool) -> Converter:
    """The converter that thins traces with these shares of the four levels or, without any, leaves only the plan."""
    about = "What is left of the search trace, then the plan." if shares else "The plan."
    text = column("completion", CHAT if as_chat else pa.string(), about)
    writes = [text, *(field for field in _OF_STEPS if shares and field.name in names), DROP_LEVEL]
    drops = (text.name, TOKENS.name, DROP_LEVEL.name, *(field.name for field in _OF_STEPS))
    return Converter(_READS, drops, writes, partial(_thin, writes, shares or (0, 0, 0, 1), seed))


def _thin(writes: Sequence[pa.Field], shares: tuple[float, ...], seed: int, columns: Columns) -> ConvertedColumns:
    prompts, completions = (Ragged.of_arrow(trace_texts(columns[name])) for name in ("prompt", "completion"))
    parents = parents_in(columns)
    thinned = thin_traces(
        prompts, completions, None if parents is None else Ragged.of_arrow_lists(parents), shares, seed
    )
    arrays = (thinned.columns[field.name] for field in writes)
    return ConvertedColumns(
        [
            as_turns("assistant", each) if field.type == CHAT else each
            for field, each in zip(writes, arrays, strict=True)
        ],
        {row: Finding(row, fault.line, fault.code, fault.message) for row, fault in thinned.faults.items()},
    )


def instruct_converter(names: Collection[str], format: str) -> Converter:
    """The converter that puts the rules before each prompt, and each search into think tags.

    The texts of a preference pair become chat messages, which is the shape in which TRL applies a chat template.
    """
    is_pair = "chosen" in names
    texts = ("prompt", "chosen", "rejected") if is_pair else ("prompt", "completion")
    writes = [PREFERENCE.field(name).with_type(CHAT) if is_pair else pa.field(name, pa.string()) for name in texts]
    return Converter(texts, texts, writes, partial(_instruct, texts[1:], format, "solved" in names))


def _instruct(replies: Sequence[str], format: str, may_give_up: bool, columns: Columns) -> ConvertedColumns:
    prompts = trace_texts(columns["prompt"])
    puzzles, problems = read_problems(Ragged.of_arrow(prompts))
    asked = [
        rules_for(puzzle, format, True, may_give_up) + prompt if puzzle and length else None
        for puzzle, length, prompt in zip(puzzles, problems.lengths.tolist(), prompts.to_pylist(), strict=True)
    ]
    arrays = [pa.array(asked, pa.string())]
    for name in replies:
        texts = trace_texts(columns[name]).to_pylist()
        arrays.append(
            pa.array([text and (text if format == PLAN else in_think_tags(text)) for text in texts], pa.string())
        )
    if len(replies) > 1:
        arrays = [as_turns(role, each) for role, each in zip(("user", "assistant", "assistant"), arrays, strict=True)]
    message = "its prompt is no problem of a known puzzle, so there are no rules to add"
    refused = {row: Finding(row, None, "bad_prompt", message) for row, text in enumerate(asked) if text is None}
    return ConvertedColumns(arrays, refused)


@dataclass
class PairedInput(InputFile):
    """The preference pairs that the rows of some files give. A problem's traces may lie in any of them."""

    paths: Sequence[Path] = ()

    @property
    def is_columnar(self) -> bool:
        return True

    def blocks(self) -> Iterator[pa.RecordBatch]:
        rows_read = 0

        def read() -> Iterator[pa.RecordBatch]:
            nonlocal rows_read
            rows_read = 0
            for batch in (batch for path in self.paths for batch in read_batches(path, ["prompt", "completion"])):
                rows_read += len(batch)
                yield batch

        yield from preference_pairs(read)
        self.skipped += Counter(unpaired=rows_read - 2 * self.rows)

    def unchanged_fields(self) -> Sequence[pa.Field]:
        return [field for field in PREFERENCE if field.name not in self.converter.drops]
