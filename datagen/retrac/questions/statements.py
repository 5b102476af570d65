"""Has a model state the fact behind one link at a time, and checks what it says against the sentence."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from datagen.retrac.corpus.words import words
from datagen.retrac.questions.clues import CLUE_TYPES
from datagen.retrac.questions.graph import FactGraph
from datagen.retrac.questions.passages import definition_of
from datagen_formats.articles import Article, without_qualifier
from datagen_formats.questions import Clue, Tree

_MOST_WORDS = 10
_OPENING_CHARS, _LEAD_CHARS = 6000, 500
_LIFE_DATES = re.compile(r"\bborn\b|\d{3,4}[^()]{0,40}[–—-][^()]{0,40}\d{3,4}[^()]{0,20}\)")
# The noun must be what the subject is said to be, and not a later one such as "states" in "queen of sixteen states".
_DEFINED_AS = r" (?:is|was) (?:an?|the) (?:(?!of |in |that |which )[\w'-]+,? ){0,5}"
_VAGUE = re.compile(r"\b(?:he|she|him|it|they|them|this|these|also|not|no|never|and|or|but|who|which|that)\b")
_GENDERED = re.compile(r"\b(?:his|her)\b")


@dataclass(frozen=True)
class FactStater:
    """Words a tree of prose clues that has already passed every proof."""

    graph: FactGraph
    ask: Callable[..., str]
    """Sends the prompt of a name, filled with the keywords, and gives the reply's text."""

    def worded(self, tree: Tree, entities: list[int]) -> Tree | tuple[int, int] | None:
        """The tree with its wordings and nouns, or the first link that gave no fact, or None if a noun is lacking."""
        nodes = list(tree.nodes)
        for index in tree.hidden:
            clues = []
            for clue in nodes[index].clues:
                is_forward = CLUE_TYPES[clue.predicate].on_own_page
                ends = (index, clue.child) if is_forward else (clue.child, index)
                subject, value = (without_qualifier(nodes[end].title) for end in ends)
                statement = self.ask("fact", subject=subject, value=value, passage=clue.evidence)
                if not (relation := checked_relation(statement, subject, value, clue)):
                    return entities[index], entities[clue.child]
                clues.append(replace(clue, wording=f"{relation} {{}}" if is_forward else f"{{}} {relation}"))
            nodes[index] = replace(nodes[index], clues=tuple(clues))
        for index, node in enumerate(nodes):
            article = self.graph.article(entities[index])
            if not node.clues:
                nodes[index] = replace(node, name=_name_in_a_sentence(article))
            elif (kind := self._kind_of(article)) is None:
                return None
            else:
                nodes[index] = replace(node, noun=kind[0], is_person=kind[1])
        # "Which navy Cook volunteered for?" is no sentence, so such a root is asked for in other words.
        is_object = not CLUE_TYPES[nodes[0].clues[0].predicate].on_own_page
        closing = ("Who is {}?" if nodes[0].is_person else "What is the name of {}?") * is_object
        return replace(tree, nodes=tuple(nodes), wording=closing)

    def _kind_of(self, article: Article) -> tuple[str, bool] | None:
        """A noun for the article's subject that its first sentence bears out, and whether that is a person."""
        lead = definition_of(article.text)
        # A small model calls countries persons, so that is told from the dates in the sentence and the page's pronouns.
        pronouns = Counter(words(article.text[:_OPENING_CHARS]))
        is_personal = sum(pronouns[word] for word in ("he", "his", "she", "her")) > pronouns["it"] + pronouns["its"]
        is_person = is_personal and bool(_LIFE_DATES.search(article.text[:_LEAD_CHARS]))
        reply = self.ask("noun", name=without_qualifier(article.title), passage=lead).partition("\n")[0]
        # Of "English county town", the last word is the noun.
        noun = reply.strip(" .").rpartition(" ")[2]
        if re.fullmatch(r"[a-z]+(?:[^s]|ss)", noun) and re.search(rf"{_DEFINED_AS}{noun}\b", lead):
            return noun, is_person
        return ("person", True) if is_person else None


def _name_in_a_sentence(article: Article) -> str:
    """The title without its qualifier, after "the" if that is how its own page mostly writes it."""
    name = without_qualifier(article.title)
    if article.text.count(f" {name.lower()}") > article.text.count(f" {name}"):
        return name.lower()
    return f"the {name}" if 2 * article.text.lower().count(f"the {name.lower()}") > article.text.count(name) else name


def checked_relation(statement: str, subject: str, value: str, clue: Clue) -> str:
    """The verb phrase of a statement "subject | verb phrase | value", or "" if it cannot be trusted.

    It must have both names and no other name or number, keep to the sentence's words, and end in those that stand
    before the value there.
    """
    pattern = rf"(?:Fact: )?(?:The )?{re.escape(subject)} \| ([^|]+?)(?: the)? \| (?:the )?{re.escape(value)}\.?"
    if not (found := re.fullmatch(pattern, statement.partition("\n")[0].strip(), re.IGNORECASE)):
        return ""
    relation = _GENDERED.sub("their", found[1])
    if not re.fullmatch(r"[a-z][a-z -]*", relation) or len(relation.split()) > _MOST_WORDS or _VAGUE.search(relation):
        return ""
    stems = {word[:4] for word in words(f"{clue.evidence} their")}
    is_invented = any(len(word) > 4 and word[:4] not in stems for word in words(relation))
    return relation if f" {relation}".endswith(f" {clue.phrase}") and not is_invented else ""
