"""The rule-based teacher's next message, which follows from the question's clues and the round's messages alone."""

from collections.abc import Sequence
from typing import Any

from datagen.retrac.agent.rule_teacher.notes import read_state, write_state
from datagen.retrac.corpus.protocol import SearchResults
from datagen.retrac.questions.research import Research, Search, Step, Visit
from datagen.retrac.questions.wording import counted, sentence
from datagen.retrac.tools.tool_text import BETWEEN_RESULTS, parse_search, parse_visit
from datagen_formats.messages import Message, ToolCall
from datagen_formats.questions import Tree
from datagen_formats.state import State, tagged


class Researcher:
    """Goes on from its last turn if the messages do. Otherwise it works through the round's results anew."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._seen: list[str] = []
        self._call: Search | Visit | None = None

    def turn(self, messages: Sequence[Message]) -> Message:
        """A call, or the round's answer."""
        research = self._catch_up(messages)
        thought = " ".join(research.thoughts).replace("\n ", "\n").strip() or None
        if self._call:
            return Message("assistant", "", thought, (_tool_call(f"call-{len(self._seen)}", self._call),))
        confidence = f"\n<confidence>{100 * bool(research.answer)}</confidence>" * ("<confidence>" in self._seen[0])
        return Message("assistant", _conclusion(research) + confidence, thought)

    def state(self, messages: Sequence[Message]) -> State:
        return write_state(self._catch_up(messages))

    def _catch_up(self, messages: Sequence[Message]) -> Research:
        opening = next(message.content for message in messages if message.role == "user")
        texts = [opening, *(message.content for message in messages if message.role == "tool")]
        if not self._seen or texts[: len(self._seen)] != self._seen:
            self._research = _resumed(self._tree, tagged(opening, "state") or "")
            self._calls, self._seen = self._research.run(), [opening]
            self._call = next(self._calls, None)
        for text in texts[len(self._seen) :]:
            self._research.thoughts.clear()
            try:
                self._call = self._calls.send(_read_result(self._call, text))
            except StopIteration:
                self._call = None
        self._seen = texts
        return self._research


def _resumed(tree: Tree, state: str) -> Research:
    """The research as the state left it. Its first thoughts are the plan, or what is left of the plan."""
    research = Research(tree)
    read_state(research, state)
    known = [f"step {research.numbers[i]} is {step.found[0].title}" for i, step in research.steps.items() if step.found]
    if len(known) == len(research.steps):
        research.thoughts.append("The notes have every step done. They may be wrong, so I will check the last one.\n\n")
        if not tree.attribute:
            research.steps[0] = Step(unopened=[research.steps[0].found[0].title], is_listed=True)
    elif known:
        research.thoughts.append(sentence(f"From the notes, {'; '.join(known)}") + "\n\n")
    else:
        plan = (f"{number}. Find {research.describe(index)}" for index, number in research.numbers.items())
        lines = [f"The question breaks into {counted(len(research.steps), 'step')}.", *map(sentence, plan)]
        closing = [f"Then: {research.closing_question()}"] if tree.attribute else []
        research.thoughts.append("\n".join([*lines, *closing]) + "\n\n")
    return research


def _tool_call(call_id: str, call: Search | Visit) -> ToolCall:
    if isinstance(call, Visit):
        return ToolCall.of(call_id, "visit", url=list(call.titles), goal=call.goal)
    return ToolCall.of(call_id, "search", query=[call.query], **({"page": call.page} if call.page > 1 else {}))


def _read_result(call: Search | Visit | None, text: str) -> Any:
    if isinstance(call, Search):
        return next(iter(parse_search(text)), SearchResults(call.query, call.page, 0))
    pages = [next(iter(parse_visit(block)), None) for block in text.split(BETWEEN_RESULTS)]
    # If the result was clipped, its last page may be only a part, and is opened again with those that are missing.
    return pages[:-1] if call and 1 < len(pages) < len(call.titles) else pages


def _conclusion(research: Research) -> str:
    lines = [
        sentence(
            f"- {research.describe(index)}: {step.found[0].title if step.found else 'not found'}".replace(
                "- t", "- T", 1
            )
        )
        for index, step in research.steps.items()
    ]
    if (answer := research.answer) is None:
        return "\n".join([*lines, "", "The pages that I opened do not give the answer.", "<answer>Unknown</answer>"])
    grounds = [f"- {sentence(answer.grounds)}"] if research.tree.attribute else []
    return "\n".join([*lines, *grounds, "", f"Source: {answer.url}", f"<answer>{answer.title}</answer>"])
