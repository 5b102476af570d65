"""`mix`: several datasets of one kind as one dataset."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl

from datagen.dataset.mix.choosing import MixSource, choose_rows, index_of
from datagen.dataset.mix.copying import mixed_schema, placed_batches
from datagen.dataset.mix.reordering import bucket_starts, reordered
from datagen.hub.locate import input_name, open_dataset
from datagen.runtime.options import arguments_for, at_least
from datagen.runtime.terminal import log, progress
from datagen_cards import kinds
from datagen_cards.card import write_card
from datagen_cards.edits import fingerprint
from datagen_cards.provenance import commands_into, made_after, plugins_of
from datagen_formats.errors import UsageError
from datagen_formats.lintree.schema import FORMATS, SPLITS
from datagen_formats.manifest import Counts, Input, Recipe
from datagen_formats.questions import QUESTIONS
from datagen_formats.reader import Dataset
from datagen_formats.samples import SAMPLES
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter

Source = str | Path | Dataset
Order = Literal["shuffle", "difficulty", "given"]


def mix(
    sources: Source | Sequence[Source],
    *,
    weights: Sequence[float | None] | None = None,
    rows: int | None = None,
    order: Order = "shuffle",
    extra_test: Mapping[str, Source] | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    license: str | None = None,
) -> Dataset:
    """Join datasets of traces, of questions or of samples, split by split. No problem or root ends up in two splits.

    Args:
        sources: The datasets, as folders or Hub ids.
        weights: For each dataset, its share of the rows in `train` and `rl`; None stands for 1. No row is repeated,
            so the scarcest dataset sets the size. Without weights all rows are taken. Test rows always are.
        rows: The most rows in each of `train` and `rl`.
        order: `shuffle`, `difficulty` for easy to hard, or `given` for one dataset after another.
        extra_test: Further test splits: for each name, the dataset whose `test` split, or only split, it holds.
        seed: Decides which rows a weight leaves out, and the shuffle.
        out: The folder to write; by default `data/mix`.
        overwrite: Replace the dataset that is already in the folder.
        license: The licence id for the card; by default that of the datasets, or `other` if they differ.

    Example:
        datagen.mix(["data/blocks", "data/sokoban"], weights=[1, 2], extra_test={"hard": "data/sokoban-large"})
    """
    at_least(1, rows=rows)
    at_least(0, seed=seed)
    if order not in get_args(Order):
        raise UsageError(f"--order {order} is unknown; use {', '.join(get_args(Order))}")
    members = _open_sources([sources] if isinstance(sources, Source) else sources, weights, extra_test or {})
    main, *others = _shared_configs(members)
    index = choose_rows(index_of(members, main), members, rows, order, seed)
    kept = index.filter(pl.col("reason").is_null())
    _check_shares(members, index)

    has_samples = main in FORMATS and (
        kept["sample"].max() != 0 or any("sample" in member.dataset.column_types(main) for member in members)
    )
    schemas = {config: mixed_schema(members, config, has_samples) for config in (main, *others)}
    recipe = _recipe(members, len(extra_test or ()), {"rows": rows, "order": order, "seed": seed}, license)
    origins, reads = [each.dataset.manifest.recipe for each in members], [each.dataset.path for each in members]
    layout = Layout(Path(out or "data/mix").expanduser(), schemas, source=origins)
    with (
        DatasetWriter(layout, recipe, overwrite=overwrite, reads=reads) as writer,
        progress("mixing", len(schemas) * len(kept)) as advance,
    ):
        for (split,), of_split in kept.group_by("split", maintain_order=True):
            starts = bucket_starts(of_split["bytes"].to_numpy())
            for config, schema in schemas.items():
                if (name := f"{split}-{config}") not in writer.parts:
                    batches = placed_batches(members, of_split, config, schema, (main, config) == (SAMPLES, QUESTIONS))
                    with PartWriter(layout, name) as part:
                        for batch in reordered(batches, schema, starts, layout.folder):
                            part.write(config, split, batch)
                        writer.commit(part.close(_counts(members, index, kept, split) if config == main else Counts()))
                advance(len(of_split))
        earlier = (command for each in members for command in commands_into(each.dataset.manifest, each.name))
        return writer.finish(write_card, made_after(earlier, recipe.kind))


def _open_sources(
    sources: Sequence[Source], weights: Sequence[float | None] | None, extra_test: Mapping[str, Source]
) -> list[MixSource]:
    """Open the datasets, with those of the extra tests last, and give each a name of its own."""
    if not sources or (weights is not None and len(weights) != len(sources)):
        raise UsageError(f"there are {len(sources)} datasets; give at least one, and one weight for each or none")
    for weight in weights or ():
        if weight is not None and not 0 < weight < 1e9:
            raise UsageError(f"the weight {weight:g} is out of range; use a number above 0")
    for name in extra_test:
        if name in (*SPLITS, "all") or not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
            raise UsageError(f"an extra test cannot be called {name!r}; use a new lower-case word, such as hard")
    given = [(source, weights[at] if weights else None, None) for at, source in enumerate(sources)]
    members: list[MixSource] = []
    for source, weight, test_name in (*given, *((source, None, name) for name, source in extra_test.items())):
        dataset = open_dataset(source)
        name, splits = input_name(dataset.path), {split: split for split in dataset.splits()}
        if dataset.kind not in ("traces", QUESTIONS, SAMPLES) or not splits:
            holds = dataset.kind if splits else "no rows"
            raise UsageError(f"{dataset.path} holds {holds}; mix traces, questions or samples, and convert the mix")
        if members and dataset.kind != (first := members[0].dataset).kind:
            raise UsageError(f"{first.path} holds {first.kind}, and {dataset.path} {dataset.kind}; mix one kind")
        if test_name:
            if "test" not in splits and len(splits) > 1:
                raise UsageError(f"{dataset.path} has no test split for --extra-test {test_name}; make it with one")
            splits = {"test" if "test" in splits else next(iter(splits)): test_name}
        elif any(member.dataset.path.samefile(dataset.path) for member in members):
            raise UsageError(f"{dataset.path} is given twice, and no row is repeated; give it once, with a weight")
        is_taken = any(member.name == name for member in members)
        members.append(MixSource(dataset, f"{name}-{len(members) + 1}" if is_taken else name, weight, splits))
    return members


def _shared_configs(members: Sequence[MixSource]) -> list[str]:
    """Return the configs that all the datasets have, with the main one first."""
    held = [[config for config in member.dataset.configs if config != REJECTED] for member in members]
    shared = [config for config in held[0] if all(config in configs for configs in held)]
    kind = members[0].dataset.kind
    if not ({*shared} & {*FORMATS} if kind == "traces" else {kind, QUESTIONS} <= {*shared}):
        have = "; ".join(f"{each.dataset.path} has {', '.join(own)}" for each, own in zip(members, held, strict=True))
        raise UsageError(f"the datasets lack a config that a mix needs ({have}); give the folders as they were made")
    if left_out := sorted({config for configs in held for config in configs} - {*shared}):
        log.warning("warning: the mix has no %s, since not every dataset has it", " or ".join(left_out))
    return sorted(shared, key=lambda config: config not in (*FORMATS, kind))


def _check_shares(members: Sequence[MixSource], index: pl.DataFrame) -> None:
    """Say how many rows each dataset gives. Refuse weights that leave a dataset out, and a split with no rows."""
    reason = pl.col("reason")
    shares = index.group_by("source", "split", maintain_order=True).agg(
        rows=reason.is_null().sum(), spare=(reason == "over_share").any()
    )
    for number, split, rows, has_spare in shares.rows():
        if has_spare and not rows:
            name = members[number].name
            raise UsageError(f"{name} would get no rows in {split}; raise its weight or --rows, or leave it out")
    for split, rows in shares.group_by("split").agg(pl.col("rows").sum()).rows():
        if not rows:
            raise UsageError(f"{split} would be empty, since a test split holds all of its problems; give others")
    for number, member in enumerate(members):
        given = dict(shares.filter(source=number).select("split", "rows").rows())
        log.info("%s gives %s", member.name, ", ".join(f"{split} {given[split]:,}" for split in member.splits.values()))


def _counts(members: Sequence[MixSource], index: pl.DataFrame, kept: pl.DataFrame, split: str) -> Counts:
    """Count a split's rows by reason. What the datasets left out as over budget is carried over, for `eval`."""
    dropped = dict(index.filter(split=split).group_by("reason").len().rows())
    rows = dropped.pop(None)
    if members[0].dataset.kind == "traces":
        from datagen.lintree.traces.left_out import left_out_of

        problems = kept.filter(split=split).group_by("source", "origin").agg(pl.col("group").n_unique()).rows()
        dropped["over_budget"] = sum(left_out_of(members[at].dataset, origin, count) for at, origin, count in problems)
    return Counts.of(rows, dropped)


