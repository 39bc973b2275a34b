import ast
import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each may import only those before it.
PACKAGES = ["sim", "hdl", "boards", "tools"]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text(encoding="utf-8")
    for package in PACKAGES
    for path in (ROOT / package).rglob("*.py")
}


def imports(module, sources):
    """The files that a module imports: at its top, inside a function, or only for types."""
    package = f"threshnet.{module.rpartition('.')[0]}"
    for node in ast.walk(ast.parse(sources[module])):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{source}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in [name.removeprefix("threshnet.") for name in names if "threshnet." in name]:
            holder = name.rpartition(".")[0]
            places = (name, f"{name}.__init__", holder, f"{holder}.__init__")
            yield next(place for place in places if place in sources)


def circle(sources, folder):
    """Files and subfolders of `folder` that import each other in a ring, if there are any."""

    def entry(module):
        return module.removeprefix(f"{folder}.").partition(".")[0]

    graph = TopologicalSorter()
    for module in (module for module in sources if module.startswith(f"{folder}.")):
        inside = {entry(each) for each in imports(module, sources) if each.startswith(f"{folder}.")}
        graph.add(entry(module), *inside - {entry(module)})
    try:
        graph.prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()


@pytest.mark.parametrize(
    "source",
    [
        "from ..b.z import name",
        "from ..b import name",
        "def f():\n from .. import b",
        "if TYPE_CHECKING:\n from ..b import z",
        "import threshnet.sim.b.z",
    ],
)
def test_a_circle_is_seen_in_every_form_of_import(source):
    # No file is in a ring, but the two folders are.
    sources = {"sim.a.x": "", "sim.b.y": "from ..a import x", "sim.b.z": "", "sim.b.__init__": ""}
    assert not circle(sources, "sim")
    assert circle({**sources, "sim.a.w": source}, "sim") == {"a", "b"}


@pytest.mark.parametrize("folder", sorted({module.rpartition(".")[0] for module in SOURCES}))
def test_no_files_or_folders_import_each_other(folder):
    assert not circle(SOURCES, folder)


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_go_one_way(package):
    modules = [module for module in SOURCES if module.startswith(f"{package}.")]
    imported = {each.partition(".")[0] for module in modules for each in imports(module, SOURCES)}
    assert package in imported
    assert imported <= set(PACKAGES[: PACKAGES.index(package) + 1])


def test_no_two_classes_share_a_name():
    nodes = [node for source in SOURCES.values() for node in ast.parse(source).body]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_source_names_only_pages_that_exist():
    texts = [*SOURCES.values(), *map(Path.read_text, (ROOT / "hdl").rglob("*.jinja"))]
    named = {page for text in texts for page in re.findall(r"docs/[-\w]+\.md", text)}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_architecture_page_names_only_paths_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`((?:sim|hdl|boards|tools|tests)/[^`]*)`", page)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
