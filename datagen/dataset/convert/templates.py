"""`convert --to messages --tokenizer NAME`: tries each conversation with a model's chat template.

Without `--render` the rows stay as they are, and with it they become the sequences that `datagen train` would make.
Importing this module needs the `train` extra.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
from transformers import AutoTokenizer

from datagen.dataset.convert.converters import Columns, ConvertedColumns, Converter, values_of
from datagen.dataset.validate.findings import Finding
from datagen.hub.locate import hub_address, locate
from datagen.llm.chat_template import (
    DROPS_CALLS,
    REASONING,
    ChatTemplateError,
    Transcript,
    fault_of,
    load_template,
    lost_in_one_text,
    transcripts,
)
from datagen.llm.local_model import loading
from datagen.train.examples import IGNORED, labelled
from datagen_formats.conversations import read_conversation
from datagen_formats.errors import DatagenError
from datagen_formats.messages import Message
from datagen_formats.schemas import column

RENDERED = pa.schema(
    [
        column("text", pa.string(), "The conversation up to the end of a turn, as the chat template writes it."),
        column("input_ids", pa.list_(pa.int32()), "The tokens of that text."),
        column("labels", pa.list_(pa.int32()), f"The loss mask: the token itself where it is trained, else {IGNORED}."),
    ]
)


@dataclass(frozen=True)
class TemplateExport:
    """A tokenizer with its chat template, and the name by which messages call that template."""

    tokenizer: Any
    name: str

    @classmethod
    def open(cls, name: str, choice: str | None) -> Self:
        # A mistyped folder must not be sent to the Hub as a name, so `locate` reports it as missing.
        if "/" in name and hub_address(name) is None:
            locate(name)
        with loading(name):
            tokenizer = AutoTokenizer.from_pretrained(name)
        if choice:
            load_template(tokenizer, name, choice)
        if not tokenizer.chat_template:
            raise DatagenError(f"{name} has no chat template; give --chat-template a Jinja file, or hermes")
        return cls(tokenizer, choice or name)

    def checker(self) -> Converter:
        """The converter that changes nothing, and refuses what a trainer would get wrong with this template."""
        return Converter(("messages", "tools"), (), (), self._check)

    def renderer(self) -> Converter:
        """The converter that gives a row for each sequence that a conversation is trained as."""
        if fault := fault_of(self.tokenizer, needs_tools=False):
            raise DatagenError(
                f"the chat template of {self.name} {fault}; give --chat-template a Jinja file, or hermes"
            )
        return Converter(("messages", "tools"), ("messages", "tools", *RENDERED.names), list(RENDERED), self._render)

    def _check(self, columns: Columns) -> ConvertedColumns:
        refused = {}
        for row, (messages, tools) in self._conversations(columns).items():
            try:
                if lost := lost_in_one_text(self.tokenizer, messages, tools):
                    if not any(each.lost for each in transcripts(self.tokenizer, messages, tools)):
                        raise DatagenError(
                            f"the chat template of {self.name} leaves out {min(lost)} of a turn once the conversation "
                            "goes on; add --render, which writes each turn in the context that it was made in"
                        )
                    raise self._loses(min(lost))
            except ChatTemplateError as error:
                refused[row] = self._unfit(row, error)
        return ConvertedColumns((), refused)

    def _render(self, columns: Columns) -> ConvertedColumns:
        written: list[tuple[int, Transcript]] = []
        refused = {}
        for row, (messages, tools) in self._conversations(columns).items():
            try:
                written += ((row, each) for each in transcripts(self.tokenizer, messages, tools))
            except ChatTemplateError as error:
                refused[row] = self._unfit(row, error)
        if lost := {part for _, each in written for part in each.lost}:
            raise self._loses(min(lost))
        examples = labelled(self.tokenizer, [each for _, each in written])
        values = (
            [each.text for _, each in written],
            [example.tokens for example in examples],
            [example.labels for example in examples],
        )
        arrays = [pa.array(each, field.type) for each, field in zip(values, RENDERED, strict=True)]
        return ConvertedColumns(arrays, refused, origins=[row for row, _ in written])

    def _conversations(self, columns: Columns) -> dict[int, tuple[Sequence[Message], str | None]]:
        """Return the messages and the tools of each row that the conversion to messages has not refused."""
        listed, tools = values_of(columns["messages"]), values_of(columns["tools"])
        return {row: (read_conversation(cell), tools[row]) for row, cell in enumerate(listed) if cell is not None}

    def _unfit(self, row: int, error: ChatTemplateError) -> Finding:
        if str(error) == DROPS_CALLS:
            raise DatagenError(
                f"the chat template of {self.name} leaves out tool calls, so each turn with one would be trained "
                "empty; give --chat-template a Jinja file, or hermes"
            )
        return Finding(row, None, "unfit_for_template", f"the chat template of {self.name} {error}")

    def _loses(self, part: str) -> DatagenError:
        accept = ", or add --drop-reasoning to train without it" if part == REASONING else ""
        return DatagenError(
            f"the chat template of {self.name} leaves out {part}; give --chat-template a Jinja file, or hermes{accept}"
        )
