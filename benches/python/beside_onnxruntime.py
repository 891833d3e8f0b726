"""ONNX Runtime's Conv on all cores, in a session that is made beforehand."""

from collections.abc import Callable, Iterator
from typing import Any

import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from workloads import Row, nine_layers

import clathra


def prepare(x: Any, w: Any, stride: int, pad: int, groups: int) -> Callable[[], Any]:
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["y"], strides=[stride] * 2, pads=[pad] * 4, group=groups)],
        "layer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(w, "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = clathra.Device().compute_units
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"x": x})[0]


def rows() -> Iterator[Row]:
    return nine_layers(8, "ONNX Runtime", prepare)
