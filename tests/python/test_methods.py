"""MINRES, BiCGStab, GMRES and the choice among them."""

import numpy as np
import pytest
from problems import assert_close, noise, poisson
from scipy import sparse
from scipy.sparse import linalg

import clathra
from clathra.sparse import Solver, bicgstab, gmres, minres

A = poisson(20).tocsr()
IDENTITY = sparse.eye_array(400)
INDEFINITE = (A - 0.5 * IDENTITY).tocsr()
WINDY = (A + 0.8 * (IDENTITY - sparse.eye_array(400, k=-1))).tocsr()
B = np.sin(np.arange(400.0))


def residual(x, matrix, b=B):
    return np.linalg.norm(b - matrix @ x) / np.linalg.norm(b)


@pytest.mark.parametrize(
    "name, matrix, settings",
    [
        ("minres", A, dict(shift=0.5, maxiter=12)),
        ("minres", linalg.aslinearoperator(A), dict(shift=0.5, maxiter=12)),
        ("bicgstab", WINDY, dict(maxiter=6)),
        ("gmres", WINDY, dict(restart=4, maxiter=3, callback_type="x")),
        ("gmres", WINDY, dict(restart=4, maxiter=3, callback_type="pr_norm")),
        ("gmres", WINDY, dict(restart=4, maxiter=6, callback_type="legacy", M=IDENTITY / 7)),
    ],
)
def test_callbacks_and_info_are_scipys(name, matrix, settings):
    ours, theirs = [], []
    x, info = getattr(clathra.sparse, name)(matrix, B, rtol=1e-12, callback=ours.append, **settings)
    expected = getattr(linalg, name)(matrix, B, rtol=1e-12, callback=lambda x: theirs.append(np.copy(x)), **settings)
    assert info == expected[1] > 0
    assert_close(x, expected[0], 1e-9)
    assert_close(ours, theirs, 1e-9)


@pytest.mark.parametrize("M", [None, "jacobi", "amg"])
def test_complex_systems_solve_with_each_preconditioner(rng, M):
    b, turned = noise(rng, 400, dtype=complex), 0.1j * (WINDY - WINDY.T)
    for solver, matrix in [
        (minres, A + 0.2 * IDENTITY + turned),
        (bicgstab, WINDY * 1j),
        (gmres, WINDY + 1j * IDENTITY),
    ]:
        x, info = solver(matrix, b, rtol=1e-9, M=M)
        assert info == 0 and residual(x, matrix, b) <= 1e-9


def test_minres_checks_and_shows(capsys):
    for matrix, M in [(WINDY, None), (linalg.aslinearoperator(WINDY), None), (A, WINDY)]:
        with pytest.raises(ValueError, match="symmetric"):
            minres(matrix, B, M=M, check=True)
    assert minres(linalg.aslinearoperator(INDEFINITE), B, M=IDENTITY, check=True, show=True)[1] == 0
    assert "converged" in capsys.readouterr().out


def test_a_solver_chooses_its_method_or_takes_the_given_one():
    for matrix, method in [(A, "cg"), (INDEFINITE, "minres"), (WINDY, "bicgstab")]:
        for given in (matrix, linalg.aslinearoperator(matrix)):
            solver = Solver(given, preconditioner=None)
            assert residual(solver.solve(B), matrix) <= 1e-8 and solver.reports[0].method == method
    short, long = (Solver(A, "gmres", restart=restart) for restart in (5, 400))
    assert residual(short.solve(B), A) <= 1e-8 and residual(long.solve(B), A) <= 1e-8
    assert short.reports[0].method == "gmres" and short.reports[0].iterations > 2 * long.reports[0].iterations


def test_a_singular_system_is_named_and_has_its_best_iterate():
    closed = A - sparse.diags_array(A @ np.ones(400))
    with pytest.raises(clathra.NotConvergedError, match="singular") as caught:
        Solver(closed).solve(B + 0.1)
    (report,), x = caught.value.reports, caught.value.x
    assert report.status == "singular" and report.residual <= 1.05 * 20 * np.mean(B + 0.1) and abs(x).max() < 100
    assert report.relative_residual == pytest.approx(residual(x, closed, B + 0.1))


def test_an_update_takes_the_values_alone():
    solver = Solver(A)
    solver.update(WINDY)
    solver.update(3 * WINDY.data)
    assert residual(solver.solve(B), 3 * WINDY) <= 1e-8
    with pytest.raises(ValueError, match="shape"):
        solver.update(A.data)
    unsorted = sparse.csr_array(([1.0, 4.0, 1.0, 3.0], [1, 0, 0, 1], [0, 2, 4]))
    for matrix in (unsorted, unsorted.tocsc(), unsorted.toarray()):
        with pytest.raises(ValueError, match="sorted columns"):
            Solver(matrix).update(np.ones(4))
