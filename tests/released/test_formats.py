"""Folders as each released format stored them. They are never made again: every later release must open them."""

import shutil
from pathlib import Path

import pytest

import datagen

ROWS = {
    "traces": {"explicit": 3, "implicit": 3, "steps": 3, "frontier": 45},
    "corpus": {"articles": 60},
    "questions": {"questions": 2},
    "samples": {"samples": 4, "questions": 2},
}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ROWS)
def test_every_row_opens_and_is_sound(name):
    dataset = datagen.open_dataset(name)
    assert {config: len(list(dataset.rows(config))) for config in dataset.configs} == ROWS[name]
    assert datagen.validate(dataset, corpus="corpus" if "questions" in ROWS[name] else None).errors == []


def test_a_corpus_is_searched_though_its_index_is_of_an_older_version():
    corpus = datagen.open_corpus("corpus")
    assert [corpus.search(title).hits[0].title for title in corpus.titles] == [*corpus.titles]


def test_a_journal_gives_its_samples_again_with_no_teacher():
    before = list(datagen.open_dataset("samples").rows())
    shutil.rmtree("samples/samples")
    # Nothing may be asked of a server, and none is started for a run that has nothing pending.
    again = datagen.make_samples(
        corpus="corpus", questions="questions", teacher="m", rounds=2, min_turns=3, out="samples"
    )
    assert list(again.rows()) == before
