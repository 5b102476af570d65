"""Reads a PDDL domain and its problems as STRIPS, with types, constants, equality and negative conditions.

What a file uses counts, and not what its `:requirements` announce, since many files announce more or less than that.
"""

import re
from collections.abc import Iterator, Mapping

from datagen.lintree.puzzles.files.pddl_syntax import Definition, Term, sketch, typed_names
from datagen.lintree.puzzles.files.unusable import Unusable, natural_order
from datagen.lintree.puzzles.strips.prompt import (
    ANY_TYPE,
    EQUALS,
    NAME,
    NOT,
    ActionSchema,
    LiftedTask,
    StripsProblem,
    parts_of,
    word_of,
)

_NUMBERS = "numeric fluents or action costs"
_FEATURES = {
    **dict.fromkeys(("or", "imply"), "disjunctive conditions"),
    **dict.fromkeys(("forall", "exists"), "quantifiers"),
    **dict.fromkeys(("increase", "decrease", "assign", "scale-up", "scale-down", "<", ">", "<=", ">="), _NUMBERS),
    **dict.fromkeys((":functions", ":metric"), _NUMBERS),
    **dict.fromkeys((":derived", ":axiom"), "derived predicates"),
    **dict.fromkeys(("oneof", "probabilistic"), "uncertain effects"),
    "when": "conditional effects",
    "preference": "preferences",
    ":durative-action": "durative actions",
    ":constraints": "constraints",
}
_DOMAIN_SECTIONS = ("domain", ":requirements", ":types", ":constants", ":predicates", ":action")
_PROBLEM_SECTIONS = ("problem", ":domain", ":requirements", ":objects", ":init", ":goal", ":length")


