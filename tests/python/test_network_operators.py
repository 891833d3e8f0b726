"""Each operator against ONNX's own node tests, and with drawn attributes and layouts against ONNX Runtime."""

import os
import re
import warnings

import numpy as np
import onnx
import pytest
from models import Graph, answer, assert_close
from onnx.backend.test.case.node import collect_testcases

import clathra
from clathra.network import Session

OPERATORS = """
    Add AveragePool BatchNormalization Cast Ceil Clip Concat Constant ConstantOfShape Conv ConvTranspose DepthToSpace
    DequantizeLinear Div Dropout Exp Expand Flatten Floor Gather Gemm GlobalAveragePool GlobalMaxPool HardSigmoid
    HardSwish Identity LeakyRelu MatMul Max MaxPool Min Mul Neg PRelu Pad QuantizeLinear ReduceMax ReduceMean ReduceSum
    Relu Reshape Resize Shape Sigmoid Slice Softmax SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Transpose Unsqueeze
    Upsample
""".split()  # noqa: SIM905
# What the manual lists as not supported.
REFUSALS = re.compile(
    r"with (the type|a type that is no tensor|a kernel_shape of 3|more than one output|block_size|antialias"
    r"|keep_aspect_ratio_policy|coordinate_transformation_mode = .tf_crop)|holds [iu]8|one or two more axes"
    r"|align_corners with a scale"
)
DRAWS = int(os.environ.get("CLATHRA_TEST_DRAWS", 12))


@pytest.fixture(params=[None, "kernels for CPUs"])
def each_plan(request, monkeypatch):
    """On a CPU the best plan runs these small models in one kernel, and the other in those that large ones get."""
    monkeypatch.setattr(Session, "_plan", request.param)


@pytest.fixture(scope="module")
def node_tests():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


@pytest.mark.parametrize("operator", OPERATORS)
def test_onnxs_node_tests_pass_or_are_refused_by_name(node_tests, operator):
    passed = 0
    for case in node_tests:
        if [node.op_type for node in case.model.graph.node] != [operator]:
            continue
        try:
            session = Session(case.model.SerializeToString())
            for inputs, outputs in case.data_sets:
                feed = {port.name: array(value) for port, value in zip(case.model.graph.input, inputs, strict=True)}
                for found, expected in zip(session.run(None, feed), map(array, outputs), strict=True):
                    np.testing.assert_allclose(found, expected, case.rtol, case.atol, err_msg=case.name, strict=True)
            passed += 1
        except clathra.UnsupportedError as error:
            assert REFUSALS.search(str(error)), f"{case.name}: {error}"
    assert passed


def draw(g, low, high, count=None):
    return g.rng.integers(low, high + 1, count).tolist()


def pick(g, *choices):
    return choices[g.rng.integers(len(choices))]


def strided(g, *shape):
    """An input of this shape, whose axes lie in memory in any order."""
    order = g.rng.permutation(len(shape))
    return g.Transpose(g.input(*[shape[axis] for axis in order]), perm=np.argsort(order).tolist())


def images(g, channels, least=5):
    size = draw(g, least, least + 6, pick(g, 1, 2, 2))
    return strided(g, draw(g, 1, 2), channels, *size), size


def padding(g, dilations, most):
    if max(dilations) == 1 and draw(g, 0, 1):
        return dict(auto_pad=pick(g, "SAME_UPPER", "SAME_LOWER", "VALID"))
    return dict(pads=[draw(g, 0, own) for own in most * 2])


def conv(g):
    groups, channels, filters = pick(g, (1, 5, 19), (2, 3, 4), (16, 1, 1))
    x, size = images(g, groups * channels)
    kernel, strides, dilations = [3, 2][: len(size)], draw(g, 1, 2, len(size)), draw(g, 1, 2, len(size))
    x = g.Pad(x, np.array([0, 0, *draw(g, 0, 1, len(size))] * 2))
    bias = pick(g, None, g.random(groups * filters))
    settings = dict(group=groups, strides=strides, dilations=dilations, **padding(g, dilations, kernel))
    return g.Conv(x, g.weights(groups * filters, channels, *kernel), bias, **settings)


