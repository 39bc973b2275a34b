"""Convolutions and pools against qonnx's executor and ONNX Runtime."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from onnx import numpy_helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.channels_last import ConvertToChannelsLastAndClean
from qonnx.util.cleanup import cleanup_model

from threshnet.sim import Layer, ThreshnetError, Window, export_qonnx, import_qonnx
from threshnet.sim.qonnx import chain, importing, operators
from threshnet.sim.qonnx.sums import Sums

from .graphs import BATCH, graphs
from .models import Model, assert_same, execute, saved


def assert_graph_imports(graph, folder):
    model, options = graph.model, graph.options
    network = model.imported(folder, **options)
    x = graph.data * options.get("input_scale", 1) + options.get("input_offset", 0)
    runs = [execute(model.proto(), batch) for batch in x.reshape(-1, *model.shape)]
    names = [model.head, *(name for name, _, _ in graph.hidden)]
    tensors = {name: np.concatenate([run[name] for run in runs]) for name in names}
    encoded = network.encode(graph.data)
    for (name, first, ands), ours in zip(graph.hidden, network.trace(encoded), strict=False):
        theirs = np.moveaxis(tensors[name], 1, -1) if first else tensors[name]
        theirs = theirs.reshape(-1, len(ands))
        ours = ours.reshape(*theirs.shape, -1).mean(axis=2)
        if (theirs == 0).any() and not (ours == 0).any():
            continue  # No channel has all three values, so one bit holds each.
        same, opposite = ((ours == sign * theirs).all(axis=0) for sign in (1, -1))
        assert (same | (opposite & ands)).all()
    np.testing.assert_array_equal(network.predict(encoded), tensors[model.head].argmax(axis=1))
    return network


@settings(max_examples=40)
@given(graphs())
def test_generated_graphs_go_in_and_out(tmp_path_factory, graph):
    folder = tmp_path_factory.getbasetemp()
    network = assert_graph_imports(graph, folder)
    back = import_qonnx(export_qonnx(network, folder / "back.onnx"))
    assert (back.layers, back.scales, back.biases) == (
        network.layers,
        network.scales,
        network.biases,
    )
    np.testing.assert_array_equal(back.encode(graph.data), network.encode(graph.data))


def pooled_before_norm():
    model = Model((BATCH, 2, 7, 6)).sign().conv(2, 3, 3, pads=[1, 0, 1, 1]).pool()
    return model.then("Sub", 5.0).norm([1, -1, 0.5]).sign().then("Flatten").dense(18, 4)


def random_bits(model):
    return model.signs(model.shape[0], np.prod(model.shape[1:]))


def test_a_pool_before_a_negative_scale_holds_the_opposite_bit(tmp_path):
    model = pooled_before_norm()
    x = random_bits(model)
    ours = assert_same(model, tmp_path, x).trace(x)[0].reshape(-1, 3)
    theirs = execute(model.proto(), x.reshape(model.shape))["BipolarQuant_5_out"]
    np.testing.assert_array_equal(ours * [1, -1, 1], np.moveaxis(theirs, 1, -1).reshape(-1, 3))
    assert (ours.std(axis=0) > 0).all()


def column(m):
    """Keras's Conv1D is a Conv on an image of one column."""
    m.then("Reshape", np.array([BATCH, 2, 42, 1])).then("Conv", m.signs(3, 2, 3, 1))
    m.then("Squeeze", np.array([3])).then("MaxPool", kernel_shape=[3], strides=[2]).sign()
    return m.then("Conv", m.signs(2, 3, 4), pads=[1, 0]).sign().then("Flatten").dense(34, 4)


def turned(m):
    m.conv(2, 3, 2).sign().then("Transpose", perm=[0, 1, 3, 2])
    m.then("Conv", m.signs(2, 3, 2, 3), pads=[1, 0, 0, 0], strides=[1, 2])
    return m.sign().then("Flatten").dense(20, 4)


def computed_pads(m):
    """As torch.onnx.export writes F.pad."""
    zeros = m.node("ConstantOfShape", np.array([2]), value=numpy_helper.from_array(np.array([0])))
    pads = m.node("Concat", zeros, np.array([1, 0]), zeros, np.array([0, 2]), axis=0)
    return m.then("Pad", pads).conv(2, 1, 8, pads=[0, 1, 0, 0]).sign().then("Flatten").dense(2, 3)


def mean_sized(m):
    """As XNOR-Net has them."""
    latent = m.constant(m.rng.normal(size=(4, 2, 7, 6)) * np.reshape([1, 2, 3, 4], (4, 1, 1, 1)))
    sizes = m.node("ReduceMean", m.node("Abs", latent), np.array([1, 2, 3]))
    return m.then("Conv", m.node("Mul", m.node("Sign", latent), sizes)).then("Flatten")


