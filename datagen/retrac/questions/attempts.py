"""One attempt at a question. It follows from the corpus, the seed and its number, so any worker can make it."""

import hashlib
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from msgspec.structs import replace

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.grading.gold import own_aliases
from datagen.retrac.questions.measures import Measures
from datagen.retrac.questions.predicates import bare, values_of
from datagen.retrac.questions.settings import Shape
from datagen.retrac.questions.solver import Solver
from datagen.retrac.questions.trees import Grower
from datagen_filters.questions import CORPUS_RULES, TEXT_RULES
from datagen_filters.runner import Reason
from datagen_formats.questions import Question, Tree

TEMPLATES = "templates"

Outcome = Question | Reason


@lru_cache(1)
def grower_for(corpus: Corpus) -> Grower:
    return Grower(Solver(corpus))


@dataclass(frozen=True)
class Attempts:
    corpus: Corpus
    shape: Shape
    seed: int

    def __call__(self, numbers: range) -> list[Outcome]:
        grower, size = grower_for(self.corpus), len(self.corpus)
        # A stride with no factor in common with the size visits every article once before any twice.
        rng = Random(f"roots {self.seed}")
        start, stride = rng.randrange(size), int(size * rng.uniform(0.3, 0.7))
        while math.gcd(stride, size) != 1:
            stride += 1
        return [self._attempt(grower, (start + n * stride) % size, Random(f"tree {self.seed} {n}")) for n in numbers]

    def _attempt(self, grower: Grower, root: int, rng: Random) -> Outcome:
        if not grower.is_entity(root):
            return "root_is_no_entity"
        if (puzzle := grower.grow(root, self.shape, rng)) is None:
            return "no_unique_tree"
        if self.shape.answers == "attribute" and not puzzle.tree.attribute:
            return "no_attribute"
        answer, *aliases = answers_of(puzzle.tree, grower.solver)
        text, title = puzzle.text, puzzle.tree.nodes[0].title
        question = Question(
            id="q-" + hashlib.blake2b(f"{title}\n{text}".encode(), digest_size=8).hexdigest(),
            question=text,
            answer=answer,
            aliases=tuple(aliases),
            root=title,
            tree=puzzle.tree,
            writer=TEMPLATES,
        )
        measures = Measures(question, grower.solver)
        reasons = (rule(measures) for rule in (*TEXT_RULES, *CORPUS_RULES))
        return next(filter(None, reasons), None) or replace(question, difficulty=measures.difficulty)


def answers_of(tree: Tree, solver: Solver) -> list[str]:
    """The answer, then its aliases. Empty if the corpus lacks the root or its attribute."""
    if (number := solver.number(tree.nodes[0].title)) is None:
        return []
    article = solver.article(number)
    if tree.attribute:
        if not (values := values_of(tree.attribute, article.facts)):
            return []
        if values[0] not in article.links:
            return list(dict.fromkeys(_spellings(values[0])))
        article = solver.article(solver.number(values[0]))
    return [article.title, *own_aliases(article.title, [bare(article.title), *article.redirects], solver.number)]


def _spellings(value: str) -> list[str]:
    """A number also without its commas, and a date in both orders."""
    return [
        value,
        value.replace(",", "") if re.fullmatch(r"[\d,]+", value) else value,
        re.sub(r"^(\d\d?) ([A-Z][a-z]+) (\d{3,4})$", r"\2 \1, \3", value),
        re.sub(r"^([A-Z][a-z]+) (\d\d?), (\d{3,4})$", r"\2 \1 \3", value),
    ]
