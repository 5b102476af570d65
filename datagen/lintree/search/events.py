"""What a search leaves behind: how it ended, what it cost, and one event an expansion."""

from typing import NamedTuple

import numpy as np

from datagen.lintree.puzzles.problem import apply
from datagen.lintree.search.tree import Tree, nth_state
from datagen_formats.kernel import Bytes, Record, Records, helper, kernel
from datagen_formats.ragged import Ragged
from datagen_formats.text import put

EVENT = np.dtype([("parent", np.int32), ("action", np.int32)])

# `scored` counts the steps put to the scorer, and `illegal` those that it proposed against the rules.
OUTCOME = np.dtype(
    [(name, np.int32) for name in ("ending", "expansions", "plan_length", "scored", "calls", "tokens", "illegal")]
    + [("seconds", np.float32)]
)


class Searched(NamedTuple):
    outcomes: Records
    events: Ragged
    """Up to the first goal; none for a problem that was not solved."""


@kernel
def record(tree: Tree, ending: int, outcome: Record, events: Records) -> int:
    """Write down a finished search, and give the number of events."""
    outcome.ending, outcome.expansions, outcome.scored = ending, tree.tally.made - 1, tree.tally.nodes - 1
    for sid in range(1, tree.tally.made if tree.tally.goals else 0):
        node = tree.nodes[tree.made[sid]]
        events[sid - 1].parent, events[sid - 1].action = tree.nodes[node.parent].sid, node.action
        if node.heuristic == 0:
            outcome.plan_length = node.depth
            return sid
    return 0


@helper
def replay_events(rules: Record, world: Bytes, start: Bytes, events: Records, states: Bytes) -> None:
    """Write the state of each sid."""
    width = put(states, 0, start)
    for index in range(len(events)):
        parent = nth_state(states, width, events[index].parent)
        apply(rules, world, parent, events[index].action, nth_state(states, width, index + 1))
