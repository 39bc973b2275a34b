"""What a build reports."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...hdl.lib.options import Arch
from ...sim.encoding.codes import Raw
from .platforms import BoardInfo
from .programming import Memory


@dataclass(frozen=True, kw_only=True)
class Build:
    """A finished build. For a board that needs another toolchain, the tools' figures are None.

    Attributes
    ----------
    board : BoardInfo
    bitstream, programmed : Path, bool
        The file to program the board with, and whether `build` did so.
    programmed_into, flash_command : str or None
        If it did: "flash", or "sram", which forgets without power, or None if that is unknown.
        With "sram", any known command that writes the flash.
    script : Path
        Only where there is no bitstream: the shell script that makes one, run in its folder.
    cells, flip_flops, ram_blocks, spram_blocks, fmax_mhz
        Of the core and the link together, counted as in `threshnet.hdl.Measurement`. If
        there are SPRAM blocks, `bitstream` also has the weights, and must go to the board's flash.
    arch, loadable, cycles_per_vector
        The core that was chosen. It takes a byte of a vector on each clock.
    clock_mhz : float
        The rate at which the design runs.
    vectors_per_second, link_vectors_per_second : float
        What the core can do at that clock, and the most that pass the link and the core together.
    baud, fastest_baud : int or None
        The serial line's rate, and the fastest that both this design and the board's USB bridge
        can make. The first is None on SPI, and the second also if the bridge is unknown.
    pins, sck_mhz : dict, float or None
        Only on SPI: each signal's pin of the package, and the fastest rate of SCK.
    dry_run : bool
        If so, nothing was written, and the sizes are estimates.
    network_hash : int or None
        The `hash` that `Board.identify` gives. None for a learning core.
    raw : int, str or None
        The form in which the board takes raw columns, if it does.
    tools : dict
        The version of each tool that ran.
    abandoned : tuple of str
        Why each design that was tried before this one failed.
    """

    board: BoardInfo
    bitstream: Path | None = None
    script: Path | None = None
    arch: Arch | Literal["learning"]
    loadable: bool
    cycles_per_vector: int
    cells: int | None = None
    flip_flops: int | None = None
    ram_blocks: int | None = None
    spram_blocks: int | None = None
    fmax_mhz: float | None = None
    clock_mhz: float
    vectors_per_second: float = field(init=False)
    link_vectors_per_second: float | None = None
    baud: int | None
    fastest_baud: int | None = None
    pins: dict[str, str] | None = None
    sck_mhz: float | None = None
    network_hash: int | None
    tools: dict[str, str] = field(default_factory=dict)
    abandoned: tuple[str, ...] = ()
    programmed: bool = False
    programmed_into: Memory | None = None
    flash_command: str | None = None
    dry_run: bool = False
    raw: Raw | None = None

    def __post_init__(self) -> None:
        rate = self.clock_mhz * 1e6 / self.cycles_per_vector
        object.__setattr__(self, "vectors_per_second", rate)
