from pathlib import Path

import gemmi
import numpy as np
import pytest
from problems import assert_close, noise

import clathra
from clathra.xray import Model, StructureFactors, read_model, read_reflections, structure_factors

SAMPLES = Path(__file__).parents[1] / "io" / "samples"
HKL = np.array([[1, 2, 3], [0, 0, 2], [-3, 1, 4], [2, 2, 0], [1, 1, 1]])


def test_a_structure_gives_gemmis_values_and_those_of_its_file():
    structure = gemmi.read_structure(str(SAMPLES / "peptide.pdb"))
    structure.ncs.clear()
    structure.setup_cell_images()
    for _ in range(2):
        calculator = gemmi.StructureFactorCalculatorX(structure.cell)
        expected = [calculator.calculate_sf_from_model(structure[0], hkl) for hkl in HKL]
        assert_close(structure_factors(structure, HKL), expected, 1e-6)
        structure[0][0][0][0].pos.x += 0.123456
    path = SAMPLES / "peptide.pdb"
    assert_close(structure_factors(gemmi.read_structure(str(path)), HKL), structure_factors(path, HKL), 1e-12)


def small_structure(symbol, *sites):
    structure = gemmi.SmallStructure()
    structure.cell, structure.spacegroup_hm = gemmi.UnitCell(7, 7, 7, 90, 90, 90), symbol
    structure.determine_and_set_spacegroup("1")
    for number, (place, occupancy) in enumerate(sites):
        site = gemmi.SmallStructure.Site()
        site.label, site.type_symbol, site.element = f"Si{number}", "Si", gemmi.Element("Si")
        site.fract, site.occ = gemmi.Fractional(*place), occupancy
        structure.add_site(site)
    return structure


def by_gemmi(structure):
    structure.change_occupancies_to_crystallographic()
    return [
        gemmi.StructureFactorCalculatorX(structure.cell).calculate_sf_from_small_structure(structure, hkl)
        for hkl in HKL
    ]


@pytest.mark.parametrize("symbol", ["F d -3 m:1", "F d -3 m:2", "P -1"])
def test_a_small_structure_is_right_before_and_after_gemmi_reduces_its_occupancies(symbol):
    structure = small_structure(symbol, ((0, 0, 0), 1))
    before = structure_factors(structure, HKL)
    assert_close(before, by_gemmi(structure), 1e-6)
    assert_close(structure_factors(structure, HKL), before, 1e-12)


def test_a_small_structures_element_counts_and_not_its_type():
    structure = small_structure("P 1", ((0.1, 0.2, 0.3), 1))
    structure.sites[0].element = gemmi.Element("S")
    assert_close(structure_factors(structure, HKL), by_gemmi(structure), 1e-6)


def test_occupancies_that_may_or_may_not_be_reduced_must_be_declared():
    structure = small_structure("P -1", ((0, 0, 0), 0.5), ((0.1, 0.2, 0.3), 1))
    with pytest.raises(ValueError, match="occupancies="):
        structure_factors(structure, HKL)
    found = structure_factors(read_model(structure, occupancies="as-written"), HKL)
    assert_close(found, by_gemmi(structure), 1e-6)
    assert_close(structure_factors(read_model(structure, occupancies="reduced"), HKL), found, 1e-12)


@pytest.fixture
def model(rng):
    u_aniso = np.full((4, 6), np.nan)
    u_aniso[1] = [0.2, 0.3, 0.25, 0.01, -0.02, 0.03]
    return Model(
        (9, 10, 11, 90, 100, 90), "P 21", ["C", "N", "Se", "O"], rng.random((4, 3)), u_iso=0.2, u_aniso=u_aniso
    )


def test_hkl_may_have_any_shape_and_type(model):
    expected = structure_factors(model, HKL)
    assert structure_factors(model, (1, 2, 3)) == pytest.approx(expected[0])
    assert_close(structure_factors(model, np.asfortranarray([HKL, HKL], ">f4")), [expected, expected], 1e-12)
    assert structure_factors(model, np.empty((0, 3))).shape == (0,)
    assert_close(structure_factors(model, HKL + 1e-9), expected, 1e-6)
    single = structure_factors(model, HKL, dtype=np.complex64)
    assert single.dtype == np.complex64
    assert_close(single, expected, 2e-5)


