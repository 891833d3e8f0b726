"""cctbx's direct summation, which uses one core and f64. Its time is scaled from a sample of the reflections."""

import random
from functools import cache
from typing import Any

import iotbx.pdb
from cctbx import crystal, xray
from cctbx.array_family import flex
from harness import Problem, serve, wall_median

SAMPLE = 100


def stand_in(cell: tuple[float, ...], symbol: str, atoms: int) -> Any:
    generator = random.Random(1)
    scatterers = [
        xray.scatterer(generator.choice("CCCCCNOO"), site=[generator.random() for _ in range(3)], b=50)
        for _ in range(atoms)
    ]
    symmetry = crystal.symmetry(unit_cell=cell, space_group_symbol=symbol)
    return xray.structure(crystal_symmetry=symmetry, scatterers=flex.xray_scatterer(scatterers))


@cache
def seconds(path: str | None, cell: tuple[float, ...], symbol: str, atoms: int, d_min: float) -> float:
    structure = iotbx.pdb.input(file_name=path).xray_structure_simple() if path else stand_in(cell, symbol, atoms)
    structure.scattering_type_registry(table="it1992")
    unique = structure.build_miller_set(anomalous_flag=False, d_min=d_min)
    sample = unique.select(flex.size_t(range(0, unique.size(), unique.size() // SAMPLE)))

    def time(reflections: Any) -> float:
        return wall_median(lambda: reflections.structure_factors_from_scatterers(structure, algorithm="direct"))

    # What one reflection takes is mostly set-up, which must not be scaled.
    set_up = time(sample[:1])
    return float((time(sample) - set_up) * unique.size() / (sample.size() - 1))


def measure(problem: Problem) -> tuple[str, float]:
    cell = (*problem["cell"][0], *problem["cell"][1])
    return "cctbx direct", seconds(problem["path"], cell, problem["symbol"], problem["atoms"], problem["d_min"])


serve(measure)
