from tests.retrac.questions.worlds import corpus, fiction, music, plain  # noqa: F401
