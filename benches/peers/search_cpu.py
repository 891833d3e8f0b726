"""One process of `pycbc_inspiral` with FFTW, on the strain and the bank that clathra searched.

Its time is the one that it records for filtering, without its start-up and conditioning. clathra's time includes its
conditioning. The two must find the same triggers.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy
from harness import Answer, Problem, serve
from numpy.typing import NDArray

OPTIONS = """
    --channel-name H1:STRAIN --strain-high-pass 20 --autogating-threshold 50 --autogating-cluster 0.5
    --autogating-width 0.125 --autogating-taper 0.25 --autogating-pad 16 --segment-length 256 --segment-start-pad 80
    --segment-end-pad 16 --psd-estimation median --psd-segment-length 16 --psd-segment-stride 8 --psd-num-segments 31
    --psd-inverse-length 16 --invpsd-trunc-method hann --low-frequency-cutoff 30 --snr-threshold 5.5 --chisq-bins 16
    --cluster-function symmetric --cluster-window 1 --fft-backends fftw
"""
# Runs the script that follows it, with a measured plan for the filter. Measuring the conditioning's would take minutes.
LAUNCHER = """
import runpy, sys
import pycbc.filter
from pycbc.fft import fftw

class Measured(pycbc.filter.MatchedFilterControl):
    def __init__(self, *arguments, **options):
        fftw.set_measure_level(1)
        super().__init__(*arguments, **options)
        fftw.set_measure_level(0)
        print("The filter's plan is measured.")

pycbc.filter.MatchedFilterControl = Measured
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
PARAMETERS = ["mass1", "mass2", "spin1z", "spin2z"]


def inspiral(folder: Path, problem: Problem, bank: NDArray[numpy.float64]) -> float:
    with h5py.File(folder / "bank.hdf", "w") as file:
        file.update(zip(PARAMETERS, bank.T, strict=True), template_hash=numpy.arange(len(bank)))
        file["f_lower"] = numpy.full(len(bank), 30.0)
        file.attrs["parameters"] = [*PARAMETERS, "template_hash", "f_lower"]
    start = int(problem["start"]) + problem["pad"]
    options = {
        "hdf-store": folder / "strain.hdf",
        "bank-file": folder / "bank.hdf",
        "output": folder / "triggers.hdf",
        "gps-start-time": start,
        "gps-end-time": start + problem["seconds"],
        "pad-data": problem["pad"],
        "sample-rate": problem["rate"],
        "approximant": problem["approximant"],
    }
    command = [sys.executable, "-c", LAUNCHER, str(Path(sys.executable).with_name("pycbc_inspiral")), *OPTIONS.split()]
    command += [f"--{name}={value}" for name, value in options.items()]
    if "measured" not in subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout:
        raise SystemExit("PyCBC's plan was not measured, so it is no fair peer")
    with h5py.File(folder / "triggers.hdf") as file:
        return float(file["H1/search/run_time"][0] * (1 - file["H1/search/setup_time_fraction"][0]))


def require_same_triggers(path: Path, problem: Problem) -> None:
    with h5py.File(path) as file:
        theirs = numpy.column_stack([file["H1"][name][:] for name in ("template_hash", "end_time", "snr")])
    ours = numpy.fromfile(problem["triggers"]).reshape(-1, 3)
    first, second = ({(row[0], round(row[1] * problem["rate"])): row[2] for row in table} for table in (ours, theirs))
    same = sum(abs(snr / second.get(key, numpy.inf) - 1) < 3e-3 for key, snr in first.items())
    print(f"{same} of clathra's {len(first)} triggers are among PyCBC's {len(second)}", file=sys.stderr)
    if same < 0.95 * max(len(first), len(second)):
        raise SystemExit("the triggers differ")


def measure(problem: Problem) -> Answer:
    bank, strain = numpy.fromfile(problem["bank"]).reshape(-1, 4), numpy.fromfile(problem["strain"])
    with tempfile.TemporaryDirectory() as name:
        folder, start = Path(name), int(problem["start"])
        with h5py.File(folder / "strain.hdf", "w") as file:
            file["H1:STRAIN/0"], file["H1:STRAIN/segments/start"] = strain, [start]
            file["H1:STRAIN/segments/end"] = [start + len(strain) // problem["rate"]]
        seconds = inspiral(folder, problem, bank)
        require_same_triggers(folder / "triggers.hdf", problem)
    return "pycbc_inspiral", seconds


serve(measure)
