"""What a call of `convert` asks for: whether its options go together, and the converter that they call for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, get_args

from datagen.dataset.convert.converters import (
    CHAT_TARGETS,
    TRACE_TARGETS,
    UNCHANGED,
    Converter,
    converter_for,
)
from datagen.runtime.options import refuse_unused, require
from datagen_formats.errors import UsageError
from datagen_formats.lintree.schema import PLAN, PREFERENCE
from datagen_formats.manifest import ShardFormat
from datagen_formats.tables import COLUMNAR, WRITABLE, read_rows

Target = Literal["explicit", "implicit", "tree", "plan", "messages", "sharegpt", "preference", "verl"]
Arguments = Literal["auto", "objects", "text"]


@dataclass(frozen=True)
class ConversionRequest:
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


def check_request(request: ConversionRequest, path: Path, out: Path) -> None:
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


def choose_converter(
    request: ConversionRequest, names: Sequence[str], arguments: str, place: str, tables: Sequence[Path] = ()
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
    converter: Converter, request: ConversionRequest, names: Sequence[str], opening: str, as_chat: bool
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
