"""Problems to prompts and back. The `Domain:` line is handled here, and the rest by the puzzle that it names."""

import numpy as np

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.registry import PUZZLES
from datagen.lintree.puzzles.rules import PROBLEM_BYTES, RULES, STATE_BYTES, WORLD_BYTES
from datagen_formats.kernel import Bytes, Ints, Record, Records, helper, kernel, scratch, whole
from datagen_formats.ragged import Ragged, row_of
from datagen_formats.text import FAILED, is_blank, put, skip, skip_past

NO_DOMAIN = -1


def read_problems(prompts: Ragged) -> tuple[list[Puzzle | None], Ragged]:
    """Each prompt's puzzle, and its last problem, which is empty if it cannot be read."""
    domains, _, problems = read_with_rules(prompts)
    puzzles = [*PUZZLES.values(), None]
    return [puzzles[domain] for domain in domains.tolist()], problems


def read_with_rules(prompts: Ragged) -> tuple[Ints, Records, Ragged]:
    """Each prompt's place in `PUZZLES`, the rules at those places, and the problems."""
    domains, starts = np.empty(prompts.rows, np.int32), np.empty(prompts.rows, np.int32)
    _find_domains(prompts, Ragged.of_texts(PUZZLES), domains, starts)
    rulebook = np.zeros(len(PUZZLES), RULES)
    for domain, puzzle in enumerate(PUZZLES.values()):
        if domain in domains:
            rulebook[domain] = puzzle.rules
    pieces: list[Ragged] = []
    done = 0
    while done < prompts.rows or not pieces:
        problems = Ragged.empty(prompts.rows - done, 256 * prompts.rows + PROBLEM_BYTES)
        count = _read_all(prompts.between(done), rulebook, domains[done:], starts[done:], problems)
        pieces.append(problems.between(0, count))
        done += count
    return domains, rulebook, pieces[0] if len(pieces) == 1 else Ragged.joined(pieces)


@helper
def put_prompt(out: Bytes, at: int, rules: Record, name: Bytes, world: Bytes, start: Bytes) -> int:
    at = put(out, put(out, put(out, at, "Domain: "), name), "\n")
    return rule.show_prompt(rules, world, start, out, at)


@helper
def put_problem(out: Bytes, at: int, world: Bytes, start: Bytes) -> int:
    out[at] = len(start)
    return put(out, put(out, at + 1, start), world)


@kernel
def _find_domains(prompts: Ragged, names: Ragged, domains: Ints, starts: Ints) -> None:
    for row in range(len(domains)):
        text = row_of(prompts, row)
        # The last one, since rules and a worked example may come first.
        name_at, later = FAILED, skip_past(text, 0, "Domain: ")
        while later != FAILED:
            name_at, later = later, skip_past(text, later, "Domain: ")
        domains[row] = NO_DOMAIN
        for domain in range(len(names.offsets) - 1):
            end = skip(text, name_at, row_of(names, domain))
            if 0 <= end < len(text) and is_blank(text[end]):
                domains[row], starts[row] = domain, end


@kernel
def _read_all(prompts: Ragged, rulebook: Records, domains: Ints, starts: Ints, out: Ragged) -> int:
    """Read as many as there is room for, and give their count."""
    world, state = scratch(WORLD_BYTES, np.int8), scratch(STATE_BYTES, np.int8)
    at = whole(0)
    for row in range(len(domains)):
        if at + PROBLEM_BYTES > len(out.data):
            return row
        if domains[row] != NO_DOMAIN:
            sizes = rule.read_prompt(rulebook[domains[row]], row_of(prompts, row), starts[row], world, state)
            at = put_problem(out.data, at, world[: sizes[0]], state[: sizes[1]]) if sizes[1] else at
        out.offsets[row + 1] = at
    return len(domains)
