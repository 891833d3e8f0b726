"""A model against measured data: R factors, targets, gradients and maps."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from clathra import _arguments, _arrays, _output
from clathra._arguments import optional
from clathra._device import DeviceLike, resolve
from clathra._extension import core
from clathra.errors import InvalidInputError
from clathra.xray._factors import Anomalous, FormFactors, Gradients, as_gradients, complex_type, scattering_of
from clathra.xray._model import Model, as_model, indices, updated

_MAPS = ("2mfo-dfc", "mfo-dfc")


class Measurements(NamedTuple):
    """
    Measured data as arrays, with a row for each reflection.

    Rows that are NaN, amplitudes of 0 and systematic absences are dropped, and Friedel mates are averaged.

    Attributes
    ----------
    hkl : array_like
        Miller indices, of shape (reflections, 3).
    values : array_like
        Amplitudes, or intensities.
    sigmas : array_like, optional
        Their standard uncertainties.
    free : array_like of bool, optional
        True in the free set.
    are_intensities : bool, default False
        Whether to turn the values into amplitudes, by French and Wilson's method.
    """

    hkl: ArrayLike
    values: ArrayLike
    sigmas: ArrayLike | None = None
    free: ArrayLike | None = None
    are_intensities: bool = False


class Solvent(NamedTuple):
    """
    How the bulk-solvent mask is made.

    Attributes
    ----------
    probe, shrink, spacing : float
        What is added to each van der Waals radius, how far the solvent then grows back, and the grid's step, in Å.
    """

    probe: float = 1.1
    shrink: float = 0.9
    spacing: float = 0.6


class Shell(NamedTuple):
    """
    The fit in one shell of resolution.

    Attributes
    ----------
    d_max, d_min : float
        Its limits in Å.
    n_work, n_free : int
        Its reflections.
    r_work, r_free : float
        Their R factors. `r_free` is None without free reflections.
    fom, k_isotropic, k_mask : float
        The mean figure of merit, and the scales in its middle.
    """

    d_max: float
    d_min: float
    n_work: int
    n_free: int
    r_work: float
    r_free: float | None
    fom: float
    k_isotropic: float
    k_mask: float


def _column(name: str, about: str, *, is_complex: bool) -> Any:
    def get(self: FModel) -> NDArray[Any]:
        out = np.empty(len(self.hkl), self._dtype if is_complex else _arrays.real_like(self._dtype))
        self._pinned.column(name, out)
        return out

    return property(get, doc=about)


class FModel:
    """
    A model with bulk solvent, scaled to measured data: ``f_model = k_total * (f_calc + k_mask * f_mask)``.

    The mask, the scales, `d` and `beta` are held through each `update`, until `rescale`.

    Parameters
    ----------
    model : Model, path-like or gemmi.Structure
        The atoms and their crystal.
    data : path-like or Measurements
        An MTZ or mmCIF file, or arrays.
    columns : sequence of str, optional
        A file's columns, such as ``["F", "SIGF"]``. By default they are found by their labels.
    free : (str, int or str) or False, optional
        The column and the value that mark a file's free set, or False for none. By default they are found.
    target : {"ml", "ls", "ls_sigma"}, default "ml"
        Maximum likelihood, least squares, or least squares with the weights 1 / sigma².
    solvent : Solvent or bool, default True
        How to make the mask. False or None leaves the solvent out.
    tolerance : float, default 1e-4
        The error R that F_calc may have. 0 asks for the exact sum.
    table, anomalous, charges, form_factors : object
        As for `structure_factors`. Friedel mates are merged, so f'' must be 0.
    dtype : {complex64, complex128}, default complex64
        The precision.
    device : Device, str or int, optional
        The device to run on.

    Attributes
    ----------
    model : Model
        The model as of the last update.
    hkl, f_obs, sigmas, free : ndarray
        The reflections that are used, whose order all other arrays have. `sigmas` may be None.
    columns, other_columns : list
        The labels of a file's data that were taken, and of those that were not.
    free_flag : (str, str) or None
        The column and the value of a file's free set.
    """

    def __init__(
        self,
        model: Any,
        data: str | os.PathLike[str] | Measurements,
        *,
        columns: Sequence[str] | None = None,
        free: tuple[str, int | str] | Literal[False] | None = None,
        target: str = "ml",
        solvent: Solvent | bool | None = True,
        tolerance: float = 1e-4,
        table: str = "it92",
        anomalous: Anomalous = None,
        charges: bool = False,
        form_factors: FormFactors = None,
        dtype: DTypeLike = np.complex64,
        device: DeviceLike = None,
    ) -> None:
        self.model, self._dtype = as_model(model), complex_type(dtype)
        columns = columns.split(",") if isinstance(columns, str) else columns
        labels = optional(lambda name, given: _arguments.each(_arguments.text, name, given), "columns", columns)
        if not isinstance(data, Measurements):
            found = _read(data, self.model, labels, free)
        elif labels is None and free is None:
            found = _merged(data, self.model)
        else:
            raise InvalidInputError("columns and free choose from a file; arrays have theirs in Measurements")
        self.hkl, self.f_obs, self.sigmas, self.free = arrays = found.arrays()
        for array in arrays:
            if array is not None:
                array.flags.writeable = False
        self.columns, self.other_columns, self.free_flag = found.columns, found.other_columns, found.free_flag
        if not isinstance(solvent, Solvent | bool | None):
            raise _arguments.wrong_type("solvent", "a Solvent, True or False", solvent)
        mask = Solvent() if solvent is True else solvent
        settings = (
            scattering_of(self.model, table, anomalous, charges, form_factors, False),
            _arguments.real("tolerance", tolerance),
            _arguments.each(_arguments.real, "solvent", mask) if mask else None,
            _arguments.choice("target", target, ("ml", "ls", "ls_sigma")),
        )
        is_double = self._dtype == _arrays.COMPLEX128
        self._pinned = core.FModel(resolve(device)._core, self.model._core, found, settings, is_double)

    f_calc = _column("f_calc", "The atoms' structure factors.", is_complex=True)
    f_mask = _column("f_mask", "The mask's structure factors, which are 0 beyond 3 Å.", is_complex=True)
    f_model = _column("f_model", "The model's structure factors, on the scale of `f_obs`.", is_complex=True)
    k_mask = _column("k_mask", "The solvent's density.", is_complex=False)
    k_total = _column("k_total", "The isotropic scale times the anisotropic one.", is_complex=False)
    d = _column("d", "Luzzati's D, which mmtbx calls alpha.", is_complex=False)
    beta = _column("beta", "The variance of F about ``d * f_model``, over epsilon.", is_complex=False)
    fom = _column("fom", "The figures of merit.", is_complex=False)
    fwt = _column("fwt", "The coefficients of the 2mFo-DFc map.", is_complex=True)
    delfwt = _column("delfwt", "The coefficients of the mFo-DFc map.", is_complex=True)
    d_target_d_f_calc = _column("by_f_calc", "``dT/dA + 1j * dT/dB``, for ``f_calc = A + 1j * B``.", is_complex=True)

    @property
    def f_bulk(self) -> NDArray[Any]:
        """The solvent's structure factors, ``k_mask * f_mask``."""
        return np.asarray(self.k_mask * self.f_mask)

    @property
    def r_work(self) -> float:
        """R of the work set."""
        return self._pinned.statistics()[1]

    @property
    def r_free(self) -> float | None:
        """R of the free set, or None if there is none."""
        return self._pinned.statistics()[2]

    @property
    def b_anisotropic(self) -> NDArray[np.float64]:
        """The anisotropic scale's Cartesian B 11, 22, 33, 12, 13 and 23 in Å², whose trace is 0."""
        return np.array(self._pinned.statistics()[3])

    @property
    def shells(self) -> list[Shell]:
        """The fit from low to high resolution."""
        return [Shell(*row) for row in self._pinned.statistics()[4]]

    @property
    def mask(self) -> NDArray[Any] | None:
        """The mask over the cell, with axes along a, b and c, and 1 in the solvent. It is None without solvent."""
        return self._pinned.mask()

    def update(self, model: Any = None, **values: ArrayLike) -> None:
        """
        Move the atoms, and hold the mask and the scales.

        Parameters
        ----------
        model, **values : object
            As for `StructureFactors.update`.
        """
        new = updated(self.model, model, values)
        self._pinned.update(new._core)
        self.model = new

    def rescale(self) -> None:
        """Make the mask of the present atoms, and fit the scales, `d` and `beta` again."""
        self._pinned.rescale()

    def target(self) -> float:
        """
        Compute the target.

        Returns
        -------
        float
            Its value on the work set.
        """
        return self._pinned.statistics()[0]

    def gradients(self) -> Gradients:
        """
        Compute the target's gradient by each atom's parameters.

        Returns
        -------
        Gradients
            The derivatives, with a row for each atom.
        """
        return as_gradients(self._pinned.gradients())

    def map(self, kind: str = "2mFo-DFc", sample_rate: float = 3.0) -> NDArray[Any]:
        """
        Compute a map over the whole cell.

        Parameters
        ----------
        kind : {"2mFo-DFc", "mFo-DFc"}, default "2mFo-DFc"
            Its coefficients.
        sample_rate : float, default 3
            The least number of points in d_min.

        Returns
        -------
        ndarray
            The density, with axes along a, b and c.
        """
        is_difference = _arguments.choice("kind", kind, _MAPS) == _MAPS[1]
        return self._pinned.map(is_difference, _arguments.real("sample_rate", sample_rate))

    def write_map(self, path: str | os.PathLike[str], kind: str = "2mFo-DFc", sample_rate: float = 3.0) -> None:
        """
        Write a map in CCP4 format.

        Parameters
        ----------
        path : path-like
            The file. One that exists is replaced only once the new one is complete.
        kind, sample_rate : object
            As for `map`.
        """
        content = self._pinned.ccp4(self.map(kind, sample_rate).astype(np.float32, copy=False))
        _output.write_whole(_arguments.path("path", path), content)

    def write_mtz(self, path: str | os.PathLike[str]) -> None:
        """
        Write the data, F_model and both maps' coefficients as MTZ, under the labels that Coot opens.

        Parameters
        ----------
        path : path-like
            The file. One that exists is replaced only once the new one is complete.
        """
        content = self._pinned.mtz([own.astype(np.complex128) for own in (self.f_model, self.fwt, self.delfwt)])
        _output.write_whole(_arguments.path("path", path), content)


