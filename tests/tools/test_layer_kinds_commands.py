"""`predict` and `info` on networks with integer inputs, convolutions and class scales."""

from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings

from threshnet.hdl import estimate
from threshnet.hdl.lib.options import Target
from threshnet.sim import Convolution, Layer, Network, Window, predict_file
from threshnet.sim.encoding import Encoding, Quantiser
from threshnet.tools import info

from ..sim.plain_layers import networks, plain_fields, plain_predict, random_inputs, random_layer

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 3, 6, 5))
NAMES = ["ant", "bee", "cat", "dog"]


@pytest.fixture
def network(cli):
    rng = np.random.default_rng(0)
    first = Convolution((6, 5, 3), Window(3, (1, 2), 1), Window(2, 2), channels_first=True)
    last = Convolution((3, 1, 7), Window((2, 1)))
    layers = [
        random_layer(rng, 7, 27, input_range=(-8, 7), convolution=first),
        Layer(rng.choice([-1, 1], (2, 14)), [0, 0], convolution=last),
    ]
    encoding = Encoding([Quantiser(range(16, 256, 16), -8)] * 90)
    scaling = {"scales": [3, -2, 1, 5], "biases": [0, 4, -1, 2]}
    made = Network(layers, "argmax", encoding=encoding, classes=NAMES, **scaling)
    made.save("net.json")
    return made


def test_predict_names_classes_and_scores_labels(cli, network):
    inputs = PIXELS.reshape(40, 90) // 16 - 8
    answers = [NAMES[index] for index in plain_predict(network, inputs)]
    assert len(set(answers)) > 2
    labels = [*answers[:30], *(NAMES[NAMES.index(name) - 1] for name in answers[30:])]
    Path("labels.txt").write_text("\n".join(labels))
    np.save("last.npy", PIXELS.transpose(0, 2, 3, 1))
    np.savetxt("flat.csv", np.c_[labels, PIXELS.reshape(40, 90)], "%s", ",")
    np.savetxt("inputs.csv", np.c_[inputs, labels], "%s", ",")
    for data in ("last.npy --labels labels.txt", "flat.csv --label 1", "inputs.csv --bits"):
        result = cli("predict", "net.json", *data.split(), "--json").json()
        assert result == {"predictions": answers, "accuracy": 0.75, "unseen": [], "warnings": []}
    np.save("few.npy", PIXELS[:3])
    simulated = cli("predict", "net.json", "few.npy", "--backend", "amaranth", "--json").json()
    assert simulated["predictions"] == answers[:3]


@settings(max_examples=25)
@given(networks(counts=(1, 2, 3)))
def test_any_network_predicts_from_a_file_and_is_described(tmp_path_factory, network):
    x = random_inputs(np.random.default_rng(0), network.layers[0], 5)
    np.save(path := tmp_path_factory.getbasetemp() / "inputs.npy", x)
    result = predict_file(network, path)
    np.testing.assert_array_equal(result.outputs, plain_predict(network, x))
    assert len(result.answers()) == 5
    assert [each.outputs for each in info(network, cycles=999).layers] == list(network.shape[1:])


def test_info_describes_every_kind_of_layer(cli, network):
    text = cli("info", "net.json")
    assert text.status == 0
    lines = [" ".join(line.split()) for line in text.stdout.splitlines()]
    assert {
        "Takes a 6x5x3 image of integers from -8 to 7, flat in the order channel, row, column",
        "Class scales: 3, -2, 1, 5",
        "input 0 to 89: column 1 to 90 gives -8 to 7 by 15 levels from 16 to 240",
        "0 6x5x3 3x3 stride 1,2 pad 1 2x2 stride 2 3x1x7 189 3,402",
        "1 3x1x7 2x1 - 2x1x2 28 56",
    } <= set(lines)
    assert lines[-1].startswith("No combinational or pipelined core: an unrolled core holds no")
    record = cli("info", "net.json", "--json").json()
    assert (record["weights"], record["biases"]) == (217, [0, 4, -1, 2])
    assert record["estimates"] == [asdict(estimate(network, target=t)) for t in get_args(Target)]
    assert list(record["refusals"]) == ["combinational", "pipelined"]
    assert record["layers"][0]["input_range"] == [-8, 7]
    assert record["layers"][0]["convolution"]["kernel"]["stride"] == [1, 2]
    assert cli("info", "net.json", "--board", "icebreaker").status == 0


@pytest.mark.parametrize("threshold", range(-9, 9))
def test_info_counts_the_units_that_no_integers_change(threshold):
    layer = Layer([[1, 1], [1, -1], [-1, -1]], [threshold] * 3, input_range=(1, 4))
    fires = plain_fields(layer, list(product(range(1, 5), repeat=2)))[:, 0] > threshold
    constant = (fires == fires[0]).all(axis=0).sum()
    assert info(Network([layer])).layers[0].constant_units == constant
