"""ONNX Runtime's Conv, whose input and output are NCHW, with as many threads as the device has cores."""

import os
from functools import cache

import numpy
import onnxruntime
from harness import Problem, serve, wall_median
from onnx import TensorProto, helper, numpy_helper


@cache
def seconds(batch: int, channels: int, side: int, filters: int, size: int, stride: int, pad: int, groups: int) -> float:
    generator = numpy.random.default_rng(1)
    x = generator.standard_normal((batch, channels, side, side), dtype=numpy.float32)
    weights = generator.standard_normal((filters, channels // groups, size, size), dtype=numpy.float32)
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["y"], strides=[stride] * 2, pads=[pad] * 4, group=groups)],
        "layer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    runner = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    # Bound arrays spare it a copy and an allocation in each run.
    binding = runner.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_ortvalue_output("y", onnxruntime.OrtValue.ortvalue_from_numpy(runner.run(None, {"x": x})[0]))
    return wall_median(lambda: runner.run_with_iobinding(binding))


def measure(problem: Problem) -> tuple[str, float]:
    # The chart has a bar for each name. The peer's time is the same for both.
    name = "ONNX Runtime, beside our fast math" if problem["kind"] == "fast f32" else "ONNX Runtime"
    return name, seconds(problem["batch"], *problem["sizes"])


serve(measure)
