import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from onnx.reference import ReferenceEvaluator

from threshnet.sim import Convolution, InputError, Layer, Network, Window
from threshnet.sim.encoding import Encoding, Quantiser, Thermometer, Threshold
from threshnet.sim.model.network import encoding_of
from threshnet.sim.qonnx import export_qonnx, import_qonnx

from ...reference import plain_predict, random_network, random_signs
from .. import plain_layers
from .models import EVERY_INPUT, execute


def run(path, rows):
    """The executor's answers, in one batch."""
    proto = onnx.load(path)
    onnx.checker.check_model(proto, full_check=True)
    graph = proto.graph
    for tensor in (*graph.input, *graph.value_info, *graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_value = len(rows)
    return execute(proto, rows)[graph.output[0].name]


def with_constant_units(network):
    layers = []
    for layer in network.layers:
        thresholds = layer.thresholds.copy()
        thresholds[:2] = -layer.inputs - 1, layer.inputs
        layers.append(Layer(layer.weights, thresholds))
    return network.replace(layers=layers)


NETWORKS = {
    "one unit": random_network((8, 1), classes=["no", "sí"]),
    "bits": random_network((8, 7, 6, 3)),
    "scores": random_network((8, 6, 4), "scores"),
    "one score": random_network((8, 6, 1), "scores"),
    "argmax": random_network((8, 6, 4), "argmax", classes=[7, "8", "b", -1]),
    "one class": random_network((8, 1), "argmax"),
    "tie order": random_network((8, 6, 5), "argmax", tie_order=[3, 0, 4, 2, 1]),
    **{
        f"constant units, {output}": with_constant_units(random_network((8, 9, 7, 5), output))
        for output in ("bits", "scores", "argmax")
    },
    "no unit that varies": with_constant_units(random_network((8, 2, 3), "scores")),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_runs_in_qonnx_and_comes_back(name, tmp_path):
    network = NETWORKS[name]
    path = export_qonnx(network, tmp_path / "model.onnx")
    expected = plain_predict(network, EVERY_INPUT)
    np.testing.assert_array_equal(run(path, EVERY_INPUT).reshape(expected.shape), expected)
    back = import_qonnx(path)
    assert (back.output, back.classes, back.encoding) == (network.output, network.classes, None)
    np.testing.assert_array_equal(plain_predict(back, EVERY_INPUT), expected)


def test_the_file_runs_as_it_is(tmp_path):
    network = NETWORKS["tie order"]
    proto = onnx.load(export_qonnx(network, tmp_path / "model.onnx"))
    for row in EVERY_INPUT[::50, np.newaxis]:
        assert execute(proto, row)["class"].item() == plain_predict(network, row).item()


def test_a_tie_order_too_fine_for_float32(tmp_path, monkeypatch):
    monkeypatch.setattr("threshnet.sim.qonnx.exporting._FLOAT32_DIGITS", 5)
    test_a_network_runs_in_qonnx_and_comes_back("tie order", tmp_path)
    assert "Cast" in {node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node}


def test_thresholds_on_the_input_travel_with_the_model(tmp_path):
    at = np.array([127.5, 0, 0.1, -0.3, 1e-60, 1e300, 0.123456789012, 5])
    network = random_network((8, 5), encoding=Encoding([Threshold(each) for each in at]))
    nudges = np.random.default_rng(0).choice([-1, -1e-4, 0, 1e-4], EVERY_INPUT.shape)
    rows = np.where(np.isin(at, [1e-60, 1e300]), 0, at) + nudges
    expected = plain_predict(network, rows >= at)
    path = export_qonnx(network, tmp_path / "model.onnx")
    np.testing.assert_array_equal(run(path, rows), expected)
    back = import_qonnx(path)
    np.testing.assert_array_equal(plain_predict(back, back.encode(rows)), expected)


def test_any_other_encoding_leaves_a_model_of_bits(tmp_path):
    layer = Layer(random_signs(np.random.default_rng(0), 3, 8), [0, 1, -2])
    network = Network([layer], encoding=Encoding([Thermometer(range(7)), Threshold(3)]))
    path = export_qonnx(network, tmp_path / "model.onnx")
    np.testing.assert_array_equal(run(path, EVERY_INPUT), plain_predict(network, EVERY_INPUT))


@settings(max_examples=40)
@given(plain_layers.networks(counts=(1, 2, 3, 5)))
def test_every_kind_of_layer_runs_in_qonnx(tmp_path_factory, network):
    path = export_qonnx(network, tmp_path_factory.getbasetemp() / "kinds.onnx")
    x = plain_layers.random_inputs(np.random.default_rng(0), network.layers[0], 9)
    expected = plain_layers.plain_predict(network, x)
    np.testing.assert_array_equal(run(path, x).reshape(expected.shape), expected)


def test_quantisers_travel_with_the_model(tmp_path):
    # 3.00000001 is 3 in float32, and yet 3 does not reach it.
    columns = [Quantiser([0.5, 2, 2, 3.00000001], -2), Quantiser([1, 4], -1), Quantiser([3], 2)]
    layer = Layer([[1, 1, 1], [1, -1, 1], [1, 1, -1]], [0, 0, 0], input_range=(-3, 3))
    network = Network([layer], "scores", encoding=Encoding(columns))
    rows = np.repeat(np.arange(-1, 6), 3).reshape(-1, 3)
    values = np.array([c.low + (rows[:, :1] >= c.levels).sum(axis=1) for c in columns]).T
    scores = run(export_qonnx(network, tmp_path / "model.onnx"), rows)
    np.testing.assert_array_equal(scores, values @ layer.weights.T)


def test_a_ternary_input_is_one_raw_value(tmp_path):
    weights = random_signs(np.random.default_rng(0), 4, 3).repeat(2, axis=1)
    encoding = Encoding([Thermometer([1, 2])] * 3)
    network = Network([Layer(weights, [0] * 4)], "scores", encoding=encoding)
    rows = np.indices((3, 3, 3)).reshape(3, -1).T
    scores = run(export_qonnx(network, tmp_path / "model.onnx"), rows)
    np.testing.assert_array_equal(scores, 2 * (rows - 1) @ weights[:, ::2].T)


@pytest.mark.parametrize("convolution", [None, Convolution((1, 301, 1), Window((1, 301)))])
def test_fields_too_large_for_float32_stay_exact(tmp_path, convolution):
    layer = Layer([[1] * 301], [0], input_range=(0, 65535), convolution=convolution)
    path = export_qonnx(Network([layer], "scores"), tmp_path / "model.onnx")
    x = np.full((1, 301), 65535, np.float32)
    assert ReferenceEvaluator(str(path)).run(None, {"input": x})[0].item() == 301 * 65535


def test_scores_too_large_for_any_float_are_refused(tmp_path):
    network = Network([Layer([[1], [1]], [0, 0])], "argmax", scales=[1, 1], biases=[0, 2**53 - 1])
    with pytest.raises(InputError, match="the scores need 54 binary digits"):
        export_qonnx(network, tmp_path / "model.onnx")


def assert_comes_back(network, folder):
    back = import_qonnx(export_qonnx(network, folder / "back.onnx"))
    assert "notes" not in back.provenance
    assert encoding_of(back) == encoding_of(network)
    # One class has only one order.
    order = network.tie_order if network.shape[-1] > 1 else None
    assert back.replace(provenance={}, encoding=None) == network.replace(
        provenance={}, encoding=None, tie_order=order
    )


@settings(max_examples=60)
@given(plain_layers.networks(counts=(1, 2, 3, 5)))
def test_every_kind_of_layer_comes_back_unchanged(tmp_path_factory, network):
    assert_comes_back(network, tmp_path_factory.getbasetemp())


@pytest.mark.parametrize(
    ("columns", "input_range"),
    [
        ([Quantiser([0.1, 2, 2, 3.3], -2), Quantiser([1 / 3, 4], -1), Quantiser([3], 2)], (-4, 9)),
        ([Quantiser([0.7], 0)] * 3, (0, 1)),
        ([Quantiser([1, 1, 5, 5], -2)] * 3, (-2, 2)),
        ([Quantiser(np.arange(65535) / 7, -32768)] * 2, (-32768, 32767)),
        # The check tries 500 * 0.999, which is below a level until it becomes float32.
        ([Quantiser([0, 499.500001, 500])] * 3, (0, 3)),
        ([Thermometer([0.1, 1 / 3])] * 3, None),
        ([Threshold(1 / 3), Threshold(-0.123456789012)], None),
    ],
)
def test_encodings_come_back_unchanged(columns, input_range, tmp_path):
    weights = random_signs(np.random.default_rng(0), 4, len(columns)).repeat(columns[0].width, 1)
    layer = Layer(weights, [0, 1, -1, -2], input_range=input_range)
    assert_comes_back(Network([layer], encoding=Encoding(columns)), tmp_path)


def test_a_convolution_after_a_dense_layer_comes_back(tmp_path):
    rng, shape = np.random.default_rng(0), Convolution((2, 2, 2), Window(2, padding=1))
    dense = Layer(random_signs(rng, 8, 5), [-6, 5, 0, 1, 2, -1, 5, 0])
    sliding = Layer(random_signs(rng, 3, 8), [0, 1, -2], convolution=shape)
    assert_comes_back(Network([dense, sliding]), tmp_path)
