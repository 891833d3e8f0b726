"""A step of an mmtbx refinement with each algorithm. CLATHRA_FMODEL names the folder of 3g70.pdb.gz and 3g70.mtz.gz."""

import gzip
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import clathra.cctbx  # before cctbx, whose wheel can crash if it follows gemmi or OpenCL

# isort: split
import iotbx.mtz
import iotbx.pdb
import mmtbx.f_model
from harness import wall_median
from workloads import Row, require_close


def read_case() -> Any:
    folder = Path(os.environ["CLATHRA_FMODEL"])
    structure = iotbx.pdb.input(str(folder / "3g70.pdb.gz")).xray_structure_simple()
    with tempfile.NamedTemporaryFile(suffix=".mtz") as file:
        Path(file.name).write_bytes(gzip.decompress((folder / "3g70.mtz.gz").read_bytes()))
        arrays = {array.info().labels[0]: array for array in iotbx.mtz.object(file.name).as_miller_arrays()}
    f_obs, flags = arrays["FP"].common_sets(arrays["FREE"])
    fmodel = mmtbx.f_model.manager(f_obs=f_obs, r_free_flags=flags.array(flags.data() == 0), xray_structure=structure)
    fmodel.update_all_scales(remove_outliers=False)
    for scatterer in structure.scatterers():
        scatterer.flags.set_grad_site(True).set_grad_u_iso(True)
    return fmodel


def stepper(fmodel: Any, target: Any, algorithm: str) -> Callable[[], Any]:
    """A step is F_calc, the likelihood target and its gradients by the sites and U, with the mask and scales kept."""

    def step() -> Any:
        fmodel.sfg_params.algorithm = algorithm
        fmodel.update_xray_structure(update_f_calc=True)
        return target(compute_gradients=True).gradients_wrt_atomic_parameters().packed().as_numpy_array()

    return step


def rows() -> Iterator[Row]:
    fmodel = read_case()
    target = fmodel.target_functor()
    # `direct` takes minutes, so it runs once.
    start, exact = time.perf_counter(), stepper(fmodel, target, "direct")()
    direct, fft = time.perf_counter() - start, wall_median(stepper(fmodel, target, "fft"))
    for job, tolerance, error in ("mmtbx step, 3g70", 0.0, 1e-9), ("mmtbx step, 3g70, tolerance 1e-4", 1e-4, 1e-2):
        step = stepper(fmodel, target, clathra.cctbx.register(tolerance=tolerance))
        require_close(step(), exact, error)
        ours = wall_median(step)
        yield job, ours, "direct", direct
        yield job, ours, "fft", fft
