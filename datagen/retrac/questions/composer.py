"""Turns an entity tree into the text of a question.

A hidden node with one clue can stand inside another's sentence as a noun phrase: "the singer who recorded X". Any
other node gets a sentence of its own, and is afterwards "that singer", or "the second singer" if there are several.
"""

import re
from collections import Counter
from itertools import takewhile
from random import Random

from datagen.retrac.corpus.relations import RelationTable
from datagen.retrac.corpus.words import indefinite
from datagen.retrac.questions.clues import CLUE_TYPES
from datagen.retrac.questions.wording import PREPOSITION, listed, qualifier, sentence, span, with_object
from datagen_formats.questions import Clue, Node, Tree

_NESTED_PHRASES = 2
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()  # noqa: SIM905
_LETTERS = "ABCDEFGHJKLMNPQRSTUV"
# A wording such as "is the capital of {}" holds a noun phrase already.
_COPULA = re.compile(r"(?:is|was) (?=(?:the|an?) )")
_PLURAL_SLOT = re.compile(r"\{\} as an? ((?:\w+ )?\w+(?<!party))$")


def noun_phrase(node: Node, verb_phrase: str, definite: bool) -> str:
    """Make "the capital of France" of "is the capital of France", and "a river that crosses it" of "crosses it"."""
    if len(node.clues) == 1 and (copula := _COPULA.match(verb_phrase)):
        return verb_phrase[copula.end() :]
    head = f"the {node.noun or 'article'}" if definite else indefinite(node.noun)
    if not _is_object(node):
        return f"{head} {'who' if node.is_person else 'that'} {verb_phrase}"
    # "The city to which Wagner moved in the 1840s" keeps the preposition away from the date.
    clause, _, last = verb_phrase.rpartition(" ")
    if re.fullmatch(PREPOSITION, last):
        return f"{head} {last} {'whom' if node.is_person else 'which'} {clause}{qualifier(node.clues[0])}"
    return f"{head} {'whom' if node.is_person else 'that'} {verb_phrase}{qualifier(node.clues[0])}"


def _is_object(node: Node) -> bool:
    """Whether the node's one clue has the child as its subject, as a clue from the child's prose does."""
    return node.clues[0].wording.startswith("{}")


def _can_merge(node: Node) -> bool:
    """Whether a node's two clues say the same of two children, as in "signed both A and B"."""
    if len(node.children) != 2 or len(node.clues) != 2:
        return False
    one, other = node.clues
    is_alike = one.relation and (one.relation, one.predicate) == (other.relation, other.predicate)
    return bool(is_alike or one.wording == other.wording) and all(
        "{} as a" not in each.wording or _PLURAL_SLOT.search(each.wording) for each in node.clues
    )


def _shared_verb(one: str, other: str) -> str:
    """The opening words that the second wording need not repeat: "held office" before "during the reign of {}"."""
    shared = [
        word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one.split(), other.split(), strict=False))
    ]
    while shared and re.fullmatch(rf"{PREPOSITION}|the|an?|\{{\}}", shared[-1]):
        shared = shared[:-1]
    follows = other.split()[len(shared) :]
    return f"{' '.join(shared)} " if len(shared) > 1 and re.fullmatch(rf"{PREPOSITION}|an?", follows[0]) else ""


def compose_link_question(tree: Tree) -> str:
    """A link question has no nouns to go by, so each hidden article gets a letter."""
    names = {index: node.name for index, node in enumerate(tree.nodes)}
    names |= dict(zip(tree.hidden, _LETTERS, strict=False)) | {0: "X"}
    sentences = [
        f"Article {names[index]} {listed([clue.wording.replace('{}', names[clue.child]) for clue in node.clues])}."
        for index in tree.hidden
        for node in [tree.nodes[index]]
    ]
    return " ".join([*sentences, "What is the title of article X?"])


