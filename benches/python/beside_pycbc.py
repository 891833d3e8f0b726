"""PyCBC on all cores, with measured FFTW plans."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pycbc import events, filter, scheme, types
from pycbc.fft import backend_cpu, fftw
from workloads import Row, compare, noise

import clathra

LENGTH, DELTA_F, WINDOW = 1 << 20, 1 / 256, 4096


def in_scheme() -> Iterator[Row]:
    series = types.TimeSeries(noise(1 << 24), delta_t=1)
    series[1000] = 8
    finder = events.ThresholdCluster(series)
    yield compare(
        "peaks.find, 2^24",
        lambda: clathra.peaks.find(series, 5.5, WINDOW)[0],
        "PyCBC",
        lambda: finder.threshold_and_cluster(5.5, WINDOW)[1],
        0,
    )

    templates = [types.FrequencySeries(row, delta_f=DELTA_F) for row in noise(16, LENGTH // 2 + 1, seed=2)]
    data = types.FrequencySeries(noise(LENGTH // 2 + 1), delta_f=DELTA_F) + templates[-1] * np.float32(0.02)
    psd = types.FrequencySeries(np.full(len(data), 4 * DELTA_F, np.float32), delta_f=DELTA_F)
    yield compare(
        "matched_filter, 2^20",
        lambda: clathra.gw.matched_filter(templates[0], data, psd, 30),
        "PyCBC",
        lambda: filter.matched_filter(templates[0], data, psd, 30),
        1e-5,
    )

    # Both have prepared the bank, as a search does.
    bank = clathra.gw.MatchedFilter(templates, psd, 30, start=0, end=LENGTH, window=WINDOW)
    norms = [filter.sigmasq(template, psd, 30) for template in templates]
    snr, product = types.zeros(LENGTH, np.complex64), types.zeros(LENGTH, np.complex64)
    clusterer = events.ThresholdCluster(snr)

    def search() -> Any:
        whitened, found = data / psd, []
        for template, sigmasq in zip(templates, norms, strict=True):
            _, _, norm = filter.matched_filter_core(template, whitened, None, 30, None, sigmasq, snr, product)
            found.append(clusterer.threshold_and_cluster(7 / norm, WINDOW)[0] * norm)
        return np.concatenate(found)

    yield compare("MatchedFilter.run, 16 templates of 2^20", lambda: bank.run(data, 7).snr, "PyCBC", search, 1e-5)


def rows() -> Iterator[Row]:
    with scheme.CPUScheme(num_threads=clathra.Device().compute_units):
        if backend_cpu.get_backend() is not fftw:
            raise SystemExit("PyCBC does not use FFTW here, so it is no fair peer; install libfftw3-dev")
        fftw.set_measure_level(1)
        yield from in_scheme()
