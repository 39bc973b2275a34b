"""What a user can ask of a core, and the limits on it. docs/hardware.md explains each."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from ..sim.errors import InputError, check_choice, check_integer, quote
from .keywords import RESERVED

Arch = Literal["combinational", "pipelined", "folded"]
Target = Literal["generic", "ice40", "ecp5", "gowin"]

MAX_UNROLLED_WEIGHTS = 250_000
MAX_FOLDED_WEIGHTS = 1 << 23
MAX_CYCLES = 1 << 40
MAX_VECTOR_BITS = 32_768
MAX_PIPELINE_DEPTH = 256
MAX_NAME_LENGTH = 64


@dataclass(frozen=True, kw_only=True)
class CoreOptions:
    """How a network becomes a core.

    Attributes
    ----------
    arch
        "combinational" has the ports `x` and `y`; "pipelined" and "folded" have AXI4-Stream ports.
    target
        "generic" uses no vendor primitive.
    name
        The top module's name.
    stream_width
        Bits in an input beat, a multiple of 8. By default a beat is a whole vector.
    pipeline_depth
        Register stages in a pipelined core. By default, one for about every four LUTs.
    cycles
        The most clocks that a folded core may take for a vector.
    loadable
        Whether a folded core takes other networks of its shape at run time.
    """

    arch: Arch = "pipelined"
    target: Target = "generic"
    name: str = "threshnet"
    stream_width: int | None = None
    pipeline_depth: int | None = None
    cycles: int | None = None
    loadable: bool = False

    def __post_init__(self) -> None:
        check_choice("--arch", self.arch, get_args(Arch))
        check_target(self.target)
        _check_name(self.name)
        if self.stream_width is not None:
            self._needs("--stream-width", "pipelined", "folded")
            width = check_integer("--stream-width", self.stream_width, 8, MAX_VECTOR_BITS)
            if width % 8:
                raise InputError(
                    f"--stream-width must be a multiple of 8, such as {width + -width % 8}, "
                    f"not {width}"
                )
            object.__setattr__(self, "stream_width", width)
        if self.pipeline_depth is not None:
            self._needs("--pipeline-depth", "pipelined")
            depth = check_integer("--pipeline-depth", self.pipeline_depth, 1, MAX_PIPELINE_DEPTH)
            object.__setattr__(self, "pipeline_depth", depth)
        if self.cycles is not None:
            self._needs("--cycles", "folded")
            cycles = check_integer("--cycles", self.cycles, 1, MAX_CYCLES)
            object.__setattr__(self, "cycles", cycles)
        if not isinstance(self.loadable, bool):
            raise InputError(f"loadable must be True or False, not {quote(self.loadable)}")
        if self.loadable:
            self._needs("--loadable", "folded")

    def _needs(self, flag: str, *archs: Arch) -> None:
        if self.arch not in archs:
            raise InputError(f"{flag} needs --arch {' or '.join(archs)}, not {self.arch}")


def check_target(target: object) -> None:
    check_choice("--target", target, get_args(Target))


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise InputError(
            f"--name must be a Verilog identifier, not {quote(name)}; "
            "use letters, digits and _, with no digit first"
        )
    if name in RESERVED:
        raise InputError(f"--name {name} is a reserved word in Verilog; choose another")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"--name has {len(name)} characters; use at most {MAX_NAME_LENGTH}")
