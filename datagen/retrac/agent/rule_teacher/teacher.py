"""The teacher's next message, which follows from the round's messages alone."""

from collections.abc import Sequence

from datagen.retrac.agent.rule_teacher.notes import Notes
from datagen.retrac.agent.rule_teacher.research import Call, Research
from datagen.retrac.questions.templates import ROOT, listed, quoted, read_puzzle
from datagen_formats.messages import Message, ToolCall
from datagen_formats.state import State, tagged


class Researcher:
    """Goes on from its last turn if the messages do. Otherwise it works through the round's results anew."""

    def __init__(self) -> None:
        self._seen: list[str] = []

    def turn(self, messages: Sequence[Message]) -> Message:
        """A call, or the round's answer."""
        self._catch_up(messages)
        if call := self._call:
            made = ToolCall.of(f"call-{len(self._seen)}", call.tool, **call.arguments)
            return Message("assistant", "", call.thought, (made,))
        notes = self._research.notes
        sureness = f"\n<confidence>{_confidence(notes)}</confidence>" if "<confidence>" in self._seen[0] else ""
        return Message("assistant", _conclusion(notes) + sureness, self._research.thought or None)

    def state(self, messages: Sequence[Message]) -> State:
        self._catch_up(messages)
        return self._research.notes.state()

    def _catch_up(self, messages: Sequence[Message]) -> None:
        opening = next(message.content for message in messages if message.role == "user")
        texts = [opening, *(message.content for message in messages if message.role == "tool")]
        if not self._seen or texts[: len(self._seen)] != self._seen:
            question = tagged(opening, "question") or opening
            self._research = Research(question, Notes.read(read_puzzle(question), tagged(opening, "state") or ""))
            self._steps, self._seen = self._research.run(), [opening]
            self._call: Call | None = next(self._steps, None)
        for result in texts[len(self._seen) :]:
            try:
                self._call = self._steps.send(result)
            except StopIteration:
                self._call = None
        self._seen = texts


def _confidence(notes: Notes) -> int:
    """The percentage of the hidden nodes that it has identified."""
    return 100 * sum(on.found is not None for on in notes.inquiries.values()) // max(1, len(notes.inquiries))


def _conclusion(notes: Notes) -> str:
    found = [f"{letter} is {quoted(on.found.title)}" for letter, on in notes.inquiries.items() if on.found]
    said = [f"{listed(found)}."] if found else []
    if notes.pending:
        said.append(f"I ran out of turns before identifying {listed(notes.pending)}.")
    if notes.lost:
        said.append(f"I could not identify {listed(notes.lost)}.")
    subject = notes.root or notes.guess
    if notes.guess:
        read = "" if notes.guess.tool == "visit" else ", whose page I have not opened"
        role = f" for {ROOT}" if notes.puzzle else ""
        said.append(f"My best candidate{role} is {quoted(notes.guess.title)}{read}, and it is only a guess.")
    if subject and notes.puzzle and (attribute := notes.puzzle.tree.attribute):
        said.append(
            f"Under {quoted(attribute)}, the page of {quoted(subject.title)} gives {notes.answer or 'nothing'}."
        )
    if notes.root:
        said.append(f"Source: {notes.root.url}")
    elif not subject:
        said.append("No page that I opened can give the answer.")
    return f"{' '.join(said)}\n\n<answer>{notes.answer or 'Unknown'}</answer>"
