"""The compiled rules that all puzzles in plain Python share. Each kernel hands its work to the callback before it.

states.py says what a world, a state and an action are here. The class `Puzzle` says what each kernel must do.
"""

import json
import threading
from bisect import bisect_left
from functools import lru_cache
from random import Random as PythonRandom
from struct import Struct

import numpy as np

from datagen.lintree.puzzles.callbacks import callback
from datagen.lintree.puzzles.python.puzzle import PythonPuzzle
from datagen.lintree.puzzles.python.states import RULE_SETS, table_of, world_of
from datagen.lintree.puzzles.rng import Random
from datagen.lintree.puzzles.rules import NUMBERED_MOVE, TEXT_BYTES
from datagen.runtime.plugins import Plugin, PluginError
from datagen_formats.kernel import Bytes, Ints, helper, int64, kernel, reinterpret
from datagen_formats.lintree.faults import quoted
from datagen_formats.text import put, skip_past

_STATE_BYTES, _MOVE_BYTES = 4, NUMBERED_MOVE.itemsize
_pack_state, _pack_number = Struct("=id").pack, Struct("i").pack
# A state's text must not look like the part of a line that comes before it.
_RESERVED_STARTS = ("ACT ", "sid=")


@helper
def _number(state: Bytes) -> int:
    return int64(reinterpret(state, np.int32)[0])


@helper
def _at_start(world_bytes: int, state: Bytes) -> tuple[int, int]:
    state[:_STATE_BYTES] = 0
    return world_bytes, _STATE_BYTES if world_bytes else 0


class _Generators(threading.local):
    def __init__(self) -> None:
        self.random = PythonRandom()


_generators = _Generators()


@lru_cache(16)
def sampler_for(request: bytes) -> tuple[Plugin, PythonPuzzle]:
    """Build the object that samples problems. `request` is the JSON of a puzzle's name and its options."""
    name, options = json.loads(request)
    with RULE_SETS[name].reporting_errors():
        return RULE_SETS[name], type(RULE_SETS[name].value)(**options)


@callback
def _sample(request: bytes, seed: int) -> bytes:
    (plugin, sampler), random = sampler_for(request), _generators.random
    if seed:
        random.seed(seed)
    try:
        problem = sampler.sample(random)
    except Exception as error:
        raise plugin.failure(error) from error
    return b"" if problem is None else world_of(plugin, problem)


@kernel
def sample(random: Random, numbers: Ints, world: Bytes, state: Bytes) -> tuple[int, int]:
    # Seeding Python's generator is slow, so it is done once for each candidate, and further tries draw on from there.
    seed, random[0] = random[0], 0
    return _at_start(_sample(world, reinterpret(numbers, np.int8), seed), state)


@callback
def _read_prompt(prompt: bytes, at: int) -> bytes:
    plugin = RULE_SETS[prompt[:at].rpartition(b"Domain: ")[2].decode()]
    try:
        world = world_of(plugin, plugin.value.read_problem(prompt[at:].decode().replace("\r\n", "\n").strip()))
        table_of(world)
    except Exception:  # noqa: BLE001
        # The text may be anything, and a puzzle is free to refuse it with any exception.
        return b""
    return world


@kernel
def read_prompt(text: Bytes, at: int, world: Bytes, state: Bytes) -> tuple[int, int]:
    return _at_start(_read_prompt(world, text, at), state)


@kernel
def show_prompt(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    return put(out, put(out, at, world[skip_past(world, 1, "\n") :]), "\n")


@callback
def _actions(world: bytes, number: int) -> bytes:
    children, actions = table_of(world).moves_from(number)
    return b"".join([_pack_number(bisect_left(actions, action)) for action in children])


@kernel
def actions(world: Bytes, state: Bytes, out: Ints) -> int:
    return int64(_actions(reinterpret(out, np.int8), world, _number(state)) // out.itemsize)


@callback
def _step(world: bytes, number: int, action: int) -> int:
    table = table_of(world)
    children, actions = table.moves_from(number)
    try:
        return table.number_of(children[actions[action]])
    except Exception as error:
        raise table.plugin.failure(error) from error


@kernel
def step(world: Bytes, state: Bytes, action: int, child: Bytes) -> None:
    reinterpret(child, np.int32)[0] = _step(world, _number(state), action)


@callback
def _numbered_moves(world: bytes, number: int, with_estimates: bool) -> bytes:
    table, moves = table_of(world), b""
    children, actions = table.moves_from(number)
    known = table.estimated if with_estimates else {}
    try:
        for action, child in children.items():
            if (packed := known.get(child)) is None:
                estimate = table.rules.heuristic(table.problem, child) if with_estimates else 0
                packed = known[child] = _pack_state(table.number_of(child), estimate)
            moves += _pack_number(bisect_left(actions, action)) + packed
    except Exception as error:
        raise table.plugin.failure(error) from error
    return moves


@kernel
def numbered_moves(world: Bytes, state: Bytes, with_estimates: bool, out: Bytes) -> int:
    return int64(_numbered_moves(out, world, _number(state), with_estimates) // _MOVE_BYTES)


@callback
def _is_goal(world: bytes, number: int) -> bool:
    table = table_of(world)
    try:
        return bool(table.rules.is_goal(table.problem, table.states[number]))
    except Exception as error:
        raise table.plugin.failure(error) from error


@kernel
def is_goal(world: Bytes, state: Bytes) -> bool:
    return bool(_is_goal(world, _number(state)))


@kernel
def no_heuristic(world: Bytes, state: Bytes) -> int:
    return 0


@callback
def _heuristic(world: bytes, number: int) -> float:
    table = table_of(world)
    try:
        return float(table.rules.heuristic(table.problem, table.states[number]))
    except Exception as error:
        raise table.plugin.failure(error) from error


@kernel
def real_heuristic(world: Bytes, state: Bytes) -> float:
    return float(_heuristic(world, _number(state)))


@callback
def _show_state(world: bytes, number: int) -> bytes:
    table = table_of(world)
    try:
        text = table.rules.show_state(table.problem, table.states[number]).strip()
    except Exception as error:
        raise table.plugin.failure(error) from error
    if not (text and text.isprintable()) or text.startswith(_RESERVED_STARTS) or " at 0x" in text:
        raise table.plugin.error(f"shows a state as {quoted(text)}; let show_state give one line that describes it")
    data = text.encode()
    if len(data) > TEXT_BYTES:
        raise _too_long(table.plugin, text)
    return data


@kernel
def show_state(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    return at + int64(_show_state(out[at:], world, _number(state)))


@callback
def _show_step(world: bytes, number: int, action: int) -> bytes:
    table = table_of(world)
    text = str(table.moves_from(number)[1][action])
    if not (text and text.isprintable()) or " " in text:
        raise table.plugin.error(f"calls an action {quoted(text)}; write it as one word, such as pour(a,b)")
    data = text.encode()
    if len(data) > TEXT_BYTES:
        raise _too_long(table.plugin, text)
    return data


@kernel
def show_step(world: Bytes, state: Bytes, action: int, out: Bytes, at: int) -> int:
    return at + int64(_show_step(out[at:], world, _number(state), action))


def _too_long(plugin: Plugin, text: str) -> PluginError:
    return plugin.error(f"writes {quoted(text)}, which is too long; the limit is {TEXT_BYTES:,} bytes")
