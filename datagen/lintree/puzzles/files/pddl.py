"""Reads PDDL files: finds each problem's domain, and tells Blocks World, which has its own format, from the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from datagen.lintree.puzzles.files.entry import FileEntry
from datagen.lintree.puzzles.files.pddl_blocks import is_blocks_world, read_blocks
from datagen.lintree.puzzles.files.pddl_strips import StripsDomain
from datagen.lintree.puzzles.files.pddl_syntax import Definition, definitions_in
from datagen.lintree.puzzles.files.unusable import Unusable, natural_order
from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.puzzles.strips.kernels import STRIPS
from datagen.lintree.puzzles.strips.tables import pack


class PddlFiles:
    """Reads the PDDL files of one run. `given` are all the run's files, among which a domain may be."""

    def __init__(self, given: Sequence[Path] = ()) -> None:
        self._given = [file for file in given if file.suffix.lower() == ".pddl"]
        self._definitions_in = cache(lambda path: list(definitions_in(path)))
        self._domains_in, self._parsed = cache(self._find_domains), cache(_parse_domain)

    def puzzle_of(self, path: Path) -> str | None:
        """Return `blocks` or `strips` for the file's first problem, or None if it has none."""
        problem = next(self._problems_in(path), None)
        if problem is None:
            return None
        domains = self._domains_of(problem)
        return "blocks" if is_blocks_world(domains[0] if domains else problem) else "strips"

    def read(self, path: Path, puzzle: str) -> Iterator[FileEntry]:
        """Yield each problem that the file defines, as a problem of `blocks` or of `strips`."""
        for problem in self._problems_in(path):
            try:
                yield FileEntry(
                    problem.line, read_blocks(problem) if puzzle == "blocks" else self._read_strips(problem)
                )
            except Unusable as unusable:
                # The copy has no traceback, which would keep a whole grounding in memory.
                yield FileEntry(problem.line, replace(unusable))

    def _problems_in(self, path: Path) -> Iterator[Definition]:
        return (definition for definition in self._definitions_in(path) if not definition.is_domain)

    def _read_strips(self, problem: Definition) -> Problem:
        domains = self._domains_of(problem)
        if not domains:
            raise Unusable(f"its domain {problem.domain_name} was not found; put the domain's file beside it")
        if other := next((each for each in domains if each.text.split() != domains[0].text.split()), None):
            files = f"{domains[0].path.name} and {other.path.name}"
            raise Unusable(f"both {files} define its domain; keep one, or name each after its problem's file")
        domain = self._parsed(domains[0])
        if isinstance(domain, Unusable):
            raise replace(domain)
        return Problem.of(STRIPS, *pack(domain.problem(problem)))

    def _domains_of(self, problem: Definition) -> list[Definition]:
        """Return the nearest domains of the problem's name: in its file, in its folder, among those given, or above.

        Files often misname their domain, so the only domain in the problem's folder will do if none has that name.
        """
        path, folder = problem.path, problem.path.resolve().parent
        own = [definition for definition in self._definitions_in(path) if definition.is_domain]
        for place in (path, folder, None, folder.parent):
            domains = own if place is path else self._domains_in(place)
            if named := [domain for domain in domains if domain.domain_name == problem.domain_name]:
                # Some collections have a domain file for each problem, such as p01-domain.pddl.
                return [each for each in named if _without_domain(each.path) == path.stem.lower()] or named
        beside = own or self._domains_in(folder)
        return beside if len(beside) == 1 and not is_blocks_world(problem) else []

    def _find_domains(self, folder: Path | None) -> list[Definition]:
        """List the domains in a folder's files or, for None, in the given files."""
        files = self._given if folder is None else sorted(folder.glob("*.[pP][dD][dD][lL]"), key=natural_order)
        readable = (file for file in files if file.is_file() and not file.name.startswith("."))
        return [definition for file in readable for definition in self._definitions_in(file) if definition.is_domain]


def _parse_domain(definition: Definition) -> StripsDomain | Unusable:
    try:
        return StripsDomain(definition)
    except Unusable as unusable:
        return Unusable(f"its domain, {definition.path.name}: {unusable.detail}", unusable.reason)


def _without_domain(path: Path) -> str:
    return path.stem.lower().replace("domain", "").strip("-_.")
