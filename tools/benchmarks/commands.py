"""Timing whole commands by the wall clock, against Python programs that only import or read."""

import runpy
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...sim import Encoding, ThreshnetError
from ...sim.encoding import Threshold
from . import plain
from .isolated import in_fresh_process
from .measuring import OURS, Comparison, Contender, best_rates, in_proportion

_THRESHNET = ("-m", "threshnet.tools")
_STARTS = (
    ("--help", "import typer"),
    ("capacity --inputs 63", "import typer, numba"),
    ("capacity --inputs 255 --pairs 4", "import typer, numba"),
)
_COLUMNS = 100
_DISTINCT_ROWS = 1000


def run_start(seed: int, quick: bool) -> Iterator[Comparison]:
    for command, imports in _STARTS[: 1 if quick else None]:
        contenders = {
            OURS: Contender(partial(_python, *_THRESHNET, *command.split()), 1),
            "imports alone": Contender(partial(_python, "-c", imports), 1),
        }
        rates = best_rates(contenders, quick, time.perf_counter)
        yield in_proportion(command, "s", {name: 1 / rate for name, rate in rates.items()})


def run_table(seed: int, quick: bool) -> Iterator[Comparison]:
    """`threshnet predict` on a CSV of reals, beside `numpy.loadtxt`, which only reads it."""
    rng = np.random.default_rng(seed)
    rows = _DISTINCT_ROWS * (1 if quick else 1000)
    network = plain.random_classifier(rng, (_COLUMNS, 64, 10))
    values = rng.normal(size=(_DISTINCT_ROWS, _COLUMNS)).round(6)
    text = "".join(",".join(map(str, row)) + "\n" for row in values.tolist())
    with TemporaryDirectory(prefix="threshnet-") as folder:
        net, table, answers = (Path(folder, name) for name in ("net.json", "x.csv", "answers"))
        network.replace(encoding=Encoding([Threshold(0)] * _COLUMNS)).save(net)
        with table.open("w") as file:
            file.writelines([text] * (rows // _DISTINCT_ROWS))
        arguments = ["predict", str(net), str(table)]
        if not quick:
            _python(*_THRESHNET, *arguments)  # Compiles the kernels.
        ours = in_fresh_process(run_command, arguments, str(answers))
        peer = in_fresh_process(_load_text, str(table))
        found = np.loadtxt(answers, int).reshape(-1, _DISTINCT_ROWS)
    agrees = found.size == rows and bool((found == network.predict(values >= 0)).all())
    for unit, mine, theirs in zip(("s", "MiB"), ours, peer, strict=True):
        case = f"predict {rows:,} x {_COLUMNS} reals: {unit}"
        figures = {OURS: mine, "loadtxt": theirs}
        gain = theirs / mine if mine and theirs else None
        yield Comparison(case, "s or MiB", figures, "loadtxt", gain, agrees)


def _python(*arguments: str) -> None:
    if subprocess.run([sys.executable, "-P", *arguments], capture_output=True).returncode:
        raise ThreshnetError(f"`python {' '.join(arguments)}` failed; run it to see why")


def run_command(arguments: Sequence[str], output: str) -> None:
    """Run `python -m threshnet.tools` in this process, which must be a fresh one."""
    sys.argv[1:] = arguments
    with Path(output).open("w") as file, redirect_stdout(file), suppress(SystemExit):
        runpy.run_module(_THRESHNET[1], run_name="__main__")


def _load_text(path: str) -> None:
    np.loadtxt(path, delimiter=",")
