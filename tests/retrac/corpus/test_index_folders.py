"""An index that is damaged, old or read-only still gives the right hits."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import datagen

OLD_CORPUS = Path(__file__).parents[2] / "released/format-1/corpus"


@pytest.fixture
def copy(harbours, tmp_path):
    return shutil.copytree(harbours.dataset.path, tmp_path / "copy")


def codes(folder):
    return [error.code for error in datagen.validate(folder, workers=1).errors]


@pytest.mark.parametrize("is_small", [True, False])
@pytest.mark.parametrize("name", ["links.values.npy", "titles.keys.npy", "text/*.store", "text/meta.json"])
def test_a_zeroed_file_is_found_by_validate_and_rebuilt_on_opening(harbours, copy, monkeypatch, name, is_small):
    if not is_small:
        monkeypatch.setattr("datagen.retrac.corpus.index_folders._SMALL_INDEX_BYTES", 0)
    file = next((copy / "index").glob(name))
    file.write_bytes(bytes(file.stat().st_size))
    assert codes(copy) == ["damaged_index"]
    assert datagen.open_corpus(copy).search("ships") == harbours.search("ships")
    assert codes(copy) == []


def test_validate_finds_one_changed_byte_that_the_samples_of_a_large_index_miss(copy, monkeypatch):
    monkeypatch.setattr("datagen.retrac.corpus.index_folders._SMALL_INDEX_BYTES", 0)
    monkeypatch.setattr("datagen.retrac.corpus.index_folders._BLOCK_BYTES", 1)
    shutil.rmtree(copy / "index")
    datagen.open_corpus(copy)
    with (copy / "index/titles.text.npy").open("r+b") as file:
        file.seek(-2, os.SEEK_END)
        file.write(b"!")
    datagen.open_corpus(copy)
    assert codes(copy) == ["damaged_index"]


def run_without_writing(folders, cache, code):
    """Run `code` in a process that may not write these folders."""
    # Permissions bind root only once it has given up its capabilities.
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if unprivileged and (not shutil.which("setpriv") or subprocess.run([*unprivileged, "true"]).returncode):
        pytest.skip("root can write any folder, and setpriv cannot take that right away here")
    subprocess.run(["chmod", "-R", "a-w", *folders], check=True)
    try:
        program = f"import datagen, os; assert not os.access({str(folders[0])!r}, os.W_OK); {code}"
        environment = os.environ | {"DATAGEN_CACHE": str(cache)}
        return subprocess.run(
            [*unprivileged, sys.executable, "-c", program], env=environment, capture_output=True, text=True
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", *folders], check=True)


def test_a_read_only_cache_that_holds_the_fictional_corpus_is_used_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setenv("DATAGEN_CACHE", str(tmp_path / "cache"))
    datagen.open_corpus()
    run = run_without_writing([tmp_path / "cache"], tmp_path / "cache", "print(datagen.open_corpus().count('the'))")
    assert (run.stdout, run.stderr) == ("2000\n", "")


@pytest.mark.parametrize("cache_is_read_only", [False, True])
def test_a_read_only_corpus_of_format_1_is_indexed_elsewhere(tmp_path, cache_is_read_only):
    old, cache = shutil.copytree(OLD_CORPUS, tmp_path / "old"), tmp_path / "cache"
    cache.mkdir()
    code = f"c = datagen.open_corpus({str(old)!r}); print(sum(c.search(t).hits[0].title == t for t in c.titles))"
    run = run_without_writing([old, cache] if cache_is_read_only else [old], cache, code)
    assert run.stdout == "60\n", run.stderr
    assert any(cache.iterdir()) != cache_is_read_only
