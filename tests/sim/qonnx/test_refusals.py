"""Models that have no exact form here, and files that are not models."""

import gzip
import io
import pickle
import sys
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from threshnet.sim import InputError, MissingToolError
from threshnet.sim.qonnx import import_qonnx

from .models import Model, saved


def hidden():
    return Model().sign().dense(8, 4)


BORDER = np.array([0, 0, 1, 1] * 2)


def image():
    return Model((1, 2, 5, 5)).sign()


def convolved():
    return image().conv(2, 4, 2)


def residual():
    model = hidden().sign()
    skipped = model.head
    return model.dense(4, 4).then("Add", skipped).sign()


def endless():
    model = hidden()
    for _ in range(200):
        model.then("Neg")
    return model


def shuffled(model):
    return model.then("Reshape", np.array([-1, 2, 2])).then("Transpose", perm=[0, 2, 1])


def wrapping():
    model = hidden().then("Cast", to=TensorProto.INT8).then("Mul", np.int8(40))
    return model.then("Cast", to=TensorProto.FLOAT).sign()


def batch_statistics():
    model = hidden().norm([1, 1, 1, 1])
    model.nodes[-1].output.extend(["mean", "variance", "saved_mean", "saved_variance"])
    return model.sign()


def two_bit_weights():
    model = Model().sign()
    latent = model.rng.normal(size=(8, 4))
    return model.then("MatMul", model.node("Quant", latent, 1.0, 0.0, 2.0, signed=1, narrow=1))


