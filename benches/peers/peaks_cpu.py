"""PyCBC's ThresholdCluster, with as many threads as the device has cores."""

import os

import numpy
from harness import Problem, serve, wall_median
from pycbc import events, scheme, types


def measure(problem: Problem) -> tuple[str, float]:
    noise = numpy.random.default_rng(1).standard_normal(2 * problem["length"], dtype=numpy.float32)
    noise[1000] = 8
    with scheme.CPUScheme(num_threads=int(os.environ["OMP_NUM_THREADS"])):
        finder = events.ThresholdCluster(types.Array(noise.view(numpy.complex64)))
        seconds = wall_median(lambda: finder.threshold_and_cluster(problem["threshold"], problem["window"]))
    return "PyCBC", seconds * problem["rows"]


serve(measure)
