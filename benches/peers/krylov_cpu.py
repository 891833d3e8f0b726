"""SciPy's cg, minres, bicgstab and gmres."""

import functools
from typing import Any

import numpy
from harness import Answer, Problem, serve
from krylov_steps import step_time
from scipy import io
from scipy.sparse import linalg

read = functools.cache(lambda path: io.mmread(path).tocsr())


def gmres(matrix: Any, b: Any, jacobi: Any, restart: int, steps: int) -> Any:
    """SciPy would precondition on the left, and its limit counts cycles."""
    product = linalg.aslinearoperator(matrix) @ jacobi
    return jacobi @ linalg.gmres(product, b, rtol=0, restart=restart, maxiter=steps // restart)[0]


def measure(problem: Problem) -> Answer:
    return "SciPy", step_time(numpy, linalg, read(problem["path"]), problem, gmres)


serve(measure)
