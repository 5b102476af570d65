"""The shape of the trees that questions are made from. Each field is a keyword, a flag and that flag's help."""

from dataclasses import dataclass
from typing import Annotated, Literal

from datagen.runtime.options import Options, at_least
from datagen_formats.errors import UsageError

COUNT = 1000
PER_ROOT = 10
MAX_NODES = 20


@dataclass(frozen=True, kw_only=True)
class Shape(Options):
    depth: Annotated[int, "The most links from the root to a leaf."] = 4
    branching: Annotated[int, "The most children of a node; 1 makes paths."] = 2
    nodes: Annotated[int, "The most articles in a tree."] = 10
    answers: Annotated[
        Literal["root", "attribute", "mixed"],
        "Ask for the root, for one of its facts, or for a fact one time in three.",
    ] = "mixed"

    def __post_init__(self) -> None:
        at_least(1, depth=self.depth, branching=self.branching)
        if not 2 <= self.nodes <= MAX_NODES:
            raise UsageError(f"--nodes {self.nodes} is out of range; use 2 to {MAX_NODES}")
        if self.answers not in ("root", "attribute", "mixed"):
            raise UsageError(f"--answers {self.answers} is unknown; use root, attribute or mixed")
