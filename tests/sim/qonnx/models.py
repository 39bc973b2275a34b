"""Small QONNX models, and qonnx's own executor to say what they compute."""

import itertools
import warnings

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes

from threshnet.sim.qonnx import import_qonnx

QONNX = "qonnx.custom_op.general"
CUSTOM = {"BipolarQuant", "Quant", "IntQuant", "MultiThreshold", "XnorPopcountMatMul"}
CUSTOM |= {"Im2Col", "MaxPoolNHWC"}
INPUTS = 8
EVERY_INPUT = np.array(list(itertools.product([-1, 1], repeat=INPUTS)), np.float32)


class Model:
    """Built node by node. `head` is the tensor that the next node reads, and the output."""

    def __init__(self, shape=EVERY_INPUT.shape, *, seed=0, domain=QONNX, opset=13, datatype=None):
        self.rng = np.random.default_rng(seed)
        self.shape, self.domain, self.opset, self.datatype = shape, domain, opset, datatype
        self.nodes, self.constants, self.hidden = [], [], []
        self.head, self.output_type = "x", TensorProto.FLOAT
        # Of one sample, from a tensor on. qonnx cannot infer them for MaxPoolNHWC.
        self.declared = {}

    def constant(self, value):
        """Lists and Python numbers become float32; numpy integers stay as they are."""
        if value is None or isinstance(value, str):
            return value or ""
        exact = isinstance(value, np.ndarray | np.generic) and value.dtype.kind != "f"
        name = f"c{len(self.constants)}"
        array = np.asarray(value, None if exact else np.float32)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def node(self, op, *operands, **attributes):
        name = f"{op}_{len(self.nodes)}"
        outputs = [f"{name}_values", f"{name}_out"] if op == "TopK" else [f"{name}_out"]
        domain = self.domain if op in CUSTOM else ""
        inputs = [self.constant(each) for each in operands]
        self.nodes.append(helper.make_node(op, inputs, outputs, name, domain=domain, **attributes))
        return outputs[-1]

    def then(self, op, *operands, **attributes):
        self.head = self.node(op, self.head, *operands, **attributes)
        if op in ("ArgMax", "ArgMin", "TopK"):
            self.output_type = TensorProto.INT64
        return self

    def signs(self, *shape):
        return self.rng.choice([-1.0, 1.0], shape)

    def dense(self, inputs, units, scale=1.0):
        return self.then("MatMul", self.signs(inputs, units) * scale)

    def conv(self, channels, units, side, **attributes):
        sides = [side] * (len(self.shape) - 2)
        return self.then("Conv", self.signs(units, channels, *sides), **attributes)

    def pool(self, side=2, **attributes):
        return self.then("MaxPool", kernel_shape=[side] * 2, strides=[side] * 2, **attributes)

    def sign(self, scale=1.0):
        return self.then("BipolarQuant", scale)

    def quant(self, scale=1.0, zero=0.0, bits=1.0, *, op="Quant", signed=1, narrow=0, **more):
        return self.then(op, scale, zero, bits, signed=signed, narrow=narrow, **more)

    def steps(self, thresholds, scale=2.0, bias=-1.0, **more):
        options = {"out_scale": scale, "out_bias": bias, "out_dtype": "FLOAT32", **more}
        return self.then("MultiThreshold", thresholds, **options)

    def norm(self, gamma):
        beta, mean = self.rng.normal(size=(2, len(gamma)))
        return self.then("BatchNormalization", gamma, beta, mean, self.rng.random(len(gamma)) + 1)

    def mark(self):
        """Have the tests compare `head` with the next layer's bits."""
        self.hidden.append(self.head)
        return self

    def proto(self):
        graph = helper.make_graph(
            self.nodes,
            "test",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)],
            [helper.make_tensor_value_info(self.head, self.output_type, None)],
            self.constants,
        )
        shape = self.shape[1:]
        for node in self.nodes if self.declared else ():
            shape = self.declared.get(name := node.output[0], shape)
            info = helper.make_tensor_value_info(name, TensorProto.FLOAT, (self.shape[0], *shape))
            (graph.output[0] if name == self.head else graph.value_info.add()).CopyFrom(info)
        # qonnx's Im2Col asks for the type of its input.
        types = {node.input[0]: "FLOAT32" for node in self.nodes if node.op_type == "Im2Col"}
        for name, datatype in (types | ({"x": self.datatype} if self.datatype else {})).items():
            annotation = graph.quantization_annotation.add(tensor_name=name)
            annotation.quant_parameter_tensor_names.add(key="finn_datatype", value=datatype)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(QONNX, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def imported(self, folder, **options):
        return import_qonnx(saved(self.proto(), folder), **options)


def saved(proto, folder):
    path = folder / "model.onnx"
    path.write_bytes(proto.SerializeToString())
    return path


def execute(proto, x):
    """Every tensor of the model."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = ModelWrapper(onnx.load_from_string(proto.SerializeToString()))
        if not proto.graph.value_info:
            model = model.transform(InferShapes(), cleanup=False)
        return execute_onnx(model, {model.graph.input[0].name: np.float32(x)}, True)


def assert_same(model, folder, data=EVERY_INPUT, scale=1, offset=0, **options):
    """Compare every marked bit and the answer with the executor's, and return the network."""
    network = model.imported(folder, input_scale=scale, input_offset=offset, **options)
    tensors = execute(model.proto(), (data * scale + offset).reshape(model.shape))
    bits = network.encode(data)
    for name, ours in zip(model.hidden, network.trace(bits), strict=False):
        theirs = tensors[name].reshape(ours.shape)
        np.testing.assert_array_equal(ours > 0, theirs > (theirs.min() + theirs.max()) / 2)
    theirs, ours = tensors[model.head].reshape(len(data), -1), network.predict(bits)
    if model.output_type == TensorProto.INT64:
        np.testing.assert_array_equal(ours, theirs[:, 0])
    elif network.output == "argmax":
        np.testing.assert_array_equal(ours, theirs.argmax(axis=1))
    else:
        np.testing.assert_array_equal(ours > 0, theirs > 0)
    assert len(np.unique(ours)) > 1
    return network
