"""Co-simulation, backends and exports of integer inputs, convolutions and class scales."""

import re

import numpy as np
import pytest

from threshnet.hdl import SimulatorBackend, cosimulate, export
from threshnet.hdl.cores.choice import make_core
from threshnet.hdl.design.other_networks import another_network, with_weights
from threshnet.sim import Convolution, InputError, Layer, Network, Window

from ..sim.plain_layers import plain_predict, plain_trace, random_inputs, random_layer
from .helpers import lint, run_icarus
from .test_cosim import MAKE_CORE


def image_network(input_range=(-5, 6), channels_first=False):
    rng = np.random.default_rng(4)
    shape = Convolution((3, 4, 2), Window(2, padding=(1, 0, 0, 0)), Window((2, 1)), channels_first)
    first = random_layer(rng, 2, 8, input_range=input_range, convolution=shape)
    last = Layer(rng.choice([-1, 1], (3, 12)), [0] * 3)
    return Network([first, last], "argmax", scales=[5, -3, 4], biases=[1, 0, -2])


@pytest.mark.parametrize("run_bytes", [1, 1 << 27])
def test_mismatches_name_vector_pixel_and_channel_in_one_run_or_several(run_bytes, monkeypatch):
    network = Network(image_network().layers[:1])
    (layer,) = network.layers
    wrong = Network([with_weights(layer, layer.weights, layer.thresholds + np.array([0, 1]))])
    monkeypatch.setattr(MAKE_CORE, lambda _, options: make_core(wrong, options))
    monkeypatch.setattr("threshnet.hdl.design.network._RUN_BYTES", run_bytes)
    x = random_inputs(np.random.default_rng(0), layer, 36)
    lines = []
    result = cosimulate(network, vectors=1, data=x, progress=lines.append)
    assert sum(line.startswith("running") for line in lines) == (3 if run_bytes == 1 else 1)

    x = np.vstack([np.zeros_like(x[:1]), x])  # The first that is generated.
    right, got = (plain_trace(each, x)[0].reshape(-1, 2, 3, 2) for each in (network, wrong))
    places = np.argwhere(right != got).tolist()
    assert (places[0][0] // 13, places[-1][0] // 13) == (0, 2)  # In the first run and the last.
    assert result.mismatches == len({vector for vector, *_ in places})
    listed = [[m.vector, *m.pixel, m.unit] for m in result.first_mismatches if m.layer == 0]
    assert listed == places[: len(listed)]
    assert str(result.first_mismatches[0]) == (
        "vector {}, layer 0, row {}, column {}, unit {}: expected 1, got -1".format(*places[0])
    )


def test_a_loadable_backend_takes_its_outline_and_builds_again_for_another():
    network, rng = image_network(), np.random.default_rng(0)
    with SimulatorBackend(loadable=True) as backend:
        for each in (network, another_network(network, rng), image_network(channels_first=True)):
            backend.load(each)
            x = random_inputs(rng, each.layers[0], 6)
            np.testing.assert_array_equal(backend.predict(x), plain_predict(each, x))


@pytest.mark.icarus
@pytest.mark.parametrize("input_range", [(-5, 6), (2, 6)])
def test_an_export_passes_its_testbench_and_names_its_outline(input_range, tmp_path):
    network = image_network(input_range)
    done = export(network, tmp_path, loadable=input_range[0] < 0)
    said = run_icarus(done.testbench, done.verilog).stdout
    assert said.startswith("PASS")
    assert ("early tlast" in said) == (input_range[0] < 0)
    assert cosimulate(network, verilog=done.verilog, vectors=3).passed
    with pytest.raises(InputError, match="whose inputs, convolutions or class scales are not"):
        cosimulate(image_network(input_range, channels_first=True), verilog=done.verilog)


@pytest.mark.parametrize("channels_first", [False, True])
def test_the_data_sheet_says_where_a_pixel_lies(channels_first, tmp_path):
    network = image_network(channels_first=channels_first)
    text = export(network, tmp_path).datasheet.read_text()
    assert "from -5 to 6, in 4 bits of two's complement" in text
    assert "| 0 | 3x4x2 | 2x2, padding (1, 0, 0, 0) | 2x1 | 2x3x2 |" in text
    assert "| 1 | -3 | 0 |" in text
    terms = re.search(r"is input (\d+) x (\w) \+ (\d+) x (\w) \+ (\w):", text).groups()
    strides = {terms[1]: int(terms[0]), terms[3]: int(terms[2]), terms[4]: 1}
    places = np.arange(24).reshape((2, 3, 4) if channels_first else (3, 4, 2))
    places = places.transpose(1, 2, 0) if channels_first else places
    assert [strides[axis] for axis in "rck"] == [places[1, 0, 0], places[0, 1, 0], places[0, 0, 1]]


def test_a_slow_convolution_gets_a_faster_simulator_or_else_fewer_cases(monkeypatch, tmp_path):
    network, asked = image_network(), []

    def fastest():
        asked.append(True)
        return "amaranth"

    monkeypatch.setattr("threshnet.hdl.cosim.check.fastest_simulator", fastest)
    assert all(check.cases for check in cosimulate(network, vectors=1).checks)
    assert not asked

    monkeypatch.setattr("threshnet.hdl.design.budget._BUDGETS", {"amaranth": 1, "verilator": 1})
    monkeypatch.setattr("threshnet.hdl.design.budget._SPARE_WORK", {"amaranth": 0})
    hurried = cosimulate(network)
    assert (hurried.passed, hurried.vectors, len(asked)) == (True, 3, 1)
    assert sum(check.cases for check in hurried.checks) <= 1
    cosimulate(network, simulator="amaranth")
    cosimulate(network, vcd=tmp_path / "waves.vcd")
    plain = cosimulate(Network([Layer([[1] * 24], [0])]), arch="folded", stream_width=8)
    assert all(check.cases for check in plain.checks if check.name != "more vectors")
    assert len(asked) == 1


def test_a_pipeline_depth_for_a_convolution_is_not_met_with_advice_to_unroll_it(tmp_path):
    with pytest.raises(InputError, match="a convolution needs a folded core, which has no"):
        export(image_network(), tmp_path, pipeline_depth=3)


@pytest.mark.verilator
def test_a_feature_map_of_one_word_passes_the_linter(tmp_path):
    shape = Convolution((4, 3, 3), Window(2, padding=(0, 1, 0, 0)), Window(2, 2), True)
    network = Network([random_layer(np.random.default_rng(0), 2, 12, convolution=shape)], "argmax")
    done = export(network, tmp_path, stream_width=32)
    assert lint(done.verilog) == ""
