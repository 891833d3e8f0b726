"""The sum over atoms, and its gradients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from clathra import _arguments, _arrays, _cache
from clathra._arrays import Array, DType
from clathra._device import DeviceLike, is_on_device, resolve
from clathra._extension import core
from clathra.errors import InvalidInputError
from clathra.xray._model import Model, as_model, indices, shell, updated

Anomalous = Mapping[str, complex | Sequence[float]] | str | None
FormFactors = Mapping[str, Sequence[float]] | None


class Gradients(NamedTuple):
    """
    The derivatives of a target by each atom's parameters. No constraints apply on special positions.

    Attributes
    ----------
    sites, cartesian : ndarray
        By the fractional coordinates, and by the Cartesian ones.
    occupancies : ndarray
        By the occupancy.
    u_iso : ndarray
        By an isotropic U. For an anisotropic atom it is by `added_u_iso`, and 0 without one.
    u_aniso : ndarray
        By the Cartesian U 11, 22, 33, 12, 13 and 23, where Uji moves with Uij, and 0 for an isotropic atom.
    f_prime, f_double_prime : ndarray
        By the atom's f' and f''.
    """

    sites: NDArray[Any]
    cartesian: NDArray[Any]
    occupancies: NDArray[Any]
    u_iso: NDArray[Any]
    u_aniso: NDArray[Any]
    f_prime: NDArray[Any]
    f_double_prime: NDArray[Any]


class StructureFactors:
    """
    A model on the device, planned for one list of reflections, as refinement needs it.

    Parameters
    ----------
    model : Model, path-like, gemmi.Structure or gemmi.SmallStructure
        The atoms and their crystal.
    hkl : array_like, optional
        Miller indices, of shape (reflections, 3).
    d_min, d_max : float, optional
        In place of `hkl`, the limits in Å of a shell whose unique reflections are taken. If an atom has f'', each
        acentric one is followed by its Friedel mate.
    table, anomalous, charges, form_factors, extrapolate, dtype : object
        As for `structure_factors`.
    tolerance : float, default 0
        The error R that F may have against the exact sum. From 1e-4, density and FFT are used where they are faster.
    device : Device, str or int, optional
        The device to run on.

    Attributes
    ----------
    model : Model
        The model as of the last update.
    hkl : ndarray
        The reflections.
    neutral_ions : list of str
        With `charges`, the ions that the table lacks, which count as neutral atoms.
    """

    def __init__(
        self,
        model: Any,
        hkl: ArrayLike | None = None,
        *,
        d_min: float | None = None,
        d_max: float | None = None,
        table: str = "it92",
        anomalous: Anomalous = None,
        charges: bool = False,
        form_factors: FormFactors = None,
        extrapolate: bool = False,
        dtype: DTypeLike = np.complex128,
        tolerance: float = 0.0,
        device: DeviceLike = None,
    ) -> None:
        if (hkl is None) == (d_min is None) or (d_min is None and d_max is not None):
            raise InvalidInputError("give either hkl, or d_min and perhaps d_max")
        self.model, self._dtype, self._device = as_model(model), complex_type(dtype), resolve(device)
        listed = None if hkl is None else indices("hkl", _arrays.numbers("hkl", hkl)).copy()
        wanted: Any = listed if d_min is None else shell(d_min, d_max, None)
        scattering = scattering_of(self.model, table, anomalous, charges, form_factors, extrapolate)
        is_double = self._dtype == _arrays.COMPLEX128
        error = _arguments.real("tolerance", tolerance)
        self._pinned = core.StructureFactors(self._device._core, self.model._core, scattering, wanted, is_double, error)
        self.hkl = self._pinned.unique_reflections() if listed is None else listed
        self.hkl.flags.writeable = False
        self.neutral_ions = scattering.neutral_ions(self.model._core)

    def run(self, *, out: Any = None) -> Array:
        """
        Compute the structure factors.

        Parameters
        ----------
        out : ndarray or pyopencl.array.Array, optional
            A contiguous array of the planned dtype for the result. A PyOpenCL array keeps it on the device.

        Returns
        -------
        ndarray
            F for each reflection.
        """
        if out is None:
            out = np.empty(len(self.hkl), self._dtype)
        else:
            _arrays.require_shape("out", _arrays.numbers("out", out), (len(self.hkl),))
            is_usable = is_on_device(out) or (type(out) is np.ndarray and out.flags.writeable)
            if not is_usable or _arrays.contiguous("out", out, self._dtype, self._device) is not out:
                raise InvalidInputError(f"out must be a writeable, contiguous array of {self._dtype}")
        self._pinned.run(out)
        return out if type(out) is np.ndarray else _arrays.finished(out.with_queue(self._device.queue), out)

    def update(self, model: Any = None, **values: ArrayLike) -> None:
        """
        Move the atoms, and keep the plan.

        Each atom keeps its element and its site's order. Only turning atoms anisotropic builds anything again.

        Parameters
        ----------
        model : Model, path-like, gemmi.Structure or gemmi.SmallStructure, optional
            The same atoms with new values. The default is the present model.
        **values : array_like
            What to replace in it: `sites`, `cartesian`, `u_iso` or another argument of `Model.replace`.
        """
        new = updated(self.model, model, values)
        self._pinned.update(new._core)
        self.model = new

    def gradients(self, d_target_d_f: ArrayLike) -> Gradients:
        """
        Compute the gradient of a target T by each atom's parameters.

        Parameters
        ----------
        d_target_d_f : array_like
            For each reflection, ``dT/dA + 1j * dT/dB``, where ``F = A + 1j * B``.

        Returns
        -------
        Gradients
            The derivatives, with a row for each atom.
        """
        given = _arrays.numbers("d_target_d_f", d_target_d_f)
        _arrays.require_shape("d_target_d_f", given, (len(self.hkl),))
        by = self._pinned.gradients(_arrays.contiguous("d_target_d_f", given, self._dtype, self._device))
        return as_gradients(by)


def as_gradients(by: NDArray[Any]) -> Gradients:
    return Gradients(by[:, 0:3], by[:, 3:6], by[:, 6], by[:, 7], by[:, 8:14], by[:, 14], by[:, 15])


def structure_factors(
    model: Any,
    hkl: ArrayLike,
    *,
    table: str = "it92",
    anomalous: Anomalous = None,
    charges: bool = False,
    form_factors: FormFactors = None,
    extrapolate: bool = False,
    dtype: DTypeLike = np.complex128,
    device: DeviceLike = None,
) -> Array:
    """
    Compute structure factors by an exact sum over the atoms.

    Parameters
    ----------
    model : Model, path-like, gemmi.Structure or gemmi.SmallStructure
        The atoms and their crystal. A path names a PDB, mmCIF or small-molecule CIF file.
    hkl : array_like
        Miller indices, with h, k and l along the last axis. Others than whole numbers are points between reflections.
    table : {"it92", "wk95", "electron", "neutron"}, default "it92"
        The form factors.
    anomalous : mapping or "model", optional
        The f' and f'' of elements, such as ``{"Se": (-8.0, 4.5)}``. "model" takes those that a CIF file lists.
    charges : bool, default False
        Whether ions take their own form factors.
    form_factors : mapping, optional
        Your own form factors, as ``{"X": (a1, b1, a2, b2, c)}`` with any number of pairs.
    extrapolate : bool, default False
        Whether to use the table beyond the resolution that it was fitted to.
    dtype : {complex128, complex64}, default complex128
        The precision of the sum.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    ndarray or complex
        F, with the shape of `hkl` less its last axis.
    """
    atoms, given, precision = as_model(model), _arrays.numbers("hkl", hkl), complex_type(dtype)
    if given.shape[-1:] != (3,):
        raise InvalidInputError(f"hkl must have h, k and l along its last axis, but has shape {given.shape}")
    chosen, listed = resolve(device), indices("hkl", given.reshape(-1, 3))
    scattering = scattering_of(atoms, table, anomalous, charges, form_factors, extrapolate)

    def prepare(kept: _Kept | None) -> _Kept:
        if (
            kept
            and kept.scattering == scattering
            and np.array_equal(kept.hkl, listed)
            and kept.pinned.suits(atoms._core)
        ):
            kept.pinned.update(atoms._core)
            return kept
        is_double = precision == _arrays.COMPLEX128
        return _Kept(
            core.StructureFactors(chosen._core, atoms._core, scattering, listed, is_double, 0.0),
            scattering,
            listed.copy(),
        )

    factors = np.empty(len(listed), precision)
    _cache.reuse(chosen, (_Kept, len(atoms), len(listed), precision), prepare, lambda kept: kept.pinned.run(factors))
    return factors.reshape(given.shape[:-1])[()]


class _Kept(NamedTuple):
    pinned: core.StructureFactors
    scattering: core.Scattering
    hkl: NDArray[Any]


def complex_type(dtype: Any) -> DType:
    try:
        if (found := np.dtype(dtype)).char in "fdFD":
            return _arrays.complex_like(found)
    except TypeError:
        pass
    raise InvalidInputError(f"dtype must be complex128 or complex64, but is {dtype!r}")


def _items(name: str, given: Any) -> list[tuple[str, list[float]]]:
    if not isinstance(given, Mapping | None):
        raise _arguments.wrong_type(name, "a mapping from elements to numbers", given)
    parts = {key: (own.real, own.imag) if isinstance(own, complex) else own for key, own in (given or {}).items()}
    return [(_arguments.text(name, key), _arguments.each(_arguments.real, name, own)) for key, own in parts.items()]


def scattering_of(
    model: Model, table: str, anomalous: Anomalous, charges: bool, form_factors: FormFactors, extrapolate: bool
) -> core.Scattering:
    is_from_model = isinstance(anomalous, str) and bool(_arguments.choice("anomalous", anomalous, ("model",)))
    terms, curves = _items("anomalous", None if is_from_model else anomalous), _items("form_factors", form_factors)
    if any(len(numbers) != 2 for _, numbers in terms):
        raise InvalidInputError("anomalous must give each element f' and f''")
    if any(len(numbers) % 2 == 0 for _, numbers in curves):
        raise InvalidInputError("form_factors must give each element pairs of a and b, and then the constant c")
    gaussians = [(name, list(zip(own[:-1:2], own[1::2], strict=True)), own[-1]) for name, own in curves]
    scattering = core.Scattering(
        _arguments.text("table", table),
        bool(charges),
        bool(extrapolate),
        [(name, numbers[0], numbers[1]) for name, numbers in terms],
        gaussians,
        model._core if is_from_model else None,
    )
    # A misspelt name would leave its atoms with the table's row.
    for name, pairs, constant in gaussians:
        if not scattering.uses(model._core, pairs, constant):
            raise InvalidInputError(f"no atom takes form_factors[{name!r}]; check the name, and set charges for an ion")
    return scattering
