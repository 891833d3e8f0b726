"""PyOpenCL's arrays go in and come out without leaving their device."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from problems import assert_close, correlate, noise, poisson

import clathra


@pytest.fixture(scope="module", params=["ours", "theirs"])
def queue(request):
    ours = clathra.Device().queue
    context = cl.Context([ours.device])
    yield ours if request.param == "ours" else cl.CommandQueue(context)


def test_stages_chain_on_the_device(queue, rng):
    series, device = noise(rng, 2, 4096), clathra._device.resolve(queue)
    series[1, 99] = 50
    before = device.usage().bytes_to_host
    spectra = clathra.fft.fft(cla.to_device(queue, series))
    assert isinstance(spectra, cla.Array) and spectra.queue == queue
    back = clathra.fft.ifft(2 * spectra)
    (rows, indices), values = clathra.peaks.find(back, 50, 100)
    assert (rows.tolist(), indices.tolist()) == ([1], [99]) and values[0] == pytest.approx(100, rel=1e-5)
    assert device.usage().bytes_to_host - before < 1000
    assert_close(back.get(), 2 * series, 1e-6)


def test_a_grid_stays_on_the_device(queue, rng):
    grid = rng.standard_normal((4, 6, 9), np.float32)
    spectrum = clathra.fft.rfftn(cla.to_device(queue, grid), norm="ortho")
    assert_close(spectrum.get(), np.fft.rfftn(grid, norm="ortho"), 1e-6)
    assert_close(clathra.fft.irfftn(spectrum, grid.shape, norm="ortho").get(), grid, 1e-6)
    with pytest.raises(clathra.Error, match="whole along all of three"):
        clathra.fft.fftn(spectrum, axes=(1, 2))


def test_each_algorithm_takes_and_gives_them(queue, rng):
    x, w = rng.standard_normal((2, 4, 9, 11), np.float32), rng.standard_normal((6, 4, 3, 3), np.float32)
    for weights in (w, cla.to_device(queue, w)):
        assert_close(clathra.conv.conv2d(cla.to_device(queue, x), weights).get(), correlate(x, w), 2e-5)

    matrix, b = poisson(30), np.asfortranarray(rng.standard_normal((900, 3)))
    solution, info = clathra.sparse.cg(matrix, cla.to_device(queue, b[:, 0]), rtol=1e-10)
    assert info == 0
    assert_close(matrix @ solution.get(), b[:, 0], 1e-8)
    solver = clathra.sparse.Solver(matrix, device=queue)
    solver.update(cla.to_device(queue, 2 * matrix.data))
    assert_close(2 * matrix @ solver.solve(cla.to_device(queue, b)).get(), b, 1e-6)

    template, data = noise(rng, 2, 2049)
    snr = clathra.gw.matched_filter(template, cla.to_device(queue, data), delta_f=1)
    assert_close(snr.get(), clathra.gw.matched_filter(template, data, delta_f=1), 1e-5)

    model = clathra.xray.Model((9, 9, 9), "P 1", ["C"], [[0.1, 0.2, 0.3]])
    factors = clathra.xray.StructureFactors(model, d_min=3, device=queue)
    on_device = factors.run(out=cla.empty(queue, len(factors.hkl), complex))
    assert np.array_equal(factors.gradients(on_device).u_iso, factors.gradients(factors.run()).u_iso)


def test_slices_other_types_and_other_queues_are_right(queue, rng):
    series = rng.standard_normal((3, 64), np.float32)
    other = cl.CommandQueue(queue.context)
    found = clathra.fft.fft((cla.to_device(other, series) + 1)[1:], device=queue)
    assert_close((found.with_queue(other) * 2).get(), 2 * np.fft.fft(series[1:] + 1), 1e-6)
    assert clathra.fft.fft(cla.to_device(queue, series)[:0]).shape == (0, 64)


def test_unusable_arrays_are_refused_by_name(queue):
    series = cla.zeros(queue, (4, 8), np.complex64)
    with pytest.raises(ValueError, match="series.*contiguous"):
        clathra.peaks.find(series[:, ::2], 1, 1)
    other = cl.Context([queue.device])
    with pytest.raises(ValueError, match="series.*context"):
        clathra.peaks.find(series, 1, 1, device=cl.CommandQueue(other))
