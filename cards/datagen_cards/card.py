"""Writes the dataset card (`README.md`), for a folder on disk and for a repo on the Hub."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from datagen_cards import kinds, provenance
from datagen_cards.edits import LOCAL, Header, join_card, local_header_over, split_card, with_part
from datagen_cards.markdown import bullets, fenced, plain, prose, table
from datagen_cards.reading import is_conversation, text_of
from datagen_cards.rows import RowReader
from datagen_cards.statistics import Statistics, Table, measure
from datagen_formats.errors import DatagenError
from datagen_formats.files import write_whole
from datagen_formats.manifest import CARD, PLOTS, Manifest
from datagen_formats.ownership import belongs_to_user, output_file, stamped
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED

_CREATIVE_COMMONS = re.compile(r"cc-(by(?:-nc)?(?:-sa|-nd)?)-(\d\.\d)")
_GFDL_URL = "https://www.gnu.org/copyleft/fdl.html"
_FICTION = "The encyclopedia is generated fiction, so no fact in the rows is true of the world."
_EXAMPLE_CANDIDATES, _EXAMPLE_LINES, _EXAMPLE_CHARACTERS = 25, 24, 1600


@dataclass(frozen=True)
class CardLocation:
    """Where the reader of a card finds the dataset."""

    address: str = "path/to/this/folder"
    folder: str = ""
    """The dataset's folder as seen from the card, with its closing slash."""
    prefix: str = ""
    """What stands before the name of each config."""
    plots: str = PLOTS
    """The folder of the plots, inside the dataset's."""


def write_card(dataset: Dataset, earlier: Manifest | None = None) -> list[str]:
    """Write `README.md` and its plots, and give the plots' paths.

    What the user added to the card stays. `earlier` is the dataset that the card described until now.
    """
    statistics = measure(dataset)
    location = CardLocation(plots=_folder_for_plots(dataset.path, statistics))
    header, text = read_card(dataset)
    text = with_part(text, LOCAL, list(paragraphs(dataset, dataset.manifest, statistics, location)))
    files = plot_files(statistics, location.plots)
    for name, svg in files.items():
        with output_file(dataset.path / name, "--out", overwrite=False) as partial:
            partial.write_bytes(svg)
    write_whole(dataset.path / CARD, join_card(local_header_over(header, earlier, dataset.manifest), text).encode())
    return list(files)


def _folder_for_plots(folder: Path, statistics: Statistics) -> str:
    """`plots`, unless a file of the user's is in the way there; then `plots-2`, and so on."""

    def is_free(name: str) -> bool:
        return not (
            (folder / name).is_file() or any(belongs_to_user(folder / path) for path in plot_files(statistics, name))
        )

    return next(filter(is_free, (f"{PLOTS}-{number}" if number > 1 else PLOTS for number in count(1))))


def read_card(dataset: Dataset) -> tuple[Header, str]:
    """The YAML header and the text of the card that the folder has now. Both are empty if it has none."""
    path = dataset.path / CARD
    try:
        return split_card(path.read_text(encoding="utf-8")) if path.is_file() else ({}, "")
    except UnicodeDecodeError:
        raise DatagenError(f"{path} is not UTF-8 text; save it as UTF-8, and run the command again") from None
    except yaml.YAMLError as error:
        raise DatagenError(f"the YAML at the top of {path} is broken ({error}); fix it or delete the file") from None


def plot_files(statistics: Statistics, folder: str = PLOTS) -> dict[str, bytes]:
    """The SVG file of each plot, by its path. A figure that is the same in every row gets none."""
    varied = (item for item in statistics.distributions if item.least < item.most)
    return {f"{folder}/{item.name}.svg": stamped(item.svg) for item in varied}


def paragraphs(dataset: Dataset, shown: Manifest, statistics: Statistics, location: CardLocation) -> Iterator[str]:
    """Yield the card's paragraphs.

    `shown` is the manifest of the dataset as its readers get it, which on the Hub may lack the rejected rows.
    """
    kind, present = kinds.original_kind(shown), Dataset(dataset.path, shown)
    yield f"# {kinds.title_of(shown)}"
    yield kinds.description_for(shown)
    yield plain(kinds.authors_of(shown))
    if present.configs:
        yield from _loading(present, statistics.splits, location)
    if present.shards():
        yield from _example(dataset)
    yield from _columns(present, location)
    if statistics.tables:
        yield from ("## Statistics", *_tables(statistics.tables))
    if plots := plot_files(statistics, location.plots):
        yield "\n".join(f"![{Path(path).stem.replace('-', ' ')}]({location.folder}{path})" for path in plots)

    yield "## Filters"
    yield f"Of {shown.counts.read:,} rows, {shown.counts.kept:,} were kept." + (
        f" The `{location.prefix}{REJECTED}` config holds dropped rows with their reasons."
        * (REJECTED in present.configs)
    )
    yield from _tables(statistics.filters)
    yield from _making(shown)
    if limits := [*[_FICTION] * provenance.is_fiction(shown), *kind.limits]:
        yield from ("## Limits", bullets(limits))
    yield from _credit(shown)
    if kind.papers:
        yield from ("## Papers", bullets(kind.papers))


def _loading(dataset: Dataset, splits: Table, location: CardLocation) -> Iterator[str]:
    config = dataset.configs[0]
    arguments = ", ".join(map(json.dumps, (location.address, location.prefix + config)))
    split = json.dumps(next(iter(dataset.splits(config))))
    yield "## Load it"
    yield fenced(f"from datasets import load_dataset\n\nrows = load_dataset({arguments}, split={split})", "python")
    yield table(
        splits.header, [[location.prefix + name, *rows] for name, *rows in splits.rows if name in dataset.configs]
    )
    kind = kinds.kind_of(dataset.manifest)
    yield from filter(None, (kind.advice, *kind.loading))


