import tracemalloc

import numpy as np
import pytest
from problems import noise

import clathra
from clathra.peaks import Peaks, find


def test_indices_index_the_series(rng):
    batch = noise(rng, 3, 5000)
    indices, values = find(batch, [2.5, 3, 9], 0, "threshold")
    expected = np.nonzero(abs(batch) > np.array([[2.5], [3], [9]]))
    assert np.array_equal(indices, expected) and np.array_equal(batch[indices], values)


def test_blocks_begin_at_the_start(rng):
    series = noise(rng, 5000)
    indices, _ = find(series, 0, 100, "window_max", start=50, end=4050)
    assert np.array_equal(indices, 50 + 100 * np.arange(40) + abs(series[50:4050]).reshape(40, 100).argmax(1))


def test_any_order_stride_alignment_and_type_gives_the_same(rng):
    batch = rng.integers(-99, 99, (4, 30_000)).astype(np.complex64)
    shifted = np.frombuffer(b"\0" + batch.tobytes(), np.complex64, offset=1).reshape(batch.shape)
    half_aligned = np.concatenate([batch.ravel()[:1], batch.ravel()])[1:].reshape(batch.shape)
    forms = [np.asfortranarray(batch), batch.astype(">c8"), batch.astype(complex), batch.real.astype(np.int8)]
    expected = find(batch, 90, 50)
    assert len(expected[1]) > 100
    for form in [*forms, batch.repeat(2, 1)[:, ::2], batch.tolist(), shifted, half_aligned]:
        indices, values = find(form, 90, 50)
        assert np.array_equal(indices, expected[0]) and np.array_equal(values, expected[1])


def test_a_contiguous_array_is_not_copied_and_a_run_allocates_nothing(work):
    series = np.zeros(1 << 20, np.complex64)
    series[77] = 9
    series.flags.writeable = False
    peaks = Peaks(len(series), 4096)
    work()
    tracemalloc.start()
    indices, _ = peaks.run(series, 5.5)
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert indices.tolist() == [77] and most < 10_000 and work() == (0, 0)


def test_samples_that_single_precision_cannot_hold_are_refused():
    for sample, threshold in [(1e300, 5), (1e-60, 1e-61)]:
        with pytest.raises(clathra.InvalidInputError, match="series"):
            find([0, sample], threshold, 1)
    assert find([0, 1e-24, 1e-60], 1e-25, 1)[0].tolist() == [1]


def test_the_cache_stays_within_its_share_of_memory(monkeypatch):
    device = clathra.Device()
    clathra.clear_cache()
    monkeypatch.setattr(clathra._cache, "_SHARE_OF_MEMORY", 3e6 / device.memory_bytes)
    before = device.usage().bytes_in_use
    for length in range(100_000, 100_020):
        find(np.zeros(length), 1, 1000)
    assert 8e5 < device.usage().bytes_in_use - before <= 3e6
    clathra.clear_cache()
    assert device.usage().bytes_in_use == before
