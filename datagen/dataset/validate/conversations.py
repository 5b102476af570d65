"""Checks of conversations: their form, the traces in them, and that each question keeps to one split."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec

from datagen.dataset.validate.findings import Checked, CheckOptions, Finding, TableFile
from datagen.runtime.workers import start_processes, stop_if_unwanted
from datagen_formats.chunking import chunks
from datagen_formats.conversations import read_conversation
from datagen_formats.messages import Message, check_messages
from datagen_formats.reader import Dataset
from datagen_formats.tables import read_rows

_COLUMNS = ("messages", "tools", "solved", "drop_level")
_ROWS_PER_PROCESS, _BATCH_ROWS = 2000, 64
_PROBLEM = re.compile(r"^[ \t]*Domain: [\w-]+\s*\n(?:.*\n){0,8}?[ \t]*(?:Start|Target): ", re.MULTILINE)
_TRACE = re.compile(r"EXPAND (?:sid=\d+ )?ACT \S+ -> ")

_FORM_ONLY = (
    "Of conversations that hold no trace, only the form was checked: "
    "not whether an answer is right, or a tool's result is true."
)
_NO_TOOLS = "Some rows make calls and declare no tools, so the names and arguments of those calls were not checked."


def check_conversation_table(table: TableFile, options: CheckOptions) -> Iterator[Checked]:
    return _check_rows(table.rows(_COLUMNS), 0, options.max_expansions)


def check_conversations(dataset: Dataset, config: str, options: CheckOptions) -> Iterator[Checked]:
    """Check each conversation, and also that no id is repeated and that no question is in two splits."""
    row_of_id: dict[tuple[str, int | None], int] = {}
    split_of_question: dict[str, str] = {}
    shards = dataset.shards(config)
    starts = list(accumulate((shard.rows for shard in shards), initial=0))
    with start_processes(options.workers, starts[-1] // _ROWS_PER_PROCESS) as pool:
        jobs = zip(map(dataset.file, shards), starts, strict=False)
        results = pool.map(partial(_check_shard, options.max_expansions), jobs)
        for shard, first, batches in zip(shards, starts, results, strict=False):
            errors = []
            for number, row in enumerate(read_rows(dataset.file(shard), ["id", "question_id", "sample"]), first):
                id = row.get("id") and (row["id"], row.get("sample"))
                if id and (earlier := row_of_id.setdefault(id, number)) != number:
                    errors.append(Finding(number, None, "duplicate", f"expected a new id, found that of row {earlier}"))
                question = row.get("question_id")
                if question and (split := split_of_question.setdefault(question, shard.split)) != shard.split:
                    message = f"expected its question in {shard.split} alone, found it in {split} too"
                    errors.append(Finding(number, None, "split_overlap", message))
            yield from (*batches, Checked(0, errors))


def _check_shard(max_expansions: int | None, job: tuple[Path, int]) -> list[Checked]:
    path, first = job
    return list(_check_rows(read_rows(path, _COLUMNS), first, max_expansions))


def _check_rows(rows: Iterable[dict[str, Any]], first: int, max_expansions: int | None) -> Iterator[Checked]:
    """Check each conversation alone. `first` is the number of the first row."""
    for batch in chunks(enumerate(rows, first), _BATCH_ROWS):
        stop_if_unwanted()
        errors, notes = list[Finding](), set[str]()
        traces: list[tuple[int, dict[str, Any]]] = []
        for number, row in batch:
            try:
                messages = read_conversation(row.get("messages"))
            except ValueError as error:
                errors.append(
                    Finding(number, None, "bad_messages", f"expected chat messages, found otherwise ({error})")
                )
                continue
            tools = row.get("tools")
            tools = tools if isinstance(tools, str | None) else msgspec.json.encode(tools).decode()
            errors += (Finding(number, None, *fault) for fault in check_messages(messages, tools))
            own_traces = [(number, row | _as_trace(messages[: at + 1])) for at in _places_of_traces(messages, row)]
            traces += own_traces
            notes |= set() if own_traces else {_FORM_ONLY}
            notes |= {_NO_TOOLS} if tools is None and any(message.calls for message in messages) else set()
        errors += _faults_of_traces(traces, max_expansions) if traces else ()
        yield Checked(len(batch), errors, sorted(notes), len(traces))


def _places_of_traces(messages: Sequence[Message], row: dict[str, Any]) -> Iterator[int]:
    """The positions of the replies that follow a puzzle or hold steps of a trace.

    A reply that calls a tool is not yet an answer, so it does not count.
    """
    puzzle_awaits_reply = "drop_level" in row
    for at, message in enumerate(messages):
        if message.role in ("system", "user"):
            puzzle_awaits_reply |= "Domain: " in message.content and bool(_PROBLEM.search(message.content))
        elif message.role == "assistant" and not message.calls:
            if puzzle_awaits_reply or _TRACE.search(message.content) or _TRACE.search(message.reasoning_content or ""):
                yield at
            puzzle_awaits_reply = False


def _as_trace(messages: Sequence[Message]) -> dict[str, Any]:
    """The columns for a trace that is the last of these messages. The system and user messages are its prompt."""
    prompt = "\n".join(each.content for each in messages if each.role in ("system", "user"))
    return {"prompt": prompt, "completion": msgspec.to_builtins(messages[-1:])}


def _faults_of_traces(traces: list[tuple[int, dict[str, Any]]], max_expansions: int | None) -> Iterator[Finding]:
    """Replay the traces, each given as the number of its conversation and a row of its own."""
    from datagen.dataset.validate.traces import TraceBatch, check_batch

    checked, _ = check_batch(max_expansions, TraceBatch.of_rows(0, [row for _, row in traces]))
    return (replace(error, row=traces[error.row or 0][0]) for error in checked.errors)
