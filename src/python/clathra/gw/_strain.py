"""The conditioning of strain, as in `pycbc.filter` and `pycbc.strain`."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from clathra import _arguments
from clathra._device import DeviceLike, resolve
from clathra.gw import _series


def highpass(
    timeseries: ArrayLike,
    frequency: float,
    filter_order: int = 8,
    attenuation: float = 0.1,
    *,
    delta_t: float | None = None,
) -> Any:
    """
    Remove low frequencies with a Butterworth filter, forwards and backwards.

    Parameters
    ----------
    timeseries : array_like or pycbc.types.TimeSeries
        The strain.
    frequency : float
        The frequency in Hz at which 0.9 of the power passes.
    filter_order : int, default 8
        No other is implemented.
    attenuation : float, default 0.1
        No other is implemented.
    delta_t : float, optional
        The spacing of an array's samples in seconds.

    Returns
    -------
    ndarray of float64 or pycbc.types.TimeSeries
        The filtered strain. The filter rings near both ends.
    """
    _arguments.fixed("filter_order", filter_order, 8)
    _arguments.fixed("attenuation", attenuation, 0.1)
    series = _series.in_time("timeseries", timeseries, delta_t)
    filtered = series.strain().high_pass(_arguments.positive("frequency", frequency))
    return series.like("TimeSeries", filtered.samples(), series.spacing)


def resample_to_delta_t(
    timeseries: ArrayLike, delta_t: float, method: str = "butterworth", *, old_delta_t: float | None = None
) -> Any:
    """
    Lower the sample rate by a whole factor.

    Parameters
    ----------
    timeseries : array_like or pycbc.types.TimeSeries
        The strain.
    delta_t : float
        The new spacing in seconds.
    method : {"butterworth", "ldas"}
        The low-pass filter. `pycbc_inspiral` and `Search` take the second.
    old_delta_t : float, optional
        The spacing of an array's samples in seconds.

    Returns
    -------
    ndarray of float64 or pycbc.types.TimeSeries
        The resampled strain. The filter spoils some samples at each end.
    """
    series = _series.in_time("timeseries", timeseries, old_delta_t, spacing_name="old_delta_t")
    delta_t = _arguments.positive("delta_t", delta_t)
    is_ldas, strain = _arguments.choice("method", method, ["butterworth", "ldas"]) == "ldas", series.strain()
    resample = strain.resample if is_ldas else strain.resample_butterworth
    return series.like("TimeSeries", resample(_series.rate(delta_t)).samples(), delta_t)


def gate_data(
    data: ArrayLike, gate_params: ArrayLike, *, delta_t: float | None = None, epoch: float | None = None
) -> Any:
    """
    Zero the strain around some times, with a taper on each side.

    Parameters
    ----------
    data : array_like or pycbc.types.TimeSeries
        The strain. A series is changed in place, as PyCBC does. An array is left as it is.
    gate_params : array_like
        For each gate its time, the time that is zeroed on each side, and the length of each taper, in seconds.
    delta_t : float, optional
        The spacing of an array's samples in seconds.
    epoch : float, default 0
        The time of an array's first sample.

    Returns
    -------
    ndarray of float64 or pycbc.types.TimeSeries
        The gated strain.
    """
    series = _series.in_time("data", data, delta_t, epoch)
    gated = series.strain().gate(_series.gates("gate_params", gate_params)).samples()
    if series.pycbc is None:
        return gated
    series.pycbc.data[:] = gated
    return series.pycbc


def detect_loud_glitches(
    strain: ArrayLike,
    psd_duration: float = 4.0,
    psd_stride: float = 2.0,
    psd_avg_method: str = "median",
    low_freq_cutoff: float = 30.0,
    threshold: float = 50.0,
    cluster_window: float = 5.0,
    corrupt_time: float = 4.0,
    high_freq_cutoff: float | None = None,
    output_intermediates: bool = False,
    *,
    delta_t: float | None = None,
    epoch: float | None = None,
    device: DeviceLike = None,
) -> list[float]:
    """
    Find the times at which the whitened strain is loud, for gating.

    Parameters
    ----------
    strain : array_like or pycbc.types.TimeSeries
        The strain.
    psd_duration, psd_stride : float, default 4 and 2
        The pieces of the PSD's estimate, in seconds. No others are implemented.
    psd_avg_method : str, default "median"
        No other is implemented.
    low_freq_cutoff : float, default 30
        The whitened strain starts at this frequency in Hz.
    threshold : float, default 50
        A glitch's magnitude is above this, in standard deviations.
    cluster_window : float, default 5
        Only the loudest sample within this many seconds counts.
    corrupt_time : float, default 4
        The seconds to leave out at each end.
    high_freq_cutoff : None
        No other is implemented.
    output_intermediates : bool, default False
        No other is implemented.
    delta_t : float, optional
        The spacing of an array's samples in seconds.
    epoch : float, default 0
        The time of an array's first sample.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    list of float
        The times of the glitches.
    """
    _arguments.fixed("psd_duration", psd_duration, 4)
    _arguments.fixed("psd_stride", psd_stride, 2)
    _arguments.fixed("psd_avg_method", psd_avg_method, "median")
    _arguments.fixed("high_freq_cutoff", high_freq_cutoff, None)
    _arguments.fixed("output_intermediates", output_intermediates, False)
    return (
        _series.in_time("strain", strain, delta_t, epoch)
        .strain()
        .find_glitches(
            resolve(device)._core,
            _arguments.positive("threshold", threshold),
            _arguments.finite("cluster_window", cluster_window, 0),
            _arguments.finite("corrupt_time", corrupt_time, 0),
            _arguments.positive("low_freq_cutoff", low_freq_cutoff),
        )
    )
