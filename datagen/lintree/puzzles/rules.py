"""Lets kernels call a puzzle's functions through pointers, so that each kernel is compiled once for all puzzles.

A kernel gets a `RULES` record with the addresses, and calls, for example, `rule.heuristic(rules, world, state)`.

A `state` is what actions change, and a `world` is the rest of the problem. Equal states must have equal bytes. A packed
`problem` holds both in one array: the length of a state, then the start state, then the world.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted

from datagen_formats.kernel import BYTES, INTS, Bytes, view

# The limits on what a rule may write. They follow from a byte holding a coordinate, a block or a state's length.
MAX_SIDE = 127
STATE_BYTES = 127
WORLD_BYTES = 524_288
PROBLEM_BYTES = 1 + STATE_BYTES + WORLD_BYTES
MAX_ACTIONS = 10_000
TEXT_BYTES = 32_768
"""The longest text of one state, action or blocked move."""
PROMPT_BYTES = 200_000

_INT, _SIZES = types.int64, types.UniTuple(types.int64, 2)

SIGNATURES = {
    "sample": _SIZES(types.uint64[::1], INTS, BYTES, BYTES),
    "read_prompt": _SIZES(BYTES, _INT, BYTES, BYTES),
    "show_prompt": _INT(BYTES, BYTES, BYTES, _INT),
    "actions": _INT(BYTES, BYTES, INTS),
    "step": types.none(BYTES, BYTES, _INT, BYTES),
    "heuristic": _INT(BYTES, BYTES),
    "is_goal": types.boolean(BYTES, BYTES),
    "show_state": _INT(BYTES, BYTES, BYTES, _INT),
    "show_action": _INT(BYTES, _INT, BYTES, _INT),
    "show_step": _INT(BYTES, BYTES, _INT, BYTES, _INT),
    "accepted_actions": _INT(BYTES, BYTES, INTS),
    "read_action": _INT(BYTES, BYTES),
    "show_blocked": _INT(BYTES, BYTES, _INT, BYTES, _INT),
    "heuristics_after": types.none(BYTES, BYTES, _INT, INTS, INTS),
    "bound": _INT(BYTES, BYTES),
    "bounds_after": types.none(BYTES, BYTES, _INT, INTS, INTS),
    "is_dead_end": types.boolean(BYTES, BYTES),
    "family": types.uint64(BYTES, BYTES),
    "real_heuristic": types.float64(BYTES, BYTES),
    "numbered_moves": _INT(BYTES, BYTES, types.boolean, BYTES),
}

NUMBERED_MOVE = np.dtype([("action", np.int32), ("state", np.int32), ("estimate", np.float64)])
"""What the rule `numbered_moves` writes for each legal action."""

RULES = np.dtype([(name, np.uintp) for name in SIGNATURES])


def compile_rule(name: str, function: Any) -> Any:
    """Compile one of a puzzle's functions, or load it from the cache, and return numba's compile result."""
    signature = SIGNATURES[name]
    if is_jitted(function):
        # By its arguments alone, which is how it is cached when another rule calls it.
        function.compile(signature.args)
        if (compiled := function.overloads[signature.args]).signature == signature:
            return compiled
    return njit(signature, boundscheck=True)(getattr(function, "py_func", function)).overloads[signature.args]


def address_of(compiled: Any) -> int:
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def _caller(name: str) -> Any:
    """Make the function that a kernel uses to call the rule of this name, given a `RULES` record and the arguments.

    numba's own `FunctionType` can do the same, but it looks each address up again on every call from Python.
    """
    signature = SIGNATURES[name]

    def typed(_: Any, rules: Any, *given: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            pointer = context.call_conv.get_function_type(signature.return_type, signature.args).as_pointer()
            function = builder.load(cgutils.get_record_member(builder, arguments[0], rules.offset(name), pointer))
            values = cgutils.unpack_tuple(builder, arguments[1])
            status, result = context.call_conv.call_function(
                builder, function, signature.return_type, signature.args, values
            )
            with cgutils.if_unlikely(builder, status.is_error):
                context.call_conv.return_status_propagate(builder, status)
            return result

        return signature.return_type(rules, types.StarArgTuple.from_types(signature.args)), build

    return intrinsic(typed)


sample: Callable[..., tuple[int, int]] = _caller("sample")
read_prompt: Callable[..., tuple[int, int]] = _caller("read_prompt")
show_prompt: Callable[..., int] = _caller("show_prompt")
actions: Callable[..., int] = _caller("actions")
step: Callable[..., None] = _caller("step")
heuristic: Callable[..., int] = _caller("heuristic")
is_goal: Callable[..., bool] = _caller("is_goal")
show_state: Callable[..., int] = _caller("show_state")
show_action: Callable[..., int] = _caller("show_action")
show_step: Callable[..., int] = _caller("show_step")
accepted_actions: Callable[..., int] = _caller("accepted_actions")
read_action: Callable[..., int] = _caller("read_action")
show_blocked: Callable[..., int] = _caller("show_blocked")
heuristics_after: Callable[..., None] = _caller("heuristics_after")
bound: Callable[..., int] = _caller("bound")
bounds_after: Callable[..., None] = _caller("bounds_after")
is_dead_end: Callable[..., bool] = _caller("is_dead_end")
family: Callable[..., np.uint64] = _caller("family")
real_heuristic: Callable[..., float] = _caller("real_heuristic")
numbered_moves: Callable[..., int] = _caller("numbered_moves")


@view
def unpack(problem: Bytes) -> tuple[Bytes, Bytes]:
    """Split a packed problem into its world and its start state."""
    return problem[1 + problem[0] :], problem[1 : 1 + problem[0]]
