"""Shares a model's context between the research and the state that must still fit after it."""

from dataclasses import dataclass

from msgspec.structs import replace

from datagen.llm.replies import CHARS_PER_TOKEN, History, Reply, Usage, estimate_tokens
from datagen_formats.messages import Message

_SMALLEST_TURN_TOKENS = 1024
# Two machines behind one URL may lay out the same tools a little differently.
_LAYOUT_TOKENS = 200
_LEFT_OUT = "(left out for lack of room)"


@dataclass(frozen=True)
class ContextBudget:
    tokens: int
    """The length of the context."""
    max_tokens: int
    """The most tokens in one reply."""
    state_request: str
    tools: str
    """The tools' declarations, which every request carries."""

    def turn_tokens(self, history: History) -> int | None:
        """The most tokens that the next turn may take, or None if the research has to end."""
        room = self._room(history)
        return min(self.max_tokens, room) if room >= min(self._state_room, _SMALLEST_TURN_TOKENS) else None

    def result_chars(self, history: History) -> int:
        """The most characters that the next tool result may take."""
        return max(0, self._room(history)) * CHARS_PER_TOKEN

    def state_tokens(self, history: History) -> int:
        """The most tokens that the state may take, after a history that ends in the request."""
        return min(self.max_tokens, max(self._state_room, self.tokens - tokens_in(history, self.tools)))

    def lacked_room(self, draft: Reply) -> bool:
        """Whether a state was cut at the window's end. vLLM and llama.cpp do that rather than refuse the request."""
        return draft.cut and draft.usage.completion_tokens < self._state_room

    @property
    def _state_room(self) -> int:
        return min(self.max_tokens, self.tokens // 4)

    def _room(self, history: History) -> int:
        return (
            self.tokens - tokens_in(history, self.tools) - estimate_tokens(len(self.state_request)) - self._state_room
        )


def tokens_in(history: History, tools: str) -> int:
    """The server's own count up to its last reply, and an estimate for what has been added since."""
    characters = 0
    for item in reversed(history):
        if isinstance(item, Reply) and item.usage.prompt_tokens:
            return item.usage.total + estimate_tokens(characters)
        characters += len(item.wire if isinstance(item, Reply) else item.content)
    return estimate_tokens(characters + len(tools))


def shortened(history: History) -> History:
    """The history without the older half of its tool results, or nothing if it has none left."""
    results = [
        index
        for index, item in enumerate(history)
        if isinstance(item, Message) and item.role == "tool" and item.content != _LEFT_OUT
    ]
    older = set(results[: (len(results) + 1) // 2])
    kept = [replace(item, content=_LEFT_OUT) if index in older else item for index, item in enumerate(history)]
    return uncounted(kept) if older else []


def uncounted(history: History) -> History:
    """The history without its token counts, which do not hold once it is changed or given to another model."""
    return [replace(item, usage=Usage()) if isinstance(item, Reply) else item for item in history]


def was_truncated(history: History, reply: Reply, spare_tokens: int = 0) -> bool:
    """Whether the server counted fewer tokens for this prompt than it must have, and so left a part of it out.

    A word takes at least one token. So a prompt has at least the tokens of any earlier one and the words added since.
    Earlier replies are not counted, since a chat template may drop their reasoning.
    """
    counted, added_chars = reply.usage.prompt_tokens, 0
    for item in reversed(history):
        if isinstance(item, Reply):
            # This spares nearly every turn the counting of words: its prompt has grown as ordinary text makes it.
            if item.usage.prompt_tokens and 5 * (counted - item.usage.prompt_tokens) >= added_chars:
                return False
            break
        added_chars += len(item.content)
    least = replied = 0
    for item in history:
        if isinstance(item, Reply):
            least = max(least, item.usage.prompt_tokens - replied)
            replied += item.usage.completion_tokens
        else:
            least += words_in(item.content)
    return 0 < counted < least - _LAYOUT_TOKENS - spare_tokens


def words_in(text: str) -> int:
    return len(text.split())
