"""The commands that research questions or filter the samples: `distill`, `filter` and `research`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from datagen.cli.common import (
    AsJson,
    License,
    Out,
    Overwrite,
    RayAddress,
    Seed,
    WorkerCount,
    report_made,
    say,
    say_json,
    takes,
)
from datagen.llm.options import ServerOptions
from datagen.retrac.agent.options import CostOptions, FilterOptions, JudgeOptions, LoopOptions, WikiOptions
from datagen.runtime.options import refuse_unused

if TYPE_CHECKING:
    from datagen_formats.reader import Dataset
if TYPE_CHECKING:
    from datagen_formats.samples import Sample

CorpusFlag = Annotated[
    str | None,
    Option(help="A corpus folder, `wikipedia`, `web`, or FILE.py:NAME for your own back end; by default, fiction."),
]
AnswerColumn = Annotated[
    str | None, Option(metavar="NAME", help="For a table: the column of gold answers, if it has an unusual name.")
]
TeacherFlag = Annotated[
    str | None,
    Option(metavar="MODEL", help="A model's name, or FILE.py:NAME for your own; by default, the rule-based program."),
]
ToolFlags = Annotated[
    list[str] | None,
    Option("--tool", metavar="FILE.py:NAME", help="A function for the teacher to call; repeat it for several."),
]
ExcludeFlags = Annotated[
    list[str] | None,
    Option("--exclude", metavar="FILE", help="Leave out the questions that overlap this benchmark; may be repeated."),
]
FilterFlags = Annotated[
    list[str] | None,
    Option("--filter", metavar="FILE.py:NAME", help="A function from a sample to a reason or None; may be repeated."),
]


@takes(ServerOptions, LoopOptions, FilterOptions, JudgeOptions, CostOptions, WikiOptions)
def distill(
    corpus: CorpusFlag = None,
    questions: Annotated[
        str | None, Option(metavar="PATH", help="A questions folder or file; by default, it makes its own.")
    ] = None,
    answer_column: AnswerColumn = None,
    exclude: ExcludeFlags = None,
    teacher: TeacherFlag = None,
    tools: ToolFlags = None,
    filters: FilterFlags = None,
    rounds: Annotated[int, Option(help="Rounds on each question.")] = 4,
    limit: Annotated[
        int | None, Option(help="Take the first N questions; by default all, or 100 of its own. Raise it later.")
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the dataset in the folder. A model's replies are never deleted.")
    ] = False,
    skip_unfinished: Annotated[
        bool, Option("--skip-unfinished", help="Write the dataset even if some questions could not be finished.")
    ] = False,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    license: License = None,
    **options: Any,
) -> None:
    """Distil Re-TRAC research trajectories from a teacher.

    The same command goes on after any interruption, and repeats only the requests that were in flight.

    \b
    datagen distill
    datagen distill --corpus data/wiki --teacher zai-org/GLM-4.7 --base-url http://gpu1:8000/v1 --limit 50
    """
    from datagen.retrac.distill.run import make_samples

    dataset = make_samples(
        corpus=corpus,
        questions=questions,
        answer_column=answer_column,
        exclude=exclude or (),
        teacher=teacher,
        tools=tools,
        filters=filters,
        rounds=rounds,
        limit=limit,
        seed=seed,
        out=out,
        overwrite=overwrite,
        skip_unfinished=skip_unfinished,
        workers=workers,
        ray=ray,
        license=license,
        **options,
    )
    report_samples(dataset)


def report_samples(dataset: "Dataset") -> None:
    from datagen.retrac.distill.report import report_lines

    say("\n".join(report_lines(dataset.manifest.facts)))
    report_made(dataset)


@takes(FilterOptions, JudgeOptions, ServerOptions, without=("temperature", "top_p", "max_tokens", "extra_body"))
def filter(
    path: Annotated[
        str, Argument(help="A folder of samples, traces or questions, or a table of either chats or questions.")
    ],
    out: Out = None,
    state: Annotated[
        Literal["base", "full"], Option(help="For a table: the sections that a state must have.")
    ] = "full",
    answer_column: AnswerColumn = None,
    corpus: Annotated[
        str | None, Option(help="For a folder of release 0.1: its corpus, to drop aliases that name another article.")
    ] = None,
    prompts: Annotated[str | None, Option(help="A folder of prompt files, for the judge.")] = None,
    overwrite: Overwrite = False,
    license: License = None,
    filters: FilterFlags = None,
    exclude: ExcludeFlags = None,
    pass_rate: Annotated[
        str | None, Option(metavar="LOW-HIGH", help="Keep the questions that `datagen eval` saw passed this often.")
    ] = None,
    **options: Any,
) -> None:
    """Grade and filter trajectories anew, with no teacher call, or filter traces or questions.

    \b
    datagen filter data/samples --min-turns 8 --correct-only --out data/correct
    datagen filter trajectories.jsonl --drop-duplicates --out data/theirs
    datagen filter data/sokoban --tokenizer Qwen/Qwen3-0.6B --max-sample-tokens 4096
    datagen filter data/rated --pass-rate 0.1-0.9 --out data/learnable
    """
    from datagen.dataset.filter_questions import filter_questions, holds_questions
    from datagen.hub.locate import hub_address, locate, open_dataset
    from datagen_formats.lintree.schema import TRACE_KINDS

    def refuse_the_rest(kind: str, **unused: Any) -> None:
        """Refuse the flags that only samples use, and these."""
        for group in (FilterOptions, JudgeOptions, ServerOptions):
            unused |= group.take(options).changed()
        refuse_unused(
            f"on {kind}", unused | {"corpus": corpus, "prompts": prompts, "state": None if state == "full" else state}
        )

    source = locate(path) if hub_address(path) else Path(path).expanduser()
    common: dict[str, Any] = {"filters": filters, "out": out, "overwrite": overwrite, "license": license}
    if source.exists() and holds_questions(source):
        refuse_the_rest("questions")
        report_made(
            filter_questions(source, pass_rate=pass_rate, exclude=exclude or (), answer_column=answer_column, **common)
        )
        return
    if pass_rate:
        refuse_unused(f"on {locate(source)}, which holds no questions", {"pass_rate": pass_rate})
    if source.is_dir() and open_dataset(source).kind in TRACE_KINDS:
        from datagen.dataset.filter_traces import filter_traces

        own = {name: options.pop(name) for name in ("tokenizer", "max_sample_tokens", "correct_only")}
        refuse_the_rest("traces", answer_column=answer_column, exclude=exclude or None)
        report_made(filter_traces(source, **common, **own))
        return

    from datagen.dataset.filter import filter_samples

    report_samples(
        filter_samples(
            source,
            state=state,
            answer_column=answer_column,
            corpus=corpus,
            prompts=prompts,
            exclude=exclude or (),
            **common,
            **options,
        )
    )


@takes(ServerOptions, LoopOptions, WikiOptions, without=("concurrency",))
def research(
    question: Annotated[str, Argument(help="The question, in quotes.")],
    corpus: CorpusFlag = None,
    teacher: TeacherFlag = None,
    tools: ToolFlags = None,
    rounds: Annotated[int, Option(help="Rounds of research.")] = 8,
    out: Annotated[
        str | None, Option(help="A folder for the replies and the journal; by default, data/research.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Research one question, and show each round's state.

    \b
    datagen research "Which river ...?" --corpus data/wiki --teacher Qwen/Qwen3-4B-Instruct-2507
    """
    from datagen.retrac.distill.research import research as run

    show = (lambda sample: None) if as_json else _show
    found = run(question, corpus=corpus, teacher=teacher, tools=tools, rounds=rounds, out=out, on_round=show, **options)
    if as_json:
        say_json(found)
    else:
        say(f"Answer: {found.answer or 'none found'}")


def _show(sample: "Sample") -> None:
    outcome = f"answered {sample.final_answer or 'nothing'}" if sample.ending == "answered" else sample.ending
    say(f"=== Round {sample.round}: {sample.turns} turns, {sample.calls} calls, {outcome}")
    say(f"{sample.state or '(no state was written)'}\n")
