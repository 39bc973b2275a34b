"""The suites `mnist` and `training`: `threshnet train` on 5,000 of MNIST's images, as a command.

Both need the public files in the folder that THRESHNET_DATA names.
"""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ...sim import ThreshnetError
from .commands import run_command
from .images import public_data
from .isolated import in_fresh_process
from .measuring import OURS, Comparison

_CONVOLUTIONS = "--image 28x28 --conv 16x5,32x3 --hidden 64"
_DENSE = "--hidden 256,256,256"
_EARLIER, _ITS_VARIABLE = "earlier", "THRESHNET_EARLIER"
_ONE_EPOCH = ("--epochs", "1")
_ROUNDS = 2


def run_convolutions(seed: int, quick: bool) -> Iterator[Comparison]:
    if not (data := public_data("datasets")):
        return
    with TemporaryDirectory(prefix="threshnet-") as folder:
        arguments = [*_arguments(data, _CONVOLUTIONS, seed, folder), *_ONE_EPOCH * quick]
        report = Path(folder, "report.json")
        usage = in_fresh_process(run_command, arguments, str(report))
        if not (text := report.read_text()):
            raise ThreshnetError(f"training failed; check that MNIST's files are in {data}")
    figures = {"% right": _percent_right(text), "s": usage.seconds, "MiB": usage.mebibytes}
    yield Comparison(_CONVOLUTIONS, "a process", figures)


def run_beside_earlier(seed: int, quick: bool) -> Iterator[Comparison]:
    """One command on one thread, with this threshnet and that of the Python in `_ITS_VARIABLE`."""
    if not (data := public_data("datasets")):
        return
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    pythons = {OURS: (sys.executable, environment)}
    if earlier := os.environ.get(_ITS_VARIABLE):
        # Our search path could hand it our own threshnet.
        pythons[_EARLIER] = earlier, environment | {"PYTHONPATH": ""}
    seconds, right = dict.fromkeys(pythons, math.inf), {}
    with TemporaryDirectory(prefix="threshnet-") as folder:
        arguments = _arguments(data, _DENSE, seed, folder)
        for python in () if quick else pythons.values():
            _train(*python, [*arguments, *_ONE_EPOCH])  # Compiles the kernels.
        for _ in range(1 if quick else _ROUNDS):
            for name, python in pythons.items():
                start = time.perf_counter()
                right[name] = _train(*python, [*arguments, *_ONE_EPOCH * quick])
                seconds[name] = min(seconds[name], time.perf_counter() - start)
    figures = seconds | {f"% right, {name}": share for name, share in right.items()}
    if earlier:
        yield Comparison(_DENSE, "s", figures, _EARLIER, seconds[_EARLIER] / seconds[OURS])
    else:
        yield Comparison(f"{_DENSE}; alone, as {_ITS_VARIABLE} is not set", "s", figures)


def _arguments(data: Path, shape: str, seed: int, folder: str) -> list[str]:
    arguments = [
        *("train", data / "mnist_5k.csv.gz", *shape.split(), "--seed", seed),
        *("--test", data / "t10k-images-idx3-ubyte.gz"),
        *("--test-labels", data / "t10k-labels-idx1-ubyte.gz"),
        *("-o", Path(folder, "net.json"), "--json"),
    ]
    return list(map(str, arguments))


def _train(python: str, environment: Mapping[str, str], arguments: Sequence[str]) -> float:
    """Run the command, and return the percentage of test images that it gets right."""
    command = [python, "-P", "-m", "threshnet.tools", *arguments]
    try:
        child = subprocess.run(command, capture_output=True, text=True, env=environment)
        return _percent_right(child.stdout)
    except OSError as error:
        reason = error.strerror
    except json.JSONDecodeError:
        reason = child.stderr.strip().rpartition("\n")[2] or "it gave no report"
    advice = f"; set {_ITS_VARIABLE} to the python of an environment with threshnet"
    raise ThreshnetError(
        f"training with {python} failed ({reason}){advice * (python != sys.executable)}"
    )


def _percent_right(report: str) -> float:
    return float(100 * json.loads(report)["test_accuracy"])
