"""`convert`: write the same rows in another format or another kind of file, as a stream."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args

from datagen.dataset.convert.converters import (
    CHAT_TARGETS,
    TRACE_TARGETS,
    UNCHANGED,
    Converter,
    InexactArgumentsError,
    converter_for,
)
from datagen.dataset.convert.files import InputFile, column_names, write_folder
from datagen.hub.locate import locate
from datagen.llm.identity import public_name
from datagen.llm.model_metadata import model_name
from datagen.runtime.options import refuse_unused, require
from datagen.runtime.terminal import log, progress
from datagen_cards.kinds import KINDS, TABLE, UNTRIED_TEMPLATE
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.jsonl import row_lines
from datagen_formats.lintree.schema import FORMATS, PLAN, PREFERENCE
from datagen_formats.manifest import ShardFormat
from datagen_formats.ownership import output_file
from datagen_formats.reader import Dataset
from datagen_formats.shards import batch_writer
from datagen_formats.tables import COLUMNAR, READABLE, WRITABLE, read_rows

Target = Literal["explicit", "implicit", "tree", "plan", "messages", "sharegpt", "preference", "verl"]
Arguments = Literal["auto", "objects", "text"]


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote."""

    path: Path
    rows: int
    """For a folder, those of its default config."""
    ambiguous: int
    """Steps of implicit traces that had more than one possible parent."""
    skipped: dict[str, int]
    """The rows that were left out, by reason."""
    advice: str = ""
    """What the trainer that reads this format must be told."""


@dataclass(frozen=True)
class _Request:
    to: Target | None
    shards: ShardFormat | None
    config: str | None
    split: str | None
    arguments: Arguments
    drop: float | str | None
    instruct: bool
    seed: int
    skip_invalid: bool
    collection: str | None
    tokenizer: str | None
    chat_template: str | None
    render: bool
    drop_reasoning: bool

    @property
    def is_export(self) -> bool:
        """Whether it asks for one of the exports of traces, which need the rules of their puzzles."""
        return self.to in (PLAN, "preference") or self.drop is not None or self.instruct


def convert(
    source: str | Path | Dataset,
    out: str | Path,
    *,
    to: Target | None = None,
    shards: ShardFormat | None = None,
    config: str | None = None,
    split: str | None = None,
    arguments: Arguments = "auto",
    drop: float | str | None = None,
    instruct: bool = False,
    tokenizer: str | Path | None = None,
    chat_template: str | Path | None = None,
    render: bool = False,
    drop_reasoning: bool = False,
    seed: int = 0,
    collection: Literal["encyclopedia", "documents", "web"] | None = None,
    skip_invalid: bool = False,
    overwrite: bool = False,
) -> Conversion:
    """Convert rows to another format, or to another kind of file. Columns that `to` does not concern pass through.

    Args:
        source: A dataset folder or its Hub id, a table file, or one trace in a text file.
        out: One file, if it ends in `.jsonl`, `.parquet` or `.arrow`, and otherwise a dataset folder.
        to: The format of the rows. By default they stay as they are.
        shards: The file format of a folder's shards; by default Arrow, or for verl Parquet.
        config: Convert this config only.
        split: Convert this split only.
        arguments: How `to="messages"` stores the arguments of tool calls. `auto` stores objects, unless loading them
            would change a number.
        drop: Thin this share of the traces at random, or give the shares of the four levels as "0.1,0.1,0.2,0.05".
        instruct: For chat formats and preference pairs, add the puzzle's rules and put each search into think tags.
        tokenizer: For `to="messages"`, the Hub id or folder of the model to be trained. The conversion is refused if
            its chat template would leave out calls or reasoning.
        chat_template: A Jinja file, or `hermes`, in place of that model's own template.
        render: Write the text that the template gives, its tokens and its loss mask, in place of the messages.
        drop_reasoning: For chat formats, leave out the assistant's reasoning.
        seed: Decides what `drop` drops.
        collection: For questions in verl's format, what the system prompt says the tools search.
        skip_invalid: Leave out and count the rows that cannot be converted, instead of stopping at the first.
        overwrite: Replace what is already at `out`.

    Example:
        datagen.convert("data/samples", "train.jsonl", to="sharegpt", split="train")
    """
    tokenizer, chat_template = (model_name(name) if name else None for name in (tokenizer, chat_template))
    template_options = (tokenizer, chat_template, render, drop_reasoning)
    request = _Request(
        to, shards, config, split, arguments, drop, instruct, seed, skip_invalid, collection, *template_options
    )
    path, out = locate(source), Path(out).expanduser()
    _check(request, path, out)
    if path.is_file() and path.suffix.lower() not in READABLE:
        return _convert_text(path, out, request, overwrite)
    try:
        return _convert(path, out, request, overwrite)
    except InexactArgumentsError:
        log.warning(
            "some tool arguments hold numbers that `datasets` would change as it loads them, so all stay JSON text; "
            "decode them before a chat template, or use --arguments objects"
        )
        return _convert(path, out, request, overwrite, "text")


