"""The state in which the rule-based teacher hands its research to the next round, written and read back."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from datagen.retrac.questions.research import Finding, Research, Step
from datagen.retrac.questions.wording import counted, sentence
from datagen_formats.state import State

_COUNT = "the count"
_LABEL = rf"(?P<label>[Ss]tep \d{{1,3}}|[Tt]{_COUNT[1:]})"
_FACT = re.compile(
    rf"^- {_LABEL} (?P<claim>is|is not|includes|leaves out) “(?P<title>.*?)”: (?P<grounds>.*)\. "
    r"\[Source: visit \| URL: (?P<url>\S+) \| Verified: yes\]$",
    re.MULTILINE,
)
_TO_OPEN = re.compile(rf"^- Open “(?P<title>.*)”, a candidate for {_LABEL}\.$", re.MULTILINE)
_TO_READ = re.compile(rf"^- If need be, read page (?P<page>\d{{1,3}}) of the search for {_LABEL}\.$", re.MULTILINE)
_LISTED = re.compile(rf"^- Every candidate for {_LABEL} has been listed\.$", re.MULTILINE)


def write_state(research: Research) -> State:
    parts = (_facts, _analysis, _sources, _gaps, _failed, _proposals)
    sections = [research.answer.title if research.answer else "None", *(_bullets(part(research)) for part in parts)]
    # It sets no candidate aside on weak grounds, so the last section stays empty.
    return replace(State(*sections), discarded="None")


def read_state(research: Research, text: str) -> None:
    """Go on from a state. Lines that this teacher did not write are passed over, and only cost it work."""
    steps = dict(_labelled(research))

    def step_of(line: re.Match[str]) -> Step:
        return steps.get(line["label"].lower()) or Step()

    for line in _FACT.finditer(text):
        findings = step_of(line).found if line["claim"] in ("is", "includes") else step_of(line).ruled_out
        findings.append(Finding(line["title"], line["url"], line["grounds"]))
    for line in _TO_OPEN.finditer(text):
        step_of(line).unopened.append(line["title"])
    for line in _TO_READ.finditer(text):
        step_of(line).pages_read = max(0, int(line["page"]) - 1)
    for line in _LISTED.finditer(text):
        step_of(line).is_listed = True


def _labelled(research: Research) -> list[tuple[str, Step]]:
    steps = [(f"step {research.numbers[index]}", step) for index, step in research.steps.items()]
    return [*steps, (_COUNT, research.count)]


def _findings(research: Research) -> Iterator[tuple[str, str, Finding]]:
    """Once a step is done, the candidates that it ruled out no longer matter, and are left out."""
    for label, step in _labelled(research):
        yes, no = ("includes", "leaves out") if label == _COUNT else ("is", "is not")
        yield from ((label, yes, finding) for finding in step.found)
        if label == _COUNT or not step.found:
            yield from ((label, no, finding) for finding in step.ruled_out)


def _facts(research: Research) -> Iterator[str]:
    source = "[Source: visit | URL: {} | Verified: yes]"
    for label, claim, one in _findings(research):
        yield f"{label.capitalize()} {claim} “{one.title}”: {one.grounds}. {source.format(one.url)}"
    if research.answer and research.tree.attribute:
        yield f"{sentence(research.answer.grounds)} {source.format(research.answer.url)}"


def _analysis(research: Research) -> Iterator[str]:
    for index, step in research.steps.items():
        if step.found:
            yield sentence(
                f"Step {research.numbers[index]} asks for {research.describe(index)}, which is {step.found[0].title}"
            )
    if research.answer:
        yield sentence(f"Every step is done, so the answer is {research.answer.title}")


def _sources(research: Research) -> Iterator[str]:
    uses: dict[str, str] = {}
    for label, claim, one in _findings(research):
        uses.setdefault(
            one.url, f"{'supports' if claim in ('is', 'includes') else 'rules out a candidate for'} {label}"
        )
    return (f"{url} was opened, and {use}." for url, use in uses.items())


def _gaps(research: Research) -> Iterator[str]:
    for index, step in research.steps.items():
        if not step.found:
            yield sentence(f"Step {research.numbers[index]} is open: find {research.describe(index)}")
    if not research.answer:
        yield f"There is no answer yet. The last thing to settle is: {research.closing_question()}"


def _failed(research: Research) -> Iterator[str]:
    for label, step in _labelled(research):
        if step.is_spent and not step.found:
            yield f"No candidate that I could list fits {label}."
        elif step.ruled_out:
            yield f"For {label}, {counted(len(step.ruled_out), 'candidate')} did not fit."


def _proposals(research: Research) -> Iterator[str]:
    is_counting = research.tree.operation == "count"
    open_steps = [
        (label, step) for label, step in _labelled(research) if (is_counting if label == _COUNT else not step.found)
    ]
    for label, step in open_steps[:1]:
        yield from (f"Open “{title}”, a candidate for {label}." for title in step.unopened)
        if step.is_listed and (step.unopened or step.found):
            yield f"Every candidate for {label} has been listed."
        elif step.pages_read and not step.is_listed:
            yield f"If need be, read page {step.pages_read + 1} of the search for {label}."
        else:
            yield f"Go on with {label}."


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines) or "None"
