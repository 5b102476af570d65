"""Refuses the options of a search that none of its strategies or scorers would read."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from datagen.lintree.search.choice import ChosenScorer
from datagen.lintree.search.settings import SearchOptions
from datagen.llm.options import ServerOptions
from datagen.runtime.options import refuse_unused

# The scorers that can report calls and tokens.
_COUNTING = {"rate", "propose", "python"}


def check_options_act(
    options: SearchOptions, searches: Collection[str], scorers: Sequence[ChosenScorer], server: Mapping[str, Any]
) -> None:
    """`searches` are named as `--search` names them, and `server` holds the keywords for a scorer's server."""
    kinds = {scorer.kind for scorer in scorers}
    if "beam" not in searches:
        refuse_unused("without --search beam", options.changed("beam_width"))
    if not any(search in ("beam", "trajectory") or search.startswith("best-of-") for search in searches):
        refuse_unused("without --search beam", options.changed("policy_weight", "cost_weight"))
    if "mcts" not in searches:
        refuse_unused("without --search mcts", options.changed("exploration"))
    if not kinds & _COUNTING:
        refuse_unused("with a scorer that makes no calls", options.changed("max_scorer_calls", "max_scorer_tokens"))
    if kinds <= {"rule", "random"}:
        refuse_unused("with the rule and random scorers", options.changed("max_scorer_seconds"))
    if not any(scorer.server for scorer in scorers):
        refuse_unused("without --scorer rate:MODEL or propose:MODEL", ServerOptions.take(dict(server)).changed())
