import pytest

from tests.flags import overridden
from tests.retrac.distill.scripts import make_wiki, researcher, write_questions
from tests.retrac.distill.server import ChatServer


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    for name in ("OPENAI", "STATE", "EXTRACTOR", "JUDGE"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """A run with no output folder keeps its replies under the working folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tiny_wiki(tmp_path_factory):
    return make_wiki(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def server():
    with ChatServer(researcher) as running:
        yield running


@pytest.fixture
def arguments(server, tiny_wiki, tmp_path):
    """The words of a `datagen distill` on the scripted server. A test's flags replace the usual ones."""

    def words(*more, questions=1, url=None):
        path = write_questions(tmp_path / "questions.jsonl", questions)
        fixed = ["--corpus", tiny_wiki, "--questions", path, "--teacher", "m", "--base-url", url or server.url]
        return ["distill", *overridden([*fixed, "--rounds", 1, "--min-turns", 3, "--out", "out"], more)]

    return words


@pytest.fixture
def distill(cli, arguments):
    return lambda *more, **options: cli(*arguments(*more, **options))
