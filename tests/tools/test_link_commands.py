import json
import subprocess
import sys
from unittest.mock import MagicMock

import pytest

from threshnet.boards import protocol
from threshnet.tools.commands import options

from ..hdl.helpers import changed
from ..promises.json_keys import check_keys
from ..reference import random_network


def test_commands_use_a_virtual_board_in_another_process(cli, tmp_path):
    network = random_network((10, 3), "argmax", classes=["a", "b", "c"])
    network.save("net.json")
    changed(network, 0, 1, flip=0).save("other.json")
    (tmp_path / "rows.csv").write_text("".join(",".join(f"{n * 99:010b}") + "\n" for n in range(9)))
    command = [sys.executable, "-m", "threshnet.tools", "virtual-board", "net.json", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--simulator", "amaranth"], **pipes) as server:
        try:
            board = json.loads(server.stdout.readline())
            check_keys("virtual-board net.json", board)
            assert (board["led"], board["simulator"], board["baud"]) == (True, "amaranth", 115_200)
            port = ["--port", board["port"], "--timeout", 60]
            model = cli("predict", "net.json", "rows.csv", "--json").json()
            assert cli("predict", "net.json", "rows.csv", *port, "--json").json() == model
            result = cli("cosim", "net.json", "--vectors", 8, *port, "--json").json()
            assert (result["vectors"], result["mismatches"]) == (8, 0)
            assert "holds a different network" in cli("cosim", "other.json", *port).refusal()
        finally:
            server.terminate()
        assert server.communicate() == (b"", b"")
    assert server.returncode == 0


def test_a_failed_self_test_ends_with_status_1(cli, monkeypatch):
    board = MagicMock(led=False, port="port", simulator="amaranth")
    board.wait.side_effect = KeyboardInterrupt
    monkeypatch.setattr("threshnet.boards.VirtualBoard", lambda *_, **__: board)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    random_network((10, 3)).save("net.json")
    assert cli("virtual-board", "net.json", "--json").json(status=1)["led"] is False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cosim", "--port", "gone"], "cannot open gone: No such file or directory"),
        (["cosim", "--port", "net.json"], "cannot open net.json: "),
        (["cosim", "--port", "gone", "--arch", "folded"], "leave out the simulation's flags"),
        (["cosim", "--port", "gone", "--baud", 0], "--baud must be an integer from 300"),
        (["cosim", "--timeout", "9"], "--baud and --timeout are for a board; give --port"),
        (["predict", "x.csv", "--baud", 9600], "--baud and --timeout are for a board"),
        (["virtual-board", "--cycles", "0"], "--cycles must be an integer from 1 to"),
        (["cosim", "--port", "gone", "--timeout", "nan"], "--timeout must be a positive number"),
        (["predict", "x.csv", "--port", "gone", "--backend", "icarus"], "leave one out"),
        (["virtual-board", "--arch", "combinational"], "a board needs a clocked core"),
        (["virtual-board", "--fault-rate", 2], "--fault-rate must lie from 0 to 1, not 2.0"),
    ],
)
def test_bad_input(cli, arguments, message):
    random_network((10, 3)).save("net.json")
    assert message in cli(arguments[0], "net.json", *arguments[1:]).refusal()


def test_the_flag_has_the_protocols_default():
    assert options.DEFAULT_BAUD == protocol.DEFAULT_BAUD
