"""A system that stays on the device, for many right-hand sides."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clathra import _arguments, _arrays
from clathra._arrays import Array, DType
from clathra._device import Device, DeviceLike, resolve
from clathra._extension import core
from clathra.errors import InvalidInputError, InvalidTypeError, SolveError
from clathra.sparse import _preconditioners
from clathra.sparse._matrices import LinearMap, as_rows, common_type, from_rows

OnIterate = Callable[[NDArray[Any]], object]
# The fields of a `Report`.
_Row = tuple[str, int, float, float, str]
_METHODS = ("auto", "cg", "minres", "bicgstab", "gmres")


class Callback(NamedTuple):
    """A function to call after every `interval` iterations and the last, with x or else with the relative residual."""

    function: Callable[[Any], object]
    interval: int = 1
    takes_x: bool = True


def each_iterate(function: OnIterate | None) -> Callback | None:
    return None if function is None else Callback(_arguments.function("callback", function))


class Report(NamedTuple):
    """
    How the solve for one right-hand side ended.

    Attributes
    ----------
    status : str
        "converged", "limit-reached", "stagnation", "singular", "breakdown", "not-positive-definite" or "not-finite".
    iterations : int
        The iterations of all methods that ran. GMRES counts each step.
    residual : float
        The norm of ``b - A @ x``, recomputed from x.
    relative_residual : float
        The residual over the norm of b.
    method : str
        The method that ran last.
    """

    status: str
    iterations: int
    residual: float
    relative_residual: float
    method: str


class Solver:
    """
    A matrix and its preconditioner on the device, set up once for many solves.

    Parameters
    ----------
    A : sparse array, array_like or LinearOperator
        A square matrix. Dirichlet rows may stay as identity rows or penalties.
    method : {"auto", "cg", "minres", "bicgstab", "gmres"}, default "auto"
        The Krylov method. "auto" chooses from the matrix, and moves on to a sturdier method if one fails.
    preconditioner : str, Multigrid, BlockJacobi, Chebyshev, matrix, LinearOperator or None, default "jacobi"
        "jacobi", "amg", "none", the settings of one, or your own approximate inverse of A.
    restart : int, default 30
        The steps after which GMRES restarts.
    device : Device, str or int, optional
        The device to run on.

    Attributes
    ----------
    shape : tuple of int
        The matrix's rows and columns.
    dtype : dtype
        The type of the solve, which is that of A.

    Examples
    --------
    >>> clathra.sparse.Solver([[4, 1], [1, 3]]).solve([6, 7]).round(6)
    array([1., 2.])
    """

    def __init__(
        self,
        A: Any,
        method: str = "auto",
        preconditioner: Any = "jacobi",
        *,
        restart: int = 30,
        device: DeviceLike = None,
    ) -> None:
        settings = _arguments.choice("method", method, _METHODS), _arguments.integer("restart", restart, 1)
        system = LinearMap("A", A)
        self.shape, self.dtype = system.shape, common_type(system.dtype)
        self._rows: list[_Row] = []
        self._pinned = Pinned(resolve(device), system, self.dtype, "preconditioner", preconditioner, *settings)
        self._given = A

    @property
    def reports(self) -> tuple[Report, ...]:
        """How the last solve ended, for each right-hand side."""
        return tuple(map(Report._make, self._rows))

    @property
    def levels(self) -> list[tuple[int, int]]:
        """The rows and the entries of each of multigrid's matrices, the finest first."""
        return self._pinned.solver.levels()

    def solve(
        self,
        b: ArrayLike,
        x0: ArrayLike | None = None,
        tol: float | None = None,
        maxiter: int | None = None,
        *,
        rtol: float | None = None,
        atol: float = 0.0,
        callback: OnIterate | None = None,
    ) -> Array:
        """
        Solve ``A @ x = b`` until ``norm(b - A @ x) <= max(rtol * norm(b), atol)``.

        Parameters
        ----------
        b : array_like
            A right-hand side, or one in each column.
        x0 : array_like, optional
            The first guess, of the shape of `b`.
        tol : float, optional
            PyAMG's name for `rtol`.
        maxiter : int, optional
            The most iterations, by default ten for each row.
        rtol : float, optional
            The relative tolerance, by default 1e-8, or 1e-5 in single precision.
        atol : float, default 0
            The absolute tolerance.
        callback : callable, optional
            Called with x after each iteration. It needs a single right-hand side.

        Returns
        -------
        ndarray
            The solution, of the shape of `b`.

        Raises
        ------
        SolveError
            If the recomputed residual misses the tolerance. The exception has the best iterate.
        """
        if tol is not None and rtol is not None:
            raise InvalidInputError("tol and rtol are two names for one tolerance; give only one")
        if x0 is not None:
            b, x0 = _arrays.numbers("b", b, 1, 2), _arrays.numbers("x0", x0)
            _arrays.require_shape("x0", x0, np.shape(b))
        relative = tolerance("tol", tol) if tol is not None else None if rtol is None else tolerance("rtol", rtol)
        x, self._rows, failure = self._pinned.solve(b, x0, relative, atol, maxiter, each_iterate(callback))
        if failure is not None:
            raise failure
        return x

    def update(self, A: Any) -> None:
        """
        Take a matrix with new values. If its pattern is the same, it keeps the plan and the levels that still fit.

        Parameters
        ----------
        A : sparse array or array_like
            A matrix of the same shape. Or only its values, as a 1-D NumPy or PyOpenCL array that takes the place of
            ``A.data`` of the last matrix, if that was CSR with sorted columns and no repeated entry.
        """
        if getattr(A, "ndim", None) == 1 and not hasattr(A, "tocsr"):
            self._update_values(_arrays.numbers("A", A, 1))
            return
        system = LinearMap("A", A)
        system.require_square(self.shape[0])
        self._pinned.update(system)
        self._given = A

    def _update_values(self, values: Any) -> None:
        matrix, given = self._pinned.matrix, self._given
        if matrix is None or getattr(given, "format", None) != "csr" or not given.has_canonical_format:
            raise InvalidInputError(
                "A is 1-D, which stands for new values, but the last matrix was not CSR with sorted columns and no "
                "repeated entry; pass the whole matrix"
            )
        _arrays.require_shape("A", values, (given.nnz,))
        values = _arrays.contiguous("A", values, self.dtype, self._pinned.device)
        self._pinned.solver.update_values(matrix, values)


