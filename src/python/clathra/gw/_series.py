"""Takes real series from arrays and from PyCBC's series, and gives results back in the same kind."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clathra import _arguments, _arrays
from clathra._extension import core
from clathra.errors import InvalidInputError, InvalidTypeError
from clathra.gw._spectra import is_series


class Series(NamedTuple):
    values: NDArray[np.float64]
    # In seconds or in Hz.
    spacing: float
    # A FrequencySeries may have None.
    epoch: Any
    # What the caller passed, if that was one of PyCBC's series.
    pycbc: Any = None

    def strain(self) -> core.Strain:
        return core.Strain(self.values, rate(self.spacing), self.epoch)

    def like(self, kind: str, values: NDArray[np.float64], spacing: float) -> Any:
        """An array, or a PyCBC series of this kind with this epoch and the precision of the one that was given."""
        if self.pycbc is None:
            return values
        narrowed = values.astype(self.pycbc.dtype, copy=False)
        return getattr(sys.modules["pycbc.types"], kind)(narrowed, spacing, epoch=self.epoch, copy=False)


def rate(delta_t: float) -> float:
    """The reciprocal of a rounded 1 / rate can miss a whole rate in its last bit."""
    whole = float(np.rint(1 / delta_t))
    return whole if math.isclose(1 / delta_t, whole, rel_tol=1e-14) else 1 / delta_t


def in_time(name: str, value: Any, delta_t: Any, epoch: Any = None, spacing_name: str = "delta_t") -> Series:
    if is_series(value, "FrequencySeries"):
        raise InvalidTypeError(f"{name} must be a series in time, but is a FrequencySeries")
    start = _arguments.optional(_arguments.finite, "epoch", epoch)
    if not is_series(value, "TimeSeries"):
        return Series(_values(name, value), _spacing(name, spacing_name, delta_t, None), start or 0.0)
    own = float(value.start_time)
    if start not in (None, own):
        raise InvalidInputError(f"epoch is {start}, but {name} starts at {own}")
    return Series(_values(name, value.numpy()), _spacing(name, spacing_name, delta_t, value.delta_t), own, value)


def in_frequency(name: str, value: Any, delta_f: Any, spacing_name: str = "delta_f") -> Series:
    if is_series(value, "TimeSeries"):
        raise InvalidTypeError(f"{name} must be a series in frequency, but is a TimeSeries")
    if not is_series(value, "FrequencySeries"):
        return Series(_values(name, value), _spacing(name, spacing_name, delta_f, None), 0.0)
    return Series(
        _values(name, value.numpy()), _spacing(name, spacing_name, delta_f, value.delta_f), value.epoch, value
    )


def gates(name: str, value: Any) -> list[list[float]]:
    """Rows of a time, a half-width and a taper."""
    if isinstance(value, list | tuple) and all(isinstance(row, list | tuple) and len(row) == 3 for row in value):
        # PyCBC's times are objects, of which NumPy makes no numbers.
        return [[_arguments.real(name, number) for number in row] for row in value]
    rows: list[list[float]] = _arrays.host(name, value, _arrays.FLOAT64, (None, 3)).tolist()
    return rows


def _values(name: str, value: Any) -> NDArray[np.float64]:
    return _arrays.host(name, value, _arrays.FLOAT64, (None,))


def _spacing(name: str, spacing_name: str, given: Any, own: float | None) -> float:
    spacing = _arguments.optional(_arguments.positive, spacing_name, given)
    if own is None:
        if spacing is None:
            raise InvalidInputError(f"{spacing_name} must be given, since {name} is not a PyCBC series")
        return spacing
    if spacing is not None and not math.isclose(spacing, own, rel_tol=1e-9):
        raise InvalidInputError(f"{spacing_name} is {spacing}, but the spacing of {name} is {own}")
    return float(own)
