"""The chips: what each holds, and how Yosys and nextpnr are driven for it.

Some parts are larger dies sold under a smaller name, such as the HX4K and the ECP5 12F. The open
tools use the whole die.
"""

import re
from dataclasses import dataclass

from ..lib import spram
from ..lib.options import Target


@dataclass(frozen=True)
class Chip:
    """What a chip holds, counted as in `Measurement`: an iCE40's flip-flops are in its cells.

    `synthesis` holds the flags that the chip needs beyond its family's. `has_lut_ram` is False
    where the family has such RAM and the chip lacks it.
    """

    family: Target
    cells: int
    flip_flops: int
    ram_blocks: int
    synthesis: str = ""
    has_lut_ram: bool = True
    spram_blocks: int = 0


_CHIPS = {
    "iCE40LP384": Chip("ice40", 384, 0, 0),
    "iCE40(LP|HX)1K": Chip("ice40", 1280, 0, 16),
    "iCE5LP[124]K": Chip("ice40", 3520, 0, 20),
    "iCE40UP[35]K": Chip("ice40", 5280, 0, 30, spram_blocks=spram.BLOCKS),
    "iCE40(LP|HX)[48]K": Chip("ice40", 7680, 0, 32),
    "LFE5U(M|M5G)?-(12|25)F": Chip("ecp5", 24_288, 24_288, 56),
    "LFE5U(M|M5G)?-45F": Chip("ecp5", 43_848, 43_848, 108),
    "LFE5U(M|M5G)?-85F": Chip("ecp5", 83_640, 83_640, 208),
    "GW1NZ-1C?": Chip("gowin", 1152, 864, 4),
    "GW1NR?-1": Chip("gowin", 1152, 864, 4, has_lut_ram=False),
    "GW1N[A-Z]*-4[BC]?": Chip("gowin", 4608, 3456, 10, has_lut_ram=False),
    "GW1NR?-9C?": Chip("gowin", 8640, 6480, 26),
    "GW2AR?-18C?": Chip("gowin", 20_736, 15_552, 46, "-family gw2a"),
}


def find_chip(part: str) -> Chip | None:
    """None for a part that the installed tools do not build for."""
    return next((chip for pattern, chip in _CHIPS.items() if re.fullmatch(pattern, part)), None)


def gowin_database(part: str) -> str:
    """The name under which nextpnr and the packer know the die inside a Gowin part."""
    die = re.sub(r"^(GW1N[SZ]?|GW2A)[A-Z]*", r"\1", part)
    return re.sub(r"(-[14])[BC]$", r"\1", die)


@dataclass(frozen=True)
class Family:
    """A family's synthesis command, and the names under which nextpnr counts its resources.

    `packer` makes a bitstream, whose file name ends in `suffix`.
    """

    synthesis: str
    cells: tuple[str, ...]
    flip_flops: tuple[str, ...]
    ram_blocks: tuple[str, ...]
    packer: str
    suffix: str


# Wide LUTs double the size of an adder tree.
FAMILIES: dict[Target, Family] = {
    "ice40": Family("synth_ice40", ("ICESTORM_LC",), (), ("ICESTORM_RAM",), "icepack", ".bin"),
    "ecp5": Family(
        "synth_ecp5 -nowidelut", ("TRELLIS_COMB",), ("TRELLIS_FF",), ("DP16KD",), "ecppack", ".bit"
    ),
    "gowin": Family(
        "synth_gowin -nowidelut", ("LUT4", "ALU"), ("DFF",), ("BSRAM",), "gowin_pack", ".fs"
    ),
}


@dataclass(frozen=True)
class Device:
    """A chip, and the arguments that name it to nextpnr."""

    family: Target
    arguments: tuple[str, ...]


DEVICES = {
    "hx8k": Device("ice40", ("--hx8k", "--package", "ct256")),
    "hx1k": Device("ice40", ("--hx1k", "--package", "tq144")),
    "up5k": Device("ice40", ("--up5k", "--package", "sg48")),
    "lfe5u-85f": Device("ecp5", ("--85k", "--package", "CABGA381")),
    "gw1nr-9": Device("gowin", ("--device", "GW1NR-LV9QN88PC6/I5", "--vopt", "family=GW1N-9C")),
}


def default_device(target: Target) -> str:
    """The family's first chip. Generic Verilog is measured on an iCE40."""
    return next(name for name, chip in DEVICES.items() if target in (chip.family, "generic"))
