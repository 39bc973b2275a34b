"""A file of each released format, which every later version must open whole."""

import csv
import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from threshnet.hdl import cosimulate, load_image
from threshnet.sim import Network, import_qonnx, predict_file, read_inputs
from threshnet.tools import reproduce, sweep

from ..reference import plain_predict
from .surface import STORED

NETWORK = STORED / "network-1.json"


def test_a_network_keeps_everything_that_its_file_says(tmp_path):
    written, network = json.loads(NETWORK.read_text(encoding="utf-8")), Network.load(NETWORK)
    for entry, layer in zip(written["layers"], network.layers, strict=True):
        signs = [[int(f"{sign}1") for sign in row] for row in entry["weights"]]
        assert (layer.weights.tolist(), layer.thresholds.tolist()) == (signs, entry["thresholds"])
    assert (network.output, network.tie_order) == ("argmax", (2, 0, 1))
    assert (network.classes, network.provenance) == (("früh", "spät", 7), written["provenance"])
    network.save(tmp_path / "again.json")
    assert Network.load(tmp_path / "again.json") == network


def test_a_network_encodes_raw_rows_as_it_did():
    network = Network.load(NETWORK)
    rows = [
        {"lit": 1, "id": "a", "door": "open", "colour": "red", "x": 0.1, "y": 0, "heat": 25},
        {"lit": 0, "id": "b", "door": "shut", "colour": "?", "x": 0.09, "y": 3, "heat": "?"},
    ]
    bits = [[1, 1, 0, 0, 1, 1, 0, 1, 1, 1, 0], [0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1]]
    np.testing.assert_array_equal(network.encode(rows) > 0, bits)
    result = predict_file(network, STORED / "network-1.csv")
    np.testing.assert_array_equal(result.outputs, plain_predict(network, bits))
    assert result.accuracy == 0.5


def test_a_network_that_takes_each_bit_twice_answers_as_it_did(tmp_path):
    network = Network.load(STORED / "network-2.json")
    rows = list(product((0, 1), (0, 1), (10, 20, 30)))
    bits = np.array([(lit, armed, heat >= 20, heat >= 30) for lit, armed, heat in rows])
    # The pairs that do not cancel in the file's first layer say this.
    alarms = [(armed and heat >= 20) or (not lit and heat >= 30) for lit, armed, heat in rows]
    np.testing.assert_array_equal(network.encode(rows) > 0, bits.repeat(2, axis=1))
    for x in (bits, bits.repeat(2, axis=1)):
        np.testing.assert_array_equal(network.predict(x)[:, 0] > 0, alarms)
    network.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["version"] == 2
    assert Network.load(tmp_path / "again.json") == network


def test_a_network_of_integers_convolutions_and_scales_answers_as_it_did(tmp_path):
    network = Network.load(STORED / "network-2-images.json")
    table = np.loadtxt(STORED / "network-2-images.csv", int, delimiter=",")
    rows, scores, classes = np.split(table, [40, 43], axis=1)
    np.testing.assert_array_equal(network.trace(network.encode(rows))[-1], scores)
    np.testing.assert_array_equal(network.predict(network.encode(rows)), classes[:, 0])
    network.save(tmp_path / "again.json")
    assert Network.load(tmp_path / "again.json") == network


@pytest.mark.parametrize(
    ("network", "image"),
    [("network-1.json", "image-1.bin"), ("network-2-images.json", "image-2.bin")],
)
def test_a_load_image_is_the_same_bytes(network, image):
    assert load_image(Network.load(STORED / network)) == (STORED / image).read_bytes()


def test_a_raw_image_and_its_codes_are_the_same():
    """A core that was exported earlier relies on both, and on the scales behind the codes."""
    network = Network.load(NETWORK)
    assert load_image(network, raw=10) == (STORED / "image-2-raw.bin").read_bytes()
    codes = read_inputs(network, STORED / "network-1.csv", raw=10, warn=print)
    assert codes.tolist() == [[1, 0, 1, 2, 1, 0, 25], [0, 0, 0, 0, 0, 3, 1023]]


def test_an_exported_model_comes_back():
    network, imported = Network.load(NETWORK), import_qonnx(STORED / "model-1.onnx")
    every_input = np.arange(1 << network.inputs)[:, None] >> np.arange(network.inputs) & 1
    np.testing.assert_array_equal(imported.predict(every_input), network.predict(every_input))
    assert imported.classes == network.classes


@pytest.mark.icarus
def test_exported_verilog_still_cosimulates():
    result = cosimulate(Network.load(NETWORK), verilog=STORED / "core-1.v", vectors=100)
    assert (result.passed, result.layers_compared, result.options.stream_width) == (True, True, 8)


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


@pytest.mark.parametrize(
    ("name", "per_trial"), [("curves-1", False), ("capacities-1", False), ("research-1", True)]
)
def test_a_sweep_gives_its_results_without_computing_any(tmp_path, name, per_trial):
    """research-1 has loads, a margin, patterns of each sort, and a user's rule."""
    folder = shutil.copytree(STORED / name, tmp_path / name)
    tables = ["results.csv", "trials.csv"] if per_trial else ["results.csv"]
    for table in tables:
        (folder / table).unlink()
    result = sweep(folder / "study.toml", folder, keep_outdated=True, per_trial=per_trial)
    assert (result.computed, result.reused) == (0, len(rows_of(STORED / name / "results.csv")))
    for table in tables:
        for now, then in zip(rows_of(folder / table), rows_of(STORED / name / table), strict=True):
            assert then.items() <= now.items()


def test_a_reproduction_gives_its_report_without_computing_any_cell(tmp_path):
    folder = shutil.copytree(STORED / "reproduction-1", tmp_path / "kd")
    result = reproduce("kraaijveld-duin", folder, only="linear", keep_outdated=True)
    assert (result.computed, result.figures["tables"]["linear"]["ours"]) == (0, [2, 3, 4, 5, 6])
