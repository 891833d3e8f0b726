"""A model against simulated data, beside gemmi."""

import errno
import os

import gemmi
import numpy as np
import pytest

import clathra
from clathra import xray

CELL, GROUP = (31.0, 34.0, 29.0, 90.0, 103.0, 90.0), "C 1 2 1"


@pytest.fixture(scope="module")
def case():
    """A shaken model, and the true one's amplitudes, some of them listed as their Friedel mate."""
    generator = np.random.default_rng(1)
    sites = generator.uniform(0.05, 0.4, (90, 3))
    truth = xray.Model(CELL, GROUP, ["C", "N", "O"] * 30, sites, u_iso=np.full(90, 0.2))
    factors = xray.StructureFactors(truth, d_min=2.0)
    hkl = factors.hkl * generator.choice([-1, 1], (len(factors.hkl), 1))
    amplitudes, free = 4 * abs(factors.run()), generator.random(len(hkl)) < 0.1
    model = truth.replace(cartesian=truth.cartesian + generator.normal(0, 0.15, (90, 3)))
    return model, xray.Measurements(hkl, amplitudes, 0.02 * amplitudes + 1, free)


def test_the_parts_add_up_and_steps_down_the_gradient_lower_r_free(case):
    model, data = case
    fit = xray.FModel(model, data)
    assert np.array_equal(fit.hkl, data.hkl) and np.array_equal(fit.free, data.free)
    assert np.allclose(fit.f_model, fit.k_total * (fit.f_calc + fit.f_bulk), atol=1e-2)
    gaps = abs(fit.f_obs - abs(fit.f_model))
    assert fit.r_free == pytest.approx(gaps[fit.free].sum() / fit.f_obs[fit.free].sum(), rel=1e-4)
    assert sum(shell.n_work for shell in fit.shells) == (~fit.free).sum()
    assert np.allclose(fit.delfwt, (fit.fom * fit.f_obs / abs(fit.f_model) - fit.d) * fit.f_model, atol=1e-2)
    assert 0.3 < fit.mask.mean() < 0.9 and abs(fit.b_anisotropic[:3].sum()) < 1e-9 and fit.beta.min() > 0
    by_chain = xray.StructureFactors(model, fit.hkl).gradients(fit.d_target_d_f_calc).cartesian
    assert abs(fit.gradients().cartesian - by_chain).max() < 1e-3 * abs(by_chain).max()

    before = fit.target(), fit.r_free
    for _ in range(10):
        slope = fit.gradients().cartesian
        fit.update(cartesian=fit.model.cartesian - 0.02 * slope / slope.std())
    assert fit.target() < before[0]
    fit.rescale()
    assert fit.r_free < 0.5 * before[1]


def test_gemmi_reads_the_coefficients_and_the_maps_and_they_agree(case, tmp_path):
    fit = xray.FModel(*case, dtype=np.complex128)
    fit.write_mtz(tmp_path / "out.mtz")
    mtz = gemmi.read_mtz_file(str(tmp_path / "out.mtz"))
    for kind, labels in {"2mFo-DFc": ("FWT", "PHWT"), "mFo-DFc": ("DELFWT", "PHDELWT")}.items():
        fit.write_map(tmp_path / "out.ccp4", kind)
        grid = gemmi.read_ccp4_map(str(tmp_path / "out.ccp4"), setup=True).grid
        expected = mtz.transform_f_phi_to_map(*labels, exact_size=grid.shape).array
        assert grid.spacegroup.hm == GROUP and np.allclose(grid.array, fit.map(kind), atol=1e-5)
        assert abs(grid.array - expected).max() < 1e-4 * expected.max()

    again = xray.FModel(case[0], tmp_path / "out.mtz")
    assert (again.columns, again.free_flag) == (["FP", "SIGFP"], ("FreeR_flag", "0"))
    assert again.r_free == pytest.approx(fit.r_free, abs=1e-4)
    assert xray.FModel(case[0], tmp_path / "out.mtz", columns=["FP"], free=False).r_free is None
    assert xray.FModel(case[0], tmp_path / "out.mtz", free=("FreeR_flag", 0)).r_free == again.r_free


@pytest.mark.parametrize("method", ["write_mtz", "write_map"])
def test_a_failed_write_leaves_the_old_file(case, tmp_path, monkeypatch, method):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write, old = getattr(xray.FModel(*case), method), tmp_path / "old"
    old.write_bytes(b"earlier work")
    with pytest.raises(ValueError, match="not a regular file"):
        write(tmp_path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space left.*old"):
        write(old)
    assert old.read_bytes() == b"earlier work" and list(tmp_path.iterdir()) == [old]


def test_intensities_missing_rows_and_settings(case):
    model, data = case
    intensities = np.r_[np.nan, data.values[1:] ** 2]
    given = data._replace(values=intensities, sigmas=1e-3 * intensities, are_intensities=True)
    fit = xray.FModel(model, given, target="ls", solvent=False)
    assert np.allclose(fit.f_obs, data.values[1:], rtol=1e-3) and fit.mask is None and not fit.f_bulk.any()
    work = ~fit.free
    assert fit.target() == pytest.approx(
        ((fit.f_obs - abs(fit.f_model)) ** 2)[work].sum() / (fit.f_obs**2)[work].sum(), 1e-4
    )
    narrow, usual = (xray.FModel(model, data, solvent=own).mask.mean() for own in (xray.Solvent(probe=2), True))
    assert narrow < usual


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"free": [0, 1]}, {}, "True or False"),
        ({"hkl": [[0.5, 1, 1]]}, {}, "whole"),
        ({"values": [1.0]}, {}, "values"),
        ({"sigmas": None}, {"target": "ls_sigma"}, "sigmas"),
        ({}, {"target": "mlhl"}, "target"),
        ({}, {"columns": ["F"]}, "file"),
        ({}, {"solvent": 0.35}, "Solvent"),
    ],
)
def test_wrong_arguments_are_named(case, changes, options, cause):
    with pytest.raises(clathra.Error, match=cause):
        xray.FModel(case[0], case[1]._replace(**changes), **options)