FORMS = {
    "a column": column,
    "rows that become columns": turned,
    "computed pads": computed_pads,
    "a last window that starts in the padding": lambda m: (
        m.conv(2, 1, 2).pool(pads=[0, 1, 1, 1], ceil_mode=1).sign().then("Flatten").dense(9, 4)
    ),
    "VALID": lambda m: m.conv(2, 1, 3, auto_pad="VALID").sign().then("Flatten").dense(20, 4),
    "a border halfway between 0 and 2": lambda m: (
        m.then("Add", 1.0)
        .then("Pad", np.array([0, 0, 1, 1] * 2), 1.0)
        .conv(2, 1, 7)
        .sign()
        .then("Flatten")
        .dense(6, 4)
    ),
    "a border that is quantized too": lambda m: (
        m.then("Add", 1.0)
        .then("Pad", np.array([0, 0, 2, 0, 0, 0, 0, 1]), 0.8)
        .then("Round")
        .then("Mul", -3.0)
        .conv(2, 4, 7)
        .then("Add", 10.0)
        .sign()
        .then("Flatten")
        .dense(12, 4)
    ),
    "a product at each pixel": lambda m: (
        m.then("Transpose", perm=[0, 2, 3, 1]).dense(2, 3).sign().then("Flatten").dense(126, 4)
    ),
    "pooled scores": lambda m: m.conv(2, 4, 3).then("GlobalMaxPool").then("Flatten"),
    "ReduceMax": lambda m: (
        m.conv(2, 4, 3).then("ReduceMax", np.array([-1, -2]), keepdims=0).norm([1, -1, 2, 1])
    ),
    "ReduceMax of bits, channels last": lambda m: (
        m.conv(2, 5, 3)
        .then("Sub", 7.0)
        .sign()
        .then("Transpose", perm=[0, 2, 3, 1])
        .then("ReduceMax", np.array([1, 2]))
        .then("Flatten")
        .dense(5, 4)
    ),
    "weights scaled by their mean size": mean_sized,
    "pooled scores of either sign": lambda m: (
        m.conv(2, 4, 3).then("GlobalMaxPool").then("Flatten").then("Sub", 8.0).norm([1, -1, 2, -3])
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_forms_against_onnx_runtime(form, tmp_path, monkeypatch):
    def sign(m):
        return m.then("GreaterOrEqual", 0.0).then("Where", 1.0, -1.0)

    monkeypatch.setattr(Model, "sign", sign)
    model = FORMS[form](Model((BATCH, 2, 7, 6)).sign())
    proto, x = model.proto(), random_bits(model)
    proto.opset_import[0].version, proto.ir_version = 22, 10
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    (scores,) = session.run(None, {"x": np.float32(x).reshape(model.shape)})
    ours = model.imported(tmp_path).predict(x)
    np.testing.assert_array_equal(ours, scores.argmax(axis=1))
    assert len(set(ours)) > 1


@pytest.mark.parametrize("sides", [(7, 6), (9,)])
def test_the_operators_that_qonnx_makes_for_channels_last(sides, tmp_path):
    rank, model = len(sides), Model((BATCH, 2, *sides)).sign()
    window = {"pads": [0] * 2 * rank, "strides": [1] * rank, "dilations": [1] * rank}
    kernel = [2, 3][-rank:]
    model.then("Conv", model.signs(3, 2, *kernel), [1, -4, 0], kernel_shape=kernel, **window)
    model.then("MaxPool", kernel_shape=[2] * rank, **window).then("Sub", 3.0).norm([1, -1, 2])
    proto = model.sign().then("Flatten").dense(45 if rank == 2 else 18, 4).proto()
    x = random_bits(model)
    expected = execute(proto, x.reshape(model.shape))[model.head].argmax(axis=1)
    turned = cleanup_model(ModelWrapper(proto)).transform(ConvertToChannelsLastAndClean()).model
    assert sum(node.domain.endswith("channels_last") for node in turned.graph.node) == 3
    np.testing.assert_array_equal(import_qonnx(saved(turned, tmp_path)).predict(x), expected)


def test_the_check_finds_a_wrong_operator(tmp_path, monkeypatch):
    """It would not, if it ran the importer's operators."""
    monkeypatch.setitem(operators.ELEMENTWISE, "Sub", operators.ELEMENTWISE["Add"])
    monkeypatch.setitem(operators._OPERATORS, "Sub", operators.ELEMENTWISE["Add"])
    with pytest.raises(ThreshnetError, match="disagrees with the model at unit 0 of node 'Conv_1'"):
        pooled_before_norm().imported(tmp_path)


def test_the_check_finds_a_pool_that_faces_the_wrong_way(tmp_path, monkeypatch):
    monkeypatch.setattr(Sums, "rising_through", lambda sums, _: sums.negated(sums.gain > 0))
    with pytest.raises(ThreshnetError, match="disagrees with the model at unit 0 of node 'Conv_1'"):
        pooled_before_norm().imported(tmp_path)


def test_the_check_finds_padding_on_the_wrong_side(tmp_path, monkeypatch):
    def faulty(*arguments):
        window = read_window(*arguments)
        return Window(window.size, window.stride, np.roll(window.padding, 2))

    read_window = chain.read_window
    monkeypatch.setattr(chain, "read_window", faulty)
    with pytest.raises(ThreshnetError, match="disagrees with the model at unit 0 of node 'Conv_1'"):
        pooled_before_norm().imported(tmp_path)


@pytest.mark.parametrize("fault", ["weight", "threshold"])
def test_the_check_finds_one_wrong_number_in_a_convolution(fault, tmp_path, monkeypatch):
    def faulty(*arguments):
        activation = read_layer(*arguments)
        layer = activation.layer
        weights, thresholds = layer.weights.copy(), layer.thresholds.copy()
        weights[1, 7] *= -1 if fault == "weight" else 1
        thresholds[1] += 2 * (fault == "threshold")
        return replace(activation, layer=Layer(weights, thresholds, convolution=layer.convolution))

    read_layer = importing.read_layer
    monkeypatch.setattr(importing, "read_layer", faulty)
    with pytest.raises(ThreshnetError, match="disagrees with the model at unit 1 of node 'Conv_1'"):
        pooled_before_norm().imported(tmp_path)
