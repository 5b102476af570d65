"""A journal is the file of one question's events. A run that was stopped goes on from it, even in mid-round."""

import shutil
from collections import deque
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from typing import Self

import msgspec

from datagen.llm.identity import digest
from datagen.llm.logfile import HEADER, Line, append, read_entries
from datagen.retrac.agent.rollout import Closed, Drafted, Ended, Event, Observed, Opened, Replied, Rollout
from datagen.runtime.terminal import log
from datagen_formats.files import atomic
from datagen_formats.questions import Question

_DECODER: "msgspec.json.Decoder[Event]" = msgspec.json.Decoder(Event)


def journal_path(folder: Path, question: Question) -> Path:
    name = digest((question.id, question.question))[:20]
    return folder / name[:2] / f"{name}.jsonl"


class Journal(Rollout):
    """Reads the question's file at once. To add to it, use it with `with`.

    Reading stops at the first line that is damaged or out of place. The run then makes that event again, from the tools
    or the reply cache. If it agrees with what is left of the line, the lines after it are sound and are taken up again.
    """

    def __init__(self, folder: Path, question: Question) -> None:
        super().__init__()
        self.on_event: Callable[[Event, int], None] | None = None
        """This is told of each new event, with the offset in the file at which it was written."""
        self.path = journal_path(folder, question)
        self.size = 0
        self._after_damage: deque[Line[Event]] = deque()
        self._in_step = True
        """Whether the history so far is the same as the one that the lines after the damage continue."""
        for line in read_entries(self.path, _DECODER):
            if not self._after_damage and line.entry and self._may_follow(line.entry):
                super().add(line.entry)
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

    def add(self, event: Event) -> None:
        data = msgspec.json.encode(event) + b"\n"
        if self._after_damage:
            self._pass_over(event, data)
        line = data if self.size else HEADER + data
        append(self._file, line)
        start, self.size = self.size, self.size + len(line)
        super().add(event)
        if self.on_event:
            self.on_event(event, start)

    def recover(self) -> bool:
        """Add the next sound event from after the damage, if it goes on from here. Says whether there was one."""
        event = self._after_damage[0].entry if self._after_damage and self._in_step else None
        if event is None or not self._may_follow(event):
            return False
        self.add(event)
        return True

    def _pass_over(self, event: Event, data: bytes) -> None:
        """Drop the old line that a new event replaces. If a round opens as an old one did, go on from that one."""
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


def _is_remnant(damaged: bytes, line: bytes) -> bool:
    """Whether `damaged` is most of `line`, with NUL bytes in place of the rest, as a power cut can leave it."""
    pieces = damaged.split(b"\0")
    is_most = 2 * sum(map(len, pieces)) > len(line)
    return is_most and line.startswith(pieces[0]) and line.endswith(pieces[-1]) and all(map(line.__contains__, pieces))
