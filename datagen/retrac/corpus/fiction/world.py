"""The facts of one region: who lived where and made what, with dates that agree with each other."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

from datagen.retrac.corpus.fiction.kinds import KINDS, MEN, THINGS, WOMEN, Kind
from datagen.retrac.corpus.fiction.names import proper_name

Item = TypeVar("Item")

# Kinds are spread evenly over a region's places in the order, so that a region cut short still has some of each.
_SLOTS = [
    kind for _, _, kind in sorted((n / k.per_region, i, k) for i, k in enumerate(KINDS) for n in range(k.per_region))
]
REGION = len(_SLOTS)
_TOWN_SLOTS = [slot for slot, kind in enumerate(_SLOTS) if kind.noun == "town"]

# For each kind of work: who makes it, that fact's field, the field of its year, and its other links.
_WORKS = {
    "opera": ("composer", "composer", "premiered", {"venue": "theatre", "setting": "town"}),
    "painting": ("painter", "painter", "completed", {"collection": "museum", "depicts": "town"}),
    "novel": ("novelist", "author", "published", {"publisher": "publisher", "setting": "town"}),
    "treatise": ("astronomer", "author", "published", {"publisher": "publisher", "observations": "observatory"}),
    "bridge": ("architect", "architect", "opened", {"location": "town"}),
}
_SIZES = {
    "province": ("area", 900, 40_000),
    "river": ("length", 40, 900),
    "town": ("population", 1_000, 90_000),
    "academy": ("students", 100, 3_000),
    "society": ("members", 40, 900),
    "museum": ("exhibits", 500, 60_000),
    "theatre": ("seats", 200, 2_400),
    "novel": ("pages", 120, 900),
    "treatise": ("pages", 60, 700),
    "bridge": ("span", 20, 600),
}


@dataclass(eq=False, slots=True)
class Entity:
    kind: Kind
    name: str
    title: str
    redirect: str
    woman: bool
    years: dict[str, int] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    links: dict[str, "Entity"] = field(default_factory=dict)
    cited_by: dict[str, list["Entity"]] = field(default_factory=dict)


def pick(rng: Random, items: Sequence[Item]) -> Item:
    """Like `rng.choice`, in a third of the time."""
    return items[int(rng.random() * len(items))]


def _entity(number: int, shift: int) -> Entity:
    """An entity's names follow from its number, so that other regions can link to it without making it."""
    kind, name = _SLOTS[number % REGION], proper_name(number, shift)
    dice = (number + shift) * 0x9E3779B97F4A7C15 >> 32 & 0xFFFFFFFF
    given, patterns = WOMEN + MEN, kind.titles.split("|")
    first = dice % len(given)
    pattern = patterns[(dice >> 8) % len(patterns)]
    title, redirect = pattern.format(name=name, given=given[first], thing=THINGS[(dice >> 16) % len(THINGS)]).split(">")
    return Entity(kind, name, title, redirect, woman=first < len(WOMEN))


class Region:
    """Nearly all links stay inside a region, so a corpus of any size is as densely linked as a small one."""

    def __init__(self, number: int, count: int, seed: int) -> None:
        self.rng = Random(f"fiction {seed} {number}")
        self._count, self._shift = count, Random(f"names {seed}").getrandbits(48)
        self.entities = [_entity(n, self._shift) for n in range(number * REGION, min(count, (number + 1) * REGION))]
        self._of_kind: defaultdict[str, list[Entity]] = defaultdict(list)
        self._people = [entity for entity in self.entities if entity.kind.family == "person"]
        for entity in self.entities:
            self._of_kind[entity.kind.noun].append(entity)
            self._measure(entity)
        relate = {"person": self._person, "work": self._work, "place": self._place, "institution": self._institution}
        for family, add_links in relate.items():
            for entity in self.entities:
                if entity.kind.family == family:
                    add_links(entity)
        for province in self._of_kind["province"]:
            self._link(province, "capital", province.cited_by.get("province", []))

    def _between(self, low: int, high: int) -> int:
        return low + int(self.rng.random() * (high - low + 1))

    def _measure(self, entity: Entity) -> None:
        if entity.kind.family == "person":
            born = self._between(1660, 1899)
            entity.years = {"born": born, "died": born + self._between(41, 92)}
        elif entity.kind.family == "institution":
            entity.years["founded"] = self._between(1500, 1669)
        elif entity.kind.noun in ("town", "province"):
            entity.years["founded"] = self._between(1100, 1499)
        if entity.kind.noun in _SIZES:
            name, low, high = _SIZES[entity.kind.noun]
            entity.sizes[name] = round(low * (high / low) ** self.rng.random())

    def _link(
        self, entity: Entity, name: str, pool: Sequence[Entity], fits: Callable[[Entity], bool] | None = None
    ) -> None:
        """Link to a member of the pool, if a few draws find one that fits."""
        for _ in range(12 if pool else 0):
            other = pick(self.rng, pool)
            if other is not entity and (fits is None or fits(other)):
                entity.links[name] = other
                other.cited_by.setdefault(name, []).append(entity)
                return

    def _person(self, person: Entity) -> None:
        def could_teach(other: Entity) -> bool:
            return other.years["born"] + 15 < person.years["born"] < other.years["died"] - 22

        self._link(person, "birthplace", self._of_kind["town"])
        self._link(person, "education", self._of_kind["academy"])
        self._link(person, "teacher", self._of_kind[person.kind.noun], could_teach)
        if person.kind.noun == "astronomer":
            self._link(person, "workplace", self._of_kind["observatory"])
        self._link(person, "member of", self._of_kind["society"])
        self._link(person, "place of death", self._of_kind["town"])

    def _work(self, work: Entity) -> None:
        trade, role, event, others = _WORKS[work.kind.noun]
        self._link(work, role, self._of_kind[trade])
        maker = work.links[role]
        maker.links.setdefault("notable work", work)
        year = work.years[event] = self._between(maker.years["born"] + 24, maker.years["died"] - 1)
        for name, noun in others.items():
            self._link(work, name, self._of_kind[noun])
        if work.kind.noun != "bridge":
            self._link(
                work,
                "dedicatee",
                self._people,
                lambda other: other is not maker and other.years["born"] + 20 < year < other.years["died"],
            )

    def _place(self, place: Entity) -> None:
        if place.kind.noun == "river":
            self._link(place, "source", self._of_kind["province"])
        elif place.kind.noun == "town":
            self._link(place, "province", self._of_kind["province"])
            self._link(place, "river", self._of_kind["river"])
            for bridge in place.cited_by.get("location", []):
                self._link(bridge, "crosses", [place.links["river"]])
            partner = self._between(0, (self._count - 1) // REGION) * REGION + pick(self.rng, _TOWN_SLOTS)
            if partner < self._count and (town := _entity(partner, self._shift)).title != place.title:
                place.links["trading partner"] = town

    def _institution(self, institution: Entity) -> None:
        self._link(institution, "location", self._of_kind["town"])
        insiders = [
            person for name in ("education", "member of", "workplace") for person in institution.cited_by.get(name, [])
        ]
        self._link(institution, "director", insiders or self._people)
