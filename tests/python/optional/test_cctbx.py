"""clathra as an algorithm of cctbx and mmtbx, beside their direct summation."""

import random
import subprocess
import sys

import clathra.cctbx  # before cctbx, whose wheel can crash if it follows gemmi or OpenCL

# isort: split
import mmtbx.f_model
import numpy as np
import pytest
import scitbx.lbfgs
from cctbx import adptbx, miller, sgtbx, xray
from cctbx.array_family import flex
from cctbx.development import random_structure
from cctbx.eltbx.xray_scattering import gaussian
from numpydoc.validate import validate

clathra.cctbx.register()

GROUPS = ["P 1", "C 1 2/c 1", "P 31 2 1", "R -3 :R", "F d -3 m :1", "P 21 21 21 (x+1/12,y,z)", "I 4 2 2 (x-y,x+y,z)"]
FLAGS = ["site", "u_iso", "u_aniso", "occupancy", "fp", "fdp"]


def structure(group):
    """Half of the atoms are on special positions, if there are any. They have each mixture of U, and f' and f''."""
    random.seed(1)
    flex.set_random_seed(1)
    info = sgtbx.space_group_info(group)
    symmetry, positions = info.any_compatible_crystal_symmetry(asu_volume=400), info.wyckoff_table()
    made = xray.structure(crystal_symmetry=symmetry)
    for index, element in enumerate(["C", "O", "Se", "Fe2+", "H"] * 2):
        position = positions.position(max(positions.size() - 1 - index, 1) % positions.size() if index < 5 else 0)
        site = position.special_op() * tuple(flex.random_double(3))
        made.add_scatterer(xray.scatterer(site=site, scattering_type=element, occupancy=random.uniform(0.2, 1)))
        scatterer = made.scatterers()[index]
        scatterer.u_iso = random.uniform(0.01, 0.1)
        u_cart = [random.uniform(0.03, 0.06) if i < 3 else random.uniform(-0.01, 0.01) for i in range(6)]
        scatterer.u_star = adptbx.u_cart_as_u_star(made.unit_cell(), u_cart)
        scatterer.flags.set_use_u(iso=index % 4 in (0, 1), aniso=index % 4 in (1, 2))
        scatterer.fp, scatterer.fdp = random.uniform(-2, 1), random.uniform(0, 3)
    assert made.special_position_indices().size() >= 5 or positions.size() == 1
    return made


def assert_close(found, expected, tolerance=1e-10):
    found, expected = np.array(list(found)), np.array(list(expected))
    assert found.shape == expected.shape
    assert abs(expected).max() > 0
    assert abs(found - expected).max() <= tolerance * abs(expected).max()


def assert_factors_match(made, indices, name="clathra", tolerance=1e-10):
    found, expected = (indices.structure_factors_from_scatterers(made, algorithm=own) for own in (name, "direct"))
    assert found.algorithm() == name
    assert found.f_calc().indices().all_eq(indices.indices())
    assert_close(found.f_calc().data(), expected.f_calc().data(), tolerance)


def gradients(made, indices, is_packed, parameters=None, names=("clathra", "direct")):
    by_factor = flex.complex_double(np.exp(1j * np.arange(indices.size()) ** 2))
    count = made.n_parameters() if is_packed else 0
    compute = xray.structure_factors.gradients(miller_set=indices)
    return [compute(made, parameters, indices, by_factor, count, algorithm=name) for name in names]


def set_flags(made, wanted):
    for index, scatterer in enumerate(made.scatterers()):
        for name in FLAGS:
            getattr(scatterer.flags, f"set_grad_{name}")(wanted(index, name))


@pytest.mark.parametrize("group", GROUPS)
def test_factors_and_all_gradients_match_direct(group):
    made = structure(group)
    indices = made.build_miller_set(anomalous_flag=True, d_min=1.8)
    assert_factors_match(made, indices)
    set_flags(made, lambda index, name: True)
    found, expected = gradients(made, indices, True)
    assert_close(found.packed(), expected.packed())
    found, expected = gradients(made, indices, False)
    assert found.packed().size() == 0
    for name in ["site_frac", "site_cart", "u_iso", "u_star", "u_cart", "occupancy", "fp", "fdp"]:
        assert_close(getattr(found, f"d_target_d_{name}")(), getattr(expected, f"d_target_d_{name}")())


