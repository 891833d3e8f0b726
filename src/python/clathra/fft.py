"""
Discrete Fourier transforms of any length, with the arguments and results of `numpy.fft`.

As there, input in single precision is transformed in single precision, and any other in double.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clathra import _arguments, _arrays, _cache
from clathra._arrays import Array
from clathra._device import DeviceLike, resolve
from clathra._extension import core
from clathra.errors import InvalidInputError

__all__ = ["fft", "ifft", "irfft", "next_fast_len", "rfft"]


def fft(
    a: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: NDArray[Any] | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """
    Compute the discrete Fourier transform.

    Parameters
    ----------
    a : array_like
        The series.
    n : int, optional
        The length of the transform. The axis is cut or padded with zeros to it.
    axis : int, default -1
        The axis to transform.
    norm : {"backward", "ortho", "forward"}, optional
        The direction that divides by n, by default "backward". With "ortho", each divides by its root.
    out : ndarray, optional
        An array for the result.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray
        The n complex bins.

    Examples
    --------
    >>> clathra.fft.fft([1, 1, 1, 1]).real
    array([4., 0., 0., 0.])
    """
    return _transform("fft", a, n, axis, norm, out, device)


def ifft(
    a: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: NDArray[Any] | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """
    Compute the inverse discrete Fourier transform.

    Parameters
    ----------
    a : array_like
        The bins.
    n : int, optional
        The length of the transform. The axis is cut or padded with zeros to it.
    axis : int, default -1
        The axis to transform.
    norm : {"backward", "ortho", "forward"}, optional
        The direction that divides by n, by default "backward". With "ortho", each divides by its root.
    out : ndarray, optional
        An array for the result.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray
        The n complex samples.

    Examples
    --------
    >>> clathra.fft.ifft([4, 0, 0, 0]).real
    array([1., 1., 1., 1.])
    """
    return _transform("ifft", a, n, axis, norm, out, device)


def rfft(
    a: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: NDArray[Any] | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """
    Compute the discrete Fourier transform of a real series.

    Parameters
    ----------
    a : array_like
        The real series.
    n : int, optional
        The length of the transform. The axis is cut or padded with zeros to it.
    axis : int, default -1
        The axis to transform.
    norm : {"backward", "ortho", "forward"}, optional
        The direction that divides by n, by default "backward". With "ortho", each divides by its root.
    out : ndarray, optional
        An array for the result.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray
        The ``n // 2 + 1`` complex bins of the frequencies that are not negative.

    Examples
    --------
    >>> clathra.fft.rfft([1, 1, 1, 1]).real
    array([4., 0., 0.])
    """
    return _transform("rfft", a, n, axis, norm, out, device)


def irfft(
    a: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: NDArray[Any] | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """
    Compute the inverse of `rfft`.

    Parameters
    ----------
    a : array_like
        The bins of the frequencies that are not negative.
    n : int, optional
        The length of the result, by default ``2 * (m - 1)`` for m bins. The bins are cut or padded to ``n // 2 + 1``.
    axis : int, default -1
        The axis to transform.
    norm : {"backward", "ortho", "forward"}, optional
        The direction that divides by n, by default "backward". With "ortho", each divides by its root.
    out : ndarray, optional
        An array for the result.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray
        The n real samples.

    Examples
    --------
    >>> clathra.fft.irfft([4, 0, 0])
    array([1., 1., 1., 1.])
    """
    return _transform("irfft", a, n, axis, norm, out, device)


def next_fast_len(target: int) -> int:
    """
    Find a length to pad to. Lengths with a prime factor above 7 take about five times as long as their neighbours.

    Parameters
    ----------
    target : int
        The least length, at most ``2**24``.

    Returns
    -------
    int
        The next length that has only the factors 2, 3, 5 and 7.
    """
    return core.next_length(_arguments.integer("target", target, 0, 2**24)) or 0


def _transform(form: str, a: Any, n: int | None, axis: int, norm: str | None, out: Any, device: DeviceLike) -> Array:
    array = _arrays.numbers("a", a)
    if array.ndim == 0:
        raise InvalidInputError("a must have at least one axis, but is a scalar")
    axis = _arguments.integer("axis", axis, -array.ndim, array.ndim - 1) % array.ndim
    found, is_last = array.shape[axis], axis == array.ndim - 1
    length = _arguments.integer("n", n, 1, 2**24) if n is not None else 2 * (found - 1) if form == "irfft" else found
    if length < 1:
        raise InvalidInputError(f"a has {found} values along the axis, which is too few for {form}")
    norm = _arguments.choice("norm", "backward" if norm is None else norm, ("backward", "ortho", "forward"))
    scale = length**-0.5 if norm == "ortho" else 1 / length if (norm == "backward") == form.startswith("i") else 1.0

    real, bins = (length, _arrays.real_like(array.dtype)), (length // 2 + 1, _arrays.complex_like(array.dtype))
    whole = (length, bins[1])
    (taken, input_type), (given, output_type) = {"rfft": (real, bins), "irfft": (bins, real)}.get(form, (whole, whole))
    if not isinstance(array, np.ndarray) and (taken != found or not is_last):
        raise InvalidInputError("a is a PyOpenCL array, so axis must be its last, and n must keep its length")
    array = array if is_last else np.moveaxis(array, axis, -1)
    if taken != found:
        array = np.pad(array[..., :taken], [(0, 0)] * (array.ndim - 1) + [(0, max(taken - found, 0))])

    chosen, batch = resolve(device, array), array.shape[:-1]
    rows = math.prod(batch)
    series = _arrays.contiguous("a", array, input_type, chosen).reshape(rows, taken)
    result = _arrays.empty((*batch, given), output_type, series, chosen)
    is_double = bins[1] == _arrays.COMPLEX128

    def prepare(kept: core.Fft | None) -> core.Fft:
        return kept or core.Fft(chosen._core, (rows, length), is_double)

    key, flat = (core.Fft, rows, length, is_double), result.reshape(rows, given)
    _cache.reuse(chosen, key, prepare, lambda pinned: pinned.run(form, series, flat, scale))
    result = _arrays.finished(result, a) if is_last else np.moveaxis(result, -1, axis)
    if out is None:
        return result
    if (
        not isinstance(out, np.ndarray)
        or not isinstance(result, np.ndarray)
        or not np.can_cast(result.dtype, out.dtype, "same_kind")
    ):
        raise _arguments.wrong_type("out", f"a NumPy array that can hold {result.dtype}, for input on the host", out)
    _arrays.require_shape("out", out, result.shape)
    out[...] = result
    return out
