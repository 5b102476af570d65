import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import datagen

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "formats": {"formats"},
    "filters": {"filters", "formats"},
    "cards": {"cards", "formats"},
    "datagen": {"datagen", "filters", "cards", "formats"},
}


def imports():
    """Each of our modules, with those of ours that it imports anywhere in its text."""
    graph = {}
    for path in (path for package in MAY_IMPORT for path in (ROOT / package).rglob("*.py")):
        names = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names |= {node.module} if isinstance(node, ast.ImportFrom) else set()
            names |= {alias.name for alias in node.names} if isinstance(node, ast.Import) else set()
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        graph[module] = {name for name in names if name.split(".")[0] in MAY_IMPORT}
    return graph


def test_imports_run_one_way():
    graph = imports()
    for module, names in graph.items():
        assert {name.split(".")[0] for name in names} <= MAY_IMPORT[module.split(".")[0]], module
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


def test_the_parts_of_datagen_import_each_other_one_way_too():
    graph, parts = imports(), {}
    # `--scorer head:FOLDER` loads a trained model when it is asked for.
    graph["datagen.search.choice"].remove("datagen.train.heuristic")
    for module, names in graph.items():
        own, *others = (".".join(name.split(".")[:2]) for name in (module, *names))
        parts.setdefault(own, set()).update({*others} - {own})
    order = list(TopologicalSorter(parts).static_order())
    assert order.index("datagen.wiki") < order.index("datagen.questions") < order.index("datagen.distill")


@pytest.mark.parametrize("name", datagen.__all__)
def test_every_public_name_exists(name):
    assert getattr(datagen, name) is not None


def test_a_type_checker_sees_the_names_that_a_program_gets():
    stub = ast.parse((ROOT / "datagen/__init__.pyi").read_text(encoding="utf-8"))
    assert {name.asname for line in stub.body for name in line.names} == {*dir(datagen), "__version__"}


def test_help_imports_nothing_heavy():
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from datagen.cli import main; main()"
    loaded = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True).stdout
    assert "datagen.cli.traces" in loaded.split()
    assert not {"numpy", "numba", "pyarrow", "polars", "torch", "aiohttp", "rich"} & set(loaded.split())
