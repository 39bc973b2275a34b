import pytest

from threshnet.hdl import estimate, measure
from threshnet.hdl.lib.options import options_for
from threshnet.sim import InputError
from threshnet.tools.reports.network_info import info

from ..reference import random_network

NETWORK = random_network((70, 9, 3), "argmax")


@pytest.mark.parametrize(
    ("width", "limits"), [(32, {"wishbone": 150, "axi-lite": 150}), (8, {"spi": 250})]
)
def test_a_bus_adds_few_cells_to_a_folded_core(width, limits):
    options = {"arch": "folded", "target": "ice40"}
    plain = measure(NETWORK, stream_width=width, **options).cells
    for bus, most in limits.items():
        cells = measure(NETWORK, bus=bus, **options).cells
        assert plain < cells <= plain + most
        assert estimate(NETWORK, bus=bus, **options).cells == pytest.approx(cells, rel=0.15)


def test_a_beat_is_as_wide_as_a_write_unless_it_is_narrowed():
    asked = [{"bus": "wishbone"}, {"bus": "spi"}, {"bus": "axi-lite", "stream_width": 16}, {}]
    assert [options_for(NETWORK, **each).stream_width for each in asked] == [32, 8, 16, None]


def test_info_leaves_out_the_core_that_no_bus_takes():
    assert {each.arch for each in info(NETWORK, bus="spi").estimates} == {"pipelined", "folded"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bus": "apb"}, "must be one of stream, axi-lite, wishbone, spi"),
        ({"bus": "spi", "arch": "combinational"}, "bus` needs .* or folded, not combinational"),
        ({"bus": "spi", "stream_width": 16}, "at most 8 bits, not 16"),
        ({"bus": "wishbone", "stream_width": 64}, "at most 32 bits, not 64"),
        ({"status_pins": True}, "give `loadable` too"),
        ({"status_pins": True, "loadable": True, "bus": "spi"}, "in its status register"),
        ({"readmemh": True, "arch": "pipelined"}, "readmemh` needs"),
    ],
)
def test_options_that_do_not_suit_a_bus_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        estimate(NETWORK, **options)
