"""Checks scalar arguments, with errors that name them."""

import math
import numbers
import operator
import os
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from clathra.errors import InvalidInputError, InvalidTypeError

T = TypeVar("T")
INT32 = (-(2**31), 2**31 - 1)


def wrong_type(name: str, wanted: str, value: object) -> InvalidTypeError:
    return InvalidTypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def integer(name: str, value: Any, least: int = 0, most: int = 2**62) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong_type(name, "an integer", value) from None
    if not least <= number <= most:
        bound = f"at least {least}" if number < least else f"at most {most}"
        raise InvalidInputError(f"{name} must be {bound}, but is {number}")
    return number


def real(name: str, value: Any) -> float:
    if type(value) is float:
        return value
    is_complex = isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real)
    if is_complex or isinstance(value, str | bytes) or getattr(value, "ndim", 0) > 0:
        raise wrong_type(name, "a real number", value)
    try:
        return float(value)
    except (TypeError, OverflowError):
        raise wrong_type(name, "a real number", value) from None


def finite(name: str, value: Any, least: float = -math.inf) -> float:
    number = real(name, value)
    if not math.isfinite(number) or number < least:
        raise InvalidInputError(
            f"{name} must be {f'at least {least}' if number < least else 'finite'}, but is {number}"
        )
    return number


def positive(name: str, value: Any) -> float:
    number = finite(name, value)
    if number <= 0:
        raise InvalidInputError(f"{name} must be positive, but is {number}")
    return number


def fixed(name: str, value: object, only: float | str | None) -> None:
    """For an argument of a peer's function, of which one value is implemented."""
    if not (value is only or (isinstance(value, numbers.Real | str) and value == only)):
        raise InvalidInputError(f"{name} must be {only!r}, since clathra implements no other, but is {value!r}")


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "a str", value)
    return value


def choice(name: str, value: object, choices: Collection[str]) -> str:
    chosen = text(name, value).lower()
    if chosen not in choices:
        raise InvalidInputError(f"{name} must be one of {', '.join(map(repr, choices))}, but is {value!r}")
    return chosen


def path(name: str, value: Any) -> str:
    try:
        return os.fsdecode(value)
    except TypeError:
        raise wrong_type(name, "a path", value) from None


def function(name: str, value: T) -> T:
    if value is not None and not callable(value):
        raise wrong_type(name, "callable", value)
    return value


def optional(check: Callable[..., T], name: str, value: object, *limits: Any) -> T | None:
    return None if value is None else check(name, value, *limits)


def each(check: Callable[..., T], name: str, values: Any, *limits: Any) -> list[T]:
    """One value, or a sequence of them."""
    is_sequence = isinstance(values, list | tuple | range) or getattr(values, "ndim", 0) > 0
    return [check(name, value, *limits) for value in (values if is_sequence else [values])]
