"""The triggers of a whole search, and their ranking."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clathra import _arguments, _arrays
from clathra._extension import core


class SearchTriggers(NamedTuple):
    """
    What a whole search found, ordered by template and then by time.

    Attributes
    ----------
    template : ndarray of int64
        The template's row in the bank.
    end_time : ndarray of float64
        The time in seconds at which the signal ends. It is a GPS time if the strain's epoch is one.
    snr : ndarray of complex64
        The complex signal-to-noise ratio.
    chisq : ndarray of float32 or None
        The power chi-squared, if bins were asked for. With p bins it has ``2 * p - 2`` degrees of freedom.
    newsnr : ndarray of float32
        The SNR's magnitude, re-weighted by chi-squared if there is one.
    sigmasq : ndarray of float64
        The template's noise-weighted power at 1 Mpc.
    template_duration : ndarray of float64
        The template's length in seconds.
    """

    template: NDArray[np.int64]
    end_time: NDArray[np.float64]
    snr: NDArray[np.complex64]
    chisq: NDArray[np.float32] | None
    newsnr: NDArray[np.float32]
    sigmasq: NDArray[np.float64]
    template_duration: NDArray[np.float64]


def newsnr(snr: ArrayLike, reduced_x2: ArrayLike, q: float = 6.0, n: float = 2.0) -> Any:
    """
    Re-weight signal-to-noise ratios by their chi-squared, as `pycbc.events.ranking` does.

    Parameters
    ----------
    snr : float or array_like
        The magnitudes of the SNR.
    reduced_x2 : float or array_like
        As many values of chi-squared, each divided by its degrees of freedom.
    q, n : float, default 6 and 2
        No others are implemented.

    Returns
    -------
    float or ndarray of float64
        ``snr * ((1 + reduced_x2**3) / 2) ** (-1 / 6)`` where `reduced_x2` is above 1, and elsewhere `snr`.

    Examples
    --------
    >>> clathra.gw.newsnr([8, 8], [0.9, 2]).round(2)
    array([8.  , 6.23])
    """
    _arguments.fixed("q", q, 6)
    _arguments.fixed("n", n, 2)
    shape = _arrays.numbers("snr", snr, 0, 1).shape
    magnitudes = _arrays.host("snr", snr, _arrays.FLOAT64, shape)
    reduced = _arrays.host("reduced_x2", reduced_x2, _arrays.FLOAT64, shape)
    weighted = core.newsnr(magnitudes.ravel(), reduced.ravel())
    return weighted if shape else weighted[0]