def test_every_choice_of_flags_packs_as_direct_does():
    made = structure("C 1 2/c 1")
    indices = made.build_miller_set(anomalous_flag=False, d_min=2.5)
    for choice in range(1, 64):
        set_flags(made, lambda index, name, choice=choice: bool(choice >> FLAGS.index(name) & 1))
        found, expected = gradients(made, indices, True)
        assert_close(found.packed(), expected.packed())

    # `direct` cannot pack f' and f'' for only some atoms.
    set_flags(made, lambda index, name: name in ("fp", "fdp") or (index + FLAGS.index(name)) % 3 > 0)
    found, expected = gradients(made, indices, True)
    assert_close(found.packed(), expected.packed())
    found, expected = gradients(made, indices, False)
    for name in ["site_cart", "u_iso", "u_cart", "occupancy"]:
        assert_close(getattr(found, f"d_target_d_{name}")(), getattr(expected, f"d_target_d_{name}")())
    set_flags(made, lambda index, name: name == "fp" and index % 2 == 1)
    assert_close(gradients(made, indices, True, names=["clathra"])[0].packed(), expected.d_target_d_fp()[1::2])


@pytest.mark.parametrize("is_packed", [False, True])
def test_u_may_be_refined_through_a_tangent(is_packed):
    made = structure("P 1")
    indices, parameters = made.build_miller_set(False, 2.5), flex.random_double(made.scatterers().size())
    set_flags(made, lambda index, name: name in ("site", "u_iso"))
    for index, scatterer in enumerate(made.scatterers()):
        scatterer.flags.set_tan_u_iso(index != 0)
        scatterer.flags.param = 0 if index == 1 else 50 + index
    found, expected = gradients(made, indices, is_packed, parameters)
    assert_close(*((own.packed() if is_packed else own.d_target_d_u_iso()) for own in (found, expected)))
    with pytest.raises(ValueError, match="u_iso_refinable_params"):
        gradients(made, indices, is_packed)


def test_a_kept_plan_follows_every_change_of_the_structure():
    made = structure("C 1 2/c 1")
    indices, scatterers = made.build_miller_set(True, 2.0), made.scatterers()
    for scatterer in scatterers:
        scatterer.flags.set_use_u(iso=True, aniso=False)
    changes = [
        lambda: None,
        lambda: scatterers[3].convert_to_anisotropic(made.unit_cell()),
        lambda: made.convert_to_isotropic(),
        lambda: made.set_inelastic_form_factors(1.54, "sasaki"),
        lambda: made.set_inelastic_form_factors(0.98, "sasaki"),
        lambda: made.scattering_type_registry(table="it1992"),
        lambda: made.scattering_type_registry(table="wk1995"),
        lambda: made.scattering_type_registry(table="n_gaussian", d_min=3.0),
        lambda: made.scattering_type_registry(table="n_gaussian", d_min=0.5),
        lambda: made.scattering_type_registry(custom_dict={"C": gaussian((4.0,), (9.0,), 2.0)}),
        lambda: setattr(scatterers[0], "scattering_type", "O"),
        lambda: setattr(scatterers[7], "site", (0, 0, 0)),
        lambda: scatterers[7].apply_symmetry(made.unit_cell(), made.space_group()),
    ]
    for change in changes:
        change()
        assert_factors_match(made, indices)
    assert_factors_match(made, indices.select(flex.size_t_range(indices.size()).reversed()))
    assert_factors_match(made, miller.set(made, flex.miller_index([(0, 0, 0), (0, 0, 1), (1, 1, 1), (1, 1, 1)])))


