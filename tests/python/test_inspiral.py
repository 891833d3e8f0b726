"""The command clathra-inspiral: its files, and the ways to give it the same search."""

import gzip
import hashlib
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import termios
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
from matplotlib import image
from observation import (
    BANK,
    RATE,
    SETTINGS,
    SIGNAL_TIME,
    START,
    arguments,
    assert_same,
    strain,
    write_bank,
    write_store,
    write_strain,
)

from clathra import gw
from clathra.inspiral import _bank


def hashes(layout, *columns):
    digests = (hashlib.blake2b(struct.pack(layout, *row), digest_size=8).digest() for row in zip(*columns, strict=True))
    return np.frombuffer(b"".join(digests), np.int64)


def test_the_file_has_the_librarys_triggers_in_pycbcs_columns(inspiral):
    found = inspiral(output="new/folder/out.hdf")
    expected = gw.search(strain(), BANK, "IMRPhenomD", delta_t=1 / RATE, epoch=START, **SETTINGS)
    assert np.array_equal(found["template_hash"], hashes("4d", *BANK.values())[expected.template])
    assert np.array_equal(found["end_time"], expected.end_time) and set(found["chisq_dof"]) == {4}
    assert np.allclose(found["snr"] * np.exp(1j * found["coa_phase"]), expected.snr, 1e-5)
    for name in ("chisq", "sigmasq", "template_duration"):
        assert np.array_equal(found[name], getattr(expected, name).astype(np.float32))
    assert (found["search/start_time"].tolist(), found["search/end_time"].tolist()) == ([START + 18], [START + 58])
    assert os.listdir("new/folder") == ["out.hdf"]
    assert list(inspiral(snr_threshold=99, plot="none.png")) == ["search/end_time", "search/start_time"]


def test_every_source_of_strain_gives_the_same(inspiral):
    expected, cut = inspiral(), 24 * RATE
    assert_same(inspiral(strain_file=None, hdf_store=write_store("store.hdf")), expected)
    # The second has a gap, but past the span that is asked for.
    late = write_strain("late.hdf5", np.append(strain()[cut:], np.full(RATE, np.nan)), START + 24)
    Path("early.hdf5.gz").write_bytes(gzip.compress(Path(write_strain("early.hdf5", strain()[:cut])).read_bytes()))
    assert_same(inspiral(strain_file=[late, "early.hdf5.gz"]), expected)


def test_options_that_cannot_change_the_triggers_do_not(inspiral):
    workflow = dict(processing_scheme="mkl:4", fft_backends=["fftw", "numpy"], fftw_measure_level=0, user_tag="FULL")
    workflow |= dict(order=-1, cluster_method="window", filter_inj_only=[], injection_window=4.5, taper_data=0)
    workflow |= dict(chisq_snr_threshold=3.5, allow_zero_padding=[], use_compressed_waveforms=[], verbose=[])
    workflow |= dict(enable_bank_start_frequency=[], psd_low_frequency_cutoff=30, trig_start_time=0)
    bank = write_bank("more.hdf", f_lower=np.full(7, 30), f_final=np.zeros(7), lambda1=np.zeros(7), tau0=np.ones(7))
    assert_same(inspiral(bank_file=bank, **workflow), inspiral())


