import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each may import only those before it.
PACKAGES = ["sim", "hdl", "boards", "tools"]


def imported_packages(source, package):
    """Which of the four a module imports, at its top or inside a function."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("threshnet.")}


@pytest.mark.parametrize(
    "source",
    ["from ...hdl.plan import a", "def f():\n from ... import hdl", "import threshnet.hdl.plan"],
)
def test_every_form_of_import_is_seen(source):
    assert imported_packages(source, "threshnet.sim.rules") == {"hdl"}


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_go_one_way(package):
    allowed = set(PACKAGES[: PACKAGES.index(package) + 1])
    paths = list((ROOT / package).rglob("*.py"))
    assert paths
    for path in paths:
        parent = ".".join(["threshnet", *path.parent.relative_to(ROOT).parts])
        assert imported_packages(path.read_text(encoding="utf-8"), parent) <= allowed, path
