"""A core, its serial link and its self-test: all that a board holds but the pins."""

from dataclasses import replace
from functools import partial
from math import ceil

from amaranth.hdl import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...hdl import CoreOptions
from ...hdl.cores.learning.options import LearningOptions
from ...hdl.lib.core import forward
from ...hdl.lib.helpers import add_module
from ...hdl.lib.memory import Cost
from ...hdl.lib.outline import Outline
from ...hdl.lib.sizes import ceil_div
from ...hdl.verilog.convert import to_verilog
from ...sim import InputError, Network
from ...sim.errors import argument
from ...sim.model.ports import port_field, result_field
from ..protocol import BITS_PER_BYTE, STEP_HEAD, longest_response, request_bytes
from .boot import FLASH, Boot, boot_clocks
from .cargo import Cargo
from .frames import Requests, Responses
from .self_test import MOST_OPERATIONS, VECTORS, SelfTest, shortest_pattern
from .teacher import Teacher, step_storage
from .uart import FEWEST_CLOCKS_PER_BIT, Receiver, Transmitter

MODULE = "threshnet_board"
# The link itself spends so many clocks on a byte, and a fast sender leaves it so many bits' time.
_BYTE_CLOCKS, _SURE_BITS = 12, 9
# The link's cells on other families, for each on an iCE40.
_SHARES = {"ecp5": 0.8, "gowin": 0.95}


