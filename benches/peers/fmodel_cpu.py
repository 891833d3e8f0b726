"""mmtbx with its defaults, on one core and without its imports."""

import gzip
import os
from pathlib import Path
from typing import Any

import iotbx.mtz
import iotbx.pdb
import mmtbx.f_model
from harness import Answer, Problem, serve, wall_median


def scaled(problem: Problem) -> Any:
    structure = iotbx.pdb.input(file_name=problem["model"]).xray_structure_simple()
    structure.scattering_type_registry(table="it1992")
    data = iotbx.mtz.object(problem["unzipped"])
    arrays = {array.info().labels[0]: array for array in data.as_miller_arrays()}
    f_obs, flags = arrays["FP"].select(arrays["FP"].data() > 0).common_sets(arrays["FREE"])
    manager = mmtbx.f_model.manager(f_obs=f_obs, r_free_flags=flags.array(flags.data() == 0), xray_structure=structure)
    manager.update_all_scales(remove_outliers=False)
    if not manager.r_work() < 0.196 < manager.r_free() < 0.263:
        raise SystemExit("mmtbx's fit is wrong")
    return manager


def measure(problem: Problem) -> Answer:
    # iotbx reads no gzipped MTZ, so it is spared the unzipping.
    problem["unzipped"] = os.path.join(os.environ["CLATHRA_EXPORT"], "data.mtz")
    Path(problem["unzipped"]).write_bytes(gzip.decompress(Path(problem["data"]).read_bytes()))
    if problem["job"] == "files":
        return "mmtbx", wall_median(lambda: scaled(problem))
    manager = scaled(problem)
    manager.xray_structure.scatterers().flags_set_grads(state=False)
    manager.xray_structure.scatterers().flags_set_grad_site(manager.xray_structure.all_selection().iselection())
    held = manager.target_functor()

    def step() -> None:
        renews = problem["job"] == "rescale"
        manager.update_xray_structure(update_f_calc=True, update_f_mask=renews, force_update_f_mask=renews)
        if renews:
            manager.update_all_scales(remove_outliers=False)
        target = (manager.target_functor() if renews else held)(compute_gradients=True)
        target.gradients_wrt_atomic_parameters().packed()

    return "mmtbx", wall_median(step)


serve(measure)
