"""What one server accepts of the chat protocol. A check before the run settles that, and the folder remembers it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from datagen.llm.cache import ReplyCache
from datagen.llm.identity import digest
from datagen.llm.replies import History, Reply
from datagen_formats.files import atomic
from datagen_formats.manifest import REPLIES
from datagen_formats.messages import Message

_EMPTY_TURN = Reply(Message("assistant", ""))


class Dialect(msgspec.Struct, frozen=True):
    """The defaults are those of a server that follows OpenAI's protocol in full."""

    takes_required: bool = True
    """Whether it accepts `tool_choice: "required"`."""
    takes_none: bool = True
    """Whether it accepts `tool_choice: "none"`."""
    none_hides_tools: bool = False
    """Whether it then leaves the tools out of the prompt, which misses its prefix cache."""
    takes_own_fields: bool = True
    """Whether it accepts the reasoning and the other fields of the assistant messages in the history."""
    takes_user_after_tool: bool = True
    """Whether a user message may follow a tool's result at once."""
    counts_prompts: bool = False
    """Whether its count of a prompt's tokens was seen to grow with the prompt."""

    def adapted(self, history: History) -> History:
        """The history as this server accepts it."""
        if not self.takes_own_fields:
            history = [Reply(item.message) if isinstance(item, Reply) else item for item in history]
        if not self.takes_user_after_tool and [getattr(item, "role", "") for item in history[-2:]] == ["tool", "user"]:
            history = [*history[:-1], _EMPTY_TURN, history[-1]]
        return history


async def settled(cache: ReplyCache, server: str, purpose: object, check: Callable[[], Awaitable[Dialect]]) -> Dialect:
    """What `check` finds. It is paid for once for each folder, server, model, sampling and purpose."""
    name = digest((server, cache.model, cache.generation, cache.sampling, purpose))
    path = cache.out / REPLIES / "checks" / f"{name}.json"
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Dialect)
    dialect = await check()
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as partial:
        partial.write_bytes(msgspec.json.encode(dialect))
    return dialect
