"""Checks STRIPS plans with an outside validator, that of unified-planning, which reads the PDDL files for itself.

python -m benchmarks.strips_plans PEER_PYTHON FOLDER...

PEER_PYTHON is the interpreter of an environment that has benchmarks/requirements-traces.txt. Each folder holds a
`domain.pddl` and its problems. The plans for those are checked, and those for some grown problems. So is each plan
without its last action, which the validator must refuse.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import datagen
from benchmarks.timing import print_table

VALIDATOR = """
import json, sys
from unified_planning.engines.plan_validator import SequentialPlanValidator
from unified_planning.io import PDDLReader
reader, validator, accepted = PDDLReader(), SequentialPlanValidator(), [0, 0]
for path, plan in json.load(sys.stdin):
    problem = reader.parse_problem(sys.argv[1], path)
    for cut in (0, 1):
        parsed = reader.parse_plan_string(problem, "\\n".join(plan[: len(plan) - cut]))
        accepted[cut] += validator.validate(problem, parsed).status.name == "VALID"
print(*accepted)
"""
GROWN = 10


def in_pddl(word: str) -> str:
    """Turn a literal or an action, such as `!at(a,b)`, into PDDL."""
    atom = "(" + " ".join(re.findall(r"[^!(),]+", word)) + ")"
    return f"(not {atom})" if word.startswith("!") else atom


def write_problems(rows: Iterable[dict[str, Any]], given: Path, out: Path) -> list[Path]:
    """Write grown problems as PDDL files. Each takes its `(:objects ...)` from a given file that has the same ones."""
    texts = (path.read_text().lower() for path in given.glob("*.pddl"))
    listings = [listing for text in texts for listing in re.findall(r"\(:objects([^)]*)\)", text)]
    by_names = {frozenset(re.sub(r"\s-\s+\S+", " ", listing).split()): listing for listing in listings}
    out.mkdir(exist_ok=True)
    paths = []
    for row in rows:
        lines = dict(re.findall(r"(?m)^(\w+): (.*)$", row["prompt"]))
        objects = by_names[max(filter(set(lines["Objects"].split()).issuperset, by_names), key=len)]
        facts, start, goal = (" ".join(map(in_pddl, lines[name][1:-1].split())) for name in ("Facts", "Start", "Goal"))
        paths.append(out / f"{row['id']}.pddl")
        paths[-1].write_text(
            f"(define (problem p) (:domain {lines['Name']}) (:objects {objects}) "
            f"(:init {facts} {start}) (:goal (and {goal})))"
        )
    return paths


def checks(python: str, folders: Iterable[Path], scratch: Path) -> Iterator[list[object]]:
    options: dict[str, Any] = {"out": scratch / "traces", "overwrite": True, "max_expansions": 100_000}
    for folder in folders:
        given = [*datagen.make_traces(sources=folder, **options).rows()]
        grown = [*datagen.make_traces(sources=folder, train=GROWN, **options).rows()]
        paths = [folder / row["source"].partition(":")[0] for row in given] + write_problems(grown, folder, scratch)
        plans = [(str(path), [*map(in_pddl, row["plan"])]) for path, row in zip(paths, given + grown, strict=True)]
        command = [python, "-c", VALIDATOR, str(folder / "domain.pddl")]
        said = subprocess.run(command, input=json.dumps(plans), stdout=subprocess.PIPE, text=True, check=True)
        yield [folder.name, len(given), len(grown), *said.stdout.split()]


def main(python: str, *folders: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Domain", "Given", "Grown", "Plans accepted", "Cut plans accepted"]
        print_table(header, checks(python, map(Path, folders), Path(scratch)))


if __name__ == "__main__":
    main(*sys.argv[1:])
