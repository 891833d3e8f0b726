"""FFTW through pyFFTW, from one array to another, with measured plans and as many threads as the device has cores.

Its inverse of a real grid overwrites the input, which is restored between the timed runs.
"""

import os
import time

import numpy as np
import pyfftw
from harness import Answer, Problem, median, serve


def measure(problem: Problem) -> Answer:
    form, shape = problem["form"], problem["shape"]
    real_type, complex_type = f"float{problem['bits']}", f"complex{2 * problem['bits']}"
    samples = pyfftw.empty_aligned(shape, complex_type if form == "fftn" else real_type)
    bins = pyfftw.empty_aligned(shape if form == "fftn" else [*shape[:-1], shape[-1] // 2 + 1], complex_type)
    is_inverse = form.startswith("i")
    source, target = (bins, samples) if is_inverse else (samples, bins)
    plan = pyfftw.FFTW(
        source,
        target,
        axes=(0, 1, 2) if form.endswith("n") else (1,),
        direction="FFTW_BACKWARD" if is_inverse else "FFTW_FORWARD",
        flags=["FFTW_MEASURE"],
        threads=int(os.environ["OMP_NUM_THREADS"]),
    )
    source[...] = values = np.random.default_rng(0).standard_normal(source.shape).astype(source.dtype)

    def timed() -> float:
        if form == "irfftn":
            source[...] = values
        start = time.perf_counter()
        plan.execute()
        return time.perf_counter() - start

    return "FFTW", median(timed)


serve(measure)
