"""The solvers with the arguments and results of `scipy.sparse.linalg`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from clathra import _arguments
from clathra._arrays import Array
from clathra._device import DeviceLike
from clathra.sparse._problem import Problem
from clathra.sparse._solver import Callback, OnIterate, each_iterate

_CALLBACK_TYPES = ("x", "pr_norm", "legacy")


def cg(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | str | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: OnIterate | None = None,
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
        The solution, or the best iterate.
    info : int
        0 if the recomputed residual meets the tolerance. The number of iterations, at least 1, if it does not. -1 if
        A or M is not definite, or a value is not finite.

    Examples
    --------
    >>> x, info = clathra.sparse.cg([[4, 1], [1, 3]], [6, 7], M="jacobi")
    >>> x.round(6), info
    (array([1., 2.]), 0)
    """
    return Problem(A, b, x0, M, device).solve("cg", rtol, atol, maxiter, each_iterate(callback))


def minres(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | str | None = None,
    *,
    rtol: float = 1e-5,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: OnIterate | None = None,
    show: bool = False,
    check: bool = False,
    device: DeviceLike = None,
) -> tuple[Array, int]:
    """
    Solve ``A @ x = b`` by MINRES, as `scipy.sparse.linalg.minres` does.

    Parameters
    ----------
    A : sparse array, array_like or LinearOperator
        A symmetric or Hermitian matrix. An operator runs on the host, with two copies an iteration.
    b : array_like
        The right-hand side, of shape (N,) or (N, 1).
    x0 : array_like or "Mb", optional
        The first guess, or the preconditioner applied to `b`.
    rtol : float, optional
        The solve ends once ``norm(b - A @ x) <= rtol * norm(b)``, which is stricter than SciPy's test.
    shift : float, optional
        The system's matrix is ``A - shift * I``.
    maxiter : int, optional
        The most iterations, by default ``5 * N``.
    M : sparse array, array_like, LinearOperator, "jacobi" or "amg", optional
        The preconditioner, which must be positive definite. `Multigrid`, `BlockJacobi` and `Chebyshev` do too.
    callback : callable, optional
        Called with x after each iteration.
    show : bool, optional
        Whether to print how the solve ended.
    check : bool, optional
        Whether to test that an operator and M are Hermitian. A matrix A is always tested.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    x : ndarray
        The solution, or the best iterate.
    info : int
        0 if the recomputed residual meets the tolerance. The number of iterations, at least 1, if it does not. -1 if
        M is not positive definite, the method broke down, or a value is not finite.

    Examples
    --------
    >>> x, info = clathra.sparse.minres([[0, 1], [1, 3]], [2, 7])
    >>> x.round(6), info
    (array([1., 2.]), 0)
    """
    problem = Problem(A, b, x0, M, device, _arguments.real("shift", shift))
    if check:
        problem.require_hermitian_operators()
    limit = 5 * problem.size if maxiter is None else maxiter
    result = problem.solve("minres", rtol, 0.0, limit, each_iterate(callback))
    if show:
        print(problem.report)
    return result


def bicgstab(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | str | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: OnIterate | None = None,
    device: DeviceLike = None,
) -> tuple[Array, int]:
    """
    Solve ``A @ x = b`` by BiCGStab, as `scipy.sparse.linalg.bicgstab` does.

    Parameters
    ----------
    A : sparse array, array_like or LinearOperator
        A square matrix. An operator runs on the host, with two copies a product.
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
        The solution, or the best iterate.
    info : int
        0 if the recomputed residual meets the tolerance. The number of iterations, at least 1, if it does not. -1 if
        the method broke down, or a value is not finite.

    Examples
    --------
    >>> x, info = clathra.sparse.bicgstab([[4, 1], [2, 3]], [6, 8])
    >>> x.round(6), info
    (array([1., 2.]), 0)
    """
    return Problem(A, b, x0, M, device).solve("bicgstab", rtol, atol, maxiter, each_iterate(callback))


def gmres(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | str | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: str | None = None,
    device: DeviceLike = None,
) -> tuple[Array, int]:
    """
    Solve ``A @ x = b`` by restarted GMRES, as `scipy.sparse.linalg.gmres` does.

    Parameters
    ----------
    A : sparse array, array_like or LinearOperator
        A square matrix. An operator runs on the host, with two copies an iteration.
    b : array_like
        The right-hand side, of shape (N,) or (N, 1).
    x0 : array_like or "Mb", optional
        The first guess, or the preconditioner applied to `b`.
    rtol, atol : float, optional
        The solve ends once ``norm(b - A @ x) <= max(rtol * norm(b), atol)``.
    restart : int, optional
        The steps in a cycle, by default 20.
    maxiter : int, optional
        The most cycles, by default ``10 * N``.
    M : sparse array, array_like, LinearOperator, "jacobi" or "amg", optional
        The preconditioner, which approximates the inverse of A. `Multigrid`, `BlockJacobi` and `Chebyshev` do too.
        It is applied on the right, and may change from step to step.
    callback : callable, optional
        Called as `callback_type` says.
    callback_type : {"x", "pr_norm", "legacy"}, optional
        "x" passes the iterate after each cycle. "pr_norm" passes ``norm(M @ (b - A @ x)) / norm(b)`` after each step,
        without M if that is a built-in one. "legacy", the default, is "pr_norm" with `maxiter` and `info` in steps.
    device : Device, str or int, optional
        The device to run on.

    Returns
    -------
    x : ndarray
        The solution, or the best iterate.
    info : int
        0 if the recomputed residual meets the tolerance. The number of cycles, at least 1, if it does not. -1 if
        a value is not finite.

    Examples
    --------
    >>> x, info = clathra.sparse.gmres([[4, 1], [2, 3]], [6, 8])
    >>> x.round(6), info
    (array([1., 2.]), 0)
    """
    if _arguments.function("callback", callback) is not None and callback_type is None:
        message = (
            'gmres was called without specifying `callback_type`, so `maxiter` counts steps; choose "x" or "pr_norm"'
        )
        warnings.warn(message, DeprecationWarning, stacklevel=2)
    kind = _arguments.choice("callback_type", "legacy" if callback_type is None else callback_type, _CALLBACK_TYPES)
    problem = Problem(A, b, x0, M, device)
    steps = max(min(20 if restart is None else _arguments.integer("restart", restart, 1), problem.size), 1)
    count = 10 * problem.size if maxiter is None else _arguments.integer("maxiter", maxiter)
    unit, each = steps, None
    if callback is not None:
        each = Callback(callback, steps) if kind == "x" else problem.each_residual(callback)
        unit = 1 if kind == "legacy" else steps
    x, info = problem.solve("gmres", rtol, atol, min(count * unit, 2**62), each, steps)
    return x, -(-info // unit) if info > 0 else info
