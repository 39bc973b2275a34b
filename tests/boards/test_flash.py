"""Weights in SPRAM, booted from a model of the flash. In Icarus, the SPRAM starts as X."""

from contextlib import contextmanager

import numpy as np
import pytest
from amaranth_boards.icebreaker import ICEBreakerPlatform
from amaranth_boards.icebreaker_bitsy import ICEBreakerBitsyPlatform
from amaranth_boards.resources import SPIFlashResources, UARTResource

from threshnet.boards import Board, BoardError, DoesNotFitError, VirtualBoard, build, list_boards
from threshnet.boards.bitstream.fit import CoreRequest, design_for, first_design
from threshnet.boards.link import boot
from threshnet.boards.protocol import Command
from threshnet.hdl import load_image
from threshnet.hdl.lib.options import BoardOptions
from threshnet.hdl.toolchain.chips import find_chip
from threshnet.sim import Convolution, InputError, Layer, Network, Window
from threshnet.sim.encoding import Encoding, Thermometer

from ..hdl.helpers import changed
from ..hdl.raw_networks import behind
from ..reference import random_network
from ..sim.plain_layers import plain_predict, random_inputs, random_layer
from . import stub_tools
from .real_tools import netlist_in, run_script
from .test_driver import BAUD

# Neither its rows nor its layers fill whole words.
SMALL = random_network((43, 7, 3), "scores")
IMAGE = load_image(SMALL)
# Just too large for block RAM.
LARGE = random_network((1030, 128, 3), "scores")
ADDRESS = 128 * 1024
# The iCEBreaker as the virtual board sees it. A flash is selected by a 0, and is deaf while held.
PINS = """
module threshnet_board(
    input clk, rst, rx, flash_cipo, output tx, led, flash_cs, flash_clk, flash_copi);
  wire clk_pin = clk, rx_pin = rx, cipo_pin = flash_cipo;
  wire cs_n, clock_pin, hold_n;
  assign flash_cs = !cs_n, flash_clk = clock_pin & hold_n, led = 0;
  threshnet_top chip(
    .clk12_0__io(clk_pin), .uart_0__rx__io(rx_pin), .uart_0__tx__io(tx),
    .spi_flash_1x_0__cs__io(cs_n), .spi_flash_1x_0__clk__io(clock_pin),
    .spi_flash_1x_0__copi__io(flash_copi), .spi_flash_1x_0__cipo__io(cipo_pin),
    .spi_flash_1x_0__hold__io(hold_n));
endmodule
"""


@pytest.fixture
def booted(tmp_path):
    @contextmanager
    def boot_from(image, network=SMALL, simulator="icarus", **options):
        (tmp_path / "flash.bin").write_bytes(bytes(ADDRESS) + image)
        options |= {"flash": tmp_path / "flash.bin", "simulator": simulator, "baud": BAUD}
        with VirtualBoard(network, **options) as virtual:
            with Board(virtual.port, baud=BAUD, timeout=60) as board:
                yield virtual, board

    return boot_from


def assert_computes(board, network, count=3):
    x = random_inputs(np.random.default_rng(0), network.layers[0], count)
    board.load(network)
    np.testing.assert_array_equal(board.predict(x), plain_predict(network, x))


def flipped(place):
    image = bytearray(IMAGE)
    image[place] ^= 1
    return bytes(image)


@pytest.mark.icarus
@pytest.mark.parametrize("cycles", [None, 24])
def test_a_board_boots_and_stays_fixed(booted, cycles):
    with booted(IMAGE, cycles=cycles) as (virtual, board):
        assert virtual.led
        assert_computes(board, SMALL)
        with pytest.raises(BoardError, match="holds a different network"):
            board.load(changed(SMALL, 0, 0, flip=0))


@pytest.mark.icarus
def test_a_loadable_board_keeps_what_it_is_sent_through_a_reset(booted):
    other = random_network(SMALL.shape, "scores", seed=1)
    with booted(IMAGE, loadable=True) as (virtual, board):
        assert_computes(board, SMALL)
        assert_computes(board, other)
        held = board.identify()
        virtual.reset()
        assert board.identify() == held
        assert_computes(board, other)


@pytest.mark.icarus
def test_convolutions_integers_and_scales_boot_too(booted):
    rng = np.random.default_rng(0)
    convolution = Convolution((4, 4, 1), Window(3), Window(2, stride=2))
    first = random_layer(rng, 5, 9, convolution=convolution, input_range=(0, 7))
    layers = [first, Layer(random_layer(rng, 3, 5).weights, [0] * 3)]
    network = Network(layers, "argmax", scales=[3, 1, 2], biases=[-4, 0, 9])
    with booted(load_image(network), network) as (virtual, board):
        assert virtual.led
        assert_computes(board, network, 6)


@pytest.mark.icarus
def test_the_levels_of_raw_columns_boot_with_the_weights(booted):
    network = behind(Encoding([Thermometer([9, 30]), Thermometer([17])]))
    rows = [[8, 17], [9, 16], [10, 18], [30, 0], [31, 63]]
    with booted(load_image(network, raw=6), network, raw=6) as (_, board):
        expected = plain_predict(network, network.encode(rows))
        np.testing.assert_array_equal(board.predict_raw(rows), expected)


