"""The link, the driver and the self-test for integer inputs, convolutions and class scales."""

import struct
import zlib

import numpy as np
import pytest

from threshnet.boards import Board, BoardError
from threshnet.boards.link.cargo import network_cargo
from threshnet.boards.link.self_test import self_test_patterns
from threshnet.boards.link.top import MODULE, BoardTop, board_verilog, link_cells
from threshnet.hdl import CoreOptions, check_backend, measure
from threshnet.hdl.design.feed import Feed
from threshnet.hdl.design.measure import measure_verilog
from threshnet.hdl.design.other_networks import another_network
from threshnet.hdl.lib.outline import Outline
from threshnet.hdl.toolchain.chips import DEVICES
from threshnet.sim import InputError, Layer, Network

from ..hdl.test_cosim_kinds import image_network
from ..sim.plain_layers import plain_predict, random_inputs, random_layer
from .test_driver import BAUD, connected
from .test_link import IDENTIFY, Host, request


def integer_network(input_range, inputs=5, output="scores"):
    rng = np.random.default_rng(0)
    return Network([random_layer(rng, 3, inputs, input_range=input_range)], output)


def test_version_2_of_the_description_is_as_documented():
    network = integer_network((-100, 900))
    ((*_, body),) = Host(network).send(request(IDENTIFY))
    version, loadable, output, _, *rest = struct.unpack("<BBBIH2IBiiBI", body)
    crc = zlib.crc32(Outline.of(network).encode())
    assert (version, loadable, output, *rest) == (2, 0, 1, 1, 5, 3, 1, -100, 900, 16, crc)


@pytest.mark.parametrize(("input_range", "inputs"), [((0, 5), 23), ((-7, -2), 9), ((9, 3000), 13)])
def test_the_self_test_keeps_to_the_range_and_passes(input_range, inputs):
    network = integer_network(input_range, inputs)
    patterns = self_test_patterns(Feed(network))
    assert input_range[0] <= patterns.min() < patterns.max() <= input_range[1]
    assert Host(network).line.led


def test_a_board_takes_integers_with_or_without_its_network():
    network = integer_network((-100, 900))
    x = random_inputs(np.random.default_rng(0), network.layers[0], 4)
    with connected(network, simulator="amaranth") as (virtual, board):
        np.testing.assert_array_equal(board.predict(x), plain_predict(network, x))
        (layer,) = network.layers
        wider, other = (
            network.replace(layers=[Layer(layer.weights, layer.thresholds, input_range=ends)])
            for ends in [(-1000, 1000), (-5000, 5000)]
        )
        with pytest.raises(BoardError, match="whose inputs, convolutions or class scales are not"):
            board.load(other)
        board.load(wider)  # The same bits, but this core was not built for all of their values.
        with pytest.raises(InputError, match="from -100 to 900, but row 0, column 0 is 901"):
            board.predict([[901] * 5])
        board.close()
        with Board(virtual.port, baud=BAUD, timeout=60) as bare:
            assert bare.identify().input_range == (-100, 900)
            np.testing.assert_array_equal(bare.predict(x), plain_predict(network, x))


def test_a_loadable_board_takes_another_network_for_images():
    network = image_network()
    with connected(network, loadable=True, simulator="amaranth") as (_, board):
        assert board.identify().input_range == (-8, 7)
        other = another_network(network, np.random.default_rng(0))
        assert check_backend(other, board, vectors=4).passed


def test_the_estimate_counts_the_long_patterns_of_integers_of_an_odd_width():
    network = integer_network((-4096, 4095), inputs=9, output="argmax")
    options = {"arch": "folded", "target": "ice40", "stream_width": 8}
    verilog = board_verilog(BoardTop(network_cargo(network, CoreOptions(**options)), 104))
    ports = {"rst": 1, "rx": 1}, {"tx": 1, "led": 1}
    top = measure_verilog(verilog, MODULE, *ports, DEVICES["up5k"], clock="clk")
    link = top.cells - measure(network, **options).cells
    assert link_cells(network, CoreOptions(**options)) == pytest.approx(link, rel=0.1)
