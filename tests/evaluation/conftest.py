from tests.train.conftest import smollm, student, traces  # noqa: F401
