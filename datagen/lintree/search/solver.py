"""Exact distances to the goal, for step labels and the oracle.

Where a problem's states can be listed, one sweep back from its goals settles them all. Elsewhere each state gets
its own search. What neither settles within the budget is `UNKNOWN`, never a guess.

That search is A* only for the built-in puzzles, whose bounds are known never to overestimate. Nothing can check that
of a user's heuristic short of solving without it, so those puzzles are searched breadth-first, by their moves alone.
"""

from typing import NamedTuple

import numpy as np

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.problem import Problem, State, apply, as_array, key_of
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.registry import BUILT_IN
from datagen.lintree.puzzles.rules import MAX_ACTIONS, STATE_BYTES, unpack
from datagen.lintree.search.events import replay_events
from datagen.lintree.search.loop import EXHAUSTED, SOLVED, finish, is_dead_end
from datagen.lintree.search.settings import MOST_EXPANSIONS, MOST_SOLVER_STATES, SOLVER_STATES, SearchSettings
from datagen.lintree.search.table import fill, new_table, slot_of
from datagen.lintree.search.tree import ASTAR, Tree, new_tree, nth_state
from datagen.runtime.workers import stop_if_unwanted
from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, kernel, scratch, whole
from datagen_formats.ragged import Ragged, offsets_of, row_of
from datagen_formats.text import put

UNREACHABLE, UNKNOWN = -1, -2
# States are listed once a problem and searched once a node, so a list may be this much longer than a search.
_LISTED_PER_SEARCHED = 16
_EDGES_PER_STATE = 4
_FIRST_SLOTS = 1 << 14
_NO_EDGE = -1
_ROWS_A_CALL = 4

_PLACE = np.dtype([("distance", np.int32), ("last_edge_in", np.int32), ("heuristic", np.int32)])
_EDGE = np.dtype([("source", np.int32), ("previous", np.int32)])
_STATUS = np.dtype([(name, np.int32) for name in ("era", "slots", "listed", "is_whole")])


class _Map(NamedTuple):
    """Every state that can be reached from a problem's start, and the edges that lead into each."""

    states: Bytes
    places: Records
    edges: Records
    queue: Ints
    table: Records
    """Only the first `status.slots` are in use, so that a small problem stays in the processor's cache."""
    status: Record


class Solver:
    """No search holds more than `states` states. Not for use by two threads."""

    def __init__(self, states: int = SOLVER_STATES) -> None:
        self._states, self._trees = states, dict[bool, Tree]()
        listed = min(states * _LISTED_PER_SEARCHED, MOST_SOLVER_STATES)
        self._map = _Map(
            np.empty(listed * STATE_BYTES, np.int8),
            np.empty(listed, _PLACE),
            np.empty(listed * _EDGES_PER_STATE, _EDGE),
            np.empty(listed, np.int32),
            new_table(listed),
            np.zeros(1, _STATUS)[0],
        )
        self._mapped: Problem | None = None

    def distance(self, problem: Problem, state: State) -> int:
        """For a state that can be reached from the problem's start."""
        tree, rules = self._search_for(problem.puzzle)
        if problem != self._mapped:
            _prepare(self._map, tree, rules, problem.world, as_array(problem.start), problem.puzzle.enumerable)
            self._mapped = problem
        return _distance(self._map, tree, rules, problem.world, as_array(state))

    def distances(self, puzzle: Puzzle, problems: Ragged, events: Ragged) -> Ragged:
        """For each node of each search, the root first."""
        self._mapped = None
        tree, rules = self._search_for(puzzle)
        offsets = offsets_of(events.lengths + 1)
        out = Ragged(np.empty(offsets[-1], np.int32), offsets)
        states = np.empty(out.lengths.max(initial=0) * STATE_BYTES, np.int8)
        for first in range(0, out.rows, _ROWS_A_CALL):
            stop_if_unwanted()
            given, searched, labels = (rows.between(first, first + _ROWS_A_CALL) for rows in (problems, events, out))
            _label_all(self._map, tree, rules, puzzle.enumerable, given, searched, states, labels)
        return out

    def _search_for(self, puzzle: Puzzle) -> tuple[Tree, Record]:
        """The tree to search in, and those of the puzzle's rules that an exact answer may rest on."""
        is_proved = puzzle in BUILT_IN.values()
        if is_proved not in self._trees:
            settings = SearchSettings(
                strategy="astar" if is_proved else "breadth-first", max_expansions=MOST_EXPANSIONS
            )
            self._trees[is_proved] = new_tree(settings, by_rule=True, room=self._states)
            self._trees[is_proved].plan["skips_dead_ends"] = True
        return self._trees[is_proved], puzzle.rules if is_proved else puzzle.plain_rules