UNREPRESENTABLE = [
    (lambda: Model().quant(bits=17.0).dense(8, 4), "Quant_0", "more than 16 bits"),
    (lambda: Model().quant(bits=4.0).then("Tanh").dense(8, 4), "Tanh_1", "not evenly spaced"),
    (lambda: hidden().quant(2.0, bits=2.0).dense(4, 2), "Quant_2", "more than three"),
    (lambda: hidden().quant(bits=2.0).dense(4, 2), "Quant_2", "evenly spaced.*-2, 0, 1"),
    (lambda: hidden().steps([[-2.0, 2.0]]), "MultiThreshold_2", "more than one bit"),
    (two_bit_weights, "Quant_1", "not binary"),
    (lambda: Model().sign().then("MatMul", np.eye(8) + 0.3), "MatMul_1", "not binary"),
    (lambda: hidden().then("Relu").dense(4, 2), "Relu_2", "real values"),
    (lambda: hidden().then("Relu").sign().dense(4, 2), "Relu_2", "never changes"),
    (lambda: hidden().then("Relu"), "Relu_2", "bends the classes"),
    (lambda: Model().quant(signed=0, narrow=1).dense(8, 4), "Quant_0", "same value"),
    (lambda: hidden().dense(4, 2), "MatMul_2", "reads real values"),
    (lambda: Model().dense(8, 4).sign(), "MatMul_0", "real-valued first layer"),
    (lambda: Model(datatype="INT32").dense(8, 4), "MatMul_0", "`bits=True`.*`input_range="),
    (lambda: hidden().then("Tanh").dense(4, 2), "Tanh_2", "real values"),
    (lambda: hidden().norm([1, 2, 3, 4]).then("Tanh"), "Tanh_3", "bends the classes"),
    (lambda: image().conv(2, 4, 2, dilations=[2, 1]), "Conv_1", "dilated"),
    (lambda: image().conv(1, 4, 2, group=2), "Conv_1", "groups"),
    (lambda: Model((1, 1, 3, 3, 3)).sign().conv(1, 2, 2), "Conv_1", "5 axes"),
    (lambda: image().pool().conv(2, 4, 2), "MaxPool_1", "one pool"),
    (lambda: convolved().then("ReduceMax", axes=[3]), "ReduceMax_2", "each channel's whole image"),
    (lambda: convolved().then("ReduceMax", axes=[1, 2]), "ReduceMax_2", "each channel's whole"),
    (lambda: convolved().then("ReduceMean", axes=[2, 3]), "ReduceMean_2", "cannot express"),
    (lambda: convolved().pool().pool(), "MaxPool_3", "one pool"),
    (lambda: convolved().then("AveragePool", kernel_shape=[2, 2]), "AveragePool_2", "supported"),
    (lambda: convolved().pool(dilations=[2, 2]), "MaxPool_2", "dilated"),
    (lambda: convolved().then("Pad", BORDER).norm([1] * 4), "Pad_2", "followed by node 'Batch"),
    (lambda: convolved().then("Pad", BORDER).sign().conv(4, 1, 2), "Conv_4", "1 to 1 with 1"),
    (lambda: convolved().then("Pad", BORDER).pool(), "Pad_2", "followed by node 'MaxPool_3'"),
    (lambda: convolved().then("Pad", BORDER), "Pad_2", "not followed"),
    (lambda: image().then("Pad", BORDER, mode="reflect"), "Pad_1", "other than put a constant"),
    (lambda: convolved().sign().then("Pad", BORDER, 1.0).conv(4, 1, 3), "Conv_4", "1 with 1"),
    (lambda: convolved().steps([[0.0]], 1.0, 0.0).conv(4, 1, 3, pads=[1] * 4), "Conv_3", "0 to 1"),
    (lambda: convolved().then("Add", np.arange(4.0)).sign().conv(4, 1, 4), "Add_2", "pixels"),
    (lambda: image().then("Mul", np.arange(1.0, 6)).conv(2, 1, 5), "Conv_2", "pixels that each"),
    (lambda: convolved().then("Transpose", perm=[0, 2, 1, 3]).conv(4, 1, 4), "Conv_3", "rearr"),
    (lambda: convolved().sign(), "Conv_1", "another order"),
    (lambda: convolved().then("GlobalMaxPool").then("Neg").sign(), "Conv_1", "AND of bits"),
    (lambda: hidden().then("Mul", 0.0), "Mul_2", "independent of the input"),
    (lambda: hidden().sign([1, 2, 1, 1]).dense(4, 2), "MatMul_3", "different scale"),
    (endless, "Neg_130", "past the limit"),
    (residual, "Add_4", "branch"),
    (lambda: hidden().then("Abs").sign(), "Abs_2", "cannot express"),
    (lambda: hidden().then("Sin").sign(), "Sin_2", "not supported"),
    (lambda: hidden().then("Cast", to=TensorProto.BOOL), "Cast_2", "do not fit"),
    (lambda: hidden().then("Softmax").dense(4, 2), "Softmax_2", "must end the model"),
    (lambda: hidden().then("ArgMax", axis=0), "ArgMax_2", "one sample"),
    (lambda: hidden().then("TopK", np.array([0])), "TopK_2", "best class"),
    (lambda: hidden().then("TopK", np.array([1 << 40])), "TopK_2", "best class"),
    (lambda: hidden().then("Sigmoid").dense(4, 2), "Sigmoid_2", "must end the model"),
    (lambda: hidden().then("PRelu", [1, -1, 1, 1]).sign(), "PRelu_2", "negative slope"),
    (lambda: Model().sign().dense(8, 1).then("Add", 20.5), "MatMul_1", "never changes sign"),
    (lambda: hidden().steps([[0.0]], 1e15, 0.6).dense(4, 2).sign(), "MatMul_3", "as unlike as"),
    (lambda: shuffled(hidden()), "MatMul_1", "shuffled"),
    (lambda: shuffled(hidden().then("Softmax")), "MatMul_1", "shuffled"),
    (wrapping, "Mul_3", "do not fit int8"),
    (batch_statistics, "BatchNormalization_2", "training mode"),
    (lambda: Model((1, 2, 4)).sign().dense(4, 4), "MatMul_1", "one sample"),
    (lambda: Model(domain="other").sign().dense(8, 2), "BipolarQuant_0", "domain 'other'"),
]


@pytest.mark.parametrize(("build", "node", "reason"), UNREPRESENTABLE)
def test_a_refusal_gives_the_node_the_reason_and_what_is_accepted(build, node, reason, tmp_path):
    with pytest.raises(InputError, match=f"node '{node}'.*{reason}.*; threshnet takes "):
        build().imported(tmp_path)


