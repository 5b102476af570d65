"""Turns the value of `--scorer` into a scorer, and refuses the options that would have no effect with it."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

from datagen.lintree.search.run import AnyScorer
from datagen.lintree.search.scorers import Oracle, Scorer
from datagen.lintree.search.settings import SearchOptions
from datagen.llm.cache import with_generation
from datagen.llm.options import ServerOptions
from datagen.runtime.options import refuse_unused, require
from datagen.runtime.plugins import load_plugin
from datagen_formats.errors import UsageError
from datagen_formats.manifest import Input, Recipe

ScorerChoice = str | Scorer
"""What the user passes as `scorer`: a name such as `rule` or `rate:MODEL`, or a function."""

_KINDS_WITHOUT_TARGET = ("rule", "random", "oracle")
_KINDS_WITH_TARGET = {"rate": "MODEL", "propose": "MODEL", "head": "FOLDER", "python": "FILE.py:NAME"}
_KINDS_THAT_COUNT_CALLS = {"rate", "propose", "python"}


@dataclass(frozen=True)
class ScorerConfig:
    """A scorer that has been chosen but not yet started, so that no model is loaded before the call is checked."""

    kind: str
    target: str = ""
    """What follows the colon in the scorer's name: a model, a folder or a function."""
    function: Scorer | None = None
    server: ServerOptions | None = None

    @property
    def name(self) -> str:
        """The name that cards and reports show. It holds only the last part of a local path."""
        target = Path(self.target).name if self.kind == "head" or Path(self.target).is_absolute() else self.target
        return f"{self.kind}:{target}" if target else self.kind

    @property
    def settings(self) -> dict[str, Any]:
        return {"scorer": self.name, **(self.server.sampling if self.server else {})}

    @property
    def inputs(self) -> tuple[Input, ...]:
        """The hashes that tell this scorer from another of the same name: those of its weights or of its code."""
        if self.kind == "head":
            return tuple(map(Input.of_file, sorted(Path(self.target).glob("*.safetensors"))))
        if self.function is None:
            return ()
        code = getattr(self.function, "__code__", None) or getattr(type(self.function).__call__, "__code__", None)
        return (Input(self.name, hashlib.sha256(repr(_code_fingerprint(code)).encode()).hexdigest()),)

    def recipe_in(self, folder: Path, recipe: Recipe) -> Recipe:
        """Mark the recipe of the dataset in `folder`, so that `--fresh` makes the rows of a model scorer again."""
        return with_generation(recipe, folder, self.server, self.target) if self.server else recipe

    @contextmanager
    def start(self, folder: Path | None = None, run: ExitStack | None = None) -> Iterator[AnyScorer]:
        """Yield the scorer. A model's replies are cached in `folder`, if there is one.

        A run with several scorers gives its own stack as `run`, so that `--fresh` takes effect when all have finished.
        """
        if self.server:
            from datagen.lintree.search.model_scorers import propose_steps, rate_steps
            from datagen.llm.chats import CachedChatClient

            with ExitStack() as stack:
                chats = (run or stack).enter_context(CachedChatClient(self.target, self.server, folder))
                stack.callback(chats.disconnect)
                yield partial(rate_steps if self.kind == "rate" else propose_steps, chats)
        elif self.kind == "head":
            require("train", "a trained heuristic")
            from datagen.lintree.search.learned_heuristic import load_scorer

            yield load_scorer(Path(self.target))
        elif self.kind == "oracle":
            yield Oracle()
        else:
            yield self.function or ("random" if self.kind == "random" else "rule")


def parse_scorer(scorer: ScorerChoice, server: ServerOptions) -> ScorerConfig:
    """Check the user's choice of scorer. `server` is used only by the scorers that ask a served model."""
    if callable(scorer):
        named = scorer if hasattr(scorer, "__qualname__") else type(scorer)
        return ScorerConfig("python", f"{named.__module__}.{named.__qualname__}", scorer)

    kind, _, target = scorer.partition(":")
    if kind not in (_KINDS_WITH_TARGET if target else _KINDS_WITHOUT_TARGET):
        known = [*_KINDS_WITHOUT_TARGET, *(f"{kind}:{what}" for kind, what in _KINDS_WITH_TARGET.items())]
        raise UsageError(f"there is no scorer {scorer!r}; use {', '.join(known)}")
    if kind == "python":
        return _load_scorer(target)
    return ScorerConfig(kind, target, None, server if kind in ("rate", "propose") else None)


def _code_fingerprint(code: object) -> object:
    """Reduce a code object to a value that ignores its file and line numbers, and is the same in every process."""
    if isinstance(code, CodeType):
        return code.co_code, code.co_names, [*map(_code_fingerprint, code.co_consts)]
    return sorted(map(repr, code)) if isinstance(code, frozenset) else code


def _load_scorer(target: str) -> ScorerConfig:
    """Load the function that `FILE.py:NAME`, `MODULE:NAME` or `MODULE.NAME` names."""
    plugin = load_plugin("scorer", target if ":" in target else ":".join(target.rsplit(".", 1)))
    if not callable(plugin.value):
        raise UsageError(f"--scorer python:{target} is not a function; name one, as in python:FILE.py:NAME")
    return ScorerConfig("python", plugin.label if ":" in target else target, plugin.value)


def refuse_unused_options(
    options: SearchOptions, searches: Collection[str], scorers: Sequence[ScorerConfig], server: ServerOptions
) -> None:
    """Refuse any option that none of these searches and scorers would read. `searches` holds values of `--search`."""
    kinds = {scorer.kind for scorer in scorers}
    if "beam" not in searches:
        refuse_unused("without --search beam", options.changed("beam_width"))
    if not any(search in ("beam", "trajectory") or search.startswith("best-of-") for search in searches):
        refuse_unused("without --search beam", options.changed("policy_weight", "cost_weight"))
    if "mcts" not in searches:
        refuse_unused("without --search mcts", options.changed("exploration"))
    if not kinds & _KINDS_THAT_COUNT_CALLS:
        refuse_unused("with a scorer that makes no calls", options.changed("max_scorer_calls", "max_scorer_tokens"))
    if kinds <= {"rule", "random"}:
        refuse_unused("with the rule and random scorers", options.changed("max_scorer_seconds"))
    if not any(scorer.server for scorer in scorers):
        refuse_unused("without --scorer rate:MODEL or propose:MODEL", server.changed())
