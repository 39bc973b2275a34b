"""The cells of a combinational layer, beside da4ml's and a for-loop sum's."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ...hdl import CoreOptions, cosimulate
from ...hdl.cores.top import make_top
from ...hdl.options import Target
from ...hdl.programs import ToolTimeoutError, work_folder
from ...hdl.toolchain.devices import DEVICES, default_device
from ...hdl.toolchain.measuring import measure_verilog
from ...hdl.toolchain.tools import find_tool
from ...hdl.verilog.source import verilog_source
from ...sim import Network
from ...sim.kernels.threads import default_threads
from . import peer_verilog, plain
from .results import OURS, Comparison

_CASES: tuple[tuple[int, int, Target], ...] = (
    (64, 32, "ice40"),
    (64, 32, "ecp5"),
    (256, 32, "ice40"),
)
_QUICK_CASES: tuple[tuple[int, int, Target], ...] = ((16, 6, "ice40"),)
_PEERS = {"da4ml": peer_verilog.da4ml, "for loop": peer_verilog.for_loop}
_SECONDS_PER_WEIGHT = 0.03
_LEAST_SECONDS = 60


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """Once a peer outlasts the default Yosys, all contenders move to the system's, if any."""
    yosys = None
    for inputs, units, target in _QUICK_CASES if quick else _CASES:
        network = Network([plain.random_layer(np.random.default_rng(seed), inputs, units)])
        designs = {OURS: _ours(network, target), "generic": _ours(network, "generic")}
        designs |= {name: write(network.layers[0]) for name, write in _PEERS.items()}
        cells = _cells(network, designs, target, yosys)
        if len(cells) < len(designs) and yosys is None and (yosys := shutil.which("yosys")):
            cells = _cells(network, designs, target, yosys)
        baseline = min(cells.keys() & _PEERS, key=cells.__getitem__, default=None)
        yield Comparison(
            f"{inputs} x {units}, {target}, Yosys {find_tool('yosys', yosys).version}",
            "cells a weight",
            {name: count / (inputs * units) for name, count in cells.items()},
            baseline,
            cells[baseline] / cells[OURS] if baseline and OURS in cells else None,
            _agree(network, designs, seed),
        )


def _ours(network: Network, target: Target) -> str:
    options = CoreOptions(arch="combinational", target=target, name=peer_verilog.MODULE)
    return verilog_source(network, options, make_top(network, options))


def _cells(
    network: Network, designs: dict[str, str], target: Target, yosys: str | None
) -> dict[str, int]:
    """The designs that run out of time are left out."""
    inputs, units = network.shape
    timeout = max(_LEAST_SECONDS, _SECONDS_PER_WEIGHT * inputs * units)
    device = DEVICES[default_device(target)]

    def cells(verilog: str) -> int | None:
        ports = ({"x": inputs}, {"y": units})
        try:
            return measure_verilog(
                verilog, peer_verilog.MODULE, *ports, device, timeout=timeout, yosys=yosys
            ).cells
        except ToolTimeoutError:
            return None

    with ThreadPoolExecutor(default_threads()) as pool:
        counts = dict(zip(designs, pool.map(cells, designs.values()), strict=True))
    return {name: count for name, count in counts.items() if count is not None}


def _agree(network: Network, designs: dict[str, str], seed: int) -> bool | None:
    if not shutil.which("iverilog"):
        return None
    with work_folder() as folder:
        for verilog in designs.values():
            (path := folder / "design.v").write_text(verilog)
            options: dict[str, Any] = {"arch": "combinational", "name": peer_verilog.MODULE}
            if not cosimulate(network, verilog=path, seed=seed, **options).passed:
                return False
    return True
