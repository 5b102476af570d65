"""The options that only `datagen eval` takes."""

from dataclasses import dataclass
from typing import Annotated

from datagen.llm.model_metadata import Engine
from datagen.runtime.options import Options, at_least
from datagen.train.options import check_seed_and_engine


@dataclass(frozen=True, kw_only=True)
class EvalOptions(Options):
    """How traces are written and judged. The command declares the flags for `brief` and `max_tokens` itself."""

    max_expansions: Annotated[int, "Traces: a longer search is a failure."] = 200
    constrain: Annotated[bool, "Traces: let the model decode legal steps only."] = False
    brief: bool | None = None
    engine: Annotated[Engine, "Traces: what runs a checkpoint; auto is vLLM where it is installed."] = "auto"
    batch_size: Annotated[int | None, "Traces: the prompts that transformers decodes together."] = None
    max_tokens: int | None = None
    seed: Annotated[int, "Traces: decides the sampling, at a temperature above the default of 0."] = 0

    def __post_init__(self) -> None:
        at_least(1, max_expansions=self.max_expansions, batch_size=self.batch_size, max_tokens=self.max_tokens)
        check_seed_and_engine(self.seed, self.engine)


@dataclass(frozen=True, kw_only=True)
class ResearchOptions(Options):
    """Where and how often questions are researched."""

    corpus: Annotated[
        str | None, "Questions: a corpus folder, `wikipedia`, `web` or FILE.py:NAME; by default, fiction."
    ] = None
    answer_column: Annotated[str | None, "Questions: a table's column of gold answers, if oddly named."] = None
    rounds: Annotated[int, "Questions: the rounds on each."] = 8
    runs: Annotated[
        int | None, "Independent attempts at each row, for pass@k and votes; by default 1, or as many as --rounds."
    ] = None
    workers: Annotated[int | None, "Questions: cores to use; by default, all."] = None
    ray: Annotated[str | None, "Questions: run on the Ray cluster at this address."] = None
