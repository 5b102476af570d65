"""The three ways in which `datagen eval` gets a trace for each prompt.

They are a best-first search by a heuristic, a served model, and a model that transformers runs in this process. A model
that was not trained on traces is first shown the puzzle's rules and one solved example.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from datagen.evaluation.options import EvalOptions
from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.search.run import SEARCHES_PER_BATCH
from datagen.lintree.search.scorer_config import ScorerChoice
from datagen.lintree.search.settings import MAX_EXPANSIONS
from datagen.lintree.traces.instructions import rules_for
from datagen.lintree.traces.solving import solve_many
from datagen.llm.chats import CachedChatClient
from datagen.llm.identity import digest
from datagen.llm.model_metadata import HEURISTIC, TINY, ModelMetadata, local_metadata
from datagen.llm.options import ServerOptions
from datagen.runtime.options import refuse_unused, require
from datagen.runtime.terminal import log
from datagen.train.options import TRACE_TOKENS
from datagen.train.rows import SplitRows
from datagen_formats.chunking import chunks
from datagen_formats.errors import UsageError
from datagen_formats.lintree.schema import FORMATS, PLAN
from datagen_formats.messages import Message
from datagen_formats.reader import Dataset

# An untrained model seldom writes the token that ends a text, so its replies are kept short.
_UNTRAINED_TOKENS = 256

Advance = Callable[[int], None]
CompletePrompts = Callable[[Sequence[str], int, int, Advance], list[str]]
"""Takes prompts, the numbers of their part and run (which seed any sampling) and a progress callback."""

_CANDIDATES = 64


def metadata_of(model: str | None, server: ServerOptions) -> ModelMetadata:
    """Return what the model was trained to do. No model at all stands for the rule-based heuristic.

    A server does not say how its model was trained, so this is known only if the model's name is a local folder.
    """
    if model is None:
        return ModelMetadata(HEURISTIC)
    if model == TINY and not server.base_url:
        return ModelMetadata(tiny=True, reply_tokens=_UNTRAINED_TOKENS)
    if metadata := local_metadata(model):
        return metadata
    if server.base_url:
        return ModelMetadata()
    require("train", f"running {model} with no --base-url")
    from datagen.llm.local_model import open_model

    return open_model(model).metadata


def format_for(data: Dataset, metadata: ModelMetadata, config: str | None = None) -> str:
    """Return the format in which the model is to write: `config`, else its own, else the dataset's first."""
    formats = [each for each in data.manifest.configs if each in FORMATS]
    config = config or (metadata.task if metadata.task in formats else None) or formats[0]
    if config not in formats:
        raise UsageError(f"{data.path} has no config {config!r} of traces; use {' or '.join(formats)}")
    return config


