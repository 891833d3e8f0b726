"""The whole job of `pycbc_inspiral`, from an array of strain to triggers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clathra import _arrays
from clathra._arguments import choice, finite, function, integer, optional, positive
from clathra._device import DeviceLike, resolve
from clathra._extension import core
from clathra.errors import InvalidInputError
from clathra.gw import _bank, _psd, _series
from clathra.gw._spectra import is_series
from clathra.gw._triggers import SearchTriggers


class Search:
    """
    Strain that is conditioned, cut into segments and on the device, ready for any number of banks.

    The arguments are the options of `pycbc_inspiral`, with its defaults. Times are in seconds and frequencies in Hz.

    Parameters
    ----------
    strain : array_like or pycbc.types.TimeSeries
        The strain as it was recorded, with `pad_data` to spare at each end.
    low_frequency_cutoff : float
        The templates and the filter start here.
    snr_threshold : float
        A trigger's SNR has a magnitude above this.
    segment_length, segment_start_pad, segment_end_pad : float
        The length of a segment, and the time at its two ends that is not searched. The start pad must hold the longest
        template, and each pad should hold `psd_inverse_length` too.
    delta_t : float, optional
        The spacing of an array's samples.
    epoch : float, default 0
        The time of an array's first sample.
    pad_data : float, default 8
        The time that is dropped at each end after filtering.
    strain_high_pass : float, optional
        The frequency of the high-pass filter. A detector's strain needs one.
    sample_rate : float, optional
        The rate to resample to.
    gates : array_like, optional
        Gates to apply, as for `gate_data`.
    autogating_threshold : float, optional
        Gate wherever the whitened strain is above this.
    autogating_cluster, autogating_width, autogating_taper, autogating_pad : float, default 5, 0.25, 0.25 and 16
        The window that clusters glitches, their gates' half-width and taper, and the time skipped at each end.
    autogating_max_iterations : int, default 1
        The most rounds of gating.
    psd : array_like or pycbc.types.FrequencySeries, optional
        A fixed PSD. An array has rows of a frequency and a value. By default it is estimated from the strain.
    psd_estimation : {"median", "mean", "median-mean"}
        How the estimate's pieces are averaged.
    psd_segment_length, psd_segment_stride : float, optional
        The length of those pieces, which an estimate needs, and the distance between them, by default half of it.
    psd_num_segments : int, optional
        The number of pieces in an estimate, by default all. With fewer, each segment takes the nearest estimate.
    psd_inverse_length : float, optional
        The length to which the whitening filter is cut.
    invpsd_trunc_method : {None, "hann"}
        The window that cuts it, by default a hard one.
    trig_start_time, trig_end_time : float, optional
        The times to search, by default all that the pads leave.
    cluster_window : float, default 0
        The window that clusters each template's triggers. With 0 every sample above the threshold is one.
    cluster_function : {"findchirp", "symmetric"}
        The rule for clustering: see `clathra.peaks.find`.
    chisq_bins : int, default 0
        The number of bins of the power chi-squared, or 0 for none.
    newsnr_threshold : float, optional
        Keep only the triggers whose re-weighted SNR reaches this.
    device : Device, str or int, optional
        The device to run on.
    """

    def __init__(
        self,
        strain: ArrayLike,
        *,
        low_frequency_cutoff: float,
        snr_threshold: float,
        segment_length: float,
        segment_start_pad: float,
        segment_end_pad: float,
        delta_t: float | None = None,
        epoch: float | None = None,
        pad_data: float = 8,
        strain_high_pass: float | None = None,
        sample_rate: float | None = None,
        gates: ArrayLike = (),
        autogating_threshold: float | None = None,
        autogating_cluster: float = 5,
        autogating_width: float = 0.25,
        autogating_taper: float = 0.25,
        autogating_pad: float = 16,
        autogating_max_iterations: int = 1,
        psd: ArrayLike | None = None,
        psd_estimation: str = "median",
        psd_segment_length: float | None = None,
        psd_segment_stride: float | None = None,
        psd_num_segments: int | None = None,
        psd_inverse_length: float | None = None,
        invpsd_trunc_method: str | None = None,
        trig_start_time: float | None = None,
        trig_end_time: float | None = None,
        cluster_window: float = 0,
        cluster_function: str = "findchirp",
        chisq_bins: int = 0,
        newsnr_threshold: float | None = None,
        device: DeviceLike = None,
    ) -> None:
        conditioning = core.Conditioning(
            finite("pad_data", pad_data, 0),
            optional(finite, "strain_high_pass", strain_high_pass, 0) or None,
            optional(positive, "sample_rate", sample_rate),
            _series.gates("gates", gates),
            optional(positive, "autogating_threshold", autogating_threshold),
            (
                finite("autogating_cluster", autogating_cluster, 0),
                finite("autogating_width", autogating_width, 0),
                finite("autogating_taper", autogating_taper, 0),
                finite("autogating_pad", autogating_pad, 0),
            ),
            integer("autogating_max_iterations", autogating_max_iterations),
        )
        segmentation = core.Segmentation(
            positive("segment_length", segment_length),
            (finite("segment_start_pad", segment_start_pad, 0), finite("segment_end_pad", segment_end_pad, 0)),
            (optional(finite, "trig_start_time", trig_start_time), optional(finite, "trig_end_time", trig_end_time)),
            optional(finite, "psd_inverse_length", psd_inverse_length, 0) or None,
            _psd.truncation("invpsd_trunc_method", invpsd_trunc_method),
        )
        source = _source(psd, psd_estimation, psd_segment_length, psd_segment_stride, psd_num_segments)
        cutoff, chosen = positive("low_frequency_cutoff", low_frequency_cutoff), resolve(device)._core
        settings = (
            finite("snr_threshold", snr_threshold, 0),
            choice("cluster_function", cluster_function, ["findchirp", "symmetric"]),
            finite("cluster_window", cluster_window, 0),
            integer("chisq_bins", chisq_bins) or None,
            optional(finite, "newsnr_threshold", newsnr_threshold, 0) or None,
        )
        conditioned, self._gates = conditioning.apply(
            chosen, _series.in_time("strain", strain, delta_t, epoch).strain()
        )
        self._segments = segmentation.apply(chosen, conditioned, source, cutoff)
        self._search = core.Search(chosen, self._segments, *settings)

    @property
    def gates(self) -> NDArray[np.float64]:
        """The gates that autogating found, as rows of a time, a half-width and a taper."""
        return np.array(self._gates, np.float64).reshape(-1, 3)

    @property
    def searched_times(self) -> tuple[float, float]:
        """The start and the end of the time that is searched."""
        return self._segments.searched_times()

    @property
    def psds(self) -> list[NDArray[np.float64]]:
        """Each segment's PSD, whose bins are ``1 / segment_length`` apart."""
        estimates, chosen = self._segments.psds()
        return [estimates[index] for index in chosen]

    def check(self, bank: Any, approximant: str | Sequence[str] | None = None) -> None:
        """
        Raise what `run` would raise for a wrong template, such as one that is longer than the start pad.

        Parameters
        ----------
        bank : dict of array_like, or structured ndarray
            As for `run`.
        approximant : str or sequence of str, optional
            As for `run`.
        """
        self._search.check(_bank.templates(bank, approximant))

    def run(
        self,
        bank: Any,
        approximant: str | Sequence[str] | None = None,
        *,
        progress: Callable[[int], object] | None = None,
    ) -> SearchTriggers:
        """
        Filter every segment with every template. The waveforms are made on the device, a batch at a time.

        Parameters
        ----------
        bank : dict of array_like, or structured ndarray
            The columns `mass1` and `mass2` in solar masses, and `spin1z` and `spin2z` unless they are 0.
        approximant : str or sequence of str, optional
            "SPAtmplt", "TaylorF2" or "IMRPhenomD", or several with conditions, such as
            ``["SPAtmplt:mtotal<4", "IMRPhenomD:else"]``. The default is the bank's column `approximant`.
        progress : callable, optional
            Called after each batch with the number of templates that are done.

        Returns
        -------
        SearchTriggers
            The clustered triggers.
        """
        return SearchTriggers._make(
            self._search.run(_bank.templates(bank, approximant), function("progress", progress))
        )


