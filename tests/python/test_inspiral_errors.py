"""What clathra-inspiral refuses. Each refusal is one message, and comes before the search."""

import errno
import os
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from observation import RATE, START, strain, write_bank, write_strain

from clathra import gw


@pytest.fixture
def refuse(inspiral, monkeypatch):
    monkeypatch.setattr(gw.Search, "run", lambda *_, **__: pytest.fail("the search began"))

    def run(status, **changes):
        Path("out.hdf").write_text("old")
        message = inspiral(status, **changes)
        assert Path("out.hdf").read_text() == "old"
        return message

    return run


def text(content):
    Path("table.txt").write_text(content)
    return "table.txt"


def bank_that_lists(*names):
    with h5py.File(write_bank("b.hdf"), "r+") as file:
        file.attrs["parameters"] = np.array(names, "S")
    return dict(bank_file="b.hdf")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("order", 4),
        ("cluster_method", "template"),
        ("injection_file", "injections.xml"),
        ("enable_q_transform", []),
        ("zpk_z", [1, 2]),
        ("autochi_stride", 2),
        ("keep_loudest_interval", 2),
        ("sgchisq_snr_threshold", 0),
        ("chisq_snr_threshold", 5.25),
        ("chisq_bins", "10/params.mass1"),
        ("psd_low_frequency_cutoff", 20),
        ("gating_method", "paint"),
        ("snr_thresh", 5),
        ("snr_threshold", "nan"),
        ("snr_threshold", None),
        ("strain_file", None),
        ("psd_segment_stride", None),
        ("psd_file", "psd.txt"),
        ("gps_end_time", START),
        ("trig_start_time", START + 5),
        ("segment_start_pad", 60),
        ("approximant", ["SPAtmplt", "IMRPhenomD"]),
        ("channel_name", ""),
        ("plot", "plot.doc"),
        ("psd_output", "psd.csv"),
    ],
)
def test_wrong_usage_names_the_option(refuse, name, value):
    assert f"--{name.replace('_', '-')}" in refuse(2, **{name: value})


FIXED = dict(psd_estimation=None)
WRONG = {
    "none.hdf5: No such file": lambda: dict(strain_file="none.hdf5"),
    "none.gwf: No such file": lambda: dict(strain_file=None, frame_files=["bank.hdf", "none.gwf"]),
    "bank.hdf cannot be read as GWOSC's": lambda: dict(strain_file="bank.hdf"),
    "table.txt cannot be read as PyCBC's HDF5 bank": lambda: dict(bank_file=text("1 2")),
    "go to --strain-file": lambda: dict(strain_file=None, hdf_store="strain.hdf5"),
    "strain of H1, but --channel-name is L1": lambda: dict(channel_name="L1:STRAIN"),
    f"ask for {START - 1} to {START + 64}, but the strain covers {START} to": lambda: dict(gps_start_time=START + 3),
    f"covers {START} to {START + 9} (a.h5), {START + 10} to": lambda: dict(
        strain_file=[write_strain("a.h5", strain()[: 9 * RATE]), write_strain("b.h5", strain(), START + 10)]
    ),
    "b.h5 has 512 samples a second": lambda: dict(
        strain_file=[write_strain("a.h5", strain()[: 9 * RATE]), write_strain("b.h5", strain(), START + 9, rate=512)]
    ),
    f"the longest is --gps-start-time {START + 15} --gps-end-time {START + 60}": lambda: dict(
        strain_file=write_strain("gap.h5", np.where(np.arange(64 * RATE) // RATE == 10, np.nan, strain()))
    ),
    "start pad": lambda: dict(segment_start_pad=2),
    "no column mass1": lambda: dict(bank_file="strain.hdf5"),
    "column spin1z, but its attribute `parameters` does not list it": lambda: bank_that_lists("mass1", "mass2"),
    "lacks the column f_lower": lambda: bank_that_lists("mass1", "mass2", "f_lower"),
    "mass2 has the shape (2,)": lambda: dict(bank_file=write_bank("b.hdf", mass2=[1, 2])),
    "spin1z must be a column": lambda: dict(bank_file=write_bank("b.hdf", spin1z=h5py.SoftLink("/"))),
    "template 1 has spin1x = 0.1": lambda: dict(bank_file=write_bank("b.hdf", spin1x=np.arange(7) / 10)),
    "template 0 has f_final": lambda: dict(bank_file=write_bank("b.hdf", f_final=[99] * 7), approximant="SPAtmplt"),
    "--use-compressed-waveforms": lambda: dict(
        bank_file=write_bank("b.hdf", compressed_waveforms=[0]), use_compressed_waveforms=[]
    ),
    "--enable-bank-start-frequency": lambda: dict(
        bank_file=write_bank("b.hdf", f_lower=np.arange(30, 37)), enable_bank_start_frequency=[]
    ),
    "--approximant is required": lambda: dict(approximant=None),
    "template 1 has no approximant": lambda: dict(approximant="SPAtmplt:mtotal<10"),
    "template 1 has the approximant SEOBNRv4_ROM": lambda: dict(approximant=["SPAtmplt:mtotal<10", "SEOBNRv4_ROM"]),
    "table.txt: the PSD's table must begin": lambda: dict(FIXED, psd_file=text("40 1e-46\n300 1e-46")),
    "table.txt: row 2 has the ASD -1": lambda: dict(FIXED, asd_file=text("10 1\n300 -1")),
    "table.txt must have lines of time": lambda: dict(gating_file=text("1 2")),
    "table.txt/out.hdf: cannot be written": lambda: dict(output=text("") + "/out.hdf"),
    "not a regular file": lambda: dict(output="."),
    "also as an input": lambda: dict(output="bank.hdf"),
}


@pytest.mark.parametrize("cause", WRONG)
def test_wrong_input_is_named(refuse, cause):
    assert cause in refuse(1, **WRONG[cause]())


@pytest.mark.parametrize(
    ("module", "changes"),
    [
        ("h5py", {}),
        ("matplotlib.figure", dict(plot="plot.png")),
        ("igwn_ligolw.ligolw", dict(bank_file="bank.xml")),
        ("pycbc.psd", dict(FIXED, psd_model="aLIGOZeroDetHighPower")),
    ],
)
def test_a_missing_package_says_what_to_install(refuse, monkeypatch, module, changes):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"needs {module.partition('.')[0]}" in refuse(1, **changes)


def test_several_ranks_without_mpi4py_do_not_race_for_one_file(refuse, monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.setenv("PMI_SIZE", "2")
    assert "pip install mpi4py" in refuse(1)


def test_a_full_disk_leaves_the_old_file_and_no_other(inspiral, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path("out.hdf").write_text("old")
    before = sorted(os.listdir())
    monkeypatch.setattr(os, "fsync", fail)
    assert "out.hdf: cannot be written: No space" in inspiral(1)
    assert Path("out.hdf").read_text() == "old" and sorted(os.listdir()) == before
