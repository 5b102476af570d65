from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from datagen.cli.common import AsJson, say, say_json, takes
from datagen.cli.distill import CorpusFlag, TeacherFlag, ToolFlags
from datagen.llm.options import ServerOptions
from datagen.retrac.agent.options import LoopOptions, WikiOptions

if TYPE_CHECKING:
    from datagen_formats.samples import Sample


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
