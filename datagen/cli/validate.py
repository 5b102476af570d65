from typing import Annotated

from typer import Argument, Exit, Option

from datagen.cli.common import AsJson, WorkerCount, say, say_json

_SHOWN_ERRORS = 50


def validate(
    path: Annotated[str, Argument(help="A dataset folder or Hub id; an Arrow, Parquet or JSONL file; or one trace.")],
    corpus: Annotated[str | None, Option(help="The questions' corpus, to compute their uniqueness again.")] = None,
    max_expansions: Annotated[int | None, Option(help="Refuse traces with more expansions.")] = None,
    workers: WorkerCount = None,
    as_json: AsJson = False,
) -> None:
    """Check every row, and say what is wrong with each one that fails.

    \b
    datagen validate data/blocks
    datagen validate outputs.jsonl --json
    """
    from collections import Counter

    from datagen.dataset.validate.run import validate

    report = validate(path, corpus=corpus, max_expansions=max_expansions, workers=workers)
    if as_json:
        say_json(report)
    else:
        for error in report.errors[:_SHOWN_ERRORS]:
            say(str(error))
        if len(report.errors) > _SHOWN_ERRORS:
            codes = ", ".join(
                f"{count:,} {code}" for code, count in Counter(e.code for e in report.errors).most_common()
            )
            say(f"... in all: {codes}. --json lists every one.")
        if report.rows or not report.notes:
            say(f"{path}: {report.valid:,} of {report.rows:,} rows are sound")
        for note in report.notes:
            say(note)
    raise Exit(0 if report.ok else 1)
