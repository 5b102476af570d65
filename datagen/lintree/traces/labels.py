"""What `--labels` adds: exact labels for each expansion, and the frontier pairs on which a heuristic is trained."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.problem import apply, hash_of, heuristic_of, put_action, whole_estimate
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.rules import MAX_ACTIONS, STATE_BYTES, TEXT_BYTES, unpack
from datagen.lintree.search.exact_solver import UNKNOWN, UNREACHABLE, ExactSolver
from datagen.lintree.search.hash_table import find_slot, new_table, rehash, set_slot
from datagen.lintree.search.tree import nth_state, replay_events
from datagen.runtime.workers import stop_if_unwanted
from datagen_formats.kernel import Bytes, Ints, Record, Records, int64, kernel, stack_array
from datagen_formats.ragged import Ragged, row_of
from datagen_formats.shards import BATCH_BYTES

_BATCH_PAIRS = 50_000
# Where the listing of pairs has got to: the row, its node, and how many of the row's states are in the hash table.
_CURSOR = np.dtype([("row", np.int64), ("sid", np.int64), ("seen", np.int64)])


class _FrontierPairs(NamedTuple):
    rows: Ints
    states: Ragged
    actions: Ragged
    heuristics: Ints


class Labeller:
    def __init__(self, puzzle: Puzzle, solver_states: int) -> None:
        self._puzzle, self._solver = puzzle, ExactSolver(solver_states)

    def steps(self, problems: Ragged, events: Ragged, explicit: pa.Array) -> dict[str, pa.Array]:
        """Return the `optimal_length` column and the list columns of the `steps` config."""
        from pyarrow import compute

        distances = self._solver.distances(self._puzzle, problems, events)
        roots = distances.offsets[:-1]
        parents = events.data["parent"][events.offsets[0] : events.offsets[-1]]
        before, after = distances.data[np.repeat(roots, events.lengths) + parents], np.delete(distances.data, roots)
        unsettled = (after != UNREACHABLE) & ((after == UNKNOWN) | (before == UNKNOWN))

        lines = compute.split_pattern(explicit, "\n").flatten()
        is_expansion = compute.match_substring_regex(lines, r"^EXPAND sid=\d+ ACT ")
        return {
            "optimal_length": pa.array(distances.data[roots], mask=distances.data[roots] < 0),
            "completions": events.lists(lines.filter(is_expansion)),
            "labels": events.lists(pa.array((after >= 0) & (after < before), mask=unsettled)),
            "reachable": events.lists(pa.array(after >= 0, mask=after == UNKNOWN)),
            "distance": events.lists(pa.array(after, mask=after < 0)),
        }

    def frontier(
        self, problems: Ragged, events: Ragged, keys: dict[str, pa.Array], prompts: pa.Array
    ) -> Iterator[dict[str, pa.Array]]:
        """Yield the columns of the `frontier` config, a few megabytes at a time. Each batch reuses the last one's
        memory. `keys` holds the columns that say which trace a pair belongs to.
        """
        from pyarrow import compute

        # A prompt that has no line for its goal gives all its lines after `Domain:`.
        stated, whole = r"\n(?:Goal|Target): (?P<goal>.*)", r"(?s)\n(?P<goal>.*)\n"
        goals = compute.coalesce(*(compute.extract_regex(prompts, pattern).flatten()[0] for pattern in (stated, whole)))
        states, table = np.empty((events.lengths.max() + 2) * STATE_BYTES, np.int8), new_table(2 * MAX_ACTIONS)
        room, cursor = _BATCH_PAIRS + MAX_ACTIONS, np.zeros(1, _CURSOR)[0]
        texts = [Ragged.empty(room, BATCH_BYTES + MAX_ACTIONS * TEXT_BYTES) for _ in range(2)]
        pairs = _FrontierPairs(np.empty(room, np.int32), texts[0], texts[1], np.empty(room, np.int32))
        while cursor["row"] < problems.rows:
            stop_if_unwanted()
            if cursor["seen"] > len(table) // 4:
                table, smaller = new_table(len(table)), table
                rehash(smaller, table, cursor["row"] + 1)
            count = _list_pairs(self._puzzle.rules, problems, events, states, table, cursor, pairs)
            yield {
                **{name: values.take(pairs.rows[:count]) for name, values in keys.items()},
                "state": pairs.states.between(0, count).strings(),
                "action": pairs.actions.between(0, count).strings(),
                "goal": goals.take(pairs.rows[:count]),
                "heuristic": pa.array(pairs.heuristics[:count]),
            }


@kernel
def _list_pairs(
    rules: Record, problems: Ragged, events: Ragged, states: Bytes, table: Records, cursor: Record, out: _FrontierPairs
) -> int:
    """List the (state, action) pairs that lead to a new state, from the cursor on, and return their number.

    It stops after a whole node when `out` or the hash table is nearly full, and leaves the cursor there.
    """
    actions, count = stack_array(MAX_ACTIONS, np.int32), 0
    while cursor.row < len(problems.offsets) - 1 and count < _BATCH_PAIRS and cursor.seen <= len(table) // 2:
        if max(out.states.offsets[count], out.actions.offsets[count]) > BATCH_BYTES:
            break
        world, start = unpack(row_of(problems, cursor.row))
        own_events, generation = row_of(events, cursor.row), cursor.row + 1
        if cursor.sid == 0:
            replay_events(rules, world, start, own_events, states)
            set_slot(table, find_slot(table, generation, hash_of(start)), generation, hash_of(start), 0)
        state, child = nth_state(states, len(start), cursor.sid), nth_state(states, len(start), len(own_events) + 1)
        for action in actions[: rule.actions(rules, world, state, actions)]:
            apply(rules, world, state, action, child)
            key = hash_of(child)
            slot = find_slot(table, generation, key)
            if table[slot].generation != generation:
                set_slot(table, slot, generation, key, 0)
                state_at, action_at = out.states.offsets[count], int64(out.actions.offsets[count])
                out.rows[count], out.heuristics[count] = cursor.row, whole_estimate(heuristic_of(rules, world, child))
                count, cursor.seen = count + 1, cursor.seen + 1
                out.states.offsets[count] = rule.show_state(rules, world, state, out.states.data, state_at)
                out.actions.offsets[count] = put_action(out.actions.data, action_at, rules, world, state, int64(action))
        cursor.sid += 1
        if cursor.sid >= len(own_events):
            cursor.row, cursor.sid, cursor.seen = cursor.row + 1, 0, 0
    return count
