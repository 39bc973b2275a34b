"""What `build` returns, and the errors with which it fails."""

from dataclasses import dataclass, field
from pathlib import Path

from ...hdl.lib.options import Arch
from ...sim import ThreshnetError
from .platforms import BoardInfo


@dataclass(frozen=True, kw_only=True)
class Build:
    """A finished build. For a board that needs another toolchain, the tools' figures are None.

    Attributes
    ----------
    script
        Only where there is no bitstream: the shell script that makes one, run in its folder.
    cells, flip_flops, ram_blocks
        Of the core and the link together, counted as in `threshnet.hdl.Measurement`.
    cycles_per_vector
        Of the core, which takes a vector a byte a clock.
    network_hash
        The `hash` that `Board.identify` gives.
    tools
        The version of each tool that ran.
    abandoned
        Why each design that was tried before this one failed.
    """

    board: BoardInfo
    bitstream: Path | None = None
    script: Path | None = None
    arch: Arch
    loadable: bool
    cycles_per_vector: int
    cells: int | None = None
    flip_flops: int | None = None
    ram_blocks: int | None = None
    fmax_mhz: float | None = None
    clock_mhz: float
    baud: int
    network_hash: int
    tools: dict[str, str] = field(default_factory=dict)
    abandoned: tuple[str, ...] = ()
    programmed: bool = False


class DoesNotFitError(ThreshnetError):
    """The design needs more than the board's chip has, or cannot be placed and routed on it."""

    status = 1


class TimingError(ThreshnetError):
    """The routed design is slower than the board's clock."""

    status = 1
