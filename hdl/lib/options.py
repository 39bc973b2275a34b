"""What a user can ask of a core, and the limits on it. docs/hardware.md explains each."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from ...sim.errors import InputError, check_choice, check_integer, quote

# IEEE 1800-2017, which includes Verilog's. Many tools read every file as SystemVerilog.
_KEYWORDS = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before
begin bind bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class
clocking cmos config const constraint context continue cover covergroup coverpoint cross deassign
default defparam design disable dist do edge else end endcase endchecker endclass endclocking
endconfig endfunction endgenerate endgroup endinterface endmodule endpackage endprimitive endprogram
endproperty endsequence endspecify endtable endtask enum event eventually expect export extends
extern final first_match for force foreach forever fork forkjoin function generate genvar global
highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies import incdir include
initial inout input inside instance int integer interconnect interface intersect join join_any
join_none large let liblist library local localparam logic longint macromodule matches medium
modport module nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1 null or
output package packed parameter pmos posedge primitive priority program property protected pull0
pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence
rcmos real realtime ref reg reject_on release repeat restrict return rnmos rpmos rtran rtranif0
rtranif1 s_always s_eventually s_nexttime s_until s_until_with scalared sequence shortint shortreal
showcancelled signed small soft solve specify specparam static string strong strong0 strong1 struct
super supply0 supply1 sync_accept_on sync_reject_on table tagged task this throughout time
timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type typedef union
unique unique0 unsigned until until_with untyped use uwire var vectored virtual void wait wait_order
wand weak weak0 weak1 while wildcard wire with within wor xnor xor
"""
# Icarus's and Verilator's own words, and the primitives that a core instantiates.
_TOOL_WORDS = "bool wone wreal mailbox process semaphore std LUT4 SB_LUT4"

RESERVED = frozenset(f"{_KEYWORDS} {_TOOL_WORDS}".split())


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
