"""A core behind a bus, with all that export, co-simulation and measurement need to know of it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any

from ...sim.templates import templates_of
from ..buses import registers, traffic
from ..buses.bus import Bus
from ..buses.choice import make_bus
from ..buses.registers import Contents
from ..buses.spi import WRITE_FLAG
from ..cores.unrolled.blocks import LUT_PRIMITIVES
from ..lib.core import Core
from ..lib.options import CoreOptions
from ..verilog.convert import core_instance, to_verilog, with_reachable_core
from ..verilog.remarks import with_remarks
from ..verilog.source import GivenVerilog, with_header
from ..verilog.weights import WeightFile, without_weights
from .budget import Budget
from .stimulus import Effort, Script

_BATCHES, _TESTBENCH_BATCHES = 1, 4
# A hidden unit's fault seldom changes a result, so it takes far more to find one at the ports.
_PORTS_ONLY_FACTOR, _PORTS_ONLY_BATCHES = 10, 96
_TIMING = "latency", "cycles_per_vector", "cycles_per_sample"

_TEMPLATES = templates_of("threshnet.hdl.verilog")
_TEMPLATES.globals |= {name: getattr(traffic, name) for name in ("Action", "Fate", "START_CLOCKS")}
_TEMPLATES.globals |= {**vars(registers), "WRITE_FLAG": WRITE_FLAG}


class Design(ABC):
    """A core behind a bus. The core is made on first use, since a large one is slow to plan.

    Attributes
    ----------
    name, target
        The top module's name, and the chip family, from the `module`'s options.
    title, record
        For the header of the Verilog: what it holds, in words and as JSON.
    left_out_of_testbench
        The probes that only co-simulation compares.
    """

    left_out_of_testbench: tuple[str, ...] = ()

    def __init__(self, module: CoreOptions, title: str, record: Mapping[str, object]) -> None:
        self.module, self.name, self.target = module, module.name, module.target
        self.title, self.record = title, record

    @property
    @abstractmethod
    def core(self) -> Core: ...

    @property
    @abstractmethod
    def contents(self) -> Contents:
        """What the registers tell of the core."""

    @cached_property
    def bus(self) -> Bus:
        return make_bus(self.core, self.module, self.contents)

    @property
    def timing(self) -> dict[str, int]:
        """The clocks that the data sheet states, by their names in `Core`."""
        return {name: clocks for name in _TIMING if (clocks := getattr(self.core, name))}

    @property
    def budget(self) -> Budget:
        return Budget(self.bus, self.core.weights_per_clock or 0)

    @abstractmethod
    def testbench_script(self) -> Script:
        """What the exported testbench runs. It must be the same on every call."""

    @abstractmethod
    def datasheet(self) -> str:
        """The text of NAME.md."""

    def image(self) -> bytes | None:
        """The load image to export with the Verilog, if the core takes one."""
        return None

    def verilog(self) -> str:
        """The text of NAME.v."""
        return self._converted[0]

    @property
    def weight_files(self) -> list[WeightFile]:
        return self._converted[1] if self.module.readmemh else []

    def source(self) -> GivenVerilog:
        """NAME.v with the files that it reads, as if they had been exported and read back."""
        files = {self.name + file.suffix: file.text.encode() for file in self.weight_files}
        return GivenVerilog(self.verilog(), record=self.record, files=files)

    @cached_property
    def _converted(self) -> tuple[str, list[WeightFile]]:
        text = with_reachable_core(to_verilog(self.bus.top, self.name), self.name)
        text, files = without_weights(text, self.name) if self.module.readmemh else (text, [])
        text = with_remarks(text, self.name)
        return with_header(text, self.title, {**self.record, "timing": self.timing}), files

    def effort(self, simulator: str, *, is_ports_only: bool = False) -> Effort:
        """What a co-simulation spends on checks by default."""
        spare = self.budget.spare_clocks(simulator)
        if is_ports_only:
            return Effort(_PORTS_ONLY_FACTOR * spare, _PORTS_ONLY_BATCHES)
        return Effort(spare, _BATCHES)

    def testbench_effort(self) -> Effort:
        """The clocks for every case of a small core, and few batches, which swell the file."""
        return self.effort("icarus", is_ports_only=True)._replace(batches=_TESTBENCH_BATCHES)

    def render(self, template: str, **values: Any) -> str:
        """Fill a template, which may also use `name`, `target`, `core` and `bus`."""
        return _TEMPLATES.get_template(f"{template}.jinja").render(
            name=self.name,
            target=self.target,
            core=self.core,
            core_instance=core_instance(self.name),
            bus=self.bus,
            lut_primitives=LUT_PRIMITIVES,
            step_bits=self.bus.step_bits,
            **values,
        )


def recorded(options: Any) -> dict[str, Any]:
    """Options for a header. A stream goes without saying, since older releases know no other."""
    # The room is what one board leaves for the core, and no option of an export.
    chosen = {key: each for key, each in asdict(options).items() if key != "room"}
    return {key: each for key, each in chosen.items() if (key, each) != ("bus", "stream")}
