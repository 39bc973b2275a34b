# amaranth: UnusedElaboratable=no
"""No core computes integer inputs, convolutions or class scales, so each way to one refuses."""

import numpy as np
import pytest

from threshnet import boards, hdl
from threshnet.sim import Convolution, InputError, Layer, Network, Window

WEIGHTS = [[1, -1, 1, 1], [1, 1, -1, 1]]
SLIDING = Convolution((2, 2, 1), Window(2, padding=(0, 0, 0, 1)))
NETWORKS = {
    "integer inputs": Network([Layer(WEIGHTS, [0, 1], input_range=(0, 1))]),
    "convolutions": Network([Layer(WEIGHTS, [0, 1], convolution=SLIDING)]),
    "class scales": Network([Layer(WEIGHTS, [0, 0])], "argmax", scales=[2, 3], biases=[1, 0]),
}
CALLS = {
    "combinational": hdl.CombinationalCore,
    "pipelined": hdl.PipelinedCore,
    "folded": hdl.FoldedCore,
    "estimate": hdl.estimate,
    "measure": hdl.measure,
    "cosimulate": hdl.cosimulate,
    "prove": hdl.prove,
    "load_image": hdl.load_image,
    "export": lambda network: hdl.export(network, "out"),
    "export_image": lambda network: hdl.export_image(network, "out"),
    "backend": lambda network: hdl.SimulatorBackend("amaranth").load(network),
    "build": lambda network: boards.build(network, "icestick", "out"),
    "virtual board": boards.VirtualBoard,
}
COMMANDS = [
    "export net.json -o out",
    "export net.json -o out --arch folded --loadable",
    "cosim net.json",
    "cosim net.json --prove",
    "cosim net.json --data rows.csv",
    "build net.json --board icestick -o out",
    "virtual-board net.json",
    "predict net.json rows.csv --backend amaranth",
]
pytestmark = pytest.mark.parametrize("kind", NETWORKS)


@pytest.fixture(autouse=True)
def nothing_is_written(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    NETWORKS[kind].save("net.json")
    np.savetxt("rows.csv", np.eye(4), "%d", ",")
    yield
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.json", "rows.csv"]


@pytest.mark.parametrize("call", CALLS)
def test_a_function_refuses(kind, call):
    with pytest.raises(InputError, match=f"has {kind}, which no core computes"):
        CALLS[call](NETWORKS[kind])


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_refuses_in_one_line(kind, command, cli):
    assert f"has {kind}, which no core computes" in cli(*command.split()).refusal()
