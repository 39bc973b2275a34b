"""What the serial link costs on the chip, and how well it uses the line."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...boards import Board, VirtualBoard
from ...boards.link.cargo import network_cargo
from ...boards.link.top import MODULE, BoardTop, board_verilog
from ...boards.link.uart import clocks_per_bit
from ...boards.protocol import DEFAULT_BAUD
from ...hdl import CoreOptions, measure
from ...hdl.design.measure import measure_verilog
from ...hdl.toolchain.chips import DEVICES
from ...sim.model.bits import random_signs
from . import plain
from .measuring import Comparison
from .on_boards import simulator_for

_CLASSIFIER = (784, 64, 64, 64, 10)
_FOLDED: dict[str, Any] = {"arch": "folded", "cycles": 300}


def run_size(seed: int, quick: bool) -> Iterator[Comparison]:
    """The link's cells: a board's design minus its core, at 12 MHz and the default baud rate."""
    rng = np.random.default_rng(seed)
    classifier = plain.random_classifier(rng, _CLASSIFIER)
    cases = [
        ("N = 64, L = 8", plain.paired_network(rng, 64, 8), {}),
        ("784-64-64-64-10, folded", classifier, _FOLDED),
        ("784-64-64-64-10, loadable", classifier, {**_FOLDED, "loadable": True}),
    ]
    for case, network, extra in cases[: 1 if quick else None]:
        options = {"target": "ice40", "stream_width": 8, **extra}
        cargo = network_cargo(network, CoreOptions(**options))
        top = BoardTop(cargo, clocks_per_bit(12e6, DEFAULT_BAUD))
        ports = {"rst": 1, "rx": 1}, {"tx": 1, "led": 1}
        whole = measure_verilog(board_verilog(top), MODULE, *ports, DEVICES["hx8k"], clock="clk")
        core = measure(network, **options).cells
        figures = {"top": whole.cells, "core": core, "link": float(whole.cells - core)}
        yield Comparison(case, "iCE40 cells", figures)


def run_line(seed: int, quick: bool) -> Iterator[Comparison]:
    """The share of the time, the host's pauses included, in which the line carries vectors."""
    if not (simulator := simulator_for(quick)):
        return
    rng = np.random.default_rng(seed)
    network = plain.random_classifier(rng, (16, 3) if quick else _CLASSIFIER)
    x = random_signs(rng, 5 if quick else 1000, network.inputs)
    with (
        VirtualBoard(network, simulator=simulator, **_FOLDED) as virtual,
        Board(virtual.port, network) as board,
    ):
        start = virtual.byte_times
        agrees = np.array_equal(board.predict(x), network.predict(x))
        share = 100 * x.size / 8 / (virtual.byte_times - start)
    case = f"{len(x):,} vectors of {network.inputs} bits"
    yield Comparison(case, "% of the line", {"payload": share}, agrees=agrees)
