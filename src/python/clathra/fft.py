"""
Discrete Fourier transforms of any length, with the arguments and results of `numpy.fft`.

As there, input in single precision is transformed in single precision, and any other in double.
A transform of all three axes of a grid stays on the device if its lengths are at most 4096 and have only the factors 2,
3, 5 and 7. Others go axis by axis.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

from clathra import _arguments
from clathra._arrays import Array
from clathra._device import DeviceLike
from clathra._extension import core
from clathra._transforms import along_axes, along_axis

__all__ = ["fft", "fftn", "ifft", "ifftn", "irfft", "irfftn", "next_fast_len", "rfft", "rfftn"]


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
    return along_axis("fft", a, n, axis, norm, out, device)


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
    return along_axis("ifft", a, n, axis, norm, out, device)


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
    return along_axis("rfft", a, n, axis, norm, out, device)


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
    return along_axis("irfft", a, n, axis, norm, out, device)


def fftn(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
    out: NDArray[Any] | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """
    Compute the discrete Fourier transform along several axes.

    Parameters
    ----------
    a : array_like
        The grid.
    s : sequence of int, optional
        The length of the transform along each axis, which is cut or padded with zeros to it.
    axes : sequence of int, optional
        The axes to transform: by default all, or the last ``len(s)``.
    norm : {"backward", "ortho", "forward"}, optional
        The direction that divides by the number of points, by default "backward". With "ortho", each divides by its
        root.
    out : ndarray, optional
        An array for the result.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray
        The complex bins.

    Examples
    --------
    >>> clathra.fft.fftn([[[1, 1], [1, 1]]]).real.ravel()
    array([4., 0., 0., 0.])
    """
    return along_axes("fft", a, s, axes, norm, out, device)


def ifftn(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
    out: NDArray[Any] | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """
    Compute the inverse of `fftn`.

    Parameters
    ----------
    a : array_like
        The bins.
    s : sequence of int, optional
        The length of the transform along each axis, which is cut or padded with zeros to it.
    axes : sequence of int, optional
        The axes to transform: by default all, or the last ``len(s)``.
    norm : {"backward", "ortho", "forward"}, optional
        The direction that divides by the number of points, by default "backward". With "ortho", each divides by its
        root.
    out : ndarray, optional
        An array for the result.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray
        The complex grid.

    Examples
    --------
    >>> clathra.fft.ifftn([[[4, 0], [0, 0]]]).real.ravel()
    array([1., 1., 1., 1.])
    """
    return along_axes("ifft", a, s, axes, norm, out, device)


def rfftn(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
    out: NDArray[Any] | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """
    Compute the discrete Fourier transform of a real grid along several axes.

    Parameters
    ----------
    a : array_like
        The real grid.
    s : sequence of int, optional
        The length of the transform along each axis, which is cut or padded with zeros to it.
    axes : sequence of int, optional
        The axes to transform: by default all, or the last ``len(s)``.
    norm : {"backward", "ortho", "forward"}, optional
        The direction that divides by the number of points, by default "backward". With "ortho", each divides by its
        root.
    out : ndarray, optional
        An array for the result.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray
        The complex bins, with ``s[-1] // 2 + 1`` along the last of the axes.

    Examples
    --------
    >>> clathra.fft.rfftn(np.ones((4, 6, 9))).shape
    (4, 6, 5)
    """
    return along_axes("rfft", a, s, axes, norm, out, device)


def irfftn(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
    out: NDArray[Any] | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """
    Compute the inverse of `rfftn`.

    Parameters
    ----------
    a : array_like
        The bins, with only the frequencies that are not negative along the last of the axes.
    s : sequence of int, optional
        The length of the result along each axis. Along the last it is by default ``2 * (m - 1)`` for m bins.
    axes : sequence of int, optional
        The axes to transform: by default all, or the last ``len(s)``.
    norm : {"backward", "ortho", "forward"}, optional
        The direction that divides by the number of points, by default "backward". With "ortho", each divides by its
        root.
    out : ndarray, optional
        An array for the result.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray
        The real grid.

    Examples
    --------
    >>> clathra.fft.irfftn(np.ones((4, 6, 5)), (4, 6, 9)).shape
    (4, 6, 9)
    """
    return along_axes("irfft", a, s, axes, norm, out, device)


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
