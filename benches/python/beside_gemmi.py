"""gemmi's direct sum, scaled from a sample of the reflections, and its FFT. CLATHRA_MODELS names the models' folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gemmi
from harness import wall_median
from workloads import Row, first_call, require_close

import clathra


def by_fft(structure: Any, d_min: float) -> Any:
    calculator = gemmi.DensityCalculatorX()
    calculator.d_min = d_min
    calculator.set_refmac_compatible_blur(structure[0])
    calculator.set_grid_cell_and_spacegroup(structure)
    calculator.put_model_density_on_grid(structure[0])
    return gemmi.transform_map_to_f_phi(calculator.grid, half_l=True).prepare_asu_data(
        dmin=d_min, unblur=calculator.blur
    )


def of_model(name: str, d_min: float) -> Iterator[Row]:
    structure = gemmi.read_structure(str(Path(os.environ["CLATHRA_MODELS"]) / name))
    hkl = by_fft(structure, d_min).miller_array.copy()
    sample, calculator = hkl[:: len(hkl) // 50], gemmi.StructureFactorCalculatorX(structure.cell)

    def direct() -> list[complex]:
        return [calculator.calculate_sf_from_model(structure[0], indices) for indices in sample]

    require_close(clathra.xray.structure_factors(structure, hkl)[:: len(hkl) // 50], direct(), 1e-6)
    job, ours = (
        f"structure_factors, {name[:4]}, with set-up",
        wall_median(first_call(lambda: clathra.xray.structure_factors(structure, hkl))),
    )
    yield job, ours, "gemmi direct", wall_median(direct) * len(hkl) / len(sample)
    yield job, ours, "gemmi FFT", wall_median(lambda: by_fft(structure, d_min))


def rows() -> Iterator[Row]:
    yield from of_model("3wip.cif.gz", 2.6)
    yield from of_model("2xhe.pdb.gz", 2.8)
