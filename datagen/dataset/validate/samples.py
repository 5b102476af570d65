"""Is every conversation fit to train on, and does each question keep to one split?"""

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from datagen.dataset.validate.findings import Checked, Finding
from datagen.runtime.workers import start_processes, stop_if_unwanted
from datagen_formats.conversations import read_conversation
from datagen_formats.messages import check_messages
from datagen_formats.reader import Dataset
from datagen_formats.tables import read_rows

_ROWS_A_PROCESS = 2000


def check_conversations(rows: Iterable[dict[str, Any]]) -> Iterator[Checked]:
    for number, row in enumerate(rows):
        yield Checked(1, [Finding(number, None, code, message) for code, message in _faults(row)])


def check_samples(dataset: Dataset, config: str, workers: int | None) -> Iterator[Checked]:
    ids: dict[str, int] = {}
    homes: dict[str, str] = {}
    shards, numbers = dataset.shards(config), count()
    with start_processes(workers, sum(shard.rows for shard in shards) // _ROWS_A_PROCESS) as pool:
        for shard, rows in zip(shards, pool.map(_check_shard, map(dataset.file, shards)), strict=True):
            errors: list[Finding] = []
            for (id, question_id, faults), number in zip(rows, numbers, strict=False):
                if id and (first := ids.setdefault(id, number)) != number:
                    faults.append(("duplicate", f"expected a new id, found that of row {first}"))
                if question_id and (home := homes.setdefault(question_id, shard.split)) != shard.split:
                    message = f"expected its question in {shard.split} alone, found it in {home} too"
                    faults.append(("split_overlap", message))
                errors += (Finding(number, None, *fault) for fault in faults)
            yield Checked(len(rows), errors)


def _check_shard(path: Path) -> list[tuple[str | None, str | None, list[tuple[str, str]]]]:
    """Each row's id, its question's, and the faults that it shows alone."""
    checked = []
    for row in read_rows(path, ["id", "question_id", "messages", "tools"]):
        stop_if_unwanted()
        checked.append((row.get("id"), row.get("question_id"), list(_faults(row))))
    return checked


def _faults(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    tools = row.get("tools")
    try:
        messages = read_conversation(row.get("messages"))
    except ValueError as error:
        yield "bad_messages", f"expected chat messages, found otherwise ({error})"
        return
    yield from check_messages(messages, tools if isinstance(tools, str | None) else msgspec.json.encode(tools).decode())