@dataclass(frozen=True)
class TraceEvaluation:
    """A model, the problems that it is scored on, and the options. Options that would have no effect are refused."""

    source: SplitRows
    model: str | None
    metadata: ModelMetadata
    options: EvalOptions
    server: ServerOptions
    runs: int = 1
    """The attempts at each problem. Several are sampled, by default at a temperature of 1."""

    def __post_init__(self) -> None:
        options, served = self.options, bool(self.server.base_url or self.server.vllm_args)
        if self.runs > 1 and not self.metadata.writes_text:
            raise UsageError("a search by a heuristic is the same in every run; give a --model that writes traces")
        if self.runs > 1 and self.server.temperature == 0:
            raise UsageError(f"at --temperature 0 all {self.runs} attempts would be the same; raise it, or drop it")
        if self.runs > 1 and self.server.temperature is None:
            object.__setattr__(self, "server", replace(self.server, temperature=1.0))
        if not self.metadata.writes_text and (options.constrain or options.brief or self.server.changed()):
            raise UsageError(
                "a heuristic or a verifier writes no text; drop the options for decoding, or give another --model"
            )
        if (served or options.engine == "vllm") and options.constrain:
            raise UsageError("--constrain needs the model in this process; drop it, or use --engine transformers alone")
        if options.engine == "transformers" and served:
            raise UsageError("--engine transformers uses no server; drop it, or drop --base-url and --vllm-args")
        if self.model == TINY and not self.server.base_url and self.is_served:
            raise UsageError("vLLM loads a saved model; train the tiny one first, and give its folder as --model")
        if self.server.extra_body and not self.is_served:
            raise UsageError("--extra-body is for a server; give --base-url, or --engine vllm")
        if not self.metadata.writes_text:
            refuse_unused("for a search by a heuristic", options.changed("engine", "batch_size", "max_tokens", "seed"))
        elif self.is_served:
            refuse_unused("for a served model", options.changed("batch_size"))
        else:
            refuse_unused("without a server", self.server.changed("concurrency", "timeout_s", "retries", "fresh"))
        if not self.server.temperature:
            # The seed also draws the tiny model's new weights.
            unused = self.server.changed("top_p") | ({} if self.model == TINY else options.changed("seed"))
            refuse_unused("without a --temperature above 0", unused)

    @property
    def is_served(self) -> bool:
        """Whether a server writes the traces, be it the user's or a vLLM that datagen starts."""
        if not self.metadata.writes_text or self.options.constrain:
            return False
        return bool(self.server.base_url or self.server.vllm_args) or self.metadata.uses_vllm(self.options.engine)

    @property
    def is_few_shot(self) -> bool:
        """Whether the model gets the few-shot prompt. The tiny model does not, as its tokenizer knows no words."""
        needs_it = self.metadata.task not in (self.source.config, HEURISTIC, PLAN) and not self.metadata.tiny
        return needs_it if self.options.brief is None else self.options.brief

    @property
    def max_tokens(self) -> int:
        return self.options.max_tokens or self.metadata.reply_tokens or TRACE_TOKENS

    @contextmanager
    def start(self, out: Path) -> Iterator[CompletePrompts]:
        """Yield the function that completes prompts. A served model's replies are cached in the output folder `out`."""
        if self.model is None or not self.metadata.writes_text:
            yield self._searcher()
            return
        if self.is_few_shot:
            log.info("%s gets the rules and one example; if it was trained on the format, add --no-brief", self.model)
        ask = FewShotPrompt(self.source).around if self.is_few_shot else str
        if not self.is_served:
            yield self._decoder(self.model, ask)
            return
        server = replace(self.server, max_tokens=self.max_tokens, temperature=self.server.temperature or 0.0)
        # Reasoning models at some services take no temperature at all.
        optional = ["temperature"] if self.server.temperature is None else []
        with CachedChatClient(self.model, server, out, optional=optional) as chats:

            def solve(prompts: Sequence[str], part: int, run: int, advance: Advance) -> list[str]:
                chat = ([Message("user", ask(prompt))] for prompt in prompts)
                replies = chats.ask(chat, draw=self.options.seed + (run << 32), advance=advance)
                # A server's reasoning parser mistakes a trace that has no </think> for reasoning.
                return [reply.text or reply.message.reasoning_content or "" for reply in replies]

            yield solve

    def _searcher(self) -> CompletePrompts:
        scorer: ScorerChoice = "rule"
        format, budget = self.source.config, self.options.max_expansions
        if self.model:
            require("train", "a trained heuristic")
            from datagen.lintree.search.learned_heuristic import load_scorer

            scorer = load_scorer(Path(self.model))

        def solve(prompts: Sequence[str], part: int, run: int, advance: Advance) -> list[str]:
            texts: list[str] = []
            for group in chunks(prompts, SEARCHES_PER_BATCH):
                # The one expansion past the budget shows in the trace that the search ran out.
                for solution in solve_many(group, scorer=scorer, max_expansions=min(budget + 1, MAX_EXPANSIONS)):
                    is_solved = solution.plans and solution.expansions <= budget
                    texts.append(getattr(solution, format) if is_solved else solution.unfinished(format))
                advance(len(group))
            return texts

        return solve

    def _decoder(self, name: str, ask: Callable[[str], str]) -> CompletePrompts:
        require("train", f"running {name} with no --base-url")
        import torch

        from datagen.evaluation.constraint import start_of_trace
        from datagen.evaluation.decoding import Decoder
        from datagen.llm.local_model import open_model
        from datagen.llm.tiny_model import trace_tokenizer

        options, explicit = self.options, self.source.config == "explicit"
        # The tiny tokenizer is made from the whole split, so that a row's output does not depend on --limit.
        model = open_model(
            name, lambda: trace_tokenizer(replace(self.source, limit=None).texts("prompt", "completion"))
        )
        torch.manual_seed(options.seed)
        decoder = Decoder(model, self.server.temperature or 0.0, self.server.top_p, options.constrain)

        def solve(prompts: Sequence[str], part: int, run: int, advance: Advance) -> list[str]:
            torch.manual_seed(int(digest((options.seed + (run << 32), part))[:8], 16))
            texts: list[str] = []
            for batch in chunks(prompts, options.batch_size or (256 if self.metadata.tiny else 16)):
                cursors = [
                    start_of_trace(each, explicit, options.max_expansions) for each in batch if options.constrain
                ]
                texts += decoder.complete([*map(ask, batch)], cursors, self.max_tokens, advance)
            return texts

        return solve


class FewShotPrompt:
    """Holds solved examples from a dataset, and puts one of the same puzzle ahead of each problem."""

    def __init__(self, source: SplitRows) -> None:
        self._format, dataset = source.config, source.dataset
        # The examples come from the other splits if there are any, so that none is a problem being scored.
        splits = [split for split in dataset.splits(source.config) if split != source.split] or [source.split]
        rows = (row for split in splits for row in islice(dataset.rows(source.config, split), _CANDIDATES))
        whole = (row for row in rows if row.get("solved") is not False and not row.get("drop_level"))
        self._examples: list[dict[str, Any]] = sorted(whole, key=lambda row: len(row["completion"]))

    def around(self, prompt: str) -> str:
        """Return the rules, an example and then `prompt`."""
        puzzle = Problem.parse(prompt).puzzle
        others = [row for row in self._examples if row["domain"] == puzzle.name and row["prompt"] != prompt]
        # The example is a quarter of the way up by length, since the shortest may be too short to show a step.
        example = "".join(
            f"An example:\n\n{row['prompt']}{row['completion']}\n\n" for row in others[len(others) // 4 :][:1]
        )
        return f"{rules_for(puzzle, self._format)}{example}Now this problem:\n\n{prompt}"
