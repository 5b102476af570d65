"""A plain table as rows to train on: conversations, prompts with their completions, or a mixture of the two."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

from datagen.hub.locate import input_name
from datagen.llm.identity import digest
from datagen.runtime.options import refuse_unused
from datagen.runtime.terminal import log
from datagen.train.rows import SplitRows
from datagen_formats.conversations import read_conversation
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.lintree.schema import PLAN
from datagen_formats.manifest import Input, sha256_of
from datagen_formats.reader import Dataset
from datagen_formats.samples import SAMPLES
from datagen_formats.tables import read_rows

TEXT = "text"
"""What prompts and completions hold when they are not puzzles."""
_COLUMNS = ("messages", "tools", "prompt", "completion", "solved", "split")

Row = dict[str, Any]


def holds_examples(table: Dataset | Path, method: str) -> bool:
    """Whether a table's first row is text to imitate, or for RL a puzzle. Otherwise it is read as a question."""
    rows = read_rows(table, _COLUMNS) if isinstance(table, Path) else table.rows(None, None, _COLUMNS)
    first = next(rows, {})
    return _is_puzzle(first) or (method == "sft" and bool({"messages", "completion"} & first.keys()))


@dataclass(frozen=True)
class TableRows:
    """The rows of one split of a table file, or of a folder that `convert` made. A table may have no splits."""

    table: Dataset | Path
    folder_config: str | None
    split: str
    limit: int | None
    one_per_problem: bool
    config: str = TEXT
    """`samples` for conversations, a format of traces, or `TEXT`."""
    has_calls: bool = False

    @classmethod
    def open(cls, table: Dataset | Path, method: str, config: str | None, split: str | None, limit: int | None) -> Self:
        """Read the rows once, to check them and to learn what they hold."""
        if method not in ("sft", "grpo"):
            raise UsageError(f"--method {method} needs a folder of traces; `datagen traces --from` makes one")
        if isinstance(table, Path):
            refuse_unused("on a table file", {"config": config})
        rows = cls(table, config, split or "all", limit, method != "sft")
        splits = {row.get("split") for _, row in replace(rows, split="all")._stored()} - {None}
        if splits and not split:
            rows = replace(rows, split="rl" if method == "grpo" and "rl" in splits else "train")
            log.info("training on the %s split; --split all takes every row", rows.split)
        kinds, has_calls = set[str](), False
        for number, row in rows._stored():
            try:
                kinds.add(kind := _kind_of(row, needs_completion=method == "sft"))
                has_calls |= kind == SAMPLES and any(each.calls for each in read_conversation(_messages_in(row)))
            except ValueError as error:
                raise DatagenError(f"{rows.path}, row {number}: {error}; fix that row, or take it out") from None
        if not kinds:
            others = (
                f"give --split another (it has {', '.join(sorted(map(str, splits)))})" if splits else "drop --split"
            )
            raise DatagenError(f"{rows.path} has no {rows.split} rows; {others}")
        # One conversation makes all the rows conversations, and a plan alone is part of either format.
        kind = next(each for each in (SAMPLES, TEXT, "explicit", "implicit", PLAN) if each in kinds)
        return replace(rows, config=kind, has_calls=has_calls)

    @property
    def path(self) -> Path:
        return self.table if isinstance(self.table, Path) else self.table.path

    @cached_property
    def _length(self) -> int:
        return sum(1 for _ in self.rows())

    def __len__(self) -> int:
        return self._length

    @property
    def as_input(self) -> Input:
        if isinstance(self.table, Path):
            return Input(input_name(self.path), sha256_of(self.table))
        return Input(input_name(self.path), digest([shard.sha256 for shard in self.table.shards(self.folder_config)]))

    def test_problems(self, limit: int) -> Self:
        if not len(problems := replace(self, split="test", limit=limit, one_per_problem=True)):
            raise UsageError(f"{self.path} has no test split for --eval-steps to score; make one, or drop the option")
        return problems

    def rows(self, *columns: str) -> Iterator[Row]:
        """Yield each row with all the columns that training reads."""
        rows = (row for _, row in self._stored())
        if self.config == SAMPLES:
            rows = (row | {"messages": _messages_in(row)} for row in rows)
        return islice(_first_of_each_prompt(rows) if self.one_per_problem else rows, self.limit)

    def texts(self, *columns: str) -> Iterator[str]:
        return (row.get(name) or "" for row in self.rows() for name in columns)

    def _stored(self) -> Iterator[tuple[int, Row]]:
        """Yield the rows of the split, each with its position in the table."""
        if isinstance(table := self.table, Path):
            rows = read_rows(table, _COLUMNS)
        else:
            config = self.folder_config
            rows = (
                {"split": name} | row for name in table.splits(config) for row in table.rows(config, name, _COLUMNS)
            )
        return ((number, row) for number, row in enumerate(rows) if self.split in ("all", row.get("split")))


Rows = SplitRows | TableRows


def _first_of_each_prompt(rows: Iterator[Row]) -> Iterator[Row]:
    seen = set[str]()
    for row in rows:
        if row["prompt"] not in seen:
            seen.add(row["prompt"])
            yield row


def _is_puzzle(row: Row) -> bool:
    return isinstance(prompt := row.get("prompt"), str) and prompt.lstrip().startswith("Domain: ")


def _kind_of(row: Row, needs_completion: bool) -> str:
    """Say what a row holds. Raises `ValueError` if it holds nothing to train on."""
    prompt, completion = row.get("prompt"), row.get("completion") or ""
    if not needs_completion and not _is_puzzle(row):
        raise ValueError("its `prompt` is no puzzle")
    if needs_completion and (row.get("messages") or (isinstance(prompt, list) and isinstance(completion, list))):
        return SAMPLES
    if needs_completion and not (isinstance(prompt, str) and isinstance(completion, str) and prompt and completion):
        raise ValueError("it has neither `messages` nor text in both `prompt` and `completion`")
    if needs_completion and not (_is_puzzle(row) and completion.startswith(("EXPAND", "PLAN"))):
        return TEXT
    return PLAN if str(completion).startswith("PLAN") else "implicit" if "EXPAND ACT" in str(completion) else "explicit"


def _messages_in(row: Row) -> Any:
    if row.get("messages"):
        return row["messages"]
    if isinstance(row["prompt"], list):
        return [*row["prompt"], *row["completion"]]
    return [{"role": "user", "content": row["prompt"]}, {"role": "assistant", "content": row["completion"]}]
