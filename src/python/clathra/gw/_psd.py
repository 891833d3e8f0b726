"""Power spectral densities, as in `pycbc.psd`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clathra import _arguments
from clathra._device import DeviceLike, resolve
from clathra._extension import core
from clathra.errors import InvalidInputError
from clathra.gw import _series

AVERAGES = ("mean", "median", "median-mean")


def welch(
    timeseries: ArrayLike,
    seg_len: int = 4096,
    seg_stride: int = 2048,
    window: str = "hann",
    avg_method: str = "median",
    num_segments: int | None = None,
    require_exact_data_fit: bool = False,
    *,
    delta_t: float | None = None,
    device: DeviceLike = None,
) -> Any:
    """
    Estimate a one-sided power spectral density by Welch's method.

    Parameters
    ----------
    timeseries : array_like or pycbc.types.TimeSeries
        The strain.
    seg_len, seg_stride : int, default 4096 and 2048
        The length of each piece, and the distance between their starts, in samples.
    window : str, default "hann"
        No other is implemented.
    avg_method : {"median", "mean", "median-mean"}
        How the pieces are averaged.
    num_segments : int, optional
        The number of pieces, by default as many as fit. They are taken from the middle of the strain.
    require_exact_data_fit : bool, default False
        Whether samples that no piece covers are an error.
    delta_t : float, optional
        The spacing of an array's samples in seconds.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray of float64 or pycbc.types.FrequencySeries
        The PSD, whose bins are ``1 / (seg_len * delta_t)`` apart.
    """
    _arguments.fixed("window", window, "hann")
    series = _series.in_time("timeseries", timeseries, delta_t)
    length, stride = _arguments.integer("seg_len", seg_len, 1), _arguments.integer("seg_stride", seg_stride, 1)
    average, samples = _arguments.choice("avg_method", avg_method, AVERAGES), len(series.values)
    fitting = max(min(samples // stride, (samples - length) // stride + 1), 1)
    count = _arguments.optional(_arguments.integer, "num_segments", num_segments, 1) or fitting
    span = (count - 1) * stride + length
    if span > samples or (require_exact_data_fit and span < samples):
        raise InvalidInputError(f"{count} pieces span {span} samples, but timeseries has {samples}")
    first = (samples - span + 1) // 2
    middle = series._replace(values=series.values[first : first + span], epoch=series.epoch + first * series.spacing)
    settings = core.Welch(length * series.spacing, stride * series.spacing, average, count)
    values = settings.estimate(resolve(device)._core, middle.strain()).values()
    return middle.like("FrequencySeries", values, 1 / series.spacing / length)


def interpolate(
    series: ArrayLike, delta_f: float, length: int | None = None, *, old_delta_f: float | None = None
) -> Any:
    """
    Interpolate a PSD linearly to another spacing.

    Parameters
    ----------
    series : array_like or pycbc.types.FrequencySeries
        The PSD.
    delta_f : float
        The new spacing in Hz.
    length : int, optional
        The number of bins, by default those that reach the same frequency. Any beyond it repeat the last value.
    old_delta_f : float, optional
        The spacing of an array's bins in Hz.

    Returns
    -------
    ndarray of float64 or pycbc.types.FrequencySeries
        The PSD at the new spacing.
    """
    given = _series.in_frequency("series", series, old_delta_f, "old_delta_f")
    delta_f = _arguments.positive("delta_f", delta_f)
    bins = _arguments.optional(_arguments.integer, "length", length, 1, 2**30)
    values = core.Psd(given.values, given.spacing).interpolate(delta_f).values()[:bins]
    if bins is not None:
        values = np.pad(values, (0, bins - len(values)), constant_values=given.values[-1])
    return given.like("FrequencySeries", values, delta_f)


def inverse_spectrum_truncation(
    psd: ArrayLike,
    max_filter_len: int,
    which_spectrum: str = "invasd",
    low_frequency_cutoff: float | None = None,
    low_frequency_fill_value: float = 0.0,
    trunc_method: str | None = None,
    *,
    delta_f: float | None = None,
    device: DeviceLike = None,
) -> Any:
    """
    Smooth a PSD, so that the filter that whitens with it has a short impulse response.

    Parameters
    ----------
    psd : array_like or pycbc.types.FrequencySeries
        The PSD, from 0 to the Nyquist frequency.
    max_filter_len : int
        The length of the response in samples.
    which_spectrum : str, default "invasd"
        No other is implemented.
    low_frequency_cutoff : float, optional
        The filter is zero below this frequency in Hz.
    low_frequency_fill_value : float, default 0
        No other is implemented.
    trunc_method : {None, "hann"}
        The window that cuts the response off, by default a hard one.
    delta_f : float, optional
        The spacing of an array's bins in Hz.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray of float64 or pycbc.types.FrequencySeries
        The smoothed PSD.
    """
    _arguments.fixed("which_spectrum", which_spectrum, "invasd")
    _arguments.fixed("low_frequency_fill_value", low_frequency_fill_value, 0)
    given = _series.in_frequency("psd", psd, delta_f)
    noise = core.Psd(given.values, given.spacing)
    sample_rate = 2 * max(len(given.values) - 1, 1) * given.spacing
    seconds = _arguments.integer("max_filter_len", max_filter_len, 1) / sample_rate
    cutoff = _arguments.optional(_arguments.finite, "low_frequency_cutoff", low_frequency_cutoff, 0) or given.spacing
    smooth = noise.truncate(resolve(device)._core, seconds, cutoff, truncation("trunc_method", trunc_method))
    return given._replace(epoch=0.0).like("FrequencySeries", smooth.values(), given.spacing)


def truncation(name: str, method: object) -> str:
    return "hard" if method is None else _arguments.choice(name, method, ["hann"])