def _read(path: Any, model: Model, labels: list[str] | None, free: Any) -> core.Data:
    flag = None
    if free is not None and free is not False:
        if not (isinstance(free, tuple | list) and len(free) == 2):
            raise _arguments.wrong_type("free", 'a column and a value, such as ("FREE", 0), or False', free)
        flag = _arguments.text("free", free[0]), str(free[1])
    return core.Data.read(_arguments.path("data", path), model._core, labels, flag, free is None)


def _merged(data: Measurements, model: Model) -> core.Data:
    hkl = indices("hkl", _arrays.numbers("hkl", data.hkl))
    if hkl.dtype != np.int32:
        raise InvalidInputError("hkl must be whole numbers")

    def reals(name: str, given: Any) -> NDArray[Any]:
        return _arrays.host(name, given, _arrays.FLOAT64, (len(hkl),))

    free = None if data.free is None else np.ascontiguousarray(data.free)
    # In a column of flags, either 0 or 1 may mark the free set.
    if free is not None and (free.dtype != np.bool_ or free.shape != (len(hkl),)):
        raise InvalidInputError("free must have True or False for each reflection, as in `flags == 0`")
    sigmas = optional(reals, "sigmas", data.sigmas)
    return core.Data(model._core, hkl, reals("values", data.values), sigmas, free, bool(data.are_intensities))
