import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import datagen

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "datagen_formats": {"datagen_formats"},
    "datagen_filters": {"datagen_filters", "datagen_formats"},
    "datagen_cards": {"datagen_cards", "datagen_formats"},
    "datagen": {"datagen", "datagen_filters", "datagen_cards", "datagen_formats"},
}
# The parts of `datagen`, from the top down. A part may import only those in later rows, and so none in its own row.
LAYERS = [{"cli"}, {"evaluation", "dataset"}, {"train"}, {"lintree", "retrac"}, {"llm"}, {"hub"}, {"runtime"}]
SOURCE_ROOTS = {package: ROOT / package.partition("_")[2] for package in MAY_IMPORT}


def is_module(name):
    path = SOURCE_ROOTS.get(name.split(".")[0], ROOT).joinpath(*name.split("."))
    return path.is_dir() or path.with_suffix(".py").is_file()


def imports():
    """Each of our modules, with those of ours that it imports anywhere in its text."""
    graph = {}
    for root, path in ((top, path) for name, top in SOURCE_ROOTS.items() for path in (top / name).rglob("*.py")):
        names = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names |= {node.module} if isinstance(node, ast.ImportFrom) else set()
            # The imported name may itself be a module, as in `from datagen import train`.
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import, which these tests cannot follow"
                names |= {name for alias in node.names if is_module(name := f"{node.module}.{alias.name}")}
            names |= {alias.name for alias in node.names} if isinstance(node, ast.Import) else set()
        module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        graph[module] = {name for name in names if name.split(".")[0] in MAY_IMPORT}
    return graph


def test_imports_run_one_way():
    graph = imports()
    for module, names in graph.items():
        assert {name.split(".")[0] for name in names} <= MAY_IMPORT[module.split(".")[0]], module
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


def test_imports_run_downward_and_the_two_halves_import_neither_each_other_nor_train():
    graph, parts = imports(), {}
    for module, names in graph.items():
        if module.startswith("datagen."):
            assert "datagen" not in names, f"{module} reaches the other parts through the public names"
            imported = {name.split(".")[1] for name in names if name.startswith("datagen.")}
            parts.setdefault(module.split(".")[1], set()).update(imported)
    assert set(parts) == set().union(*LAYERS)
    for row, layer in enumerate(LAYERS):
        for part in layer:
            assert parts[part] <= {part}.union(*LAYERS[row + 1 :]), part


def test_a_users_own_modules_do_not_shadow_ours(tmp_path):
    for name in ("formats", "filters", "cards"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module was imported')")
    script = "import datagen; datagen.make_samples, datagen.show, datagen.filter_samples"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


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
