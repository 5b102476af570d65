"""`datagen traces`: make a dataset of search traces."""

from inspect import signature
from typing import Annotated, Any

from typer import Option

from datagen.cli.common import License, Out, Overwrite, RayAddress, Seed, WorkerCount, report_made, takes
from datagen.lintree.search.settings import SOLVER_STATES, STRATEGIES, SearchOptions
from datagen.lintree.traces.options import RowOptions
from datagen.llm.options import ServerOptions
from datagen.runtime.options import refuse_unused
from datagen_formats.errors import UsageError

SCORER_HELP = "rule, random, oracle, rate:MODEL, propose:MODEL, head:FOLDER or python:FILE.py:NAME."


@takes(RowOptions, SearchOptions, ServerOptions)
def traces(
    domain: Annotated[
        str | None,
        Option(help="blocks, navigation, sokoban, countdown, strips, or a --plugin's; with --from, the files tell."),
    ] = None,
    train: Annotated[int | None, Option(help="Problems in the train split.  [default: 20000]")] = None,
    rl: Annotated[int | None, Option(help="Problems in the rl split.  [default: 20000]")] = None,
    test: Annotated[int | None, Option(help="Problems in the test split.  [default: 1000]")] = None,
    seed: Seed = 0,
    blocks: Annotated[str | None, Option(help="Blocks: their number or its range.  [default: 4-10]")] = None,
    size: Annotated[
        str | None, Option(help="Navigation, Sokoban: the side of the grid or its range.  [default: 10]")
    ] = None,
    boxes: Annotated[
        str | None, Option(help="Sokoban: boxes in a room or their range, 2 by default; a file's levels are cut to it.")
    ] = None,
    numbers: Annotated[str | None, Option(help="Countdown: how many numbers, or a range.  [default: 4]")] = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Set one of the puzzle's own options; repeatable.")
    ] = None,
    sources: Annotated[
        list[str] | None,
        Option("--from", metavar="PATH", help="Search the problems of this file, folder or dataset; repeatable."),
    ] = None,
    split: Annotated[
        str | None, Option(help="The split for problems from --from; by default train, or a dataset's own splits.")
    ] = None,
    search: Annotated[
        list[str] | None, Option(help=f"{', '.join(STRATEGIES)}; repeat it for a trace by each.  [default: best-first]")
    ] = None,
    scorer: Annotated[str, Option(help=SCORER_HELP)] = "rule",
    model: Annotated[
        str | None,
        Option(help="Keep this model's shortest sound trace of each problem --from a dataset, of --samples (8) tries."),
    ] = None,
    limit: Annotated[int | None, Option(help="With --model: take the first N problems of the split.")] = None,
    constrain: Annotated[bool, Option("--constrain", help="With --model: let it decode legal steps only.")] = False,
    brief: Annotated[
        bool | None,
        Option("--brief/--no-brief", help="With --model: put the rules and an example first; by default, if needed."),
    ] = None,
    labels: Annotated[bool, Option("--labels", help="Add optimal_length, and the steps and frontier configs.")] = False,
    solver_states: Annotated[
        int, Option(help="The most states that the solver may visit for one label; past that, the label is null.")
    ] = SOLVER_STATES,
    out: Out = None,
    overwrite: Overwrite = False,
    license: License = None,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    **options: Any,
) -> None:
    """Make LinTree search traces, in the explicit and the implicit format.

    \b
    datagen traces --domain blocks
    datagen traces --domain sokoban --from levels.txt --boxes 2
    datagen traces --from pddl/logistics --train 100000 --test 1000
    datagen traces --plugin jugs.py --domain jugs --option largest=12
    datagen traces --from data/blocks --search astar --labels
    datagen traces --domain navigation --size 6-10 --min-backtracks 2 --samples 4 --search-temperature 1
    datagen traces --from data/navigation --model data/models/sft --samples 8
    """
    if model:
        _bootstrap(dict(locals()))
        return
    refuse_unused("without --model", {"limit": limit, "constrain": constrain or None, "brief": brief})

    from datagen.lintree.puzzles.options import read_options
    from datagen.lintree.traces.generate import make_traces

    dataset = make_traces(
        domain,
        train=train,
        rl=rl,
        test=test,
        seed=seed,
        blocks=blocks,
        size=size,
        boxes=boxes,
        numbers=numbers,
        options=read_options(option or ()),
        sources=sources or (),
        split=split,
        search=search or "best-first",
        scorer=scorer,
        labels=labels,
        solver_states=solver_states,
        out=out,
        overwrite=overwrite,
        license=license,
        workers=workers,
        ray=ray,
        **options,
    )
    report_made(dataset)


def _bootstrap(flags: dict[str, Any]) -> None:
    """Hand the flags that were given to `bootstrap_traces`, and refuse those that it has no use for."""
    from datagen.evaluation.bootstrap import bootstrap_traces

    flags |= flags.pop("options")
    if len(sources := flags.pop("sources") or []) != 1:
        raise UsageError("--model attempts the problems of one dataset of traces; name it with one --from")
    declared, keywords = signature(traces).parameters, signature(bootstrap_traces).parameters
    given = {name: value for name, value in flags.items() if value != declared[name].default and value != []}
    refuse_unused("with --model", {name: value for name, value in given.items() if name not in keywords})
    report_made(bootstrap_traces(sources[0], **given))
