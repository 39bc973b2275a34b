"""Each dialect against qonnx's executor, on every input."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from threshnet.sim import Layer, ThreshnetError
from threshnet.sim.qonnx import import_qonnx, importing

from .models import EVERY_INPUT, Model, assert_same, execute, saved

BATCH = len(EVERY_INPUT)
GAMMAS = [1.0, -1.0, 0.0, 0.3, -2.5, 0.0, -0.0]
COLUMN = np.array([[-3.0], [0.0], [2.0], [0.5], [-2.0], [1.0], [4.0]])


def integers(*values):
    return np.array(values, np.int64)


ACTIVATIONS = {
    "sums of exactly 0": lambda m: m.sign(),
    "sums of -0.0": lambda m: m.then("Neg").sign(0.25),
    "batch norm": lambda m: m.norm(GAMMAS).sign(),
    "batch norm on three axes": lambda m: (
        m.then("Unsqueeze", integers(2)).norm(GAMMAS).then("Squeeze", integers(2)).sign()
    ),
    "batch norm spelt out": lambda m: (
        m.then("Sub", COLUMN.T)
        .then("Div", m.node("Sqrt", [3.0]))
        .then("Mul", GAMMAS)
        .then("Add", -0.25)
        .sign()
    ),
    "hard tanh": lambda m: m.norm(GAMMAS).then("Clip", -1.0, 1.0).then("Dropout").sign(),
    "leaky ReLU": lambda m: m.then("LeakyRelu", alpha=0.25).steps(COLUMN / 4),
    "PReLU": lambda m: m.then("PRelu", np.abs(GAMMAS)).steps(COLUMN),
    **{
        op: lambda m, op=op: m.then("Div", 4.0).then(op).steps(COLUMN / 2)
        for op in ("Floor", "Ceil", "Round")
    },
    **{
        op: lambda m, op=op: m.norm(GAMMAS).then(op).steps([[0.6]])
        for op in ("Tanh", "Sigmoid", "HardSigmoid", "Softsign", "Softplus", "Atan", "Erf")
    },
    "negative scale": lambda m: m.sign(-2.0),
    "signed Quant": lambda m: m.norm(GAMMAS).quant(0.5, narrow=1),
    "IntQuant with a zero point": lambda m: m.quant(2.0, 0.5, op="IntQuant"),
    "unsigned with a zero point": lambda m: m.quant(4.0, 1.0, signed=0),
    "ReLU into one bit": lambda m: m.then("Relu").quant(2.0, signed=0),
    **{
        f"unsigned {mode}": lambda m, mode=mode: m.quant(4.0, signed=0, rounding_mode=mode)
        for mode in ("ROUND", "CEIL", "FLOOR", "UP", "DOWN", "HALF_UP", "half_down")
    },
    "thresholds": lambda m: m.steps(COLUMN),
    "one threshold for all": lambda m: m.norm(GAMMAS).steps([[0.0]]),
    "thresholds to 0 and 1": lambda m: m.steps(COLUMN, 1.0, 0.0),
    "thresholds to -1 and 2": lambda m: m.steps(COLUMN, 3.0, -1.0),
    "constant units of 0 and 1": lambda m: m.norm(GAMMAS).steps([[0.0]], 1.0, 0.0),
    "thresholds, then scale and bias": lambda m: (
        m.steps(COLUMN, 1.0, 0.0).then("Mul", 2.0).then("Add", -1.0)
    ),
    "channels last": lambda m: (
        m.then("Reshape", integers(0, 1, 1, 7)).steps(COLUMN, data_layout="NHWC").then("Flatten")
    ),
    "three axes without a layout": lambda m: (
        m.then("Reshape", integers(0, 1, 7)).steps(COLUMN).then("Flatten")
    ),
    "Sign that never meets 0": lambda m: m.then("Add", 0.5).then("Sign"),
    "Sign twice": lambda m: m.then("Sign").then("Add", 0.1).then("Sign"),
    "comparison": lambda m: m.then("Greater", COLUMN.T).then("Where", 1.0, -1.0),
    "comparison and cast": lambda m: m.then("Less", 0.0).then("Cast", to=TensorProto.FLOAT),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(activation, tmp_path):
    model = ACTIVATIONS[activation](Model().sign().dense(8, 7)).mark().dense(7, 6).sign().mark()
    assert assert_same(model, tmp_path).shape == (8, 7, 6)


def latent(model, *shape):
    weights = model.rng.normal(size=shape)
    weights.flat[:4] = 0.3, -0.01, 0.0, -0.0
    return weights


def from_the_left(m):
    m.head = m.node("MatMul", m.signs(5, 8), m.then("Transpose").head)
    return m.then("Transpose")


PRODUCTS = {
    "latent weights": lambda m: m.then("MatMul", m.node("BipolarQuant", latent(m, 8, 5), 1.0)),
    "a scale for each unit": lambda m: m.then(
        "MatMul",
        m.node(
            "Transpose", m.node("BipolarQuant", latent(m, 5, 8), [[0.1], [3], [-0.7], [0], [1e-3]])
        ),
    ).then("Add", m.rng.normal(size=5) / 10),
    "Quant weights": lambda m: m.then(
        "MatMul", m.node("Quant", latent(m, 8, 5), 0.5, 0.0, 1.0, signed=1, narrow=1)
    ),
    "integer weights": lambda m: m.then(
        "MatMul", m.node("Cast", np.int8(m.signs(8, 5)), to=TensorProto.FLOAT)
    ),
    "a Constant node": lambda m: m.then(
        "MatMul", m.node("Constant", value=numpy_helper.from_array(np.float32(m.signs(8, 5))))
    ),
    "Gemm": lambda m: m.then("Gemm", m.signs(8, 5)),
    "Gemm with everything": lambda m: m.then("Transpose").then(
        "Gemm", m.signs(5, 8), m.rng.normal(size=5), alpha=-0.5, beta=2.0, transA=1, transB=1
    ),
    "a quantized bias": lambda m: m.then(
        "Gemm",
        m.signs(8, 5),
        m.node("Quant", [0.4, -0.4, 1.6, -9.0, 2.5], 1.0, 0.0, 3.0, signed=1, narrow=1),
    ),
    "weights on the left": from_the_left,
    "shuffled inputs": lambda m: (
        m.then("Reshape", integers(-1, 2, 4))
        .then("Transpose", perm=[0, 2, 1])
        .then("Flatten")
        .dense(8, 5)
    ),
    "XNOR and count": lambda m: (
        m.steps([[0.0]], 1.0, 0.0)
        .then("XnorPopcountMatMul", m.signs(8, 5) / 2 + 0.5)
        .then("Sub", 4)
    ),
}


@pytest.mark.parametrize("product", PRODUCTS)
def test_products(product, tmp_path):
    assert_same(PRODUCTS[product](Model().sign()).sign().mark(), tmp_path)


FRACTIONS = [0.25, 2.75, -1.5, 0.75, 0.25]
ENDINGS = {
    "bare scores": lambda m: m,
    "whole biases": lambda m: m.then("Add", [0, 2, -1, 0, 1]),
    "fractional biases": lambda m: m.then("Add", FRACTIONS).then("TopK", integers(1)),
    "real biases": lambda m: m.then("Mul", 0.37).then("Add", m.rng.normal(size=5)),
    "biases that float32 barely sees": lambda m: m.then("Add", np.arange(5) * 2.0**-20),
    "a negative scale": lambda m: m.then("Add", FRACTIONS).then("Div", -17.8).then("Add", 1.1),
    "scales of both signs": lambda m: m.then("Mul", [0.3, -0.3, 0.3, -0.3, 0.3]),
    "classes that never win": lambda m: m.then("Add", [-1e30, 0, -17, 0.5, -16]),
    "a large common bias": lambda m: m.then("Add", np.add(FRACTIONS, 1000)),
    "quantized scores": lambda m: m.then("Add", FRACTIONS).quant(0.25, bits=8.0),
    "a scale for each class": lambda m: m.then("Mul", [1, 1.5, -0.3, 0, 1]).then("Add", FRACTIONS),
    "batch norm": lambda m: m.norm([1, -2, 0.5, 0.7, 1.1]).then("LogSoftmax"),
    "scales and a class that never wins": lambda m: m.norm([1, 2, 1, 3, 1]).then(
        "Add", [0, 0, -1e3, 0, 0]
    ),
    "scales and the last of equals": lambda m: m.then("Mul", [1, 2, 3, 2, 1]).then(
        "ArgMin", axis=1, select_last_index=1
    ),
    "softmax": lambda m: m.then("Add", FRACTIONS).then("Softmax"),
    "log softmax, argmax": lambda m: m.then("LogSoftmax").then("Identity").then("ArgMax", axis=1),
    "the last of equals": lambda m: m.then("ArgMax", axis=-1, select_last_index=1, keepdims=0),
    "argmin": lambda m: m.then("Add", FRACTIONS).then("ArgMin", axis=1),
    "the least of TopK": lambda m: m.then("TopK", integers(1), largest=0).then("Flatten"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_endings(ending, tmp_path):
    network = assert_same(ENDINGS[ending](Model().sign().dense(8, 5)), tmp_path)
    assert network.output == "argmax"
    assert "notes" not in network.provenance


def test_one_score_becomes_its_sign(tmp_path):
    network = assert_same(Model().sign().dense(8, 1).then("Add", 2.5), tmp_path)
    assert network.output == "bits"
    assert "one real score" in network.provenance["notes"][0]


@pytest.mark.parametrize("units", [1, 4])
def test_probabilities_become_bits_at_one_half(units, tmp_path):
    model = Model().sign().dense(8, units).then("Add", [2, 0.5, -30, 0][:units]).then("Sigmoid")
    network = model.imported(tmp_path)
    theirs = execute(model.proto(), EVERY_INPUT)[model.head]
    np.testing.assert_array_equal(network.predict(EVERY_INPUT) > 0, theirs >= 0.5)
    assert "probabilities" in network.provenance["notes"][0]


def test_the_first_of_several_best_classes_is_kept(tmp_path):
    model = Model().sign().dense(8, 5).then("Add", FRACTIONS).then("TopK", integers(3))
    assert "3 best classes" in assert_same(model, tmp_path).provenance["notes"][0]


@pytest.mark.parametrize("bias", [2.0**24, 1e30])
def test_a_class_with_a_huge_bias_always_wins(bias, tmp_path):
    network = Model().sign().dense(8, 3).then("Add", [0, bias, 1]).imported(tmp_path)
    assert (network.predict(EVERY_INPUT) == 1).all()


@pytest.mark.parametrize("low", [-1.0, 0.0, -2.0, 1.0])
def test_a_constant_output_is_the_bit_of_its_level(low, tmp_path):
    model = Model().sign().dense(8, 3).steps([[-9.0], [0.0], [9.0]], 2.0, low)
    theirs = execute(model.proto(), EVERY_INPUT)[model.head]
    np.testing.assert_array_equal(model.imported(tmp_path).predict(EVERY_INPUT) > 0, theirs > low)


def test_a_tie_at_a_units_highest_sum_is_reported(tmp_path):
    beyond = np.nextafter(np.float32(0.8), np.float32(1))
    model = Model().sign().dense(8, 2, 0.1).steps([[beyond], [0.1]])
    assert "threshold in 1 of its units" in model.imported(tmp_path).provenance["notes"][0]


@pytest.mark.parametrize("seed", range(4))
def test_classes_that_tie_on_inexact_levels_are_reported(seed, tmp_path):
    network = Model(seed=seed).steps([[0.0]], 0.6, -0.2).dense(8, 6).imported(tmp_path)
    whole = Model(seed=seed).steps([[0.0]], 3.0, -1.0).dense(8, 6)
    theirs = execute(whole.proto(), EVERY_INPUT)[whole.head]
    np.testing.assert_array_equal(network.predict(EVERY_INPUT), theirs.argmax(axis=1))
    assert "can tie" in network.provenance["notes"][0]


def test_a_tie_is_reported_if_only_partial_sums_are_inexact(tmp_path):
    """The levels lie exactly 2 apart, and their common part cancels."""
    model = Model().quant(1.0, -0.6).then("MatMul", np.c_[[1, -1] * 4].astype(float)).sign()
    assert "threshold in 1 of its units" in model.imported(tmp_path).provenance["notes"][0]


def test_a_tie_between_gemms_alpha_and_bias_is_reported(tmp_path):
    """A fused multiply-add sees that 6 * 0.1 is not 0.6 in float32, and separate ones do not."""
    model = Model().sign()
    model.then("Gemm", model.signs(8, 2), [-0.6, 0.05], alpha=0.1).sign()
    assert "threshold in 1 of its units" in model.imported(tmp_path).provenance["notes"][0]


@pytest.mark.parametrize("inputs", [7, 8])
def test_thresholds_are_rounded_up_and_clipped(inputs, tmp_path):
    at = [2.0, 2.5, -2.5, 3.0, -inputs, 1 - inputs, inputs, inputs + 1, 1e30, -1e30, np.inf]
    model = Model((BATCH, inputs)).sign().dense(inputs, len(at)).steps(np.c_[at]).mark()
    assert_same(model, tmp_path, EVERY_INPUT[:, :inputs])


@pytest.mark.parametrize("scale", [0.1, 1 / 3, 0.7])
def test_a_tie_under_an_inexact_scale_is_exact_and_reported(scale, tmp_path):
    exact = Model().sign().dense(8, 5).sign().imported(tmp_path)
    scaled = Model().sign(0.3).dense(8, 5, scale).sign().imported(tmp_path)
    assert scaled.layers == exact.layers
    assert "notes" not in exact.provenance
    assert "on the threshold in 5 of its units" in scaled.provenance["notes"][0]


def test_classes_that_only_rounding_separates_tie_and_are_reported(tmp_path):
    biases = np.float32([0, 2, -2, 4, 6])
    exact = Model().sign().dense(8, 5).then("Add", biases).imported(tmp_path)
    scaled = Model().sign().dense(8, 5, 0.1).then("Add", biases / 10).imported(tmp_path)
    np.testing.assert_array_equal(scaled.predict(EVERY_INPUT), exact.predict(EVERY_INPUT))
    assert "can tie" in scaled.provenance["notes"][0]


@pytest.mark.parametrize("scale", ["1/255", Fraction(1, 255), "0.00392156862745098", 0.003921569])
def test_pixels_step_between_127_and_128(scale, tmp_path):
    model = Model().then("Mul", 2.0).then("Sub", 1.0).sign().dense(8, 5)
    network = model.imported(tmp_path, input_scale=scale)
    bits = network.encode([[0, 1, 127, 128, 255, 127, 128, 0]])
    assert bits.tolist() == [[-1, -1, -1, 1, 1, -1, 1, -1]]


@pytest.mark.parametrize("scale", [1, 1 / 255, 3.0])
def test_each_feature_is_normalized_on_its_own(scale, tmp_path):
    means = np.array([0.1, 0.1, 0, 0, -7.123456789, 0.5, 1e6, 2])
    model = Model((BATCH, 2, 4)).then("Sub", means.reshape(2, 4)).then("Flatten")
    model.then("Mul", [1, -1, 3, -3, 0.2, 0, 1, -0.01]).sign().dense(8, 5).sign().mark()
    nudges = model.rng.choice([-1, -1e-3, -2e-7, 0, 0, 2e-7, 1e-3, 1], EVERY_INPUT.shape)
    assert_same(model, tmp_path, (means + nudges * np.maximum(abs(means), 1e-3)) / scale, scale)


@pytest.mark.parametrize(("datatype", "low"), [("BIPOLAR", -1), ("BINARY", 0)])
def test_inputs_that_are_declared_bits(datatype, low, tmp_path):
    model = Model(datatype=datatype).dense(8, 5).sign().mark()
    assert assert_same(model, tmp_path, np.maximum(EVERY_INPUT, low)).encoding is None


@pytest.mark.parametrize("domain", ["onnx.brevitas", "finn.custom_op.general", "finn", ""])
def test_how_a_graph_is_written_changes_nothing(domain, tmp_path):
    def build(shape, **options):
        m = Model(shape, opset=11, **options)
        batch = m.node("Unsqueeze", m.node("Gather", m.node("Shape", "x"), np.int64(0)), axes=[0])
        m.then("Reshape", m.node("Concat", batch, integers(-1), axis=0))
        return m.sign().dense(8, 7).norm(GAMMAS).steps([[0.0]]).dense(7, 3).then("Softmax")

    expected = build((3, 2, 4)).imported(tmp_path)
    proto = build(("N", 1, 8), domain=domain).proto()
    proto.graph.node.append(helper.make_node("Conv", ["x", "nothing"], ["unused"]))
    proto.graph.node.reverse()
    for node in proto.graph.node:
        node.name = ""
    for each in proto.graph.initializer:
        proto.graph.input.insert(0, helper.make_tensor_value_info(each.name, each.data_type, None))
    network = import_qonnx(saved(proto, tmp_path))
    assert network.replace(provenance={}) == expected.replace(provenance={})


@pytest.mark.parametrize("index", [0, 1, 2])
@pytest.mark.parametrize("error", [-2, 2])
def test_the_check_finds_one_wrong_threshold(index, error, tmp_path, monkeypatch):
    """The thresholds are so high that no random input would come near them."""
    model = Model((1, 64)).sign()
    for _ in range(3):
        model.dense(64, 64).steps([[50.0]])
    read_layer, seen = importing.read_layer, []

    def faulty(*arguments):
        activation = read_layer(*arguments)
        seen.append(layer := activation.layer)
        wrong = error * (len(seen) == index + 1) * (np.arange(64) == 41)
        return replace(activation, layer=Layer(layer.weights, layer.thresholds + wrong))

    monkeypatch.setattr(importing, "read_layer", faulty)
    with pytest.raises(ThreshnetError, match=f"unit 41 of node 'MatMul_{2 * index + 1}'") as caught:
        model.imported(tmp_path)
    assert caught.value.status == 1


def test_the_check_finds_a_wrong_order_of_ties(tmp_path, monkeypatch):
    read_ranking = importing.read_ranking
    monkeypatch.setattr(
        importing,
        "read_ranking",
        lambda *arguments: replace(read_ranking(*arguments), tie_order=None),
    )
    with pytest.raises(ThreshnetError, match="disagrees"):
        Model().sign().dense(8, 5).then("Add", FRACTIONS).imported(tmp_path)


def test_quant_is_not_narrow_unless_it_says_so(tmp_path):
    def model(**attributes):
        return Model().sign().dense(8, 5).then("Quant", 1.0, 0.0, 1.0, signed=0, **attributes)

    assert model().imported(tmp_path).layers == assert_same(model(narrow=0), tmp_path).layers
