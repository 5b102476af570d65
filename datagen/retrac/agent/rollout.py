"""A rollout is all the research on one question. It is a list of events, from which its rounds are built up."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from datagen.llm.replies import Reply, Usage
from datagen_formats.messages import Message, ToolCall
from datagen_formats.samples import Ending

FORMAT_1 = Path(__file__).with_name("format_1")
"""The prompt and the tools that journals of format 1 ran under and did not record. These files never change."""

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
    """The teacher has taken a turn."""

    reply: Reply


class Extracted(_Event, frozen=True):
    """The extractor has read a page."""

    key: str
    reply: Reply


class Observed(_Event, frozen=True):
    """A tool has given its result."""

    message: Message


class Ended(_Event, frozen=True, omit_defaults=True):
    """The research is over, and the state is still to come."""

    ending: Ending
    truncated: bool = False
    """Whether the server was caught leaving out a part of the last turn's prompt."""


class Drafted(_Event, frozen=True, omit_defaults=True):
    """A reply to the state request."""

    reply: Reply
    request: str | None = None
    """None in format 1, which recorded the request only when the round closed."""
    shortenings: int = 0
    """How often the older half of the tool results was left out to make the request fit."""
    truncated: bool = False
    """Whether the server was caught leaving out a part of the prompt."""


class Closed(_Event, frozen=True):
    """The round is over. With a `request`, its last draft is its state."""

    request: str | None


class Stalled(_Event, frozen=True):
    """A request got no reply, or a user's code failed. The next run tries this question after the others."""


Event = Opened | Replied | Extracted | Observed | Ended | Drafted | Closed | Stalled


@dataclass
class Round:
    """One round as far as it has come: the research, and then the attempts at its state."""

    number: int
    history: list[Message | Reply]
    tools: str
    turns: list[Reply] = field(default_factory=list)
    waiting: list[ToolCall] = field(default_factory=list)
    """The last turn's calls that have no result yet."""
    extracts: dict[str, Reply] = field(default_factory=dict)
    drafts: list[Reply] = field(default_factory=list)
    drafted: Drafted | None = None
    """The last draft, with how it was asked for."""
    ending: Ending | None = None
    truncated: bool = False
    closed: Closed | None = None

    @property
    def state(self) -> str | None:
        return self.drafts[-1].text if self.closed and self.closed.request else None

    @property
    def history_cut(self) -> bool:
        """Whether a turn or the state was written without all of the messages that stand before it."""
        return self.truncated or bool(self.state and self.drafted and self.drafted.shortenings)

    @property
    def refused_by(self) -> str | None:
        """The role whose service refused a request, and so ended the round."""
        if self.ending == "refused":
            return "teacher"
        return "state writer" if self.drafts and self.drafts[-1].refusal else None

    @property
    def replies(self) -> list[Reply]:
        return [*self.turns, *self.extracts.values(), *self.drafts]

    @property
    def usage(self) -> Usage:
        return sum((reply.usage for reply in self.replies), Usage())


class Rollout:
    """The rounds of one question, in memory. `Journal` is a rollout that also keeps its events in a file."""

    def __init__(self) -> None:
        self.rounds: list[Round] = []
        self.stalled = False

    @property
    def finished(self) -> list[Round]:
        return [round for round in self.rounds if round.closed]

    def recover(self) -> bool:
        """Add an event that an earlier run stored, if one comes next, and say whether one did."""
        return False

    def add(self, event: Event) -> None:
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
            case Ended(ending, truncated):
                round.ending, round.truncated = ending, truncated
            case Drafted(reply):
                round.drafts.append(reply)
                round.drafted = event
            case Closed():
                round.closed = event
