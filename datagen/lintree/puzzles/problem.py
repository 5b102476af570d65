"""Problems: the `Problem` class for Python code, and the conversion between prompts and packed problems.

`Problem` looks at one state at a time, and calls the same compiled rules that the kernels use for bulk work. The
`Domain:` line of a prompt is read and written here, and the other lines by the puzzle that it names.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.registry import BUILT_IN, PUZZLES
from datagen.lintree.puzzles.rng import hash_bytes
from datagen.lintree.puzzles.rules import (
    MAX_ACTIONS,
    PROBLEM_BYTES,
    PROMPT_BYTES,
    RULES,
    STATE_BYTES,
    TEXT_BYTES,
    WORLD_BYTES,
    unpack,
)
from datagen_formats.errors import DatagenError
from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, int64, kernel, stack_array
from datagen_formats.lintree.faults import quoted
from datagen_formats.ragged import Ragged, row_of, text_of
from datagen_formats.text import FAILED, is_blank, put, skip, skip_past

State = bytes
"""A state of a puzzle. Equal states have equal bytes."""

_LARGEST_ESTIMATE = 2**31 - 1


@dataclass(frozen=True)
class Problem:
    """One problem of a puzzle, whose states can be explored from Python.

    Example:
        problem = datagen.Problem.parse(row["prompt"])
        for action, state in problem.moves(problem.start).items():
            print(action, problem.show(state), problem.heuristic(state))
    """

    puzzle: Puzzle = field(repr=False)
    packed: bytes
    """The length of a state, then the start state, then the world."""

    def __post_init__(self) -> None:
        vars(self)["_held_states"] = self.puzzle.hold_states(self.packed)

    @staticmethod
    def of(puzzle: Puzzle, world: bytes, start: State) -> "Problem":
        return Problem(puzzle, bytes([len(start)]) + start + world)

    @staticmethod
    def parse(prompt: str) -> "Problem":
        """Read the last problem in the prompt. Raise `DatagenError` if there is none."""
        puzzles, problems = read_problems(Ragged.of_texts([prompt]))
        if puzzles[0] is None or not problems.lengths[0]:
            fix = "give a prompt as `datagen traces` writes it" + ", and its puzzle as --plugin" * (puzzles[0] is None)
            raise DatagenError(f"{quoted(prompt)} is no problem; {fix}")
        return Problem(puzzles[0], problems.row(0).tobytes())

    @cached_property
    def id(self) -> str:
        return f"{self.puzzle.name}-{_key(as_array(self.packed)):016x}"

    @cached_property
    def prompt(self) -> str:
        out = np.empty(PROMPT_BYTES, np.int8)
        name = as_array(self.puzzle.name.encode())
        return text_of(out[: _show_prompt(self.puzzle.rules, name, as_array(self.packed), out)])

    @property
    def start(self) -> State:
        return self.packed[1 : 1 + self.packed[0]]

    @cached_property
    def world(self) -> Bytes:
        return as_array(self.packed[1 + self.packed[0] :])

    def show(self, state: State) -> str:
        out = np.empty(TEXT_BYTES, np.int8)
        return text_of(out[: _show_state(self.puzzle.rules, self.world, as_array(state), out)])

    def show_action(self, state: State, action: int) -> str:
        out = np.empty(TEXT_BYTES, np.int8)
        return text_of(out[: _show_action(self.puzzle.rules, self.world, as_array(state), action, out)])

    def heuristic(self, state: State) -> float:
        """Return the puzzle's estimate of the distance to the goal. A whole number is returned as an `int`."""
        estimate = _heuristic(self.puzzle.rules, self.world, as_array(state))
        return int(estimate) if estimate.is_integer() else estimate

    def is_goal(self, state: State) -> bool:
        return _is_goal(self.puzzle.rules, self.world, as_array(state))

    def moves(self, state: State) -> dict[str, State]:
        """Map the text of each legal action, in order, to the state that it gives."""
        return {self.show_action(state, action): child for action, child in self.successors(state, every_spelling=True)}

    def successors(self, state: State, every_spelling: bool = False) -> list[tuple[int, State]]:
        """List the number of each action that a search tries, in order, with the state that it gives."""
        actions, children = np.empty(MAX_ACTIONS, np.int32), np.empty((MAX_ACTIONS, len(state)), np.int8)
        count = _moves(self.puzzle.rules, self.world, as_array(state), every_spelling, actions, children)
        return list(zip(actions[:count].tolist(), map(bytes, children[:count]), strict=True))

    def blocked(self, state: State) -> list[str]:
        """List the moves that get a `BLOCKED` line after this state, each as `ACTION -> OBSTACLE`."""
        moves: list[str] = []
        out = np.empty(TEXT_BYTES, np.int8)
        while end := _show_blocked(self.puzzle.rules, self.world, as_array(state), len(moves), out):
            moves.append(text_of(out[:end]))
        return moves