def test_scattering_can_be_chosen():
    atom, origin = Model((5, 5, 5), 1, ["Fe3+"], [[0, 0, 0]]), [0, 0, 0]
    assert structure_factors(atom, origin) == pytest.approx(26, abs=0.02)
    assert structure_factors(atom, origin, charges=True, anomalous={"Fe": -1 + 2j}) == pytest.approx(22 + 2j, abs=0.02)
    assert structure_factors(atom, origin, table="neutron") == pytest.approx(9.45)
    assert structure_factors(atom, origin, form_factors={"Fe": (1, 9, 2, 9, 4)}) == pytest.approx(7)
    assert StructureFactors(Model((5, 5, 5), 1, ["C3+"], [origin]), [origin], charges=True).neutral_ions == ["C3+"]


def test_gradients_match_finite_differences(model, rng):
    factors = StructureFactors(model, d_min=2, anomalous={"Se": (-8, 4.5)})
    assert np.array_equal(factors.hkl, model.unique_reflections(2, friedel_mates=True))
    weights = noise(rng, len(factors.hkl), dtype=complex)
    gradients = factors.gradients(weights)
    for name in ["sites", "cartesian", "occupancies", "u_iso", "u_aniso"]:
        step, targets = 1e-6 * rng.standard_normal(getattr(model, name).shape), []
        for sign in (1, -1):
            factors.update(model, **{name: getattr(model, name) + sign * step})
            targets.append(np.vdot(weights, factors.run()).real)
        assert (targets[0] - targets[1]) / 2 == pytest.approx((getattr(gradients, name) * step).sum(), rel=1e-6)


def test_a_loop_plans_once_but_finds_site_symmetry_anew(work):
    general = Model((9, 9, 9), "P -1", ["C"], [[0.1, 0.2, 0.3]])
    structure_factors(general, [0, 0, 0])
    work()
    assert structure_factors(general.replace(occupancies=0.5), [0, 0, 0]) == pytest.approx(6, abs=0.01)
    assert work() == (0, 0)
    assert structure_factors(general.replace(sites=[[0, 0, 0]]), [0, 0, 0]) == pytest.approx(6, abs=0.01)


def test_files_are_read_with_choices_and_their_errors_are_pythons(tmp_path):
    assert read_model(SAMPLES / "peptide.pdb", cell=(50, 60, 70), space_group="P 1").cell[:3] == pytest.approx(
        (50, 60, 70)
    )
    (tmp_path / "list.txt").write_text("h k l\n1 2 3\n")
    assert read_reflections(tmp_path / "list.txt").tolist() == [[1, 2, 3]]
    with pytest.raises(FileNotFoundError, match="none.cif") as caught:
        structure_factors(tmp_path / "none.cif", HKL)
    assert isinstance(caught.value, clathra.Error)
    with pytest.raises(clathra.ParseError, match="list.txt"):
        read_model(tmp_path / "list.txt")


def test_atoms_have_their_own_anomalous_terms_and_may_turn_anisotropic():
    model = Model([7, 8, 9], ["x,y,z", "-x,y+1/2,-z"], ["Se", "C"], [[0.1, 0.2, 0.3], [0.7, 0.4, 0.1]], u_iso=0.05)
    factors = StructureFactors(model, d_min=2.5)
    expected = structure_factors(model, factors.hkl, anomalous={"Se": (-8, 4)})
    u_aniso = [[0.03, 0.03, 0.03, 0, 0, 0], [np.nan] * 6]
    factors.update(u_aniso=u_aniso, added_u_iso=0.02, f_prime=[-8, 0], f_double_prime=[4, 0])
    np.testing.assert_allclose(factors.run(), expected, rtol=0, atol=1e-11)
    np.testing.assert_allclose(factors.model.u_iso, 0.05)
    np.testing.assert_array_equal(factors.model.added_u_iso, [0.02, np.nan])
    assert (factors.model.f_prime.tolist(), factors.model.f_double_prime.tolist()) == ([-8, 0], [4, 0])
    by = factors.gradients(expected)
    assert by.u_iso[0] == pytest.approx(by.u_aniso[0, :3].sum())


def test_a_dropped_model_leaves_no_trace_in_the_next():
    model = read_model(SAMPLES / "peptide.pdb")
    model.replace(sites=model.sites + 1, occupancies=0.1, u_aniso=np.ones((len(model), 6)), f_prime=1, f_double_prime=2)
    copy = model.replace()
    for name in ["labels", "sites", "occupancies", "u_iso", "u_aniso", "f_prime", "f_double_prime"]:
        np.testing.assert_array_equal(getattr(copy, name), getattr(model, name))
