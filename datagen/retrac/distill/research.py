"""`datagen research`: the research agent on one question, with no dataset written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from datagen.llm.identity import digest
from datagen.llm.options import ServerOptions
from datagen.retrac.agent.flatten import sample_of, scored_by_state
from datagen.retrac.agent.journal import Journal
from datagen.retrac.agent.options import LoopOptions, WikiOptions
from datagen.retrac.agent.rollout import Round
from datagen.retrac.agent.teachers import TeacherSource
from datagen.retrac.corpus.backends import CorpusSource
from datagen.retrac.distill.config import ResearchConfig
from datagen.retrac.distill.question_set import PackedQuestion
from datagen.retrac.distill.runner import RolloutRunner, journal_folder, research_then_judge
from datagen.retrac.tools.functions import ToolSource
from datagen.runtime.options import at_least
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.questions import Question
from datagen_formats.samples import Sample
from datagen_formats.schemas import storable_text


@dataclass(frozen=True)
class ResearchResult:
    """What `research` found."""

    answer: str | None
    """The last round's final answer or, if the round was stopped before it gave one, the answer in its state."""
    rounds: list[Sample]


def research(
    question: str | Question,
    *,
    corpus: CorpusSource = None,
    teacher: TeacherSource | None = None,
    tools: Sequence[ToolSource] | None = None,
    rounds: int = 8,
    out: str | Path | None = None,
    on_round: Callable[[Sample], None] = lambda sample: None,
    base_url: Sequence[str] = ServerOptions.base_url,
    vllm_args: str | None = ServerOptions.vllm_args,
    concurrency: int = ServerOptions.concurrency,
    temperature: float | None = ServerOptions.temperature,
    top_p: float | None = ServerOptions.top_p,
    max_tokens: int = ServerOptions.max_tokens,
    extra_body: str | Mapping[str, Any] | None = ServerOptions.extra_body,
    timeout_s: float = ServerOptions.timeout_s,
    retries: int = ServerOptions.retries,
    fresh: bool = ServerOptions.fresh,
    max_turns: int = LoopOptions.max_turns,
    max_context: int = LoopOptions.max_context,
    max_tool_chars: int = LoopOptions.max_tool_chars,
    page_chars: int = LoopOptions.page_chars,
    state: Literal["base", "full"] = LoopOptions.state,
    state_position: Literal["before", "after"] = LoopOptions.state_position,
    require_call: bool = LoopOptions.require_call,
    state_model: str | None = LoopOptions.state_model,
    state_url: str | None = LoopOptions.state_url,
    extractor: str | None = LoopOptions.extractor,
    extractor_url: str | None = LoopOptions.extractor_url,
    prompts: str | Path | None = LoopOptions.prompts,
    language: str = WikiOptions.language,
    contact: str | None = WikiOptions.contact,
    api_url: str | None = WikiOptions.api_url,
    rate: float = WikiOptions.rate,
    keep_urls: bool = WikiOptions.keep_urls,
    search_url: str | None = WikiOptions.search_url,
    allow_host: Sequence[str] = WikiOptions.allow_host,
) -> ResearchResult:
    """Research one question in rounds.

    The keywords that are not described here are the flags of the same names in `datagen research --help`.

    Args:
        question: The question's text, or one of `read_questions`. The rule-based teacher needs the latter.
        corpus: A corpus folder or Hub id, `wikipedia`, `web`, or an object with `search` and `page`. The default is
            the fictional encyclopedia.
        teacher: A model's name, or an object with `turn(messages, tools)`. The default is the rule-based program.
        tools: Functions with type hints and docstrings, which the teacher can call beside `search` and `visit`.
        out: The folder for the model's replies, by default `data/research`. If given, it also keeps the journal.
        on_round: This is called with each round as it ends.

    Example:
        >>> research("Which river ...?", corpus="data/wiki", teacher="Qwen/Qwen3-8B", rounds=2).answer
    """
    arguments = dict(locals())
    at_least(1, rounds=rounds)
    text = storable_text(question.question if isinstance(question, Question) else question).strip()
    if not text:
        raise UsageError("the question is empty; write it in quotes after `datagen research`")
    replies = Path(out or "data/research").expanduser()
    config = ResearchConfig.take(arguments).cached_in(replies)
    asked = question if isinstance(question, Question) else Question(id=digest(text)[:16], question=text)
    samples: list[Sample] = []

    def finish(round: Round) -> None:
        samples.append(scored_by_state(asked, sample_of(asked, round, config.teacher_name)))
        on_round(samples[-1])

    with journal_folder(out, config, [text]) as folder:
        runner = RolloutRunner(config, folder, [PackedQuestion.of(asked)], on_round=finish)
        for round in Journal(runner.journal, asked).finished[:rounds]:
            finish(round)
        with research_then_judge([runner], replies):
            if runner.shortfall():
                failure = runner.stats.failure
                raise DatagenError(f"round {len(samples) + 1} is unfinished: {failure}. The same command goes on")
    return ResearchResult(samples[-1].final_answer, samples)