def as_array(data: bytes) -> Bytes:
    """Copy bytes into the writable array of signed bytes that kernels take."""
    return np.frombuffer(bytearray(data), np.int8)


@helper
def hash_of(data: Bytes) -> np.uint64:
    """Return the 64-bit hash that identifies a problem or a state."""
    return hash_bytes(np.uint64(0), data)


@helper
def apply(rules: Record, world: Bytes, state: Bytes, action: int, child: Bytes) -> None:
    """Write into `child` the state that a legal action gives from `state`."""
    put(child, 0, state)
    rule.step(rules, world, state, action, child)


@helper
def is_goal(rules: Record, world: Bytes, state: Bytes) -> bool:
    return rule.is_goal(rules, world, state) if rules.is_goal else rule.heuristic(rules, world, state) == 0


@helper
def heuristic_of(rules: Record, world: Bytes, state: Bytes) -> float:
    if rules.real_heuristic:
        return rule.real_heuristic(rules, world, state)
    return float(rule.heuristic(rules, world, state))


@helper
def whole_estimate(estimate: float) -> int:
    """Round a heuristic to the 32-bit integer that nodes and the `frontier` config store."""
    return int64(np.rint(max(estimate, -_LARGEST_ESTIMATE))) if estimate < _LARGEST_ESTIMATE else _LARGEST_ESTIMATE


@helper
def accepted_actions(rules: Record, world: Bytes, state: Bytes, out: Ints) -> int:
    """Write the actions that a trace may take from this state, and return how many there are."""
    if rules.accepted_actions:
        return rule.accepted_actions(rules, world, state, out)
    return rule.actions(rules, world, state, out)


@helper
def put_action(out: Bytes, at: int, rules: Record, world: Bytes, state: Bytes, action: int) -> int:
    """Write the text of an action that is legal in `state`."""
    if rules.show_step:
        return rule.show_step(rules, world, state, action, out, at)
    return rule.show_action(rules, world, action, out, at)


@kernel
def _key(packed: Bytes) -> np.uint64:
    return hash_of(packed)


@kernel
def _show_prompt(rules: Record, name: Bytes, packed: Bytes, out: Bytes) -> int:
    world, start = unpack(packed)
    return put_prompt(out, int64(0), rules, name, world, start)


@kernel
def _show_state(rules: Record, world: Bytes, state: Bytes, out: Bytes) -> int:
    return rule.show_state(rules, world, state, out, 0)


@kernel
def _show_action(rules: Record, world: Bytes, state: Bytes, action: int, out: Bytes) -> int:
    return put_action(out, int64(0), rules, world, state, action)


@kernel
def _show_blocked(rules: Record, world: Bytes, state: Bytes, nth: int, out: Bytes) -> int:
    return rule.show_blocked(rules, world, state, nth, out, 0)


@kernel
def _heuristic(rules: Record, world: Bytes, state: Bytes) -> float:
    return heuristic_of(rules, world, state)


@kernel
def _is_goal(rules: Record, world: Bytes, state: Bytes) -> bool:
    return is_goal(rules, world, state)


@kernel
def _moves(rules: Record, world: Bytes, state: Bytes, every_spelling: bool, actions: Ints, children: Bytes) -> int:
    if every_spelling:
        count = accepted_actions(rules, world, state, actions)
    else:
        count = rule.actions(rules, world, state, actions)
    for nth in range(count):
        apply(rules, world, state, actions[nth], children[nth])
    return count


