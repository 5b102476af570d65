"""Finds the parent of each step of an implicit trace, whose lines do not name it.

As each node is replayed, the steps that it could take are entered in a hash table under their text: the action and the
state that it gives. A later line then finds its parent with one look-up. The actions that occur in the trace are
entered in the same table first, so that steps by any other action need not be computed.
"""

import numpy as np

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.problem import accepted_actions, apply, hash_of, put_action
from datagen.lintree.puzzles.rng import hash_bytes, mix
from datagen.lintree.puzzles.rules import MAX_ACTIONS, STATE_BYTES, TEXT_BYTES
from datagen.lintree.search.hash_table import find_slot, set_slot
from datagen_formats.kernel import Bytes, Record, Records, helper, int64, stack_array
from datagen_formats.lintree.lines import EXPANSION

NO_PARENT = -1
TABLE_FULL = -2
# This bit is set in a table entry, beside the sid, when several nodes can take the step.
_AMBIGUOUS = 1 << 30


@helper
def find_parent(table: Records, generation: int, action: Bytes, stated: Bytes) -> tuple[int, bool]:
    """Return the earliest node from which `action` gives the state `stated`, and whether a later one does too."""
    slot = table[find_slot(table, generation, hash_bytes(hash_of(action), stated))]
    if slot.generation != generation:
        return NO_PARENT, False
    return slot.value & ~_AMBIGUOUS, slot.value & _AMBIGUOUS != 0


@helper
def index_actions(rules: Record, world: Bytes, text: Bytes, lines: Records, table: Records, generation: int) -> int:
    """Enter the actions that occur in the trace, and return an upper bound on the number of slots that this used."""
    for line in lines:
        if line.kind == EXPANSION:
            key = _key_of_text(rules, world, text[line.action : line.action_end])
            set_slot(table, find_slot(table, generation, key), generation, key, 0)
    return len(lines)


@helper
def index_steps(
    rules: Record, world: Bytes, state: Bytes, sid: int, table: Records, generation: int, free_slots: int
) -> int:
    """Enter the steps that node `sid` can take. Return the number of slots still free, or `TABLE_FULL`."""
    actions, text_buffer = stack_array(MAX_ACTIONS, np.int32), stack_array(TEXT_BYTES, np.int8)
    child = stack_array(STATE_BYTES, np.int8)[: len(state)]
    for action in actions[: accepted_actions(rules, world, state, actions)]:
        key = _key_of_action(rules, world, state, int64(action))
        if table[find_slot(table, generation, key)].generation == generation:
            apply(rules, world, state, action, child)
            key = hash_of(text_buffer[: put_action(text_buffer, int64(0), rules, world, state, int64(action))])
            key = hash_bytes(key, text_buffer[: rule.show_state(rules, world, child, text_buffer, 0)])
            slot = find_slot(table, generation, key)
            if table[slot].generation == generation:
                table[slot].value |= _AMBIGUOUS
            elif free_slots > 0:
                set_slot(table, slot, generation, key, sid)
                free_slots -= 1
            else:
                return TABLE_FULL
    return free_slots


@helper
def _key_of_text(rules: Record, world: Bytes, written: Bytes) -> np.uint64:
    """Hash the text of an action. The result equals `_key_of_action` of the action that has this text."""
    return mix(np.uint64(0), rule.read_action(rules, world, written)) if rules.read_action else hash_of(written)


@helper
def _key_of_action(rules: Record, world: Bytes, state: Bytes, action: int) -> np.uint64:
    if rules.read_action:
        return mix(np.uint64(0), action)
    text_buffer = stack_array(TEXT_BYTES, np.int8)
    return hash_of(text_buffer[: put_action(text_buffer, int64(0), rules, world, state, action)])
