"""Atomic models, from arrays, files and gemmi's structures."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clathra import _arguments, _arrays
from clathra._arguments import optional
from clathra._extension import core
from clathra.errors import InvalidInputError
from clathra.xray import _gemmi


class Model:
    """
    A crystal and the atoms of its asymmetric unit. It never changes, and its arrays are read-only.

    Parameters
    ----------
    cell : sequence of float
        The lengths a, b and c in Å, and the three angles in degrees, which default to 90.
    space_group : str, int or sequence of str
        A symbol such as "P 21 21 21", a number, "Hall: " and a Hall symbol, or operations such as "-x,y+1/2,-z".
    elements : sequence of str
        Each atom's element or ion, such as "Fe" or "Fe3+".
    sites : array_like
        Fractional coordinates, of shape (atoms, 3).
    occupancies : array_like, default 1
        The fraction of its site that each atom fills.
    u_iso : array_like, default 0
        Isotropic U in Å², which is B / (8 pi²).
    u_aniso : array_like, optional
        Cartesian U 11, 22, 33, 12, 13 and 23, of shape (atoms, 6). A row of NaN leaves its atom isotropic.
    occupancies_are_reduced : bool, default False
        Whether occupancies on special positions are divided by their sites' orders already, as in PDB files.

    Examples
    --------
    >>> copper = clathra.xray.Model([3.615] * 3, "F m -3 m", ["Cu"], [[0, 0, 0]])
    >>> round(abs(clathra.xray.structure_factors(copper, [1, 1, 1])))
    88
    """

    def __init__(
        self,
        cell: Sequence[float],
        space_group: str | int | Sequence[str],
        elements: Sequence[str],
        sites: ArrayLike,
        *,
        occupancies: ArrayLike | None = None,
        u_iso: ArrayLike | None = None,
        u_aniso: ArrayLike | None = None,
        occupancies_are_reduced: bool = False,
    ) -> None:
        species = _arguments.each(_arguments.text, "elements", elements)
        is_listed = isinstance(space_group, list | tuple)
        group = (
            _arguments.each(_arguments.text, "space_group", space_group)
            if is_listed
            else _symbol("space_group", space_group)
        )
        self._core = core.Model(_cell("cell", cell), group, species, bool(occupancies_are_reduced))
        sites = _arrays.numbers("sites", sites)
        self._core = self.replace(sites=sites, occupancies=occupancies, u_iso=u_iso, u_aniso=u_aniso)._core

    @classmethod
    def _of(cls, model: core.Model) -> Model:
        wrapped = cls.__new__(cls)
        wrapped._core = model
        return wrapped

    def __len__(self) -> int:
        return len(self._core)

    def __repr__(self) -> str:
        return f"<Model of {len(self)} atoms in {self.space_group}>"

    @property
    def cell(self) -> tuple[float, ...]:
        """The lengths in Å and the angles in degrees."""
        lengths, angles = self._core.cell()
        return *lengths, *angles

    @property
    def space_group(self) -> str:
        """The space group's symbol."""
        return self._core.space_group()

    @property
    def elements(self) -> tuple[str, ...]:
        """Each atom's element."""
        return tuple(self._core.elements())

    @property
    def labels(self) -> tuple[str, ...]:
        """Each atom's name in its file."""
        return tuple(self._core.labels())

    @property
    def sites(self) -> NDArray[np.float64]:
        """The fractional coordinates."""
        return _read_only(self._core.sites(False))

    @property
    def cartesian(self) -> NDArray[np.float64]:
        """The Cartesian coordinates in Å, with a along x and b in the xy plane."""
        return _read_only(self._core.sites(True))

    @property
    def occupancies(self) -> NDArray[np.float64]:
        """The occupancies."""
        return _read_only(self._core.occupancies())

    @property
    def u_iso(self) -> NDArray[np.float64]:
        """The isotropic U in Å², or U(eq) for an anisotropic atom."""
        return _read_only(self._core.u_iso())

    @property
    def u_aniso(self) -> NDArray[np.float64]:
        """The Cartesian U 11, 22, 33, 12, 13 and 23 in Å², or NaN for an isotropic atom."""
        return _read_only(self._core.u_aniso())

    @property
    def added_u_iso(self) -> NDArray[np.float64]:
        """The isotropic U in Å² that an anisotropic atom has beside `u_aniso`, or NaN."""
        return _read_only(self._core.added_u_iso())

    @property
    def f_prime(self) -> NDArray[np.float64]:
        """Each atom's own f', which adds to its element's."""
        return _read_only(self._core.anomalous()[:, 0])

    @property
    def f_double_prime(self) -> NDArray[np.float64]:
        """Each atom's own f'', which adds to its element's."""
        return _read_only(self._core.anomalous()[:, 1])

    def replace(
        self,
        *,
        sites: ArrayLike | None = None,
        cartesian: ArrayLike | None = None,
        occupancies: ArrayLike | None = None,
        u_iso: ArrayLike | None = None,
        u_aniso: ArrayLike | None = None,
        added_u_iso: ArrayLike | None = None,
        f_prime: ArrayLike | None = None,
        f_double_prime: ArrayLike | None = None,
    ) -> Model:
        """
        Make a model with some values replaced.

        Parameters
        ----------
        sites, cartesian : array_like, optional
            Fractional coordinates, or Cartesian ones in Å.
        occupancies : array_like, optional
            One for each atom, or one for all.
        u_iso : array_like, optional
            One for each atom, or one for all. Anisotropic atoms keep their U.
        u_aniso : array_like, optional
            Six values for each atom. A row of NaN makes its atom isotropic.
        added_u_iso : array_like, optional
            An isotropic U that anisotropic atoms have beside `u_aniso`, as in a TLS model, or NaN for none.
        f_prime, f_double_prime : array_like, optional
            Each atom's own f' and f'', which add to its element's.

        Returns
        -------
        Model
            The new model.
        """

        def values(name: str, given: Any, *axes: int) -> NDArray[Any] | None:
            if given is None:
                return None
            array = _arrays.numbers(name, given)
            array = np.broadcast_to(array, len(self)) if array.ndim == 0 and not axes else array
            return _arrays.host(name, array, _arrays.FLOAT64, (len(self), *axes))

        if sites is not None and cartesian is not None:
            raise InvalidInputError("sites and cartesian both give the coordinates; pass only one")
        replaced = {
            "sites": values("sites", sites, 3),
            "cartesian": values("cartesian", cartesian, 3),
            "occupancies": values("occupancies", occupancies),
            "u_iso": values("u_iso", u_iso),
            "u_aniso": values("u_aniso", u_aniso, 6),
            "added_u_iso": values("added_u_iso", added_u_iso),
            "f_prime": values("f_prime", f_prime),
            "f_double_prime": values("f_double_prime", f_double_prime),
        }
        return self._of(self._core.replace(replaced))

    def unique_reflections(
        self, d_min: float, d_max: float | None = None, *, friedel_mates: bool = False
    ) -> NDArray[np.int32]:
        """
        List the unique reflections of a shell, in CCP4's asymmetric unit and without systematic absences.

        Parameters
        ----------
        d_min, d_max : float
            The resolution limits in Å.
        friedel_mates : bool, default False
            Whether each acentric reflection is followed by its Friedel mate.

        Returns
        -------
        ndarray of int32
            The Miller indices, of shape (reflections, 3).
        """
        return self._core.unique_reflections(shell(d_min, d_max, friedel_mates))


