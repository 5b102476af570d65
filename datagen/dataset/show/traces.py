"""Builds the view of a search trace: its board, each node with its parent, and its first fault."""

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from datagen.dataset.show.faults import budget_of, fault_view, first_fault
from datagen.lintree.puzzles.registry import PUZZLES
from datagen.lintree.traces.convert import convert_traces
from datagen.lintree.traces.texts import text_in
from datagen.lintree.traces.verdicts import Verdict, verify
from datagen_cards.drops import error_of, reason_of
from datagen_cards.reading import facts_of, id_of, note_of, record_view, text_of
from datagen_cards.rows import Row
from datagen_cards.views import (
    Atoms,
    Board,
    FaultView,
    Grid,
    Numbers,
    Pieces,
    RecordView,
    Stacks,
    StepView,
    TraceText,
    TraceView,
    ViewOptions,
)
from datagen_formats.lintree.prompt import cells, parse_prompt
from datagen_formats.lintree.schema import PLAN_ONLY
from datagen_formats.lintree.tree import Trace, TraceNode, parse_trace

MOST_LINES = 20_000
_LINE_CHARACTERS = 2_000
_MOST_CELLS = 1 << 16


def trace_view(row: Row, options: ViewOptions) -> TraceView | RecordView:
    """Replay the row's trace. A rejected problem that could not even be read is shown as a plain record."""
    if reason_of(row.values) and not row.values.get("prompt"):
        return record_view(row, options)
    values = row.values
    prompt, completion = text_in(values.get("prompt")), text_in(values.get("completion"))
    lines, reason = parse_prompt(prompt), reason_of(values)
    board = _board_of(lines)
    unsolved = TraceView(
        id=id_of(row),
        note=str(values.get("source") or ""),
        group=reason,
        facts=facts_of(row, ["prompt", "completion", "valid", "correct", "error", "error_line", "detail"]),
        prompt=prompt,
        board=board,
        start=_pieces_of(board, lines.get("Numbers" if isinstance(board, Numbers) else "Start", "")),
        flaw=FaultView(None, reason, str(values["detail"])) if reason and values.get("detail") else None,
    )
    if reason and not completion:
        return unsolved

    # Without rules that we know, the structure is all that can be checked.
    known_prompt = prompt if lines.get("Domain") in PUZZLES else None
    budget = budget_of(values, parse_trace(completion))
    verdict, fault = verify(known_prompt, completion, budget), first_fault(values, known_prompt is not None, budget)
    trace = parse_trace(completion, _parents(values, verdict))
    if str(values.get("drop_level")) == str(PLAN_ONLY) and not trace.nodes:
        return replace(
            unsolved,
            note="the trace was dropped",
            group=reason or (fault.code if fault else ""),
            plan=trace.plan,
            verdict={True: "right plan", False: "no right plan", None: "not replayed"}[verdict.correct],
            is_solved=bool(verdict.correct) and not fault,
            flaw=fault and FaultView(None, fault.code, fault.message),
        )
    nodes = [node for node in trace.nodes if node.line <= min(MOST_LINES, (fault and fault.line) or MOST_LINES)]
    steps = [
        StepView(
            *(node.sid, node.parent, node.action, node.state[:_LINE_CHARACTERS], _pieces_of(board, node.state)),
            node.blocked,
            *_label(options.step_labels, node),
            faulty=bool(fault and fault.line == node.line),
        )
        for node in nodes
    ]
    path = _path(nodes) if verdict.valid and len(nodes) == len(trace.nodes) else []
    wordings = {verdict.format: (text := _trace_text(completion, trace))}
    if options.both_formats and (verdict.valid or verdict.gave_up) and (known_prompt or trace.explicit):
        wordings |= _other_format(known_prompt, completion, trace)
    flaw = stored = _stored_fault(values)
    if fault:
        line = text.lines[fault.line - 1] if fault.line and fault.line <= len(text.lines) else ""
        flaw = fault_view(fault, line, prompt, trace.plan or (), [nodes[sid].action or "" for sid in path[1:]])
    plan_states = enumerate(flaw.plan_states if flaw else ())
    return replace(
        unsolved,
        note=", ".join([f"{verdict.expansions:,} expansion{'s' * (verdict.expansions != 1)}", *_attempt(values)]),
        group=reason or (stored.code if stored else flaw.code if flaw else ""),
        steps=steps,
        path=path,
        plan=trace.plan,
        plan_steps=[
            StepView(at, None, (None, *(trace.plan or ()))[at], state, _pieces_of(board, state))
            for at, state in plan_states
        ],
        wordings=wordings,
        verdict=_in_words(verdict, flaw),
        is_solved=bool(verdict.correct) and not flaw,
        flaw=flaw,
    )


def _attempt(values: Mapping[str, Any]) -> list[str]:
    """What tells this trace from the others of its problem, which have the same id."""
    return [f"{name} {note_of(values[name])}" for name in ("run", "sample") if values.get(name) is not None]


