"""The matched filter, with a bank of the user's own waveforms. Its transform is in single precision."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clathra import _arguments, _arrays
from clathra._arrays import Array
from clathra._device import Device, DeviceLike, resolve
from clathra._extension import core
from clathra.errors import InvalidInputError
from clathra.gw import _spectra
from clathra.gw._spectra import Spectrum


class Triggers(NamedTuple):
    """
    What a search found, ordered by template and then by index.

    Attributes
    ----------
    template : ndarray of int64
        The template's row in the bank.
    sample : ndarray of int64
        The sample's index in the whole series.
    time : ndarray of float64
        The sample's time in seconds, counted from the data's epoch if it has one and otherwise from 0.
    snr : ndarray of complex64
        The complex signal-to-noise ratio.
    sigmasq : ndarray of float64
        The template's noise-weighted power.
    chisq : ndarray of float32 or None
        The power chi-squared, if bins were asked for. With p bins it has ``2 * p - 2`` degrees of freedom.
    """

    template: NDArray[np.int64]
    sample: NDArray[np.int64]
    time: NDArray[np.float64]
    snr: NDArray[np.complex64]
    sigmasq: NDArray[np.float64]
    chisq: NDArray[np.float32] | None


class MatchedFilter:
    """
    A bank of templates on the device, which filters segments of data and clusters their triggers.

    Parameters
    ----------
    templates : array_like or sequence of pycbc.types.FrequencySeries
        One template in each row.
    psd : array_like or pycbc.types.FrequencySeries
        The noise's one-sided power spectral density. An infinite bin is a notch.
    low_frequency_cutoff, high_frequency_cutoff : float, optional
        The band in Hz, by default from the first bin above 0 to the last.
    start, end : int
        The samples to search. The filter wraps round, so start after the longest template plus the PSD's impulse
        response, and end one impulse response before the last sample.
    window : int
        The length of a block for clustering, in samples.
    mode : str, default "symmetric"
        The rule for clustering: see `clathra.peaks.find`.
    chisq_bins : int or array_like, optional
        The number of bins of the power chi-squared, or for each template a row of their edges, as frequency bins.
    delta_f : float, optional
        The spacing of the bins in Hz. It is needed only if neither the templates nor the PSD have it.
    memory_limit : int, optional
        The most bytes to use on the device. A larger bank is uploaded in batches during each run.
    device : Device, str or int, optional
        The device to run on.
    """

    def __init__(
        self,
        templates: Any,
        psd: ArrayLike,
        low_frequency_cutoff: float | None = None,
        high_frequency_cutoff: float | None = None,
        *,
        start: int,
        end: int,
        window: int,
        mode: str = "symmetric",
        chisq_bins: int | ArrayLike | None = None,
        delta_f: float | None = None,
        memory_limit: int | None = None,
        device: DeviceLike = None,
    ) -> None:
        self._device = resolve(device, templates, psd)
        rows, noise = _spectra.bank(templates, self._device), _spectra.psd(psd)
        self._delta_f, self._bins = _spectra.common_delta_f(delta_f, rows, noise), rows.values.shape[1]
        has_edges = chisq_bins is not None and _arrays.numbers("chisq_bins", chisq_bins).ndim > 0
        self._edges = _edges(chisq_bins, len(rows.values)) if has_edges else None
        self._pinned = core.Filter(
            self._device._core,
            bank_of(rows, noise, self._edges, self._device),
            band_of(self._delta_f, low_frequency_cutoff, high_frequency_cutoff),
            (_arguments.integer("window", window), _arguments.integer("start", start), _arguments.integer("end", end)),
            _arguments.text("mode", mode),
            None if has_edges else _arguments.optional(_arguments.integer, "chisq_bins", chisq_bins, 1),
            _arguments.optional(_arguments.integer, "memory_limit", memory_limit),
        )

    @property
    def sigmasq(self) -> NDArray[np.float64]:
        """Each template's noise-weighted power."""
        return self._pinned.sigmasq()

    @property
    def whitened_variance(self) -> float | None:
        """The variance of the last segment once whitened, which is near 1 if the PSD describes its noise."""
        return self._pinned.whitened_variance()

    def run(self, data: ArrayLike, threshold: float, *, progress: Callable[[int], object] | None = None) -> Triggers:
        """
        Filter a segment with every template.

        Parameters
        ----------
        data : array_like, pycbc.types.FrequencySeries or pycbc.types.TimeSeries
            The segment. An array is its complex spectrum.
        threshold : float
            A trigger's SNR has a magnitude above this.
        progress : callable, optional
            Called after each batch with the number of templates that are done.

        Returns
        -------
        Triggers
            The clustered triggers.
        """
        values, epoch, shape = data, 0.0, (self._bins,)
        if not (_arrays.is_ready(data, _arrays.COMPLEX64, shape) or _arrays.is_ready(data, _arrays.COMPLEX128, shape)):
            segment, values = self._segment(data)
            epoch = 0.0 if segment.epoch is None else float(segment.epoch)
        if type(threshold) is not float or progress is not None:
            threshold, progress = _arguments.real("threshold", threshold), _arguments.function("progress", progress)
        return Triggers._make(self._pinned.run(values, threshold, epoch, progress))

    def snr(self, data: ArrayLike, template: int = 0) -> Array:
        """
        Compute one template's whole SNR series.

        Parameters
        ----------
        data : array_like, pycbc.types.FrequencySeries or pycbc.types.TimeSeries
            The segment. An array is its complex spectrum.
        template : int, default 0
            The template's row in the bank.

        Returns
        -------
        ndarray of complex64 or pycbc.types.TimeSeries
            The N samples, as a series if `data` is one.
        """
        segment, values = self._segment(data)
        return snr_series(self._pinned, segment, values, _arguments.integer("template", template), self._device)

    def update(self, templates: Any, psd: ArrayLike) -> None:
        """
        Replace the templates and the PSD, and keep the plan.

        Parameters
        ----------
        templates : array_like or sequence of pycbc.types.FrequencySeries
            As many templates as before, of as many bins.
        psd : array_like or pycbc.types.FrequencySeries
            The PSD.
        """
        rows, noise = _spectra.bank(templates, self._device), _spectra.psd(psd)
        _arrays.require_shape("templates", rows.values, (len(self.sigmasq), self._bins))
        _spectra.common_delta_f(self._delta_f, rows, noise)
        self._pinned.update(bank_of(rows, noise, self._edges, self._device))

    def update_psd(self, psd: ArrayLike) -> None:
        """
        Replace the PSD alone. The templates are weighted anew on the device, so this is far faster than `update`.

        Parameters
        ----------
        psd : array_like or pycbc.types.FrequencySeries
            The PSD.
        """
        noise = _spectra.psd(psd)
        _spectra.common_delta_f(self._delta_f, noise)
        self._pinned.update_psd(_noise(noise, self._bins, self._device))

    def _segment(self, data: Any) -> tuple[Spectrum, Any]:
        segment = _spectra.data(data, self._device)
        _spectra.common_delta_f(self._delta_f, segment)
        _arrays.require_shape("data", segment.values, (self._bins,))
        return segment, segment.complex(self._device)


