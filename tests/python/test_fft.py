import numpy as np
import pytest
from problems import assert_close, noise

import clathra

NAMES = ["fft", "ifft", "rfft", "irfft"]


def compare(name, a, *arguments, **keywords):
    found, expected = (getattr(module, name)(a, *arguments, **keywords) for module in (clathra.fft, np.fft))
    assert found.dtype == expected.dtype
    assert_close(found, expected, 1e-14 if found.real.dtype == np.float64 else 2e-6)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("length", [2, 45, 101, 4096, 10007])
def test_results_are_numpys(rng, name, dtype, length):
    a = noise(rng, 3, length, dtype=dtype)
    compare(name, a.real if name == "rfft" else a)


@pytest.mark.parametrize("name", NAMES)
def test_arguments_are_numpys(rng, name):
    a = rng.integers(-9, 9, (6, 10, 4))
    for n in [None, 1, 7, 11, 16]:
        for axis, norm in [(0, "ortho"), (1, "forward"), (-1, None)]:
            compare(name, a, n, axis, norm)
    compare(name, [1, 2.5, True])
    compare(name, a[:0])
    compare(name, a.astype(">f8")[::-1, ::2])
    out = np.empty_like(getattr(np.fft, name)(a))
    assert getattr(clathra.fft, name)(a, out=out) is out
    assert_close(out, getattr(np.fft, name)(a), 1e-14)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(6, 10, 9), (7, 1, 16), (4, 11, 6), (5, 6)])
def test_grids_give_numpys_results(rng, name, dtype, shape):
    a = noise(rng, *shape, dtype=dtype)
    compare(name + "n", a.real if name == "rfft" else a)


@pytest.mark.parametrize("name", [name + "n" for name in NAMES])
def test_arguments_for_grids_are_numpys(rng, name):
    a = rng.integers(-9, 9, (6, 10, 4))
    for norm in [None, "ortho", "forward"]:
        for s, axes in [((6, 10, 7), (0, 1, 2)), ((3, -1, 6), (-3, 1, 2)), (None, (2, 0, 1)), ((5, 8), (1, 1))]:
            compare(name, a, s, axes, norm)
    compare(name, a.T[::-1])
    assert_close(getattr(clathra.fft, name)(a, (5, 6)), getattr(np.fft, name)(a, (5, 6), (1, 2)), 1e-14)
    out = np.empty_like(getattr(np.fft, name)(a))
    assert getattr(clathra.fft, name)(a, out=out) is out
    assert_close(out, getattr(np.fft, name)(a), 1e-14)


def test_a_loop_plans_once_and_results_stay_apart(rng, work):
    a = noise(rng, 300)
    first = clathra.fft.fft(a)
    work()
    assert_close(clathra.fft.ifft(clathra.fft.fft(2 * a)), 2 * a, 1e-6)
    assert work() == (0, 0)
    assert_close(first, np.fft.fft(a), 1e-6)
    assert clathra.fft.next_fast_len(1001) == 1008