def test_a_banks_hashes_and_approximants_are_used(inspiral):
    expected = inspiral(approximant=["SPAtmplt:mtotal<10", "IMRPhenomD:else"])
    names = np.where(BANK["mass1"] + BANK["mass2"] < 10, "SPAtmplt", "IMRPhenomD").tolist()
    # SPAtmplt takes no notice of tides.
    tides, own = np.array([400.0, 0, 0, 0, 0, 0, 0]), hashes("4d", *BANK.values())
    bank = write_bank("own.hdf", approximant=names, lambda1=tides, template_hash=own // 2)
    assert_same(
        inspiral(bank_file=bank, approximant=None), {**expected, "template_hash": expected["template_hash"] // 2}
    )
    single = inspiral(bank_file=write_bank("single.hdf", np.float32))
    assert set(single["template_hash"]) == set(hashes("4f", *BANK.values()))


def test_an_xml_bank_is_the_hdf_bank(inspiral):
    columns = "".join(f'<Column Name="{name}" Type="real_4"/>' for name in [*BANK, "f_final"])
    rows = ",\n".join(",".join(map(str, [*row, 0])) for row in zip(*BANK.values(), strict=True))
    stream = f'<Stream Name="sngl_inspiral:table" Delimiter="," Type="Local">{rows}</Stream>'
    text = f'<?xml version="1.0"?><LIGO_LW><Table Name="sngl_inspiral:table">{columns}{stream}</Table></LIGO_LW>'
    Path("bank.xml.gz").write_bytes(gzip.compress(text.encode()))
    zeros = dict.fromkeys(["inclination", "spin1x", "spin1y", "spin2x", "spin2y"], np.zeros(7, np.float32))
    assert_same(inspiral(bank_file="bank.xml.gz"), inspiral(bank_file=write_bank("all.hdf", np.float32, **zeros)))


def test_a_bank_is_read_in_parts(inspiral, monkeypatch):
    expected = inspiral()
    monkeypatch.setattr(_bank, "PART", 2)
    assert_same(inspiral(), expected)
    assert "bad.hdf: template 5 " in inspiral(1, bank_file=write_bank("bad.hdf", spin1z=[0, 0, 0, 0, 0, 2, 0]))


def test_memory_does_not_grow_with_the_bank(inspiral):
    peaks = []
    for size in (2 * _bank.PART, 16 * _bank.PART):
        # The last template ends the run, after all the others were read and checked.
        with h5py.File("large.hdf", "w") as file:
            file["mass1"] = file["mass2"] = np.append(np.full(size - 1, 5.0), -1)
        tracemalloc.start()
        assert f"template {size - 1} " in inspiral(1, bank_file="large.hdf", approximant="SPAtmplt")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 2**20


def test_a_written_psd_can_be_read_back_as_a_psd_or_an_asd(inspiral):
    expected = inspiral(psd_inverse_length=None, psd_output="psd.txt")
    frequencies, psd = np.loadtxt("psd.txt").T
    rows = "".join(f"{frequency} {value}\r\n" for frequency, value in zip(frequencies, psd**0.5, strict=True))
    Path("asd.txt").write_text(f"\ufeff# Hz ASD\r\n{rows}", "utf-8")
    for source in (dict(psd_file="psd.txt"), dict(asd_file="asd.txt")):
        found = inspiral(psd_estimation=None, psd_inverse_length=None, **source)
        assert np.array_equal(found["end_time"], expected["end_time"]) and np.allclose(found["snr"], expected["snr"])


def test_trigger_times_gates_and_a_window_of_zero(inspiral):
    times = dict(trig_start_time=START + 29, trig_end_time=START + 32, cluster_window=0, snr_threshold=8)
    found = inspiral(**times)
    assert np.diff(found["end_time"]).round(6).tolist().count(round(1 / 512, 6)) > 3
    assert abs(found["end_time"] - SIGNAL_TIME).max() < 0.3 and found["search/start_time"] == START + 29
    Path("gates.txt").write_text(f"{SIGNAL_TIME} 1 0.5\n5 1 1\n")
    gated = inspiral(gating_file="gates.txt", autogating_threshold=50, autogating_pad=0, **times)
    assert "snr" not in gated and gated["gating/auto/time"].size == 0
    assert [gated[f"gating/file/{name}"].tolist() for name in ("time", "width", "pad")] == [[SIGNAL_TIME], [1], [0.5]]


def test_the_plot_rings_the_signal(inspiral):
    inspiral(plot="plot.png")
    pixels = image.imread("plot.png")[..., :3]
    rows, columns = np.nonzero(abs(pixels[: len(pixels) // 2] - [0.86, 0.08, 0.24]).sum(2) < 0.1)
    assert rows.mean() < 0.2 * len(pixels) and 0.27 < columns.mean() / pixels.shape[1] < 0.37


def test_a_terminal_shows_progress_and_ctrl_c_leaves_the_old_file(inspiral, tmp_path):
    write_bank("bank.hdf", **{name: np.tile(column, 10**5) for name, column in BANK.items()})
    Path("out.hdf").write_text("old")
    before, (ours, theirs) = sorted(os.listdir()), pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    command = [sys.executable, "-m", "clathra.inspiral", *arguments(tmp_path, approximant="SPAtmplt", snr_threshold=30)]
    with subprocess.Popen(
        command, stderr=theirs, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as child:
        os.close(theirs)
        shown = b""
        while not re.search(rb" [1-9]\d*/700000", shown):
            shown += os.read(ours, 4096)
        child.send_signal(signal.SIGINT)
        while b"interrupted" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert child.returncode == 130 and b"Traceback" not in shown
    assert Path("out.hdf").read_text() == "old" and sorted(os.listdir()) == before
