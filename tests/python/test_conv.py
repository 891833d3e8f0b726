import numpy as np
import pytest
from problems import assert_close, correlate

from clathra.conv import Conv2d, FixedPoint, Integer, QLinear, conv2d


@pytest.fixture
def layer(rng):
    return rng.standard_normal((2, 4, 9, 11)), rng.standard_normal((6, 4, 3, 3)), rng.standard_normal(6)


def test_positional_arguments_are_pytorchs(layer):
    x, w, bias = layer
    found = conv2d(x, w[:, :2], bias, (2, 1), (1, 2), (1, 2), 2)
    assert found.dtype == np.float32
    assert_close(found, correlate(x, w[:, :2], (2, 1), (1, 2, 1, 2), (1, 2), 2) + bias[:, None, None], 2e-5)


def test_layouts_borders_and_activations(layer):
    x, w, _ = layer
    plain = correlate(x, w, pads=(1,) * 4)
    assert_close(conv2d(x[0], w, padding="same"), plain[0], 2e-5)
    last = conv2d(x.transpose(0, 2, 3, 1), w.transpose(0, 2, 3, 1), padding=1, layout="nhwc")
    assert_close(last.transpose(0, 3, 1, 2), plain, 2e-5)
    assert_close(conv2d(x, w, padding=1, padding_mode="reflect"), correlate(x, w, pads=(1,) * 4, mode="reflect"), 2e-5)
    for activation, expected in [
        ("relu", plain.clip(0)),
        ((-1, 2), plain.clip(-1, 2)),
        (0.1, np.maximum(plain, plain / 10)),
    ]:
        assert_close(conv2d(x, w, padding=1, activation=activation), expected, 2e-5)


def test_half_precision_stays_half(layer):
    x, w, _ = (array.astype(np.float16) for array in layer)
    found = conv2d(x, w)
    assert found.dtype == np.float16
    assert_close(found, correlate(x, w), 1e-3)


def test_integers_are_floats_unless_they_are_quantized(rng):
    x, w = rng.integers(0, 256, (1, 4, 6, 6), np.uint8), rng.integers(-128, 128, (2, 4, 3, 3), np.int8)
    assert np.array_equal(conv2d(x, w), correlate(x, w))
    sums = correlate(x - 7.0, w - np.array([1.0, -2.0])[:, None, None, None])
    found = conv2d(x, w, quantization=Integer(7, [1, -2]))
    assert found.dtype == np.int32 and np.array_equal(found, sums)
    found = conv2d(x, w, quantization=QLinear(0.5, 7, 1.0, [1, -2], 512.0, np.int8(3)))
    assert found.dtype == np.int8 and np.array_equal(found, (np.rint(sums / 1024) + 3).clip(-128, 127))
    assert conv2d([[[[10]]]], [[[[3]]]], quantization=FixedPoint(2, 2, output_bias=1)).item() == 16
    with pytest.raises(ValueError, match="input"):
        conv2d([[2**24 + 1]], [[1]])


def test_a_loop_plans_once_but_sees_weights_that_changed(layer, work):
    x, w, bias = layer
    for _ in range(2):
        work()
        results = [conv2d(x, weights, bias) for weights in (w, -w)]
    assert work() == (0, 0)
    w[-1, -1] += 1
    assert_close(conv2d(x, w, bias), correlate(x, w) + bias[:, None, None], 2e-5)
    assert_close(conv2d(x, w), correlate(x, w), 2e-5)
    assert_close(results[0] + results[1], np.broadcast_to(2 * bias[:, None, None], results[0].shape), 2e-5)


def test_a_layer_owns_its_weights_and_takes_any_batch(layer):
    x, w, _ = layer
    convolve, expected = Conv2d(w), correlate(x, w)
    w[:] = 0
    for count in (2, 1, 0, 2):
        assert_close(convolve(x[:count]), expected[:count], 2e-5)


def test_an_image_that_underflows_whole_is_refused():
    with pytest.raises(ValueError, match=r"input.*too small"):
        conv2d(np.full((1, 1, 1, 2), 1e-60), np.ones((1, 1, 1, 1)))
    assert conv2d([[[[1e-60, 2]]]], np.ones((1, 1, 1, 1))).ravel().tolist() == [0, 2]
