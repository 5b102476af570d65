from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from datagen.cli.common import License, Out, RayAddress, Seed, WorkerCount, report_made, say, takes
from datagen.llm.options import ServerOptions
from datagen.retrac.agent.options import CostOptions, FilterOptions, JudgeOptions, LoopOptions, WikiOptions

if TYPE_CHECKING:
    from datagen_formats.reader import Dataset

CorpusFlag = Annotated[
    str | None,
    Option(help="A corpus folder, `wikipedia`, or FILE.py:NAME for your own back end; by default, the fictional one."),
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