def _check(request: _Request, path: Path, out: Path) -> None:
    """Refuse options that are unknown, that have no effect, or that would replace the input."""
    for name, choices in (("to", Target), ("shards", ShardFormat), ("arguments", Arguments)):
        if getattr(request, name) not in (None, *get_args(choices)):
            raise UsageError(f"--{name} {getattr(request, name)} is unknown; use {', '.join(get_args(choices))}")
    if request.arguments != "auto" and request.to != "messages":
        refuse_unused("without --to messages", {"arguments": request.arguments})
    if request.to != "messages":
        refuse_unused("without --to messages", {"tokenizer": request.tokenizer})
    if not request.tokenizer:
        refuse_unused("without --tokenizer", {"chat_template": request.chat_template, "render": request.render or None})
    if request.render and request.arguments != "auto":
        refuse_unused("with --render", {"arguments": request.arguments})
    if request.to not in CHAT_TARGETS:
        refuse_unused("without --to messages or sharegpt", {"drop_reasoning": request.drop_reasoning or None})
    if request.to in ("tree", PLAN, "preference", "verl"):
        refuse_unused(f"with --to {request.to}", {"drop": request.drop})
    if request.drop is None:
        refuse_unused("without --drop", {"seed": request.seed or None})
    if request.to not in (*CHAT_TARGETS, "preference"):
        refuse_unused("without --to messages, sharegpt or preference", {"instruct": request.instruct or None})
    if request.to == "preference":
        refuse_unused(
            "with --to preference, where an invalid trace counts as failed",
            {"skip_invalid": request.skip_invalid or None},
        )
    if request.skip_invalid and request.to is None and request.drop is None and path.is_dir():
        refuse_unused("on a folder without --to", {"skip_invalid": True})
    if request.to != "verl":
        refuse_unused("without --to verl", {"collection": request.collection})
    elif request.shards == "arrow" or out.suffix.lower() == ".arrow":
        raise UsageError("verl reads Parquet and JSONL, and not Arrow; write one of those")
    if request.shards and out.suffix.lower() in WRITABLE:
        raise UsageError(f"--shards is for a folder, and {out} names one file; leave out --shards or the ending")
    if path.is_file() and (request.config or request.split):
        raise UsageError(f"{path} is one file, with no configs or splits; leave out --config and --split")
    inside = out.exists() and out.suffix.lower() in COLUMNAR and out.resolve().parent.parent == path.resolve()
    if inside or (out.exists() and out.samefile(path)):
        raise UsageError(f"writing {out} would replace its own input; use another --out")


