"""Capacity measured on the loadable folded core: in simulators, and on the virtual board."""

import shlex
import time

import pytest

from threshnet.boards import Board, BoardError, VirtualBoard
from threshnet.hdl import SimulatorBackend
from threshnet.hdl.cosim import bench
from threshnet.hdl.design.design import Design
from threshnet.sim import InputError, Network, capacity, success_curve
from threshnet.sim.model.backend import ModelBackend
from threshnet.sim.montecarlo.pace import placeholder_network

FAULTS = {"weight_flips": 0.02, "stuck_at_1": 0.02, "input_flips": 0.01, "counter_bits": 2}
FLAGS = [word for name, value in FAULTS.items() for word in (f"--{name.replace('_', '-')}", value)]


@pytest.mark.verilator
def test_search_in_verilator_equals_numba_and_builds_once(cli, monkeypatch):
    builds, harness = [], bench.CompiledHarness
    monkeypatch.setattr(
        bench, "CompiledHarness", lambda *a, **k: builds.append(a) or harness(*a, **k)
    )
    command = ["capacity", "--inputs", 70, "--pairs", 4, "--trials", 40, *FLAGS, "--json"]
    result = cli(*command, "--backend", "verilator").json()
    assert result == cli(*command).json()
    assert result["capacity"] > 0
    assert len(builds) == 1


@pytest.mark.icarus
def test_planted_fault_changes_the_curve(monkeypatch):
    def measure(backend):
        return success_curve(15, samples=[3, 6], trials=15, backend=backend)

    with SimulatorBackend("icarus", arch="folded", loadable=True) as sound:
        assert measure(sound) == measure(None)
    source = Design.verilog

    def with_stuck_inputs(*arguments):
        text = source(*arguments)
        head, port, rest = text.partition("input [15:0] s_axis_tdata;")
        assert port
        body, end, tail = rest.partition("endmodule")
        body = body.replace("wire [15:0] s_axis_tdata;", "").replace("s_axis_tdata", "stuck")
        return f"{head}{port} wire [15:0] stuck = s_axis_tdata | 16'h3f;{body}{end}{tail}"

    monkeypatch.setattr(Design, "verilog", with_stuck_inputs)
    with SimulatorBackend("icarus", arch="folded", loadable=True) as broken:
        for wrong, right in zip(measure(broken).curve, measure(None).curve, strict=True):
            assert wrong.mean_error > right.mean_error


def test_amaranth_equals_numba(cli):
    command = ["capacity", "--inputs", 9, "--samples", 5, "--trials", 6, *FLAGS, "--json"]
    assert cli(*command, "--backend", "amaranth").json() == cli(*command).json()


@pytest.mark.icarus
def test_virtual_board_equals_numba_and_names_the_commands_for_another_shape(cli):
    shape = ["--inputs", 20, "--pairs", 2]
    assert cli("capacity", *shape, "--placeholder", "net.json").status == 0
    with VirtualBoard(
        Network.load("net.json"), simulator="icarus", loadable=True, baud=3_000_000
    ) as virtual:
        port = ["--port", virtual.port, "--baud", 3_000_000]
        command = ["capacity", *shape, "--samples", 8, "--trials", 4, *FLAGS, "--json"]
        assert cli(*command, *port).json() == cli(*command).json()
        line = cli("capacity", "--inputs", 21, "--pairs", 3, *port).refusal()
        assert "need a loadable 21-6-1 one" in line
        _, first, _, second, _ = line.split("`")
        assert second == "threshnet build net.json --board BOARD -o board --loadable --program"
        assert cli(*shlex.split(first)[1:]).status == 0
        assert Network.load("net.json").shape == (21, 6, 1)


def test_board_without_a_loadable_core_is_refused():
    with VirtualBoard(placeholder_network(3), simulator="amaranth") as virtual:
        with (
            Board(virtual.port) as board,
            pytest.raises(BoardError, match=r"a fixed core.*--loadable"),
        ):
            capacity(3, backend=board)


@pytest.mark.parametrize(
    "options",
    [
        {"trials": 40, **FAULTS},
        {"rule": "exact", "trials": 30, "epsilon": 0.2, "input_flips": 0.02},
    ],
)
def test_any_backend_follows_the_same_search(options):
    assert capacity(11, backend=ModelBackend(), **options) == capacity(11, **options)


def test_long_run_is_refused_and_a_short_one_announced():
    class Slow(ModelBackend):
        def predict(self, x):
            time.sleep(0.05)
            return super().predict(x)

    with pytest.raises(InputError, match=r"about [\d,]+ (hours|days) .* lower `trials`"):
        capacity(31, trials=10**6, backend=Slow())
    notes = []
    success_curve(31, samples=[2], trials=1, backend=Slow(), progress=notes.append)
    assert notes[-1].endswith("s in all")


def test_refusals(cli):
    both = cli("capacity", "--inputs", 9, "--backend", "icarus", "--port", "no-such-port")
    assert both.refusal() == "--port and --backend each say what computes; leave one out"
    assert (
        "--max-hours must be above 0" in cli("capacity", "--inputs", 9, "--max-hours", 0).refusal()
    )
    with pytest.raises(InputError, match="`backend` must have load and predict"):
        capacity(9, backend="verilator")