class Composer:
    def __init__(self, tree: Tree, table: RelationTable) -> None:
        self._tree, self._nodes, self._table, self._rng = tree, tree.nodes, table, Random(tree.nodes[0].title)
        self._inline: set[int] = set()
        self._last_clue: dict[int, Clue] = {}
        self._introduced: list[int] = []

    def text(self) -> str:
        self._plan()
        tree = self._tree
        own_sentence = [index for index in tree.hidden if index not in self._inline and (index or tree.wording)]
        sentences = [sentence(self._introduce(index)) for index in own_sentence]
        question = tree.wording.format(*map(self._refer_to, tree.roots)) if tree.wording else self._ask_for_root()
        return " ".join([*sentences, question[:1].upper() + question[1:]])

    def _ask_for_root(self) -> str:
        root, clue = self._nodes[0], self._nodes[0].clues[0]
        which = f"which {'other ' * any(self._nodes[each].noun == root.noun for each in self._introduced)}{root.noun}"
        if _is_object(root):
            return f"{with_object(clue, self._refer_to(clue.child), which)}?"
        says_noun = root.noun != "person" and (self._says_noun(0) or " the " not in clue.wording[:8])
        return f"{which if says_noun else 'who' if root.is_person else 'what'} {self._verb_phrases(0)}?"

    def _plan(self) -> None:
        """Decide which nodes stand inside another's sentence, so that "that singer" can mean only one of them."""
        apart: set[int] = set()
        while True:
            self._inline = set()
            for root in self._tree.roots:
                if self._tree.wording:
                    # In "Where was a singer who married X born?", the last word is too far from its subject.
                    is_plain = self._tree.second_root and self._nodes[root].clues[0].wording.endswith("{}")
                    relative_clauses = int(is_plain or self._tree.wording.endswith("{}?"))
                    self._place(root, _NESTED_PHRASES // len(self._tree.roots), relative_clauses, apart)
                else:
                    self._place(root, 0, 0, apart)
            if not (clashes := self._clashes()):
                return
            apart.add(max(clashes))

    def _clashes(self) -> list[int]:
        """The inline nodes that say the noun of a node with its own sentence. A reader would count them among those."""
        introduced = (
            index for index in self._tree.hidden if index not in self._inline and (index or self._tree.wording)
        )
        nouns = Counter(self._nodes[index].noun for index in introduced)
        # "A successor of X" does not say "person", but a reader counts it once there is a "first" and a "second".
        return [index for index in self._inline if nouns[self._nodes[index].noun] > (not self._says_noun(index))]

    def _place(self, index: int, room: int, relative_clauses: int, apart: set[int]) -> None:
        """Put a node inline if the sentence has room for one more noun phrase, and go on to its children."""
        node = self._nodes[index]
        if not node.clues:
            return
        # A clause with "both" in it is as much as one sentence can hold.
        size = len(node.clues)
        clauses = self._says_noun(index) or not node.clues[0].wording.endswith("{}")
        if room >= size and self._can_be_inline(index) and index not in apart and clauses <= relative_clauses:
            self._inline.add(index)
            room, relative_clauses = room - size, relative_clauses - clauses
        else:
            room, relative_clauses = _NESTED_PHRASES - _can_merge(node), 1
        # Only a sentence's last clue holds a clause, or nobody could tell where that clause ends.
        last = self._last_clue[index] = max(
            reversed(node.clues), key=lambda clue: (self._can_be_inline(clue.child), clue.child > 0)
        )
        for clue in node.clues:
            if clue.child:
                ends_with_slot = clue.wording.endswith("{}")
                # "Had a deputy of X as a deputy" is a riddle, so such a slot holds only a name or "that person".
                has_room = clue is last and "{} as a" not in clue.wording
                self._place(clue.child, room * has_room, relative_clauses * ends_with_slot, apart)

    def _can_be_inline(self, index: int) -> bool:
        node = self._nodes[index]
        has_only_names = not any(self._nodes[child].clues for child in node.children)
        return len(node.clues) == 1 or (_can_merge(node) and has_only_names)

    def _says_noun(self, index: int) -> bool:
        """Whether a node's noun phrase is its noun and a relative clause."""
        clues = self._nodes[index].clues
        return len(clues) > 1 or not _COPULA.match(clues[0].wording)

    def _introduce(self, index: int) -> str:
        node, clue = self._nodes[index], self._nodes[index].clues[0]
        earlier = sum(self._nodes[other].noun == node.noun for other in self._introduced)
        subject = indefinite(f"{_ORDINALS[earlier]} {node.noun}" if earlier else node.noun)
        # A name such as "the Rangers" would need a plural verb as the subject.
        is_plural = clue.relation and self._nodes[clue.child].name.endswith("s")
        if len(node.clues) > 1 or CLUE_TYPES[clue.predicate].on_own_page or is_plural:
            self._introduced.append(index)
            return f"{subject} {self._verb_phrases(index)}"
        # "X was born in a certain town" reads better than "A town is the birthplace of X".
        child, thing = self._refer_to(clue.child), subject if earlier else f"a certain {node.noun}"
        self._introduced.append(index)
        if _is_object(node):
            return with_object(clue, child, thing)
        return f"{child} {self._rng.choice(self._table.relations[clue.relation].forward).replace('{}', thing)}"

    def _verb_phrases(self, index: int) -> str:
        last = self._last_clue[index]
        clues = sorted(self._nodes[index].clues, key=lambda clue: clue is last)
        names = [self._refer_to(clue.child) if clue.child else "" for clue in clues]
        phrases = [clue.wording.replace("{}", name) for clue, name in zip(clues, names, strict=True)]
        if _can_merge(self._nodes[index]):
            return _PLURAL_SLOT.sub(r"{} as \1s", last.wording).replace("{}", f"both {listed(names)}")
        if len(clues) == 2 and last.wording == f"{clues[0].wording.removesuffix(span(clues[0]))}in {{}}":
            return f"{phrases[0]} in {names[1]}"
        if len(clues) == 2:
            phrases[1] = phrases[1].removeprefix(_shared_verb(clues[0].wording, last.wording))
        is_tangled = any(mark in phrase for phrase in phrases[:-1] for mark in (" and ", ", "))
        return f"{', '.join(phrases[:-1])}, and {phrases[-1]}" if is_tangled else listed(phrases)

    def _refer_to(self, index: int) -> str:
        node = self._nodes[index]
        if not node.clues:
            # After "the band Heart", "that band" would seem to mean Heart.
            taken = "|".join(self._nodes[other].noun for other in self._tree.hidden if other not in self._inline)
            return re.sub(rf"^the (?:{taken}) (?=[“A-Z])", "", node.name)
        if index in self._inline:
            clue = node.clues[0]
            is_only_one = len(node.clues) == 1 and clue.single and not CLUE_TYPES[clue.predicate].on_own_page
            return noun_phrase(node, self._verb_phrases(index), definite=is_only_one)
        alike = [other for other in self._introduced if self._nodes[other].noun == node.noun]
        return f"that {node.noun}" if len(alike) == 1 else f"the {_ORDINALS[alike.index(index)]} {node.noun}"