def _convert(path: Path, out: Path, request: _Request, overwrite: bool, arguments: str | None = None) -> Conversion:
    suffix, arguments = out.suffix.lower(), arguments or request.arguments
    if suffix in (*READABLE, ".txt") and suffix not in WRITABLE:
        raise UsageError(f"cannot write {out}; give a folder, or a name that ends in {', '.join(WRITABLE)}")
    source = Dataset.open(path) if path.is_dir() else path
    if isinstance(source, Dataset):
        inputs = list(_shard_inputs(source, request, arguments, one_file=suffix in WRITABLE))
    else:
        inputs = [_table_input(source, request, arguments, to_jsonl=suffix == ".jsonl")]
    if request.to == "preference":
        inputs = list(_paired(inputs))
    elif request.to == "verl":
        from datagen.dataset.convert.verl import mark_repeats

        mark_repeats(inputs)
    files = [file for file in inputs if file.config == inputs[0].config]
    if suffix in WRITABLE:
        with output_file(out, "--out", overwrite) as partial:
            _write_file(files, partial, suffix)
            if not (rows := sum(file.rows for file in files)):
                raise DatagenError(why_empty(path, request.to))
        skipped = sum((file.skipped for file in files), Counter[str]())
    else:
        options = {name: value for name, value in vars(request).items() if value not in (None, False, "auto")}
        options |= {name: public_name(options[name]) for name in ("tokenizer", "chat_template") if name in options}
        shard_format = request.shards or ("parquet" if request.to == "verl" else "arrow")
        made = write_folder(source, inputs, out, shard_format, options, overwrite)
        inherited = source.counts.dropped if isinstance(source, Dataset) else {}
        rows, skipped = made.counts.kept, Counter(made.counts.dropped) - Counter(inherited)
    return Conversion(out, rows, sum(file.ambiguous for file in files), dict(skipped), _advice(request))


def _advice(request: _Request) -> str:
    """Say what the trainer that reads the export needs. The card of a folder says the same."""
    kind = KINDS.get("rendered" if request.render else request.to or "", TABLE)
    if request.chat_template:
        from datagen.llm.chat_template import template_file

        use = "Serve the trained model with the chat template" if request.render else "Set its `chat_template_path` to"
        return f"{kind.advice} {use} {template_file(request.chat_template)}."
    if request.to == "messages" and not request.tokenizer:
        return f"{kind.advice} {UNTRIED_TEMPLATE}"
    return kind.advice


def why_empty(source: str | Path, to: str | None) -> str:
    """Say why a conversion gave no row."""
    if to == "preference":
        return f"no problem of {source} has a better and a worse trace; make it with --samples and --search-temperature"
    return f"no row of {source} can be converted; run without --skip-invalid to see why"


def _paired(inputs: Sequence[InputFile]) -> Iterator[InputFile]:
    """Yield one input of preference pairs for the files of each config and split."""
    from datagen.dataset.convert.exports import PairedInput

    for _, group in groupby(inputs, lambda file: (file.config, file.split)):
        files = list(group)
        own: dict[str, Any] = {"names": PREFERENCE.names, "number": None, "paths": [file.path for file in files]}
        yield PairedInput(**vars(files[0]) | own)


