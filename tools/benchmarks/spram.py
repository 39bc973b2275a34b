"""The suite `spram`: a network too large for an iCEBreaker's block RAM, built and then booted."""

from collections.abc import Iterator

import numpy as np

from ...boards import Board, VirtualBoard, build
from ...boards.link.boot import IMAGE_ADDRESS, boot_clocks, flash_contents
from ...hdl import load_image
from ...hdl.toolchain.programs import work_folder
from ...sim.model.bits import random_signs
from ...sim.model.network import shape_text
from . import plain
from .measuring import Comparison
from .on_boards import built_figures, simulator_for

_SHAPE = (784, 256, 256, 256, 10)
_CLOCK_MHZ = 24
_VECTORS = 200
# The virtual line then runs as fast as the simulator does.
_BAUD = 100_000_000


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """A virtual board boots from the file that `build` wrote. A quick run builds nothing."""
    if not (simulator := simulator_for(quick)):
        return
    rng = np.random.default_rng(seed)
    network = plain.random_classifier(rng, (16, 3) if quick else _SHAPE)
    x = random_signs(rng, 3 if quick else _VECTORS, network.inputs)
    figures: dict[str, float] = {}
    with work_folder() as folder:
        if quick:
            cycles, flash = None, folder / "flash.bin"
            flash.write_bytes(flash_contents(b"", load_image(network)))
        else:
            built = build(network, "icebreaker", folder, clock=_CLOCK_MHZ)
            assert built.bitstream
            cycles, flash = built.cycles_per_vector, built.bitstream
            figures = {
                "cycles": cycles,
                **built_figures(built),
                "SPRAM": built.spram_blocks or 0,
                "MHz": built.clock_mhz,
                "vectors/s": built.vectors_per_second,
            }
        figures["boot ms"] = boot_clocks(flash.stat().st_size - IMAGE_ADDRESS) / _CLOCK_MHZ / 1000
        virtual = VirtualBoard(network, cycles=cycles, flash=flash, simulator=simulator, baud=_BAUD)
        with virtual, Board(virtual.port, network, timeout=60) as board:
            agrees = np.array_equal(board.predict(x), network.predict(x))
    case = f"{shape_text(network.shape)}, icebreaker"
    yield Comparison(case, "with the link", {**figures, "compared": len(x)}, agrees=agrees)
