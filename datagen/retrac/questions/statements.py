"""Has a model state the fact behind one link at a time, and checks what it says against the sentence."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from datagen.retrac.corpus.words import words
from datagen.retrac.questions.clues import CLUE_TYPES
from datagen.retrac.questions.graph import FactGraph
from datagen.retrac.questions.passages import definition_of
from datagen.retrac.questions.prose import InverseStatementClue, StatementClue, pronoun_of
from datagen.retrac.questions.prose_facts import SUBJECT_NOUNS, own_name
from datagen.retrac.questions.wording import GAP, PREPOSITION
from datagen_formats.articles import Article, without_qualifier
from datagen_formats.questions import Clue, Tree

_MOST_WORDS = 10
_LEAD_CHARS = 2000
_LIFE_DATES = re.compile(r"\bborn\b|\d{3,4}[^()]{0,40}[–—-][^()]{0,40}\d{3,4}[^()]{0,20}\)")
# The noun must be what the subject is said to be, and not a later one such as "states" in "queen of sixteen states".
_DEFINED_AS = r" (?:is|was|are) (?:an?|the|one of the) (?:(?!of |in |that |which )[\w'-]+,? ){0,5}"
_NOUN_ENDS = rf"s?(?: ?[,.;(]| (?:{PREPOSITION}|and|or|that|wh\w+|\w+(?:ed|ing|ly|th|st)|known)\b)"
_VAGUE_NOUNS = re.compile("area|body|entity|figure|form|group|half|head|kind|member|name|one|part|term|type")
_SAME_AS_COUNTRY = {"nation", "nation-state", "republic", "kingdom"}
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
                subject, value = (without_qualifier(nodes[end].title).partition(",")[0] for end in ends)
                # A small model does not see that "It borders" speaks of the subject.
                passage = f"{subject} {clue.evidence[3:]}" if clue.evidence.startswith("It ") else clue.evidence
                statement = self.ask("fact", subject=subject, value=value, passage=passage)
                if not (relation := checked_relation(statement, subject, value, clue)):
                    return entities[index], entities[clue.child]
                clues.append((StatementClue if is_forward else InverseStatementClue).worded(clue, relation))
            nodes[index] = replace(nodes[index], clues=tuple(clues))
        for index, node in enumerate(nodes):
            article = self.graph.article(entities[index])
            if not node.clues:
                nodes[index] = replace(node, name=_name_in_a_sentence(article))
            elif (kind := self._kind_of(article)) is None:
                return None
            else:
                nodes[index] = replace(node, noun=kind[0], is_person=kind[1])
        return replace(tree, nodes=tuple(nodes))

    def _kind_of(self, article: Article) -> tuple[str, bool] | None:
        """A noun for the article's subject that its page bears out, and whether that is a person."""
        name = own_name(article.title)
        # A small model calls countries persons, so that is told from the page's pronouns and its dates.
        is_person = pronoun_of(article) != "it" and bool(_LIFE_DATES.search(article.text[:_LEAD_CHARS]))
        if definition := definition_of(name, article.text):
            reply = self.ask("noun", name=without_qualifier(article.title), passage=definition).partition("\n")[0]
            # Of "English county town", the last word is the noun.
            noun = reply.strip(" .()").rpartition(" ")[2].lower()
            if re.fullmatch(r"[a-z-]+(?:[a-rt-z]|ss)", noun) and not _VAGUE_NOUNS.fullmatch(noun):
                # Not every reader would take a "nation" or a "republic" for any country.
                plain = "country" if noun in _SAME_AS_COUNTRY else noun
                is_defining = re.search(_DEFINED_AS + noun + _NOUN_ENDS, definition, re.IGNORECASE)
                is_called_so = plain in SUBJECT_NOUNS and f"the {plain}" in article.text.lower()
                if is_defining or is_called_so or noun == name.lower().rpartition(" ")[2]:
                    return plain, is_person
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
    # A model may put the second bar anywhere, and go on after the value. "War of the Pacific" is not the value "War".
    line = " ".join(statement.partition("\n")[0].replace("|", " ").split())
    pattern = rf"(?:Fact: )?(?:The )?{re.escape(subject)} (.+?)(?: the)? {re.escape(value)}(?!\w| of )"
    if not (found := re.match(pattern, line, re.IGNORECASE)):
        return ""
    # Of "captured and annexed by", only the last verb leads to the value for sure.
    relation, phrase = _GENDERED.sub("their", re.sub(r"^[a-z]+ and ", "", found[1])), clue.phrase.partition(GAP)[0]
    # The program adds a border's direction, as it adds a decade.
    if phrase != clue.phrase:
        return phrase if re.search("border|bound", relation) else ""
    if not re.fullmatch(r"[a-z][a-z '-]*", relation) or len(relation.split()) > _MOST_WORDS or _VAGUE.search(relation):
        return ""
    stems = {word[:4] for word in words(f"{clue.evidence} their")}
    is_invented = any(len(word) > 4 and word[:4] not in stems for word in words(relation))
    # "Written by" is no verb phrase, and "later" has lost its meaning outside the page.
    relation = re.sub(r"^(?=born |\w+ by$)", "was ", re.sub(r"\b(?:later|then|again|now) ", "", relation))
    ending = re.sub(r" (?:at|in)$", " (?:at|in)", phrase)
    return relation if re.search(rf"\b{ending}$", relation) and not is_invented else ""
