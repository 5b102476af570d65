"""Replays many traces at once against their puzzles' rules. Validation, conversion and the reward all rest on this.

Each completion is parsed into lines. line_checks.py then checks the search and the plan, and surplus.py measures what
else a sound completion holds. The result is one numpy record for each trace, which verdicts.py puts into words.
"""

from typing import NamedTuple

import numpy as np

from datagen.lintree.puzzles.problem import hash_of, hold_states, read_prompts
from datagen.lintree.puzzles.rules import STATE_BYTES, unpack
from datagen.lintree.search.hash_table import new_table
from datagen.lintree.traces.line_checks import ReplayBuffers, check_plan, check_search
from datagen.lintree.traces.surplus import measure_surplus
from datagen_formats.kernel import Ints, Records, kernel
from datagen_formats.lintree.faults import FaultCode
from datagen_formats.lintree.lines import EXPANSION
from datagen_formats.lintree.parse import NO_BUDGET, OUTLINE, new_line_buffer, parse
from datagen_formats.ragged import Ragged, row_of

_FLAGS = ("explicit", "valid", "correct", "reached_goal", "drafted", "plan_is_path")
_COUNTS = ("code", "line", "expansions", "nodes", "ambiguous", "plan_length", "action", "action_end")
_SIZES = ("step_bytes", "surplus_bytes")

# The result for one trace. These fields need a word:
#   key                 the hash of the problem
#   code, line          the first fault, as a `FaultCode`, and its line number
#   nodes               the number of nodes before the first fault
#   ambiguous           the number of implicit steps that more than one node could have taken
#   fault_state         the state in which the fault arose
#   action, action_end  where the faulty step's action stands in the text
#   plan_length         the number of the plan's actions up to the first illegal one
#   drafted             whether the reasoning before the trace holds steps in the trace's format
# `plan_is_path`, `step_bytes` and `surplus_bytes` are set only for a trace without a fault; surplus.py explains them.
VERDICT = np.dtype(
    [
        ("key", np.uint64),
        *((name, np.int32) for name in (*_COUNTS, *_SIZES)),
        *((name, np.bool_) for name in _FLAGS),
        ("fault_state", np.int8, STATE_BYTES),
    ],
    align=True,
)


class ReplayResult(NamedTuple):
    """For each trace: its `VERDICT` record, its parents, its puzzle's index in `PUZZLES`, and its packed problem."""

    verdicts: Records
    parents: Ragged
    """The parent of each node that comes before the first fault, not counting the root."""
    domains: Ints
    problems: Ragged
    held_states: list[object]
    """This keeps each `fault_state` meaningful where a puzzle's states are numbers for Python values."""


def replay(
    prompts: Ragged | None, completions: Ragged, max_expansions: int | None = None, hints: Ragged | None = None
) -> ReplayResult:
    """Replay each completion against its prompt. Without prompts, only the structure of the traces is checked.

    `hints` holds the parents to prefer where an implicit step could have come from several nodes.
    """
    rows, lengths = completions.rows, completions.lengths
    nothing = np.zeros(rows + 1, np.int32)
    domains, puzzle_rules, problems = read_prompts(prompts or Ragged(np.empty(0, np.int8), nothing))
    held_states = hold_states(domains, problems)
    lines = new_line_buffer(lengths.max(initial=0))
    states = np.empty((len(lines) + 1) * STATE_BYTES, np.int8)
    verdicts, parents = np.zeros(rows, VERDICT), Ragged.empty(rows, len(new_line_buffer(lengths.sum())), np.int32)
    hints, budget = hints or Ragged(np.empty(0, np.int32), nothing), min(max_expansions or NO_BUDGET, NO_BUDGET)
    done, steps = 0, 2 * len(lines)
    while done < rows:
        buffers = ReplayBuffers(
            lines, np.zeros(1, OUTLINE)[0], states, np.empty(len(lines), np.int32), new_table(steps)
        )
        given = (puzzle_rules, domains, problems, completions, hints, prompts is not None, budget)
        done, steps = _replay_from(done, *given, buffers, verdicts, parents), 4 * steps
    return ReplayResult(verdicts, parents, domains, problems, held_states)


@kernel
def _replay_from(
    first: int,
    puzzle_rules: Records,
    domains: Ints,
    problems: Ragged,
    completions: Ragged,
    hints: Ragged,
    has_prompts: bool,
    budget: int,
    buffers: ReplayBuffers,
    verdicts: Records,
    out: Ragged,
) -> int:
    """Replay the traces from row `first` on, until the hash table is too small. Return the row that was reached."""
    outline = buffers.outline
    for row in range(first, len(verdicts)):
        text, problem, verdict = row_of(completions, row), row_of(problems, row), verdicts[row]
        parse(text, budget, buffers.lines, outline)
        verdict.explicit, verdict.expansions, verdict.nodes = outline.explicit, outline.expansions, outline.nodes
        verdict.code, verdict.line, verdict.ambiguous = outline.code, outline.fault_line, 0
        verdict.drafted, verdict.surplus_bytes = outline.drafted, 0
        parents, count = out.data[out.offsets[row] :], 0
        for line in buffers.lines[: outline.lines]:
            if line.kind == EXPANSION:
                parents[count], count = line.parent, count + 1
        if len(problem):
            rules, verdict.key = puzzle_rules[domains[row]], hash_of(problem)
            world, start = unpack(problem)
            if not check_search(rules, world, start, text, buffers, row + 1, row_of(hints, row), parents, verdict):
                return row
        elif has_prompts:
            verdict.code, verdict.nodes = FaultCode.BAD_PROMPT, 0
        verdict.valid = verdict.code == FaultCode.NONE or verdict.code == FaultCode.MISSING_PLAN
        if len(problem) and outline.plan_line:
            world, start = unpack(problem)
            check_plan(puzzle_rules[domains[row]], world, start, text[: outline.plan_end], buffers, verdict)
            if verdict.code == FaultCode.NONE:
                measure_surplus(text, buffers.lines[: outline.lines], parents, buffers.steps, verdict)
        out.offsets[row + 1] = out.offsets[row] + max(0, verdict.nodes - 1)
    return len(verdicts)
