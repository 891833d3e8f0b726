"""The solvers with the arguments and results of `scipy.sparse.linalg`."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clathra import _arguments, _arrays, _cache
from clathra._arrays import Array
from clathra._device import DeviceLike, resolve
from clathra.errors import BreakdownError, InvalidInputError
from clathra.sparse._matrices import LinearMap, common_type
from clathra.sparse._preconditioners import BlockJacobi, Chebyshev, Multigrid
from clathra.sparse._solver import Callback, Pinned, Report, tolerance


def cg(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | str | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
    device: DeviceLike = None,
) -> tuple[Array, int]:
    """
    Solve ``A @ x = b`` by conjugate gradient, as `scipy.sparse.linalg.cg` does.

    Parameters
    ----------
    A : sparse array, array_like or LinearOperator
        A symmetric or Hermitian matrix that is definite. An operator runs on the host, with two copies an iteration.
    b : array_like
        The right-hand side, of shape (N,) or (N, 1).
    x0 : array_like or "Mb", optional
        The first guess, or the preconditioner applied to `b`.
    rtol, atol : float, optional
        The solve ends once ``norm(b - A @ x) <= max(rtol * norm(b), atol)``.
    maxiter : int, optional
        The most iterations, by default ``10 * N``.
    M : sparse array, array_like, LinearOperator, "jacobi" or "amg", optional
        The preconditioner, which approximates the inverse of A. `Multigrid`, `BlockJacobi` and `Chebyshev` do too.
    callback : callable, optional
        Called with x after each iteration.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    x : ndarray
        The solution, or the last iterate.
    info : int
        0 if the recomputed residual meets the tolerance. The number of iterations, at least 1, if it does not. -1 if
        A or M is not definite, or a value is not finite.

    Examples
    --------
    >>> x, info = clathra.sparse.cg([[4, 1], [1, 3]], [6, 7], M="jacobi")
    >>> x.round(6), info
    (array([1., 2.]), 0)
    """
    system, vector = LinearMap("A", A), _vector("b", b)
    system.require_square()
    _arrays.require_shape("b", vector, system.shape[:1])
    chosen, dtype = resolve(device, vector), common_type(system.dtype, vector.dtype)
    if M is None and hasattr(A, "psolve"):
        M = SimpleNamespace(shape=system.shape, matvec=A.psolve)
    guess = _guess(x0, M, system, vector)
    relative, _ = tolerance("rtol", rtol), tolerance("atol", atol)

    def solve(pinned: Pinned) -> tuple[Array, int]:
        x, (row,), failure = pinned.solve(vector, guess, relative, atol, maxiter, callback)
        report = Report(*row)
        # The library does not count the rounding in rows with a penalty, but SciPy's test does.
        if failure is None and (report.relative_residual <= relative or report.residual <= atol):
            return x, 0
        return x, -1 if isinstance(failure, BreakdownError) else max(report.iterations, 1)

    def prepare(kept: Pinned | None) -> Pinned:
        if kept is not None and kept.matrix is not None and kept.matrix.equals(*system.csr(dtype)):
            return kept
        # Multigrid would keep the old matrix's aggregates, and the result must not depend on earlier calls.
        if kept is None or (M or "").lower() == "amg":
            return Pinned(chosen, system, dtype, "M", M)
        kept.matrix = system.matrix(dtype)
        kept.solver.update(kept.matrix)
        return kept

    if system.is_matrix and (M is None or isinstance(M, str)):
        return _cache.reuse(chosen, (Pinned, system.shape, dtype, M), prepare, solve)
    return solve(prepare(None))


def _vector(name: str, given: Any) -> Any:
    array = _arrays.numbers(name, given, 1, 2)
    return array.reshape(array.shape[0]) if array.shape[1:] == (1,) else array


def _guess(x0: Any, M: Any, system: LinearMap, b: Any) -> Any:
    if not isinstance(x0, str):
        guess = None if x0 is None else _vector("x0", x0)
        if guess is not None:
            _arrays.require_shape("x0", guess, b.shape)
        return guess
    _arguments.choice("x0", x0, ("mb",))
    if M is None:
        return b
    if isinstance(M, str | BlockJacobi | Chebyshev | Multigrid):
        raise InvalidInputError('x0="Mb" needs M as a matrix or an operator')
    inverse, host = LinearMap("M", M), _arrays.host("b", b, common_type(b.dtype), b.shape)
    inverse.require_square(system.shape[0])
    return np.ravel(inverse.given @ host if inverse.is_matrix else inverse.given.matvec(host))