def conv_transpose(g):
    groups, channels, filters = pick(g, (1, 5, 16), (2, 3, 8))
    x, size = images(g, groups * channels, pick(g, 1, 5))
    kernel, strides, dilations = (draw(g, 1, most, len(size)) for most in (4, 3, 2))
    settings = dict(group=groups, strides=strides, dilations=dilations)
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    wholes = [(n - 1) * s + span for n, s, span in zip(size, strides, spans, strict=True)]
    if draw(g, 0, 3):
        settings |= padding(g, dilations, [(whole - 1) // 2 for whole in wholes])
        settings["output_padding"] = [draw(g, 0, stride - 1) * ("pads" in settings) for stride in strides]
    else:
        settings["output_shape"] = [whole - draw(g, 0, span - 1) for whole, span in zip(wholes, spans, strict=True)]
    return g.ConvTranspose(x, g.weights(groups * channels, filters, *kernel), g.random(groups * filters), **settings)


def pool(g):
    x, size = images(g, pick(g, 1, 5, 16, 37))
    kernel, dilations = draw(g, 2, 3, len(size)), draw(g, 1, 2, len(size))
    settings = dict(kernel_shape=kernel, strides=draw(g, 1, 2, len(size)), dilations=dilations)
    settings |= padding(g, dilations, [1] * len(size))
    settings["ceil_mode"] = draw(g, 0, 1) * ("pads" in settings)
    return g.MaxPool(x, **settings) if draw(g, 0, 1) else g.AveragePool(x, count_include_pad=draw(g, 0, 1), **settings)


def resize(g):
    shape, mode = [2, pick(g, 3, 16), *draw(g, 4, 9, 2)], pick(g, "nearest", "linear", "cubic")
    coordinates = pick(g, "half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners", "half_pixel_symmetric")
    rounding = pick(g, "floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    target = [None, np.array(shape[:2] + draw(g, 1, 20, 2))]
    if coordinates != "align_corners" and draw(g, 0, 1):
        target = [np.float32([1, 1, pick(g, 0.5, 2, 3), pick(g, 0.7, 1.5, 2)])]
    settings = dict(mode=mode, coordinate_transformation_mode=coordinates, nearest_mode=rounding)
    return g.Resize(strided(g, *shape), None, *target, **settings)


def pad(g):
    pads, mode = np.array(draw(g, -1, 2, 6)), pick(g, "constant", "reflect", "edge", "wrap")
    return g.Pad(strided(g, 5, 6, 19), pads if mode != "wrap" else abs(pads), pick(g, None, 1.5), mode=mode)


def slices(g):
    steps = [pick(g, 1, 1, 2, -1, -3) for _ in range(3)]
    starts, ends = ([draw(g, 0, 2) if step * sign > 0 else draw(g, -2, -1) for step in steps] for sign in (1, -1))
    x = g.Slice(strided(g, 6, 7, 24), np.array(starts), np.array(ends), g.rng.permutation(3) - 3, np.array(steps))
    return g.Gather(g.Neg(x), np.array(draw(g, -1, 0, (2, 2))), axis=draw(g, 0, 2))


def reduce(g):
    x = strided(g, *[pick(g, 1, 3, 16, 37) for _ in range(4)])
    axes = g.rng.permutation(4)[: draw(g, 1, 4)]
    reduced = pick(g, g.ReduceMean, g.ReduceMax, g.ReduceSum)(g.Add(x, 1.0), axes, keepdims=draw(g, 0, 1))
    return pick(g, reduced, g.Softmax(g.Mul(x, 40.0), axis=draw(g, -4, 3)))


def products(g):
    if draw(g, 0, 1):
        a, b = pick(g, ((2, 3, 7), (7, 20)), ((7,), (7, 20)), ((3, 7), (7,)), ((2, 1, 3, 7), (4, 7, 5)))
        return g.MatMul(strided(g, *a), g.random(*b)) if draw(g, 0, 1) else g.MatMul(g.random(*a), strided(g, *b))
    flips = dict(transA=draw(g, 0, 1), transB=draw(g, 0, 1))
    a, b = (3, 7)[:: 1 - 2 * flips["transA"]], (7, 20)[:: 1 - 2 * flips["transB"]]
    c = pick(g, None, g.random(20), g.random(3, 1), g.input(3, 20))
    return g.Gemm(strided(g, *a), g.random(*b), c, alpha=pick(g, 1.0, 0.5), beta=pick(g, 1.0, -2.0), **flips)


def blocks(g):
    parts = g.Split(strided(g, 2, 20, 4, 6), np.array([3, 1, 16]), axis=1, outputs=3)
    x = g.Concat(parts[2], g.random(2, 1, 4, 6), parts[0], axis=1)
    x = g.SpaceToDepth(g.DepthToSpace(x, blocksize=2, mode=pick(g, "DCR", "CRD")), blocksize=4)
    return g.Reshape(x, np.array(pick(g, [0, -1], [4, 10, 2, 12], [0, 0, 6])))


@pytest.mark.parametrize("build", [conv, conv_transpose, pool, resize, pad, slices, reduce, products, blocks])
def test_drawn_attributes_and_layouts_give_onnx_runtimes_answer(build, each_plan):
    for seed in range(DRAWS):
        graph = Graph(np.random.default_rng(seed), opset=19)
        # With a neighbour, even a single step is part of a sequence.
        model = graph.model(build(graph), graph.Neg(graph.input(3)))
        try:
            assert_close(Session(model.SerializeToString()).run(None, graph.feed), answer(model, graph.feed))
        except Exception as error:
            raise AssertionError(f"seed {seed}: {onnx.printer.to_text(model.graph)[-900:]}") from error


def test_drawn_graphs_give_onnx_runtimes_answer_whatever_is_fused(each_plan):
    """Any value may be read several times or be an output, which each pass must respect."""
    for seed in range(DRAWS):
        g = Graph(np.random.default_rng(seed))
        values = [g.input(2, 16, 6, 6)]

        def earlier(g=g, values=values):
            return values[-1] if draw(g, 0, 2) else pick(g, *values)

        for _ in range(12):
            x, constant = earlier(), pick(g, 1.5, 2 + abs(g.random(16, 1, 1)), 2 + abs(g.random(6)))
            operands = pick(g, (x, constant), (constant, x), (x, earlier()), (earlier(), x))
            convolved = g.Conv(g.Pad(x, np.array([0, 0, 1, 0, 0, 0, 0, 1])), g.weights(16, 16, 2, 2), g.random(16))
            arithmetic = pick(g, g.Add, g.Add, g.Sub, g.Mul, g.Max)(*operands)
            activated = pick(g, g.Relu, g.LeakyRelu, g.Tanh, g.HardSwish, g.Sigmoid, g.HardSigmoid)(x)
            activated = pick(g, activated, activated, g.Mul(x, activated))
            others = [g.norm(x, 16), g.Div(x, constant), g.Clip(x, -1.0, 2.0), g.Transpose(x, perm=[0, 1, 3, 2])]
            values.append(pick(g, convolved, convolved, arithmetic, arithmetic, activated, activated, *others))
        model = g.model(*dict.fromkeys([values[-1], pick(g, *values), pick(g, *values)]))
        assert_close(Session(model.SerializeToString()).run(None, g.feed), answer(model, g.feed), 1e-4)


def test_drawn_sequences_keep_what_lies_past_each_row():
    """Their kernel stores whole vectors, whatever the number of channels."""
    for seed in range(4 * DRAWS):
        g, channels = Graph(np.random.default_rng(seed)), 3
        values = [g.input(draw(g, 1, 2), channels, *draw(g, 1, 14, 2))]
        for _ in range(5):
            size, dilations = [pick(g, 1, 1, 3, 5) for _ in range(2)], draw(g, 1, 2, 2)
            pads = [(k - 1) * d // 2 + draw(g, 0, 1) for k, d in zip(size * 2, dilations * 2, strict=True)]
            groups, filters = pick(g, (1, pick(g, 1, 2, 7, 16, 17, 33, 50)), (channels, channels))
            weights, strides = g.weights(filters, channels // groups, *size), [pick(g, 1, 1, 2, 3) for _ in range(2)]
            x = g.Conv(
                values[-1], weights, g.random(filters), group=groups, pads=pads, strides=strides, dilations=dilations
            )
            x = pick(g, x, g.Add(g.Conv(x, g.weights(filters, filters, 1, 1)), x))
            values.append(
                pick(g, x, g.Relu(x), g.LeakyRelu(x), g.HardSwish(x), g.Mul(x, g.Sigmoid(x)), g.HardSigmoid(x))
            )
            channels = filters
        model = g.model(*values[1:])
        assert_close(Session(model.SerializeToString()).run(None, g.feed), answer(model, g.feed), 1e-4)


def test_an_infinite_weight_times_the_padding_is_nan(rng, each_plan):
    g, weights = Graph(rng), np.ones((2, 2, 3, 3), np.float32)
    weights[0, 0, 0, 0] = np.inf
    model = g.model(g.Neg(g.Conv(g.input(1, 2, 4, 4), weights, pads=[1] * 4)))
    expected = np.zeros((1, 2, 4, 4), bool)
    expected[0, 0, 0], expected[0, 0, :, 0] = True, True
    np.testing.assert_array_equal(np.isnan(Session(model.SerializeToString()).run(None, g.feed)[0]), expected)


@pytest.mark.parametrize("opset", [7, 9, 10, 11, 12, 13, 18, 21])
def test_attributes_that_became_inputs_are_read_at_each_opset(opset, rng):
    g = Graph(rng, opset)

    def either(operator, since, x, **values):
        if opset < since:
            return getattr(g, operator)(x, **values)
        return getattr(g, operator)(x, *(own if isinstance(own, float) else np.array(own) for own in values.values()))

    x = either("Clip", 11, g.input(2, 3, 5, 4), min=-0.5, max=1.0)
    x = either("Pad", 11, x, pads=[0, 0, 1, 0, 0, 1, 0, 2], value=0.25)
    x = either("Slice", 10, x, starts=[1], ends=[99], axes=[2])
    scales = np.float32([1, 1, 2, 1.5])
    if opset < 10:
        x = g.Upsample(x, scales) if opset == 9 else g.Upsample(x, scales=scales.tolist())
    else:
        x = g.Resize(x, np.float32([1, 1, 0.7, 1.5])) if opset == 10 else g.Resize(x, np.float32([]), scales)
    x = either("ReduceMean", 18, g.Softmax(x, axis=1), axes=[2])
    model = g.model(either("Unsqueeze", 13, either("Squeeze", 13, x, axes=[2]), axes=[0, 3]))
    assert_close(Session(model.SerializeToString()).run(None, g.feed), answer(model, g.feed))


@pytest.mark.parametrize(
    ("activations", "weights", "axis"), [(np.int8, np.int8, 0), (np.uint8, np.int8, 0), (np.uint8, np.uint8, None)]
)
def test_qdq_patterns_run_in_bytes_and_differ_by_at_most_a_rare_step(activations, weights, axis, rng):
    g, zero = Graph(rng), activations(-10 if activations == np.int8 else 110)
    x = g.requantized(g.input(2, 16, 8, 8), 0.03, zero)
    w, scales = g.quantized_weights(16, 16, 3, 3, axis=axis, dtype=weights)
    bias = g.DequantizeLinear(np.int32(draw(g, -999, 999, 16)), np.float32(0.03) * scales, axis=0)
    convolved = [g.Conv(x, w, own, pads=[1] * 4) for own in (bias, g.random(16), None, bias)]
    dense = g.MatMul(x, g.quantized_weights(8, 5, axis=None if axis is None else 1, dtype=weights)[0])
    pooled = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    results = [convolved[0], g.Relu(g.Add(convolved[1], x)), g.LeakyRelu(convolved[2]), g.Clip(convolved[3], 0.0, 1.0)]
    outputs = [g.QuantizeLinear(y, 0.05, zero) for y in [*results, dense]] + [g.QuantizeLinear(pooled, 0.03, zero)]
    model = g.model(*outputs, dtype=activations)
    session = Session(model.SerializeToString())
    assert {row.dtype for row in session.profile(g.feed)} == {np.dtype(activations)}
    for found, expected in zip(session.run(None, g.feed), answer(model, g.feed), strict=True):
        steps = abs(found.astype(int) - expected)
        assert steps.max() <= 1 and steps.mean() < 0.01 and len(np.unique(expected)) > 15


def test_a_pattern_that_bytes_cannot_compute_stays_in_floats(rng):
    """Scales along the channels and not the filters, and a bias that is no whole number of the sum's steps."""
    g = Graph(rng)
    x, coarse = (g.requantized(g.input(1, 4, 5, 5), scale, np.int8(0)) for scale in (0.03, 40))
    by_channel = g.Conv(x, g.quantized_weights(4, 4, 1, 1, axis=1)[0])
    with_bias = g.Conv(coarse, g.quantized_weights(4, 4, 1, 1)[0], g.random(4))
    model = g.model(*(g.requantized(y, 0.02, np.int8(0)) for y in (by_channel, with_bias)))
    assert_close(Session(model.SerializeToString()).run(None, g.feed), answer(model, g.feed))


def test_nan_and_infinity_stay_what_they_are(rng, each_plan):
    g = Graph(rng)
    x = g.input(1, 16, 4, 4)
    g.feed[x][0, :3, 0, 0] = np.nan, np.inf, -np.inf
    activated = [function(x) for function in (g.Relu, g.LeakyRelu, g.Sigmoid, g.Tanh, g.HardSigmoid)]
    model = g.model(*activated, g.Max(x, 0.0), g.MaxPool(x, kernel_shape=[2, 2]), g.GlobalMaxPool(x))
    found = np.array([y[0, :3, 0, 0] for y in Session(model.SerializeToString()).run(None, g.feed)])
    assert np.isnan(found[:, 0]).all()
    np.testing.assert_allclose(found[:, 1], [np.inf, np.inf, 1, 1, 1, np.inf, np.inf, np.inf], 2e-7)
    np.testing.assert_allclose(found[:6, 2], [0, -np.inf, 0, -1, 0, 0], 2e-7)


def test_constants_are_computed_on_the_host_whatever_reads_them(rng):
    g = Graph(rng)
    x, w = g.input(1, 4, 5, 6), g.weights(3, 4, 1, 1)
    y = g.Conv(g.Dropout(x, 0.5, np.array(False)), g.Div(w, g.Sqrt(g.ReduceSum(g.Mul(w, w), np.array([1, 2, 3])))))
    y = g.Resize(y, np.zeros(0), None, g.Concat(np.array([1, 3, 5]), g.ReduceMax(g.Shape(x)), axis=0))
    ends = g.Pad(np.array([2**63 - 1]), np.array([1, 0]), np.array(2))
    model = g.model(g.Slice(y, np.array([0, -1]), ends, np.array([1, 3]), np.array([1, -1])))
    assert_close(Session(model.SerializeToString()).run(None, g.feed), answer(model, g.feed))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.Split(x, axis=2, num_outputs=3, outputs=2)[0], "num_outputs is not 2"),
        (lambda g, x: g.Split(x, axis=2, outputs=2)[0], "2 equal outputs"),
        (lambda g, x: g.ConvTranspose(x, g.weights(2, 2, 3, 3), output_shape=[20, 20]), "a whole stride"),
        (lambda g, x: g.ConvTranspose(x, g.weights(2, 2, 3, 3), output_padding=[1, 0]), "a whole stride"),
        (lambda g, x: g.ConvTranspose(x, g.weights(2, 2, 3, 3), output_shape=[7] * 5), "must have 2 values"),
        (lambda g, x: g.Conv(x, g.random(2, 2, 0, 1)), "must not be empty"),
        (lambda g, x: g.DequantizeLinear(g.QuantizeLinear(x, 0.1), 0.1, np.int8(0)), "its zero point i8"),
        (lambda g, x: g.Cast(g.Clip(g.QuantizeLinear(x, 0.1), 1.5), to=1), "must hold u8"),
        (lambda g, x: g.ReduceMean(x, keepdims=2), "keepdims = 2"),
        (lambda g, x: g.Dropout(x, 0.5, np.array(True)), "training"),
        (lambda g, x: g.Unsqueeze(x, np.arange(200_000)), "at most 8 axes"),
        (lambda g, x: g.MatMul(g.input(1, 0), np.zeros((0, 2**30), np.float32)), "at most 4194304 filters"),
        (lambda g, x: g.Pad(x, np.array([0, 0, 2**62, 0] * 2)), "2.31 values"),
    ],
)
def test_a_node_that_makes_no_sense_is_refused(build, message, rng):
    g = Graph(rng, opset=19)
    content = g.model(build(g, g.input(1, 2, 5, 5))).SerializeToString()
    with pytest.raises(clathra.Error, match=message):
        Session(content).run(None, g.feed)
