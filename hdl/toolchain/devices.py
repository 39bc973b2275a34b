"""How Yosys and nextpnr are driven for each chip family, and the chips that `measure` knows."""

from dataclasses import dataclass

from ..options import Target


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
