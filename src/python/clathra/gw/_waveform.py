"""Single waveforms, as in `pycbc.waveform`."""

from __future__ import annotations

import cmath
import importlib.util
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from clathra import _arguments
from clathra._device import DeviceLike, resolve
from clathra.errors import InvalidInputError
from clathra.gw import _bank

_DEFAULTS = {"spin1z": 0, "spin2z": 0, "distance": 1, "inclination": 0, "coa_phase": 0, "f_final": 0}
_REQUIRED = ("approximant", "mass1", "mass2", "delta_f", "f_lower")
_FIXED = {**_bank.NEUTRAL, "phase_order": -1, "eccentricity": 0, "f_final_func": "", "mode_array": None}


def get_fd_waveform(template: Any = None, *, device: DeviceLike = None, **kwargs: Any) -> tuple[Any, Any]:
    """
    Generate the two polarisations of a binary with aligned spins, in single precision.

    Parameters
    ----------
    template : dict, record or object, optional
        Parameters, such as a row of a bank. The keywords take precedence.
    device : Device, str or int, optional
        The device to run on.
    **kwargs
        `approximant` is "TaylorF2", "IMRPhenomD" or "SPAtmplt". `mass1` and `mass2` are in solar masses, and `delta_f`
        and `f_lower` in Hz. Optional are `spin1z`, `spin2z`, `distance` in Mpc, `inclination`, `coa_phase`, and
        `f_final` to end earlier. PyCBC's other parameters are refused unless they have their default values.

    Returns
    -------
    hplus : ndarray of complex128 or pycbc.types.FrequencySeries
        The plus polarisation from 0 Hz, of PyCBC's length. It is a series wherever PyCBC is installed.
    hcross : ndarray of complex128 or pycbc.types.FrequencySeries
        The cross polarisation.
    """
    known = {*_DEFAULTS, *_REQUIRED, *_FIXED}
    if unknown := kwargs.keys() - known - {"delta_t"}:
        raise InvalidInputError(f"the parameter {min(unknown)} is not supported")
    given = {**_DEFAULTS, **_parameters(template, known), **kwargs}
    if missing := [name for name in _REQUIRED if given.get(name) is None]:
        raise InvalidInputError(f"{missing[0]} must be given, as a keyword or in template")
    for name in _FIXED.keys() - _DEFAULTS.keys():
        if given.get(name) is not None:
            _arguments.fixed(name, given[name], _FIXED[name])
    delta_f, f_lower, distance = (_arguments.positive(name, given[name]) for name in ("delta_f", "f_lower", "distance"))
    inclination, phase = (_arguments.finite(name, given[name]) for name in ("inclination", "coa_phase"))
    approximant = given["approximant"]
    approximant = _arguments.text(
        "approximant", approximant.decode() if isinstance(approximant, bytes) else approximant
    )
    one = _bank.templates({name: [_arguments.real(name, given[name])] for name in _bank.PARAMETERS}, approximant)

    (own_end,) = one.end_frequencies()
    end = _arguments.finite("f_final", given["f_final"], 0) or own_end
    if end <= f_lower or (end > own_end and approximant != "IMRPhenomD"):
        raise InvalidInputError(f"the waveform ends at {own_end:g} Hz, so it cannot go from f_lower to {end:g} Hz")
    if end / delta_f > 2**30:
        raise InvalidInputError(f"delta_f is too small, since it takes {end / delta_f:g} bins to reach {end:g} Hz")
    last = int(end / delta_f)
    # TaylorF2 includes its last bin. The others do not, and have zeros up to a power of two.
    bins = last + 1 if approximant == "TaylorF2" else (1 << max(last - 1, 0).bit_length()) + 1
    face_on = one.waveforms(resolve(device)._core, delta_f, bins, f_lower).astype(np.complex128)
    face_on[last + (approximant == "TaylorF2") :] = 0

    scale, cosine = cmath.exp(2j * phase) / distance, math.cos(inclination)
    plus, cross = face_on * (scale * (1 + cosine**2) / 2), face_on * (scale * -1j * cosine)
    if importlib.util.find_spec("pycbc"):
        types = importlib.import_module("pycbc.types")
        plus, cross = (
            types.FrequencySeries(each, delta_f, epoch=round(-1 / delta_f, 9), copy=False) for each in (plus, cross)
        )
    return plus, cross


def _parameters(template: Any, names: set[str]) -> dict[str, Any]:
    if template is None:
        return {}
    fields = template if isinstance(template, Mapping) else getattr(getattr(template, "dtype", None), "names", None)
    if fields is None:
        found = {name: getattr(template, name) for name in names if hasattr(template, name)}
    else:
        found = {name: template[name] for name in names if name in fields}
    if not found:
        raise _arguments.wrong_type("template", "a dict, a record or an object with a waveform's parameters", template)
    return found
