"""Thresholding and clustering of complex series, as in `pycbc.events`."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clathra import _arguments, _arrays, _cache
from clathra._device import DeviceLike, resolve
from clathra._extension import core
from clathra.errors import InvalidInputError

__all__ = ["Peaks", "find"]

# One array of indices for a series, and a pair of them for a batch.
_Indices: TypeAlias = NDArray[np.int64] | Any


class Peaks:
    """
    The peak finder, planned for series of one shape.

    Parameters
    ----------
    shape : int or tuple of int
        The length of a series, or the rows and the length of a batch.
    window : int
        The length of a block, in samples.
    mode : str, default "symmetric"
        The rule for clustering: see `find`.
    start, end : int, optional
        The samples to search, by default all. Blocks begin at `start`.
    device : Device, str or int, optional
        The device to run on.
    """

    def __init__(
        self,
        shape: int | tuple[int, ...],
        window: int,
        mode: str = "symmetric",
        *,
        start: int = 0,
        end: int | None = None,
        device: DeviceLike = None,
    ) -> None:
        self._shape, self._device = tuple(_arguments.each(_arguments.integer, "shape", shape)), resolve(device)
        if len(self._shape) not in (1, 2):
            raise InvalidInputError(f"shape must have 1 or 2 axes, but is {self._shape}")
        self._pinned = core.Peaks(self._device._core, self._shape, *_settings(self._shape, window, mode, start, end))

    def run(self, series: ArrayLike, threshold: ArrayLike) -> tuple[_Indices, NDArray[np.complex64]]:
        """
        Find the triggers.

        Parameters
        ----------
        series : array_like
            A series or a batch of the planned shape.
        threshold : float or array_like
            A trigger's magnitude is above this. A batch may have one for each row.

        Returns
        -------
        indices : ndarray or tuple of ndarray
            As for `find`.
        values : ndarray of complex64
            The triggers' samples.
        """
        thresholds = (
            [threshold] if type(threshold) is float else _arguments.each(_arguments.real, "threshold", threshold)
        )
        if not _arrays.is_ready(series, _arrays.COMPLEX64, self._shape):
            given = _arrays.numbers("series", series)
            _arrays.require_shape("series", given, self._shape)
            series = _arrays.contiguous("series", given, _arrays.COMPLEX64, self._device)
            if not _arrays.is_single(given.dtype):
                _refuse_underflow(given, min(thresholds, default=np.inf))
        rows, indices, values = self._pinned.run(series, thresholds)
        return (indices if len(self._shape) == 1 else (rows, indices)), values


def find(
    series: ArrayLike,
    threshold: ArrayLike,
    window: int,
    mode: str = "symmetric",
    *,
    start: int = 0,
    end: int | None = None,
    device: DeviceLike = None,
) -> tuple[_Indices, NDArray[np.complex64]]:
    """
    Threshold and cluster a complex series, or each row of a batch.

    Parameters
    ----------
    series : array_like or pycbc.types.TimeSeries
        One series, or one in each row. It is searched in single precision.
    threshold : float or array_like
        A trigger's magnitude is above this. A batch may have one for each row.
    window : int
        The length of a block, in samples. The mode "threshold" does not use it.
    mode : str, default "symmetric"
        "symmetric" is PyCBC's `ThresholdCluster`, "threshold" its `threshold`, and "findchirp" that followed by
        `cluster_reduce`. The others are "window-max", "distance" and "symmetric-keep-ties".
    start, end : int, optional
        The samples to search, by default all. Blocks begin at `start`, and indices count from the series' beginning.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    indices : ndarray or tuple of ndarray
        The triggers' indices in rising order, such that ``series[indices]`` gives `values`. For a batch they are a
        pair of arrays, the rows and the columns, as from `numpy.nonzero`.
    values : ndarray of complex64
        The triggers' samples.

    Examples
    --------
    >>> clathra.peaks.find([1, 9j, 2, 0], threshold=5.5, window=2)
    (array([1]), array([0.+9.j], dtype=complex64))
    """
    array = _arrays.numbers("series", series, 1, 2)
    chosen = resolve(device, array)

    def prepare(kept: Peaks | None) -> Peaks:
        return kept or Peaks(array.shape, window, mode, start=start, end=end, device=chosen)

    def run(peaks: Peaks) -> tuple[_Indices, NDArray[np.complex64]]:
        return peaks.run(array, threshold)

    key = (Peaks, array.shape, _settings(array.shape, window, mode, start, end))
    return _cache.reuse(chosen, key, prepare, run)


def _settings(
    shape: tuple[int, ...], window: int, mode: str, start: int, end: int | None
) -> tuple[int, str, tuple[int, int]]:
    bounds = _arguments.integer("start", start), shape[-1] if end is None else _arguments.integer("end", end)
    return _arguments.integer("window", window), _arguments.text("mode", mode), bounds


def _refuse_underflow(series: Any, threshold: float) -> None:
    if 0 <= threshold < _arrays.LEAST_NORMAL:
        magnitudes = abs(series if isinstance(series, np.ndarray) else series.get())
        if ((magnitudes > threshold) & (magnitudes < _arrays.LEAST_NORMAL)).any():
            raise InvalidInputError(
                "series has a sample that is above the threshold, but too small for single precision; scale both"
            )
