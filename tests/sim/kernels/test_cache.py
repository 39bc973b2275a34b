"""Each test runs a copy of the package, so that it may edit sources and damage the cache."""

import shutil

import pytest

from .plain import stream_word
from .processes import ROOT, run_python

SCRIPT = """
    from copied.kernels.trials import draws
    word = draws.Draws(64, 1, 9).patterns(0)[0, 0]
    print(word, "loaded" if draws._fill.stats.cache_hits else "compiled")
"""
WORD = stream_word(9, 0, 0, 0)


def run(folder, prelude="", **variables):
    variables = {"NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": 1, **variables}
    word, source = run_python(f"    {prelude}{SCRIPT}", folder, **variables).split()
    return int(word), source


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warm")
    shutil.copytree(ROOT / "sim", folder / "copied", ignore=shutil.ignore_patterns("__pycache__"))
    assert run(folder) == (WORD, "compiled")
    return folder


@pytest.fixture
def folder(warm, tmp_path):
    return shutil.copytree(warm, tmp_path / "with a space")


def entry_of(folder):
    (entry,) = (folder / "copied/kernels/trials/__pycache__").iterdir()
    return entry


def test_editing_a_callee_in_another_subfolder_compiles_again(folder):
    assert run(folder) == (WORD, "loaded")
    callee = folder / "copied/kernels/runtime/threefry.py"
    callee.write_text(callee.read_text().replace("_ROUNDS = 20", "_ROUNDS = 16"))
    word, source = run(folder)
    assert (word != WORD, source) == (True, "compiled")


def test_another_cpu_target_has_its_own_entry(folder):
    assert run(folder, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="") == (WORD, "compiled")
    assert run(folder) == (WORD, "loaded")


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_entry_is_replaced(folder, damage):
    entry = entry_of(folder)
    content = bytearray(entry.read_bytes())
    content[len(content) // 8] ^= 1
    entry.write_bytes(content[:20] if damage == "cut" else content)
    assert run(folder) == (WORD, "compiled")
    assert run(folder) == (WORD, "loaded")


def test_without_a_writable_package_the_user_cache_serves_and_then_none(folder):
    # A file in a folder's place stops even root, whom permissions do not.
    blocked = entry_of(folder).parent
    shutil.rmtree(blocked)
    blocked.touch()
    assert run(folder, HOME=blocked, XDG_CACHE_HOME=blocked) == (WORD, "compiled")
    home = folder / "home"
    assert run(folder, HOME=home, XDG_CACHE_HOME=home) == (WORD, "compiled")
    assert len(list(home.rglob("*.kernel"))) == 1


def test_a_write_that_fails_leaves_nothing_behind(folder):
    pytest.importorskip("resource")
    entry = entry_of(folder)
    entry.unlink()
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(folder, full_disk) == (WORD, "compiled")
    assert list(entry.parent.iterdir()) == []
