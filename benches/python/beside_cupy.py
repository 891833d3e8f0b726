"""CuPy's `cg` with Jacobi, and its FFT."""

from collections.abc import Iterator
from typing import Any

import cupy
import numpy as np
from cupyx.scipy import sparse
from cupyx.scipy.sparse import linalg
from scipy.sparse import csr_matrix
from workloads import Row, compare, first_call, noise, poisson

import clathra


def solves(side: int) -> Iterator[Row]:
    A, b = csr_matrix(poisson(side)), np.ones(side**3)

    def theirs() -> Any:
        matrix = sparse.csr_matrix(A)
        inverse = 1 / matrix.diagonal()
        jacobi = linalg.LinearOperator(A.shape, lambda r: inverse * r, dtype=float)
        return linalg.cg(matrix, cupy.asarray(b), rtol=1e-8, M=jacobi)[0].get()

    def ours() -> Any:
        return clathra.sparse.cg(A, b, rtol=1e-8, M="jacobi")[0]

    yield compare(f"cg with Jacobi, {side}^3, with set-up", first_call(ours), "CuPy", theirs, 1e-6)
    yield compare(f"cg with Jacobi, {side}^3, the same matrix again", ours, "CuPy", theirs, 1e-6)


def rows() -> Iterator[Row]:
    yield from solves(100)
    x = noise(32, 1 << 20)
    yield compare(
        "fft, 32 x 2^20", lambda: clathra.fft.fft(x), "CuPy", lambda: cupy.fft.fft(cupy.asarray(x)).get(), 1e-5
    )
