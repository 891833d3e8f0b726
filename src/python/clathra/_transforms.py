"""Checks NumPy's arguments for a Fourier transform, and runs it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from clathra import _arguments, _arrays, _cache
from clathra._arrays import Array
from clathra._device import DeviceLike, resolve
from clathra._extension import core
from clathra.errors import InvalidInputError


def along_axis(form: str, a: Any, n: int | None, axis: int, norm: str | None, out: Any, device: DeviceLike) -> Array:
    """`form` is the name of NumPy's function."""
    array = _arrays.numbers("a", a)
    if array.ndim == 0:
        raise InvalidInputError("a must have at least one axis, but is a scalar")
    axis = _arguments.integer("axis", axis, -array.ndim, array.ndim - 1) % array.ndim
    found, is_last = array.shape[axis], axis == array.ndim - 1
    length = _arguments.integer("n", n, 1, 2**24) if n is not None else 2 * (found - 1) if form == "irfft" else found
    if length < 1:
        raise InvalidInputError(f"a has {found} values along the axis, which is too few for {form}")
    scale = _scale(form, norm, length)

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
    return _delivered(_arrays.finished(result, a) if is_last else np.moveaxis(result, -1, axis), out)


def along_axes(form: str, a: Any, s: Any, axes: Any, norm: str | None, out: Any, device: DeviceLike) -> Array:
    """`form` names the transform along the last of the axes. The others are complex."""
    array = _arrays.numbers("a", a)
    if array.ndim == 0:
        raise InvalidInputError("a must have at least one axis, but is a scalar")
    s = None if s is None else _integers("s", s, -1, 2**24)
    if axes is None:
        axes = range(array.ndim)[-len(s) if s else 0 :]
    axes = [axis % array.ndim for axis in _integers("axes", axes, -array.ndim, array.ndim - 1)]
    if s is None:
        s = [-1] * (len(axes) - 1) + [2 * array.shape[axes[-1]] - 2 if form == "irfft" else -1]
    if len(s) != len(axes):
        raise InvalidInputError(f"s must have a length for each of {len(axes)} axes, but has {len(s)}")
    lengths = [array.shape[axis] if length == -1 else length for length, axis in zip(s, axes, strict=True)]
    if min(lengths) < 1:
        raise InvalidInputError(f"a and s must leave at least 1 point along each axis, but leave {lengths}")

    taken = (*lengths[:-1], lengths[-1] // 2 + 1 if form == "irfft" else lengths[-1])
    if axes == [0, 1, 2] and array.shape == taken and core.Fft3d.takes(lengths):
        return _delivered(_arrays.finished(_whole_grid(form, array, tuple(lengths), norm, device), a), out)
    if not isinstance(array, np.ndarray) and len(axes) > 1:
        raise InvalidInputError(
            "a is a PyOpenCL array, so it must be transformed along its last axis, or whole along all of three, with "
            "lengths of at most 4096 that have only the factors 2, 3, 5 and 7"
        )
    forms = [form.replace("r", "")] * (len(axes) - 1) + [form]
    steps = list(zip(forms, lengths, axes, strict=True))
    for step, length, axis in steps if form == "irfft" else reversed(steps):
        array = along_axis(step, array, length, axis, norm, None, device)
    return _delivered(array, out)


def _whole_grid(form: str, array: Any, shape: tuple[int, ...], norm: str | None, device: DeviceLike) -> Any:
    scale, chosen = _scale(form, norm, math.prod(shape)), resolve(device, array)
    real_type, complex_type = _arrays.real_like(array.dtype), _arrays.complex_like(array.dtype)
    grid = _arrays.contiguous("a", array, real_type if form == "rfft" else complex_type, chosen)
    given = (*shape[:2], shape[2] // 2 + 1) if form == "rfft" else shape
    result = _arrays.empty(given, real_type if form == "irfft" else complex_type, grid, chosen)
    settings = shape, "r" in form, real_type == _arrays.FLOAT64

    def prepare(kept: core.Fft3d | None) -> core.Fft3d:
        return kept or core.Fft3d(chosen._core, *settings)

    _cache.reuse(chosen, (core.Fft3d, settings), prepare, lambda pinned: pinned.run(form[0] == "i", grid, result))
    if scale != 1:
        result *= real_type.type(scale)
    return result


def _integers(name: str, values: Any, least: int, most: int) -> list[int]:
    if not isinstance(values, list | tuple | range) and not (isinstance(values, np.ndarray) and values.ndim == 1):
        raise _arguments.wrong_type(name, "a sequence of integers", values)
    if len(values) == 0:
        raise InvalidInputError(f"{name} must not be empty")
    return [_arguments.integer(name, value, least, most) for value in values]


def _scale(form: str, norm: str | None, points: int) -> float:
    norm = _arguments.choice("norm", "backward" if norm is None else norm, ("backward", "ortho", "forward"))
    return points**-0.5 if norm == "ortho" else 1 / points if (norm == "backward") == form.startswith("i") else 1.0


def _delivered(result: Any, out: Any) -> Array:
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
