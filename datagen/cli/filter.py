from typing import Annotated, Any, Literal

from typer import Argument, Option

from datagen.cli.common import License, Out, Overwrite, takes
from datagen.cli.distill import AnswerColumn, FilterFlags, report_samples
from datagen.llm.options import ServerOptions
from datagen.retrac.agent.options import FilterOptions, JudgeOptions


@takes(FilterOptions, JudgeOptions, ServerOptions, without=("temperature", "top_p", "max_tokens", "extra_body"))
def filter(
    path: Annotated[str, Argument(help="A folder that `datagen distill` made, or a table with a `messages` column.")],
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
    **options: Any,
) -> None:
    """Grade and filter trajectories anew, with no teacher call.

    \b
    datagen filter data/samples --min-turns 8 --correct-only --out data/correct
    datagen filter trajectories.jsonl --drop-duplicates --out data/theirs
    """
    from datagen.dataset.filter import filter_samples

    report_samples(
        filter_samples(
            path,
            out=out,
            state=state,
            answer_column=answer_column,
            corpus=corpus,
            prompts=prompts,
            overwrite=overwrite,
            license=license,
            filters=filters,
            **options,
        )
    )
