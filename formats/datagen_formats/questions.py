"""A question, and the entity tree that proves its answer unique."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

import msgspec
import pyarrow as pa
from msgspec import Struct

from datagen_formats.schemas import column

QUESTIONS = "questions"
TEST_PERCENT = 5

QuestionKind = Literal["chain", "tree", "comparison", "count", "link"]
Unit = Literal["", "entity", "year", "number"]


class Clue(Struct, frozen=True, omit_defaults=True):
    """One thing that a question says of a hidden node. The predicate decides which of the other fields are used."""

    predicate: str
    child: int = 0
    """The node that the clue refers to. It is 0 if there is none, since the root is nobody's child."""
    wording: str = ""
    """The clue as a verb phrase, with `{}` for the child: "was born in {}"."""
    relation: str = ""
    single: bool = False
    """Whether the relation has one value by nature, as a birthplace has."""
    field: str = ""
    """The infobox field that states the clue."""
    category: str = ""
    phrase: str = ""
    unit: Unit = ""
    low: int = 0
    high: int = 0
    evidence: str = ""
    """The passage that supports the clue."""


class Node(Struct, frozen=True, omit_defaults=True):
    """An entity. The question describes it by its clues or, if it has none, names it."""

    title: str
    clues: tuple[Clue, ...] = ()
    kind: str = ""
    """The kind, in the relation table, that the question says it is of."""
    noun: str = ""
    is_person: bool = False
    name: str = ""
    """How the question names it, such as "the song “Hello”". It is empty for a hidden node."""

    @property
    def children(self) -> list[int]:
        return [clue.child for clue in self.clues if clue.child]


class Tree(Struct, frozen=True, omit_defaults=True):
    nodes: tuple[Node, ...]
    """The root comes first, and each child after its parent."""
    attribute: str = ""
    """The infobox field that is asked for, compared or counted. Without one, the answer is the root's title."""
    evidence: str = ""
    """The passages that state the attribute."""
    relation: str = ""
    single: bool = False
    unit: Unit = ""
    operation: Literal["", "least", "most", "count"] = ""
    wording: str = ""
    """The closing question, with `{}` for each root."""
    second_root: int = 0
    """In a comparison, the node that the root is compared with."""

    def __post_init__(self) -> None:
        edges = [(parent, child) for parent, node in enumerate(self.nodes) for child in node.children]
        if sorted([*self.roots, *(child for _, child in edges)]) != list(range(len(self.nodes))):
            raise ValueError("each node but a root must have one parent")
        if not all(self.nodes[root].clues for root in self.roots):
            raise ValueError("the tree has no root with clues")
        if any(child <= parent for parent, child in edges):
            raise ValueError("each child must come after its parent")

    @property
    def roots(self) -> list[int]:
        return [0, self.second_root] if self.second_root else [0]

    @property
    def hidden(self) -> list[int]:
        """The nodes that have to be found, each after its children."""
        return [index for root in self.roots for index in self.below(root) if self.nodes[index].clues]

    def below(self, index: int) -> Iterator[int]:
        """A node's descendants, each after its own children, and then the node itself."""
        for child in self.nodes[index].children:
            yield from self.below(child)
        yield index

    def depth(self, index: int = 0) -> int:
        """The number of edges on the longest path down from a node."""
        return max((1 + self.depth(child) for child in self.nodes[index].children), default=0)

    def masked(self) -> Self:
        """The same clues with no hidden title and no evidence. It tells no more than the question's text does."""

        def mask(node: Node) -> Node:
            clues = tuple(msgspec.structs.replace(clue, evidence="") for clue in node.clues)
            return msgspec.structs.replace(node, title="", clues=clues) if clues else node

        return msgspec.structs.replace(self, nodes=tuple(map(mask, self.nodes)), evidence="")


class Difficulty(Struct, frozen=True):
    depth: int
    nodes: int
    hidden_nodes: int
    clues: int
    candidates: int
    one_clue_matches: int
    tool_calls: int
    hops: int | None = None


class Question(Struct, frozen=True, kw_only=True):
    """One question with its answer and its tree. One from your own table may have only an `id` and a `question`."""

    id: str
    question: str
    answer: str | None = None
    aliases: tuple[str, ...] = ()
    root: str | None = None
    tree: Tree | None = None
    writer: str | None = None
    difficulty: Difficulty | None = None
    kind: QuestionKind | None = None
    """None for a user's own question, and for one of format 1."""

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
        if known.keys() >= set(Difficulty.__struct_fields__) - {"hops"}:
            known["difficulty"] = dict(known)
        return msgspec.convert(known, cls)


def split_of(root: str) -> str:
    """The split follows from the root alone, so that no seed's `train` shares a root with any seed's `test`."""
    digest = hashlib.blake2b(root.encode(errors="replace"), digest_size=8).digest()
    return "test" if int.from_bytes(digest) % 100 < TEST_PERCENT else "train"


SCHEMA = pa.schema(
    [
        column("id", pa.string(), "A hash of the question's text and tree."),
        column("question", pa.string(), "The text of the question."),
        column("answer", pa.string(), "The right answer."),
        column("aliases", pa.list_(pa.string()), "Other right ways to write the answer."),
        column("kind", pa.string(), "`chain`, `tree`, `comparison`, `count`, or `link` on a corpus without facts."),
        column("hops", pa.int32(), "The longest run of look-ups that each need the one before."),
        column("root", pa.string(), "The title of the entity that the question leads to."),
        column("tree", pa.string(), "JSON: the nodes, and each one's clues with their predicates and evidence."),
        column("writer", pa.string(), "`templates`, or the model that stated the facts or smoothed the text."),
        column("depth", pa.int32(), "Edges on the longest path from a root to a leaf."),
        column("nodes", pa.int32(), "Entities in the tree."),
        column("hidden_nodes", pa.int32(), "Entities that are described and not named, the root included."),
        column("clues", pa.int32(), "Clues in the tree."),
        column("candidates", pa.int32(), "Candidates that the rule-based teacher considers, over all hidden nodes."),
        column("one_clue_matches", pa.int32(), "Entities that fit the root's most telling clue."),
        column("tool_calls", pa.int32(), "Calls that the rule-based teacher needs to answer."),
    ]
)
