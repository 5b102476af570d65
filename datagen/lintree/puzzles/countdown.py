"""Countdown: combine all the numbers by arithmetic, two at a time, so that only the target is left.

A state is the numbers as 64-bit integers in rising order, followed by `_USED` for each step taken. A world holds the
count of the numbers, and then the target's factors as 32-bit integers in rising order, so the last is the target.

The public functions here are the fields of `COUNTDOWN`. The class `Puzzle` says what each must do.
"""

from math import comb

import numpy as np
from numpy.typing import NDArray

from datagen.lintree.puzzles.options import read_bounds
from datagen.lintree.puzzles.puzzle import Puzzle, Shape
from datagen.lintree.puzzles.rng import Random, below
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Bytes, Ints, helper, int64, kernel, reinterpret, stack_array
from datagen_formats.text import FAILED, is_blank, put, put_number, read_number, skip, skip_blanks

MAX_NUMBERS = 10
MAX_TARGET = 1_000_000
_USED = -1
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE = range(4)
_SIGNS = np.frombuffer(b"+-*/", np.int8)
_BILLION = 10**9
# No step can give more than the product of all the numbers, if each counts as at least 2. This keeps that in 64 bits.
_LARGEST_PRODUCT = 1e18
_DRAWS_PER_COUNT, _SOLVER_STEPS = 200, 10_000
_MOST_STEPS = 4 * comb(MAX_NUMBERS, 2) + 1
_PATH_NUMBERS, _PATH_STEPS = MAX_NUMBERS * MAX_NUMBERS, MAX_NUMBERS * _MOST_STEPS

Numbers = NDArray[np.int64]


def shape(numbers: int | str = 4, largest: int = 100, target: int | str = "10-100") -> Shape:
    fewest, most = read_bounds("numbers", numbers, 2, MAX_NUMBERS)
    lowest, highest = read_bounds("target", target, 1, MAX_TARGET)
    allowed = min(_BILLION - 1, int(_LARGEST_PRODUCT ** (1 / most) + 1e-6))
    if not 1 <= largest <= allowed:
        raise UsageError(f"--option largest={largest} is out of range for {most} numbers; use 1 to {allowed:,}")
    problems = sum(comb(largest + count - 1, count) for count in range(fewest, most + 1)) * (highest - lowest + 1)
    options = {"numbers": str(numbers), "largest": largest, "target": str(target)}
    return Shape((fewest, most, largest, lowest, highest), options, problems)


@kernel
def sample(random: Random, options: Ints, world: Bytes, state: Bytes) -> tuple[int, int]:
    """Draw the numbers and the target until they have a solution, so that all solvable problems are equally likely.

    Combining the numbers at random to get a target would favour those with many solutions, which need no search.
    """
    count = options[0] + below(random, options[1] - options[0] + 1)
    numbers = reinterpret(state, np.int64)[:count]
    # More numbers have a solution more often, so the count is kept. Otherwise they would crowd out the rest.
    for _ in range(_DRAWS_PER_COUNT):
        for place in range(count):
            _insert(numbers, place, 1 + below(random, options[2]))
        target = options[3] + below(random, options[4] - options[3] + 1)
        if _finds_solution(numbers, target):
            return _put_world(world, int64(count), target), numbers.nbytes
    return 0, 0


@helper
def _finds_solution(numbers: Numbers, target: int) -> bool:
    """Search depth-first, and give up after `_SOLVER_STEPS`. With up to five numbers, that is never needed."""
    states, steps = stack_array(_PATH_NUMBERS, np.int64), stack_array(_PATH_STEPS, np.int32)
    untried, count, depth = stack_array(MAX_NUMBERS, np.int32), len(numbers), 0
    if count <= 3:
        return _two_make(numbers[0], numbers[1], target) if count == 2 else _three_make(numbers, target)
    for place in range(count):
        states[place] = numbers[place]
    untried[0] = _list_steps(numbers, steps, False)
    for _ in range(_SOLVER_STEPS):
        while not untried[depth]:
            if not depth:
                return False
            depth -= 1
        untried[depth] -= 1
        state, child = states[depth * count :][: count - depth], states[(depth + 1) * count :][: count - depth]
        _take_step(state, int64(steps[depth * _MOST_STEPS + untried[depth]]), child)
        if count - depth > 4:
            depth += 1
            untried[depth] = _list_steps(child, steps[depth * _MOST_STEPS :], False)
        elif _three_make(child, target):
            return True
    return False


