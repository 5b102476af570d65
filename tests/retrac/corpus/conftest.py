import pytest

import datagen
from tests.retrac.corpus.pages import dump_xml


@pytest.fixture(scope="session")
def harbours(tmp_path_factory):
    """The corpus of `pages.py`."""
    folder = tmp_path_factory.mktemp("harbours")
    (folder / "pages.xml").write_text(dump_xml(), encoding="utf-8")
    return datagen.open_corpus(datagen.make_corpus(folder / "pages.xml", folder / "corpus"))


@pytest.fixture
def corpus_of(tmp_path):
    return lambda *articles: datagen.open_corpus(datagen.make_corpus(articles, tmp_path / "corpus", overwrite=True))
