"""The direct sums and the FFTs of cctbx and gemmi, which use one core. A direct time is scaled from a sample of the
reflections, and R is the error against cctbx's direct sum there."""

import random
from collections.abc import Callable
from functools import cache
from typing import Any

import iotbx.pdb  # isort: skip (cctbx must be imported before gemmi)
import gemmi
import numpy
from cctbx import crystal, xray
from cctbx.array_family import flex
from harness import Answer, Problem, serve, wall_median

SAMPLE = 100
LARGEST_PROTEIN = 100_000


def stand_in(cell: tuple[float, ...], symbol: str, atoms: int) -> Any:
    generator = random.Random(1)
    scatterers = [
        xray.scatterer(generator.choice("CCCCCNOO"), site=[generator.random() for _ in range(3)], b=50)
        for _ in range(atoms)
    ]
    symmetry = crystal.symmetry(unit_cell=cell, space_group_symbol=symbol)
    return xray.structure(crystal_symmetry=symmetry, scatterers=flex.xray_scatterer(scatterers))


def scaled(run: Callable[[Any], object], sample: Any, count: int) -> float:
    """What one reflection takes is mostly set-up, which must not be scaled."""
    set_up = wall_median(lambda: run(sample[:1]))
    return float((wall_median(lambda: run(sample)) - set_up) * count / (sample.size() - 1))


def gemmi_fft(structure: Any, d_min: float) -> Any:
    calculator = gemmi.DensityCalculatorX()
    calculator.d_min = d_min
    calculator.set_refmac_compatible_blur(structure[0])
    calculator.set_grid_cell_and_spacegroup(structure)
    calculator.put_model_density_on_grid(structure[0])
    grid = gemmi.transform_map_to_f_phi(calculator.grid, half_l=True)
    return grid.prepare_asu_data(dmin=d_min, unblur=calculator.blur)


@cache
def answers(path: str | None, cell: tuple[float, ...], symbol: str, atoms: int, d_min: float) -> list[Answer]:
    structure = iotbx.pdb.input(file_name=path).xray_structure_simple() if path else stand_in(cell, symbol, atoms)
    structure.scattering_type_registry(table="it1992")
    unique = structure.build_miller_set(anomalous_flag=False, d_min=d_min)
    sample = unique.select(flex.size_t(range(0, unique.size(), unique.size() // SAMPLE)))

    def cctbx(reflections: Any, algorithm: str = "direct") -> Any:
        return reflections.structure_factors_from_scatterers(structure, algorithm=algorithm).f_calc()

    found = [("cctbx direct", scaled(cctbx, sample, unique.size()))]
    if not path:
        return found
    exact = numpy.array(list(cctbx(sample).data()))

    def named(peer: str, values: dict[Any, complex]) -> str:
        errors = numpy.array([values[hkl] for hkl in sample.indices()]) - exact
        return f"{peer}, R {abs(errors).sum() / abs(exact).sum():.0e}"

    model = gemmi.read_structure(path)
    calculator = gemmi.StructureFactorCalculatorX(model.cell)

    def gemmi_direct(reflections: Any) -> dict[Any, complex]:
        return {hkl: calculator.calculate_sf_from_model(model[0], hkl) for hkl in reflections.indices()}

    by_cctbx, by_gemmi = cctbx(unique, "fft"), gemmi_fft(model, d_min)
    cctbx_values = dict(zip(by_cctbx.indices(), by_cctbx.data(), strict=True))
    gemmi_values = dict(zip(map(tuple, by_gemmi.miller_array), by_gemmi.value_array, strict=True))
    return [
        *found,
        (named("gemmi direct", gemmi_direct(sample)), scaled(gemmi_direct, sample, unique.size())),
        (named("cctbx FFT", cctbx_values), wall_median(lambda: cctbx(unique, "fft"))),
        (named("gemmi FFT", gemmi_values), wall_median(lambda: gemmi_fft(model, d_min))),
    ]


def measure(problem: Problem) -> list[Answer]:
    if problem["bits"] == 32 or problem["atoms"] > LARGEST_PROTEIN:
        return []
    return answers(problem["path"], tuple(problem["cell"]), problem["symbol"], problem["atoms"], problem["d_min"])


serve(measure)