def _stored_fault(values: Mapping[str, Any]) -> FaultView | None:
    """The row's own `error`. Whoever wrote it may have applied a limit that a replay cannot know."""
    if not (error := error_of(values)):
        return None
    return FaultView(None, note_of(error), f"the row has the error “{text_of(error)}”, but a replay finds no fault")


def _parents(values: Mapping[str, Any], verdict: Verdict) -> tuple[int, ...]:
    """The row's `parents` if they are plausible, since a replay must guess where two nodes give the same child."""
    stored = values.get("parents")
    fit = isinstance(stored, list) and all(type(sid) is int and 0 <= sid <= at for at, sid in enumerate(stored))
    is_sound = verdict.valid or verdict.gave_up
    return tuple(stored) if fit and stored and len(stored) == verdict.expansions and is_sound else verdict.parents


def _label(labels: Mapping[str, Any] | None, node: TraceNode) -> tuple[Any, int | None]:
    """Whether a step came closer to the goal, and the distance that is left, from the `steps` config."""
    if not labels or not 0 < node.sid <= len(labels["labels"]):
        return "", None
    closer, reachable, distance = (labels[name][node.sid - 1] for name in ("labels", "reachable", "distance"))
    return "dead end" if reachable is False else {True: "closer", False: "no closer", None: ""}[closer], distance


def _path(nodes: list[TraceNode]) -> list[int]:
    """The sids from the root to the last node, or nothing if they are not connected."""
    path = [nodes[-1].sid]
    while (parent := nodes[path[-1]].parent) is not None:
        path.append(parent)
    return path[::-1] if path[-1] == 0 else []


def _trace_text(completion: str, trace: Trace) -> TraceText:
    lines = completion.rstrip().split("\n") if completion.strip() else []
    shown = [line.rstrip()[:_LINE_CHARACTERS] for line in lines[:MOST_LINES]]
    shown += [f"[… {len(lines) - MOST_LINES:,} more lines]"] * (len(lines) > MOST_LINES)
    return TraceText(shown, [node.line for node in trace.nodes if node.line <= MOST_LINES])


def _other_format(prompt: str | None, completion: str, trace: Trace) -> dict[str, TraceText]:
    other = "implicit" if trace.explicit else "explicit"
    prompts, completions = (
        pa.array([text.encode(errors="replace")], pa.string()) for text in (prompt or "", completion)
    )
    parents = pa.array([[node.parent for node in trace.nodes[1:]]], pa.list_(pa.int32()))
    text = convert_traces(prompts if prompt else None, completions, other, parents).texts[0].as_py()
    return {other: _trace_text(text, parse_trace(text))}


def _in_words(verdict: Verdict, flaw: FaultView | None) -> str:
    if flaw and flaw.code == "over_budget":
        return "the search is too long"
    if flaw and verdict.ok:
        return "marked as failed"
    if verdict.gave_up:
        return "a sound search that found no plan"
    if verdict.correct is None:
        return "well formed; not replayed, as there is no prompt of a known puzzle" if verdict.valid else "malformed"
    plan = "right plan" if verdict.correct else "no right plan"
    return "solved" if verdict.ok else f"{'valid' if verdict.valid else 'invalid'} search, {plan}"


def _board_of(lines: Mapping[str, str]) -> Board | None:
    """The board that the lines of a prompt describe. A user's own puzzle has none."""
    domain, goal = lines.get("Domain"), lines.get("Goal", "")
    if domain == "blocks":
        if goal.startswith("ON{"):
            return Stacks(None, dict(re.findall(r"([^\s:;{}]+):([^\s:;{}]+)", goal)))
        stacks = _stacks(goal)
        below = {block: under for stack in stacks for under, block in zip(["TABLE", *stack], stack, strict=False)}
        return Stacks(stacks, below)
    if domain == "countdown":
        return Numbers(lines.get("Target", ""))
    if domain == "strips":
        return Atoms(_atoms(goal), _atoms(lines.get("Facts", "")))
    size = re.fullmatch(r"([0-9]{1,4})x([0-9]{1,4})", lines.get("Size", ""))
    if domain in ("navigation", "sokoban") and size and 0 < int(size[1]) * int(size[2]) <= _MOST_CELLS:
        return Grid(int(size[1]), int(size[2]), cells(lines.get("Walls", "")), cells(goal))
    return None


def _pieces_of(board: Board | None, state: str) -> Pieces | None:
    """What the text of a state puts on the board, or None if it puts nothing there."""
    match board:
        case Grid():
            return [list(cell) for cell in cells(state)] or None
        case Stacks():
            return [list(stack) for stack in _stacks(state)] or None
        case Numbers():
            return [re.findall(r"[0-9]+", state[:_LINE_CHARACTERS])]
        case Atoms():
            return [list(_atoms(state))]
    return None


def _atoms(text: str) -> list[str]:
    return text.strip("{}").split()


def _stacks(state: str) -> list[list[str]]:
    return [stack.split("<") for stack in re.findall(r"[0-9]:([^\s;}]+)", state)]
