"""Finds exact distances to the goal, for step labels and for the oracle scorer.

If all of a problem's states fit in memory, the solver builds their graph, and one breadth-first sweep back from the
goals gives every distance. Otherwise it runs a search from each state that it is asked about. A distance that neither
method finds within the budget is `UNKNOWN`, never a guess.

That search is A* only for the built-in puzzles, whose heuristics are known never to overestimate. A user's heuristic
cannot be checked for that, so a user's puzzle is searched breadth-first.
"""

from typing import NamedTuple

import numpy as np

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.problem import Problem, State, apply, as_array, hash_of
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.registry import BUILT_IN
from datagen.lintree.puzzles.rules import MAX_ACTIONS, STATE_BYTES, unpack
from datagen.lintree.search.hash_table import find_slot, new_table, set_slot
from datagen.lintree.search.loop import EXHAUSTED, SOLVED, is_dead_end, run_search
from datagen.lintree.search.settings import MAX_EXPANSIONS, MAX_SOLVER_STATES, SOLVER_STATES, SearchSettings
from datagen.lintree.search.tree import ASTAR, SearchTree, new_tree, nth_state, replay_events
from datagen.runtime.workers import stop_if_unwanted
from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, int64, kernel, stack_array
from datagen_formats.ragged import Ragged, offsets_of, row_of
from datagen_formats.text import put

UNREACHABLE, UNKNOWN = -1, -2
# The graph is built once for each problem, while a search runs for each node, so the graph may be this much larger.
_LISTED_PER_SEARCHED = 16
_EDGES_PER_STATE = 4
_FIRST_SLOTS = 1 << 14
_NO_EDGE = -1
_ROWS_PER_CALL = 4

_VERTEX = np.dtype([("distance", np.int32), ("last_edge_in", np.int32), ("heuristic", np.int32)])
_EDGE = np.dtype([("source", np.int32), ("previous", np.int32)])
_STATUS = np.dtype([(name, np.int32) for name in ("generation", "slots", "listed", "is_complete")])


class _StateGraph(NamedTuple):
    """Every state that can be reached from a problem's start, with a linked list of the edges that lead into each."""

    states: Bytes
    vertices: Records
    edges: Records
    queue: Ints
    table: Records
    """Only the first `status.slots` are in use, so that a small problem stays in the processor's cache."""
    status: Record


class ExactSolver:
    """Gives the distance from a state to the nearest goal, or else `UNREACHABLE` or `UNKNOWN`.

    No search holds more than `states` states. A solver must not be shared between threads.
    """

    def __init__(self, states: int = SOLVER_STATES) -> None:
        self._states, self._trees = states, dict[bool, SearchTree]()
        listed = min(states * _LISTED_PER_SEARCHED, MAX_SOLVER_STATES)
        self._graph = _StateGraph(
            np.empty(listed * STATE_BYTES, np.int8),
            np.empty(listed, _VERTEX),
            np.empty(listed * _EDGES_PER_STATE, _EDGE),
            np.empty(listed, np.int32),
            new_table(listed),
            np.zeros(1, _STATUS)[0],
        )
        self._graph_problem: Problem | None = None

    def distance(self, problem: Problem, state: State) -> int:
        """Return the distance of one state, which must be reachable from the problem's start."""
        tree, rules = self._search_for(problem.puzzle)
        if problem != self._graph_problem:
            _prepare(self._graph, tree, rules, problem.world, as_array(problem.start), problem.puzzle.enumerable)
            self._graph_problem = problem
        return _distance(self._graph, tree, rules, problem.world, as_array(state))

    def distances(self, puzzle: Puzzle, problems: Ragged, events: Ragged) -> Ragged:
        """Return one row for each search, with the distance of each of its nodes, the root first."""
        self._graph_problem = None
        tree, rules = self._search_for(puzzle)
        offsets = offsets_of(events.lengths + 1)
        out = Ragged(np.empty(offsets[-1], np.int32), offsets)
        states = np.empty(out.lengths.max(initial=0) * STATE_BYTES, np.int8)
        for first in range(0, out.rows, _ROWS_PER_CALL):
            stop_if_unwanted()
            given, searched, labels = (rows.between(first, first + _ROWS_PER_CALL) for rows in (problems, events, out))
            _label_all(self._graph, tree, rules, puzzle.enumerable, given, searched, states, labels)
        return out

    def _search_for(self, puzzle: Puzzle) -> tuple[SearchTree, Record]:
        """Return the tree to search in, and those of the puzzle's rules that an exact answer may rely on."""
        is_admissible = puzzle in BUILT_IN.values()
        if is_admissible not in self._trees:
            settings = SearchSettings(
                strategy="astar" if is_admissible else "breadth-first", max_expansions=MAX_EXPANSIONS
            )
            self._trees[is_admissible] = new_tree(settings, rule_scores=True, capacity=self._states)
            self._trees[is_admissible].settings["skips_dead_ends"] = True
        return self._trees[is_admissible], puzzle.rules if is_admissible else puzzle.plain_rules


