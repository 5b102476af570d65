"""The faults of traces, for the viewer: the code of each among many rows, and the exact place of one."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from datagen.dataset.validate.traces import TraceBatch, fault_of, suspect_rows
from datagen.lintree.puzzles.problem import NO_DOMAIN, Problem
from datagen.lintree.traces.replay import ReplayResult, replay
from datagen_cards.rows import Stretch
from datagen_cards.views import FaultView
from datagen_formats.lintree.faults import Fault, FaultCode
from datagen_formats.lintree.tree import Trace

_CODES = [code.name.lower() for code in FaultCode]
_ACTION, _STATE = r"ACT (\S+)", r"(?:-> |EXPAND (?!.* -> ))(?:sid=\d+ )?(.*\S)"
# The words of its line that each kind of fault is about.
_WRONG_WORDS = {
    "illegal_action": _ACTION,
    "false_blocked": r"ACT (.*\S)",
    "wrong_root": _STATE,
    "wrong_state": _STATE,
    "no_parent": _STATE,
    "repeated_sid": r"-> (sid=\d+)",
    "skipped_sid": r"-> (sid=\d+)",
    "unknown_parent": r"(sid=\d+)",
}
_PLAN_FAULTS = ("illegal_plan", "plan_misses_goal")


def replay_rows(rows: Stretch) -> tuple[list[str | None], NDArray[np.int32], NDArray[np.bool_]]:
    """For each row: the code of its first fault, its number of expansions, and whether its puzzle is known.

    Of a row whose puzzle is not known, only the structure is checked.
    """
    batch = TraceBatch.of_rows(0, rows) if isinstance(rows, list) else TraceBatch.of_arrow(0, rows)
    replayed = replay(batch.prompts, batch.completions)
    codes, unknown = _codes(batch, replayed), replayed.domains == NO_DOMAIN
    if batch.prompts is not None and unknown.any():
        rest = TraceBatch(0, None, batch.completions.where(unknown), batch.failed[unknown], batch.plan_only[unknown])
        for row, code in zip(np.flatnonzero(unknown), _codes(rest, replay(None, rest.completions)), strict=True):
            codes[row] = code
    return codes, replayed.verdicts["expansions"].copy(), ~unknown


def _codes(batch: TraceBatch, replayed: ReplayResult) -> list[str | None]:
    codes: list[str | None] = [None] * batch.completions.rows
    found, has_claim = replayed.verdicts["code"].tolist(), (batch.failed | batch.plan_only).tolist()
    for row in suspect_rows(batch, replayed):
        # Putting a fault into words costs far more than finding it, so that is done only where the code is not enough.
        fault = fault_of(batch, replayed, row) if has_claim[row] else None
        codes[row] = (fault.code if fault else None) if has_claim[row] else _CODES[found[row]]
    return codes


def first_fault(values: Mapping[str, Any], has_rules: bool, budget: int | None) -> Fault | None:
    """The first fault of one row, as `validate` finds it."""
    batch = TraceBatch.of_rows(0, [values], has_rules)
    replayed = replay(batch.prompts, batch.completions, budget)
    return fault_of(batch, replayed, 0) if suspect_rows(batch, replayed) else None


def budget_of(values: Mapping[str, Any], trace: Trace) -> int | None:
    """The budget that a row's stored `over_budget` refers to. It is the number of steps before the error's line."""
    if values.get("error") != "over_budget" or not (line := re.match(r"[0-9]{1,9}", str(values.get("error_line")))):
        return None
    return sum(node.line < int(line[0]) for node in trace.nodes[1:]) or None


def fault_view(fault: Fault, line: str, prompt: str, plan: Sequence[str], path: Sequence[str]) -> FaultView:
    """Find the words on the fault's `line` that are wrong. `path` has the search's actions to its goal."""
    message, states, span = fault.message, list[str](), None
    if fault.code in _PLAN_FAULTS:
        states = _states_of_plan(prompt, plan)
        wrong = len(states) - 1
        if fault.code == "plan_misses_goal":
            pairs = enumerate(zip(plan, path, strict=False))
            departure = next((at for at, (planned, found) in pairs if planned != found), None)
            wrong = len(plan) - 1 if departure is None else departure
            message += f". Action {wrong + 1} leaves the path that the search found." * (departure is not None)
        if plan and (whole := re.search(r"\s+".join(map(re.escape, plan)) + r"(?=\s*(<|$))", line)):
            start, end = [word.span() for word in re.finditer(r"\S+", whole[0])][min(wrong, len(plan) - 1)]
            span = whole.start() + start, whole.start() + end
    elif fault.code in _WRONG_WORDS and (match := re.search(_WRONG_WORDS[fault.code], line)):
        span = match.span(1)
    parts = (line[: span[0]], line[span[0] : span[1]], line[span[1] :]) if span else ()
    return FaultView(fault.line, fault.code, message, parts, tuple(states))


def _states_of_plan(prompt: str, plan: Sequence[str]) -> list[str]:
    """The start, and the state after each action of the plan, up to the first illegal one."""
    problem = Problem.parse(prompt)
    states = [problem.start]
    for action in plan:
        if (child := problem.moves(states[-1]).get(action)) is None:
            break
        states.append(child)
    return list(map(problem.show, states))
