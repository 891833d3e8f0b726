"""Converts cctbx's scatterers to a model, and keeps its plans between evaluations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from cctbx import adptbx
from numpy.typing import NDArray

from clathra import _cache
from clathra._arrays import DType
from clathra._device import DeviceLike, resolve
from clathra.errors import InvalidInputError
from clathra.xray import Model, StructureFactors

Result = TypeVar("Result")

# A type's common f' and f'' join its form factor, where they cost nothing, but a new value then needs a new plan. So
# the types of fewer atoms than this share, whose f' and f'' are the ones that get refined, keep theirs with the atoms.
_LEAST_SHARE = 0.05


class Engine(NamedTuple):
    """The settings of one registered algorithm."""

    dtype: DType
    tolerance: float
    device: DeviceLike

    def evaluate(self, structure: Any, miller_set: Any, use: Callable[[StructureFactors], Result]) -> Result:
        """Calls `use` with the structure on the device, planned for the set's indices."""
        scatterers, registry, cell = (
            structure.scatterers(),
            structure.scattering_type_registry(),
            miller_set.unit_cell(),
        )
        types = registry.unique_indices(scatterers).as_numpy_array().astype(np.intp)
        hkl = _rows(miller_set.indices().as_vec3_double(), 3).astype(np.int32)
        operations = tuple(operation.as_xyz() for operation in miller_set.space_group())
        present = np.flatnonzero(np.bincount(types)).tolist()
        form_factors = _form_factors(registry, present)
        own = np.stack([scatterers.extract_fps().as_numpy_array(), scatterers.extract_fdps().as_numpy_array()], 1)
        anomalous = _take_common_terms(own, types, present)
        values = {
            "sites": _rows(scatterers.extract_sites(), 3),
            "occupancies": scatterers.extract_occupancies().as_numpy_array() * site_weights(structure),
            "f_prime": own[:, 0],
            "f_double_prime": own[:, 1],
            **_displacements(scatterers, cell),
        }

        def prepare(kept: StructureFactors | None) -> StructureFactors:
            if kept:
                kept.update(**values)
                return kept
            names = [_name(number) for number in types.tolist()]
            model = Model(cell.parameters(), operations, names, values["sites"], occupancies_are_reduced=True)
            return StructureFactors(
                model.replace(**values),
                hkl,
                anomalous=anomalous,
                form_factors=form_factors,
                dtype=self.dtype,
                tolerance=self.tolerance,
                device=device,
            )

        device = resolve(self.device)
        scattering = types.tobytes(), *form_factors.items(), *anomalous.items()
        key = Engine, self.dtype, self.tolerance, cell.parameters(), operations, hkl.tobytes(), scattering
        return _cache.reuse(device, key, prepare, use)


def site_weights(structure: Any) -> NDArray[np.float64]:
    """Each scatterer's multiplicity over the order of the group."""
    scatterers = structure.scatterers()
    weights = np.ones(scatterers.size())
    for index in structure.special_position_indices():
        weights[index] = scatterers[index].weight_without_occupancy()
    # Asking every scatterer is slow, and is needed only if their multiplicities have parted from the structure's table.
    in_cell = weights @ scatterers.extract_occupancies().as_numpy_array() * structure.space_group().order_z()
    if not np.isclose(
        in_cell, sum(structure.scattering_type_registry().unit_cell_occupancy_sums(scatterers)), 1e-12, 0
    ):
        return np.array([scatterer.weight_without_occupancy() for scatterer in scatterers])
    return weights


def u_cart_per_u_star(cell: Any) -> NDArray[np.float64]:
    """The matrix by which a row of U* is multiplied to give Cartesian U."""
    return np.array([adptbx.u_star_as_u_cart(cell, tuple(row)) for row in np.eye(6).tolist()])


def _rows(array: Any, width: int) -> NDArray[Any]:
    return np.asarray(array.as_double().as_numpy_array()).reshape(-1, width)


def _name(number: int) -> str:
    """A name for a scattering type that is never read as an element or an ion."""
    return f"Type{number}"


def _form_factors(registry: Any, present: list[int]) -> dict[str, tuple[float, ...]]:
    gaussians, form_factors = registry.unique_gaussians_as_list(), {}
    for number in present:
        if (gaussian := gaussians[number]) is None:
            name = next(name for name, index in registry.type_index_pairs_as_dict().items() if index == number)
            raise InvalidInputError(f"the scattering type {name!r} has no form factor in the structure's registry")
        pairs = zip(gaussian.array_of_a(), gaussian.array_of_b(), strict=True)
        form_factors[_name(number)] = (*(value for pair in pairs for value in pair), gaussian.c())
    return form_factors


def _take_common_terms(own: NDArray[Any], types: NDArray[Any], present: list[int]) -> dict[str, tuple[float, ...]]:
    """Removes from `own` the f' and f'' that all atoms of a frequent type share, and returns them."""
    common = {}
    for number in present if own.any() else []:
        members = np.flatnonzero(types == number)
        if len(members) >= _LEAST_SHARE * len(types) and (own[members] == own[members[0]]).all():
            common[_name(number)] = tuple(own[members[0]].tolist())
            own[members] = 0
    return common


def _displacements(scatterers: Any, cell: Any) -> dict[str, NDArray[Any]]:
    has_u_iso, has_u_aniso = (
        scatterers.extract_use_u_iso().as_numpy_array(),
        scatterers.extract_use_u_aniso().as_numpy_array(),
    )
    u_iso, u_aniso = scatterers.extract_u_iso().as_numpy_array(), np.full((len(has_u_iso), 6), np.nan)
    if has_u_aniso.any():
        u_aniso[has_u_aniso] = _rows(scatterers.extract_u_cart(cell), 6)[has_u_aniso]
    # NaN would mean that an atom has no such U.
    is_bad = (has_u_iso & np.isnan(u_iso)) | (has_u_aniso & np.isnan(u_aniso[:, 0]))
    if is_bad.any():
        raise InvalidInputError(f"the U of scatterer {is_bad.argmax()} must be finite")
    return {
        "u_aniso": u_aniso,
        "u_iso": np.where(has_u_iso, u_iso, 0),
        "added_u_iso": np.where(has_u_iso, u_iso, np.nan),
    }
