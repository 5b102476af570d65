"""Lists the files that a conversion reads, each with its converter and its place in the output."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from datagen.dataset.convert.converters import (
    TRACE_TARGETS,
)
from datagen.dataset.convert.files import InputFile, column_names
from datagen.dataset.convert.request import ConversionRequest, choose_converter
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.lintree.schema import FORMATS, PLAN, PREFERENCE
from datagen_formats.reader import Dataset
from datagen_formats.tables import COLUMNAR


def shard_inputs(dataset: Dataset, request: ConversionRequest, arguments: str, one_file: bool) -> Iterator[InputFile]:
    """Yield each shard of the dataset that is to be converted."""
    if request.is_export:
        from datagen.lintree.puzzles.registry import require_puzzle_of

        require_puzzle_of(dataset)
    for config, name in _configs(dataset, request, one_file).items():
        shards, splits = dataset.shards(config, request.split), dataset.splits(config)
        if not shards and config in (request.config, dataset.default_config):
            have = f"use --split {' or '.join(splits)}" if splits else "there is nothing to convert"
            raise DatagenError(f"{dataset.path} has no rows in {config}/{request.split or '*'}; {have}")
        names = list(dataset.column_types(config))
        converter = choose_converter(
            request, names, arguments, f"{dataset.path} ({config})", [*map(dataset.file, shards[:1])]
        )
        labelled = one_file and not request.split and len(splits) > 1 and "split" not in names
        if one_file and request.to == "verl" and not request.split and len(splits) > 1:
            raise UsageError(f"verl would train on all the splits of one file; give --split {' or '.join(splits)}")
        # A second pass, with the arguments as text, does not say this again.
        if labelled and arguments == request.arguments:
            log.info("a `split` column tells the splits apart (%s); --split takes just one", ", ".join(splits))
        first_row, numbers = 0, Counter[str]()
        for shard in dataset.shards(config):
            if request.split in (None, shard.split):
                yield InputFile(
                    dataset.file(shard),
                    names,
                    converter,
                    request.skip_invalid,
                    str(dataset.path),
                    first_row,
                    label=shard.split if labelled else None,
                    config=name,
                    split=shard.split,
                    number=numbers[shard.split],
                )
            first_row += shard.rows
            numbers[shard.split] += 1


def _configs(dataset: Dataset, request: ConversionRequest, one_file: bool) -> dict[str, str]:
    """The configs to read, each with its name afterwards."""
    to, first = request.to, request.config or dataset.default_config
    if to in TRACE_TARGETS and first in FORMATS:
        other = "implicit" if to == "explicit" and "implicit" in dataset.configs else first
        return {request.config or other: str(to)}
    if to == PLAN:
        return {first: PLAN}
    if request.config or one_file or to == "verl":
        return {first: first}
    if to is None and request.drop is None:
        return {config: config for config in (first, *dataset.configs)}
    both = to not in TRACE_TARGETS and "implicit" in dataset.configs
    return {config: config for config in (first, *["implicit"] * both)}


def table_input(path: Path, request: ConversionRequest, arguments: str, to_jsonl: bool) -> InputFile:
    # JSON lines need no schema, so the first rows are enough to choose a converter.
    if not (names := column_names(path, 1000 if to_jsonl else None)):
        raise DatagenError(f"{path} has no rows; there is nothing to convert")
    if (
        request.to is None
        and request.drop is None
        and "messages" in names
        and path.suffix.lower() not in COLUMNAR
        and not to_jsonl
    ):
        # Left to infer a type, Arrow would give every call the arguments of all the others.
        request, arguments = replace(request, to="messages"), "text"
    converter = choose_converter(
        request, [*names, "tools"] if to_jsonl and "messages" in names else names, arguments, str(path), [path]
    )
    return InputFile(path, names, converter, request.skip_invalid, str(path))


def paired(inputs: Sequence[InputFile]) -> Iterator[InputFile]:
    """Yield one input of preference pairs for the files of each config and split."""
    from datagen.dataset.convert.exports import PairedInput

    for _, group in groupby(inputs, lambda file: (file.config, file.split)):
        files = list(group)
        own: dict[str, Any] = {"names": PREFERENCE.names, "number": None, "paths": [file.path for file in files]}
        yield PairedInput(**vars(files[0]) | own)
