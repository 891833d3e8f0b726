#!/usr/bin/env python3
"""Runs each command on a job and on one ten times as large, and prints how its time and peak memory grow.

Both count the whole process: reading, planning, running and writing. It fails where either outgrows the job.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy
import scipy.io
import scipy.sparse

GROWTH = 10
# Sorting and Fourier transforms take n log n, and a larger job leaves the caches.
ALLOWED = 1.3 * GROWTH
CLASSIFIER = Path(__file__).resolve().parents[1] / "src/bin/clathra/selftest/samples/classifier.onnx"
RANDOM = numpy.random.default_rng(1)


def saved(name: str, *shape: int, dtype: type = numpy.float32) -> str:
    """Noise, or for `complex64` complex noise."""
    values = RANDOM.standard_normal((*shape[:-1], shape[-1] * numpy.dtype(dtype).itemsize // 4), numpy.float32)
    numpy.save(name, values.view(dtype))
    return name


def write_model(atoms: int, stretch: float = 1) -> None:
    a, b, c = (stretch * length for length in (100, 110, 120))
    lines = [f"CRYST1{a:9.3f}{b:9.3f}{c:9.3f}  90.00 100.00  90.00 P 1 21 1"]
    for number, (x, y, z) in enumerate(RANDOM.uniform(0, a, (atoms, 3))):
        place = f"{x:8.3f}{y:8.3f}{z:8.3f}"
        lines.append(f"ATOM  {number % 99999:5}  CA  GLY A{number % 9999:4}    {place}  1.00 20.00           C")
    Path("model.pdb").write_text("\n".join([*lines, "END\n"]))


def model(atoms: int, d_min: float) -> str:
    write_model(atoms)
    return f"xray model.pdb --d-min {d_min} -o out.tsv"


def model_and_data(times: int) -> str:
    """The cell grows with the model, and so do the data, which are its own amplitudes with noise."""
    write_model(17_000 * times, times ** (1 / 3))
    subprocess.run(
        ["./command", "xray", "model.pdb", "--d-min", "2.6", "--tolerance", "1e-4", "-o", "f.tsv"],
        check=True,
        capture_output=True,
    )
    table = numpy.loadtxt("f.tsv", skiprows=1)
    amplitudes = numpy.hypot(table[:, 3], table[:, 4]) * RANDOM.uniform(0.8, 1.2, len(table))
    is_free = RANDOM.random(len(table)) < 0.05
    names = "index_h index_k index_l pdbx_r_free_flag F_meas_au F_meas_sigma_au"
    header = "\n".join(["data_synthetic", "loop_", *(f"_refln.{name}" for name in names.split())])
    rows = numpy.column_stack([table[:, :3], is_free, amplitudes, 1 + amplitudes / 20])
    numpy.savetxt("data.cif", rows, "%d %d %d %d %.2f %.2f", header=header, comments="")
    return "fmodel model.pdb data.cif -o out.mtz --map out.ccp4"


def search(templates: int, seconds: int) -> str:
    start = 1_200_000_000
    with h5py.File("strain.hdf5", "w") as file:
        file["strain/Strain"] = RANDOM.normal(0, 1e-21, 2048 * (seconds + 16))
        file["strain/Strain"].attrs.update(Xstart=start - 8, Xspacing=1 / 2048)
    with h5py.File("bank.hdf", "w") as file:
        file["mass1"], file["mass2"] = RANDOM.uniform(1.2, 3, (2, templates))
    return (
        f"--strain-file strain.hdf5 --channel-name H1:STRAIN --gps-start-time {start} --gps-end-time {start + seconds} "
        "--pad-data 8 --strain-high-pass 20 --sample-rate 2048 --segment-length 256 --segment-start-pad 112 "
        "--segment-end-pad 16 --psd-estimation median --psd-segment-length 16 --psd-segment-stride 8 "
        "--psd-inverse-length 16 --bank-file bank.hdf --approximant SPAtmplt --low-frequency-cutoff 30 "
        "--snr-threshold 5.5 --cluster-window 1 --chisq-bins 16 --output out.hdf"
    )


def peaks(length: int) -> str:
    return f"peaks {saved('series.npy', length, dtype=numpy.complex64)} --threshold 3 --window 64 -o out.tsv"


def bank(templates: int) -> str:
    bins = 2**19 + 1
    numpy.save("psd.npy", numpy.ones(bins, numpy.float32))
    data, rows = (
        saved("data.npy", bins, dtype=numpy.complex64),
        saved("bank.npy", templates, bins, dtype=numpy.complex64),
    )
    search = "--delta-f 0.25 --f-low 20 --start 0 --threshold 4 --window 4096 --chisq-bins 16"
    return f"filter --data {data} --psd psd.npy --templates {rows} {search} -o out.tsv"


def diffusion(layers: int, options: str) -> str:
    plane, depth = (scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side)) for side in (100, layers))
    scipy.io.mmwrite("a.mtx", scipy.sparse.kronsum(scipy.sparse.kronsum(plane, plane), depth), symmetry="general")
    return f"solve a.mtx {options} -o out.npy"


def layer(batch: int) -> str:
    return f"conv {saved('x.npy', batch, 64, 56, 56)} {saved('w.npy', 64, 64, 3, 3)} --pads 1,1,1,1 -o out.npy"


def network(batch: int) -> str:
    return f"network {CLASSIFIER} {saved('x.npy', batch, 3, 224, 224)} -o out.npz"


JOBS: dict[str, Callable[[int], str]] = {
    "xray, 17,000 atoms": lambda times: model(17_000 * times, 2.6),
    "xray, 80,000 reflections": lambda times: model(17_000, 2.6 / times ** (1 / 3)),
    "fmodel, 17,000 atoms": model_and_data,
    "search, 300 templates": lambda times: search(300 * times, 512),
    "search, 1,024 s of strain": lambda times: search(100, 1024 * times),
    "peaks, 2^24 samples": lambda times: peaks(2**24 * times),
    "filter, 16 templates of 2^20": lambda times: bank(16 * times),
    "solve, 10^6 rows, 100 iterations": lambda times: diffusion(100 * times, "--max-iterations 100"),
    "solve, 10^6 rows, multigrid": lambda times: diffusion(100 * times, "--precond amg"),
    "conv, batch 64": lambda times: layer(64 * times),
    "network, batch 32": lambda times: network(32 * times),
}


def cost(command: list[str]) -> tuple[float, float]:
    """Seconds and megabytes. GNU time starts it, since a child's peak would begin at that of this process."""
    begun = time.perf_counter()
    done = subprocess.run(["time", "-qf", "%M", *command], capture_output=True, text=True, check=False)
    # A solve that uses up its iterations exits with 3.
    if done.returncode != (3 if "--max-iterations" in command else 0):
        sys.exit(f"{' '.join(command)}: {done.stderr}")
    return time.perf_counter() - begun, int(done.stderr.split()[-1]) / 1e3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clathra", type=Path, help="the command, built for release")
    parser.add_argument("jobs", nargs="*", help="the first words of the jobs to run, by default all")
    options = parser.parse_args()
    program, inspiral = options.clathra.resolve(), [sys.executable, "-m", "clathra.inspiral"]
    print(f"| Job | Seconds | At {GROWTH} times | MB | At {GROWTH} times |\n|---|---|---|---|---|")
    has_outgrown = False
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("command").symlink_to(program)
        for name, prepare in JOBS.items():
            if not name.startswith(tuple(options.jobs) or ""):
                continue
            costs = []
            for times in (1, GROWTH):
                command = [*(inspiral if name.startswith("search") else ["./command"]), *prepare(times).split()]
                # The first run compiles the kernels.
                costs.append([cost(command) for _ in range(2)][-1])
            pairs = list(zip(*costs, strict=True))
            has_outgrown |= any(large > ALLOWED * small for small, large in pairs)
            (seconds, more_seconds), (size, more_size) = pairs
            print(f"| {name} | {seconds:.2f} | {more_seconds:.2f} | {size:.0f} | {more_size:.0f} |", flush=True)
    return int(has_outgrown)


if __name__ == "__main__":
    sys.exit(main())
