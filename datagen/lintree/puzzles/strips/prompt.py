"""A STRIPS problem as records, and the lines of its prompt, which state the whole problem:

Name: ferry
Objects: car1 car2 east west
Types: car={car1 car2} place={east west}
Action: sail(?from:place,?to:place) PRE {at(?from) !=(?from,?to)} ADD {at(?to)} DEL {at(?from)}
Facts: {heavy(car2)}
Start: {at(east) parked(car1,west)}
Goal: {parked(car1,east) !aboard(car2)}

An *atom* is a predicate with its arguments, written as one word. A *literal* is an atom that must hold or, after `!`,
one that must not. `Facts` lists the true atoms that no action changes, and a state lists the other true atoms.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from datagen.lintree.puzzles.files.unusable import Unusable

NOT, EQUALS, ANY_TYPE = "!", "=", "object"
NAME = r"[^\s(){},:!?=|<>]+"
_ATOM = rf"(?:{NAME}|=)(?:\(\??{NAME}(?:,\??{NAME})*\))?"
_ATOMS, _LITERALS = (rf"\{{((?:{sign}{_ATOM}(?: {sign}{_ATOM})*)?)\}}" for sign in ("", "!?"))
_PARAMETER = rf"\?{NAME}(?::{NAME}(?:\|{NAME})*)?"
_ACTION = re.compile(
    rf"Action: ({NAME})(?:\(({_PARAMETER}(?:,{_PARAMETER})*)\))? PRE {_LITERALS} ADD {_ATOMS} DEL {_ATOMS}\n"
)
_TYPE = re.compile(rf" ({NAME}(?:\|{NAME})*)=\{{([^{{}}\n]*)\}}")
_HEADER = re.compile(rf"Name: ({NAME})\nObjects:((?: {NAME})*)\n(?:Types:(.*)\n)?((?:Action: .*\n)*)Facts: {_ATOMS}\n")
_START_AND_GOAL = re.compile(rf"Start: {_ATOMS}\nGoal: {_LITERALS}")


class ActionSchema(NamedTuple):
    """An action whose literals hold variables. If it both adds and deletes an atom, the atom ends up true."""

    name: str
    parameters: tuple[tuple[str, str], ...]
    """Each variable, with its type."""
    needs: tuple[str, ...]
    adds: tuple[str, ...]
    deletes: tuple[str, ...]


class LiftedTask(NamedTuple):
    """All of a problem but its atoms."""

    name: str
    objects: tuple[str, ...]
    types: tuple[tuple[str, tuple[str, ...]], ...]
    """Each type that a parameter has, with its objects, including those of its subtypes."""
    schemas: tuple[ActionSchema, ...]


class StripsProblem(NamedTuple):
    task: LiftedTask
    true_atoms: frozenset[str]
    """Both the facts and the start."""
    goal: tuple[str, ...]


def word_of(name: str, arguments: Iterable[str]) -> str:
    """Write an atom or an action."""
    return f"{name}({inside})" if (inside := ",".join(arguments)) else name


def parts_of(literal: str) -> tuple[str, list[str]]:
    """Return a literal's predicate and its arguments."""
    predicate, _, inside = literal.removeprefix(NOT).partition("(")
    return predicate, inside[:-1].split(",") if inside else []


def header_of(task: LiftedTask, facts: Iterable[str]) -> str:
    """Write the lines of a prompt that come before `Start:`."""
    lines = [f"Name: {task.name}", " ".join(("Objects:", *task.objects))]
    if task.types:
        lines.append("Types: " + " ".join(f"{name}={_braced(members)}" for name, members in task.types))
    for schema in task.schemas:
        call = word_of(
            schema.name, (name if kind == ANY_TYPE else f"{name}:{kind}" for name, kind in schema.parameters)
        )
        needs, adds, deletes = map(_braced, (schema.needs, schema.adds, schema.deletes))
        lines.append(f"Action: {call} PRE {needs} ADD {adds} DEL {deletes}")
    return "\n".join([*lines, f"Facts: {_braced(facts)}\n"])


def _braced(words: Iterable[str]) -> str:
    return "{" + " ".join(words) + "}"


def read_problem(text: str) -> StripsProblem:
    """Read the lines that follow `Domain: strips`. Raise `Unusable` if they are no problem."""
    text = "".join(f"{line}\n" for line in map(str.strip, text.split("\n")) if line)
    at = text.find("\nStart: ") + 1
    task, facts = _read_header(text[:at])
    if not (match := _START_AND_GOAL.match(text, at)):
        raise Unusable("the prompt has no Start and Goal")
    return StripsProblem(task, facts.union(match[1].split()), tuple(match[2].split()))


@lru_cache(256)
def _read_header(text: str) -> tuple[LiftedTask, frozenset[str]]:
    header = _HEADER.fullmatch(text)
    if not header or _TYPE.sub("", header[3] or "") or _ACTION.sub("", header[4]):
        raise Unusable("the lines before Start are not those of a STRIPS prompt")
    types = tuple((name, tuple(members.split())) for name, members in _TYPE.findall(header[3] or ""))
    schemas = []
    for name, inside, needs, adds, deletes in _ACTION.findall(header[4]):
        pairs = (parameter.partition(":") for parameter in inside.split(",") if inside)
        parameters = tuple((variable, kind or ANY_TYPE) for variable, _, kind in pairs)
        schemas.append(
            ActionSchema(name, parameters, tuple(needs.split()), tuple(adds.split()), tuple(deletes.split()))
        )
    return LiftedTask(header[1], tuple(header[2].split()), types, tuple(schemas)), frozenset(header[5].split())