def _shard_inputs(dataset: Dataset, request: _Request, arguments: str, one_file: bool) -> Iterator[InputFile]:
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
        converter = _converter(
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


def _configs(dataset: Dataset, request: _Request, one_file: bool) -> dict[str, str]:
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


def _table_input(path: Path, request: _Request, arguments: str, to_jsonl: bool) -> InputFile:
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
    converter = _converter(
        request, [*names, "tools"] if to_jsonl and "messages" in names else names, arguments, str(path), [path]
    )
    return InputFile(path, names, converter, request.skip_invalid, str(path))


def _converter(
    request: _Request, names: Sequence[str], arguments: str, place: str, tables: Sequence[Path] = ()
) -> Converter:
    if request.to == "verl":
        from datagen.dataset.convert.verl import verl_converter

        return verl_converter(names, place, request.collection or "encyclopedia")
    to, is_export = request.to, request.is_export
    wanted = tables if is_export or to in TRACE_TARGETS else ()
    firsts = [row.get("completion") for path in wanted for row in islice(read_rows(path, ["completion"]), 100)]
    # TRL wants a prompt and its completion both as text or both as messages.
    as_chat = bool(firsts) and isinstance(firsts[0], list)
    if is_export and not {"prompt", "completion"} <= set(names):
        raise UsageError(f"this export is for traces, with a prompt and a completion; {place} has {', '.join(names)}")
    converter: Converter | None = UNCHANGED
    if to and to in (*TRACE_TARGETS, *CHAT_TARGETS):
        converter = converter_for(to, names, "text" if request.render else arguments, as_chat, request.drop_reasoning)
    if converter is None:
        needs = "completion" if to in TRACE_TARGETS else "messages, or prompt and completion, or question and answer"
        raise UsageError(f"--to {to} needs the columns {needs}; {place} has {', '.join(names)}")
    if is_export:
        converter = _with_exports(converter, request, names, str(firsts), as_chat)
    if request.tokenizer:
        require("train", "--tokenizer")
        from datagen.dataset.convert.templates import TemplateExport

        template = TemplateExport.open(request.tokenizer, request.chat_template)
        converter = converter.then(template.renderer() if request.render else template.checker())
    return converter


def _with_exports(
    converter: Converter, request: _Request, names: Sequence[str], opening: str, as_chat: bool
) -> Converter:
    """Add the steps that thin and instruct. `opening` holds the first completions, which show the trace format."""
    from datagen.dataset.convert.exports import instruct_converter, thinning_converter
    from datagen.lintree.traces.thinning import read_drop

    if request.instruct:
        format = "explicit" if "EXPAND sid=" in opening else "implicit" if "EXPAND " in opening else PLAN
        converter = instruct_converter(PREFERENCE.names if request.to == "preference" else names, format).then(
            converter
        )
    if request.to == PLAN or request.drop is not None:
        shares, is_last = None if request.drop is None else read_drop(request.drop), request.to not in CHAT_TARGETS
        thinning = thinning_converter(names, shares, request.seed, as_chat and is_last)
        converter = converter.then(thinning) if is_last else thinning.then(converter)
    return converter


def _write_file(files: Sequence[InputFile], path: Path, suffix: str) -> None:
    if suffix == ".jsonl":
        with path.open("wb") as out:
            out.writelines(lines for file in _with_progress(files) for lines in file.lines())
        return
    schema = files[0].schema()
    with batch_writer(path, schema, "parquet" if suffix == ".parquet" else "arrow") as writer:
        for batch in (batch for file in _with_progress(files) for batch in file.batches(schema)):
            writer.write_batch(batch)


def _convert_text(path: Path, out: Path, request: _Request, overwrite: bool) -> Conversion:
    """Convert one trace from a text file. It stays text, under its prompt if it has one, unless `out` names a table."""
    from datagen.lintree.traces.texts import read_trace_file

    if request.to is None and request.drop is None:
        raise UsageError(f"{path} is no table, so it is read as one trace; say what to make of it with --to")
    prompt, completion = read_trace_file(path)
    converter = _converter(request, ["completion", *["prompt"] * bool(prompt)], request.arguments, str(path))
    if request.to == "preference":
        raise DatagenError(why_empty(path, request.to))
    change = converter.apply({"prompt": [prompt], "completion": [completion], "parents": [None]})
    if change.refused:
        raise DatagenError(f"{change.refusal(0, str(path))}; fix the trace")
    if out.suffix.lower() in WRITABLE:
        with TemporaryDirectory() as scratch:
            row = {"prompt": prompt, "completion": completion.strip()} if prompt else {"completion": completion.strip()}
            (table := Path(scratch) / f"{path.stem}.jsonl").write_bytes(row_lines([row]))
            return _convert(table, out, request, overwrite)
    if request.to in (*CHAT_TARGETS, "verl"):
        raise UsageError(f"--to {request.to} makes a table; end --out in {', '.join(WRITABLE)}")
    with output_file(out, "--out", overwrite) as partial:
        heading = prompt if prompt and request.to != "tree" else ""
        partial.write_text(f"{heading}{change.arrays[0][0].as_py()}\n", encoding="utf-8")
    return Conversion(out, 1, change.ambiguous, {})


def _with_progress(files: Sequence[InputFile]) -> Iterator[InputFile]:
    with progress("converting", len(files)) as advance:
        for file in files:
            yield file
            advance(1)
