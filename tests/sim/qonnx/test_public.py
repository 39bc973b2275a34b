"""Published models against the values that other tools, and one FPGA, computed for them."""

import gzip
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from threshnet.sim import Layer, Network, import_qonnx

from .models import execute
from .test_export import assert_comes_back


@pytest.fixture
def digits(public_data):
    content = gzip.decompress((public_data / "datasets" / "t10k-images-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(content[16:], np.uint8).reshape(-1, 784)


def imported(folder, name):
    network = import_qonnx(folder / "models" / f"{name}.onnx", input_scale="1/255")
    assert "notes" not in network.provenance
    return network


def unpooled(network, index, x):
    """What layer `index` gives without its pool."""
    layer = network.layers[index]
    shape = layer.convolution and replace(layer.convolution, pool=None)
    bare = Layer(layer.weights, layer.thresholds, input_range=layer.input_range, convolution=shape)
    return Network([*network.layers[:index], bare]).predict(x)


def assert_activations(ours, theirs):
    """`theirs` has its channels first, and one ternary value where we have two bits."""
    theirs = np.moveaxis(theirs, 1, -1).reshape(len(theirs), -1)
    np.testing.assert_array_equal(ours.reshape(*theirs.shape, -1).mean(axis=2), theirs)


def executed(path, images):
    """Every tensor of a TFC model, by qonnx's executor."""
    proto = onnx.load(path)
    graph = proto.graph
    for tensor in (graph.input[0], graph.output[0]):
        tensor.type.tensor_type.shape.dim[0].dim_value = len(images)
    # Shape inference cannot follow the model's own arithmetic on its batch size.
    graph.initializer.append(numpy_helper.from_array(np.array(images.shape), "flat"))
    graph.node[4].input[1] = "flat"
    del graph.node[:4], graph.value_info[:]
    return execute(proto, images.reshape(-1, 1, 28, 28) / 255)


@pytest.mark.parametrize(
    ("name", "scale"), [("TFC_1W1A", "1/255"), ("TFC_1W1A", "0.003921569"), ("finn_tfc", 1)]
)
def test_tfc_gives_the_stored_values(name, scale, public_data, digits):
    network = import_qonnx(public_data / "models" / f"{name}.onnx", input_scale=scale)
    first = np.load(public_data / "reference" / "tfc_1w1a_mnist1000.npz")
    bits = network.encode(first["images"].reshape(-1, 784))
    names = ("input_signs", "hidden1", "hidden2", "hidden3")
    for key, ours in zip(names, [bits, *network.trace(bits)], strict=False):
        np.testing.assert_array_equal(ours > 0, first[key] > 0)
    bits = network.encode(digits)
    ours = network.predict(bits)
    reference = np.load(public_data / "reference" / "tfc_1w1a_mnist10000.npz")
    np.testing.assert_array_equal(network.trace(bits)[-1], reference["scores"])
    np.testing.assert_array_equal(ours, reference["predicted"])
    assert (ours == reference["labels"]).sum() == 9296


@pytest.mark.parametrize(
    ("name", "hidden"),
    [("TFC_1W1A", ("37", "45", "53", "61")), ("TFC_1W2A", ("39", "49", "59", "69"))],
)
def test_tfc_gives_every_value_of_qonnxs_executor(name, hidden, public_data, digits, tmp_path):
    path, digits = public_data / "models" / f"{name}.onnx", digits[::5]
    tensors, networks = executed(path, digits), [imported(public_data, name)]
    if name == "TFC_1W1A":
        networks.append(import_qonnx(public_data / "models" / "finn_tfc.onnx"))
    for network in networks:
        bits = network.encode(digits)
        for key, ours in zip(hidden, [bits, *network.trace(bits)], strict=False):
            assert_activations(ours, tensors[key])
        scores = tensors[onnx.load(path).graph.output[0].name]
        np.testing.assert_array_equal(network.predict(bits), scores.argmax(axis=1))
        assert_comes_back(network, tmp_path)


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("brevitas_cnn_mnist", 0),
        ("larq_mnist_cnn", 2),
        ("lfc_w1a1_mnist", 3),
        ("lfc_w1a2_mnist", 3),
    ],
)
def test_the_other_models_of_digits(name, layers, public_data, digits, tmp_path):
    network, reference = imported(public_data, name), np.load(public_data / f"reference/{name}.npz")
    x = network.encode(digits)
    np.testing.assert_array_equal(network.predict(x), reference["predictions"])
    trace = network.trace(x[:1000])
    for index in range(layers):
        assert_activations(trace[index][:100], reference[f"act{index}"])
    # Our scores are the model's, in other units.
    ours, theirs = trace[-1].ravel(), reference["scores"][:1000].ravel()
    np.testing.assert_allclose(np.polyval(np.polyfit(ours, theirs, 1), ours), theirs, atol=0.02)
    assert_comes_back(network, tmp_path)


@pytest.mark.parametrize(("name", "width"), [("cnv_w1a1_cifar10", 1), ("cnv_w1a2_cifar10", 2)])
def test_cnv(name, width, public_data, tmp_path):
    network, reference = imported(public_data, name), np.load(public_data / f"reference/{name}.npz")
    images = np.load(public_data / "datasets" / "cifar10_test100.npz")["images"]
    x = network.encode(images.reshape(100, -1))
    np.testing.assert_array_equal(network.predict(x), reference["predictions"])
    np.testing.assert_array_equal(network.trace(x)[-1], width * reference["sums"])
    for index in range(8):
        assert_activations(unpooled(network, index, x[:8]), reference[f"act{index}"])
    assert_comes_back(network, tmp_path)


def test_cnv_gives_the_counts_that_an_fpga_printed(public_data):
    network = imported(public_data, "cnv_w1a1_cifar10")
    board = np.load(public_data / "reference" / "cnv_w1a1_cifar10_board.npz")
    sums = network.trace(network.encode(board["images"].reshape(3, -1)))[-1]
    np.testing.assert_array_equal((sums + 512) / 2, board["board_popcounts"])
