"""The function and the class that convolve."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from clathra import _arguments, _arrays, _cache
from clathra._arrays import Array, DType
from clathra._device import Device, DeviceLike, is_on_device, resolve
from clathra._extension import core
from clathra.conv import _quantization
from clathra.conv._quantization import Quantization
from clathra.errors import InvalidInputError, InvalidTypeError


class _Settings(NamedTuple):
    strides: tuple[int, ...]
    pads: tuple[int, ...] | None
    dilations: tuple[int, ...]
    groups: int
    padding_mode: str
    layout: str
    math: str
    clamp: tuple[float, ...] | None
    slope: float | None
    arithmetic: tuple[Any, ...]


class Conv2d:
    """
    A convolution with fixed weights. It is planned once for each shape of input, and keeps the last eight plans.

    Parameters
    ----------
    weight, bias, stride, padding, dilation, groups, padding_mode, layout, math, activation, quantization : object
        As for `conv2d`. NumPy weights and biases are copied.
    device : Device, str or int, optional
        The device to run on.

    Examples
    --------
    >>> layer = clathra.conv.Conv2d(np.ones((16, 3, 3, 3)), padding="same", activation="relu")
    >>> layer(np.ones((1, 3, 8, 8))).shape
    (1, 16, 8, 8)
    """

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        stride: int | Sequence[int] = 1,
        padding: int | Sequence[int] | str = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
        *,
        padding_mode: str = "zeros",
        layout: str = "nchw",
        math: str = "exact",
        activation: str | float | tuple[float, float] | None = None,
        quantization: Quantization | None = None,
        device: DeviceLike = None,
    ) -> None:
        self._settings = _settings(
            stride, padding, dilation, groups, padding_mode, layout, math, activation, quantization
        )
        self._operands = [None if array is None else array.copy() for array in _operands(weight, bias)]
        has_device = device is not None or is_on_device(weight)
        self._device = resolve(device, weight) if has_device else None
        self._pinned: dict[Any, _Pinned] = {}
        self._last_on_host: _Pinned | None = None

    def __call__(self, input: ArrayLike) -> Array:
        """
        Convolve a batch of images, or one image.

        Parameters
        ----------
        input : array_like
            As for `conv2d`.

        Returns
        -------
        ndarray
            As for `conv2d`.
        """
        last = self._last_on_host
        if last is not None and _arrays.is_ready(input, last.input_dtype, last.input_shape):
            output = np.empty(last.shape, last.dtype)
            last.layer.run(input, output)
            return output
        given = _arrays.numbers("input", input, 2, 3, 4)
        device = self._device or resolve(None, given)
        images = _converted("input", given, self._settings, device)
        key = (id(device), images.shape, images.dtype)
        if (pinned := self._pinned.get(key)) is None:
            pinned = _Pinned(device, self._settings, self._operands, images)
            self._pinned = _cache.with_latest(self._pinned, key, pinned)
        self._last_on_host = pinned if type(given) is np.ndarray else last
        return pinned.run(images, input)


def conv2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    padding_mode: str = "zeros",
    layout: str = "nchw",
    math: str = "exact",
    activation: str | float | tuple[float, float] | None = None,
    quantization: Quantization | None = None,
    device: DeviceLike = None,
) -> Array:
    """
    Correlate images with filters, as `torch.nn.functional.conv2d` does.

    Parameters
    ----------
    input : array_like
        A batch of shape (N, C, H, W), or one image of shape (C, H, W) or (H, W).
    weight : array_like
        Filters of shape (K, C / groups, R, S). For images of one channel, (K, R, S) and (R, S) do too.
    bias : array_like, optional
        One value for each filter.
    stride : int or pair of int, default 1
        The step between outputs.
    padding : int, sequence of int, "valid" or "same", default 0
        The border on all sides, the pair for height and width, or four for top, left, bottom and right.
    dilation : int or pair of int, default 1
        The step between a filter's taps.
    groups : int, default 1
        The number of groups into which channels and filters are split.
    padding_mode : {"zeros", "reflect", "replicate"}, default "zeros"
        What the border holds.
    layout : {"nchw", "nhwc"}, default "nchw"
        With "nhwc" the channels come last, in the images and in the filters.
    math : {"exact", "fast", "tf32"}, default "exact"
        What a layer of floats may trade for speed. "exact" is as accurate as a plain sum in single precision.
    activation : "relu", float or pair of float, optional
        Applied to each output: a ReLU, a leaky ReLU of this slope, or a clamp to these bounds.
    quantization : Integer, QLinear or FixedPoint, optional
        Makes it a layer of 8-bit integers with this formula. Without it, integers are taken as floats.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray
        The output, with the input's axes. It is float16 for input of that type, and float32 for any other, double
        precision included. A PyTorch tensor as input gives a tensor.

    Examples
    --------
    >>> clathra.conv.conv2d([[1, 2, 4]], [[-1, 1]])
    array([[1., 2.]], dtype=float32)
    """
    settings = _settings(stride, padding, dilation, groups, padding_mode, layout, math, activation, quantization)
    given, operands = _arrays.numbers("input", input, 2, 3, 4), _operands(weight, bias)
    chosen = resolve(device, given, *operands)
    images = _converted("input", given, settings, chosen)
    if any(map(is_on_device, operands)):
        return _Pinned(chosen, settings, operands, images).run(images, input)

    def prepare(kept: tuple[_Pinned, list[Any]] | None) -> tuple[_Pinned, list[Any]]:
        if kept is not None and all(map(_is_same, kept[1], operands)):
            return kept
        copies = [None if array is None else array.copy() for array in operands]
        return _Pinned(chosen, settings, copies, images), copies

    # A few weights tell apart the layers of a network that have one shape, so that each stays planned.
    key = (_Pinned, settings, images.shape, images.dtype, operands[0].shape, operands[0].flat[:8].tobytes())
    return _cache.reuse(chosen, key, prepare, lambda kept: kept[0].run(images, input))


class _Pinned:
    def __init__(self, device: Device, settings: _Settings, operands: list[Any], images: Any) -> None:
        weight, bias = (
            None if array is None else _converted(name, array, settings, device)
            for name, array in zip(("weight", "bias"), operands, strict=True)
        )
        fields = SimpleNamespace(**settings._asdict())
        fields.arithmetic = _quantization.arithmetic(settings.arithmetic)
        self.device, self.layer = device, core.Convolution(device._core, fields, weight, bias, images)
        self.shape, self.dtype = tuple(self.layer.output_shape), _arrays.BY_RUST_NAME[self.layer.output_type]
        self.input_shape, self.input_dtype = images.shape, images.dtype

    def run(self, images: Any, given: Any) -> Array:
        output = _arrays.empty(self.shape, self.dtype, images, self.device)
        self.layer.run(images, output)
        if _arrays.is_tensor(given):
            return sys.modules["torch"].from_numpy(output).to(given.device)
        return _arrays.finished(output, given)


def _operands(weight: Any, bias: Any) -> list[Any]:
    return [_arrays.numbers("weight", weight, 2, 3, 4), None if bias is None else _arrays.numbers("bias", bias, 1)]


def _is_same(kept: Any, given: Any) -> bool:
    return kept is given if kept is None or given is None else kept.dtype == given.dtype and np.array_equal(kept, given)


def _converted(name: str, array: Any, settings: _Settings, device: Device) -> Any:
    """In a type that the extension module takes. It converts integers itself, and refuses one that would be rounded."""
    kind, size = array.dtype.kind, array.dtype.itemsize
    dtype: DType = _arrays.BY_RUST_NAME["f16"] if (kind, size) == ("f", 2) else _arrays.FLOAT32
    if settings.arithmetic[0] != "floating":
        if kind not in "iu" or (kind == "u" and size > 1):
            raise InvalidTypeError(f"a quantized layer needs {name} in uint8 or signed integers, not {array.dtype}")
        dtype = np.dtype(f"{kind}{size if size in (1, 4) else 8}")
    elif kind == "i" and size >= 4 and isinstance(array, np.ndarray):
        dtype = np.dtype(f"i{size}")
    elif (
        kind == "f" and size > 4 and isinstance(array, np.ndarray) and not array.max(initial=0) >= _arrays.LEAST_NORMAL
    ):
        largest = np.max(abs(array), initial=0, where=np.isfinite(array))
        if 0 < largest < _arrays.LEAST_NORMAL:
            raise InvalidInputError(f"the largest value of {name}, {largest}, is too small for float32; scale it")
    return _arrays.contiguous(name, array, dtype, device)


def _pair(name: str, value: Any, least: int) -> tuple[int, ...]:
    sizes = _arguments.each(_arguments.integer, name, value, least)
    if len(sizes) not in (1, 2):
        raise InvalidInputError(f"{name} must be an integer or a pair of them, but is {value!r}")
    return sizes[0], sizes[-1]


def _pads(padding: Any) -> tuple[int, ...] | None:
    if isinstance(padding, str):
        return None if _arguments.choice("padding", padding, ("valid", "same")) == "same" else (0,) * 4
    sizes = _arguments.each(_arguments.integer, "padding", padding)
    return tuple(sizes) if len(sizes) == 4 else _pair("padding", padding, 0) * 2


def _settings(
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    padding_mode: str,
    layout: str,
    math: str,
    activation: Any,
    quantization: Quantization | None,
) -> _Settings:
    if isinstance(activation, str):
        activation = {"relu": 0.0}[_arguments.choice("activation", activation, ("relu",))]
    numbers = () if activation is None else tuple(_arguments.each(_arguments.real, "activation", activation))
    if activation is not None and len(numbers) not in (1, 2):
        raise InvalidInputError(f'activation must be "relu", a slope or a pair of bounds, but is {activation!r}')
    return _Settings(
        strides=_pair("stride", stride, 1),
        pads=_pads(padding),
        dilations=_pair("dilation", dilation, 1),
        groups=_arguments.integer("groups", groups, 1),
        padding_mode=_arguments.choice("padding_mode", padding_mode, ("zeros", "reflect", "replicate")),
        layout=_arguments.text("layout", layout),
        math=_arguments.text("math", math),
        clamp=numbers if len(numbers) == 2 else None,
        slope=numbers[0] if len(numbers) == 1 else None,
        arithmetic=_quantization.describe(quantization),
    )
