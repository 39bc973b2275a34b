"""What a user can ask of a core, and the limits on it. docs/hardware.md explains each."""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, get_args

from ...sim.encoding.codes import Raw, RawForm
from ...sim.errors import InputError, argument, check_choice, check_integer, quote, warn_caller
from ...sim.model.network import Network, check_network, columns_of, has_convolution
from .sizes import round_up

Arch = Literal["combinational", "pipelined", "folded"]
Target = Literal["generic", "ice40", "ecp5", "gowin"]
BusName = Literal["stream", "axi-lite", "wishbone", "spi"]

BUS_WIDTHS: dict[BusName, int] = {"axi-lite": 32, "wishbone": 32, "spi": 8}
"""The bits of one write, which is one beat, on each bus with registers."""

MAX_UNROLLED_WEIGHTS = 250_000
MAX_FOLDED_WEIGHTS = 1 << 23
MAX_CYCLES = 1 << 40
MAX_VECTOR_BITS = 32_768
MAX_PIPELINE_DEPTH = 256
MAX_NAME_LENGTH = 64

ARCHS_WITH: dict[str, tuple[Arch, ...]] = {
    "stream_width": ("pipelined", "folded"),
    "pipeline_depth": ("pipelined",),
    "cycles": ("folded",),
    "loadable": ("folded",),
    "bus": ("pipelined", "folded"),
    "status_pins": ("folded",),
    "readmemh": ("folded",),
}
"""The architectures that have each option, for the options that not all of them have."""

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

_RESERVED = frozenset(f"{_KEYWORDS} {_TOOL_WORDS}".split())


@dataclass(frozen=True, kw_only=True)
class CoreOptions:
    """How a network becomes a core. `export` explains each option.

    Make one from a user's keywords with `core_options`, which also chooses the architecture.
    """

    arch: Arch = "pipelined"
    target: Target = "generic"
    name: str = "threshnet"
    stream_width: int | None = None
    pipeline_depth: int | None = None
    cycles: int | None = None
    loadable: bool = False
    raw: Raw | None = None
    bus: BusName = "stream"
    status_pins: bool = False
    readmemh: bool = False
    # Only `BoardOptions` sets these.
    spram: ClassVar[bool] = False
    room: ClassVar[tuple[int, int] | None] = None

    def __post_init__(self) -> None:
        check_choice(argument("arch"), self.arch, get_args(Arch))
        check_target(self.target)
        _check_name(self.name)
        self._check_count("stream_width", 8, MAX_VECTOR_BITS)
        if (width := self.stream_width) and width % 8:
            raise InputError(
                f"{argument('stream_width')} must be a multiple of 8, "
                f"such as {round_up(width, 8)}, not {width}"
            )
        self._check_count("pipeline_depth", 1, MAX_PIPELINE_DEPTH)
        self._check_count("cycles", 1, MAX_CYCLES)
        for key in ("loadable", "status_pins", "readmemh"):
            if not isinstance(value := getattr(self, key), bool):
                raise InputError(f"{key} must be True or False, not {quote(value)}")
            if value:
                self._check_arch(key)
        if self.raw is not None:
            object.__setattr__(self, "raw", RawForm.parse(self.raw).spelling)
        self._check_bus()

    def _check_bus(self) -> None:
        check_choice(argument("bus"), self.bus, get_args(BusName))
        pins, bus = argument("status_pins"), argument("bus", self.bus)
        if self.status_pins and not self.loadable:
            raise InputError(f"{pins} shows the state of a load; give {argument('loadable')} too")
        if (most := BUS_WIDTHS.get(self.bus)) is None:
            return
        self._check_arch("bus")
        if self.status_pins:
            raise InputError(f"{bus} shows a load in its status register; leave out {pins}")
        if (width := self.stream_width or most) > most:
            raise InputError(
                f"a write on {bus} is a beat of at most {most} bits, not {width}; "
                f"leave out {argument('stream_width')}"
            )

    def _check_count(self, key: str, low: int, high: int) -> None:
        if (value := getattr(self, key)) is not None:
            self._check_arch(key)
            object.__setattr__(self, key, check_integer(argument(key), value, low, high))

    def _check_arch(self, key: str) -> None:
        if self.arch not in ARCHS_WITH[key]:
            first, *others = ARCHS_WITH[key]
            needed = " or ".join([argument("arch", first), *others])
            raise InputError(f"{argument(key)} needs {needed}, not {self.arch}")


@dataclass(frozen=True, kw_only=True)
class BoardOptions(CoreOptions):
    """Those of a folded core, with what no user asks for, but a board does.

    Attributes
    ----------
    spram
        Whether the weights lie in SPRAM.
    room
        The most cells and RAM blocks that the core may take, with any raw stage.
    """

    spram: bool = False  # type: ignore[misc]
    room: tuple[int, int] | None = None  # type: ignore[misc]

    @classmethod
    def of(cls, options: CoreOptions, **own: Any) -> "BoardOptions":
        chosen = cls(**vars(options) | own)
        if chosen.spram and (chosen.arch, chosen.target) != ("folded", "ice40"):
            raise InputError("only a folded core on an iCE40 keeps its weights in SPRAM")
        return chosen


def has_load_port(options: CoreOptions) -> bool:
    """A core in SPRAM needs one to boot, even if it is not `loadable` for its user."""
    return options.loadable or options.spram


def core_options(*, arch: Arch | None = None, **options: Any) -> CoreOptions:
    """Check a user's options. Without `arch`, the core is the one that they imply, or pipelined."""
    if arch is None:
        arch = implied_arch(options) or CoreOptions.arch
    chosen = CoreOptions(arch=arch, **options)
    return replace(chosen, stream_width=chosen.stream_width or BUS_WIDTHS.get(chosen.bus))


def options_for(network: Network, **options: Any) -> CoreOptions:
    """As `core_options`, with the defaults that suit `network`.

    Only a folded core computes a convolution, and from a stream it takes a byte at a time.
    """
    check_network(network)
    if has_convolution(network):
        options["arch"] = options.get("arch") or "folded"
        if options["arch"] == "folded" and options.get("pipeline_depth") is not None:
            depth = argument("pipeline_depth")
            raise InputError(f"a convolution needs a folded core, which has no {depth}; drop it")
    chosen = core_options(**options)
    if network.layers[0].convolution and chosen.arch == "folded":
        chosen = replace(chosen, stream_width=chosen.stream_width or 8)
    if (columns := columns_of(network, chosen.raw)) and (warning := columns.warning()):
        warn_caller(warning)
    return chosen


def implied_arch(options: dict[str, Any]) -> Arch | None:
    """An option that only a folded core has asks for one."""
    is_switched = any(options.get(key) for key in ("loadable", "status_pins", "readmemh"))
    return "folded" if options.get("cycles") is not None or is_switched else None


def check_target(target: object) -> None:
    check_choice(argument("target"), target, get_args(Target))


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise InputError(
            f"{argument('name')} must be a Verilog identifier, not {quote(name)}; "
            "use letters, digits and _, with no digit first"
        )
    if name in _RESERVED:
        raise InputError(f"{argument('name', name)} is a reserved word in Verilog; choose another")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"{argument('name')} has {len(name)} characters; use at most {MAX_NAME_LENGTH}"
        )
