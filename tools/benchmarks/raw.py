"""The suite `raw`: wine's 13 columns as 12-bit codes, on an iCEstick and in each architecture."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...boards import build
from ...hdl import SimulatorBackend, estimate, measure
from ...hdl.toolchain.programs import work_folder
from ...sim import Network, predict_file, train_file
from .measuring import Comparison, require
from .on_boards import built_figures

_RAW = 12
_CORES: dict[str, dict[str, Any]] = {
    "combinational": {"arch": "combinational"},
    "pipelined": {"arch": "pipelined"},
    "folded, bytes": {"arch": "folded", "stream_width": 8},
    "loadable, bytes": {"loadable": True, "stream_width": 8},
}


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """Train on the real values, and on columns that were scaled to fill the codes."""
    x, y = require("sklearn.datasets").load_wine(return_X_y=True)
    scaled = np.rint((x - x.min(axis=0)) / np.ptp(x, axis=0) * ((1 << _RAW) - 1))
    tables = {"real values": x} if quick else {"real values": x, "0 to 4,095": scaled}
    with work_folder() as folder:
        for name, values in tables.items():
            table = np.c_[values, y][:: 20 if quick else 1]
            np.savetxt(path := folder / "wine.csv", table, "%.10g", ",")
            network = train_file(path, seed=seed).network
            yield from _on_icestick(f"{name}, icestick", network, path, quick)
    for name, options in () if quick else _CORES.items():
        yield _size(name, network, {**options, "target": "ice40"})


def _on_icestick(case: str, network: Network, table: Path, quick: bool) -> Iterator[Comparison]:
    """Build the bitstream, and send every raw row through the same core in Icarus."""
    core: dict[str, Any] = {"arch": "folded"}
    figures: dict[str, float] = {}
    if not quick:
        built = build(network, "icestick", table.parent / "board", raw=_RAW)
        cycles = built.cycles_per_vector
        core = {"arch": built.arch, "cycles": cycles if built.arch == "folded" else None}
        figures = {**built_figures(built), "cycles": cycles}
    if shutil.which("iverilog"):
        with SimulatorBackend("icarus", target="ice40", stream_width=8, raw=_RAW, **core) as chip:
            outputs = predict_file(network, table, backend=chip).outputs
        agrees = np.array_equal(outputs, predict_file(network, table).outputs)
        yield Comparison(case, "iCE40", {**figures, "compared": len(outputs)}, agrees=agrees)


def _size(case: str, network: Network, options: dict[str, Any]) -> Comparison:
    stated, measured = estimate(network, raw=_RAW, **options), measure(network, raw=_RAW, **options)
    figures = {
        "cells": measured.cells,
        "RAM": measured.ram_blocks,
        "cycles": stated.cycles_per_vector,
    }
    others = {"estimate": stated.cells, "without raw": measure(network, **options).cells}
    return Comparison(case, "iCE40", {**figures, **others})
