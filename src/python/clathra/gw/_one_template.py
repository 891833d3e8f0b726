"""The filter of one template, as in `pycbc.filter`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clathra import _arguments, _arrays, _cache
from clathra._arrays import Array
from clathra._device import Device, DeviceLike, resolve
from clathra._extension import core
from clathra.gw import _spectra
from clathra.gw._filter import band_of, bank_of, snr_series
from clathra.gw._spectra import Spectrum


def matched_filter(
    template: ArrayLike,
    data: ArrayLike,
    psd: ArrayLike | None = None,
    low_frequency_cutoff: float | None = None,
    high_frequency_cutoff: float | None = None,
    sigmasq: float | None = None,
    *,
    delta_f: float | None = None,
    device: DeviceLike = None,
) -> Array:
    """
    Compute the complex signal-to-noise ratio of data for one template.

    Parameters
    ----------
    template : array_like, pycbc.types.FrequencySeries or pycbc.types.TimeSeries
        The template. An array is its spectrum.
    data : array_like, pycbc.types.FrequencySeries or pycbc.types.TimeSeries
        The data. An array is their complex spectrum.
    psd : array_like or pycbc.types.FrequencySeries, optional
        The noise's one-sided power spectral density, by default 1.
    low_frequency_cutoff, high_frequency_cutoff : float, optional
        The band in Hz, by default from the first bin above 0 to the last.
    sigmasq : float, optional
        The template's normalisation, by default its noise-weighted power.
    delta_f : float, optional
        The spacing of the bins in Hz. It is needed only if no argument has it.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray of complex64 or pycbc.types.TimeSeries
        The N samples. If `data` is a PyCBC series, they are a series of its precision and epoch. The filter wraps
        round, so the samples near the two ends are not valid.
    """
    chosen = resolve(device, data, template, psd)
    wanted, segment = _spectra.template("template", template, chosen), _spectra.data(data, chosen)
    _arrays.require_shape("data", segment.values, wanted.values.shape[1:])
    sigmasq = _arguments.optional(_arguments.positive, "sigmasq", sigmasq)

    def use(pinned: core.Filter) -> Array:
        snr = snr_series(pinned, segment, segment.complex(chosen), 0, chosen)
        return snr if sigmasq is None else snr * math.sqrt(pinned.sigmasq()[0] / sigmasq)

    return _with_one(wanted, psd, (low_frequency_cutoff, high_frequency_cutoff), delta_f, [segment], chosen, use)


def sigmasq(
    htilde: ArrayLike,
    psd: ArrayLike | None = None,
    low_frequency_cutoff: float | None = None,
    high_frequency_cutoff: float | None = None,
    *,
    delta_f: float | None = None,
    device: DeviceLike = None,
) -> float:
    """
    Compute a template's noise-weighted power, ``4 * delta_f * sum(abs(h)**2 / psd)``.

    Parameters
    ----------
    htilde : array_like, pycbc.types.FrequencySeries or pycbc.types.TimeSeries
        The template. An array is its spectrum.
    psd : array_like or pycbc.types.FrequencySeries, optional
        The noise's one-sided power spectral density, by default 1.
    low_frequency_cutoff, high_frequency_cutoff : float, optional
        The band in Hz, by default from the first bin above 0 to the last.
    delta_f : float, optional
        The spacing of the bins in Hz. It is needed only if no argument has it.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    float
        The power.
    """
    chosen, cutoffs = resolve(device, htilde, psd), (low_frequency_cutoff, high_frequency_cutoff)
    wanted = _spectra.template("htilde", htilde, chosen)
    return float(_with_one(wanted, psd, cutoffs, delta_f, [], chosen, lambda pinned: pinned.sigmasq()[0]))


def sigma(
    htilde: ArrayLike,
    psd: ArrayLike | None = None,
    low_frequency_cutoff: float | None = None,
    high_frequency_cutoff: float | None = None,
    *,
    delta_f: float | None = None,
    device: DeviceLike = None,
) -> float:
    """
    Compute the root of `sigmasq`, which is the template's expected SNR.

    Parameters
    ----------
    htilde : array_like, pycbc.types.FrequencySeries or pycbc.types.TimeSeries
        The template. An array is its spectrum.
    psd : array_like or pycbc.types.FrequencySeries, optional
        The noise's one-sided power spectral density, by default 1.
    low_frequency_cutoff, high_frequency_cutoff : float, optional
        The band in Hz, by default from the first bin above 0 to the last.
    delta_f : float, optional
        The spacing of the bins in Hz. It is needed only if no argument has it.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    float
        The expected SNR.
    """
    return math.sqrt(sigmasq(htilde, psd, low_frequency_cutoff, high_frequency_cutoff, delta_f=delta_f, device=device))


def _with_one(
    template: Spectrum,
    psd: Any,
    cutoffs: tuple[float | None, float | None],
    delta_f: float | None,
    others: list[Spectrum],
    device: Device,
    use: Callable[[core.Filter], Any],
) -> Any:
    """Passes `use` a filter whose bank is this one template."""
    bins = template.values.shape[1]
    noise = _spectra.psd(np.ones(bins, np.float32) if psd is None else psd)
    band = band_of(_spectra.common_delta_f(delta_f, template, noise, *others), *cutoffs)
    bank = bank_of(template, noise, None, device)

    def prepare(kept: core.Filter | None) -> core.Filter:
        if kept is None:
            return core.Filter(device._core, bank, band, (0, 0, 2 * max(bins - 1, 0)), "threshold", None, None)
        kept.update(bank)
        return kept

    return _cache.reuse(device, (core.Filter, bins, band), prepare, use)
