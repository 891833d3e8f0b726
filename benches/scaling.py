#!/usr/bin/env python3
"""Runs each subcommand on a job and on one ten times as large, and prints how its time and peak memory grow.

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

import numpy
import scipy.io
import scipy.sparse

GROWTH = 10
# Sorting and Fourier transforms take n log n, and a larger job leaves the caches.
ALLOWED = 1.3 * GROWTH
RANDOM = numpy.random.default_rng(1)


def saved(name: str, *shape: int, dtype: type = numpy.float32) -> str:
    """Noise, or for `complex64` complex noise."""
    values = RANDOM.standard_normal((*shape[:-1], shape[-1] * numpy.dtype(dtype).itemsize // 4), numpy.float32)
    numpy.save(name, values.view(dtype))
    return name


def model(atoms: int, d_min: float) -> str:
    lines = ["CRYST1  100.000  110.000  120.000  90.00 100.00  90.00 P 1 21 1"]
    for number, (x, y, z) in enumerate(RANDOM.uniform(0, 100, (atoms, 3))):
        place = f"{x:8.3f}{y:8.3f}{z:8.3f}"
        lines.append(f"ATOM  {number % 99999:5}  CA  GLY A{number % 9999:4}    {place}  1.00 20.00           C")
    Path("model.pdb").write_text("\n".join([*lines, "END\n"]))
    return f"xray model.pdb --d-min {d_min} -o out.tsv"


def peaks(length: int) -> str:
    return f"peaks {saved('series.npy', length, dtype=numpy.complex64)} --threshold 3 --window 64 -o out.tsv"


def bank(templates: int) -> str:
    bins = 2**19 + 1
    numpy.save("psd.npy", numpy.ones(bins, numpy.float32))
    data, rows = (
        saved("data.npy", bins, dtype=numpy.complex64),
        saved("bank.npy", templates, bins, dtype=numpy.complex64),
    )
    search = "--delta-f 0.25 --f-low 20 --threshold 4 --window 4096 --chisq-bins 16"
    return f"filter --data {data} --psd psd.npy --templates {rows} {search} -o out.tsv"


def diffusion(layers: int, options: str) -> str:
    plane, depth = (scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side)) for side in (100, layers))
    scipy.io.mmwrite("a.mtx", scipy.sparse.kronsum(scipy.sparse.kronsum(plane, plane), depth), symmetry="general")
    return f"solve a.mtx {options} -o out.npy"


def layer(batch: int) -> str:
    return f"conv {saved('x.npy', batch, 64, 56, 56)} {saved('w.npy', 64, 64, 3, 3)} --pads 1,1,1,1 -o out.npy"


JOBS: dict[str, Callable[[int], str]] = {
    "xray, 17,000 atoms": lambda times: model(17_000 * times, 2.6),
    "xray, 80,000 reflections": lambda times: model(17_000, 2.6 / times ** (1 / 3)),
    "peaks, 2^24 samples": lambda times: peaks(2**24 * times),
    "filter, 16 templates of 2^20": lambda times: bank(16 * times),
    "solve, 10^6 rows, 100 iterations": lambda times: diffusion(100 * times, "--max-iterations 100"),
    "solve, 10^6 rows, multigrid": lambda times: diffusion(100 * times, "--precond amg"),
    "conv, batch 64": lambda times: layer(64 * times),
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
    program = str(parser.parse_args().clathra.resolve())
    print(f"| Job | Seconds | At {GROWTH} times | MB | At {GROWTH} times |\n|---|---|---|---|---|")
    has_outgrown = False
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, prepare in JOBS.items():
            costs = []
            for times in (1, GROWTH):
                command = [program, *prepare(times).split()]
                # The first run compiles the kernels.
                costs.append([cost(command) for _ in range(2)][-1])
            pairs = list(zip(*costs, strict=True))
            has_outgrown |= any(large > ALLOWED * small for small, large in pairs)
            (seconds, more_seconds), (size, more_size) = pairs
            print(f"| {name} | {seconds:.2f} | {more_seconds:.2f} | {size:.0f} | {more_size:.0f} |", flush=True)
    return int(has_outgrown)


if __name__ == "__main__":
    sys.exit(main())
