from typing import Annotated, Any

from typer import Option

from datagen.cli.common import License, Out, Overwrite, RayAddress, Seed, WorkerCount, report_made, takes
from datagen.cli.corpus import CorpusSource
from datagen.llm.options import ServerOptions
from datagen.retrac.questions.settings import COUNT, PER_ROOT, Shape


@takes(Shape, ServerOptions)
def questions(
    corpus: CorpusSource = None,
    count: Annotated[int, Option(help="How many questions to keep.")] = COUNT,
    out: Out = None,
    seed: Seed = 0,
    per_root: Annotated[int, Option(help="The most questions about one article.")] = PER_ROOT,
    exclude: Annotated[
        list[str] | None, Option(metavar="FILE", help="Drop what overlaps with these questions. May repeat.")
    ] = None,
    writer: Annotated[
        str | None, Option(metavar="MODEL", help="A model that words the questions; by default, templates do.")
    ] = None,
    license: License = None,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Make multi-hop questions whose answers are proved unique in a corpus.

    \b
    datagen questions --count 200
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
        exclude=exclude or (),
        writer=writer,
        license=license,
        workers=workers,
        ray=ray,
        overwrite=overwrite,
        **options,
    )
    report_made(dataset)
