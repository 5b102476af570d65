"""A tree while it is being grown or read back, before its nodes have numbers."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from datagen_formats.questions import Clue, LinksTo, Node


@dataclass(eq=False, slots=True)
class Branch:
    title: str
    clues: list[Clue] = field(default_factory=list)
    children: list["Branch"] = field(default_factory=list)
    """What the links among `clues` lead to, in their order."""


def numbered(root: Branch) -> tuple[Node, ...]:
    """The nodes in such an order that, read backwards, each sub-tree is finished before the next is begun."""
    order: list[Branch] = []
    waiting = [root]
    while waiting:
        order.append(waiting.pop())
        waiting += order[-1].children
    nodes = []
    for branch in order:
        numbers = map(order.index, branch.children)
        clues = (replace(clue, child=next(numbers)) if isinstance(clue, LinksTo) else clue for clue in branch.clues)
        nodes.append(Node(branch.title, tuple(clues)))
    return tuple(nodes)