@kernel
def _label_all(
    graph: _StateGraph,
    tree: SearchTree,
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
        _prepare(graph, tree, rules, world, start, enumerable)
        replay_events(rules, world, start, own_events, states)
        for sid in range(len(distances)):
            if sid and distances[own_events[sid - 1].parent] == UNREACHABLE:
                distances[sid] = UNREACHABLE
            else:
                distances[sid] = _distance(graph, tree, rules, world, nth_state(states, len(start), sid))


@kernel
def _distance(graph: _StateGraph, tree: SearchTree, rules: Record, world: Bytes, state: Bytes) -> int:
    slot = graph.table[find_slot(graph.table[: graph.status.slots], graph.status.generation, hash_of(state))]
    if graph.status.is_complete and slot.generation == graph.status.generation:
        return int(graph.vertices[slot.value].distance)
    if is_dead_end(rules, world, state):
        return UNREACHABLE
    ending = run_search(tree, rules, world, state)
    if ending == SOLVED:
        return int(tree.nodes[tree.expanded[tree.counters.expanded - 1]].depth)
    return UNREACHABLE if ending == EXHAUSTED else UNKNOWN


@kernel
def _prepare(graph: _StateGraph, tree: SearchTree, rules: Record, world: Bytes, start: Bytes, enumerable: bool) -> None:
    """Build the problem's graph if the puzzle asks for that, or if a blind search from each node would cost more."""
    if not enumerable and tree.settings.strategy != ASTAR:
        enumerable = run_search(tree, rules, world, start) != SOLVED
        enumerable |= tree.counters.nodes * _LISTED_PER_SEARCHED > len(tree.nodes)
    _build_graph(graph, rules, world, start, enumerable)


@kernel
def _build_graph(graph: _StateGraph, rules: Record, world: Bytes, start: Bytes, enumerable: bool) -> None:
    """List the states, and sweep back from the goals to set their distances. Without `enumerable`, empty the graph."""
    graph.status.listed = 0
    _index_states(graph, len(start), min(_FIRST_SLOTS, len(graph.table)))
    goals = _list_states(graph, rules, world, start) if enumerable else -1
    graph.status.is_complete = goals >= 0
    done, queued = 0, goals
    while done < queued:
        vertex = graph.vertices[graph.queue[done]]
        edge = vertex.last_edge_in
        while edge != _NO_EDGE:
            source = graph.edges[edge].source
            if graph.vertices[source].distance == UNREACHABLE:
                graph.vertices[source].distance, graph.queue[queued] = vertex.distance + 1, source
                queued += 1
            edge = graph.edges[edge].previous
        done += 1


@helper
def _list_states(graph: _StateGraph, rules: Record, world: Bytes, start: Bytes) -> int:
    """List the states and queue the goals among them. Return the number of goals, or -1 if the graph is too small."""
    status, width = graph.status, put(graph.states, 0, start)
    actions, estimates = stack_array(MAX_ACTIONS, np.int32), stack_array(MAX_ACTIONS, np.int32)
    _vertex_of_new_state(graph, width).heuristic = _estimate_left(rules, world, start)
    done, edges, goals, has_shortcut = 0, 0, 0, rules.heuristics_after != 0 and not rules.is_goal
    while done < status.listed:
        state, estimate = nth_state(graph.states, width, done), int64(graph.vertices[done].heuristic)
        graph.vertices[done].distance, graph.queue[goals] = UNREACHABLE if estimate else 0, done
        goals += estimate == 0
        count = rule.actions(rules, world, state, actions) if estimate > 0 else 0
        if status.listed + count > len(graph.vertices) or edges + count > len(graph.edges):
            return -1
        if 2 * (status.listed + count) > status.slots and status.slots < len(graph.table):
            _index_states(graph, width, min(4 * status.slots, len(graph.table)))
        if has_shortcut:
            rule.heuristics_after(rules, world, state, estimate, actions[:count], estimates)
        for nth in range(count):
            child, listed = nth_state(graph.states, width, status.listed), status.listed
            apply(rules, world, state, actions[nth], child)
            vertex = _vertex_of_new_state(graph, width)
            if status.listed > listed:
                vertex.heuristic = abs(estimates[nth]) if has_shortcut else _estimate_left(rules, world, child)
                # Missing a dead end only costs time, so the test is skipped after a step that left the heuristic
                # unchanged, which seldom leads into one.
                if vertex.heuristic != estimate and is_dead_end(rules, world, child):
                    vertex.heuristic = UNREACHABLE
            graph.edges[edges].source, graph.edges[edges].previous = done, vertex.last_edge_in
            vertex.last_edge_in = edges
            edges += 1
        done += 1
    return goals


@helper
def _estimate_left(rules: Record, world: Bytes, state: Bytes) -> int:
    """Return 0 for a goal, and a number above 0 for any other state."""
    return int64(not rule.is_goal(rules, world, state)) if rules.is_goal else abs(rule.heuristic(rules, world, state))


@helper
def _vertex_of_new_state(graph: _StateGraph, width: int) -> Record:
    """Return the vertex of the state that was just written past the end of the list. Add it if the state is new."""
    status, key = graph.status, hash_of(nth_state(graph.states, width, graph.status.listed))
    slot = find_slot(graph.table[: status.slots], status.generation, key)
    if graph.table[slot].generation != status.generation:
        set_slot(graph.table, slot, status.generation, key, status.listed)
        graph.vertices[status.listed].last_edge_in = _NO_EDGE
        status.listed += 1
    return graph.vertices[graph.table[slot].value]


@helper
def _index_states(graph: _StateGraph, width: int, slots: int) -> None:
    """Start a hash table of this many slots, and enter the states that are listed so far."""
    status = graph.status
    status.generation, status.slots = status.generation + 1, slots
    for index in range(status.listed):
        key = hash_of(nth_state(graph.states, width, index))
        set_slot(graph.table, find_slot(graph.table[:slots], status.generation, key), status.generation, key, index)
