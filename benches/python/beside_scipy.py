"""SciPy's `cg` with Jacobi and its FFT on all cores, and PyAMG."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyamg
import scipy.fft
from harness import wall_median
from scipy import sparse
from scipy.sparse import linalg
from workloads import Row, compare, first_call, noise, poisson, require_close

import clathra


def solve(job: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any]) -> Row:
    """The peer takes many seconds and compiles nothing, so it runs once."""
    start = time.perf_counter()
    expected = theirs()
    seconds = time.perf_counter() - start
    require_close(ours(), expected, 1e-6)
    return job, wall_median(first_call(ours)), peer, seconds


def rows() -> Iterator[Row]:
    A = poisson(100)
    b = np.ones(A.shape[0])
    yield solve(
        "cg with Jacobi, 100^3, with set-up",
        lambda: clathra.sparse.cg(A, b, rtol=1e-8, M="jacobi")[0],
        "SciPy",
        lambda: linalg.cg(A, b, rtol=1e-8, M=sparse.diags_array(1 / A.diagonal()))[0],
    )
    yield solve(
        "cg with multigrid, 100^3, with set-up",
        lambda: clathra.sparse.cg(A, b, rtol=1e-8, M="amg")[0],
        "PyAMG",
        lambda: pyamg.smoothed_aggregation_solver(A).solve(b, tol=1e-8, accel="cg"),
    )
    x = noise(1 << 20)
    yield compare("fft, 2^20", lambda: clathra.fft.fft(x), "SciPy", lambda: scipy.fft.fft(x, workers=-1), 1e-5)
    yield compare(
        "rfft, 2^21",
        lambda: clathra.fft.rfft(x.view("f4")),
        "SciPy",
        lambda: scipy.fft.rfft(x.view("f4"), workers=-1),
        1e-5,
    )