@helper
def _three_make(numbers: Numbers, target: int) -> bool:
    """Tell whether three numbers in rising order give the target. This spares the solver most of its states."""
    found = False
    for high, low, other in ((2, 1, 0), (2, 0, 1), (1, 0, 2)):
        larger, smaller = numbers[high], numbers[low]
        for operation in range(4):
            if operation != _DIVIDE or (smaller != 0 and larger % smaller == 0):
                found |= _two_make(_result(larger, smaller, operation), numbers[other], target)
    return found


@helper
def _two_make(one: int, other: int, target: int) -> bool:
    larger, smaller = max(one, other), min(one, other)
    is_quotient = (smaller > 0) & (larger == smaller * float(target))
    return (larger + smaller == target) | (larger - smaller == target) | (larger * smaller == target) | is_quotient


@helper
def _insert(numbers: Numbers, count: int, number: int) -> None:
    """Add a number to the first `count`, which are in rising order."""
    while count and numbers[count - 1] > number:
        numbers[count] = numbers[count - 1]
        count -= 1
    numbers[count] = number


@helper
def _put_world(world: Bytes, count: int, target: int) -> int:
    factors, small, factor = reinterpret(world[1:], np.int32), 0, 1
    while factor * factor <= target:
        factors[small] = factor
        small, factor = small + (target % factor == 0), factor + 1
    end = small
    for nth in range(small - 1, -1, -1):
        factors[end] = target // factors[nth]
        end += factors[end] != factors[nth]
    world[0] = count
    return int64(1 + factors.itemsize * end)


@helper
def _count(numbers: Numbers) -> int:
    count = 0
    for number in numbers:
        count += number != _USED
    return count


@helper
def _result(left: int, right: int, operation: int) -> int:
    if operation == _ADD:
        return left + right
    if operation == _SUBTRACT:
        return left - right
    return left * right if operation == _MULTIPLY else left // right


@kernel
def actions(world: Bytes, state: Bytes, out: Ints) -> int:
    """List the steps with the larger operand first. An action packs the places of its operands, and its operation."""
    return _list_steps(reinterpret(state, np.int64), out, False)


@kernel
def accepted_actions(world: Bytes, state: Bytes, out: Ints) -> int:
    """List the same steps, and also those with the smaller operand first: a sum, a product, or zero divided."""
    return _list_steps(reinterpret(state, np.int64), out, True)


@helper
def _list_steps(numbers: Numbers, out: Ints, either_order: bool) -> int:
    count, listed = _count(numbers), 0
    for high in range(count - 1, 0, -1):
        for low in range(high - 1, -1, -1):
            larger, smaller = numbers[high], numbers[low]
            # Equal numbers would give the same steps again.
            if (high + 1 < count and numbers[high + 1] == larger) or (low + 1 < high and numbers[low + 1] == smaller):
                continue
            for operation in range(4):
                out[listed] = high << 6 | low << 2 | operation
                listed += operation != _DIVIDE or (smaller != 0 and larger % smaller == 0)
                if either_order and smaller < larger:
                    out[listed] = low << 6 | high << 2 | operation
                    listed += operation in (_ADD, _MULTIPLY) or (operation == _DIVIDE and smaller == 0)
    return listed


@kernel
def step(world: Bytes, state: Bytes, action: int, child: Bytes) -> None:
    _take_step(reinterpret(state, np.int64), action, reinterpret(child, np.int64))


@helper
def _take_step(numbers: Numbers, action: int, after: Numbers) -> None:
    left, right, count = action >> 6, action >> 2 & 15, 0
    for place in range(len(numbers)):
        after[count] = numbers[place]
        count += (place != left) & (place != right) & (numbers[place] != _USED)
    after[count + 1] = _USED
    _insert(after, count, _result(numbers[left], numbers[right], action & 3))