def claim(*dims):
    def change(graph):
        graph.initializer[1].dims[:] = dims

    return change


def rewire(node, name):
    def change(graph):
        graph.node[node].input[0] = name

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (claim(1 << 40, 1 << 40), "claims the shape"),
        (claim(1 << 14, 1 << 14), "do not fill its shape"),
        (claim(-8, -4), "claims the shape"),
        (claim(4, 8), "'MatMul_1' .* is malformed"),
        (rewire(1, "BipolarQuant_2_out"), "cycle"),
        (rewire(1, "lost"), "reads 'lost', which the model lacks"),
        (lambda graph: graph.node[2].input.pop(), "'BipolarQuant_2' .* is malformed"),
    ],
)
def test_damaged_graphs(change, message, tmp_path):
    proto = hidden().sign().proto()
    change(proto.graph)
    with pytest.raises(InputError, match=message):
        import_qonnx(saved(proto, tmp_path))


def test_sizes_that_are_only_claimed(tmp_path):
    with pytest.raises(InputError, match="the limits are"):
        Model((1, 1 << 40)).sign().dense(8, 4).imported(tmp_path)
    with pytest.raises(InputError, match="fixed size"):
        Model((1, "width")).sign().dense(8, 4).imported(tmp_path)
    for op in ("Mul", "MatMul"):
        model = Model().sign()
        model.then("MatMul", model.node(op, np.ones((1 << 16, 1)), np.ones((1, 1 << 16))))
        with pytest.raises(InputError, match="far larger than the model"):
            model.imported(tmp_path)


@pytest.mark.parametrize(
    "build",
    [
        lambda: hidden().then("Add", [0, np.nan, 0, 0]).sign(),
        lambda: hidden().then("BatchNormalization", *np.ones((3, 4)), -np.ones(4)).sign(),
        lambda: Model().sign().dense(8, 4, np.inf).sign(),
    ],
)
def test_parameters_that_are_not_numbers(build, tmp_path):
    with pytest.raises(InputError, match=r"NaN|not a finite number"):
        build().imported(tmp_path)


