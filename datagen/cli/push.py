from typing import Annotated

from typer import Argument, Option

from datagen.cli.common import AsJson, say, say_json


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
