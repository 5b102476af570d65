from typing import Annotated, Any

from typer import Option

from datagen.cli.common import License, Out, Overwrite, RayAddress, Seed, WorkerCount, report_made, takes
from datagen.cli.corpus import CorpusSource
from datagen.llm.options import ServerOptions
from datagen.retrac.questions.settings import COUNT, PER_ROOT, QuestionOptions


@takes(QuestionOptions, ServerOptions)
def questions(
    corpus: CorpusSource = None,
    count: Annotated[int, Option(help="How many questions to keep.")] = COUNT,
    out: Out = None,
    seed: Seed = 0,
    per_root: Annotated[int, Option(help="The most questions that lead to one entity.")] = PER_ROOT,
    relations: Annotated[
        str | None, Option(metavar="FILE", help="A TOML file that adds infobox fields to the relation table.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="FILE", help="Drop what overlaps with these questions. May repeat.")
    ] = None,
    writer: Annotated[
        str | None,
        Option(metavar="MODEL", help="A model that states facts from prose, and smooths and tests the questions."),
    ] = None,
    license: License = None,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Make multi-hop questions with one answer in a corpus, whose every hop is proved necessary.

    \b
    datagen questions --count 200
    datagen questions --corpus data/wiki --kind chain --hops 3-4
    datagen questions --corpus data/wiki --count 33000 --exclude benchmark.csv
    datagen questions --corpus data/wiki --writer Qwen/Qwen3-32B --base-url http://localhost:8000/v1
    """
    from datagen.retrac.questions.generate import make_questions

    dataset = make_questions(
        corpus,
        out,
        count=count,
        seed=seed,
        per_root=per_root,
        relations=relations,
        exclude=exclude or (),
        writer=writer,
        license=license,
        workers=workers,
        ray=ray,
        overwrite=overwrite,
        **options,
    )
    report_made(dataset)
