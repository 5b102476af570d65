"""Reads Blocks World problems from PDDL files."""

import re
from string import ascii_lowercase, ascii_uppercase

from datagen.lintree.puzzles.blocks import MAX_BLOCKS
from datagen.lintree.puzzles.files.pddl_syntax import Definition, Term
from datagen.lintree.puzzles.files.unusable import Unusable, natural_order, too_large
from datagen.lintree.puzzles.problem import Problem
from datagen_formats.errors import DatagenError

Supports = dict[str, str]
"""For each block, the block or the table that it stands on."""

_TABLE = "table"
_ON_TABLE = ("ontable", "on-table", "on_table")
_EMPTY_HAND = ("handempty", "hand-empty", "arm-empty", "armempty", "emptyhand")
_PDDL_WORDS = ("define", "domain", "problem", "and", "not", "=")
_VOCABULARY = {*_PDDL_WORDS, "on", "clear", "holding", "block", _TABLE, *_ON_TABLE, *_EMPTY_HAND}
_NAMES = [first + second for first in ("", *ascii_uppercase) for second in ascii_uppercase]


def is_blocks_world(definition: Definition) -> bool:
    """Tell whether a domain, or a problem whose domain is unknown, speaks of nothing but blocks, a table and a hand."""
    return _VOCABULARY.issuperset(re.findall(r"\(\s*([^\s()?:][^\s()?]*)", definition.text))


def read_blocks(definition: Definition) -> Problem | Unusable:
    """Turn a definition into a problem, or say why it is unusable."""
    sections = {name: definition.section(name) for name in (":objects", ":init", ":goal")}
    words = " ".join(word for word in sections[":objects"] if isinstance(word, str))
    blocks = sorted(set(re.sub(r"(^|\s)-\s*\S+", " ", words).split()) - {_TABLE}, key=natural_order)
    if len(blocks) > MAX_BLOCKS:
        return too_large(f"{len(blocks)} blocks", str(MAX_BLOCKS))

    start, goal = _supports(sections[":init"], blocks, False), _supports(sections[":goal"], blocks, True)
    if isinstance(start, Unusable):
        return start
    if isinstance(goal, Unusable):
        return goal
    if missing := [block for block in blocks if block not in start]:
        return Unusable(f"(:init ...) does not say what {missing[0]} stands on")

    keep_names = set(blocks) <= set(ascii_lowercase)
    names = {_TABLE: "TABLE"} | dict(zip(blocks, map(str.upper, blocks) if keep_names else _NAMES, strict=False))

    def read(goal: Supports) -> Problem | None:
        start_text, goal_text = (
            "".join(f"{names[block]}:{names[support]} " for block, support in supports.items())
            for supports in (start, goal)
        )
        try:
            return Problem.parse(f"Domain: blocks\nStart: ON{{ {start_text}}}\nGoal: ON{{ {goal_text}}}\n")
        except DatagenError:
            return None

    if problem := read(goal):
        return problem
    if read({}):
        return Unusable("the goal has two blocks on one, or a ring of blocks", "unsolvable")
    return Unusable("(:init ...) has no blocks, two blocks on one, or a ring of blocks")


def _supports(facts: list[Term], blocks: list[str], is_goal: bool) -> Supports | Unusable:
    """Read what each block stands on from the facts of `(:init ...)` or `(:goal ...)`."""
    supports: Supports = {}
    clear, waiting = set(), list(facts)
    while waiting:
        match waiting.pop():
            case ["and", *more]:
                waiting += more
                continue
            case ["on", str(block), str(support)]:
                pass
            case [str(name), str(block)] if name in _ON_TABLE:
                support = _TABLE
            case ["clear", str(block)]:
                clear.add(block)
                continue
            case ["block" | "table", str()] | ["=", *_] | []:
                continue
            case [str(name)] if name in _EMPTY_HAND:
                continue
            case fact:
                head = fact if isinstance(fact, str) else fact[0] if isinstance(fact[0], str) else "(...)"
                return Unusable(f"it has ({head} ...); only on, ontable, clear and handempty are read", "unsupported")
        if unknown := {block, support} - {*blocks, _TABLE} or {block} & {_TABLE}:
            return Unusable(f"{min(unknown)} is not among the blocks in (:objects ...)")
        if supports.setdefault(block, support) != support:
            return Unusable(f"{block} is put on two things", "unsolvable" if is_goal else "malformed")
    if covered := (clear & set(supports.values())) - {_TABLE}:
        return Unusable(f"{min(covered)} is both clear and covered", "unsolvable" if is_goal else "malformed")
    # With a block left free, `clear` would say more than a list of supports can.
    if is_goal and any(set(blocks) - {block, *supports} for block in clear - {_TABLE}):
        return Unusable("a partial goal asks for (clear ...), which a prompt cannot state", "unsupported")
    return supports