@pytest.mark.icarus
@pytest.mark.parametrize(
    "image",
    [flipped(40), flipped(-1), load_image(changed(SMALL, 0, 0, flip=0)), b""],
    ids=["a weight", "the last byte", "another network", "erased"],
)
def test_a_damaged_image_fails_the_self_test_and_gives_no_result(booted, image):
    with booted(image, loadable=True) as (virtual, board):
        held = board.identify()
        assert (virtual.led, held.self_test_passed, held.hash) == (False, False, None)
        for attempt in (lambda: board.load(SMALL), lambda: board.predict([[1] * 43])):
            with pytest.raises(BoardError, match=r"self-test, since the weights in its flash are"):
                attempt()
        # Nor for a driver that ignores the verdict, and loads the network itself.
        for command, payload in [(Command.LOAD, IMAGE), (Command.INFER, bytes(6))]:
            ((_, response),) = board._exchange.ask(command, [payload])
            assert response.status == 0


@pytest.mark.icarus
@pytest.mark.parametrize("fault", [{"_WAKE": 0xB9}, {"_WAKING": 440}], ids=["asleep", "too soon"])
def test_the_flash_model_is_deaf_until_it_has_woken(booted, fault, monkeypatch):
    monkeypatch.setattr(boot, *fault.copy().popitem())
    with booted(IMAGE) as (virtual, _):
        assert not virtual.led


@pytest.mark.icarus
def test_the_netlist_that_nextpnr_gets_boots_through_its_pins(tmp_path, monkeypatch):
    keeps = f"cp threshnet_top.json {tmp_path}; {stub_tools.routes(50)}"
    stub_tools.install(tmp_path / "tools", monkeypatch, NEXTPNR_ICE40=keeps)
    monkeypatch.delenv("YOSYS")
    options = BoardOptions(arch="folded", target="ice40", stream_width=8, spram=True)
    only = [design_for(SMALL, options)]
    monkeypatch.setattr("threshnet.boards.bitstream.network.designs", lambda *_: only)
    flash = build(SMALL, "icebreaker", tmp_path / "out", baud=BAUD).bitstream
    source = PINS + netlist_in(tmp_path)
    monkeypatch.setattr("threshnet.boards.virtual.board.board_verilog", lambda _: source)
    with VirtualBoard(SMALL, simulator="icarus", flash=flash, baud=BAUD) as virtual:
        with Board(virtual.port, baud=BAUD, timeout=60) as board:
            assert_computes(board, SMALL, 2)


@pytest.mark.verilator
def test_the_file_that_build_writes_boots(tmp_path):
    """This core is narrow, so its words fill two rows of blocks."""
    result = build(LARGE, "icebreaker", tmp_path, cycles=20_000)
    assert (result.spram_blocks, result.loadable) == (2, False)
    assert result.bitstream.read_bytes()[ADDRESS:] == load_image(LARGE)
    run_script("yowasp-iceunpack", result.bitstream.name, "back.asc", folder=tmp_path)
    pins = {"cs": 16, "clk": 15, "copi": 14, "cipo": 17, "wp": 12, "hold": 13}
    constraints = (tmp_path / "threshnet_top.pcf").read_text()
    assert all(f"spi_flash_1x_0__{name}__io {pin}\n" in constraints for name, pin in pins.items())
    with VirtualBoard(LARGE, cycles=20_000, flash=result.bitstream, baud=BAUD) as virtual:
        with Board(virtual.port, baud=BAUD, timeout=60) as board:
            assert virtual.led
            assert_computes(board, LARGE, 8)


def test_spram_is_only_for_what_block_ram_cannot_hold():
    def first(shape):
        return first_design(
            random_network(shape, "argmax"), CoreRequest("folded"), find_chip("iCE40UP5K")
        )

    assert first((784, 64, 64, 64, 10)).spram_blocks == 0
    core = first((784, 256, 256, 256, 10))
    assert core.spram_blocks == 4
    assert core.cycles_per_vector <= 6000
    assert first((1024, 1024, 10)) is None


class Flashless(ICEBreakerPlatform):
    resources = tuple(each for each in ICEBreakerPlatform.resources if "flash" not in each.name)


class FlashOnPmod(Flashless):
    resources = (
        *Flashless.resources,
        *SPIFlashResources(0, cs_n="4", clk="2", copi="47", cipo="45"),
    )


class WithBootloader(ICEBreakerBitsyPlatform):
    resources = (*ICEBreakerBitsyPlatform.resources, UARTResource(0, rx="47", tx="44"))


@pytest.mark.parametrize("board", [Flashless, FlashOnPmod, WithBootloader])
def test_a_board_that_cannot_fill_its_spram_does_not_use_it(board, tmp_path):
    with pytest.raises(DoesNotFitError, match=r"30 RAM blocks; `board='icebreaker'` would do"):
        build(LARGE, board, tmp_path)


def test_which_boards_have_spram():
    found = {board.name: board.spram_blocks for board in list_boards() if board.spram_blocks}
    assert found == {"icebreaker": 4, "icesugar": 4}


def test_what_cannot_work_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"cannot read `flash=.*absent.bin'`: No such file"):
        VirtualBoard(SMALL, flash=tmp_path / "absent.bin")
    (path := tmp_path / "empty.bin").touch()
    with pytest.raises(InputError, match="only a folded core on an iCE40"):
        VirtualBoard(SMALL, flash=path, target="ecp5")
