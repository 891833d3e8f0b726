"""The formulas of layers of 8-bit integers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clathra import _arguments
from clathra._arguments import INT32, each, integer, real
from clathra._extension import core
from clathra.errors import InvalidInputError


@dataclass(frozen=True)
class Integer:
    """
    ONNX's ConvInteger: the sum of products after the zero points are subtracted, plus the bias, as int32.

    Parameters
    ----------
    input_zero_point : int, default 0
        The input's value for zero.
    weights_zero_point : int or array_like, default 0
        The weights' value for zero, or one for each filter.
    """

    input_zero_point: int = 0
    weights_zero_point: ArrayLike = 0


@dataclass(frozen=True)
class QLinear:
    """
    ONNX's QLinearConv: the sum of `Integer`, rescaled and rounded to 8 bits.

    Parameters
    ----------
    input_scale : float
        The real value of one step of the input.
    input_zero_point : int
        The input's value for zero.
    weights_scale : float or array_like
        The real value of one step of the weights, or one for each filter.
    weights_zero_point : int or array_like
        The weights' value for zero, or one for each filter.
    output_scale : float
        The real value of one step of the output.
    output_zero_point : int
        The output's value for zero.
    output_dtype : dtype, optional
        Either int8 or uint8. The default is the type of `output_zero_point` if that is one of them, else the input's.
    """

    input_scale: float
    input_zero_point: int
    weights_scale: ArrayLike
    weights_zero_point: ArrayLike
    output_scale: float
    output_zero_point: int
    output_dtype: DTypeLike | None = None


@dataclass(frozen=True)
class FixedPoint:
    """
    Fixed-point arithmetic on int8: ``round((sum * scale + bias) / 2**bit_shift) + output_bias``.

    Parameters
    ----------
    bit_shift : int
        The bits of the scale's fraction.
    scale : int
        The factor of the sum, in fixed point.
    signal_bias, filter_bias : int, default 0
        Added to each input and to each weight.
    output_bias : int, default 0
        Added to each output.
    """

    bit_shift: int
    scale: int
    signal_bias: int = 0
    filter_bias: int = 0
    output_bias: int = 0


Quantization = Integer | QLinear | FixedPoint


def describe(given: object) -> tuple[Any, ...]:
    """The name of a constructor of `core.Arithmetic` and its checked arguments, which can be hashed."""

    def whole(name: str) -> int:
        return integer(name, getattr(given, name), *INT32)

    if given is None:
        return ("floating",)
    if isinstance(given, FixedPoint):
        biases = whole("signal_bias"), whole("filter_bias"), whole("output_bias")
        return "fixed_point", integer("bit_shift", given.bit_shift, 0, 255), whole("scale"), biases
    if not isinstance(given, Integer | QLinear):
        raise _arguments.wrong_type("quantization", "an Integer, a QLinear or a FixedPoint", given)
    zero_points = tuple(each(integer, "weights_zero_point", given.weights_zero_point, *INT32))
    if isinstance(given, Integer):
        return "integer", whole("input_zero_point"), zero_points
    return (
        "qlinear",
        (real("input_scale", given.input_scale), whole("input_zero_point")),
        (tuple(each(real, "weights_scale", given.weights_scale)), zero_points),
        (real("output_scale", given.output_scale), whole("output_zero_point")),
        _is_signed(given),
    )


def arithmetic(description: tuple[Any, ...]) -> core.Arithmetic:
    made: core.Arithmetic = getattr(core.Arithmetic, description[0])(*description[1:])
    return made


def _is_signed(given: QLinear) -> bool | None:
    if given.output_dtype is None:
        return {"int8": True, "uint8": False}.get(str(getattr(given.output_zero_point, "dtype", "")))
    try:
        return {"int8": True, "uint8": False}[np.dtype(given.output_dtype).name]
    except (KeyError, TypeError):
        raise InvalidInputError(f"output_dtype must be int8 or uint8, but is {given.output_dtype!r}") from None
