"""One question's raw rounds: a file that grows by each new message, and from which a run goes on in mid-round."""

import logging
import shutil
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

from datagen.llm.identity import digest
from datagen.llm.logfile import HEADER, Line, append, read_entries
from datagen.llm.replies import Reply, Usage
from datagen.retrac.agent.prompting import FORMAT_1
from datagen_formats.files import atomic
from datagen_formats.messages import Message, ToolCall
from datagen_formats.questions import Question
from datagen_formats.samples import Ending

log = logging.getLogger("datagen")

# Format 1 did not record the tools, so its rounds get those of the release that wrote it.
_FORMAT_1_TOOLS = (FORMAT_1 / "tools.json").read_text(encoding="utf-8").strip()


class _Event(Struct, frozen=True, tag_field="event", tag=str.lower):
    pass


class Opened(_Event, frozen=True):
    """A round begins, with these prompts and the tools that this JSON text declares."""

    question_id: str
    messages: tuple[Message, ...]
    tools: str = _FORMAT_1_TOOLS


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
    request: str | None = None
    """None in format 1, which recorded the request only when the round closed."""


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
    tools: str
    turns: list[Reply] = field(default_factory=list)
    waiting: list[ToolCall] = field(default_factory=list)
    """The last turn's calls that have no result yet."""
    extracts: dict[str, Reply] = field(default_factory=dict)
    drafts: list[Reply] = field(default_factory=list)
    state_request: str | None = None
    """What the last draft answers."""
    ending: Ending | None = None
    closed: Closed | None = None

    @property
    def state(self) -> str | None:
        return self.drafts[-1].text if self.closed and self.closed.request else None

    @property
    def replies(self) -> list[Reply]:
        return [*self.turns, *self.extracts.values(), *self.drafts]

    @property
    def usage(self) -> Usage:
        return sum((reply.usage for reply in self.replies), Usage())


def journal_path(folder: Path, question: Question) -> Path:
    name = digest((question.id, question.question))[:20]
    return folder / name[:2] / f"{name}.jsonl"


class Journal:
    """Reads the question's file at once. To add to it, use it with `with`.

    Reading stops at the first line that is damaged or out of place. The run then makes that event again, from the tools
    or the reply cache. If it agrees with what is left of the line, the lines after it are sound and are taken up again.
    """

    def __init__(self, folder: Path, question: Question, watch: "Watch | None" = None) -> None:
        self._watch = watch
        self.path = journal_path(folder, question)
        self.rounds: list[Round] = []
        self.stalled = False
        self.size = 0
        self._after_damage: deque[Line[Event]] = deque()
        self._in_step = True
        """Whether the history so far is the one from which the lines after the damage went on."""
        for line in read_entries(self.path, _DECODER):
            if not self._after_damage and line.entry and self._may_follow(line.entry):
                self._apply(line.entry)
                self.size = line.start + len(line.data)
            else:
                self._after_damage.append(line)

    def __enter__(self) -> Self:
        if self._after_damage:
            aside = self.path.with_name(f"{self.path.name}.{digest(self.path.read_bytes())[:8]}.damaged")
            shutil.copyfile(self.path, aside)
            log.warning("%s is damaged; it is kept as %s, and what is sound in it is used", self.path, aside.name)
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
        data = msgspec.json.encode(event) + b"\n"
        if self._after_damage:
            self._pass_over(event, data)
        line = data if self.size else HEADER + data
        append(self._file, line)
        start, self.size = self.size, self.size + len(line)
        self._apply(event)
        if self._watch:
            self._watch(self, event, start)

    def recover(self) -> bool:
        """Add the next sound event from after the damage, if it goes on from here. Says whether there was one."""
        event = self._after_damage[0].entry if self._after_damage and self._in_step else None
        if event is None or not self._may_follow(event):
            return False
        self.add(event)
        return True

    def _pass_over(self, event: Event, data: bytes) -> None:
        """Drop the line that a new event stands for. A round that opens as an old one did leads back to that one."""
        lines = self._after_damage
        if self._in_step and (lines[0].entry == event or _is_remnant(lines[0].data, data)):
            lines.popleft()
            return
        self._in_step = isinstance(event, Opened) and any(line.entry == event for line in lines)
        while self._in_step and lines.popleft().entry != event:
            pass

    def _may_follow(self, event: Event) -> bool:
        """Whether the loop could have written this event next."""
        if not self.rounds or (round := self.rounds[-1]).closed:
            return isinstance(event, Opened)
        match event:
            case Ended("answered"):
                return bool(round.turns) and not (round.turns[-1].message.calls or round.ending)
            case Replied() if round.turns and not round.turns[-1].message.calls:
                return False
            case Replied() | Ended():
                return not (round.waiting or round.ending)
            case Observed(message):
                return bool(round.waiting) and round.waiting[0].id == message.tool_call_id
            case Drafted():
                return round.ending is not None
            case Closed(request):
                return round.ending is not None and bool(round.drafts or not request)
        return not isinstance(event, Opened)

    def _apply(self, event: Event) -> None:
        self.stalled = isinstance(event, Stalled)
        if isinstance(event, Opened):
            self.rounds.append(Round(len(self.rounds) + 1, list(event.messages), event.tools))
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
            case Drafted(reply, request):
                round.drafts.append(reply)
                round.state_request = request
            case Closed():
                round.closed = event


def _is_remnant(damaged: bytes, line: bytes) -> bool:
    """Whether `damaged` is most of `line`, with NUL bytes in place of the rest, as a power cut can leave it."""
    pieces = damaged.split(b"\0")
    is_most = 2 * sum(map(len, pieces)) > len(line)
    return is_most and line.startswith(pieces[0]) and line.endswith(pieces[-1]) and all(map(line.__contains__, pieces))


Watch = Callable[[Journal, Event, int], None]
"""Is told of each new event, with the offset at which it was written."""
