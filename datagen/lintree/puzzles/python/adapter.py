"""Turns a user's `PythonPuzzle` into a `Puzzle`, so that the one search loop, renderer and replay serve it."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import numpy as np

from datagen.lintree.puzzles.puzzle import Puzzle, Shape
from datagen.lintree.puzzles.python import kernels
from datagen.lintree.puzzles.python.puzzle import PythonPuzzle
from datagen.lintree.puzzles.python.states import set_rules, table_of
from datagen.runtime.plugins import Plugin
from datagen_formats.kernel import Bytes

_PROBLEMS_COMPARED, _STEPS_COMPARED = 10, 10


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberedPuzzle(Puzzle):
    """A puzzle whose states are numbers that stand for Python values."""

    real_heuristic: Callable[[Bytes, Bytes], float]
    """`(world, state)`: used in place of `heuristic`, since it need not be a whole number."""
    numbered_moves: Callable[[Bytes, Bytes, bool, Bytes], int]
    """`(world, state, with_estimates, out)`: write a `NUMBERED_MOVE` for each action, and return how many there are."""

    def hold_states(self, packed: bytes) -> object:
        return table_of(packed[1 + packed[0] :])


def numbered_puzzle(plugin: Plugin) -> NumberedPuzzle:
    """Adapt a subclass of `PythonPuzzle`, or an object of one, whose options then become the defaults."""
    is_class = inspect.isclass(plugin.value)
    kind: type[PythonPuzzle] = plugin.value if is_class else type(plugin.value)
    if missing := sorted(kind.__abstractmethods__):
        raise plugin.error(f"lacks {', '.join(missing)}; define every method that docs/new-puzzle.md lists")
    signature = _options_of(kind)
    if required := [name for name, option in signature.parameters.items() if option.default is option.empty]:
        raise plugin.error(
            f"has no default for its option {required[0]}; give it one, so that any trace can be checked"
        )
    with plugin.reporting_errors():
        rules = replace(plugin, value=kind())
    set_rules(rules)
    kernels.sampler_for.cache_clear()
    defaults = {name: option.default for name, option in signature.parameters.items()}
    defaults |= {} if is_class else plugin.value._given_options

    def shape(**options: Any) -> Shape:
        return _shape(rules, defaults | options, signature)

    shape.__signature__ = signature  # type: ignore[attr-defined]
    return NumberedPuzzle(
        name=kind.name,
        sample=kernels.sample,
        read_prompt=kernels.read_prompt,
        show_prompt=kernels.show_prompt,
        actions=kernels.actions,
        step=kernels.step,
        numbered_moves=kernels.numbered_moves,
        heuristic=kernels.no_heuristic,
        real_heuristic=kernels.real_heuristic,
        is_goal=kernels.is_goal,
        show_state=kernels.show_state,
        show_step=kernels.show_step,
        shape=shape,
        enumerable=False,
        about=kind.about or " ".join((kind.__doc__ or "").split()),
    )


def _options_of(kind: type[PythonPuzzle]) -> inspect.Signature:
    """Return the named parameters of the class's `__init__`."""
    parameters = [*inspect.signature(kind.__init__, eval_str=True).parameters.values()][1:]
    return inspect.Signature([each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)])


def _shape(rules: Plugin, options: dict[str, Any], signature: inspect.Signature) -> Shape:
    """Pack the puzzle's name and options as JSON into the numbers that the `sample` kernel gets."""
    changed = {name: value for name, value in options.items() if value != signature.parameters[name].default}
    try:
        request = json.dumps([rules.value.name, changed]).encode()
    except TypeError as error:
        raise rules.error(f"has an option that a card cannot state ({error}); use numbers, text or lists") from None
    request += b" " * (-len(request) % 4)
    _check_sampler(rules, kernels.sampler_for(request)[1])
    stated = {name: value for name, value in options.items() if name in changed or isinstance(value, int | float | str)}
    return Shape(np.frombuffer(bytearray(request), np.int32), stated)


def _check_sampler(rules: Plugin, sampler: PythonPuzzle) -> None:
    """Catch two mistakes that would otherwise go unseen: chance from elsewhere, and rules that read an option."""
    for seed in range(_PROBLEMS_COMPARED):
        with rules.reporting_errors():
            problems = [sampler.sample(Random(seed)) for _ in range(2)]
            shown = [problem is None or sampler.show_problem(problem) for problem in problems]
            walks = [problems[0] is None or _walk(puzzle, problems[0], seed) for puzzle in (sampler, rules.value)]
        if shown[0] != shown[1]:
            raise rules.error(
                "gives two problems for one seed; let sample draw only from the `random` that it is given"
            )
        if walks[0] != walks[1]:
            raise rules.error(
                "has rules that depend on an option, so a prompt alone could not be checked; "
                "read options only in sample, and put what the rules need into the problem"
            )


def _walk(puzzle: PythonPuzzle, problem: Any, seed: int) -> list[Any]:
    """Take a few random steps, and return all that the rules said on the way."""
    said: list[Any] = [puzzle.show_problem(problem)]
    state, random = puzzle.start(problem), Random(seed)
    for _ in range(_STEPS_COMPARED):
        moves = dict(puzzle.moves(problem, state))
        said += [sorted(moves), puzzle.show_state(problem, state).partition(" at 0x")[0]]
        said += [puzzle.is_goal(problem, state), repr(puzzle.heuristic(problem, state))]
        state = moves[random.choice(sorted(moves))] if moves else state
    return said
