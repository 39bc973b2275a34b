# amaranth: UnusedElaboratable=no
"""A board that takes raw columns: its description, its self-test, and the driver."""

import struct
import zlib

import numpy as np
import pytest

from threshnet.boards import Board, BoardError, VirtualBoard
from threshnet.boards.link.cargo import network_cargo
from threshnet.boards.link.top import BoardTop
from threshnet.hdl import CoreOptions, check_backend
from threshnet.hdl.lib.outline import Outline
from threshnet.sim import InputError, predict_file
from threshnet.sim.encoding import Encoding, OneHot, Thermometer
from threshnet.tools import info

from ..hdl.raw_networks import behind
from .test_driver import BAUD, connected
from .test_link import IDENTIFY, INFER, Host, request

ROWS = "1.29,red\n1.3,green\n2.09,green\n7,red\n"


def with_levels(levels):
    return behind(Encoding([Thermometer(levels, span=(0.5, 7.5)), OneHot(["red", "green"])]))


FIRST, OTHER = with_levels([1.3, 2.1]), with_levels([1.4, 2.05])


def test_version_3_of_the_description_and_a_raw_request_are_as_documented():
    host = Host(FIRST, raw="s12:0.01")
    assert host.line.led
    ((*_, body),) = host.send(request(IDENTIFY))
    version, loadable, output, _, *rest = struct.unpack("<BBBIH2IBiiBIIB8s", body)
    crc = zlib.crc32(Outline.of(FIRST, "s12").encode())
    assert (version, loadable, output) == (3, 0, 1)
    assert rest == [1, 4, 3, 1, -2048, 2047, 8, crc, 2, 8, b"s12:0.01"]
    ((*_, scores),) = host.send(request(INFER, (130 | 1 << 12).to_bytes(3, "little")))
    assert list(np.frombuffer(scores, np.int8)) == FIRST.predict([[1, 0, 0, 1]])[0].tolist()


@pytest.mark.icarus
def test_a_loadable_board_predicts_raw_files_and_takes_new_levels(tmp_path):
    (path := tmp_path / "rows.csv").write_text(ROWS)
    with connected(FIRST, raw=6, loadable=True, simulator="icarus") as (_, board):
        assert board.identify().raw == 6
        answers = [predict_file(each, path, backend=board).outputs for each in (FIRST, OTHER)]
        assert check_backend(OTHER, board, vectors=4).passed
    np.testing.assert_array_equal(answers, [predict_file(n, path).outputs for n in (FIRST, OTHER)])
    assert (answers[0] != answers[1]).any()


def test_a_host_notices_a_fixed_board_with_other_levels():
    with VirtualBoard(FIRST, raw=6, baud=BAUD, simulator="amaranth") as virtual:
        with Board(virtual.port, baud=BAUD, timeout=60) as board:
            with pytest.raises(BoardError, match="takes raw columns; load its network"):
                board.predict([[1, 1, 1, -1]])
            assert (board.predict_raw([[63, 0]]) == FIRST.predict([[1, 1, 1, -1]])).all()
            with pytest.raises(BoardError, match="different network of this shape, or other lev"):
                board.load(OTHER)


def test_the_line_must_leave_time_for_a_long_ladder():
    network = behind(Encoding([Thermometer(np.arange(1, 100))] * 2), units=1)
    options = CoreOptions(arch="folded", loadable=True, raw=8)
    with pytest.raises(InputError, match="98 clocks between two raw bytes; make `baud` at least"):
        BoardTop(network_cargo(network, options), 4)
    clocks = BoardTop(network_cargo(network, options)).clocks_per_bit
    host = Host(network, clocks, arch="folded", loadable=True, raw=8)
    ((*_, score),) = host.send(request(INFER, bytes([30, 71])))
    assert np.frombuffer(score, "<i2") == network.predict(network.encode([[30, 71]]))


def test_a_small_chip_gets_the_table_and_a_large_one_the_logic():
    levels = np.random.default_rng(0).integers(1, 250, (20, 16)).cumsum(axis=1)
    network = behind(Encoding(map(Thermometer, levels)))
    small, large = (info(network, raw=12, board=name).fit for name in ("icestick", "ulx3s"))
    assert min(core.cycles_per_vector for core in small.cores if core.fits) > 320
    assert min(core.cycles_per_vector for core in large.cores if core.fits) < 40
