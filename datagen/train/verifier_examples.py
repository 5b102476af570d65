"""The examples that a verifier is trained on. Every label is exact: it comes from replay or from the solver.

A model's saved outputs hold its own mistakes. A dataset of traces holds none, so there each trace also gives a copy in
which one value is changed, and replay says what that does to the trace.
"""

import random
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from datagen.lintree.puzzles.problem import Problem, State
from datagen.lintree.search.calibration import is_closer
from datagen.lintree.search.exact_solver import ExactSolver
from datagen.lintree.search.learned_verifier import VerifierText
from datagen.lintree.search.scorers import Step
from datagen.lintree.traces.steps import steps_of
from datagen.lintree.traces.verdicts import Verdict, verify_many
from datagen_formats.chunking import chunks

Distance = Callable[[State], int]

_NODES_PER_TRACE = 2
_MOST_SIBLINGS = 12
_PLAN_SHARE = 0.25
"""How often the changed value is in the plan, which is one line but holds about that share of a model's mistakes."""
_VALUES = (re.compile(r"\d+"), re.compile(r"\b[A-Z]\b(?![={])"), re.compile(r"\b[a-z][\w-]*\b(?!=)"))


@dataclass(frozen=True)
class VerifierExample:
    """A text, with labels for each of its lines and last for its end. None is not trained on."""

    text: VerifierText
    sound: list[bool | None]
    closer: list[bool | None]

    def marked(self) -> str:
        """Return the text, with each line's labels after it between ⟦ and ⟧."""
        text, pieces = self.text.text, []
        ends = [*(end + 1 for end in self.text.ends), len(text)]
        for start, end, sound, closer in zip([0, *ends], ends, self.sound, self.closer, strict=False):
            labels = [
                f"{'' if label else 'not '}{name}"
                for name, label in (("sound", sound), ("closer", closer))
                if label is not None
            ]
            pieces.append(
                (text[start:end] or "\n(the end)" * bool(labels)) + (f" ⟦{', '.join(labels)}⟧" if labels else "")
            )
        return "".join(pieces)


@dataclass(frozen=True)
class ExampleMaker:
    """Turns rows with a `prompt` and a `completion` into the examples of a process or an outcome verifier."""

    is_process: bool
    format: str
    adds_mistakes: bool
    seed: int

    def examples(self, rows: Iterable[dict[str, Any]]) -> Iterator[list[VerifierExample]]:
        """Yield the examples of each row."""
        solver, draws = ExactSolver(), random.Random(self.seed)
        for chunk in chunks(rows, 256):
            prompts, completions = ([row[name] for row in chunk] for name in ("prompt", "completion"))
            versions = [completions, [with_mistake(text, draws) for text in completions]][: 1 + self.adds_mistakes]
            judged = [zip(texts, verify_many(prompts, texts), strict=True) for texts in versions]
            for prompt, *traces in zip(prompts, *judged, strict=True):
                if self.is_process:
                    problem = Problem.parse(prompt)
                    yield self._process_examples(problem, traces, cache(partial(solver.distance, problem)), draws)
                else:
                    yield [_outcome_example(prompt, *trace) for trace in traces]

    def _process_examples(
        self, problem: Problem, traces: list[tuple[str, Verdict]], distance: Distance, draws: random.Random
    ) -> list[VerifierExample]:
        """Label each trace line by line. Then label the choices at a few of its nodes, as a search would ask."""
        examples, states = [], {problem.start: 0}
        for completion, verdict in traces:
            written = steps_of(problem, completion, verdict)
            states |= {each.step.before: each.step.depth - 1 for each in written}
            closer = {each.line: is_closer(each.step, distance) for each in written}
            examples.append(_line_example(problem.prompt, completion, verdict, closer))
        for state in draws.sample(list(states), min(len(states), _NODES_PER_TRACE)):
            steps = [Step(problem, state, *move, states[state] + 1) for move in problem.successors(state)]
            # A search leaves out the steps to states that it has seen, so some are left out here too.
            if steps := _some_of(steps, min(len(steps) - draws.randrange(2), _MOST_SIBLINGS), draws):
                labels = [None, *(is_closer(step, distance) for step in steps), None]
                examples.append(
                    VerifierExample(VerifierText.of_siblings(steps, self.format), [None] * len(labels), labels)
                )
        return examples


def _some_of(steps: list[Step], count: int, draws: random.Random) -> list[Step]:
    return [steps[place] for place in sorted(draws.sample(range(len(steps)), max(0, count)))]


def _outcome_example(prompt: str, completion: str, verdict: Verdict) -> VerifierExample:
    """Give every line the outcome as its label, which teaches more than a label at the end alone."""
    text = VerifierText.of_trace(prompt, completion)
    return VerifierExample(text, [verdict.ok] * (len(text.ends) + 1), [None] * (len(text.ends) + 1))


def _line_example(prompt: str, completion: str, verdict: Verdict, closer: dict[int, bool | None]) -> VerifierExample:
    """Label the lines up to the first fault. A trace that stops too early has its fault at its end."""
    numbers = [number for number, line in enumerate(completion.split("\n"), 1) if line.strip()]
    sound: list[bool | None] = [True] * (len(numbers) + 1)
    if verdict.fault:
        first = sum(number < (verdict.fault.line or 1) for number in numbers)
        sound[first:] = [False, *[None] * (len(numbers) - first)]
    return VerifierExample(VerifierText.of_trace(prompt, completion), sound, [*map(closer.get, numbers), None])


def with_mistake(completion: str, draws: random.Random) -> str:
    """Replace one number, letter or name by another of its kind from the same trace. The result may still be sound."""
    kinds = [list(kind.finditer(completion)) for kind in _VALUES]
    plan = completion.rfind("\n")
    values = [(value, kind) for kind in kinds for value in kind]
    in_plan = [pair for pair in values if pair[0].start() > plan]
    if not (values := in_plan if in_plan and draws.random() < _PLAN_SHARE else values):
        return completion
    value, kind = draws.choice(values)
    others = [other[0] for other in kind if other[0] != value[0]] or [""]
    return completion[: value.start()] + draws.choice(others) + completion[value.end() :]
