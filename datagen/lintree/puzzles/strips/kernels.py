"""The compiled rules of STRIPS, which read a problem's actions from the tables in its world.

The public functions here are the fields of `STRIPS`. The class `Puzzle` says what each must do.
"""

from typing import NoReturn

from datagen.lintree.puzzles.callbacks import callback
from datagen.lintree.puzzles.files.unusable import Unusable
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.rules import unpack
from datagen.lintree.puzzles.strips.heuristics import landmark_cut, relaxed_plan_length
from datagen.lintree.puzzles.strips.prompt import read_problem
from datagen.lintree.puzzles.strips.tables import (
    ACTION_TEXT,
    HEADER,
    LITERAL_TEXT,
    NEEDS,
    apply_effects,
    are_true,
    count_actions,
    count_atoms,
    goal_of,
    is_true,
    of_action,
    of_literal,
    of_task,
    pack,
    shorts,
)
from datagen.lintree.puzzles.strips.walks import family, sample
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Bytes, Ints, int64, kernel
from datagen_formats.text import put


def shape() -> NoReturn:
    raise UsageError("STRIPS problems grow from given ones; add --from FOLDER, with a PDDL domain and its problems")


@kernel
def actions(world: Bytes, state: Bytes, out: Ints) -> int:
    count = 0
    for action in range(count_actions(world)):
        out[count] = action
        count += are_true(state, shorts(of_action(world, action, NEEDS)))
    return count


@kernel
def step(world: Bytes, state: Bytes, action: int, child: Bytes) -> None:
    apply_effects(world, action, child)


@kernel
def is_goal(world: Bytes, state: Bytes) -> bool:
    return are_true(state, goal_of(world))


@kernel
def show_state(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    first = at = put(out, at, "{")
    for literal in range(0, 2 * count_atoms(world), 2):
        if is_true(state, literal):
            at = put(out, put(out, at, " ") if at > first else at, of_literal(world, literal, LITERAL_TEXT))
    return put(out, at, "}")


@kernel
def show_action(world: Bytes, action: int, out: Bytes, at: int) -> int:
    return put(out, at, of_action(world, action, ACTION_TEXT))


@kernel
def show_prompt(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    at = show_state(world, state, out, put(out, put(out, at, of_task(world, HEADER)), "Start: "))
    first = at = put(out, at, "\nGoal: {")
    for literal in goal_of(world):
        at = put(out, put(out, at, " ") if at > first else at, of_literal(world, int64(literal), LITERAL_TEXT))
    return put(out, at, "}\n")


@callback
def _read_prompt(text: bytes) -> bytes:
    """Return the start's length, the start and the world, or nothing if the text is no problem within the limits."""
    try:
        world, start = pack(read_problem(text.decode(errors="replace")))
    except Unusable:
        return b""
    return bytes([len(start)]) + start + world


@kernel
def read_prompt(text: Bytes, at: int, world: Bytes, state: Bytes) -> tuple[int, int]:
    length = _read_prompt(world, text[at:])
    if not length:
        return 0, 0
    own_world, start = unpack(world[:length])
    state_bytes = put(state, 0, start)
    return put(world, 0, own_world), state_bytes


STRIPS = Puzzle(
    name="strips",
    sample=sample,
    read_prompt=read_prompt,
    show_prompt=show_prompt,
    actions=actions,
    step=step,
    heuristic=relaxed_plan_length,
    is_goal=is_goal,
    bound=landmark_cut,
    show_state=show_state,
    show_action=show_action,
    family=family,
    shape=shape,
    about=(
        "This is a planning problem. A state lists, in alphabetical order, the atoms that are true; those under Facts "
        "are always true and are left out, and all others are false. An action is one of the Action lines with an "
        "object of the right type for each ?parameter, written as one word, as in move(a,b). It is legal if all of its "
        "PRE holds, where ! means not and =(x,y) means the same object. It removes its DEL atoms from the state, and "
        "then adds its ADD atoms. Reach a state in which all of the goal holds."
    ),
)
