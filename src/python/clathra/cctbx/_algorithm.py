"""The two classes that cctbx builds for each evaluation, and their entry in its registry."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from cctbx import miller, xray
from cctbx.array_family import flex
from cctbx.xray.structure_factors.gradients_base import gradients_base
from cctbx.xray.structure_factors.manager import managed_calculation_base
from numpy.typing import DTypeLike, NDArray

from clathra import _arguments
from clathra._device import DeviceLike
from clathra.cctbx._engine import Engine, site_weights, u_cart_per_u_star
from clathra.errors import InvalidInputError, UnsupportedError
from clathra.xray._factors import complex_type

# The columns of an atom's gradients, in the order in which cctbx packs them.
SITE, U_ISO, U_ANISO, OCCUPANCY, F_PRIME, F_DOUBLE_PRIME = slice(0, 3), 3, slice(4, 10), 10, 11, 12


def register(
    name: str = "clathra", *, dtype: DTypeLike = np.complex128, tolerance: float = 0.0, device: DeviceLike = None
) -> str:
    """
    Add an algorithm to cctbx that computes structure factors and their gradients as "direct" does.

    Parameters
    ----------
    name : str, default "clathra"
        The name to pass as `algorithm`. Registering it again replaces its settings.
    dtype : {complex128, complex64}, default complex128
        The precision of the sum.
    tolerance : float, default 0
        As for `clathra.xray.StructureFactors`. The default is exact.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    str
        The name.
    """
    try:
        from cctbx.xray.structure_factors.algorithm import Algorithm, algorithms
    except ImportError as error:
        raise UnsupportedError("this cctbx has no registry of algorithms; install 2025.9 or later") from error
    taken = algorithms.get(_arguments.text("name", name))
    if taken and getattr(taken.gradients, "func", None) is not Gradients:
        raise InvalidInputError(f"cctbx already has an algorithm named {name!r}; choose another name")
    engine = Engine(complex_type(dtype), _arguments.real("tolerance", tolerance), device)
    algorithms[name] = Algorithm(
        name, "clathra", partial(FromScatterers, name, engine), partial(Gradients, name, engine)
    )
    return name


class FromScatterers(managed_calculation_base):  # type: ignore[misc]
    def __init__(
        self, name: str, engine: Engine, xray_structure: Any, miller_set: Any, manager: Any = None, **_: Any
    ) -> None:
        super().__init__(manager, xray_structure, miller_set, name)
        found = engine.evaluate(xray_structure, miller_set, lambda factors: factors.run())
        self._f_calc = flex.complex_double(np.asarray(found, np.complex128))

    def f_calc(self) -> Any:
        return miller.array(self.miller_set(), self._f_calc)


class Gradients(gradients_base):  # type: ignore[misc]
    def __init__(
        self,
        name: str,
        engine: Engine,
        xray_structure: Any,
        u_iso_refinable_params: Any,
        miller_set: Any,
        d_target_d_f_calc: Any,
        n_parameters: int,
        manager: Any = None,
        **_: Any,
    ) -> None:
        super().__init__(manager, xray_structure, miller_set, name)
        self._d_target_d_f_calc = d_target_d_f_calc
        by_factor = d_target_d_f_calc.as_numpy_array()
        by = engine.evaluate(xray_structure, miller_set, lambda factors: factors.gradients(by_factor))
        by_occupancy = by.occupancies * site_weights(xray_structure)
        table = np.column_stack([by.sites, by.u_iso, by.u_aniso, by_occupancy, by.f_prime, by.f_double_prime])
        for index in xray_structure.special_position_indices():
            special = xray_structure.site_symmetry_table().get(index).special_op()
            table[index, SITE] = table[index, SITE] @ np.reshape(special.r().as_double(), (3, 3))
        is_wanted, tangent_limits = _flags(xray_structure.scatterers())
        table[:, U_ISO] *= _u_iso_per_parameter(tangent_limits, u_iso_refinable_params)
        self._table = np.where(is_wanted, table, 0)
        self._packed = flex.double()
        if n_parameters:
            if n_parameters != is_wanted.sum():
                raise InvalidInputError(f"n_parameters is {n_parameters}, but the flags ask for {is_wanted.sum()}")
            table[:, SITE] = self._by_cartesian(miller_set.unit_cell())
            self._packed = _doubles(table[is_wanted])

    def _by_cartesian(self, cell: Any) -> NDArray[Any]:
        return np.asarray(self._table[:, SITE] @ np.reshape(cell.fractionalization_matrix(), (3, 3)))

    def packed(self) -> Any:
        return self._packed

    def d_target_d_site_frac(self) -> Any:
        return flex.vec3_double(_doubles(self._table[:, SITE]))

    def d_target_d_site_cart(self) -> Any:
        return flex.vec3_double(_doubles(self._by_cartesian(self.miller_set().unit_cell())))

    def d_target_d_u_iso(self) -> Any:
        return _doubles(self._table[:, U_ISO])

    def d_target_d_u_cart(self) -> Any:
        return flex.sym_mat3_double(_doubles(self._table[:, U_ANISO]))

    def d_target_d_u_star(self) -> Any:
        return flex.sym_mat3_double(
            _doubles(self._table[:, U_ANISO] @ u_cart_per_u_star(self.miller_set().unit_cell()).T)
        )

    def d_target_d_occupancy(self) -> Any:
        return _doubles(self._table[:, OCCUPANCY])

    def d_target_d_fp(self) -> Any:
        return _doubles(self._table[:, F_PRIME])

    def d_target_d_fdp(self) -> Any:
        return _doubles(self._table[:, F_DOUBLE_PRIME])


def _doubles(values: NDArray[Any]) -> Any:
    return flex.double(np.ascontiguousarray(values, np.float64).ravel())


def _flags(scatterers: Any) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """The columns that each atom wants, and the largest B of each that refines U through a tangent, or else 0."""
    flags = list(xray.ext.shared_scatterer_flags(scatterers))
    _, firsts, kinds = np.unique([own.bits for own in flags], return_index=True, return_inverse=True)
    distinct = [flags[first] for first in firsts]
    is_wanted = np.array([_wanted(own) for own in distinct], bool).reshape(-1, F_DOUBLE_PRIME + 1)[kinds]
    limits = np.zeros(len(flags))
    has_tangent = np.array([own.tan_u_iso() for own in distinct], bool)[kinds] & is_wanted[:, U_ISO]
    limits[has_tangent] = [flags[index].param for index in np.flatnonzero(has_tangent)]
    return is_wanted, limits


def _wanted(flags: Any) -> list[bool]:
    u_iso, u_aniso = flags.grad_u_iso() and flags.use_u_iso(), flags.grad_u_aniso() and flags.use_u_aniso()
    return [*[flags.grad_site()] * 3, u_iso, *[u_aniso] * 6, flags.grad_occupancy(), flags.grad_fp(), flags.grad_fdp()]


def _u_iso_per_parameter(limits: NDArray[np.float64], parameters: Any) -> NDArray[np.float64] | float:
    """The derivative of U = U_max (1/2 + arctan(p) / pi) by p, or 1 where U itself is the parameter."""
    if not (limits > 0).any():
        return 1.0
    if parameters is None or len(parameters) != len(limits):
        raise InvalidInputError("with tan_u_iso, u_iso_refinable_params must have a value for each scatterer")
    return np.where(limits > 0, limits / (8 * np.pi**3 * (1 + parameters.as_numpy_array() ** 2)), 1.0)
