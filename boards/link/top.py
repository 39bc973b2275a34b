# amaranth: UnusedElaboratable=no
"""A core, its serial link and its self-test: all that a board holds but the pins."""

from dataclasses import replace
from math import ceil

from amaranth.hdl import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...hdl import CoreOptions, FoldedCore, PipelinedCore, load_image
from ...hdl.cores.folded.image import network_hash
from ...hdl.lib.gather import Gather
from ...hdl.lib.helpers import add_module
from ...hdl.lib.ports import result_field, whole_bytes
from ...hdl.verilog.convert import to_verilog
from ...sim import InputError, Network
from ..protocol import BITS_PER_BYTE, Description, longest_response, request_bytes
from .frames import Requests, Responses
from .self_test import VECTORS, SelfTest
from .uart import Receiver, Transmitter

MODULE = "threshnet_board"


def link_options(options: CoreOptions) -> CoreOptions:
    """The options of the core inside the top, which takes a byte a beat."""
    if options.arch == "combinational":
        raise InputError("a board needs a clocked core; use --arch pipelined --pipeline-depth 1")
    if options.stream_width not in (None, 8):
        raise InputError("a board's core takes a byte a beat; leave out --stream-width")
    return replace(options, stream_width=8)


class BoardTop(wiring.Component):
    """Speaks the protocol of docs/protocol.md, at `clocks_per_bit`.

    Ports
    -----
    rx, tx
        The serial line.
    led : Out(1)
        Lit once the self-test has passed.
    """

    def __init__(self, network: Network, options: CoreOptions, clocks_per_bit: int) -> None:
        options = link_options(options)
        self._network = network
        self._clocks_per_bit = clocks_per_bit
        self._core: FoldedCore | PipelinedCore
        if options.arch == "folded":
            self._core = FoldedCore(
                network,
                cycles=options.cycles,
                loadable=options.loadable,
                target=options.target,
                stream_width=8,
            )
        else:
            depth = options.pipeline_depth
            self._core = PipelinedCore(network, target=options.target, pipeline_depth=depth)
        self._vector_bytes = whole_bytes(network.inputs) // 8
        self._result_bits = result_field(network).bits
        self.description = Description(network.shape, network.output, options.loadable, self._gap())
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1), "led": Out(1)})

    @property
    def busy_bytes(self) -> int:
        """How long the core may take over a vector, in bytes on the line."""
        clocks = max(self._core.latency + 1, self._core.cycles_per_vector)
        return ceil(clocks / (BITS_PER_BYTE * self._clocks_per_bit))

    @property
    def self_test_bytes(self) -> int:
        """How long the self-test may take, in bytes on the line."""
        sending = ceil(self._vector_bytes / (BITS_PER_BYTE * self._clocks_per_bit))
        return VECTORS * (self.busy_bytes + sending) + 1

    def _gap(self) -> int:
        """The padding with which no request finds the core or the transmitter busy.

        The core can start up to five bytes late, waiting for the last response to go, and the next
        payload follows after nine. A sixteenth more allows for clocks that differ.
        """
        response = longest_response(whole_bytes(self._result_bits) // 8)
        busy, both = (ceil(n * 17 / 16) for n in (self.busy_bytes, self.busy_bytes + response))
        return max(0, busy - 3, both + 1 - request_bytes(self._vector_bytes))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        network, core, loadable = self._network, self._core, self.description.loadable
        image_bytes = len(load_image(network)) if loadable else 0
        blocks: dict[str, wiring.Component] = {
            "receiver": Receiver(self._clocks_per_bit),
            "requests": Requests(self._vector_bytes, image_bytes, network_hash(network)),
            "self_test": SelfTest(network),
            "responses": Responses(self._result_bits, self.description.encode()),
            "transmitter": Transmitter(self._clocks_per_bit),
        }
        receiver, requests, test, responses, transmitter = blocks.values()
        source = core.i
        if not isinstance(core, FoldedCore):
            blocks["gather"] = gather = Gather(8, network.inputs)
            source = gather.i
            m.d.comb += [
                core.i.payload.eq(gather.o.payload[:-1]),
                core.i.valid.eq(gather.o.valid),
                gather.o.ready.eq(core.i.ready),
            ]
        for name, block in {**blocks, "core": core}.items():
            add_module(m, platform, name, block)

        wiring.connect(m, receiver.o, requests.i)
        wiring.connect(m, requests.job, responses.job)
        wiring.connect(m, responses.o, transmitter.i)
        if loadable:
            wiring.connect(m, requests.image, core.load)
        m.d.comb += [
            # The link hears nothing until the self-test has left the core to it.
            receiver.rx.eq(self.rx | ~test.done),
            self.tx.eq(transmitter.tx),
            self.led.eq(test.passed),
            source.payload.eq(Mux(test.done, requests.vector.payload, test.vector.payload)),
            source.valid.eq(requests.vector.valid | test.vector.valid),
            core.o.ready.eq(responses.result.ready | test.result.ready),
            responses.tag_bit.eq(requests.tag_bit),
            requests.tag_step.eq(responses.tag_step),
            responses.hash.eq(requests.hash),
            responses.passed.eq(test.passed),
            responses.loading.eq(core.loading if loadable else 0),
            requests.tag_is_free.eq(responses.tag_is_free),
        ]
        for user in (requests, responses):
            m.d.comb += user.loaded.eq(core.loaded if loadable else 1)
        for sender, taker in ((requests, responses), (test, test)):
            m.d.comb += [
                sender.vector.ready.eq(source.ready),
                taker.result.valid.eq(core.o.valid),
                taker.result.payload.eq(core.o.payload),
            ]
        return m


def board_verilog(top: BoardTop) -> str:
    """The module `MODULE`, with the ports clk, rst, rx, tx and led. The reset is synchronous."""
    return to_verilog(top, MODULE)


def link_cells(network: Network, options: CoreOptions) -> int:
    """About how many cells the top has beyond its core. Fitted to nextpnr's counts."""
    counters = 10 * (whole_bytes(network.inputs) // 8).bit_length()
    on_ice40 = 300 + counters + 85 * options.loadable + 1.2 * result_field(network).bits
    return round(on_ice40 * {"ecp5": 0.8, "gowin": 0.95}.get(options.target, 1))
