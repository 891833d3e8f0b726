import pickle

import numpy as np
import pytest
from problems import assert_close, noise, poisson
from scipy import sparse
from scipy.sparse import linalg

import clathra
from clathra.sparse import BlockJacobi, Chebyshev, Multigrid, Product, Solver, cg

A = poisson(30)
B = np.sin(np.arange(900.0))


def residual(x, matrix=A, b=B):
    return np.linalg.norm(b - matrix @ x) / np.linalg.norm(b)


def test_iterates_are_scipys():
    ours, theirs = [], []
    x, info = cg(A, B, callback=ours.append)
    linalg.cg(A, B, callback=lambda x: theirs.append(x.copy()))
    assert info == 0 and np.array_equal(ours[-1], x)
    assert_close(ours, theirs, 1e-9)


@pytest.mark.parametrize(
    "form", ["csc", "coo", "bsr", "dia", "lil", "dok", "matrix", "dense", "list", "wide", "operator"]
)
def test_a_matrix_may_have_any_form(form):
    wide = sparse.csr_array((A.data, A.indices.astype(np.int64), A.indptr.astype(np.int64)))
    forms = dict(matrix=sparse.csr_matrix(A), dense=A.toarray(), list=A.toarray().astype(int).tolist(), wide=wide)
    given = (
        {**forms, "operator": linalg.aslinearoperator(A)}.get(form)
        if form in (*forms, "operator")
        else A.asformat(form)
    )
    x, info = cg(given, B[:, None], rtol=1e-9)
    assert info == 0 and x.shape == (900,) and residual(x) <= 1e-9


def test_unsorted_and_repeated_entries_add_up():
    matrix = sparse.csr_array(([1.0, 2.0, 2.0, 3.0, 1.0], [1, 0, 0, 1, 0], [0, 3, 5]))
    for _ in range(2):
        assert_close(cg(matrix, [6, 7], rtol=1e-12)[0], [1, 2], 1e-10)
    assert matrix.indices.tolist() == [1, 0, 0, 1, 0]


@pytest.mark.parametrize(
    "M",
    ["jacobi", "amg", Multigrid(np.ones(900), strength=0.05), BlockJacobi(30), Chebyshev(3), sparse.eye_array(900) / 4],
    ids=["jacobi", "amg", "multigrid", "blocks", "chebyshev", "matrix"],
)
def test_preconditioners_converge(M):
    solver = Solver(A, preconditioner=M)
    assert residual(solver.solve(B)) <= 1e-8
    assert solver.reports[0].status == "converged"
    assert (solver.reports[0].iterations < 15) == (len(solver.levels) > 1)
    assert residual(cg(A, B, M=M)[0]) <= 1e-5


def test_the_type_is_that_of_scipy(rng):
    for matrix, b in [(A.astype("f"), B.astype("f")), (A.astype("f"), B), (A.astype(int), noise(rng, 900))]:
        x, info = cg(matrix, b, rtol=1e-4)
        assert info == 0 and x.dtype == linalg.cg(matrix, b)[0].dtype and residual(x, A, b) <= 1.01e-4


def test_info_is_zero_only_for_a_true_solution():
    assert cg(A, B, maxiter=3)[1] == 3
    assert cg(A, B, maxiter=0)[1] == 1
    assert cg(A.astype("f"), B.astype("f"), rtol=1e-12)[1] > 0
    assert cg(A - 3 * sparse.eye_array(900), B)[1] == -1
    assert cg(A, B * np.nan)[1] == -1


def test_a_failed_solve_raises_with_its_iterate():
    with pytest.raises(clathra.NotConvergedError, match="after 5 iterations") as caught:
        Solver(A).solve(B, maxiter=5)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.reports[0].relative_residual == pytest.approx(residual(error.x))


def test_columns_are_right_hand_sides(rng):
    solver, columns = Solver(A), rng.standard_normal((900, 3))
    for b in (columns, B, columns[:, :1], columns[:, :0]):
        x = solver.solve(b, tol=1e-10)
        assert_close(A @ x, b, 1e-8)
        assert len(solver.reports) == b.size // 900
    solver.solve(columns, x0=solver.solve(columns, rtol=1e-10))
    assert [report.iterations for report in solver.reports] == [0, 0, 0]


def test_an_update_takes_new_values_and_a_new_pattern(work):
    solver = Solver(A)
    # The first update makes the arrays in which new values are checked.
    solver.update(2 * A)
    solver.solve(B)
    work()
    solver.update(3 * A)
    assert residual(solver.solve(B), 3 * A) <= 1e-8 and work() == (0, 0)
    solver.update(sparse.eye_array(900) * 2)
    assert_close(solver.solve(B), B / 2, 1e-12)
    with pytest.raises(ValueError, match="finite"):
        solver.update(A * np.nan)
    assert_close(solver.solve(B), B / 2, 1e-12)


@pytest.mark.parametrize("M", [None, "amg"])
def test_a_loop_reuses_its_solver_but_sees_a_matrix_that_changed(work, M):
    matrix = A.copy()
    first = cg(matrix, B, M=M)[0]
    work()
    assert np.array_equal(cg(matrix, B, M=M)[0], first) and work() == (0, 0)
    matrix.data *= 2
    matrix[7, 7] = 50
    changed = cg(matrix, B, M=M)[0]
    assert residual(changed, matrix) <= 1e-5
    clathra.clear_cache()
    assert np.array_equal(cg(matrix, B, M=M)[0], changed)


def test_a_product_serves_scipy_as_an_operator(rng):
    wide, x = A[:200], noise(rng, 900, 2, dtype=complex)
    assert_close(Product(wide) @ x, wide @ x, 1e-14)
    assert residual(linalg.gmres(Product(A), B)[0]) <= 1e-5


class Raised(Exception):
    pass


def fail(_):
    raise Raised


def test_an_exception_in_a_callback_reaches_the_caller():
    broken, solver = linalg.LinearOperator(A.shape, fail, dtype=float), Solver(A)
    for call in [lambda: cg(broken, B), lambda: cg(A, B, M=broken), lambda: solver.solve(B, callback=fail)]:
        with pytest.raises(Raised):
            call()
    assert residual(solver.solve(B)) <= 1e-8


def test_a_callback_may_call_the_library_but_not_its_own_solver():
    inner = Solver(A, preconditioner="amg")
    x, info = cg(A, B, M=linalg.LinearOperator(A.shape, inner.solve, dtype=float), callback=lambda x: cg(A, x))
    assert info == 0 and residual(x) <= 1e-5
    with pytest.raises(ValueError, match="callback"):
        inner.solve(B, callback=inner.solve)