class BoardTop(wiring.Component):
    """A core behind the serial protocol of docs/formats.md, at `clocks_per_bit` or else the fewest.

    Ports
    -----
    rx, tx
        The serial line.
    led : Out(1)
        1 once the self-test has passed.
    flash : Out(FLASH)
        Only if the weights lie in SPRAM. `boot_image` is what it must hold at `IMAGE_ADDRESS`.
    """

    def __init__(self, cargo: Cargo, clocks_per_bit: int | None = None) -> None:
        self._cargo, self._core = cargo, cargo.core
        self._step_bytes = STEP_HEAD.size + self._core.beats if cargo.description.learning else 0
        # The link holds one byte, which the core must take before the next one is complete.
        fewest = max(FEWEST_CLOCKS_PER_BIT, ceil((self._core.pause + _BYTE_CLOCKS) / _SURE_BITS))
        self.clocks_per_bit, self.fewest_clocks = clocks_per_bit or fewest, fewest
        if self.clocks_per_bit < fewest:
            octets = "bytes" if cargo.description.raw is None else "raw bytes"
            times = ceil(10 * fewest / self.clocks_per_bit) / 10
            raise InputError(
                f"the core needs {self._core.pause:,} clocks between two {octets}; "
                f"make {argument('baud')} at least {times:g} times lower"
            )
        self.description = replace(cargo.description, gap=self._gap())
        self.boot_image = cargo.image if cargo.boots else b""
        ports = {"rx": In(1, init=1), "tx": Out(1, init=1), "led": Out(1)}
        super().__init__(ports | ({"flash": Out(FLASH)} if cargo.boots else {}))

    @property
    def busy_bytes(self) -> int:
        """How long the core may take over a vector or a step of teaching, in bytes on the line."""
        # Only the computing counts, and a clock to hand over: the line sets the pace of the beats.
        return self._in_bytes(max(self._core.busy_clocks, self._step_bytes + 2))

    @property
    def self_test_bytes(self) -> int:
        """How long any boot and the self-test may take, in bytes on the line."""
        booting = self._in_bytes(boot_clocks(len(self.boot_image))) if self.boot_image else 0
        each = self.busy_bytes + self._in_bytes(self._core.sending_clocks)
        return booting + (MOST_OPERATIONS if self._step_bytes else VECTORS) * each + 1

    def _in_bytes(self, clocks: int) -> int:
        return ceil(clocks / (BITS_PER_BYTE * self.clocks_per_bit))

    def _gap(self) -> int:
        """The flags to send after a request, so that the next finds core and transmitter free.

        The core can start up to five bytes late, waiting for the last response to go, and the next
        payload follows after nine. A sixteenth more allows for clocks that differ.
        """
        response = longest_response(ceil_div(self._core.gives.bits, 8))
        busy, both = (ceil(n * 17 / 16) for n in (self.busy_bytes, self.busy_bytes + response))
        return max(0, busy - 3, both + 1 - request_bytes(self._core.beats))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        cargo, core, load = self._cargo, self._core, self._core.load
        is_taught = bool(self._step_bytes)
        image_bytes = len(cargo.image) if self.description.loadable else self._step_bytes
        add = partial(add_module, m, platform)
        receiver = add("receiver", Receiver(self.clocks_per_bit))
        first_hash = None if is_taught else cargo.hash
        requests = add("requests", Requests(core.beats, image_bytes, first_hash))
        test = add("self_test", SelfTest(cargo.exam(), core.beats))
        description = self.description.encode()
        responses = add("responses", Responses(core.gives.bits, description, is_taught=is_taught))
        transmitter = add("transmitter", Transmitter(self.clocks_per_bit))
        core.add_to(m, platform)

        wiring.connect(m, receiver.o, requests.i)
        wiring.connect(m, requests.job, responses.job)
        wiring.connect(m, responses.o, transmitter.i)
        loaded = load.loaded if load else 1
        m.d.comb += test.may_start.eq(1)
        if load:
            m.d.comb += forward(requests.image, load.image)
        if load and self.boot_image:
            boot = add("boot", Boot(self.boot_image))
            wiring.connect(m, boot.flash, wiring.flipped(self.flash))
            with m.If(~(boot.succeeded | boot.failed) | (not self.description.loadable)):
                m.d.comb += forward(boot.o, load.image)
            m.d.comb += [
                boot.loaded.eq(load.loaded),
                boot.loading.eq(load.loading),
                test.may_start.eq(boot.succeeded),
                test.gives_up.eq(boot.failed),
            ]
            # A core that has had no self-test gives no result, whatever is loaded later.
            loaded &= boot.succeeded
        m.d.comb += [
            # The link ignores the line until the self-test has finished with the core.
            receiver.rx.eq(self.rx | ~test.done),
            self.tx.eq(transmitter.tx),
            self.led.eq(test.passed),
            core.i.flat.eq(Mux(test.done, requests.vector.payload, test.vector.payload)),
            core.i.valid.eq(requests.vector.valid | test.vector.valid),
            core.o.ready.eq(responses.result.ready | test.result.ready),
            responses.tag_bit.eq(requests.tag_bit),
            requests.tag_step.eq(responses.tag_step),
            responses.hash.eq(0 if is_taught else requests.hash),
            responses.passed.eq(test.passed),
            responses.loading.eq(load.loading if load else 0),
            requests.tag_is_free.eq(responses.tag_is_free),
        ]
        for user in (requests, responses):
            m.d.comb += user.loaded.eq(loaded)
        for sender, taker in ((requests, responses), (test, test)):
            m.d.comb += [
                sender.vector.ready.eq(core.i.ready),
                taker.result.valid.eq(core.o.valid),
                taker.result.payload.eq(core.o.payload.data),
            ]
        if is_taught:
            self._teach(m, add("teacher", Teacher(core.beats, cargo.target)), requests, responses)
        return m

    def _teach(self, m: Module, teacher: Teacher, requests: Requests, responses: Responses) -> None:
        """Let `teacher` have the core while it is busy. These statements override earlier ones."""
        wiring.connect(m, requests.image, teacher.i)
        m.d.comb += [
            teacher.commit.eq(requests.commit),
            requests.loaded.eq(teacher.taught),
            responses.commit.eq(requests.commit),
            responses.loaded.eq(teacher.taught),
            responses.loading.eq(teacher.busy),
            responses.hash.eq(teacher.hash),
            responses.dropped.eq(self._core.flags["dropped"]),
        ]
        with m.If(teacher.busy):
            m.d.comb += [*forward(teacher.o, self._core.i), requests.vector.ready.eq(0)]


def board_verilog(top: BoardTop, timeout: float | None = None) -> str:
    """The module `MODULE`, with clk, rst, rx, tx, led and any flash_*. Its reset is synchronous."""
    return to_verilog(top, MODULE, timeout)


def learning_link_cost(options: LearningOptions) -> Cost:
    """About what the top takes beyond a learning core. Fitted to nextpnr's counts."""
    buffer = step_storage(options.beats, options.target).cost
    on_ice40 = 440 + 15 * (STEP_HEAD.size + options.beats).bit_length()
    return Cost(round(on_ice40 * _SHARES.get(options.target, 1)) + buffer.cells, buffer.ram_blocks)


def link_cells(network: Network, options: CoreOptions) -> int:
    """About how many cells the top has beyond its core. Fitted to nextpnr's counts."""
    vector_bytes = ceil_div(port_field(network, options.raw).bits, 8)
    # Each version of the description is longer than the one before.
    description = 38 if options.raw is not None else 15 * (not Outline.of(network).is_plain)
    on_ice40 = (
        300
        + 10 * vector_bytes.bit_length()
        + description
        + 6 * (min(shortest_pattern(network, options.raw), vector_bytes) - 1)
        + 85 * options.loadable
        + 110 * options.spram
        + 1.2 * result_field(network).bits
    )
    return round(on_ice40 * _SHARES.get(options.target, 1))