def _example(dataset: Dataset) -> Iterator[str]:
    """Show a short row from the start of the dataset. Long texts are cut, and say so."""
    rows = [row.values for row in RowReader.of(dataset).take(range(_EXAMPLE_CANDIDATES))]
    # Of search traces, the example is one of the shorter, so that little of it has to be cut.
    row = sorted(rows, key=lambda row: row.get("expansions") or 0)[len(rows) // 4 if "expansions" in rows[0] else 0]
    if is_conversation(row):
        shown = [turn for turn in row.get("messages") or row["conversations"] if turn.get("role") != "system"]
        parts = [_message_text(turn, _EXAMPLE_LINES if turn is shown[-1] else 8) for turn in shown]
        if len(parts) > 6:
            parts[3:-3] = [f"[… {len(parts) - 6} more messages]"]
    else:
        names = list(filter(row.get, kinds.kind_of_config(dataset.manifest, dataset.default_config).example_columns))
        parts = [f"[{name}]\n{_cut(text_of(row[name]), _EXAMPLE_LINES)}" for name in names or list(row)[:12]]
    yield from (
        "## Example",
        f"The row {plain(str(row.get('id') or row.get('title') or 0))}:",
        fenced("\n\n".join(parts)),
    )


def _message_text(turn: Mapping[str, Any], lines: int) -> str:
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in turn.get("tool_calls") or ()]
    texts = [turn.get("reasoning_content"), turn.get("content"), turn.get("value"), *calls]
    return f"[{turn.get('role') or turn.get('from')}]\n" + "\n".join(_cut(str(text), lines) for text in texts if text)


def _cut(text: str, most_lines: int) -> str:
    """Shorten a text by leaving out its middle."""
    lines, room = text.strip().split("\n"), _EXAMPLE_CHARACTERS * most_lines // _EXAMPLE_LINES
    if len(lines) > most_lines:
        lines[most_lines - 4 : -3] = [f"[… {len(lines) - most_lines + 1} more lines]"]
    text = "\n".join(lines)
    return text if len(text) <= room else f"{text[: room * 3 // 4]} […] {text[-room // 4 :]}"


def _columns(dataset: Dataset, location: CardLocation) -> Iterator[str]:
    """One table for each set of configs with the same columns; the rejects' table has only those that they add."""
    configs = dataset.manifest.configs
    main, present = configs[dataset.default_config], dataset.configs or [dataset.default_config]
    yield "## Columns"
    for columns in dict.fromkeys(configs[config] for config in present):
        names = " and ".join(plain(location.prefix + name) for name in present if configs[name] == columns)
        extends = columns != main and dataset.default_config in present and columns[: len(main)] == main
        yield f"**{names}**" + f", after the columns of {plain(location.prefix + dataset.default_config)}" * extends
        rows = [[item.name, _type(item.type), item.description] for item in columns[len(main) * extends :]]
        yield table(["Column", "Type", "Holds"], rows)


def _making(manifest: Manifest) -> Iterator[str]:
    """Give the commands, the settings and the inputs that made the dataset."""
    yield "## How it was made"
    yield f"With datagen {plain(manifest.tool_version)}:"
    yield fenced("\n".join(provenance.commands(manifest)), "sh")
    if rows := provenance.details(manifest):
        yield table(["Setting or fact", "Value"], rows)
    if inputs := manifest.recipe.inputs:
        more = [[f"and {len(inputs) - 10:,} more", "see manifest.json"]] * (len(inputs) > 10)
        yield table(["Input", "SHA-256"], [*([item.name, item.sha256] for item in inputs[:10]), *more])


def _credit(manifest: Manifest) -> Iterator[str]:
    license = manifest.recipe.license
    yield "## Licence and credit"
    if license == "other" and "mix" in manifest.recipe.settings:
        yield "The datasets of this mix have different licences, and each row keeps that of its own."
    elif license in ("unknown", "other"):
        yield "The licence of the inputs is not on record here. Check their terms before you pass these rows on."
    elif url := _terms_url(license):
        duty = "the credit below and this licence" if "-sa" in license or license == "gfdl" else "the credit below"
        yield (
            f"The licence is [{license}]({url}). The sources' text has been changed: selected, cut or reformatted. "
            f"What you derive from the rows must keep {duty}."
        )
    else:
        yield f"The licence is {plain(license)}."
    if manifest.recipe.credits:
        yield bullets(map(prose, manifest.recipe.credits))


def _terms_url(license: str) -> str | None:
    """The address of the licence's terms, if it asks for credit, a link to the terms and a note of any change."""
    if match := _CREATIVE_COMMONS.fullmatch(license):
        return f"https://creativecommons.org/licenses/{match[1]}/{match[2]}/"
    return _GFDL_URL if license == "gfdl" else None


def _tables(tables: Sequence[Table]) -> Iterator[str]:
    for item in tables:
        yield from (f"### {item.title}", table(item.header, item.rows))


def _type(arrow_type: str) -> str:
    """`list<item: string>` as `list of string`, and anything with fields as a record."""
    if arrow_type.startswith(("list<", "large_list<")):
        return "list of " + _type(arrow_type.partition(": ")[2][:-1])
    return "record" if arrow_type.startswith("struct<") else "JSON" if "arrow.json" in arrow_type else arrow_type
