"""`convert`: write the same rows in another format or another kind of file, as a stream."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from datagen.dataset.convert.converters import (
    CHAT_TARGETS,
    InexactArgumentsError,
)
from datagen.dataset.convert.files import InputFile, write_folder
from datagen.dataset.convert.inputs import paired, shard_inputs, table_input
from datagen.dataset.convert.request import Arguments, ConversionRequest, Target, check_request, choose_converter
from datagen.hub.locate import locate
from datagen.llm.identity import public_name
from datagen.llm.model_metadata import model_name
from datagen.runtime.terminal import log, progress
from datagen_cards.kinds import KINDS, TABLE, UNTRIED_TEMPLATE
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.jsonl import row_lines
from datagen_formats.manifest import ShardFormat
from datagen_formats.ownership import output_file
from datagen_formats.reader import Dataset
from datagen_formats.shards import batch_writer
from datagen_formats.tables import READABLE, WRITABLE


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
    request = ConversionRequest(
        to, shards, config, split, arguments, drop, instruct, seed, skip_invalid, collection, *template_options
    )
    path, out = locate(source), Path(out).expanduser()
    check_request(request, path, out)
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


def _convert(
    path: Path, out: Path, request: ConversionRequest, overwrite: bool, arguments: str | None = None
) -> Conversion:
    suffix, arguments = out.suffix.lower(), arguments or request.arguments
    if suffix in (*READABLE, ".txt") and suffix not in WRITABLE:
        raise UsageError(f"cannot write {out}; give a folder, or a name that ends in {', '.join(WRITABLE)}")
    source = Dataset.open(path) if path.is_dir() else path
    if isinstance(source, Dataset):
        inputs = list(shard_inputs(source, request, arguments, one_file=suffix in WRITABLE))
    else:
        inputs = [table_input(source, request, arguments, to_jsonl=suffix == ".jsonl")]
    if request.to == "preference":
        inputs = list(paired(inputs))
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


def _advice(request: ConversionRequest) -> str:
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


def _write_file(files: Sequence[InputFile], path: Path, suffix: str) -> None:
    if suffix == ".jsonl":
        with path.open("wb") as out:
            out.writelines(lines for file in _with_progress(files) for lines in file.lines())
        return
    schema = files[0].schema()
    with batch_writer(path, schema, "parquet" if suffix == ".parquet" else "arrow") as writer:
        for batch in (batch for file in _with_progress(files) for batch in file.batches(schema)):
            writer.write_batch(batch)


def _convert_text(path: Path, out: Path, request: ConversionRequest, overwrite: bool) -> Conversion:
    """Convert one trace from a text file. It stays text, under its prompt if it has one, unless `out` names a table."""
    from datagen.lintree.traces.texts import read_trace_file

    if request.to is None and request.drop is None:
        raise UsageError(f"{path} is no table, so it is read as one trace; say what to make of it with --to")
    prompt, completion = read_trace_file(path)
    converter = choose_converter(request, ["completion", *["prompt"] * bool(prompt)], request.arguments, str(path))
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
