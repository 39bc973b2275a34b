from dataclasses import replace

import numpy as np
import pytest

from threshnet.sim import Network
from threshnet.sim.encoding import Encoding, Thermometer
from threshnet.sim.qonnx import importing

from ..reference import random_network
from ..sim.qonnx.models import Model, saved


@pytest.fixture
def model(tmp_path):
    pixels = Model((1, 8)).then("Mul", 2.0).then("Sub", 1.0).sign()
    return saved(pixels.dense(8, 5).sign().dense(5, 3).proto(), tmp_path)


@pytest.mark.parametrize(("scale", "at"), [("1", 0.5), ("1/255", 127.5), ("0.003921569", 127.5)])
def test_import_says_what_an_input_bit_is(cli, model, scale, at):
    outcome = cli("import", model, "-o", "net.json", "--input-scale", scale)
    assert f"+1 for a value >= {at};" in outcome.stdout


def test_a_model_goes_in_and_out_and_predicts_from_raw_rows(cli, model):
    result = cli("import", model, "-o", "a.json", "--input-scale", "1/255", "--json").json()
    assert result["layers"] == [{"inputs": 8, "units": 5}, {"inputs": 5, "units": 3}]
    assert cli("export-qonnx", "a.json", "-o", "b.onnx", "--json").json()["input"] == "values"
    cli("import", "b.onnx", "-o", "b.json", "--json").json()
    rows = np.random.default_rng(0).choice([0, 127, 128, 255], (50, 8))
    np.savetxt("rows.csv", rows, "%d", ",")
    expected = Network.load("a.json").predict(rows >= 128).tolist()
    for name in ("a.json", "b.json"):
        assert cli("predict", name, "rows.csv", "--json").json()["predictions"] == expected


def test_export_says_when_the_encoding_is_left_out(cli):
    random_network((3, 1), encoding=Encoding([Thermometer([1, 2, 3])])).save("net.json")
    assert "encoding is left out" in cli("export-qonnx", "net.json", "-o", "m.onnx").stdout
    assert "it is an input" in cli("export-qonnx", "net.json", "-o", "net.json").refusal()


def test_a_refused_or_failed_import_writes_nothing(cli, model, tmp_path, monkeypatch):
    assert "it is an input" in cli("import", model, "-o", model).refusal()
    assert "lost.onnx: cannot read it" in cli("import", "lost.onnx", "-o", "net.json").refusal()
    read_sums = importing.read_sums

    def faulty(*arguments):
        sums = read_sums(*arguments)
        return replace(sums, signs=-sums.signs)

    monkeypatch.setattr(importing, "read_sums", faulty)
    outcome = cli("import", model, "-o", "net.json")
    assert (outcome.status, outcome.stdout) == (1, "")
    assert "disagrees with the model at unit 0 of node 'MatMul_3'" in outcome.stderr
    assert not (tmp_path / "net.json").exists()
