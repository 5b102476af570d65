"""`datagen.train_model`: checks the call, chooses the defaults, and trains into a model's folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datagen.hub.locate import locate
from datagen.llm.model_metadata import TINY, Engine, local_metadata, model_name
from datagen.retrac.agent.options import WikiOptions
from datagen.runtime.options import flag, refuse_unused, require
from datagen.train.options import DEFAULT_MODELS, Method, Supervision, TrainOptions
from datagen.train.record import TrainingPreview, TrainingRecord
from datagen.train.rows import OUTPUTS, SplitRows
from datagen.train.tables import Rows, TableRows, holds_examples
from datagen_formats.errors import UsageError
from datagen_formats.lintree.schema import FORMATS, PLAN, TRACE_CONFIGS, TRACE_KINDS
from datagen_formats.questions import QUESTIONS
from datagen_formats.reader import Dataset
from datagen_formats.samples import SAMPLES

if TYPE_CHECKING:
    from datagen.retrac.corpus.backends import CorpusSource
    from datagen.retrac.tools.functions import ToolSource
    from datagen.train.research_task import ResearchTask

_TABLE_KINDS = ("table", "messages")
# The options that have no effect on each method.
_ONLY_FOR_RL = ("rollouts", "max_expansions", "penalty", "decay")
_ONLY_FOR_WRITERS = ("chat_template", "engine", "keep_failed", "lora", "lora_rank", "eval_steps")
_UNUSED = {
    "sft": (*_ONLY_FOR_RL, "engine", "supervision"),
    "grpo": ("chat_template", "keep_failed", "supervision"),
    "heuristic": (*_ONLY_FOR_WRITERS, "max_length", "supervision"),
    "verifier": (*_ONLY_FOR_WRITERS, *_ONLY_FOR_RL),
}


def train_model(
    dataset: str | Path | Dataset,
    *,
    config: str | None = None,
    method: Method = "sft",
    model: str | Path | None = None,
    split: str | None = None,
    corpus: "CorpusSource" = None,
    tools: "Sequence[ToolSource] | None" = None,
    answer_column: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    limit: int | None = TrainOptions.limit,
    epochs: float | None = TrainOptions.epochs,
    max_steps: int | None = TrainOptions.max_steps,
    learning_rate: float | None = TrainOptions.learning_rate,
    batch_size: int | None = TrainOptions.batch_size,
    micro_batch_size: int | None = TrainOptions.micro_batch_size,
    max_length: int | None = TrainOptions.max_length,
    lora: bool | None = TrainOptions.lora,
    lora_rank: int = TrainOptions.lora_rank,
    eval_steps: int | None = TrainOptions.eval_steps,
    eval_limit: int = TrainOptions.eval_limit,
    rollouts: int = TrainOptions.rollouts,
    max_expansions: int = TrainOptions.max_expansions,
    penalty: float = TrainOptions.penalty,
    decay: float = TrainOptions.decay,
    max_turns: int = TrainOptions.max_turns,
    max_tool_chars: int = TrainOptions.max_tool_chars,
    page_chars: int = TrainOptions.page_chars,
    prompts: str | Path | None = TrainOptions.prompts,
    engine: Engine = TrainOptions.engine,
    chat_template: str | None = TrainOptions.chat_template,
    keep_failed: bool = TrainOptions.keep_failed,
    supervision: Supervision = TrainOptions.supervision,
    save_steps: int | None = TrainOptions.save_steps,
    trainer_args: str | Mapping[str, Any] | None = TrainOptions.trainer_args,
    seed: int = TrainOptions.seed,
    language: str = WikiOptions.language,
    contact: str | None = WikiOptions.contact,
    api_url: str | None = WikiOptions.api_url,
    rate: float = WikiOptions.rate,
    keep_urls: bool = WikiOptions.keep_urls,
    search_url: str | None = WikiOptions.search_url,
    allow_host: Sequence[str] = WikiOptions.allow_host,
) -> TrainingRecord | TrainingPreview:
    """Train a model on traces, on samples or on questions. The same call goes on from its last checkpoint.

    The keywords that are not described here are the flags of the same names in `datagen train --help`. Those that are
    left out take the papers' values, or values that suit the tiny model.

    Args:
        dataset: A folder or Hub id of traces, of distilled samples or of questions, a mix of any one kind, or a
            table with `messages`, with `prompt` and `completion`, or with questions.
        config: For traces, `explicit` or `implicit`. The default is the format that the model already knows.
        method: `sft`, `grpo`, `heuristic` to train a scorer for the search, or `verifier` to train a judge of traces.
            A verifier can also learn from the outputs that `evaluate` saved.
        model: A Hub id, a folder, or `tiny` for a small new model. The default is the paper's model.
        split: The split to train on. The default is `train`, but `rl` for GRPO on traces. For questions, `all` takes
            every one, as the default for a table does.
        corpus: For questions, a corpus folder, `wikipedia`, `web`, or your own object with `search` and `page`.
        tools: For questions, functions that may be called beside `search` and `visit`.
        out: The folder for the model, by default one under `data/models/`.
        overwrite: Replace the model that is already in that folder, once the new one is whole.
        dry_run: Train nothing. Return one example with its trained tokens marked, and the memory that is needed.
        lora: Train low-rank adapters and merge them in at the end. By default this is done for a model that would
            not fit an 80 GB GPU otherwise.

    Returns:
        A `TrainingRecord`, whose `path` is the model's folder, or for a dry run a `TrainingPreview`.

    Example:
        >>> train_model("data/navigation", model="tiny", max_steps=100).history[-1].loss
    """
    arguments = dict(locals())
    options, path = TrainOptions.take(arguments), locate(dataset)
    if method not in _UNUSED:
        raise UsageError(f"there is no method {method!r}; use {', '.join(_UNUSED)}")
    if options.max_steps:
        refuse_unused("beside --max-steps", options.changed("epochs"))
    if not options.eval_steps:
        refuse_unused("without --eval-steps", options.changed("eval_limit"))
    data = Dataset.open(path) if path.is_dir() else None
    if data is None or data.kind in _TABLE_KINDS:
        are_questions = not holds_examples(data or path, method)
    else:
        are_questions = QUESTIONS in (config, data.default_config)
    source: Rows | ResearchTask
    if are_questions:
        source = _questions(path, options, arguments)
        name = model_name(model) if model else DEFAULT_MODELS[SAMPLES]
    else:
        for_questions = {"corpus": corpus, "tool": tools or None, "answer_column": answer_column}
        for_questions |= WikiOptions.take(arguments).changed()
        for_questions |= options.changed("max_turns", "max_tool_chars", "page_chars", "prompts")
        refuse_unused(f"on {data.kind if data else 'this table'}", for_questions)
        if unused := options.changed(*_UNUSED[method]):
            raise UsageError(f"{flag(min(unused))} does nothing for --method {method}; drop it")
        if data is None or data.kind in _TABLE_KINDS:
            source = TableRows.open(data or path, method, config, split, options.limit)
            name = model_name(model) if model else _default_model(path, source.config, method)
        else:
            _check_method(data, method, options, split)
            name = model_name(model) if model else _default_model(path, config or data.default_config, method)
            is_rl = method in ("grpo", "heuristic")
            config, split = _config(data, config, method, name), split or ("rl" if is_rl else "train")
            source = SplitRows(data, config, split, options.limit, one_per_problem=is_rl)
        _check_rows(source, options)
    require("train", "datagen train")
    folder = Path(out).expanduser() if out else _default_out(path, source.config, method)
    if Path(name).is_dir() and Path(name).resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"writing {folder} would replace the model that it starts from; use another --out")

    from datagen.train import methods

    job = methods.new_job(source, name, options, folder, method)
    if dry_run:
        return methods.preview(job, method)
    return methods.train(job, method, overwrite)


def _questions(path: Path, options: TrainOptions, arguments: Mapping[str, Any]) -> "ResearchTask":
    from datagen.train.research_task import load_research_task

    if arguments["method"] != "grpo":
        raise UsageError(
            f"{path} has no text to imitate; for questions use --method grpo, "
            "or give rows with `messages`, or with `prompt` and `completion`"
        )
    config = None if arguments["config"] == QUESTIONS else arguments["config"]
    refuse_unused(
        "on questions",
        options.changed("max_expansions", "penalty", "decay", "keep_failed", "eval_steps", "supervision")
        | {"config": config},
    )
    return load_research_task(path, options, arguments)


def _check_method(data: Dataset, method: str, options: TrainOptions, split: str | None) -> None:
    if method == "verifier" and data.kind not in ("traces", OUTPUTS):
        raise UsageError(f"{data.path} holds {data.kind}; give a folder of traces, or the outputs of `datagen eval`")
    if method != "verifier" and data.kind not in (*TRACE_KINDS, SAMPLES):
        raise UsageError(f"{data.path} holds {data.kind}; give a folder of traces, samples or questions")
    if data.kind == SAMPLES and method != "sft":
        raise UsageError(
            f"{data.path} holds samples; use --method sft, or for RL on its questions --method grpo --config questions"
        )
    if data.kind == PLAN and method == "grpo":
        raise UsageError(f"the reward needs a search, and {data.path} holds plans alone; give a folder of traces")
    if "solved" not in data.column_types():
        refuse_unused(f"on {data.path}, which holds no failed search", options.changed("keep_failed"))
    if method == "heuristic" and split:
        raise UsageError("--method heuristic takes the train split and then the rl split; drop --split")


def _check_rows(source: Rows, options: TrainOptions) -> None:
    if options.chat_template and source.config != SAMPLES:
        raise UsageError("a prompt and its completion are trained as plain text; drop --chat-template")
    if options.eval_steps and source.config not in TRACE_CONFIGS:
        raise UsageError(f"--eval-steps solves puzzles, and {source.path} holds none; drop it, and run `datagen eval`")
    if options.eval_steps:
        source.test_problems(options.eval_limit)
    if isinstance(source, SplitRows) and (options.eval_steps or source.one_per_problem):
        from datagen.lintree.puzzles.registry import require_puzzle_of

        require_puzzle_of(source.dataset)


def _config(data: Dataset, config: str | None, method: str, model: str) -> str:
    usable = [name for name in data.manifest.configs if name in (*TRACE_CONFIGS, SAMPLES, OUTPUTS)]
    if config is None or (config, method) in (("frontier", "heuristic"), ("steps", "verifier")):
        metadata = None if model == TINY else local_metadata(model)
        known = metadata and (metadata.format or metadata.task)
        config = str(known) if known in usable else data.default_config
    if config not in usable:
        raise UsageError(f"{data.path} has no config {config!r} to train on; use {' or '.join(usable)}")
    return config


def _default_model(path: Path, config: str, method: str) -> str:
    if method != "grpo":
        return DEFAULT_MODELS[SAMPLES if config == SAMPLES else "traces"]
    if not (folder := _default_out(path, config, "sft")).exists():
        raise UsageError("GRPO goes on from SFT; run --method sft first, or give that model as --model")
    return str(folder)


def _default_out(path: Path, config: str, method: str) -> Path:
    words = [config, method] if config in FORMATS and method != "heuristic" else [method]
    return Path("data/models", "-".join([path.resolve().name if path.is_dir() else path.stem, *words]))
