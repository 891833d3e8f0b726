"""PyCBC's correlation, FFTW transform and clustering, with as many threads as the device has cores.

The plan is measured, and the data are already divided by the PSD, as in a search. Only single precision is timed.
"""

import os
from typing import Any

import numpy
from harness import Answer, Problem, serve, wall_median
from pycbc import events, fft, scheme, types, vetoes
from pycbc.fft import backend_cpu, fftw
from pycbc.filter import matchedfilter

CHISQ_BINS = 16


def noise(length: int, seed: int) -> Any:
    parts = numpy.random.default_rng(seed).standard_normal(2 * length, dtype=numpy.float32)
    return types.Array(parts.view(numpy.complex64))


def transform(problem: Problem) -> float:
    length, rows = problem["length"], problem["rows"]
    source, target = (types.zeros(rows * length, dtype=numpy.complex64) for _ in range(2))
    plan = fft.IFFT(source, target, nbatch=rows, size=length)
    source[:] = noise(rows * length, 0)
    return wall_median(plan.execute)


def search(problem: Problem) -> float:
    length = problem["length"]
    band = slice(int(problem["f_low"] / problem["delta_f"]), length // 2)
    data, product, snr = noise(length // 2 + 1, 0), *(types.zeros(length, dtype=numpy.complex64) for _ in range(2))
    plan, finder = fft.IFFT(product, snr), events.ThresholdCluster(snr)
    product.clear()
    templates = [noise(length // 2 + 1, 1 + row) for row in range(problem["rows"])]
    data += 0.01 * templates[-1]
    correlators = [matchedfilter.Correlator(template[band], data[band], product[band]) for template in templates]
    norm = (2 * (band.stop - band.start)) ** -0.5
    edges = numpy.linspace(band.start, band.stop, CHISQ_BINS + 1).astype(numpy.uint32)

    def run() -> None:
        for correlator in correlators:
            correlator.correlate()
            plan.execute()
            values, indices = finder.threshold_and_cluster(problem["threshold"] / norm, problem["window"])
            if problem["has_chisq"] and len(indices):
                vetoes.power_chisq_at_points_from_precomputed(product, values, norm, edges, indices)

    return wall_median(run)


def measure(problem: Problem) -> list[Answer]:
    if problem["bits"] == 64 or problem["length"] > 1 << 20:
        return []
    with scheme.CPUScheme(num_threads=int(os.environ["OMP_NUM_THREADS"])):
        if backend_cpu.get_backend() is not fftw:
            raise SystemExit("PyCBC does not use FFTW here, so it is no fair peer; install libfftw3-dev")
        fftw.set_measure_level(1)
        return [("FFTW", transform(problem))] if problem["kind"] == "transform" else [("PyCBC", search(problem))]


serve(measure)
