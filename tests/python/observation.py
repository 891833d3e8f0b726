"""A small simulated observation with one signal, and the files and options of a search in it."""

import functools
import sys
from pathlib import Path

import h5py
import numpy as np

from clathra import gw

START, SECONDS, RATE = 1_200_000_000, 64, 1024
SIGNAL_TIME, SIGNAL_SNR, SIGNAL_ROW = START + 30.25, 20, 3
# White noise.
PSD = 1e-46
BANK = {
    "mass1": np.array([4.0, 30.0, 9.0, 16.0, 5.5, 40.0, 7.0]),
    "mass2": np.array([3.5, 20.0, 4.0, 12.0, 5.0, 35.0, 2.5]),
    "spin1z": np.array([0.0, 0.5, -0.25, 0.3, 0.0, -0.5, 0.125]),
    "spin2z": np.array([0.0, 0.0, 0.25, -0.2, 0.125, 0.0, 0.0]),
}
SETTINGS = dict(
    pad_data=4,
    strain_high_pass=20,
    sample_rate=512,
    segment_length=32,
    segment_start_pad=14,
    segment_end_pad=2,
    psd_estimation="median",
    psd_segment_length=2,
    psd_segment_stride=1,
    psd_inverse_length=2,
    low_frequency_cutoff=30,
    snr_threshold=3.5,
    cluster_window=0.5,
    chisq_bins=4,
)
COMMAND = str(Path(sys.executable).with_name("clathra-inspiral"))


@functools.cache
def strain():
    row = {name: column[SIGNAL_ROW] for name, column in BANK.items()}
    signal = np.asarray(gw.get_fd_waveform(row, approximant="IMRPhenomD", f_lower=30, delta_f=1 / SECONDS)[0])
    signal = signal[: SECONDS * 256].copy()
    signal *= SIGNAL_SNR / np.sqrt(4 / SECONDS * (abs(signal) ** 2).sum() / PSD)
    signal *= np.exp(-2j * np.pi * np.arange(len(signal)) / SECONDS * (SIGNAL_TIME - START))
    noise = np.random.default_rng(5).normal(0, np.sqrt(PSD * RATE / 2), SECONDS * RATE)
    samples = noise + RATE * np.fft.irfft(signal, SECONDS * RATE)
    samples.flags.writeable = False
    return samples


def write_strain(path, samples=None, start=START, detector="H1", rate=RATE):
    with h5py.File(path, "w") as file:
        file["meta/Detector"] = detector
        file["strain/Strain"] = strain() if samples is None else samples
        file["strain/Strain"].attrs.update(Xstart=start, Xspacing=1 / rate)
    return path


def write_store(path, samples=None):
    with h5py.File(path, "w") as file:
        file["H1:STRAIN/0"], file["H1:STRAIN/1"] = np.zeros(RATE), strain() if samples is None else samples
        file["H1:STRAIN/segments/start"], file["H1:STRAIN/segments/end"] = [9, START], [10, START + SECONDS]
    return path


def write_bank(path, dtype=float, **more):
    with h5py.File(path, "w") as file:
        for name, column in {**{name: column.astype(dtype) for name, column in BANK.items()}, **more}.items():
            file[name] = column
        file.attrs["parameters"] = list(file)
    return path


def arguments(folder, **changes):
    """A command line. A value of None leaves an option out, and a list gives it several values or none."""
    files = dict(strain_file=folder / "strain.hdf5", bank_file=folder / "bank.hdf", output=folder / "out.hdf")
    times = dict(gps_start_time=START + 4, gps_end_time=START + SECONDS - 4)
    options = dict(SETTINGS, channel_name="H1:STRAIN", approximant="IMRPhenomD", **files, **times) | changes
    given = {f"--{name.replace('_', '-')}": value for name, value in options.items() if value is not None}
    return [str(word) for name, value in given.items() for word in [name, *(value if type(value) is list else [value])]]


def read(path):
    """Every dataset but the timings."""
    found = {}
    with h5py.File(path) as file:
        file["H1"].visititems(lambda name, item: found.update({name: item[:]} if hasattr(item, "shape") else {}))
    timings = ("run_time", "setup_time_fraction", "templates_per_core", "filter_rate_per_core")
    assert all(found.pop(f"search/{name}")[0] > 0 for name in timings)
    return found


def assert_same(found, expected):
    assert found.keys() == expected.keys() and len(expected["snr"]) > 0
    for name in expected:
        assert np.array_equal(found[name], expected[name]), name
