"""The relation table: which infobox fields mean what, between which kinds of thing, and how to say them."""

import hashlib
import re
import tomllib
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from datagen_formats.errors import DatagenError

QUANTITIES = ("year", "number")


class EntityKind(Struct, frozen=True, forbid_unknown_fields=True):
    """A kind of thing, such as a band or a river. docs/facts.md describes each key."""

    name: str
    noun: str
    parents: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    titles: str = ""
    categories: str = ""
    inferred: bool = True
    overlapping: bool = False
    contains_places: bool = False
    vague: bool = False
    is_person: bool = False
    quoted: bool = False
    lower_case: bool = False
    bare: bool = False
    the: str = ""


class Relation(Struct, frozen=True, forbid_unknown_fields=True):
    """What some infobox fields mean. docs/facts.md describes each key."""

    name: str
    fields: tuple[str, ...]
    ends: tuple[str, str]
    forward: tuple[str, ...]
    backward: tuple[str, ...] = ()
    question: str = ""
    count: str = ""
    least: str = ""
    most: str = ""
    single: bool = False
    shared: bool = False
    nested: bool = False
    group: str = ""
    converse: tuple[str, ...] = ()

    @property
    def is_quantity(self) -> bool:
        return self.ends[1] in QUANTITIES


class _TableFile(Struct, forbid_unknown_fields=True):
    takes_the: str = ""
    kinds: dict[str, dict[str, Any]] = {}
    relations: dict[str, dict[str, Any]] = {}


@lru_cache(1 << 14)
def field_key(field: str) -> str:
    """The same for `birth_place`, `birthPlace` and `Birth place 2`."""
    return re.sub(r"[\W\d_]", "", field.casefold())


class RelationTable:
    """The built-in table with a user's entries laid over it. Kinds and relations are numbered in its order."""

    def __init__(self, extension: str = "") -> None:
        self.extension = extension
        built_in = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
        self.sha256 = hashlib.sha256((built_in + extension).encode()).hexdigest()
        ours, theirs = (msgspec.convert(tomllib.loads(text), _TableFile) for text in (built_in, extension))
        self.takes_the = re.compile(theirs.takes_the or ours.takes_the)
        # The user's entries come first, so that they win wherever the order decides.
        kinds, relations = theirs.kinds | ours.kinds | theirs.kinds, theirs.relations | ours.relations
        self.kinds = {name: _entry(EntityKind, name, {"noun": name} | keys) for name, keys in kinds.items()}
        self.relations = {name: _entry(Relation, name, keys) for name, keys in (relations | theirs.relations).items()}
        self._lineages = {name: self._trace_lineage(name, ()) for name in self.kinds}
        self._by_field: dict[str, list[Relation]] = {}
        for relation in self.relations.values():
            self._check(relation)
            for field in relation.fields:
                self._by_field.setdefault(field_key(field), []).append(relation)
        self.alike = {
            name: {
                name,
                *one.converse,
                *(each for each, other in self.relations.items() if one.group == other.group != ""),
            }
            for name, one in self.relations.items()
        }
        """For each relation, those that would sound like a repeat of it."""
        self._order = {name: place for place, name in enumerate(self.kinds)}
        self._titles = [(re.compile(kind.titles), name) for name, kind in self.kinds.items() if kind.titles]
        self._kind_by_fields = lru_cache(1 << 14)(self._find_kind_by_fields)
        self._kind_by_category = lru_cache(1 << 16)(self._find_kind_by_category)
        self.relation_for = cache(self._find_relation)

    def __reduce__(self) -> tuple[Any, ...]:
        return relation_table, (self.extension,)

    def lineage(self, kind: str) -> list[EntityKind]:
        """The kind and all that it is a case of, from the most specific to the most general."""
        return self._lineages.get(kind, [])

    def is_a(self, kind: str, other: str) -> bool:
        return self.kinds[other] in self.lineage(kind)

    def is_person(self, kind: str) -> bool:
        return any(each.is_person for each in self.lineage(kind))

    def may_overlap(self, kind: str, other: str) -> bool:
        """Whether one thing can be of both kinds. A thing of no known kind may be of any."""
        shared = [each for each in self.lineage(kind) if each in self.lineage(other)]
        has_case_of_both = any(self.is_a(each, kind) and self.is_a(each, other) for each in self.kinds if kind)
        return not kind or has_case_of_both or any(each.overlapping for each in shared)

    def kind_of(self, title: str, fields: Iterable[str] = (), categories: Iterable[str] = ()) -> str:
        """The first kind for which a page shows a sign, or "" if it shows none."""
        found = [self._kind_by_fields(frozenset(map(field_key, fields))), *map(self._kind_by_category, categories)]
        best = min(filter(None, found), key=self._order.__getitem__, default="")
        for pattern, kind in self._titles:
            if best and self._order[kind] > self._order[best]:
                break
            if pattern.search(title):
                return kind
        return best

    def _find_kind_by_fields(self, keys: Collection[str]) -> str:
        for name, kind in self.kinds.items():
            if any(all(field_key(field) in keys for field in sign.split("+")) for sign in kind.fields):
                return name
        return ""

    def _find_kind_by_category(self, category: str) -> str:
        signed = (kind for kind in self.kinds.values() if kind.categories)
        return next((kind.name for kind in signed if re.search(kind.categories, category)), "")

    def _find_relation(self, field: str, kind: str) -> Relation | None:
        """What a field means on a page of this kind."""
        return next((each for each in self._by_field.get(field_key(field), ()) if self.is_a(kind, each.ends[0])), None)

    def _trace_lineage(self, name: str, descendants: tuple[str, ...]) -> list[EntityKind]:
        if name not in self.kinds or name in descendants:
            raise ValueError(
                f"the kind {descendants[-1]!r} has the parent {name!r}, which is unknown or descends from it"
            )
        kind = self.kinds[name]
        for pattern in (kind.titles, kind.categories, kind.the):
            re.compile(pattern)
        ancestors = (each for parent in kind.parents for each in self._trace_lineage(parent, (*descendants, name)))
        return list(dict.fromkeys([kind, *ancestors]))

    def _check(self, relation: Relation) -> None:
        place = f"the relation {relation.name!r}"
        for kind in relation.ends[: 1 if relation.is_quantity else 2]:
            if kind not in self.kinds:
                raise ValueError(f"{place} has the unknown kind {kind!r} in `ends`; add it under [kinds]")
        if unknown := [name for name in relation.converse if name not in self.relations]:
            raise ValueError(f"{place} has the unknown relation {unknown[0]!r} in `converse`")
        if not relation.forward or not (relation.backward or relation.is_quantity):
            raise ValueError(f"{place} needs at least one `forward` and one `backward` wording")
        for wording in filter(None, (*relation.forward, *relation.backward, relation.question, relation.count)):
            if wording.count("{}") != 1:
                raise ValueError(f"{place} has the wording {wording!r}; write {{}} once, where the other thing goes")


def _entry(record: type[Any], name: str, keys: dict[str, Any]) -> Any:
    try:
        return msgspec.convert(keys | {"name": name}, record)
    except msgspec.ValidationError as error:
        raise ValueError(f"the entry {name!r} is wrong: {error}") from None


@cache
def relation_table(extension: str = "") -> RelationTable:
    return RelationTable(extension)


def read_relation_table(path: str | Path | None) -> RelationTable:
    """The built-in table, extended by the user's `--relations` file if there is one."""
    if path is None:
        return relation_table()
    try:
        return relation_table(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, re.error, RecursionError) as error:
        raise DatagenError(
            f"--relations {path} cannot be used ({error}); docs/facts.md shows the form of this TOML file"
        ) from None
