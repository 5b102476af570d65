"""The commands that work on any kind of dataset: `validate`, `convert`, `show` and `push`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from datagen.cli.common import AsJson, WorkerCount, say, say_json
from datagen_formats.errors import DatagenError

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


def convert(
    source: Annotated[
        str, Argument(metavar="PATH", help="A dataset folder, a Hub id, a table file, or one trace in a text file.")
    ],
    out: Annotated[Path, Option(help="A folder, or one file that ends in .jsonl, .parquet or .arrow.")],
    to: Annotated[
        Literal["explicit", "implicit", "tree", "plan", "messages", "sharegpt", "preference", "verl"] | None,
        Option(help="The format of the rows; by default they stay as they are."),
    ] = None,
    shards: Annotated[
        Literal["arrow", "parquet"] | None,
        Option(help="The format of a folder's shards; by default arrow, or for verl parquet."),
    ] = None,
    config: Annotated[str | None, Option(help="Convert this config only.")] = None,
    split: Annotated[str | None, Option(help="Convert this split only.")] = None,
    arguments: Annotated[
        Literal["auto", "objects", "text"],
        Option(help="Tool arguments under --to messages. auto gives objects, unless loading would change a number."),
    ] = "auto",
    drop: Annotated[
        str | None,
        Option(metavar="SHARE", help="Thin this share of the traces at random, or give four shares, one a level."),
    ] = None,
    instruct: Annotated[
        bool, Option("--instruct", help="Add the puzzle's rules to each prompt, and put the search in <think>.")
    ] = False,
    tokenizer: Annotated[
        str | None,
        Option(metavar="NAME", help="For messages: refuse if this model's chat template drops calls or reasoning."),
    ] = None,
    chat_template: Annotated[
        str | None, Option(help="A Jinja file, or `hermes`, in place of the template of --tokenizer.")
    ] = None,
    render: Annotated[
        bool, Option("--render", help="Write the template's text, its tokens and its loss mask in place of messages.")
    ] = False,
    drop_reasoning: Annotated[
        bool, Option("--drop-reasoning", help="For messages and sharegpt: leave out the assistant's reasoning.")
    ] = False,
    seed: Annotated[int, Option(help="Decides what --drop drops.")] = 0,
    collection: Annotated[
        Literal["encyclopedia", "documents", "web"] | None,
        Option(help="For verl: what the system prompt says the tools search; by default, an encyclopedia."),
    ] = None,
    skip_invalid: Annotated[
        bool, Option("--skip-invalid", help="Leave out and count the rows that cannot be converted.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace what is already at --out.")] = False,
    as_json: AsJson = False,
) -> None:
    """Convert rows to another format, or to another kind of file.

    \b
    datagen convert data/samples --to sharegpt --split train --out train.jsonl
    datagen convert data/samples --to messages --tokenizer Qwen/Qwen3-8B --render --out data/rendered
    datagen convert data/blocks --shards parquet --out data/blocks-parquet
    datagen convert outputs.jsonl --to explicit --skip-invalid --out explicit.jsonl
    datagen convert data/blocks --to messages --instruct --drop 0.5 --out data/blocks-chat
    """
    from datagen.dataset.convert.run import convert, why_empty

    done = convert(
        source,
        out,
        to=to,
        shards=shards,
        config=config,
        split=split,
        arguments=arguments,
        drop=drop,
        instruct=instruct,
        tokenizer=tokenizer,
        chat_template=chat_template,
        render=render,
        drop_reasoning=drop_reasoning,
        seed=seed,
        collection=collection,
        skip_invalid=skip_invalid,
        overwrite=overwrite,
    )
    if as_json:
        say_json(done)
    else:
        say(f"{done.path}: {done.rows:,} row{'s' * (done.rows != 1)}")
        if done.ambiguous or to in ("explicit", "tree"):
            how = ", settled by the `parents` column or else as the earliest"
            say(f"  ambiguous steps: {done.ambiguous:,}" + how * bool(done.ambiguous))
        for reason, count in done.skipped.items():
            say(f"  skipped {count:,}: {reason}")
        if done.advice and done.rows:
            say(done.advice)
    if not done.rows:
        raise DatagenError(why_empty(source, to))


def show(
    source: Annotated[
        str, Argument(metavar="PATH", help="A dataset folder, a Hub id, a table file, or one trace in a text file.")
    ],
    id: Annotated[
        str | None, Option(help="Show the row with this id, the article with this title, or this question's rounds.")
    ] = None,
    row: Annotated[int | None, Option(help="Show the row at this position, counted from 0.")] = None,
    config: Annotated[str | None, Option(help="Look in this config only.")] = None,
    split: Annotated[str | None, Option(help="Look in this split only.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page that works offline.")] = None,
    limit: Annotated[int, Option(help="The most rows of each config that the page holds.")] = 100,
    corpus: Annotated[
        str | None, Option(help="The questions' corpus, to count the answers that remain without each clue.")
    ] = None,
    full: Annotated[bool, Option("--full", help="Print prompts and tool results whole.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Let the page replace a file that datagen did not write.")
    ] = False,
) -> None:
    """Look at a dataset or at one row, in the terminal or as a page.

    \b
    datagen show data/blocks
    datagen show data/blocks --row 0
    datagen show data/blocks --html blocks.html
    """
    from datagen.dataset.show.run import show

    show(
        source,
        id,
        row=row,
        config=config,
        split=split,
        html=html,
        limit=limit,
        corpus=corpus,
        full=full,
        overwrite=overwrite,
    )
    if html:
        say(f"{html}: open it in a browser")


def push(
    source: Annotated[str, Argument(metavar="DIR", help="A dataset folder, or a Hub id.")],
    repo_id: Annotated[str, Argument(help="The dataset repo, as owner/name.")],
    name: Annotated[
        str | None, Option(help="The dataset's name among others in the repo; by default its puzzle or its kind.")
    ] = None,
    public: Annotated[bool, Option("--public", help="Make a new repo public.")] = False,
    rejected: Annotated[bool, Option("--rejected", help="Also upload the dropped rows.")] = False,
    raw: Annotated[bool, Option("--raw", help="Also upload the raw rounds of a distillation.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would be added and deleted.")] = False,
    as_json: AsJson = False,
) -> None:
    """Validate a dataset and upload it to the Hugging Face Hub as Parquet, in one commit.

    \b
    datagen push data/blocks OWNER/lintree --dry-run
    datagen push data/blocks OWNER/lintree
    datagen push data/sokoban OWNER/lintree    # a second puzzle joins the first
    """
    from datagen.dataset.push.run import push

    pushed = push(source, repo_id, name=name, public=public, rejected=rejected, raw=raw, dry_run=dry_run)
    if as_json:
        say_json(pushed)
        return
    if dry_run:
        for path, size in pushed.added.items():
            say(f"add     {path} ({size:,} bytes)")
        for path in pushed.deleted:
            say(f"delete  {path}")
    changes = f"{len(pushed.added):,} files ({sum(pushed.added.values()) / 1e6:,.1f} MB)"
    done = f"would add {changes} and delete" if dry_run else f"added {changes} and deleted"
    outcome = f"{done} {len(pushed.deleted):,}" if pushed.added or pushed.deleted else "is up to date"
    say(f"{pushed.url} ({'private' if pushed.private else 'public'}): {outcome}")
    if not dry_run:
        say(f'  datasets.load_dataset("{repo_id}", "{pushed.configs[0]}")\n  datagen show {pushed.address}')