def read_model(
    source: Any,
    *,
    block: str | None = None,
    model: int | None = None,
    ensemble: str | None = None,
    cell: Sequence[float] | None = None,
    space_group: str | int | None = None,
    listed_operations: bool = False,
    frame: str | None = None,
    copies: str | None = None,
    ignore_multiplicities: bool = False,
    allow_incomplete: bool = False,
    element: Mapping[str, str] | None = None,
    occupancies: str | None = None,
) -> Model:
    """
    Read a PDB, mmCIF or small-molecule CIF file, or convert a structure of gemmi's.

    Where the source contradicts itself or leaves a question open, the error names the choice that settles it. It spells
    that as the command's flag: for `--space-group`, pass `space_group`.

    Parameters
    ----------
    source : path-like, gemmi.Structure or gemmi.SmallStructure
        The file, which may be gzipped, or the structure.
    block : str, optional
        The CIF data block, by default the first with atoms.
    model : int, optional
        The one model to read, by its number in the file.
    ensemble : {"sum", "average"}, optional
        Reads all models, with their occupancies as written or divided by their number.
    cell : sequence of float, optional
        A cell in place of the file's.
    space_group : str or int, optional
        A space group in place of the file's.
    listed_operations : bool, default False
        Whether to take the group that the listed operations generate, whatever the symbols say.
    frame : {"cell", "scale"}, optional
        Whether the cell's own axes or the file's SCALE records place Cartesian coordinates.
    copies : {"merge", "keep"}, optional
        What becomes of atoms that lie on a symmetry copy of another.
    ignore_multiplicities : bool, default False
        Whether site symmetry comes from the coordinates alone.
    allow_incomplete : bool, default False
        Whether to read a file that ends before it has all that it announces.
    element : mapping of str to str, optional
        The elements of atoms whose names leave them in doubt, such as ``{"LIG:CA": "Ca"}``.
    occupancies : {"as-written", "percent", "shelx", "reduced"}, optional
        The notation of the occupancies, where their values do not show it. "reduced" is for a `gemmi.SmallStructure`
        after its `change_occupancies_to_crystallographic`.

    Returns
    -------
    Model
        The crystal and its atoms.
    """
    if not isinstance(element, Mapping | None):
        raise _arguments.wrong_type("element", "a mapping", element)
    choices = {
        "block": optional(_arguments.text, "block", block),
        "model": optional(_arguments.integer, "model", model),
        "ensemble": optional(_arguments.text, "ensemble", ensemble),
        "cell": optional(_cell, "cell", cell),
        "space_group": optional(_symbol, "space_group", space_group),
        "listed_operations": bool(listed_operations),
        "frame": optional(_arguments.text, "frame", frame),
        "copies": optional(_arguments.text, "copies", copies),
        "occupancies": None if occupancies == "reduced" else optional(_arguments.text, "occupancies", occupancies),
        "ignore_multiplicities": bool(ignore_multiplicities),
        "allow_incomplete": bool(allow_incomplete),
        "element": {
            _arguments.text("element", key): _arguments.text("element", own) for key, own in (element or {}).items()
        },
    }
    text = _gemmi.to_cif(source, None if occupancies is None else occupancies == "reduced")
    if text is None and not isinstance(source, str | bytes | os.PathLike):
        raise _arguments.wrong_type("the model", "a path, a gemmi.Structure or a gemmi.SmallStructure", source)
    name = _arguments.path("source", source) if text is None else f"gemmi's structure {source.name!r}"
    return Model._of(core.Model.read(name, text, choices))


