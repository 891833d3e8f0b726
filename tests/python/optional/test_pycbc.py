"""PyCBC's series as input, beside PyCBC's own results. It needs the reference cases too."""

import numpy as np
import pytest
from pycbc import events, filter, noise, psd, types, waveform
from test_cases import cases, check_filter, check_peaks, settings

from clathra import gw, peaks

EPOCH = 1126259446.25


@pytest.fixture(scope="module")
def problem():
    spectrum = psd.aLIGOZeroDetHighPower(8193, 1 / 8, 15)
    strain = noise.noise_from_psd(16384, 1 / 2048, spectrum, seed=1)
    strain.start_time = EPOCH
    template, _ = waveform.get_fd_waveform(
        approximant="TaylorF2", mass1=9, mass2=9, distance=600, f_lower=25, delta_f=1 / 8
    )
    template.resize(8193)
    return template, strain + template.cyclic_time_shift(5).to_timeseries().numpy(), spectrum


@pytest.mark.parametrize("in_time", [True, False])
def test_the_snr_is_pycbcs(problem, in_time):
    template, strain, spectrum = problem
    arguments = template, strain if in_time else strain.to_frequencyseries(), spectrum, 25, 800
    found, expected = gw.matched_filter(*arguments), filter.matched_filter(*arguments)
    assert isinstance(found, types.TimeSeries) and abs(found - expected).max() < 1e-4
    assert (found.start_time, found.delta_t, found.dtype) == (expected.start_time, expected.delta_t, expected.dtype)
    assert gw.sigma(template, spectrum, 25) == pytest.approx(filter.sigma(template, spectrum, 25))


def test_triggers_are_pycbcs_and_have_gps_times(problem):
    template, strain, spectrum = problem
    snr = filter.matched_filter(template, strain, spectrum, 25).astype(np.complex64)
    values, indices = events.ThresholdCluster(snr).threshold_and_cluster(3.0, 512)
    assert len(indices) > 2 and np.array_equal(peaks.find(snr, 3.0, 512), (indices, values))
    found = gw.MatchedFilter([template], spectrum, 25, start=0, end=16384, window=512).run(strain, 3)
    assert np.allclose(found.time, snr.sample_times.numpy()[indices], rtol=0, atol=1e-6)


def test_series_of_different_spacing_are_refused(problem):
    template, strain, spectrum = problem
    with pytest.raises(ValueError, match="psd"):
        gw.matched_filter(template, strain, types.FrequencySeries(spectrum.numpy(), delta_f=0.25), 25)


@cases("peaks", "psd.npy")
def test_filter_cases(folder):
    check_filter(folder, lambda values: types.FrequencySeries(values, delta_f=settings(folder)["delta_f"]))


@cases("peaks", "series.npy")
def test_peak_cases(folder):
    # PyCBC has no empty time series.
    check_peaks(folder, lambda values: types.TimeSeries(values, delta_t=1) if len(values) else types.Array(values))
