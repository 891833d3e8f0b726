"""Builds small ONNX models, and asks ONNX Runtime for their answers."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


class Graph:
    """`graph.Relu(x)` adds a node and gives its output's name. An array or a list among the inputs is a constant."""

    def __init__(self, rng, opset=17):
        self.rng, self.opset = rng, opset
        self.nodes, self.constants, self.inputs, self.feed = [], [], [], {}

    def input(self, *shape, dtype=np.float32, stated=None):
        name = f"x{len(self.feed)}"
        is_float = np.dtype(dtype).kind == "f"
        self.feed[name] = (self.random(*shape) if is_float else self.rng.integers(0, 256, shape)).astype(dtype)
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, stated or shape))
        return name

    def random(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def weights(self, *shape):
        return self.random(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))

    def name(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            name = f"{operator.lower()}{len(self.nodes)}"
            results = [f"{name}_{number}" for number in range(outputs)]
            self.nodes.append(helper.make_node(operator, [*map(self.name, inputs)], results, name, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def norm(self, x, channels):
        gain, bias, mean = (self.random(channels) for _ in range(3))
        return self.BatchNormalization(x, gain, bias, mean, 0.5 + abs(self.random(channels)))

    def requantized(self, x, scale, zero_point):
        scale = np.float32(scale)
        return self.DequantizeLinear(self.QuantizeLinear(x, scale, zero_point), scale, zero_point)

    def quantized_weights(self, *shape, axis=0, dtype=np.int8):
        """With a scale for each index along `axis`, or with one if that is None."""
        each = () if axis is None else (shape[axis],)
        scales = (self.rng.uniform(0.5, 1.5, each) / 64 / np.sqrt(np.prod(shape[1:]))).astype(np.float32)
        zero_points = np.full(each, 0 if dtype == np.int8 else 125, dtype)
        values = self.rng.integers(0, 256, shape).astype(dtype)
        return self.DequantizeLinear(values, scales, zero_points, axis=axis or 0), scales

    def model(self, *outputs, dtype=np.float32):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        ports = [helper.make_tensor_value_info(name, element, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ports, self.constants)
        return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", self.opset)])


def answer(model, feed):
    """Node by node, as the model says."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def assert_close(found, expected, tolerance=2e-5):
    assert [(each.shape, each.dtype) for each in found] == [(each.shape, each.dtype) for each in expected]
    for ours, theirs in zip(found, expected, strict=True):
        largest = np.max(abs(theirs.astype(float)), initial=0, where=np.isfinite(theirs))
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), rtol=0, atol=tolerance * largest)