def _authors(members: Sequence[MixSource]) -> str:
    """Say who wrote the rows, and name the datasets if that is not the same for all."""
    names: dict[str, list[str]] = {}
    for member in members:
        names.setdefault(kinds.authors_of(member.dataset.manifest), []).append(member.name)
    return " ".join(f"In {' and '.join(own)}: " * (len(names) > 1) + text for text, own in names.items())


def _recipe(members: Sequence[MixSource], extra_tests: int, options: dict[str, Any], license: str | None) -> Recipe:
    """Describe the mix. It keeps the settings on which all its datasets agree, and every licence and credit."""
    manifests, plain = [member.dataset.manifest for member in members], len(members) - extra_tests
    recipes = [manifest.recipe for manifest in manifests]
    names = [member.name + (f":{member.weight:g}" if member.weight else "") for member in members[:plain]]
    tests = [f"{split}={member.name}" for member in members[plain:] for split in member.splits.values()]
    options = options | {"extra_test": tests}
    first, *rest = (recipe.settings | recipe.adjustable for recipe in recipes)
    agreed = {name: value for name, value in first.items() if all(other.get(name, ()) == value for other in rest)}

    plugins = {domain: file for manifest in manifests for domain, file in plugins_of(manifest).items()}

    licenses = {recipe.license for recipe in recipes} - {"cc0-1.0"} or {"cc0-1.0"}
    credits = [credit for recipe in recipes for credit in recipe.credits]
    if len({recipe.license for recipe in recipes}) > 1:
        credits += (
            f"The licence of the rows from {each.name} is {each.dataset.manifest.recipe.license}." for each in members
        )
    inputs = [*(each for recipe in recipes for each in recipe.inputs)]
    inputs += (Input(member.name, fingerprint(member.dataset.manifest)) for member in members)
    return Recipe(
        kind=recipes[0].kind,
        command=("mix", *names, *arguments_for(options | {"plugin": sorted({*plugins.values()}), "license": license})),
        settings={name: value for name, value in agreed.items() if name not in (*SPLITS, "count", "seed", "plugin")}
        | {"mix": {"datasets": names, **options}, "plugins": plugins, "authors": _authors(members)},
        seed=options["seed"],
        inputs=tuple(dict.fromkeys(inputs)),
        license=license or (licenses.pop() if len(licenses) == 1 else "unknown" if "unknown" in licenses else "other"),
        credits=tuple(dict.fromkeys(credits)),
    )
