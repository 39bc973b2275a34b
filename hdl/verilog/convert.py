"""Turns an Amaranth component into Verilog, with a module for each of its blocks."""

import re

from amaranth.back import rtlil
from amaranth.hdl import ClockSignal, Instance, ResetSignal, Signal, Value
from amaranth.lib import wiring

from ..lib.helpers import ModuleWriter
from ..toolchain.programs import run_amaranths_yosys, work_folder

# Only the attributes that place a memory or a synchroniser matter to synthesis.
_IDLE_ATTRIBUTE = re.compile(r"\(\* (?!ram_?style|no_rw_check|ASYNC_REG).*?\*\)\s*")
# A signal of no bits, such as the address in a memory of one word, is declared but never used.
_EMPTY_WIRE = re.compile(r"^  wire \[-1:0\] .*;\n", re.MULTILINE)
_PORT = re.compile(r"^(  wire .*\b(?:input|output)) \d+( +(?:signed +)?\\(\S+))$", re.MULTILINE)


def to_verilog(component: wiring.Component, name: str, timeout: float | None = None) -> str:
    """Convert to Verilog-2005. The top module is `name`, and the others start with `name__`.

    The underscore is doubled, or the cores `net` and `net_core` would both define `net_core`.
    """
    writer = _RtlilWriter(name)
    writer.write(name, component)
    with work_folder() as folder:
        (folder / "design.il").write_text("\n".join(writer.modules), encoding="ascii")
        # Use Amaranth's own Yosys, since another version would write other text. `proc` turns each
        # `always @*` block into assignments, because simulators may skip one at time zero.
        script = "read_rtlil design.il; proc -norom -noopt; memory_collect; write_verilog design.v"
        run_amaranths_yosys(script, folder, timeout)
        text = _IDLE_ATTRIBUTE.sub("", (folder / "design.v").read_text(encoding="ascii"))
    text = _EMPTY_WIRE.sub("", text)
    text = text[text.index("\nmodule ") + 1 :]  # Yosys's banner holds its builder's paths.
    # Verilator takes a top module's own name for a declaration, which a signal in it then hides.
    top = text.partition(f"module {name}(")[2].partition("\nendmodule")[0]
    if re.search(rf"^  (wire|reg) (\[.*\] )?{name}\b", top, re.MULTILINE):
        text = f"/* verilator lint_off VARHIDDEN */\n{text}"
    return text


def port_names(component: wiring.Component) -> list[str]:
    """The ports that its signature gives a component's module."""
    return ["_".join(path) for path, _, _ in component.signature.flatten(component)]


def core_instance(top: str) -> str:
    """The name of the core's instance in the top module `top`.

    Inside a module, Icarus takes the module's own name for the module itself. So if the two names
    were the same, no path would lead to the probes.
    """
    return "core_" if top == "core" else "core"


def with_reachable_core(text: str, top: str) -> str:
    """Name the core's instance as `core_instance` does, in new Verilog or in an earlier export."""
    return text.replace(f"{top}__core core (", f"{top}__core {core_instance(top)} (")


class _RtlilWriter(ModuleWriter):
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.modules: list[str] = []

    def write(self, module: str, component: wiring.Component) -> list[str]:
        """Convert one module. Returns the names of its ports, with any clock and reset."""
        ports = _ports(component)
        signals = {name: (signal, None) for name, (_, signal) in ports.items()}
        text = rtlil.convert(component, module, self, ports=signals, emit_src=False)
        own, end, submodules = text.partition("\nend\n")
        order = [port[2] for port in _PORT.findall(own) if port[2] not in ports] + list(ports)
        # Amaranth lists all inputs first. The signature's order keeps each interface together.
        own = _PORT.sub(lambda p: f"{p[1]} {order.index(p[3]) + 1}{p[2]}", own)
        self.modules.append(own + end + submodules)
        return order

    def instance(self, name: str, component: wiring.Component) -> Instance:
        module = f"{self._prefix}__{name}"
        wires = {
            "clk": ("i", ClockSignal()),
            "rst": ("i", ResetSignal()),
            **_ports(component),
        }
        connections = []
        for port in self.write(module, component):
            direction, value = wires[port]
            if isinstance(value, Signal):
                value.name = f"{name}_{port}"  # Its name in the parent module.
            connections.append((direction, port, value))
        return Instance(module, *connections)


def _ports(component: wiring.Component) -> dict[str, tuple[str, Signal]]:
    """Each port's direction, "i" or "o", and its signal."""
    ports = {}
    for path, member, value in component.signature.flatten(component):
        signal = Value.cast(value)
        signal.name = "_".join(path)
        ports[signal.name] = "i" if member.flow == wiring.In else "o", signal
    return ports
