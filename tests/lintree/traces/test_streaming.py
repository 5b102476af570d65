from itertools import islice

import pyarrow as pa
import pytest

import datagen
from tests.lintree.traces.examples import DOMAINS, made

CHOOSY = {"size": "5-7", "samples": 3, "search_temperature": 1.0, "keep_failed": True, "max_expansions": 12}


@pytest.mark.parametrize("config", ["explicit", "implicit"])
@pytest.mark.parametrize("domain", DOMAINS)
def test_a_stream_gives_the_rows_of_a_folder_in_their_order(domain, config):
    assert list(islice(datagen.stream_traces(domain, config=config), 2000)) == list(made(domain, 2000).rows(config))


@pytest.mark.parametrize("config", ["implicit", "steps", "frontier"])
def test_a_stream_takes_the_choices_of_a_folder(config):
    stream = datagen.stream_traces("navigation", split="test", config=config, limit=90, seed=4, labels=True, **CHOOSY)
    assert list(stream) == list(made("navigation", 0, test=90, seed=4, labels=True, **CHOOSY).rows(config))


def test_batches_stay_whole_while_later_ones_are_made_and_do_not_depend_on_workers():
    batches = list(datagen.stream_traces("blocks", limit=9000, workers=3).batches())
    assert len(batches) > 2
    assert pa.Table.from_batches(batches) == pa.Table.from_batches(made("blocks", 9000).batches())


def test_a_stream_goes_on_where_it_stopped_and_creates_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stream = datagen.stream_traces("navigation")
    assert [next(stream), *islice(stream, 2), *islice(stream, 197)] == list(made("navigation").rows())
    assert not list(tmp_path.iterdir())


def test_the_iterable_dataset_starts_from_the_first_row_each_time():
    stream = datagen.stream_traces("blocks")
    next(stream)
    rows = stream.to_iterable_dataset()
    assert list(rows.take(200)) == list(rows.take(200)) == list(made("blocks").rows())
    assert rows.column_names == stream.schema.names


def test_a_stream_that_runs_out_of_problems_says_so_instead_of_repeating_or_hanging():
    ids = []
    with pytest.raises(datagen.DatagenError, match="none of the last"):
        for row in datagen.stream_traces("blocks", blocks=3):
            ids.append(row["id"])
    assert 0 < len(ids) == len(set(ids)) < 13 * 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "dev"}, "use train, rl, test"),
        ({"config": "steps"}, "or labels"),
        ({"limit": 0}, "--limit 0"),
        ({"scorer": "rate:model"}, "use make_traces"),
        ({"size": 5}, "not an option of blocks"),
    ],
)
def test_a_wrong_call_is_refused_before_the_first_row_is_asked_for(options, message):
    with pytest.raises(datagen.DatagenError, match=message):
        datagen.stream_traces("blocks", **options)
