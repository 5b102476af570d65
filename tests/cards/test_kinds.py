from pkgutil import resolve_name

import pyarrow as pa
import pytest

import datagen
from datagen.dataset.validate.findings import Checked, Finding
from datagen_cards.card import write_card
from datagen_cards.kinds import KINDS, DatasetKind
from datagen_formats.manifest import Counts, Recipe
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter


def write(folder, kind, rows):
    layout = Layout(folder, {"rows": pa.Table.from_pylist(rows).schema})
    with DatasetWriter(layout, Recipe(kind=kind, command=(), settings={})) as writer, PartWriter(layout, "all") as part:
        for row in rows:
            part.add("rows", "train", row)
        writer.commit(part.close(Counts.of(len(rows))))
        return writer.finish(write_card)


def check_pairs(dataset, config, options):
    for number, row in enumerate(dataset.rows(config)):
        yield Checked(1, [Finding(number, None, "no_preference", "both are equal")] * (row["chosen"] == row["other"]))


@pytest.mark.parametrize("name", KINDS)
def test_every_function_and_kind_that_a_row_names_exists(name):
    kind = KINDS[name]
    references = filter(None, (kind.checker, kind.file_checker, kind.view, kind.statistics))
    assert all(callable(resolve_name(reference)) for reference in references)
    assert set(kind.other_configs.values()) <= set(KINDS)


def test_one_new_row_gives_a_kind_its_card_its_checker_and_its_view(cli, tmp_path, monkeypatch):
    pairs = DatasetKind(columns=("chosen", "other"), checker=f"{__name__}:check_pairs", title="Preference pairs")
    monkeypatch.setitem(KINDS, "pairs", pairs)
    # By its columns alone, this would be taken for a table of traces.
    rows = [{"completion": "Hello.", "chosen": "a", "other": other} for other in "ba"]
    dataset = write(tmp_path / "pairs", "pairs", rows)
    assert "# Preference pairs" in (dataset.path / "README.md").read_text()
    assert [(error.row, error.code) for error in datagen.validate(dataset).errors] == [(1, "no_preference")]
    shown = cli("show", dataset.path, "--row", 0).out
    assert "Hello." in shown and "malformed" not in shown


def test_a_dataset_without_the_columns_of_its_kind_is_refused(tmp_path):
    dataset = write(tmp_path / "traces", "traces", [{"prompt": "Domain: blocks"}])
    assert [error.code for error in datagen.validate(dataset).errors] == ["wrong_schema"]
