"""Is every conversation fit to train on, is each trace in one sound, and does each question keep to one split?"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from datagen.dataset.validate.findings import Checked, Finding
from datagen.runtime.workers import start_processes, stop_if_unwanted
from datagen_formats.chunking import chunks
from datagen_formats.conversations import read_conversation
from datagen_formats.messages import Message, check_messages
from datagen_formats.reader import Dataset
from datagen_formats.tables import read_rows

_ROWS_A_PROCESS, _BATCH_ROWS = 2000, 64
_PROBLEM = re.compile(r"^[ \t]*Domain: [\w-]+\s*\n(?:.*\n){0,8}?[ \t]*Start: ", re.MULTILINE)
_TRACE = re.compile(r"EXPAND (?:sid=\d+ )?ACT \S+ -> ")

_FORM_ONLY = (
    "Of conversations that hold no trace, only the form was checked: "
    "not whether an answer is right, or a tool's result is true."
)
_NO_TOOLS = "Some rows make calls and declare no tools, so the names and arguments of those calls were not checked."


def check_conversations(rows: Iterable[dict[str, Any]], max_expansions: int | None) -> Iterator[Checked]:
    for batch in chunks(enumerate(rows), _BATCH_ROWS):
        stop_if_unwanted()
        errors, notes = list[Finding](), set[str]()
        traces: list[tuple[int, Sequence[Message]]] = []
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
            own_traces = [(number, messages[: at + 1]) for at in _places_of_traces(messages)]
            traces += own_traces
            notes |= set() if own_traces else {_FORM_ONLY}
            notes |= {_NO_TOOLS} if tools is None and any(message.calls for message in messages) else set()
        errors += _faults_of_traces(traces, max_expansions) if traces else ()
        yield Checked(len(batch), sorted(errors, key=lambda error: error.row or 0), sorted(notes), len(traces))


def _places_of_traces(messages: Sequence[Message]) -> Iterator[int]:
    """The replies that follow a puzzle or hold steps of a trace. One that calls a tool is not yet an answer."""
    is_asked = False
    for at, message in enumerate(messages):
        if message.role in ("system", "user"):
            is_asked |= "Domain: " in message.content and bool(_PROBLEM.search(message.content))
        elif message.role == "assistant" and not message.calls:
            if is_asked or _TRACE.search(message.content) or _TRACE.search(message.reasoning_content or ""):
                yield at
            is_asked = False


def _faults_of_traces(traces: list[tuple[int, Sequence[Message]]], max_expansions: int | None) -> Iterator[Finding]:
    """Each trace is the last of its messages, and the system and user messages before it are its prompt."""
    from datagen.lintree.traces.verdicts import verify_many

    prompts = ["\n".join(each.content for each in chat if each.role in ("system", "user")) for _, chat in traces]
    replies = [msgspec.to_builtins(chat[-1:]) for _, chat in traces]
    for (number, _), verdict in zip(traces, verify_many(prompts, replies, max_expansions), strict=True):
        if fault := verdict.fault:
            yield Finding(number, fault.line, fault.code, fault.message)


def check_samples(dataset: Dataset, config: str, max_expansions: int | None, workers: int | None) -> Iterator[Checked]:
    ids: dict[str, int] = {}
    homes: dict[str, str] = {}
    shards, first = dataset.shards(config), 0
    with start_processes(workers, sum(shard.rows for shard in shards) // _ROWS_A_PROCESS) as pool:
        results = pool.map(partial(_check_shard, max_expansions), map(dataset.file, shards))
        for shard, (keys, batches) in zip(shards, results, strict=True):
            checked = Checked.joined(batches).starting_at(first)
            for number, (id, question_id) in enumerate(keys, first):
                if id and (earlier := ids.setdefault(id, number)) != number:
                    message = f"expected a new id, found that of row {earlier}"
                    checked.errors.append(Finding(number, None, "duplicate", message))
                if question_id and (home := homes.setdefault(question_id, shard.split)) != shard.split:
                    message = f"expected its question in {shard.split} alone, found it in {home} too"
                    checked.errors.append(Finding(number, None, "split_overlap", message))
            checked.errors.sort(key=lambda error: error.row or 0)
            first += checked.rows
            yield checked


def _check_shard(max_expansions: int | None, path: Path) -> tuple[list[tuple[Any, Any]], list[Checked]]:
    """Each row's id and its question's, and the faults that the rows show alone."""
    keys = [(row.get("id"), row.get("question_id")) for row in read_rows(path, ["id", "question_id"])]
    return keys, list(check_conversations(read_rows(path, ["messages", "tools"]), max_expansions))
