"""A question, and the entity tree that proves its answer unique."""

import hashlib
from collections.abc import Mapping
from typing import Any, Literal, Self

import msgspec
import pyarrow as pa
from msgspec import Struct

from datagen_formats.schemas import column

QUESTIONS = "questions"
TEST_PERCENT = 5


class _Clue(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="predicate"):
    evidence: str = ""
    """The passage of the node's own article that supports the clue."""


class InCategory(_Clue, frozen=True, tag="in_category"):
    category: str


class LinksTo(_Clue, frozen=True, tag="links_to"):
    """The article links to a solution of the node `child`. With a `field`, that fact also names it."""

    child: int
    field: str = ""


class Mentions(_Clue, frozen=True, tag="mentions"):
    phrase: str


class InRange(_Clue, frozen=True, tag="in_range"):
    """The fact `field` gives a year or a number from `low` to `high`. With no field, the text has such a year."""

    unit: Literal["year", "number"]
    low: int
    high: int
    field: str = ""


Clue = InCategory | LinksTo | Mentions | InRange


class Node(Struct, frozen=True, omit_defaults=True):
    """An article. The question describes it by its clues or, if it has none, names it."""

    title: str
    clues: tuple[Clue, ...] = ()

    @property
    def links(self) -> list[LinksTo]:
        return [clue for clue in self.clues if isinstance(clue, LinksTo)]


class Tree(Struct, frozen=True, omit_defaults=True):
    nodes: tuple[Node, ...]
    """The root comes first, and each child after its parent."""
    attribute: str = ""
    """The fact of the root that is asked for. Without one, the answer is the root's title."""
    evidence: str = ""
    """The passage that gives the attribute."""

    def __post_init__(self) -> None:
        if not self.nodes or not self.nodes[0].clues:
            raise ValueError("the tree has no root with clues")
        edges = [(parent, link.child) for parent, node in enumerate(self.nodes) for link in node.links]
        if sorted(child for _, child in edges) != list(range(1, len(self.nodes))):
            raise ValueError("each node but the root must have one parent")
        if any(child <= parent for parent, child in edges):
            raise ValueError("each child must come after its parent")

    @property
    def hidden(self) -> list[int]:
        """The nodes that have to be found, from the leaves up."""
        return [index for index in reversed(range(len(self.nodes))) if self.nodes[index].clues]

    def depth(self, index: int = 0) -> int:
        """The links on the longest path down from a node."""
        return max((1 + self.depth(link.child) for link in self.nodes[index].links), default=0)


class Difficulty(Struct, frozen=True):
    depth: int
    nodes: int
    hidden_nodes: int
    clues: int
    candidates: int
    one_clue_matches: int
    tool_calls: int


class Question(Struct, frozen=True, kw_only=True):
    """Only `id` and `question` are certain, since users bring questions of their own."""

    id: str
    question: str
    answer: str | None = None
    aliases: tuple[str, ...] = ()
    root: str | None = None
    tree: Tree | None = None
    writer: str | None = None
    difficulty: Difficulty | None = None

    @property
    def split(self) -> str:
        return split_of(self.root or self.question)

    @property
    def answers(self) -> tuple[str, ...]:
        """Every right answer; none if the answer is unknown."""
        return (self.answer, *self.aliases) if self.answer else ()

    def to_row(self) -> dict[str, Any]:
        row = msgspec.structs.asdict(self)
        figures = row.pop("difficulty")
        row["tree"] = self.tree and msgspec.json.encode(self.tree).decode()
        return row | (msgspec.structs.asdict(figures) if figures else {})

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """Raises `msgspec.DecodeError` for a row that is not a question."""
        known = {name: value for name, value in row.items() if value is not None}
        if "tree" in known:
            known["tree"] = msgspec.json.decode(msgspec.convert(known["tree"], str))
        if known.keys() >= set(Difficulty.__struct_fields__):
            known["difficulty"] = dict(known)
        return msgspec.convert(known, cls)


def split_of(root: str) -> str:
    """The split follows from the root alone, so that no seed's `train` shares a root with any seed's `test`."""
    digest = hashlib.blake2b(root.encode(errors="replace"), digest_size=8).digest()
    return "test" if int.from_bytes(digest) % 100 < TEST_PERCENT else "train"


SCHEMA = pa.schema(
    [
        column("id", pa.string(), "Identifies the question."),
        column("question", pa.string(), "The text of the question."),
        column("answer", pa.string(), "The root's title, or the attribute of it that is asked for."),
        column("aliases", pa.list_(pa.string()), "Other right ways to write the answer."),
        column("root", pa.string(), "The title of the article that the question describes."),
        column("tree", pa.string(), "JSON: the nodes, and each one's clues with their predicates and evidence."),
        column("writer", pa.string(), "`templates`, or the model that worded the question."),
        column("depth", pa.int32(), "Links on the longest path from the root to a leaf."),
        column("nodes", pa.int32(), "Articles in the tree."),
        column("hidden_nodes", pa.int32(), "Articles that are described and not named, the root included."),
        column("clues", pa.int32(), "Predicates in the tree."),
        column("candidates", pa.int32(), "Hits, summed over the hidden nodes, of a search for each one's clues."),
        column("one_clue_matches", pa.int32(), "Articles of the root's kind that fit its most telling clue."),
        column("tool_calls", pa.int32(), "Calls that it takes to run those searches and open their hits in order."),
    ]
)
