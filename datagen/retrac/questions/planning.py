"""Finds out which questions a corpus allows, by making a few."""

from collections.abc import Iterator
from dataclasses import replace

from datagen.retrac.questions.attempts import FACT_CLUES, LINK_CLUES, PROSE_CLUES, Attempts
from datagen.retrac.questions.graph import FactGraph
from datagen.retrac.questions.proofs import LONG_HIDDEN_NODES
from datagen.retrac.questions.sampler import TreeShape
from datagen.retrac.questions.settings import MAX_NODES, QuestionOptions
from datagen.runtime.terminal import log
from datagen_formats.errors import UsageError

_TRIAL_ATTEMPTS = 1000
_TRIAL_ROOTS = 8
_ATTRIBUTE_CHANCES = {"root": 0.0, "attribute": 1.0}
# With the turn that answers, this makes the 15 turns that the paper's filter asks for.
_LONG_CALLS = 14


def plan_attempts(graph: FactGraph, wanted: QuestionOptions, seed: int, has_writer: bool = False) -> Attempts:
    """Questions from facts, with fewer hops if need be. If the corpus has too few facts, from prose or links."""
    branching, hops = wanted.branching or 2, wanted.hop_range
    shape = TreeShape(
        most_clues=min(3, max(2, branching)),
        most_children=branching,
        most_nodes=wanted.nodes or max(TreeShape().most_nodes, 2 * hops[-1]),
    )
    chance = _ATTRIBUTE_CHANCES.get(wanted.answers or "", 1 / 3)
    asked_for = Attempts(graph, seed, _allowed_kinds(graph, wanted.kinds), hops, shape, chance)
    plans = list(_fallbacks(asked_for, wanted, has_writer)) or [asked_for]
    plan = next(filter(_gives_questions, plans[:-1]), plans[-1])
    if plan.hops != hops:
        log.warning("warning: this corpus gives too few questions of %s hops or more, so these have fewer", hops[0])
    if plan.predicates == LINK_CLUES:
        log.warning(
            "warning: this corpus has too few infobox facts, so the questions speak of articles and links. They teach "
            "multi-step search with operators, and are not natural questions; for those, add --writer MODEL"
        )
    return plan


def plan_long_attempts(graph: FactGraph, seed: int) -> Attempts:
    """Trees that take the rule-based teacher a full round or, where the corpus has none, the usual questions."""
    shape = TreeShape(most_nodes=MAX_NODES, hide_chance=0.8, search_weight=6.0)
    long = Attempts(
        graph, seed, ("tree",), range(4, 7), shape, fewest_hidden=LONG_HIDDEN_NODES, fewest_calls=_LONG_CALLS
    )
    usual = plan_attempts(graph, QuestionOptions(), seed)
    if _gives_questions(long := replace(long, predicates=usual.predicates)):
        return long
    log.warning("warning: this corpus gives few long questions, so --min-turns may drop most rounds; lower it")
    return usual


def _allowed_kinds(graph: FactGraph, kinds: tuple[str, ...]) -> tuple[str, ...]:
    refusals = {
        "count": "" if graph.corpus.fictional else "works only on the fictional corpus, since no real one is complete",
        "comparison": "" if graph.has_quantities else "needs facts with years or amounts, and this corpus has none",
    }
    if not (allowed := tuple(kind for kind in kinds if not refusals.get(kind))):
        raise UsageError(f"--kind {kinds[0]} {refusals[kinds[0]]}; use --kind chain or --kind tree")
    return allowed


def _fallbacks(attempts: Attempts, wanted: QuestionOptions, has_writer: bool) -> Iterator[Attempts]:
    fewer = range(attempts.hops[0] - 1, 1, -1) if wanted.hops is None else ()
    hop_ranges = [attempts.hops, *(range(low, attempts.hops.stop) for low in fewer)]
    if any(attempts.graph.frequencies.values()):
        yield from (replace(attempts, hops=hops, predicates=FACT_CLUES) for hops in hop_ranges)
    if attempts.attribute_chance == 1 or attempts.graph.corpus.fictional:
        return
    if has_writer:
        # Each link of a tree costs the writer a request, so its trees hide no more than the hops need.
        shape = attempts.shape._replace(hides_root_children=False, hide_chance=0)
        other = replace(attempts, predicates=PROSE_CLUES, shape=shape)
    else:
        other = replace(attempts, predicates=LINK_CLUES)
    if kinds := tuple(kind for kind in attempts.kinds if kind == "tree" or (kind == "chain" and has_writer)):
        yield from (replace(other, hops=hops, kinds=kinds) for hops in hop_ranges)


def _gives_questions(attempts: Attempts) -> bool:
    """The trial has a seed of its own, so that every seed gets the same plan."""
    trial, roots = replace(attempts, seed=-1), set()
    # Few pages of prose have a sentence that makes a clue, and an attempt at any other costs next to nothing.
    for number in range(_TRIAL_ATTEMPTS * (5 if attempts.predicates == PROSE_CLUES else 1)):
        roots |= {each.root for each in trial(range(number, number + 1)) if not isinstance(each, str)}
        if len(roots) == _TRIAL_ROOTS:
            return True
    return False
