"""One question's raw rounds: a file that grows by each new message, and from which a run goes on in mid-round."""

from collections.abc import Callable
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

from datagen.llm.identity import digest
from datagen.llm.logfile import HEADER, append, read_entries
from datagen.llm.replies import Reply, Usage
from datagen_formats.files import atomic
from datagen_formats.messages import Message, ToolCall
from datagen_formats.questions import Question
from datagen_formats.samples import Ending


class _Event(Struct, frozen=True, tag_field="event", tag=str.lower):
    pass


class Opened(_Event, frozen=True):
    """A round begins."""

    question_id: str
    messages: tuple[Message, ...]


class Replied(_Event, frozen=True):
    reply: Reply


class Extracted(_Event, frozen=True):
    """The extractor has read a page."""

    key: str
    reply: Reply


class Observed(_Event, frozen=True):
    """A tool has given its result."""

    message: Message


class Ended(_Event, frozen=True):
    """The research is over, and the state is still to come."""

    ending: Ending


class Drafted(_Event, frozen=True):
    """A reply to the state request."""

    reply: Reply


class Closed(_Event, frozen=True):
    """The round is over. With a `request`, its last draft is its state."""

    request: str | None


class Stalled(_Event, frozen=True):
    """A request got no reply. The next run tries it again, after the questions that never stalled."""


Event = Opened | Replied | Extracted | Observed | Ended | Drafted | Closed | Stalled
_DECODER: "msgspec.json.Decoder[Event]" = msgspec.json.Decoder(Event)


@dataclass
class Round:
    number: int
    history: list[Message | Reply]
    turns: list[Reply] = field(default_factory=list)
    waiting: list[ToolCall] = field(default_factory=list)
    """The last turn's calls that have no result yet."""
    extracts: dict[str, Reply] = field(default_factory=dict)
    drafts: list[Reply] = field(default_factory=list)
    ending: Ending | None = None
    closed: Closed | None = None

    @property
    def state(self) -> str | None:
        return self.drafts[-1].text if self.closed and self.closed.request else None

    @property
    def usage(self) -> Usage:
        return sum((reply.usage for reply in (*self.turns, *self.extracts.values(), *self.drafts)), Usage())


def journal_path(folder: Path, question: Question) -> Path:
    name = digest((question.id, question.question))[:20]
    return folder / name[:2] / f"{name}.jsonl"


class Journal:
    """Reads the question's file at once. To add to it, use it with `with`."""

    def __init__(self, folder: Path, question: Question, watch: "Watch | None" = None) -> None:
        self._watch = watch
        self.path = journal_path(folder, question)
        self.rounds: list[Round] = []
        self.stalled = False
        self.size = 0
        for event, end in read_entries(self.path, _DECODER):
            self._apply(event)
            self.size = end

    def __enter__(self) -> Self:
        if self.path.exists():
            # A new file drops a torn last line, and cuts off a worker that was given up for dead and still writes.
            with self.path.open("rb") as old, atomic(self.path) as partial:
                partial.write_bytes(old.read(self.size))
        else:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = FileIO(self.path, "a")
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    @property
    def finished(self) -> list[Round]:
        return [round for round in self.rounds if round.closed]

    def add(self, event: Event) -> None:
        line = (b"" if self.size else HEADER) + msgspec.json.encode(event) + b"\n"
        append(self._file, line)
        start, self.size = self.size, self.size + len(line)
        self._apply(event)
        if self._watch:
            self._watch(self, event, start)

    def _apply(self, event: Event) -> None:
        self.stalled = isinstance(event, Stalled)
        if isinstance(event, Opened):
            self.rounds.append(Round(len(self.rounds) + 1, list(event.messages)))
        round = self.rounds[-1]
        match event:
            case Replied(reply):
                round.history.append(reply)
                round.turns.append(reply)
                round.waiting = list(reply.message.calls)
            case Observed(message):
                round.history.append(message)
                del round.waiting[:1]
            case Extracted(key, reply):
                round.extracts[key] = reply
            case Ended(ending):
                round.ending = ending
            case Drafted(reply):
                round.drafts.append(reply)
            case Closed():
                round.closed = event


Watch = Callable[[Journal, Event, int], None]
"""Is told of each new event, with the offset at which it was written."""
