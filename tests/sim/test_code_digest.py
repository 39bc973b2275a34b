"""Ways in which people write functions. Each returns VALUE, by a detour of its own."""

import json
import os
import pickle
import subprocess
import sys

import pytest

from threshnet.sim.code_digest import code_digest
from threshnet.sim.functions import UserFunction

BESIDE = {
    "beside.py": "SIZE = VALUE",
    "bare/part.py": "SIZE = VALUE",
    "pack/__init__.py": "from . import first",
    "pack/first.py": "import pack.second\ndef size(): return pack.second.SIZE",
    "pack/second.py": "import pack.first\nSIZE = VALUE",
}
WAYS = {
    "a module as an argument": "import beside\ndef g(m): return m.SIZE\nf = lambda *_: g(beside)",
    "a module in a list": "import beside\nALL = [beside]\nsize = lambda m: m.SIZE\n"
    "f = lambda *_: size(ALL[0])",
    "getattr": "import pack.second as m\nf = lambda *_: getattr(m, 'size'.upper())",
    "globals": "SIZE = VALUE\nf = lambda *_: globals()['size'.upper()]",
    "a folder with no __init__": "import bare.part\nf = lambda *_: bare.part.SIZE",
    "modules in a circle": "import pack\nf = lambda *_: pack.first.size()",
    "an import inside": "import beside\ndef f(*_):\n from beside import SIZE\n return SIZE",
    "a private global": "__size = VALUE\nf = lambda *_: __size",
    "a class inside": "SIZE = VALUE\ndef f(*_):\n class C: size = SIZE\n return C.size",
    "a named partial": "g = lambda *_, size: size\n"
    "f = functools.update_wrapper(functools.partial(g, size=VALUE), g)",
    "a decorated method": "wrap = lambda g: functools.wraps(g)(lambda *a: g(*a))\n"
    "class C:\n @wrap\n"
    " def fit(self, *_): return self.size\nc = C()\nc.size = VALUE\nf = c.fit",
    "singledispatch": "g = functools.singledispatch(lambda x: 0)\n"
    "g.register(int, lambda x: VALUE)\nf = lambda *_: g(1)",
    "a read-only mapping": "M = types.MappingProxyType({1: VALUE})\nf = lambda *_: M[1]",
    "a view": "V = {1: VALUE}.values()\nf = lambda *_: sum(V)",
    "a setter": "class C:\n size = property(None, lambda c, _: vars(c).update(n=VALUE))\n"
    "def f(*_):\n c = C()\n c.size = 0\n return c.n",
    "an enum": "class E(enum.Enum): A = VALUE\nf = lambda *_: E.A.value",
    "a set of its own": "class S(frozenset): pass\nA = S('abcdef')\nf = lambda *_: A and VALUE",
    "scipy": "from scipy.stats import norm\nD = norm(VALUE)\nf = lambda *_: D.mean() + norm.mean()",
    "numba": "import numba, beside\ng = numba.njit(lambda: beside.SIZE)\nf = lambda *_: g()",
    "a jitclass": "from numba.experimental import jitclass\n@jitclass([])\nclass C:\n"
    " def __init__(self): pass\n def size(self): return VALUE\nf = lambda *_: C().size()",
    "a cached property": "class C: size = functools.cached_property(lambda _: VALUE)\n"
    "c = C()\nf = lambda *_: c.size",
    "its own folder": "HERE = pathlib.Path(__file__).resolve().parent\n"
    "DATA = os.path.join(os.path.dirname(__file__), 'data')\n"
    "f = lambda *_: HERE and DATA and VALUE",
}
# Dask's pickler cannot follow these, and a worker says so.
NOT_FOR_DASK = (
    "a jitclass",
    "a cached property",
    "an import inside",
    "singledispatch",
    "globals",
    "a class inside",
)
IMPORTS = "import enum, functools, os, pathlib, types\n"
IN_ANOTHER_PROCESS = """\
import json, pickle, sys
from threshnet.sim.functions import UserFunction
sent = pickle.load(sys.stdin.buffer)
values = {way: int(pickle.loads(each).call(0, 0, 0, 0)) for way, each in sent.items()}
digests = [UserFunction.of("rule", f"moved/{n}.py:f").digest for n in range(int(sys.argv[1]))]
print(json.dumps([values, digests]))
"""


def write(folder, value):
    files = BESIDE | {f"{n}.py": IMPORTS + text for n, text in enumerate(WAYS.values())}
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(text.replace("VALUE", str(value)))
    return folder


def load(folder, way):
    return UserFunction.of("rule", f"{list(WAYS).index(way)}.py:f", folder)


@pytest.mark.parametrize("way", WAYS)
def test_a_change_is_noticed(tmp_path, way):
    first, second = (load(write(tmp_path / str(n), n), way).digest for n in (7, 8))
    assert first != second


def test_a_call_that_fills_a_cached_property_is_no_change(tmp_path):
    function = load(write(tmp_path, 7), "a cached property")
    before = function.digest
    assert (function.call(0), code_digest(function.function)) == (7, before)


def test_a_fresh_process_in_another_place_agrees_and_can_call_them(tmp_path):
    pytest.importorskip("cloudpickle")
    folder, digests, sent = write(tmp_path / "here", 7), {}, {}
    for way in WAYS:
        function = load(folder, way)
        digests[way] = function.digest
        if way not in NOT_FOR_DASK:
            sent[way] = pickle.dumps(function)
    folder.rename(tmp_path / "moved")
    run = subprocess.run(
        [sys.executable, "-c", IN_ANOTHER_PROCESS, str(len(WAYS))],
        input=pickle.dumps(sent),
        stdout=subprocess.PIPE,
        cwd=tmp_path,
        env=os.environ | {"PYTHONHASHSEED": "1"},
        check=True,
    )
    values, found = json.loads(run.stdout)
    assert values == dict.fromkeys(sent, 7)
    assert dict(zip(WAYS, found, strict=True)) == digests


def test_a_file_imports_its_own_neighbour_and_no_namesake(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path / "notebook", 7))
    folder, way = write(tmp_path / "study", 8), "a module as an argument"
    assert load(folder, way).call(0) == 8
    notebooks = __import__("beside")
    try:
        assert (load(folder, way).call(0), __import__("beside"), notebooks.SIZE) == (
            8,
            notebooks,
            7,
        )
    finally:
        del sys.modules["beside"]
