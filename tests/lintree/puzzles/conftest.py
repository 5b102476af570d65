import pytest

from datagen.lintree.puzzles.registry import PLUGINS, PUZZLES


@pytest.fixture(autouse=True)
def forget_added_puzzles():
    yield
    for name in [*PLUGINS]:
        del PLUGINS[name]
        PUZZLES.pop(name, None)