def zipped(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), "{}")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (b"", "copy it again"),
        (b'{"format": "threshnet-network"}', "a network of threshnet's"),
        (b"\x89HDF\r\n\x1a\n" + bytes(504), "HDF5 file, as Keras saves.*tf2onnx"),
        (zipped("metadata.json", "config.json", "model.weights.h5"), "Keras model.*tf2onnx"),
        (zipped("model/data.pkl", "model/data/0"), "PyTorch checkpoint.*export_qonnx"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch checkpoint.*export_qonnx"),
        (pickle.dumps({}), "pickle"),
        (b"\x1c\0\0\0TFL3" + bytes(20), "TensorFlow Lite.*--tflite"),
        (b'\x08\0\0\0\0\0\0\0{"w":{}}', "safetensors"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (gzip.compress(b"model", mtime=0), "gzipped"),
        (b"PK\x03\x04", "checkpoint"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files(content, remedy, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(InputError, match=f"not an ONNX model.*{remedy}"):
        import_qonnx(tmp_path / "model.onnx")


def test_folders(tmp_path):
    with pytest.raises(InputError, match=r"a folder; give the \.onnx file"):
        import_qonnx(tmp_path)
    (tmp_path / "saved_model.pb").write_bytes(b"\x08\x01\x12\x00")
    for path in (tmp_path, tmp_path / "saved_model.pb"):
        with pytest.raises(InputError, match=r"SavedModel.*--saved-model"):
            import_qonnx(path)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: image().conv(3, 4, 2), "Conv_1.*weights are for 3 channels, but it gets 2"),
        (lambda: image().conv(2, 4, 6), "Conv_1.*kernel of 6x6 does not fit in 5x5"),
        (lambda: convolved().pool(5), "MaxPool_2.*pool of 5x5 does not fit in 4x4"),
        (lambda: convolved().pool(pads=[2] * 4), "MaxPool_2.*padding smaller"),
        (lambda: convolved().then("Flatten").dense(60, 2), "for 60 values, but it gets 64"),
        (lambda: image().conv(2, 4, 2, strides=[0, 1]), "Conv_1.*stride must be"),
        (lambda: image().conv(2, 4, 2, pads=[1 << 20] * 4), "Conv_1.*values in a padded image"),
        (lambda: image().then("Pad", BORDER << 40), "Pad_1.*the limit is 4,194,304"),
        (lambda: Model((1, 1, 999, 999)).sign().conv(1, 999, 1), "Conv_1.*limit is 4,194,304"),
        (lambda: Model((1, 1, 999, 999)).sign().conv(1, 1, 500), "Conv_1.*number of products"),
    ],
)
def test_shapes_that_do_not_chain_or_are_too_large(build, message, tmp_path):
    with pytest.raises(InputError, match=message):
        build().imported(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_offset": "nan"}, "`input_offset` must be a fraction"),
        ({"input_range": "0-255"}, "`input_range` must be two whole numbers"),
        ({"input_range": (5, 5)}, "`input_range` must be a least and a greater"),
        ({"input_range": "-1:65535"}, "fit 16 bits"),
        ({"bits": "yes"}, "`bits` must be true or false"),
        ({"bits": True, "input_range": "0:1"}, "leave out `input_range`"),
        ({"bits": True, "input_offset": 1}, "leave out `input_offset`"),
        ({"bits": True, "input_scale": 2}, "leave out `input_scale`"),
    ],
)
def test_bad_descriptions_of_the_input(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        Model().dense(8, 4).imported(tmp_path, **options)


def test_external_data_is_read_only_from_the_models_folder(tmp_path):
    expected = hidden().imported(tmp_path).layers
    folder = tmp_path / "inner"
    folder.mkdir()
    path = folder / "model.onnx"
    onnx.save(hidden().proto(), path, save_as_external_data=True, location="w", size_threshold=0)
    assert import_qonnx(path).layers == expected

    (folder / "w").rename(tmp_path / "w")
    (folder / "link").symlink_to(tmp_path / "w")
    (folder / "short").write_bytes(b"1234")
    cases = {"../w": "outside", tmp_path / "w": "outside", "link": "outside"}
    for location, message in (cases | {"w": "missing", "short": "too short"}).items():
        proto = onnx.load(path, load_external_data=False)
        for tensor in proto.graph.initializer:
            tensor.external_data[0].value = str(location)
        with pytest.raises(InputError, match=message):
            import_qonnx(saved(proto, folder))


def test_a_damaged_file_is_imported_or_refused(tmp_path):
    model = Model((1, 2, 4)).then("Flatten").quant().dense(8, 3).norm([1, -1, 0]).steps([[0.0]])
    model.then("Gemm", model.signs(2, 3), [0.5, 0], transB=1).then("TopK", np.array([1]))
    content, rng = model.proto().SerializeToString(), np.random.default_rng(0)
    refused = 0
    for trial in range(400):
        damaged = bytearray(content[: rng.integers(len(content))] if trial < 20 else content)
        if damaged:
            damaged[rng.integers(len(damaged))] ^= 1 << rng.integers(8)
        (tmp_path / "model.onnx").write_bytes(damaged)
        try:
            import_qonnx(tmp_path / "model.onnx")
        except InputError:
            refused += 1
    assert 100 < refused < 400


@pytest.mark.parametrize("scale", ["0", "1/0", "-1", "nan", "inf", "1/2/3", "1e999999", "", None])
def test_bad_input_scales(scale, tmp_path):
    with pytest.raises(InputError, match="`input_scale` must be"):
        hidden().imported(tmp_path, input_scale=scale)


def test_a_missing_onnx_gives_the_install_command(tmp_path, monkeypatch):
    path = saved(hidden().proto(), tmp_path)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(MissingToolError, match=r"pip install 'threshnet\[onnx\]'"):
        import_qonnx(path)