@kernel
def _label_all(
    known: _Map,
    tree: Tree,
    rules: Record,
    enumerable: bool,
    problems: Ragged,
    events: Ragged,
    states: Bytes,
    out: Ragged,
) -> None:
    for row in range(len(out.offsets) - 1):
        world, start = unpack(row_of(problems, row))
        own_events, distances = row_of(events, row), row_of(out, row)
        _prepare(known, tree, rules, world, start, enumerable)
        replay_events(rules, world, start, own_events, states)
        for sid in range(len(distances)):
            if sid and distances[own_events[sid - 1].parent] == UNREACHABLE:
                distances[sid] = UNREACHABLE
            else:
                distances[sid] = _distance(known, tree, rules, world, nth_state(states, len(start), sid))


@kernel
def _distance(known: _Map, tree: Tree, rules: Record, world: Bytes, state: Bytes) -> int:
    slot = known.table[slot_of(known.table[: known.status.slots], known.status.era, key_of(state))]
    if known.status.is_whole and slot.era == known.status.era:
        return int(known.places[slot.value].distance)
    if is_dead_end(rules, world, state):
        return UNREACHABLE
    ending = finish(tree, rules, world, state)
    if ending == SOLVED:
        return int(tree.nodes[tree.made[tree.tally.made - 1]].depth)
    return UNREACHABLE if ending == EXHAUSTED else UNKNOWN


@kernel
def _prepare(known: _Map, tree: Tree, rules: Record, world: Bytes, start: Bytes, enumerable: bool) -> None:
    """List the problem's states if the puzzle asks for that, or if a blind search from each node would cost more."""
    if not enumerable and tree.plan.strategy != ASTAR:
        enumerable = finish(tree, rules, world, start) != SOLVED
        enumerable |= tree.tally.nodes * _LISTED_PER_SEARCHED > len(tree.nodes)
    _draw_map(known, rules, world, start, enumerable)


@kernel
def _draw_map(known: _Map, rules: Record, world: Bytes, start: Bytes, enumerable: bool) -> None:
    known.status.listed = 0
    _index_states(known, len(start), min(_FIRST_SLOTS, len(known.table)))
    goals = _list_states(known, rules, world, start) if enumerable else -1
    known.status.is_whole = goals >= 0
    done, queued = 0, goals
    while done < queued:
        place = known.places[known.queue[done]]
        edge = place.last_edge_in
        while edge != _NO_EDGE:
            source = known.edges[edge].source
            if known.places[source].distance == UNREACHABLE:
                known.places[source].distance, known.queue[queued] = place.distance + 1, source
                queued += 1
            edge = known.edges[edge].previous
        done += 1


@helper
def _list_states(known: _Map, rules: Record, world: Bytes, start: Bytes) -> int:
    """List the states and queue the goals among them. Give the number of goals, or -1 if there was no room."""
    status, width = known.status, put(known.states, 0, start)
    actions, estimates = scratch(MAX_ACTIONS, np.int32), scratch(MAX_ACTIONS, np.int32)
    _place_of_next(known, width).heuristic = abs(rule.heuristic(rules, world, start))
    done, edges, goals = 0, 0, 0
    while done < status.listed:
        state, estimate = nth_state(known.states, width, done), whole(known.places[done].heuristic)
        known.places[done].distance, known.queue[goals] = UNREACHABLE if estimate else 0, done
        goals += estimate == 0
        count = rule.actions(rules, world, state, actions) if estimate > 0 else 0
        if status.listed + count > len(known.places) or edges + count > len(known.edges):
            return -1
        if 2 * (status.listed + count) > status.slots and status.slots < len(known.table):
            _index_states(known, width, min(4 * status.slots, len(known.table)))
        if rules.heuristics_after:
            rule.heuristics_after(rules, world, state, estimate, actions[:count], estimates)
        for nth in range(count):
            child, listed = nth_state(known.states, width, status.listed), status.listed
            apply(rules, world, state, actions[nth], child)
            place = _place_of_next(known, width)
            if status.listed > listed:
                place.heuristic = abs(estimates[nth] if rules.heuristics_after else rule.heuristic(rules, world, child))
                # To miss a dead end costs only time, and a step that leaves the heuristic as it was seldom makes one.
                if place.heuristic != estimate and is_dead_end(rules, world, child):
                    place.heuristic = UNREACHABLE
            known.edges[edges].source, known.edges[edges].previous = done, place.last_edge_in
            place.last_edge_in = edges
            edges += 1
        done += 1
    return goals


@helper
def _place_of_next(known: _Map, width: int) -> Record:
    """Look up the state that lies just past the list, and add it if it is new."""
    status, key = known.status, key_of(nth_state(known.states, width, known.status.listed))
    slot = slot_of(known.table[: status.slots], status.era, key)
    if known.table[slot].era != status.era:
        fill(known.table, slot, status.era, key, status.listed)
        known.places[status.listed].last_edge_in = _NO_EDGE
        status.listed += 1
    return known.places[known.table[slot].value]


@helper
def _index_states(known: _Map, width: int, slots: int) -> None:
    """Begin a table of that many slots, with the states that are listed so far."""
    status = known.status
    status.era, status.slots = status.era + 1, slots
    for index in range(status.listed):
        key = key_of(nth_state(known.states, width, index))
        fill(known.table, slot_of(known.table[:slots], status.era, key), status.era, key, index)
