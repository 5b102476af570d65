"""`parse_trace`, which reads a trace into Python records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from datagen_formats.lintree.faults import Fault, FaultCode, expected_structure, fault_at
from datagen_formats.lintree.lines import BLOCKED, EXPANSION, NO_SID, ROOT
from datagen_formats.lintree.parse import NO_BUDGET, OUTLINE, new_line_buffer, parse
from datagen_formats.ragged import Ragged, text_of


@dataclass(frozen=True)
class TraceNode:
    """One `EXPAND` line of a trace, with the `BLOCKED` lines that follow it."""

    sid: int
    parent: int | None
    """The parent's sid. It is None for the root, and in an implicit trace that was parsed without its parents."""
    action: str | None
    state: str
    line: int
    blocked: tuple[str, ...] = ()
    """The text after `BLOCKED ACT` in each of those lines."""


@dataclass(frozen=True)
class Trace:
    explicit: bool
    nodes: tuple[TraceNode, ...]
    """The nodes in order, up to the fault if there is one."""
    plan: tuple[str, ...] | None
    fault: Fault | None


def parse_trace(completion: str, parents: Sequence[int] | None = None) -> Trace:
    """Read a trace in either format. Only its structure is checked; `verify` checks it against the puzzle's rules.

    Args:
        completion: The text of the trace.
        parents: The parent of each expansion, which an implicit trace does not state.

    Example:
        for node in datagen.parse_trace(row["completion"], row["parents"]).nodes:
            print(node.sid, node.parent, node.action, node.state)
    """
    text = Ragged.of_texts([completion]).data
    lines, outline = new_line_buffer(len(text)), np.zeros(1, OUTLINE)[0]
    parse(text, NO_BUDGET, lines, outline)

    nodes: list[TraceNode] = []
    for kind, number, parent, _, action, action_end, body, _, end in lines[: outline["lines"]].tolist():
        sid, rest = len(nodes), text_of(text[body:end])
        if kind == ROOT:
            nodes.append(TraceNode(sid, None, None, rest, number))
        elif kind == EXPANSION:
            if parent == NO_SID:
                parent = int(parents[sid - 1]) if parents is not None and sid <= len(parents) else None
            nodes.append(TraceNode(sid, parent, text_of(text[action:action_end]), rest, number))
        elif kind == BLOCKED:
            nodes[-1] = replace(nodes[-1], blocked=(*nodes[-1].blocked, rest))

    explicit, code, fault = bool(outline["explicit"]), FaultCode(outline["code"]), None
    if code:
        fault = fault_at(text, int(outline["fault_line"]), code, expected_structure(code, len(nodes), explicit))
    plan = tuple(text_of(text[outline["plan"] : outline["plan_end"]]).split()) if outline["plan_line"] else None
    return Trace(explicit, tuple(nodes), plan, fault)
