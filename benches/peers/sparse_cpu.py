"""SciPy's cg with a Jacobi preconditioner, for as many iterations as clathra did."""

import numpy
from harness import Problem, require_same_residual, serve, wall_median
from scipy import sparse
from scipy.sparse import linalg


def measure(problem: Problem) -> tuple[str, float]:
    rows, entries = problem["rows"], problem["entries"]
    with open(problem["path"], "rb") as file:
        offsets, columns = numpy.fromfile(file, "<i4", rows + 1), numpy.fromfile(file, "<i4", entries)
        matrix = sparse.csr_array((numpy.fromfile(file, "<f8", entries), columns, offsets), shape=(rows, rows))
    b, inverse = numpy.ones(rows), 1 / matrix.diagonal()
    jacobi = linalg.LinearOperator(matrix.shape, matvec=lambda r: inverse * r, dtype=float)

    def solve() -> object:
        return linalg.cg(matrix, b, rtol=0, maxiter=problem["iterations"], M=jacobi)[0]

    require_same_residual(float(numpy.linalg.norm(b - matrix @ solve()) / numpy.linalg.norm(b)), problem)
    return "SciPy", wall_median(solve) / problem["iterations"]


serve(measure)