NO_DOMAIN = -1


def read_problems(prompts: Ragged) -> tuple[list[Puzzle | None], Ragged]:
    """Return each prompt's puzzle and its last problem, packed. The row of an unreadable problem is empty."""
    domains, _, problems = read_prompts(prompts)
    puzzles = [*PUZZLES.values(), None]
    return [puzzles[domain] for domain in domains.tolist()], problems


def read_prompts(prompts: Ragged) -> tuple[Ints, Records, Ragged]:
    """Return each prompt's index in `PUZZLES`, the rules of the puzzles by that index, and the packed problems."""
    domains, starts = np.empty(prompts.rows, np.int32), np.empty(prompts.rows, np.int32)
    _find_domains(prompts, Ragged.of_texts(PUZZLES), domains, starts)
    puzzle_rules = np.zeros(len(PUZZLES), RULES)
    for domain, puzzle in enumerate(PUZZLES.values()):
        if domain in domains:
            puzzle_rules[domain] = puzzle.rules
    pieces: list[Ragged] = []
    done = 0
    while done < prompts.rows or not pieces:
        problems = Ragged.empty(prompts.rows - done, 256 * prompts.rows + 2 * PROBLEM_BYTES)
        count = _read_all(prompts.between(done), puzzle_rules, domains[done:], starts[done:], problems)
        pieces.append(problems.between(0, count))
        done += count
    return domains, puzzle_rules, pieces[0] if len(pieces) == 1 else Ragged.joined(pieces)


def hold_states(domains: Ints, problems: Ragged) -> list[object]:
    """Call `Puzzle.hold_states` for each problem of a user's puzzle among those that `read_prompts` returned."""
    puzzles = [*PUZZLES.values()]
    rows = np.flatnonzero(domains >= len(BUILT_IN)).tolist()
    return [puzzles[domains[row]].hold_states(packed) for row in rows if (packed := problems.row(row).tobytes())]


@helper
def put_prompt(out: Bytes, at: int, rules: Record, name: Bytes, world: Bytes, start: Bytes) -> int:
    at = put(out, put(out, put(out, at, "Domain: "), name), "\n")
    return rule.show_prompt(rules, world, start, out, at)


@helper
def put_problem(out: Bytes, at: int, world: Bytes, start: Bytes) -> int:
    """Write a packed problem, and return the position after it."""
    out[at] = len(start)
    return put(out, put(out, at + 1, start), world)


@kernel
def _find_domains(prompts: Ragged, names: Ragged, domains: Ints, starts: Ints) -> None:
    """For each prompt, write the index of the puzzle that it names, and the position after that name."""
    for row in range(len(domains)):
        text = row_of(prompts, row)
        # The last `Domain:` line counts, since the rules and a worked example may come first.
        name_at, later = FAILED, skip_past(text, 0, "Domain: ")
        while later != FAILED:
            name_at, later = later, skip_past(text, later, "Domain: ")
        domains[row] = NO_DOMAIN
        for domain in range(len(names.offsets) - 1):
            end = skip(text, name_at, row_of(names, domain))
            if 0 <= end < len(text) and is_blank(text[end]):
                domains[row], starts[row] = domain, end


@kernel
def _read_all(prompts: Ragged, puzzle_rules: Records, domains: Ints, starts: Ints, out: Ragged) -> int:
    """Read prompts into packed problems until `out` is full, and return how many were read."""
    world, state = stack_array(WORLD_BYTES, np.int8), stack_array(STATE_BYTES, np.int8)
    at = int64(0)
    for row in range(len(domains)):
        if at + PROBLEM_BYTES > len(out.data):
            return row
        if domains[row] != NO_DOMAIN:
            sizes = rule.read_prompt(puzzle_rules[domains[row]], row_of(prompts, row), starts[row], world, state)
            at = put_problem(out.data, at, world[: sizes[0]], state[: sizes[1]]) if sizes[1] else at
        out.offsets[row + 1] = at
    return len(domains)
