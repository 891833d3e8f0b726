"""CuPy's cg, minres, bicgstab and gmres."""

import functools
from typing import Any

import cupy
from cupyx.scipy import sparse
from cupyx.scipy.sparse import linalg
from harness import Answer, Problem, serve
from krylov_steps import step_time
from scipy import io

read = functools.cache(lambda path: sparse.csr_matrix(io.mmread(path).tocsr()))


def gmres(matrix: Any, b: Any, jacobi: Any, restart: int, steps: int) -> Any:
    return linalg.gmres(matrix, b, rtol=0, restart=restart, maxiter=steps, M=jacobi)[0]


def measure(problem: Problem) -> Answer:
    return "CuPy", step_time(cupy, linalg, read(problem["path"]), problem, gmres)


serve(measure)
