"""Grounds a STRIPS problem: lists every action that the unchanging facts allow, and the atoms that those change.

The result does not depend on which of the changing atoms are true at the start. So all the problems that differ only
in their start and their goal share one `GroundTask`, which is why growing and checking many of them is quick.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from datagen.lintree.puzzles.files.unusable import Unusable, natural_order, too_large
from datagen.lintree.puzzles.rules import MAX_ACTIONS, STATE_BYTES
from datagen.lintree.puzzles.strips.prompt import ANY_TYPE, EQUALS, NOT, ActionSchema, LiftedTask, parts_of, word_of

MAX_ATOMS = 8 * STATE_BYTES
MAX_BINDINGS = 100_000
"""The most ways of giving objects to parameters that are tried, before the actions that can never apply are dropped."""
MAX_PARAMETERS = 30

Binding = tuple[str, ...]
Relations = Mapping[str, list[list[str]]]
"""For each predicate, the arguments for which it is true."""


class GroundAction(NamedTuple):
    text: str
    needs: frozenset[str]
    effects: frozenset[str]
    """The literals that the action makes true."""


@dataclass(frozen=True)
class GroundTask:
    facts: frozenset[str]
    """The true atoms that no action changes."""
    atoms: list[str]
    """The atoms that some action changes, in the order in which a state lists them."""
    actions: list[GroundAction]
    """Their conditions on unchanging atoms all hold, and are left out."""


def ground(task: LiftedTask, true_atoms: frozenset[str]) -> GroundTask:
    """Ground the task. Raise `Unusable` as soon as it is known to be past a limit."""
    changing = {parts_of(atom)[0] for schema in task.schemas for atom in (*schema.adds, *schema.deletes)}
    relations = defaultdict[str, list[list[str]]](list, {EQUALS: [[name, name] for name in task.objects]})
    for predicate, arguments in map(parts_of, true_atoms):
        relations[predicate].append(arguments)
    members, left = {**dict(task.types), ANY_TYPE: task.objects}, MAX_BINDINGS
    if len({schema.name for schema in task.schemas}) < len(task.schemas):
        raise Unusable("two actions have the same name")
    bindings = []
    for schema in task.schemas:
        _check_schema(schema, members)
        bindings.append(_bindings(schema, members, relations, changing, left))
        left -= len(bindings[-1])
    true = true_atoms.union(word_of(EQUALS, (name, name)) for name in task.objects)
    actions = [action for pair in zip(task.schemas, bindings, strict=True) for action in _instances(*pair)]

    # Dropping an action may leave more atoms unchanging, which may rule out more actions.
    while True:
        atoms = {literal.removeprefix(NOT) for literal in set().union(*(action.effects for action in actions))}
        fixed = {need for need in set().union(*(action.needs for action in actions)) if need.lstrip(NOT) not in atoms}
        false = {literal for literal in fixed if not holds(literal, true)}
        if not false:
            break
        actions = [action for action in actions if false.isdisjoint(action.needs)]
    if len(actions) > MAX_ACTIONS:
        raise too_large(f"{len(actions):,} ground actions", f"{MAX_ACTIONS:,}")
    if len(atoms) > MAX_ATOMS:
        raise too_large(f"{len(atoms):,} atoms that actions change", f"{MAX_ATOMS:,}")
    actions = [GroundAction(text, needs - fixed, effects) for text, needs, effects in actions]
    return GroundTask(true_atoms - atoms, sorted(atoms, key=natural_order), actions)


def holds(literal: str, true_atoms: Collection[str]) -> bool:
    return (literal.removeprefix(NOT) in true_atoms) != literal.startswith(NOT)


def _check_schema(schema: ActionSchema, members: Mapping[str, tuple[str, ...]]) -> None:
    variables = dict(schema.parameters)
    if len(variables) > MAX_PARAMETERS:
        raise too_large(f"{len(variables)} parameters in the action {schema.name}", str(MAX_PARAMETERS))
    if len(variables) < len(schema.parameters):
        raise Unusable(f"the action {schema.name} has two parameters of one name")
    if unknown := {*variables.values()} - members.keys():
        raise Unusable(f"the action {schema.name} uses the type {min(unknown)}, which is not declared")
    used = {term for literal in (*schema.needs, *schema.adds, *schema.deletes) for term in parts_of(literal)[1]}
    if unknown := used.difference(variables, members[ANY_TYPE]):
        raise Unusable(f"the action {schema.name} uses {min(unknown)}, which is no parameter and no object")
    if any(parts_of(atom)[0] == EQUALS for atom in (*schema.adds, *schema.deletes)):
        raise Unusable(f"the action {schema.name} has an equality among its effects")


def _bindings(
    schema: ActionSchema, members: Mapping[str, tuple[str, ...]], relations: Relations, changing: set[str], most: int
) -> list[Binding]:
    """List the objects that the parameters may take together, by joining the conditions on unchanging predicates."""
    conditions = [parts_of(need) for need in schema.needs if not need.startswith(NOT)]
    conditions = [(predicate, terms) for predicate, terms in conditions if predicate not in changing]
    types, bound, rows = dict(schema.parameters), list[str](), list[Binding]([()])
    while waiting := [variable for variable in types if variable not in bound]:
        # A variable that is tied to those already bound has few choices, which keeps the partial bindings few.
        variable = max(
            waiting, key=lambda name: sum(len({*terms} & {*bound}) for _, terms in conditions if name in terms)
        )
        indexes = [_index(relations[name], terms, bound, variable) for name, terms in conditions if variable in terms]
        of_type, longer = set(members[types[variable]]), []
        for row in rows:
            allowed = (index.get(tuple(row[place] for place in places), _NOBODY) for places, index in indexes)
            longer += [(*row, name) for name in _common([of_type, *allowed])]
            if len(longer) > most:
                raise too_large(f"more than {MAX_BINDINGS:,} ways to fill its actions' parameters", f"{MAX_BINDINGS:,}")
        bound, rows = [*bound, variable], longer
    order, rank = [*map(bound.index, types)], {name: place for place, name in enumerate(members[ANY_TYPE])}
    if not rank.keys() >= {name for row in rows for name in row}:
        raise Unusable(f"a type of the action {schema.name} lists something that is no object")
    return sorted((tuple(row[place] for place in order) for row in rows), key=lambda row: [*map(rank.__getitem__, row)])


_NOBODY: set[str] = set()


def _common(sets: list[set[str]]) -> set[str]:
    return min(sets, key=len).intersection(*sets)


def _index(
    relation: list[list[str]], terms: list[str], bound: list[str], variable: str
) -> tuple[list[int], dict[Binding, set[str]]]:
    """Map the objects of a condition's bound variables to those that `variable` may then take.

    The places of those bound variables in a partial binding are returned first.
    """
    known, index = [term for term in terms if term in bound], defaultdict[Binding, set[str]](set)
    for arguments in relation:
        if len(arguments) == len(terms):
            given = dict(zip(terms, arguments, strict=True))
            if all(term == name for term, name in given.items() if not term.startswith("?")):
                index[tuple(map(given.__getitem__, known))].add(given[variable])
    return [*map(bound.index, known)], index


def _instances(schema: ActionSchema, bindings: list[Binding]) -> Iterator[GroundAction]:
    places = {variable: f"{{{place}}}" for place, (variable, _) in enumerate(schema.parameters)}

    def template(literals: tuple[str, ...]) -> str:
        signs = (NOT * literal.startswith(NOT) for literal in literals)
        atoms = (word_of(name, (places.get(term, term) for term in terms)) for name, terms in map(parts_of, literals))
        return " ".join(map(str.__add__, signs, atoms))

    call, needs, adds, deletes = word_of(schema.name, places.values()), *map(template, schema[2:])
    for binding in bindings:
        needed, added = frozenset(needs.format(*binding).split()), adds.format(*binding).split()
        deleted = [NOT + atom for atom in deletes.format(*binding).split() if atom not in added]
        # An effect that is also a condition changes nothing.
        yield GroundAction(call.format(*binding), needed, frozenset(added + deleted) - needed)
