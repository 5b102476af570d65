from tests.retrac.corpus.conftest import corpus_of, harbours  # noqa: F401
