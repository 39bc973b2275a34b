import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from threshnet.sim import Network
from threshnet.sim.encoding import Encoding, Thermometer
from threshnet.sim.qonnx import importing

from ..reference import random_network
from ..sim.qonnx.models import Model, saved

# Small models that PyTorch exported. The last column of their rows is PyTorch's own answer.
CASES = Path(__file__).parents[1] / "sim" / "qonnx" / "cases"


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

    def faulty(*arguments, **options):
        sums = read_sums(*arguments, **options)
        return replace(sums, signs=-sums.signs)

    monkeypatch.setattr(importing, "read_sums", faulty)
    outcome = cli("import", model, "-o", "net.json")
    assert (outcome.status, outcome.stdout) == (1, "")
    assert "disagrees with the model at unit 0 of node 'MatMul_3'" in outcome.stderr
    assert not (tmp_path / "net.json").exists()


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("final-batchnorm/model", []),
        ("final-batchnorm/no-affine", []),
        ("per-class-weight-scale/model", []),
        ("tanh-before-sign/model", []),
        ("detach-ste/model", []),
        ("detach-ste/where", []),
        ("input-already-bits/model", ["--bits"]),
        ("input-already-bits/model", ["--input-range", "-1:1"]),
        ("input-already-bits/sign", ["--bits"]),
        ("wider-first-or-last-layer/model", []),
    ],
)
def test_exports_of_pytorch_give_its_answers(cli, name, flags):
    cli("import", CASES / f"{name}.onnx", "-o", "net.json", *flags, "--json").json()
    assert cli("predict", "net.json", CASES / f"{name}-rows.csv", "--json").json()["accuracy"] == 1


def test_an_offset_moves_the_threshold(cli):
    folder, flags = CASES / "centred-input", ["--input-scale", "1/127.5", "--input-offset", "-1"]
    assert ">= 127.5;" in cli("import", folder / "model.onnx", "-o", "net.json", *flags).stdout
    assert cli("predict", "net.json", folder / "pixels.csv", "--json").json()["accuracy"] == 1


def test_refusals_of_pytorchs_exports_say_why(cli):
    def refusal(name):
        return cli("import", CASES / f"{name}.onnx", "-o", "net.json").refusal()

    assert re.search("give --bits;.* --input-range 0:255", refusal("input-already-bits/model"))
    assert "'node_linear_1' (Gemm) has weights that are not binary" in refusal(
        "wider-first-or-last-layer/float-last"
    )


def test_ties_that_rounding_decides_give_a_warning_with_their_share(cli):
    """PyTorch's own rounding changed 7% of 2,000 answers."""
    command = "import", CASES / "ties-at-scale-0.1" / "model.onnx", "-o", "net.json"
    outcome, share = cli(*command), cli(*command, "--json").json()["rounding_share"]
    assert (outcome.status, "agrees" in outcome.stdout) == (0, False)
    assert f"warning: The model's own rounding changed its answer for {share:.1%}" in outcome.stderr
    assert 0.02 < share < 0.2


def test_pixels_on_the_steps_of_the_quantizer_give_a_warning(cli, tmp_path):
    path = saved(Model((1, 8)).quant(2 / 255, bits=8.0).dense(8, 3).proto(), tmp_path)
    outcome = cli("import", path, "-o", "net.json", "--input-scale", "1/255")
    assert (outcome.status, "agrees" in outcome.stdout) == (0, False)
    assert "warning: The model's input quantizer has a step just at the value" in outcome.stderr


@pytest.mark.parametrize(("shape", "warns"), [((3, 4, 5), 0), ((4, 5, 3), 1), ((60,), 0)])
def test_images_in_another_order_than_a_dense_models_give_a_warning(cli, tmp_path, shape, warns):
    model = Model((1, 3, 4, 5)).sign().then("Flatten").dense(60, 3)
    cli("import", saved(model.proto(), tmp_path), "-o", "net.json")
    np.save("images.npy", images := model.signs(2, *shape))
    outcome = cli("predict", "net.json", "images.npy")
    assert outcome.status == 0
    assert outcome.stderr.count("is 4x5x3, but the model took 3x4x5") == warns
    with warnings.catch_warnings(record=True, action="always") as caught:
        Network.load("net.json").encode(images)
    assert len(caught) == warns
