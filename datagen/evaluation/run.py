"""`datagen.evaluate`: how well a model searches, on puzzles or on research questions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from datagen.evaluation.options import EvalOptions, ResearchOptions
from datagen.evaluation.report import TraceReport
from datagen.evaluation.reranking import Reranker
from datagen.evaluation.solvers import TraceEvaluation, format_for, metadata_of
from datagen.evaluation.traces import evaluate_traces
from datagen.hub.locate import locate
from datagen.llm.model_metadata import Engine, model_name
from datagen.llm.options import ServerOptions
from datagen.retrac.agent.options import JudgeOptions, LoopOptions, WikiOptions
from datagen.runtime.options import at_least, refuse_unused
from datagen.runtime.terminal import log
from datagen.train.rows import SplitRows
from datagen_formats.errors import UsageError
from datagen_formats.reader import Dataset

if TYPE_CHECKING:
    from datagen.evaluation.questions import ResearchReport
    from datagen.retrac.agent.teachers import TeacherSource
    from datagen.retrac.corpus.backends import CorpusSource
    from datagen.retrac.tools.functions import ToolSource


_ONLY_FOR_QUESTIONS = (ResearchOptions, LoopOptions, JudgeOptions, WikiOptions)


def evaluate(
    dataset: str | Path | Dataset,
    *,
    model: str | Path | None = None,
    verifier: str | Path | None = None,
    teacher: "TeacherSource | None" = None,
    tools: "Sequence[ToolSource] | None" = None,
    config: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    max_expansions: int = EvalOptions.max_expansions,
    constrain: bool = EvalOptions.constrain,
    brief: bool | None = EvalOptions.brief,
    engine: Engine = EvalOptions.engine,
    batch_size: int | None = EvalOptions.batch_size,
    max_tokens: int | None = EvalOptions.max_tokens,
    seed: int = EvalOptions.seed,
    corpus: "CorpusSource" = ResearchOptions.corpus,
    answer_column: str | None = ResearchOptions.answer_column,
    rounds: int = ResearchOptions.rounds,
    runs: int | None = ResearchOptions.runs,
    workers: int | None = ResearchOptions.workers,
    ray: str | None = ResearchOptions.ray,
    base_url: Sequence[str] = ServerOptions.base_url,
    vllm_args: str | None = ServerOptions.vllm_args,
    concurrency: int = ServerOptions.concurrency,
    temperature: float | None = ServerOptions.temperature,
    top_p: float | None = ServerOptions.top_p,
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
    judge: str | None = JudgeOptions.judge,
    judge_url: str | None = JudgeOptions.judge_url,
    judge_branches: bool = JudgeOptions.judge_branches,
    language: str = WikiOptions.language,
    contact: str | None = WikiOptions.contact,
    api_url: str | None = WikiOptions.api_url,
    rate: float = WikiOptions.rate,
    keep_urls: bool = WikiOptions.keep_urls,
    search_url: str | None = WikiOptions.search_url,
    allow_host: Sequence[str] = WikiOptions.allow_host,
) -> "TraceReport | ResearchReport":
    """Score a model on a dataset of traces, or on a question set.

    The keywords that are not described here are the flags of the same names in `datagen eval --help`. One that would
    have no effect on this kind of dataset is refused.

    Args:
        dataset: A folder or Hub id of traces, of questions or of samples, or a table of questions.
        model: A folder, a Hub id, a server's name for its model, or `tiny` for an untrained one. Without it, the
            rule-based search or the rule-based teacher is scored.
        verifier: For traces, the folder of a trained verifier, which picks among the runs and is itself measured.
        teacher: For questions, your own object with `turn(messages, tools)`, to score in place of a `model`.
        tools: For questions, functions that may be called beside `search` and `visit`.
        corpus: For questions, a corpus folder, `wikipedia`, `web`, or your own object with `search` and `page`.
        config: For traces, `explicit` or `implicit`. The default is the format that the model was trained on.
        split: The split to score, by default `test`. For questions, `all` takes every one.
        limit: Score only the first rows, this many.
        out: The folder that keeps the model's outputs, so that the same call goes on where it stopped. For
            questions, it becomes a dataset with each one's pass rate.
        overwrite: For traces, make the outputs in that folder again.
        brief: For traces, whether the rules and an example come before each problem. By default, they do for a
            model that was not trained on the format.
        max_tokens: The most tokens in one reply.
        runs: The independent attempts at each problem or question. For traces the default is one, and more give
            `pass_at`.

    Returns:
        A `TraceReport` for traces, and a `ResearchReport` for questions.

    Example:
        >>> evaluate("data/navigation", model="data/models/sft", constrain=True).solve_rate
    """
    arguments = dict(locals())
    at_least(1, limit=limit)
    path, name = locate(dataset), None if model is None else model_name(model)
    data = Dataset.open(path) if path.is_dir() else None
    if data and data.kind not in ("traces", "thinned") and "questions" not in data.manifest.configs:
        raise UsageError(f"{path} holds {data.kind}; give a folder of traces, or a question set")
    # Both groups have a `max_tokens`. It is read into the first, where None stands for the model's own length.
    options = EvalOptions.take(arguments)
    server = ServerOptions.take(arguments | {"max_tokens": ServerOptions.max_tokens})
    research = {key: value for group in _ONLY_FOR_QUESTIONS for key, value in group.take(arguments).changed().items()}

    if data and data.kind in ("traces", "thinned"):
        refuse_unused("on traces", research | {"runs": None, "teacher": teacher, "tool": tools or None})
        at_least(1, runs=runs)
        metadata = metadata_of(name, server)
        problems = SplitRows(data, format_for(data, metadata, config), split or "test", limit, one_per_problem=True)
        evaluation = TraceEvaluation(problems, name, metadata, options, server, runs or 1)
        return evaluate_traces(
            evaluation, out, overwrite, Reranker.load(verifier, problems.config) if verifier else None
        )

    from datagen.evaluation.questions import evaluate_questions

    for_traces = {
        "config": None if config == "questions" else config,
        "overwrite": overwrite or None,
        "verifier": verifier,
    }
    refuse_unused("on questions", options.changed() | for_traces | {"max_tokens": None})
    # A student has been trained on the train split of its own questions.
    if split is None and data and "test" in data.splits("questions"):
        log.info("scoring the test split; --split all takes every question")
        split = "test"
    if name and teacher:
        raise UsageError("--model and --teacher both name what to score; give one of them")
    settled = {"teacher": name or teacher, "max_tokens": max_tokens or ServerOptions.max_tokens}
    return evaluate_questions(path, None if split == "all" else split, arguments | settled)
