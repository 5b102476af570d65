"""What the questions are to be like. Each field is a keyword, a flag and that flag's help."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from datagen.runtime.options import Options, at_least, flag
from datagen_formats.errors import UsageError

COUNT = 1000
PER_ROOT = 10
MAX_NODES = 20
MAX_HOPS = 10
HOPS = range(3, 7)
KINDS = ("chain", "tree", "comparison", "count")


@dataclass(frozen=True, kw_only=True)
class QuestionOptions(Options):
    kind: Annotated[
        Literal["chain", "tree", "comparison", "count", "mixed"], "The kind of question, or all that the corpus allows."
    ] = "mixed"
    hops: Annotated[
        str | None,
        "Look-ups that each need the one before, such as 4 or 2-5; 3-6 where the corpus allows.",
    ] = None
    depth: Annotated[int | None, "For --kind tree: the most edges from the root to a leaf."] = None
    branching: Annotated[int | None, "For --kind tree: the most children of a node; 2 by default."] = None
    nodes: Annotated[int | None, "For --kind tree: the most entities in a tree; 12 by default."] = None
    answers: Annotated[
        Literal["root", "attribute", "mixed"] | None,
        "For --kind tree: ask for the root, for one of its facts, or by default for a fact one time in three.",
    ] = None

    def __post_init__(self) -> None:
        at_least(1, depth=self.depth, branching=self.branching)
        if self.nodes is not None and not 2 <= self.nodes <= MAX_NODES:
            raise UsageError(f"--nodes {self.nodes} is out of range; use 2 to {MAX_NODES}")
        if self.answers not in (None, "root", "attribute", "mixed"):
            raise UsageError(f"--answers {self.answers} is unknown; use root, attribute or mixed")
        if self.kind not in (*KINDS, "mixed"):
            raise UsageError(f"--kind {self.kind} is unknown; use {', '.join(KINDS)} or mixed")
        if self._tree_options and self.kind not in ("tree", "mixed"):
            raise UsageError(f"{flag(self._tree_options[0])} is for --kind tree; leave out one of them")
        if self.hops is not None and self.hop_range[-1] > self._most_hops:
            raise UsageError(f"--hops {self.hops} does not fit in a tree of this --depth or --nodes; raise those")

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("tree",) if self._tree_options else KINDS if self.kind == "mixed" else (self.kind,)

    @property
    def hop_range(self) -> range:
        if self.hops is None:
            return range(min(HOPS[0], self._most_hops), min(HOPS[-1], self._most_hops) + 1)
        found = re.fullmatch(r"(\d{1,2})(?:[-–](\d{1,2}))?", str(self.hops).strip())
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= MAX_HOPS:
            raise UsageError(
                f"--hops {self.hops} is not a number or a range from 1 to {MAX_HOPS}; write it as 4 or 3-6"
            )
        return range(int(found[1]), int(found[2] or found[1]) + 1)

    @property
    def _most_hops(self) -> int:
        return min(self.depth or MAX_HOPS, (self.nodes or MAX_NODES) - 1)

    @property
    def _tree_options(self) -> list[str]:
        return list(self.changed("depth", "branching", "nodes", "answers"))