def search(
    strain: ArrayLike,
    bank: Any,
    approximant: str | Sequence[str] | None = None,
    *,
    progress: Callable[[int], object] | None = None,
    **options: Any,
) -> SearchTriggers:
    """
    Search strain for the signals of a bank of masses and spins, as `pycbc_inspiral` does.

    Parameters
    ----------
    strain : array_like or pycbc.types.TimeSeries
        The strain as it was recorded.
    bank : dict of array_like, or structured ndarray
        As for `Search.run`.
    approximant : str or sequence of str, optional
        As for `Search.run`.
    progress : callable, optional
        As for `Search.run`.
    **options
        The arguments of `Search`.

    Returns
    -------
    SearchTriggers
        The clustered triggers.
    """
    return Search(strain, **options).run(bank, approximant, progress=progress)


def _source(psd: Any, average: Any, length: Any, stride: Any, count: Any) -> core.PsdSource:
    average, count = choice("psd_estimation", average, _psd.AVERAGES), optional(integer, "psd_num_segments", count, 1)
    length, stride = optional(positive, "psd_segment_length", length), optional(positive, "psd_segment_stride", stride)
    if is_series(psd, "FrequencySeries"):
        series = _series.in_frequency("psd", psd, None)
        return core.PsdSource.fixed(core.Psd(series.values, series.spacing))
    if psd is not None:
        return core.PsdSource.table(_arrays.host("psd", psd, _arrays.FLOAT64, (None, 2)))
    if length is None:
        raise InvalidInputError("psd_segment_length must be given, to estimate the PSD, or else psd")
    return core.PsdSource.welch(core.Welch(length, stride or length / 2, average, count))
