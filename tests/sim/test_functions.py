import pickle
import subprocess
import sys
import threading
from functools import partial

import pytest

from threshnet.sim import InputError
from threshnet.sim.functions import UserFunction, UserFunctionError

SOURCE = """\
import functools
from dataclasses import dataclass
import numpy as np
import beside
from beside import scaled

RATE, TABLE, NAMES, UNUSED = 2, np.arange(3), {"a", "b", "c"}, 7

@dataclass
class Step:
    size: int = 11

    @property
    def twice(self):
        return self.size * 2

STEP = Step(12)

@functools.cache
def helper(n):
    return helper(n - 1) if n else 13

def make(offset):
    def inner(x, y, rng, extra=14, more=0):
        "Words."
        parts = [RATE * each for each in TABLE]
        return sum(parts) + len(NAMES) + helper(2) + offset + extra + STEP.twice + scaled(beside.A)
    return inner

f = functools.partial(make(15), more=16)
"""
BESIDE = "A, B, C = 17, 18, 19\ndef scaled(x):\n    return B * x\n"


def loaded(folder, old="", new=""):
    folder.mkdir()
    (folder / "mine.py").write_text(SOURCE.replace(old, new))
    (folder / "beside.py").write_text(BESIDE.replace(old, new))
    return UserFunction.of("rule", "mine.py:f", folder)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 2,", "= 3,"),
        ("arange(3)", "arange(4)"),
        ('"c"', '"d"'),
        ("size * 2", "size + 2"),
        ("RATE * each", "RATE - each"),
        *((str(number), "99") for number in range(12, 19)),
    ],
)
def test_the_digest_follows_all_that_the_function_uses(tmp_path, old, new):
    assert loaded(tmp_path / "a").digest != loaded(tmp_path / "b", old, new).digest


@pytest.mark.parametrize(
    ("old", "new"),
    [("}, 7", "}, 8"), ("19", "20"), ("Words.", "Others."), ("parts = ", "# So\n        parts = ")],
)
def test_the_digest_ignores_the_rest(tmp_path, old, new):
    assert loaded(tmp_path / "a").digest == loaded(tmp_path / "b", old, new).digest


def test_another_process_gets_the_same_digest_and_needs_no_file(tmp_path):
    pytest.importorskip("cloudpickle")
    function = loaded(tmp_path / "a")
    digest, sent = function.digest, pickle.dumps(function)
    (tmp_path / "a").rename(tmp_path / "b")
    script = (
        "import pickle, sys; from threshnet.sim.functions import UserFunction\n"
        "print(pickle.load(sys.stdin.buffer).call(0, 0, 0, 0))\n"
        "print(UserFunction.of('rule', 'b/mine.py:f').digest)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], input=sent, capture_output=True, cwd=tmp_path
    )
    assert run.stdout.decode().split() == [str(6 + 3 + 13 + 15 + 14 + 24 + 18 * 17), digest]


def test_what_cannot_be_sent_is_refused():
    pytest.importorskip("cloudpickle")
    lock = threading.Lock()
    with pytest.raises(UserFunctionError, match=r"cannot send the rule .*<lambda> .*lock"):
        pickle.dumps(UserFunction.of("rule", lambda x, y, rng: lock))


def test_a_drive_letter_is_part_of_the_file(tmp_path):
    folder = tmp_path if sys.platform == "win32" else tmp_path.joinpath("C:").relative_to(tmp_path)
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text("def f(x, y, rng): return 5")
    assert UserFunction.of("rule", f"{folder}/mine.py:f").call(0, 1, 2, 3) == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mine.py", "as FILE.py:NAME or MODULE:NAME, not 'mine.py'"),
        (r"C:\rules\mine.py", "as FILE.py:NAME or MODULE:NAME"),
        ("./mine:f", "as FILE.py:NAME or MODULE:NAME"),
        ("mine.py:g", "mine.py has no function 'g'; it has f$"),
        ("mine.py:f", r"must be a function of \(x, y, rng\): too many .*\(mine.py, line 1\)"),
        ("absent.py:f", "cannot load the rule from 'absent.py': FileNotFoundError"),
        ("absent:f", "No module named 'absent'"),
        ("exits.py:f", r"SystemExit: 3 \(exits.py, line 2\)"),
    ],
)
def test_a_function_that_cannot_be_loaded(tmp_path, text, message):
    (tmp_path / "mine.py").write_text("def f(x, y): pass")
    (tmp_path / "exits.py").write_text("import sys\nsys.exit(3)")
    with pytest.raises(InputError, match=message):
        UserFunction.of("rule", text)


def test_names_hold_no_addresses():
    def f(x, y, rng, rate, how): ...

    name = UserFunction.of("rule", partial(f, rate=0.5, how=object())).name
    assert name == f"{__name__}:f(rate=0.5, how=...)"


def test_each_role_seed_and_trial_has_a_generator_of_its_own():
    functions = [UserFunction.of(role, lambda *_: None) for role in ("rule", "patterns")]
    numbers = (0, 1, 2, 1 << 32, 2 << 32)

    def draws():
        return [f.generator(s, t).random() for f in functions for s in numbers for t in numbers]

    assert draws() == draws()
    assert len(set(draws())) == 50