@kernel
def is_goal(world: Bytes, state: Bytes) -> bool:
    numbers = reinterpret(state, np.int64)
    return bool(numbers[0] == reinterpret(world[1:], np.int32)[-1] and _count(numbers) == 1)


@kernel
def heuristic(world: Bytes, state: Bytes) -> int:
    """Add up how far each number is from the nearest factor of the target."""
    numbers, factors, total, nth = reinterpret(state, np.int64), reinterpret(world[1:], np.int32), 0, 0
    for number in numbers[: _count(numbers)]:
        while nth + 1 < len(factors) and factors[nth] + factors[nth + 1] < 2 * number:
            nth += 1
        total += abs(number - factors[nth])
    return min(total, _BILLION)


@kernel
def bound(world: Bytes, state: Bytes) -> int:
    """Count the steps that are left, since each uses up one number."""
    return _count(reinterpret(state, np.int64)) - 1


@helper
def _put_long(out: Bytes, at: int, number: int) -> int:
    """Write a number that may be too long for `put_number`."""
    if number < _BILLION:
        return put_number(out, at, number)
    at = put_number(out, at, number // _BILLION)
    # The last nine digits keep their leading zeros behind a 1, which is then overwritten.
    digit, end = out[at - 1], put_number(out, at - 1, _BILLION + number % _BILLION)
    out[at - 1] = digit
    return end


@kernel
def show_state(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    numbers, at = reinterpret(state, np.int64), put(out, at, "N={")
    for number in numbers[: _count(numbers)]:
        at = put(out, _put_long(out, at, number), ",")
    return put(out, at - 1, "}")


@kernel
def show_step(world: Bytes, state: Bytes, action: int, out: Bytes, at: int) -> int:
    numbers = reinterpret(state, np.int64)
    left, right, operation = numbers[action >> 6], numbers[action >> 2 & 15], action & 3
    at = _put_long(out, at, left)
    out[at] = _SIGNS[operation]
    return _put_long(out, put(out, _put_long(out, at + 1, right), "="), _result(left, right, operation))


@kernel
def show_prompt(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    at = put(out, at, "Numbers:")
    for number in reinterpret(state, np.int64):
        at = put_number(out, put(out, at, " "), number)
    at = put_number(out, put(out, at, "\nTarget: "), int64(reinterpret(world[1:], np.int32)[-1]))
    return put(out, at, "\n")


@kernel
def read_prompt(text: Bytes, at: int, world: Bytes, state: Bytes) -> tuple[int, int]:
    numbers, count, product = reinterpret(state, np.int64), int64(0), 1.0
    at = skip_blanks(text, skip(text, skip_blanks(text, at), "Numbers:"))
    while at != FAILED and skip(text, at, "Target:") == FAILED and count < MAX_NUMBERS:
        number, at = read_number(text, at)
        _insert(numbers, count, number)
        count, product, at = count + 1, product * max(number, 2), skip_blanks(text, at)
    target, at = read_number(text, skip_blanks(text, skip(text, at, "Target:")))
    if at == FAILED or (at < len(text) and not is_blank(text[at])):
        return 0, 0
    if not (count and 1 <= target <= MAX_TARGET and product <= _LARGEST_PRODUCT):
        return 0, 0
    return _put_world(world, count, target), numbers.itemsize * count


COUNTDOWN = Puzzle(
    name="countdown",
    sample=sample,
    read_prompt=read_prompt,
    show_prompt=show_prompt,
    actions=actions,
    accepted_actions=accepted_actions,
    step=step,
    heuristic=heuristic,
    is_goal=is_goal,
    bound=bound,
    show_state=show_state,
    show_step=show_step,
    shape=shape,
    about=(
        "N={3,5,7} lists the numbers that are left, in rising order. An action replaces two of them by their sum, "
        "difference, product or quotient, and is written without spaces, as in 7+5=12, 7-3=4, 5*3=15 or 12/3=4. "
        "A difference may not be negative, and a quotient must be exact. Use every number, so that only the target "
        "is left."
    ),
)
