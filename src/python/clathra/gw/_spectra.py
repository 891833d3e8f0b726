"""Takes spectra from arrays and from PyCBC's series."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from clathra import _arguments, _arrays
from clathra._device import Device
from clathra.errors import InvalidInputError, InvalidTypeError
from clathra.fft import rfft


class Spectrum(NamedTuple):
    name: str
    values: Any
    # Only a PyCBC series has these.
    delta_f: float | None = None
    epoch: Any = None

    def complex(self, device: Device) -> Any:
        return _arrays.contiguous(self.name, self.values, _arrays.complex_like(self.values.dtype), device)


def is_series(value: object, kind: str) -> bool:
    types = sys.modules.get("pycbc.types")
    return types is not None and isinstance(value, getattr(types, kind))


def _spectrum(name: str, value: Any, device: Device | None) -> Spectrum:
    """A time series is transformed on the device, and refused without one."""
    if is_series(value, "FrequencySeries"):
        return Spectrum(name, value.numpy(), float(value.delta_f), value.epoch)
    if not is_series(value, "TimeSeries"):
        return Spectrum(name, _arrays.numbers(name, value, 1))
    if device is None or value.kind != "real" or len(value) % 2:
        raise InvalidInputError(
            f"{name} must be a frequency series" + (", or real and of even length" if device else "")
        )
    bins = rfft(value.numpy(), device=device)
    bins *= value.delta_t
    return Spectrum(name, bins, float(value.delta_f), value.start_time)


def psd(value: Any) -> Spectrum:
    return _spectrum("psd", value, None)


def data(value: Any, device: Device) -> Spectrum:
    spectrum = _spectrum("data", value, device)
    if spectrum.values.dtype.kind != "c":
        raise InvalidTypeError("data must be a complex spectrum, but are real; for strain, pass rfft(strain) * delta_t")
    return spectrum


def template(name: str, value: Any, device: Device) -> Spectrum:
    """A bank of one row."""
    spectrum = _spectrum(name, value, device)
    return spectrum._replace(values=spectrum.values.reshape(1, spectrum.values.shape[0]))


def bank(value: Any, device: Device) -> Spectrum:
    if is_series(value, "Array"):
        return template("templates", value, device)
    if not isinstance(value, list | tuple) or not any(is_series(row, "Array") for row in value):
        rows = _arrays.numbers("templates", value, 1, 2)
        return Spectrum("templates", rows if rows.ndim == 2 else rows.reshape(1, rows.shape[0]))
    spectra = [_spectrum(f"templates[{number}]", row, device) for number, row in enumerate(value)]
    for spectrum in spectra:
        _arrays.require_shape(spectrum.name, spectrum.values, spectra[0].values.shape)
    return Spectrum("templates", np.stack([each.values for each in spectra]), common_delta_f(None, *spectra))


def common_delta_f(given: float | None, *spectra: Spectrum) -> float:
    """The spacing of the bins, on which all that state one must agree."""
    common = _arguments.optional(_arguments.real, "delta_f", given)
    for name, _, own, _ in spectra:
        if common is not None and own is not None and not math.isclose(own, common, rel_tol=1e-9):
            raise InvalidInputError(f"the bins of {name} are {own} Hz apart, but delta_f is {common} Hz elsewhere")
        common = own if common is None else common
    if common is None:
        raise InvalidInputError("delta_f must be given, since no argument is a PyCBC series")
    return common