class StripsDomain:
    """A parsed domain. This and `problem` raise `Unusable` for a fault, or for a feature beyond STRIPS."""

    def __init__(self, definition: Definition) -> None:
        _check_sections(definition, _DOMAIN_SECTIONS)
        self._name = _checked(definition.domain_name)
        self._parents: dict[str, set[str]] = {ANY_TYPE: set()}
        for name, parents in typed_names(definition.optional(":types")):
            self._parents.setdefault(_checked(name), set()).update(parents)
            self._parents |= {_checked(parent): set() for parent in parents if parent not in self._parents}
        self._constants = [*typed_names(definition.optional(":constants"))]
        self._arities = {EQUALS: 2}
        for predicate in definition.optional(":predicates"):
            if isinstance(predicate, str) or not predicate:
                raise Unusable(f"(:predicates ...) holds {sketch(predicate)}")
            self._arities[_checked(predicate[0])] = len([*typed_names(predicate[1:])])
        self._schemas = tuple(self._schema(terms) for name, terms in definition.sections if name == ":action")
        if not self._schemas:
            raise Unusable("it has no (:action ...)")

    def problem(self, definition: Definition) -> StripsProblem:
        _check_sections(definition, _PROBLEM_SECTIONS)
        types_of: dict[str, set[str]] = {}
        for name, kinds in (*self._constants, *typed_names(definition.optional(":objects"))):
            types_of.setdefault(_checked(name), set()).update(self._with_ancestors(kinds))
        objects = tuple(sorted(types_of, key=natural_order))
        used = sorted({kind for schema in self._schemas for _, kind in schema.parameters} - {ANY_TYPE})
        types = tuple((kind, tuple(name for name in objects if types_of[name] & {*kind.split("|")})) for kind in used)
        init, goal = ([*self._literals(definition.section(name))] for name in (":init", ":goal"))
        for literal in (*init, *goal):
            if unknown := {*parts_of(literal)[1]} - types_of.keys():
                raise Unusable(f"{min(unknown)} is not among the (:objects ...)")
        # Whatever (:init ...) does not list is false anyway, and equality needs no listing.
        true_atoms = frozenset(atom for atom in init if not atom.startswith((NOT, EQUALS)))
        return StripsProblem(LiftedTask(self._name, objects, types, self._schemas), true_atoms, tuple(goal))

    def _with_ancestors(self, kinds: tuple[str, ...]) -> set[str]:
        found, waiting = {ANY_TYPE}, list(kinds)
        while waiting:
            if (kind := waiting.pop()) not in self._parents:
                raise Unusable(f"the type {kind} is not among the (:types ...)")
            waiting += self._parents[kind] - found
            found.add(kind)
        return found

    def _schema(self, terms: list[Term]) -> ActionSchema:
        name, keys = _checked(terms[0] if terms else ""), [*map(sketch, terms[1::2])]
        fields: Mapping[str, Term] = dict(zip(keys, terms[2::2], strict=False))
        if len(fields) < len(keys) or fields.keys() - {":parameters", ":precondition", ":effect"}:
            raise Unusable(
                f"the action {name} has {' '.join(keys)}; give one each of :parameters :precondition :effect"
            )
        if isinstance(listed := fields.get(":parameters", []), str):
            raise Unusable(f"the parameters of the action {name} are not in parentheses")
        parameters = []
        for variable, kinds in typed_names(listed):
            self._with_ancestors(kinds)
            if not variable.startswith("?"):
                raise Unusable(f"the parameter {variable} of the action {name} does not start with ?")
            parameters.append((f"?{_checked(variable[1:])}", "|".join(kinds) or ANY_TYPE))
        needs, effects = (dict.fromkeys(self._literals([fields.get(key, [])])) for key in (":precondition", ":effect"))
        adds = tuple(literal for literal in effects if not literal.startswith(NOT))
        deletes = tuple(literal.removeprefix(NOT) for literal in effects if literal.startswith(NOT))
        return ActionSchema(name, tuple(parameters), tuple(needs), adds, deletes)

    def _literals(self, terms: list[Term]) -> Iterator[str]:
        """Flatten conjunctions of atoms and negated atoms."""
        waiting = terms[::-1]
        while waiting:
            match waiting.pop():
                case []:
                    pass
                case ["and", *more]:
                    waiting += more[::-1]
                case ["not", ["and" | "not" as head, *_]]:
                    raise _unsupported("negated compound conditions", f"not ({head}")
                case ["not", atom]:
                    yield NOT + self._atom(atom)
                case atom:
                    yield self._atom(atom)

    def _atom(self, term: Term) -> str:
        if isinstance(term, str) or not term or not isinstance(predicate := term[0], str):
            raise Unusable(f"{sketch(term)} stands where an atom should")
        arguments = [argument for argument in term[1:] if isinstance(argument, str)]
        if predicate in _FEATURES and predicate not in self._arities:
            raise _unsupported(_FEATURES[predicate], predicate)
        if len(arguments) < len(term) - 1 and predicate in (EQUALS, "at"):
            raise _unsupported(_NUMBERS if predicate == EQUALS else "timed literals", predicate)
        if predicate not in self._arities:
            raise Unusable(f"{sketch(term)} uses a predicate that is not among the (:predicates ...)")
        if not len(arguments) == len(term) - 1 == self._arities[predicate]:
            raise Unusable(f"{sketch(term)} should have {self._arities[predicate]} names after {predicate}")
        for argument in arguments:
            _checked(argument.removeprefix("?"))
        return word_of(predicate, arguments)


def _check_sections(definition: Definition, known: tuple[str, ...]) -> None:
    for name, _ in definition.sections:
        if name not in known:
            raise _unsupported(_FEATURES.get(name, "a section that is unknown here"), name)


def _unsupported(feature: str, word: str) -> Unusable:
    return Unusable(f"it uses {feature}, in ({word[:80]} ...), and only STRIPS is read", "unsupported")


def _checked(name: Term) -> str:
    """Return a name, unless it holds a sign that has a meaning in a prompt."""
    if isinstance(name, list) or not re.fullmatch(NAME, name) or not name.isprintable():
        raise Unusable(f"{sketch(name)!r} is no name; use letters, digits, - and _")
    return name
