"""SciPy's cg with a Jacobi preconditioner, for as many iterations as clathra did; PyAMG's smoothed aggregation under
conjugate gradient, with its defaults; and SciPy's mmread."""

import time
from typing import Any

import numpy
import pyamg
from harness import Answer, Problem, require_same_residual, serve, wall_median
from scipy import io, sparse
from scipy.sparse import linalg


def multigrid(matrix: Any) -> Answer:
    begun = time.perf_counter()
    b = numpy.ones(matrix.shape[0])
    x = pyamg.smoothed_aggregation_solver(matrix).solve(b, tol=1e-8, accel="cg")
    seconds = time.perf_counter() - begun
    if numpy.linalg.norm(b - matrix @ x) > 2e-8 * numpy.linalg.norm(b):
        raise SystemExit("PyAMG did not reach the tolerance")
    return "PyAMG", seconds


def measure(problem: Problem) -> Answer:
    if problem["kind"] == "read":
        return "SciPy mmread", wall_median(lambda: io.mmread(problem["path"]))
    rows, entries = problem["rows"], problem["entries"]
    with open(problem["path"], "rb") as file:
        offsets, columns = numpy.fromfile(file, "<i4", rows + 1), numpy.fromfile(file, "<i4", entries)
        matrix = sparse.csr_array((numpy.fromfile(file, "<f8", entries), columns, offsets), shape=(rows, rows))
    if problem["kind"] == "multigrid":
        return multigrid(matrix)
    b, inverse = numpy.ones(rows), 1 / matrix.diagonal()
    jacobi = linalg.LinearOperator(matrix.shape, matvec=lambda r: inverse * r, dtype=float)

    def solve() -> object:
        return linalg.cg(matrix, b, rtol=0, maxiter=problem["iterations"], M=jacobi)[0]

    require_same_residual(float(numpy.linalg.norm(b - matrix @ solve()) / numpy.linalg.norm(b)), problem)
    return "SciPy", wall_median(solve) / problem["iterations"]


serve(measure)