def read_reflections(
    path: str | os.PathLike[str], model: Any = None, *, columns: Sequence[int] | None = None, block: str | None = None
) -> NDArray[Any]:
    """
    Read the Miller indices of an MTZ, structure-factor CIF or SHELX file, or of a table.

    Parameters
    ----------
    path : path-like
        The file.
    model : Model, path-like or gemmi structure, optional
        If it is given, a file of another cell is refused.
    columns : sequence of int, optional
        A table's columns for h, k and l, counted from 1.
    block : str, optional
        The CIF data block.

    Returns
    -------
    ndarray
        The rows, of shape (reflections, 3): int32, or float64 if they are not all whole.
    """
    points = core.read_reflections(
        _arguments.path("path", path),
        None if model is None else as_model(model)._core,
        None if columns is None else _arguments.each(_arguments.integer, "columns", columns),
        optional(_arguments.text, "block", block),
    )
    return indices("the reflections", points)


def as_model(given: Any) -> Model:
    return given if isinstance(given, Model) else read_model(given)


def updated(present: Model, model: Any, values: Mapping[str, ArrayLike]) -> Model:
    """The model that the arguments of an `update` describe."""
    chosen = present if model is None else as_model(model)
    return chosen.replace(**values) if values else chosen


def indices(name: str, hkl: Any) -> NDArray[Any]:
    """Rows of three as int32, or as float64 if they are not all Miller indices."""
    if hkl.dtype == np.int32:
        return _arrays.host(name, hkl, hkl.dtype, (None, 3))
    points = _arrays.host(name, hkl, _arrays.FLOAT64, (None, 3))
    return points.astype(np.int32) if ((abs(points) < 2**31) & (points == np.rint(points))).all() else points


def shell(d_min: float, d_max: float | None, friedel_mates: bool | None) -> tuple[float, float | None, bool | None]:
    mates = None if friedel_mates is None else bool(friedel_mates)
    return _arguments.real("d_min", d_min), optional(_arguments.real, "d_max", d_max), mates


def _read_only(array: NDArray[np.float64]) -> NDArray[np.float64]:
    array.flags.writeable = False
    return array


def _cell(name: str, given: Any) -> list[float]:
    numbers = _arguments.each(_arguments.real, name, getattr(given, "parameters", given))
    if len(numbers) not in (3, 6):
        raise InvalidInputError(f"{name} must have three lengths and may have three angles, but is {given!r}")
    return [*numbers, 90.0, 90.0, 90.0][:6]


def _symbol(name: str, given: Any) -> str:
    return given if isinstance(given, str) else str(_arguments.integer(name, given))