def snr_series(pinned: core.Filter, segment: Spectrum, values: Any, template: int, device: Device) -> Array:
    length = 2 * (values.shape[0] - 1)
    snr = _arrays.empty((length,), _arrays.COMPLEX64, values, device)
    pinned.snr(values, template, snr)
    if segment.delta_f is None:
        return _arrays.finished(snr, segment.values)
    samples, delta_t = snr.astype(values.dtype, copy=False), 1 / (length * segment.delta_f)
    return sys.modules["pycbc.types"].TimeSeries(samples, delta_t=delta_t, epoch=segment.epoch, copy=False)


def band_of(delta_f: float, low: float | None, high: float | None) -> tuple[float, float, float]:
    low = _arguments.optional(_arguments.real, "low_frequency_cutoff", low)
    return delta_f, low or 0.0, _arguments.optional(_arguments.real, "high_frequency_cutoff", high) or 0.0


def bank_of(templates: Spectrum, psd: Spectrum, edges: NDArray[Any] | None, device: Device) -> core.Bank:
    return core.Bank(templates.complex(device), _noise(psd, templates.values.shape[1], device), edges)


def _noise(psd: Spectrum, bins: int, device: Device) -> Any:
    # As in PyCBC, a PSD may reach past the templates' last bin.
    values = psd.values[:bins]
    _arrays.require_shape("psd", values, (bins,))
    return _arrays.contiguous("psd", values, _arrays.real_like(values.dtype), device)


def _edges(given: Any, templates: int) -> NDArray[Any]:
    edges = _arrays.host("chisq_bins", given, _arrays.FLOAT64, (templates, None))
    if not ((edges >= 0) & (edges < 2**31) & (edges == np.floor(edges))).all():
        raise InvalidInputError("chisq_bins must hold the indices of frequency bins")
    return edges.astype(np.uintp)
