import json

import polars as pl
import pyarrow as pa
import pytest

import datagen_formats.shards
from datagen import DatagenError, open_dataset
from datagen_cards.card import write_card
from datagen_formats.manifest import Counts, Recipe
from datagen_formats.schemas import column
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter

SCHEMA = pa.schema([column("id", pa.string(), "A name."), column("words", pa.list_(pa.string()), "Words.")])
ROWS = [{"id": f"{part}-{row}", "words": ["a\u2028b", "c\x85"] * row} for part in range(3) for row in range(4)]


def make(folder, *, stop_at=None, shard_format="arrow", size=3, limit=None, **options):
    """Write three parts, and give the names of those that had to be made."""
    layout = Layout(folder, {"notes": SCHEMA}, shard_format)
    recipe = Recipe(kind="notes", command=("notes",), settings={"size": size}, adjustable={"limit": limit})
    made = []
    with DatasetWriter(layout, recipe, **options) as writer:
        for number in range(limit or 3):
            if f"part-{number}" not in writer.parts:
                with PartWriter(layout, f"part-{number}", number) as part:
                    for row in ROWS[4 * number : 4 * number + 4]:
                        part.add("notes", "train", row)
                    if number == stop_at:
                        raise KeyboardInterrupt
                    writer.commit(part.close(Counts.of(4, {"dull": 1})))
                made.append(number)
        writer.finish(write_card)
    return made


@pytest.mark.parametrize("shard_format", ["arrow", "parquet"])
def test_a_folder_opens_in_datasets_and_polars(tmp_path, load_dataset, shard_format):
    make(tmp_path / "d", shard_format=shard_format)
    dataset = open_dataset(tmp_path / "d")
    scan = pl.scan_ipc if shard_format == "arrow" else pl.scan_parquet
    assert list(dataset.rows()) == ROWS
    assert dataset.counts == Counts(15, 12, {"dull": 3})
    assert load_dataset(dataset.path)["train"].to_list() == ROWS
    assert list(load_dataset(dataset.path, "notes", streaming=True)["train"]) == ROWS
    assert scan(dataset.path / "notes" / "*").collect().to_dicts() == ROWS


def test_an_unfinished_folder_is_refused_and_the_same_call_resumes_it(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        make(tmp_path, stop_at=2)
    with pytest.raises(DatagenError, match=r"unfinished.*datagen notes --out"):
        open_dataset(tmp_path)
    assert make(tmp_path) == [2]
    assert list(open_dataset(tmp_path).rows()) == ROWS
    assert make(tmp_path) == []


def test_a_damaged_shard_is_named_and_made_again(tmp_path):
    make(tmp_path)
    (tmp_path / "notes/train-00001.arrow").write_bytes(b"junk")
    with pytest.raises(DatagenError, match=r"train-00001\.arrow does not match its hash"):
        list(open_dataset(tmp_path).rows())
    assert make(tmp_path) == [1]
    assert list(open_dataset(tmp_path).rows()) == ROWS


def test_other_settings_need_overwrite_which_spares_the_users_files(tmp_path):
    make(tmp_path)
    (tmp_path / "notes/mine.txt").write_text("mine")
    with pytest.raises(DatagenError, match="size 3, not 4"):
        make(tmp_path, size=4)
    assert make(tmp_path, size=4, shard_format="parquet", overwrite=True) == [0, 1, 2]
    assert {path.suffix for path in (tmp_path / "notes").iterdir()} == {".txt", ".parquet"}


def test_an_adjustable_setting_remakes_the_shards_and_keeps_the_extras(tmp_path):
    make(tmp_path, limit=3, extras=["journal"])
    (tmp_path / "journal").write_text("paid for")
    assert make(tmp_path, limit=2, extras=["journal"]) == [0, 1]
    assert len(list((tmp_path / "notes").iterdir())) == 2
    assert (tmp_path / "journal").read_text() == "paid for"


def test_a_readme_that_is_not_ours_is_never_replaced(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(DatagenError, match="not written by datagen"):
        make(tmp_path, overwrite=True)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_run_cannot_overwrite_its_own_input(tmp_path):
    make(tmp_path)
    with pytest.raises(DatagenError, match="its own input"):
        make(tmp_path, overwrite=True, reads=[tmp_path])
    assert list(open_dataset(tmp_path).rows()) == ROWS


def test_two_runs_cannot_share_a_folder(tmp_path):
    recipe = Recipe(kind="notes", command=(), settings={})
    with DatasetWriter(Layout(tmp_path, {}), recipe), pytest.raises(DatagenError, match="another run"):
        make(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"), [({"extras": ["../x"]}, "outside its folder"), ({"format_version": 99}, "upgrade")]
)
def test_a_manifest_that_cannot_be_trusted_is_refused(tmp_path, change, message):
    make(tmp_path)
    path = tmp_path / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(DatagenError, match=message):
        make(tmp_path, overwrite=True)


def test_shards_are_bounded_in_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(datagen_formats.shards, "SHARD_BYTES", 8 << 20)
    with PartWriter(Layout(tmp_path, {"notes": SCHEMA}), "all") as part:
        for _ in range(300):
            part.add("notes", "train", {"id": "x" * 100_000})
        shards = part.close(Counts.of(300)).shards
    assert sum(shard.rows for shard in shards) == 300
    assert max(shard.rows for shard in shards) < 130
