from tests.retrac.questions.worlds import corpus, fiction, plain  # noqa: F401
