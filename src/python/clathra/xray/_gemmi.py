"""Writes gemmi's structures as CIF text, so that they are read by the same rules as files."""

import sys
from typing import Any

from clathra.errors import InvalidInputError

# The distance in Å within which gemmi takes a site to be special.
_SPECIAL_WITHIN = 0.4


def to_cif(structure: Any, are_reduced: bool | None) -> str | None:
    """The text of a `gemmi.Structure` or `gemmi.SmallStructure`, and None for anything else."""
    gemmi = sys.modules.get("gemmi")
    if gemmi is not None and isinstance(structure, gemmi.SmallStructure):
        return _small(structure, are_reduced)
    if are_reduced:
        raise InvalidInputError('occupancies="reduced" is only for a gemmi.SmallStructure')
    if gemmi is None or not isinstance(structure, gemmi.Structure):
        return None
    groups = gemmi.MmcifOutputGroups(False)
    for name in ("atoms", "block_name", "cell", "symmetry", "exptl", "ncs", "scale", "group_pdb", "auth_all"):
        setattr(groups, name, True)
    return str(structure.make_mmcif_block(groups).as_string())


def _small(structure: Any, are_reduced: bool | None) -> str:
    block = structure.make_cif_block()
    block.name = "structure"
    # gemmi writes only the symbol, which can leave the origin open.
    if structure.spacegroup is not None:
        block.set_pair("_symmetry_space_group_name_H-M", "?")
        operations = [operation.triplet() for operation in structure.spacegroup.operations()]
    else:
        operations = structure.symops
    if operations:
        loop = block.init_loop("_space_group_symop_", ["operation_xyz"])
        for operation in operations:
            loop.add_row([operation.replace(" ", "")])

    types = block.find_values("_atom_site_type_symbol")
    for row, site in enumerate(structure.sites):
        if site.element.atomic_number and site.element != _element_of(site.type_symbol):
            types[row] = site.element.name
        elif site.type_symbol == site.label:
            # gemmi copies the label where the file has no type.
            types[row] = "?"

    orders = [structure.cell.is_special_position(site.fract, _SPECIAL_WITHIN) + 1 for site in structure.sites]
    stored = [site.occ for site in structure.sites]
    if _are_reduced(stored, orders) if are_reduced is None else are_reduced:
        column = block.find_values("_atom_site_occupancy")
        for row, (occupancy, order) in enumerate(zip(stored, orders, strict=True)):
            column[row] = f"{occupancy * order:.15g}"
    return str(block.as_string())


def _element_of(type_symbol: str) -> Any:
    """What gemmi makes of a type. A site whose element differs has been changed since."""
    element = sys.modules["gemmi"].Element
    return element(type_symbol[:2] if type_symbol[:2].isalpha() else type_symbol[:1])


def _are_reduced(occupancies: list[float], orders: list[int]) -> bool:
    """Whether `change_occupancies_to_crystallographic` was called. gemmi's sums need that, and it leaves no mark."""
    special = [
        (occupancy, order) for occupancy, order in zip(occupancies, orders, strict=True) if order > 1 and occupancy
    ]
    if not special or any(occupancy * order > 1.01 for occupancy, order in special):
        return False
    # Files give a few decimals, and no crystal has only sites that are at least half empty.
    has_fraction = any(round(occupancy, 6) != occupancy for occupancy, _ in special)
    if has_fraction or (max(occupancies) <= 0.5 and any(occupancy * order > 0.5 for occupancy, order in special)):
        return True
    raise InvalidInputError(
        "the occupancies of the model's atoms on special positions may be partial, or divided by their sites' orders "
        'already; pass `read_model(model, occupancies="as-written")` for a structure as gemmi read it, or '
        '"reduced" after its `change_occupancies_to_crystallographic`'
    )