def tolerance(name: str, value: Any) -> float:
    if type(value) is float and 0 <= value < 1e300:
        return value
    # SciPy raises ValueError for the spellings of `atol` that it once took.
    if value is None or isinstance(value, str) or not _arguments.real(name, value) >= 0:
        raise InvalidInputError(f"{name} must be a number of 0 or more, but is {value!r}")
    return min(float(value), sys.float_info.max)


class Pinned:
    """The extension module's solver, for `Solver` and for the functions with SciPy's arguments."""

    def __init__(
        self, device: Device, system: LinearMap, dtype: DType, name: str, preconditioner: Any, method: str, restart: int
    ) -> None:
        system.require_square()
        self.device, self.size, self.dtype = device, system.shape[0], dtype
        converted, own = _preconditioners.convert(name, preconditioner, system, dtype), system.for_solver(dtype)
        self.matrix = own if isinstance(own, core.Matrix) else None
        self.solver = core.Solver(device._core, own, self.size, dtype.type(0), converted, method, restart)

    def update(self, system: LinearMap) -> None:
        matrix = system.matrix(self.dtype)
        self.solver.update(matrix)
        self.matrix = matrix

    def solve(
        self, b: Any, x0: Any, rtol: float | None, atol: Any, maxiter: int | None, callback: Callback | None
    ) -> tuple[Array, list[_Row], SolveError | None]:
        is_ready = _arrays.is_ready(b, self.dtype, (self.size,))
        if is_ready:
            rows, x = b, np.empty_like(b)
        else:
            b = _arrays.numbers("b", b, 1, 2)
            if b.dtype.kind == "c" and self.dtype.kind != "c":
                raise InvalidTypeError("b is complex, but the solver is real; make it from `A.astype(complex)`")
            rows = as_rows("b", b, self.size, self.dtype, self.device)
            x = _arrays.empty(rows.shape, self.dtype, rows, self.device)
        guess = None if x0 is None else as_rows("x0", x0, self.size, self.dtype, self.device)
        if callback is not None and rows.ndim > 1:
            raise InvalidInputError(f"callback needs a single right-hand side, but b has shape {b.shape}")
        stopping = rtol, tolerance("atol", atol), None if maxiter is None else _arguments.integer("maxiter", maxiter)
        found, failure = self.solver.solve(rows, guess, x, stopping, callback)
        x = x if is_ready else from_rows(x, b)
        if failure is not None:
            failure.x, failure.reports = x, tuple(map(Report._make, found))
        return x, found, failure