def test_empty_lists_and_structures_are_accepted():
    made = structure("P 1")
    indices, empty = made.build_miller_set(False, 3.0), made.select(flex.size_t())
    assert made.structure_factors(d_min=3.0, algorithm="clathra").f_calc().size() > 0
    assert not any(indices.structure_factors_from_scatterers(empty, algorithm="clathra").f_calc().data())
    assert gradients(empty, indices, False, names=["clathra"])[0].d_target_d_occupancy().size() == 0
    compute = xray.structure_factors.from_scatterers(miller_set=indices)
    assert compute(made, indices.select(flex.size_t()), algorithm="clathra").f_calc().size() == 0


def test_settings_have_their_own_names_and_bad_input_is_refused():
    made = structure("P 1")
    indices = made.build_miller_set(False, 3.0)
    assert_factors_match(made, indices, clathra.cctbx.register("single", dtype=np.complex64), 1e-5)
    with pytest.raises(ValueError, match="already has an algorithm named 'direct'"):
        clathra.cctbx.register("direct")
    made.scatterers()[2].u_star = (np.nan,) * 6
    with pytest.raises(ValueError, match="scatterer 2 must be finite"):
        assert_factors_match(made, indices)
    assert {code for code, _ in validate("clathra.cctbx.register")["errors"]} <= {"ES01", "SA01", "EX01"}


class Refinement:
    """LBFGS on the sites and the isotropic U."""

    def __init__(self, fmodel):
        self.fmodel, self.start = fmodel, fmodel.xray_structure.deep_copy_scatterers()
        self.target = fmodel.target_functor()
        self.x = flex.double(self.start.n_parameters())

    def compute_functional_and_gradients(self):
        shifted = xray.ext.minimization_apply_shifts(self.start.unit_cell(), self.start.scatterers(), self.x)
        self.fmodel.xray_structure.replace_scatterers(shifted.shifted_scatterers)
        self.fmodel.update_xray_structure(update_f_calc=True)
        result = self.target(compute_gradients=True)
        return result.target_work(), result.gradients_wrt_atomic_parameters().packed()


def test_an_mmtbx_refinement_ends_where_direct_does_and_keeps_its_plans(work):
    random.seed(2)
    flex.set_random_seed(2)
    true = random_structure.xray_structure(
        sgtbx.space_group_info("P 21 21 21"), elements=["C", "N", "O", "S"] * 15, volume_per_atom=50, u_iso=0.2
    )
    f_obs = abs(true.structure_factors(d_min=1.5, algorithm="direct").f_calc())
    flags, shaken = f_obs.generate_r_free_flags(), true.deep_copy_scatterers()
    shaken.shake_sites_in_place(rms_difference=0.25)
    shaken.set_u_iso(value=0.25)
    set_flags(shaken, lambda index, name: name in ("site", "u_iso"))

    def refine(algorithm):
        accuracy = mmtbx.f_model.sf_and_grads_accuracy_master_params.extract()
        accuracy.algorithm = algorithm
        fmodel = mmtbx.f_model.manager(
            f_obs=f_obs,
            r_free_flags=flags,
            xray_structure=shaken.deep_copy_scatterers(),
            target_name="ls_wunit_k1",
            sf_and_grads_accuracy_params=accuracy,
        )
        first, refinement = fmodel.r_free(), Refinement(fmodel)
        refinement.compute_functional_and_gradients()
        prepared = work()
        scitbx.lbfgs.run(refinement, termination_params=scitbx.lbfgs.termination_parameters(max_iterations=30))
        assert fmodel.r_free() < first / 3
        assert (prepared[1] > 0, work()) == (algorithm == "clathra", (0, 0))
        return fmodel

    work()
    expected, found = refine("direct"), refine("clathra")
    assert found.r_free() == pytest.approx(expected.r_free(), abs=1e-7)
    assert found.xray_structure.max_distance(expected.xray_structure) < 1e-6
    assert_close(*(own.xray_structure.scatterers().extract_u_iso() for own in (found, expected)), 1e-6)


def test_cctbx_may_be_imported_after_a_device_is_in_use():
    script = "import clathra; clathra.devices(); clathra.cctbx.register(); import mmtbx.f_model"
    subprocess.run([sys.executable, "-c", script], check=True)
