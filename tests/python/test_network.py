"""`Session` as ONNX Runtime's users call it, and the files that it reads."""

import gzip
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from models import Graph, answer, assert_close

import clathra
from clathra.network import Session


def classifier(rng, channels=32, dtype=np.float32):
    g = Graph(rng)

    def weights(*shape):
        return g.weights(*shape).astype(dtype)

    x = g.input(2, 3, 12, 12, dtype=dtype, stated=["batch", 3, None, None])
    x = g.Relu(g.Conv(x, weights(channels, 3, 3, 3), pads=[1] * 4))
    for _ in range(3):
        x = g.Relu(g.Add(g.Conv(x, weights(channels, channels, 3, 3), pads=[1] * 4), x))
    features = g.Flatten(g.GlobalAveragePool(x))
    return g.model(g.Softmax(g.Gemm(features, weights(10, channels), transB=1)), features, dtype=dtype), g.feed


def test_inputs_and_outputs_are_described_and_chosen_as_onnx_runtime_does(rng):
    model, feed = classifier(rng)
    session = clathra.network.InferenceSession(model.SerializeToString(), providers=["CUDAExecutionProvider"])
    assert session.get_inputs() == [("x0", "tensor(float)", ["batch", 3, None, None])]
    names, expected = [output.name for output in session.get_outputs()], answer(model, feed)
    assert_close(session.run(None, feed), expected)
    assert_close(session.run(names[::-1], feed), expected[::-1])
    for x in (feed["x0"].astype(">f8"), np.asfortranarray(feed["x0"]), feed["x0"].tolist()):
        assert_close(session.run(names[:1], {"x0": x}), expected[:1])
    for names, wrong, message in [
        (["y"], feed, "the model's outputs are"),
        (None, {"x": feed["x0"]}, r"inputs \['x0'\], but has \['x'\]"),
        (None, {"x0": feed["x0"].transpose(0, 2, 3, 1)}, r"must have shape \[batch, 3, \?, \?\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            session.run(names, wrong)


def test_another_shape_shares_the_weights_and_a_known_one_allocates_nothing(rng, work):
    model, feed = classifier(rng, channels=128)
    session, device = Session(model.SerializeToString()), clathra._device.resolve(None)
    start = device.usage().bytes_in_use
    first = session.run(None, feed)
    weights, activations = 3 * 128 * 128 * 9 * 4, 2 * 2 * 128 * 12 * 12 * 4
    used = device.usage().bytes_in_use
    assert weights < used - start < 1.5 * weights + activations
    for shape in [(3, 3, 11, 9), (0, 3, 4, 4)]:
        other = {"x0": rng.standard_normal(shape, np.float32)}
        expected = answer(model, other) if shape[0] else [np.empty((0, n), np.float32) for n in (10, 128)]
        assert_close(session.run(None, other), expected)
    assert device.usage().bytes_in_use - used < weights / 2
    work()
    downloaded = device.usage().bytes_to_host
    again = session.run(None, feed)
    assert work() == (0, 0) and device.usage().bytes_to_host - downloaded == sum(y.nbytes for y in again)
    assert_close(again, first, 0)


@pytest.mark.parametrize(("math", "tolerance"), [("fast", 1e-4), ("tf32", 3e-3), ("f16", 3e-3)])
def test_each_math_keeps_the_models_types(math, tolerance, rng):
    model, feed = classifier(rng)
    session = Session(model.SerializeToString(), math=math)
    assert_close(session.run(None, feed), answer(model, feed), tolerance)
    layers = [row for row in session.profile(feed) if row.operators[:2] == ["Conv", "Add"]]
    assert [(row.operators[2], row.dtype == np.float16) for row in layers] == [("Relu", math == "f16")] * 3
    assert all(row.seconds > 0 and row.plan for row in layers)


def test_winograds_filters_stay_within_half_of_the_weights(rng):
    g, device = Graph(rng), clathra._device.resolve(None)
    x = g.input(1, 64, 32, 32)
    for _ in range(40):
        x = g.Conv(x, g.weights(64, 64, 3, 3), pads=[1] * 4)
    session, start = Session(g.model(x).SerializeToString(), math="fast"), device.usage().bytes_in_use
    plans = [row.plan for row in session.profile(g.feed)]
    assert device.usage().bytes_in_use - start <= 1.5 * 40 * 64 * 64 * 9 * 4 + 2 * g.feed["x0"].nbytes
    assert sum("Winograd" in plan for plan in plans) == 40 * (device.kind == "cpu")


def test_a_cpu_runs_small_steps_in_few_launches_however_many_arrays_they_read(rng):
    g, device = Graph(rng), clathra._device.resolve(None)
    values = [g.input(1, 5, 6, 7)]
    for _ in range(50):
        values.append(g.Mul(g.Tanh(g.Conv(values[-1], g.weights(5, 5, 3, 3), pads=[1] * 4)), g.random(6, 7)))
    model = g.model(*values[1::7])
    session = Session(model.SerializeToString())
    steps, before = len(session.profile(g.feed)), device.usage().launches
    assert_close(session.run(None, g.feed), answer(model, g.feed))
    assert steps > 100 and device.usage().launches - before <= (3 if device.kind == "cpu" else 2 * steps)


@pytest.mark.parametrize(("math", "tolerance"), [("exact", 2e-5), ("fast", 1e-4), ("f16", 5e-3)])
@pytest.mark.parametrize("channels", [64, 21])
def test_a_residual_is_overwritten_only_when_nothing_else_reads_it(channels, math, tolerance, rng, monkeypatch):
    g = Graph(rng)

    def layer(x, residual, size):
        return g.Add(g.Conv(x, g.weights(channels, channels, size, size), pads=[size // 2] * 4), residual)

    x, other = g.input(1, channels, 17, 19), g.input(1, channels, 17, 19)
    first = layer(g.Relu(x), other, 1)
    second = layer(g.Relu(first), first, 3)
    read_again = layer(g.Relu(second), second, 1)
    its_own_input = layer(read_again, read_again, 3)
    output = layer(its_own_input, second, 1)
    model = g.model(layer(layer(g.Relu(output), output, 3), g.random(1, channels, 17, 19), 1), output)
    monkeypatch.setattr(Session, "_plan", "kernels for CPUs")
    session = Session(model.SerializeToString(), math=math)
    for _ in range(2):
        assert_close(session.run(None, g.feed), answer(model, g.feed), tolerance)


@pytest.fixture
def gpu_sequences(monkeypatch):
    monkeypatch.setattr(Session, "_plan", "kernels for GPUs, with small layers in sequences")
    return clathra._device.resolve(None)


@pytest.mark.parametrize(("math", "tolerance"), [("exact", 2e-5), ("f16", 1e-2)])
def test_a_gpu_runs_small_layers_in_few_launches_however_many_arrays_they_use(math, tolerance, gpu_sequences, rng):
    g = Graph(rng)
    values = [g.input(2, 16, 6, 7)]
    activations = [g.Relu, lambda y: y, lambda y: g.Clip(y, -1.0, 2.0)]
    for depth in range(70):
        size = 1 + 2 * (depth % 2)
        y = g.Conv(values[-1], g.weights(16, 16, size, size) / 2, g.random(16), pads=[size // 2] * 4)
        # The last layers reach far back, so that more arrays are in use than one launch takes.
        y = g.Add(y, values[-12]) if depth > 45 else y
        values.append(activations[depth % 3](y))
    model = g.model(g.HardSigmoid(g.Conv(values[-1], g.weights(16, 16, 1, 1))), values[-1])
    session = Session(model.SerializeToString(), math=math)
    plans, before = [row.plan for row in session.profile(g.feed)], gpu_sequences.usage().launches
    first = session.run(None, g.feed)
    assert_close(first, answer(model, g.feed), tolerance)
    # A GPU joins only as many as the host could not launch in time.
    least = 70 if gpu_sequences.kind == "cpu" else 30
    assert sum("in a sequence" in plan for plan in plans) >= least
    # Other runtimes launch a sequence's layers one by one.
    is_joined = "Portable" in gpu_sequences.platform or plans[1].startswith("mma")
    assert gpu_sequences.usage().launches - before <= (85 - least if is_joined else len(plans))
    for _ in range(20):
        session.run(None, {"x0": np.full_like(g.feed["x0"], np.nan)})
        assert_close(session.run(None, g.feed), first, 0)


def test_layers_of_bytes_give_the_same_bits_in_a_gpus_sequence(gpu_sequences, rng, monkeypatch):
    g = Graph(rng)
    x = y = g.requantized(g.input(1, 32, 5, 6), 0.02, np.int8(3))
    for zero_point in (0, -128, 7, 0):
        y = g.Conv(y, g.quantized_weights(32, 32, 3, 3)[0], g.random(32), pads=[1] * 4)
        y = g.requantized(g.Relu(y) if zero_point < 0 else g.Add(y, x) if zero_point else y, 0.03, np.int8(zero_point))
    content = g.model(y).SerializeToString()
    session = Session(content)
    assert [row.dtype for row in session.profile(g.feed) if "in a sequence" in row.plan] == [np.int8] * 4
    found = session.run(None, g.feed)
    monkeypatch.setattr(Session, "_plan", "direct kernels")
    assert_close(found, Session(content).run(None, g.feed), 0)


def test_a_model_in_f16_runs_in_f16(rng):
    model, feed = classifier(rng, dtype=np.float16)
    assert_close(Session(model.SerializeToString()).run(None, feed), answer(model, feed), 3e-3)


@pytest.mark.parametrize("scale", [1e6, 1e-6])
def test_weights_beyond_f16_are_refused_by_their_node(scale, rng):
    g = Graph(rng)
    model = g.model(g.Conv(g.input(1, 2, 3, 3), scale * g.weights(2, 2, 1, 1)))
    with pytest.raises(ValueError, match="Conv `conv0`: its largest weight, .* is outside the range of f16"):
        Session(model.SerializeToString(), math="f16").run(None, g.feed)


@pytest.mark.parametrize(("inputs", "weights", "factor"), [(100, 1e-2, 1e-4), (1e-3, 300, 1000)])
def test_a_factor_is_not_folded_into_weights_that_f16_could_not_hold(inputs, weights, factor, rng):
    for dtype, math in [(np.float16, "exact"), (np.float32, "f16")]:
        g = Graph(rng)
        x = g.input(1, 16, 4, 4, dtype=dtype)
        g.feed[x] *= dtype(inputs)
        model = g.model(g.Mul(g.Conv(x, (weights * g.weights(8, 16, 1, 1)).astype(dtype)), dtype(factor)), dtype=dtype)
        assert_close(Session(model.SerializeToString(), math=math).run(None, g.feed), answer(model, g.feed), 3e-3)


def test_in_f16_a_softmax_takes_large_values_and_a_cast_rounds(rng):
    g = Graph(rng)
    x = g.input(2, 10)
    g.feed[x] += 40010
    model = g.model(g.Softmax(x))
    assert_close(Session(model.SerializeToString(), math="f16").run(None, g.feed), answer(model, g.feed), 3e-3)
    g = Graph(rng)
    narrow = g.Cast(g.Add(g.Cast(g.input(16, dtype=np.float16), to=1), 3000.0), to=10)
    (found,) = Session(g.model(g.Floor(g.Cast(narrow, to=1))).SerializeToString()).run(None, g.feed)
    np.testing.assert_array_equal(found, (g.feed["x0"].astype(np.float32) + 3000).astype(np.float16))


def test_weights_and_shapes_that_are_inputs_may_change_between_runs(rng):
    g = Graph(rng)
    y = g.Reshape(g.Conv(g.input(1, 2, 4, 4), g.input(3, 2, 1, 1)), g.input(2, dtype=np.int64))
    model = g.model(y)
    session = Session(model.SerializeToString())
    for shape in ([6, 8], [6, 8], [-1, 2]):
        feed = g.feed | {"x1": g.random(3, 2, 1, 1), "x2": np.array(shape)}
        assert_close(session.run(None, feed), answer(model, feed))
    with pytest.raises(TypeError, match="must hold integers"):
        session.run(None, g.feed | {"x2": [6.5, 8]})


def test_threads_share_a_session(rng):
    model, _ = classifier(rng)
    session = Session(model.SerializeToString())
    feeds = [{"x0": rng.standard_normal((1 + run % 2, 3, 12, 12), np.float32)} for run in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for found, feed in zip(pool.map(lambda feed: session.run(None, feed), feeds), feeds, strict=True):
            assert_close(found, answer(model, feed))


def test_pyopencl_arrays_stay_on_their_device(rng):
    from pyopencl import array

    (model, feed), device = classifier(rng), clathra.Device()
    session = Session(model.SerializeToString(), device=device)
    downloaded = device.usage().bytes_to_host
    found = session.run(None, {"x0": array.to_device(device.queue, feed["x0"])})
    assert device.usage().bytes_to_host == downloaded
    assert_close([y.get() for y in found], answer(model, feed))


def test_all_that_is_not_supported_is_listed_with_its_nodes(rng):
    g = Graph(rng)
    x = g.input(1, 4, 4, 4)
    g.Elu(x)
    y = g.Erf(g.Erf(g.Resize(x, None, np.float32([1, 1, 2, 2]), antialias=1, mode="area")))
    y = g.MatMul(g.Relu(y, colour=3), g.MaxPool(y, kernel_shape=[1, 1]))
    with pytest.raises(clathra.UnsupportedError) as caught:
        Session(g.model(g.Add(y, np.ones(1))).SerializeToString())
    assert str(caught.value).splitlines()[1:] == [
        "  Add with the type double: `add7`",
        "  MatMul with weights or sizes that the network computes: `matmul6`",
        "  Relu with the attribute colour: `relu4`",
        "  Resize with antialias = 1: `resize1`",
        '  Resize with mode = "area": `resize1`',
        "  the operator Erf: `erf2`, `erf3`",
    ]


def test_a_file_may_be_gzipped_unsorted_or_keep_its_weights_beside_it(rng, tmp_path):
    model, feed = classifier(rng)
    expected, nodes = answer(model, feed), list(model.graph.node)
    (tmp_path / "zipped.onnx.gz").write_bytes(gzip.compress(model.SerializeToString()))
    del model.graph.node[:]
    model.graph.node.extend(nodes[::-1])
    for tensor in model.graph.initializer[:1]:
        values = onnx.numpy_helper.to_array(tensor)
        tensor.CopyFrom(onnx.helper.make_tensor(tensor.name, tensor.data_type, values.shape, values.ravel()))
    (tmp_path / "blobs").mkdir()
    onnx.save(model, tmp_path / "blobs/model.onnx", save_as_external_data=True, location="weights")
    # As a model hub's cache has them.
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "weights"):
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "blobs" / name)
    for name in ("zipped.onnx.gz", "blobs/model.onnx", "snapshot/model.onnx"):
        assert_close(Session(tmp_path / name).run(None, feed), expected)


def test_external_weights_are_read_only_from_the_models_folder_and_only_whole(rng, tmp_path):
    (model, _), path = classifier(rng), tmp_path / "folder/model.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="weights")
    content = (path.parent / "weights").read_bytes()
    (tmp_path / "outside").write_bytes(content)
    (path.parent / "link").symlink_to(tmp_path / "outside")
    (path.parent / "short").write_bytes(content[:-1])
    with pytest.raises(ValueError, match="must be read from its file"):
        Session(path.read_bytes())
    for location, error, message in [
        ("../outside", clathra.ParseError, "only from the model's own folder"),
        (str(tmp_path / "outside"), clathra.ParseError, "only from the model's own folder"),
        ("link", clathra.ParseError, "only from the model's own folder"),
        ("short", clathra.ParseError, "may be truncated"),
        (".", clathra.ParseError, "not a plain file"),
        ("missing", FileNotFoundError, "missing"),
    ]:
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(error, match=message):
            Session(path)


def test_a_file_of_another_kind_is_named(rng, tmp_path):
    content, path = classifier(rng)[0].SerializeToString(), tmp_path / "model.onnx"
    for wrong, message in [
        (b"", "it has no graph"),
        (content[:-1], "damaged or truncated"),
        (content[:-6], "names no opset"),
        (pickle.dumps([1]), "no ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\x03\x04", "zip archive"),
    ]:
        path.write_bytes(wrong)
        with pytest.raises(clathra.ParseError, match=f"model.onnx: .*{message}"):
            Session(path)
