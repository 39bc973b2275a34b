"""The corners of ONNX's own operators, against ONNX Runtime or the definition's words."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from threshnet.sim import InputError, import_qonnx
from threshnet.sim.qonnx.graph import Node
from threshnet.sim.qonnx.operators import evaluate

from .models import Model, assert_same, saved

GRID = np.arange(1, 7, dtype=np.int32).reshape(2, 3)
REALS = np.float32([[-2.5, -0.5, 0], [0.5, 1.5, 3]])
NONE = np.int64([])


def ours(op, opset, operands, attributes):
    return evaluate(Node("the node", op, "", opset, (), ("y",), attributes), list(operands))


def runtimes(op, opset, operands, attributes):
    names = ["" if each is None else f"x{index}" for index, each in enumerate(operands)]
    stored = [numpy_helper.from_array(x, n) for x, n in zip(operands, names, strict=True) if n]
    node = helper.make_node(op, names, ["y"], **attributes)
    graph = helper.make_graph([node], "one", [], [helper.make_empty_tensor_value_info("y")], stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {})[0]


@pytest.mark.parametrize(
    ("op", "opset", "operands", "attributes"),
    [
        (
            "BatchNormalization",
            7,
            [REALS[None], REALS, REALS, REALS, REALS**2],
            {"spatial": 0, "epsilon": 0.75},
        ),
        ("BatchNormalization", 15, [np.float16(REALS), *np.float32([[1, 2, 3]] * 4)], {}),
        ("Cast", 13, [REALS], {"to": TensorProto.INT8}),
        ("Cast", 13, [REALS], {"to": TensorProto.BOOL}),
        ("Clip", 7, [REALS], {"max": 1.0}),
        ("Clip", 13, [REALS], {}),
        ("Clip", 13, [REALS, None, np.float32(1)], {}),
        ("Clip", 13, [REALS, np.float32(2), np.float32(1)], {}),
        ("Constant", 13, [], {"value_ints": [1, 2]}),
        ("Constant", 13, [], {"value_float": 0.1}),
        ("Div", 13, [np.int64([-11, 11, -11, 2**62 + 1]), np.int64([3, -3, -3, 1])], {}),
        ("Flatten", 13, [GRID], {"axis": 0}),
        ("Flatten", 13, [GRID], {"axis": -1}),
        ("Flatten", 13, [GRID], {"axis": 2}),
        ("Gather", 13, [GRID, np.int64([[-1], [0]])], {"axis": -1}),
        ("Gemm", 13, [REALS, REALS, REALS[0]], {"transA": 1, "alpha": 2.0, "beta": -1.0}),
        ("LeakyRelu", 13, [REALS], {}),
        ("MatMul", 13, [np.int32([[0, 1]]), np.int32([[49], [1]])], {}),
        ("Pow", 15, [REALS, np.int64(2)], {}),
        ("ReduceProd", 13, [GRID], {"axes": [-1], "keepdims": 0}),
        ("ReduceProd", 18, [GRID, NONE], {}),
        ("ReduceProd", 18, [GRID], {"noop_with_empty_axes": 1}),
        ("Reshape", 14, [GRID, np.int64([0, -1, 1])], {}),
        ("Round", 13, [REALS], {}),
        ("Shape", 15, [GRID], {"start": -9, "end": -1}),
        ("Slice", 9, [GRID], {"starts": [1], "ends": [99], "axes": [1]}),
        ("Slice", 13, [GRID, *np.int64([[-9], [-99], [1], [-1]])], {}),
        ("Slice", 13, [GRID, *np.int64([[9], [-(2**63)], [-1], [-2]])], {}),
        ("Squeeze", 13, [GRID[None, :, None]], {}),
        ("Transpose", 13, [GRID[None]], {}),
        ("Unsqueeze", 13, [GRID, np.int64([-1, 0])], {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_operator_gives_what_onnx_runtime_does(op, opset, operands, attributes):
    arrays = [None if each is None else np.asarray(each) for each in operands]
    result, expected = (run(op, opset, arrays, attributes) for run in (ours, runtimes))
    rounding = 2e-7 if op == "BatchNormalization" else 0
    np.testing.assert_allclose(result, expected, rtol=rounding, strict=True)
    assert rounding or result.tolist() == expected.tolist()


def test_integers_stay_integers():
    assert ours("Gemm", 13, [GRID, GRID], {"transB": 1}).dtype == np.int32
    assert ours("Constant", 13, [], {"value_ints": []}).dtype == np.int64


def test_a_cast_to_bool_binarizes_what_is_not_negative(tmp_path):
    model = Model().sign().dense(8, 5).then("Relu").then("Cast", to=TensorProto.BOOL)
    assert_same(model.then("Where", 1.0, -1.0).mark().dense(5, 3), tmp_path)


def test_sparse_tensors_are_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"^the node is not a dense tensor of numbers; "):
        ours("Constant", 13, [], {"value_string": "a"})
    proto = Model().sign().dense(8, 3).proto()
    proto.graph.sparse_initializer.add()
    with pytest.raises(InputError, match="has sparse tensors; export it with dense ones"):
        import_qonnx(saved(proto, tmp_path))
