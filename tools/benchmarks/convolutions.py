"""The suites `cnn` and `cnv`: public convolutional networks as bitstreams, and in Verilator.

They need the files in the folder that THRESHNET_DATA names. A quick run builds no bitstream.
"""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...boards import build
from ...hdl import cosimulate
from ...hdl.lib.options import Target
from ...hdl.toolchain.programs import work_folder
from ...sim import Network, import_qonnx, train_file
from ...sim.datasets import read_inputs
from .images import PIXEL_SCALE, public_data
from .measuring import Comparison
from .on_boards import built_figures

_GENERATED_VECTORS = 3


class _Goal(NamedTuple):
    board: str
    target: Target
    cycles: int
    clock: float
    images: str


_MNIST = _Goal("icebreaker", "ice40", 5000, 24, "t10k-images-idx3-ubyte.gz")
_CIFAR = _Goal("ulx3s", "ecp5", 24_000, 70, "cifar10_test100.npz")


def run_mnist(seed: int, quick: bool) -> Iterator[Comparison]:
    if data := public_data(""):
        model = import_qonnx(data / "models/brevitas_cnn_mnist.onnx", input_scale=PIXEL_SCALE)
        yield from _on_board("a CNN for MNIST", model, _MNIST, data, quick)
        if not quick:
            shape: dict[str, Any] = {"image": (28, 28), "conv": [(16, 5), (32, 3)], "hidden": [64]}
            fit = train_file(data / "datasets/mnist_5k.csv.gz", seed=seed, **shape)
            yield from _on_board("the same, trained here", fit.network, _MNIST, data, quick)


def run_cifar(seed: int, quick: bool) -> Iterator[Comparison]:
    if data := public_data(""):
        model = import_qonnx(data / "models/cnv_w1a1_cifar10.onnx", input_scale=PIXEL_SCALE)
        yield from _on_board("CNV-W1A1", model, _CIFAR, data, quick)


def _on_board(
    name: str, network: Network, goal: _Goal, data: Path, quick: bool
) -> Iterator[Comparison]:
    """Build the bitstream, and compare every layer of the same core on the test images."""
    figures: dict[str, float] = {}
    if not quick:
        with work_folder() as folder:
            started = time.perf_counter()
            built = build(network, goal.board, folder, cycles=goal.cycles, clock=goal.clock)
        figures = {
            **built_figures(built),
            "MHz": built.clock_mhz,
            "images/s": built.vectors_per_second,
            "build s": time.perf_counter() - started,
        }
    if shutil.which("verilator"):
        x = read_inputs(network, data / "datasets" / goal.images)[: 1 if quick else None]
        core: dict[str, Any] = {"target": goal.target, "cycles": goal.cycles}
        run = cosimulate(network, simulator="verilator", vectors=_GENERATED_VECTORS, data=x, **core)
        figures = {"cycles": run.cycles_per_vector or 0, **figures, "compared": len(x)}
        agrees = run.passed and run.layers_compared
        yield Comparison(f"{name}, {goal.board}", "with the link", figures, agrees=agrees)
