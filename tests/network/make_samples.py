"""Writes the models of `clathra selftest`, each with ONNX Runtime's outputs, flattened and joined, in a .npy file."""

import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "src/bin/clathra/selftest/samples"
sys.path.append(str(ROOT / "tests/python"))
from models import Graph, answer  # noqa: E402


def classifier(g):
    x = g.input(2, 3, 8, 8, stated=["batch", 3, "height", "width"])
    x = g.Relu(g.norm(g.Conv(x, g.weights(16, 3, 3, 3), pads=[1] * 4), 16))
    x = g.Relu(g.Add(g.Conv(x, g.weights(16, 16, 3, 3), pads=[1] * 4), x))
    features = g.Flatten(g.GlobalAveragePool(g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)))
    return g.model(g.Softmax(g.Gemm(features, g.weights(10, 16), g.random(10), transB=1)), features)


def segmenter(g):
    """With lengths that no vector divides, and views at odd offsets."""
    x = g.Transpose(g.input(1, 7, 9, 20), perm=[0, 3, 1, 2])
    x = g.HardSwish(g.Conv(x, g.weights(20, 1, 3, 3), group=20, auto_pad="SAME_UPPER"))
    small = g.AveragePool(x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=1)
    up = g.Resize(small, None, None, np.array([1, 20, 7, 9]), mode="linear")
    joined = g.Concat(g.Slice(x, *np.array([[17], [0], [1], [-3]])), g.PRelu(g.Sub(up, x), g.random(20, 1, 1)), axis=1)
    mask = g.ConvTranspose(
        g.Pad(joined, np.array([0, 0, 1, 0, 0, 0, 0, 2]), mode="reflect"), g.weights(26, 2, 3, 3), strides=[2, 2]
    )
    return g.model(g.Tanh(mask), g.ReduceMean(x), g.ReduceMax(g.Pad(x, np.array([0, 1, 0, 0] * 2), 9.0), axes=[2]))


def bottlenecks(g):
    """Layers that a GPU runs in one launch, with strides, groups, residuals and edges that no tile fits."""
    x = g.input(1, 16, 9, 7)
    for stride in (1, 2):
        y = g.Relu(g.Conv(x, g.weights(32, 16, 1, 1), g.random(32)))
        y = g.Relu(g.Conv(y, g.weights(32, 16, 3, 3), group=2, pads=[1] * 4, strides=[stride] * 2))
        shortcut = x if stride == 1 else g.Conv(x, g.weights(16, 16, 1, 1), strides=[2, 2])
        x = g.Relu(g.Add(g.Conv(y, g.weights(16, 32, 1, 1)), shortcut))
    return g.model(x)


def quantized(g):
    zero = np.int8(-20)
    x = g.requantized(g.input(1, 16, 5, 5), 0.01, zero)
    y = g.requantized(g.Conv(x, g.quantized_weights(16, 16, 1, 1)[0]), 0.01, np.int8(0))
    y = g.Conv(y, g.quantized_weights(16, 16, 3, 3)[0], pads=[1] * 4)
    y = g.requantized(g.Relu(g.Add(y, x)), 0.02, zero)
    y = g.requantized(g.MaxPool(y, kernel_shape=[2, 2], pads=[0, 0, 1, 1]), 0.02, zero)
    return g.model(g.requantized(g.Add(y, x), 0.03137, np.uint8(40)))


for build in (classifier, segmenter, bottlenecks, quantized):
    graph = Graph(np.random.default_rng(1))
    model, shape = build(graph), graph.feed["x0"].shape
    # The tests and the command make the same values.
    x = (np.arange(np.prod(shape)) ** 2 % 257 / 128 - 1).astype(np.float32).reshape(shape)
    (FOLDER / f"{build.__name__}.onnx").write_bytes(model.SerializeToString())
    np.save(FOLDER / f"{build.__name__}.npy", np.concatenate([y.ravel() for y in answer(model, {"x0": x})]))
