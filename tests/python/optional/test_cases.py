"""The reference cases in the folder that CLATHRA_CASES names, from files, arrays and gemmi's structures."""

import json
import os
from pathlib import Path

import gemmi
import numpy as np
import pytest

from clathra import conv, gw, peaks, xray

CASES = Path(os.environ["CLATHRA_CASES"])


def cases(group, file):
    folders = sorted(path.parent for path in (CASES / group).glob(f"*/{file}"))
    assert folders
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.name)


def settings(folder):
    return json.loads((folder / "case.json").read_text())


def table(path):
    header, *rows = (line.split("\t") for line in path.read_text().splitlines())
    columns = {name: np.array([float(row[i]) for row in rows]) for i, name in enumerate(header) if name != "element"}
    if "re" in columns:
        columns["value"] = np.column_stack([columns["re"], columns["im"]]).view(complex).ravel()
    if "h" in columns:
        columns["hkl"] = np.column_stack([columns[name] for name in "hkl"]).astype(int)
    return columns


def scattering(case):
    return dict(table=case["table"], anomalous=case["anomalous"], charges=case["use_charge"])


def by_gemmi(path):
    is_small = ".cif" in path.name and gemmi.cif.read(str(path))[0].find_values("_atom_site_fract_x")
    return (
        gemmi.read_small_structure(str(path)) if is_small else gemmi.read_structure(str(path), merge_chain_parts=False)
    )


@cases("xray", "expected.tsv")
@pytest.mark.parametrize("read", [Path, by_gemmi])
def test_structure_factors(folder, read):
    case, expected = settings(folder), table(folder / "expected.tsv")
    for dtype, limit in [(np.complex128, 1e-9), (np.complex64, 2e-5)]:
        found = xray.structure_factors(read(folder / case["model"]), expected["hkl"], dtype=dtype, **scattering(case))
        error, size, counts = abs(found - expected["value"]), abs(expected["value"]), expected["hkl"].any(1)
        assert error[counts].sum() < limit * size[counts].sum() and error.max() < limit * size.max()


@cases("xray", "d_target_d_f.tsv")
def test_gradients(folder):
    case, given, expected = (
        settings(folder),
        table(folder / "d_target_d_f.tsv"),
        table(folder / "expected_gradients.tsv"),
    )
    factors = xray.StructureFactors(by_gemmi(folder / case["model"]), given["hkl"], **scattering(case))
    by = factors.gradients(given["value"])
    found = np.column_stack([by.cartesian, by.occupancies, by.u_iso, by.u_aniso])
    for column, name in zip(found.T, list(expected)[1:], strict=True):
        assert abs(column - expected[name]).max() <= 1e-8 * abs(expected[name]).max()


def check_peaks(folder, wrap):
    case = settings(folder)
    for path in folder.glob("expected_*.tsv"):
        series, expected = wrap(np.load(folder / "series.npy")), table(path)
        indices, values = peaks.find(series, case["threshold"], case["window"], path.stem.removeprefix("expected_"))
        assert np.array_equal(indices, expected["index"])
        assert np.array_equal(values, expected["value"].astype(np.complex64))


@cases("peaks", "series.npy")
def test_peaks(folder):
    check_peaks(folder, np.asarray)


def check_filter(folder, wrap, **keywords):
    case, (templates, psd, data) = (
        settings(folder),
        (np.load(folder / f"{name}.npy") for name in ("templates", "psd", "data")),
    )
    band = case["low_frequency_cutoff"], case["high_frequency_cutoff"]
    keywords |= dict(start=case["analyze_start"], end=case["analyze_end"], window=case["window"])
    for mode in ("threshold", "findchirp", "symmetric"):
        bank = gw.MatchedFilter(
            list(map(wrap, templates)), wrap(psd), *band, mode=mode, chisq_bins=case["chisq_bin_edges"], **keywords
        )
        found, expected = bank.run(wrap(data), case["threshold"]), table(folder / f"expected_{mode}.tsv")
        assert np.array_equal([found.template, found.sample], [expected["template"], expected["index"]])
        assert abs(found.snr - expected["value"]).max() < 1e-4
    assert np.allclose(bank.sigmasq, table(folder / "expected_norm.tsv")["sigmasq"], rtol=1e-5, atol=0)
    assert np.allclose(found.chisq, table(folder / "expected_chisq.tsv")["chisq"], rtol=1e-3, atol=0)


@cases("peaks", "psd.npy")
def test_filter(folder):
    check_filter(folder, np.asarray, delta_f=settings(folder)["delta_f"])


@cases("conv", "case.json")
@pytest.mark.parametrize(("layout", "axes"), [("nchw", (0, 1, 2, 3)), ("nhwc", (0, 2, 3, 1))])
def test_convolution(folder, layout, axes):
    case, bias = settings(folder), np.load(folder / "bias.npy") if (folder / "bias.npy").exists() else None
    x, w, expected = (np.load(folder / f"{name}.npy").transpose(axes) for name in ("input", "weights", "expected"))
    kind = dict(conv_integer=conv.Integer, qlinear_conv=conv.QLinear, fixed_point=conv.FixedPoint).get(case["op"])
    case["output_dtype"] = expected.dtype
    quantization = kind and kind(**{name: case[name] for name in kind.__dataclass_fields__})
    geometry = case["strides"], case["pads"], case["dilations"], case["groups"]
    found = conv.conv2d(x, w, bias, *geometry, layout=layout, quantization=quantization)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert abs(found.astype(float) - expected).max() <= case["tolerance"] * abs(expected.astype(float)).max()
