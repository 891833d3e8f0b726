"""One call of a solver with SciPy's arguments."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clathra import _arguments, _arrays, _cache
from clathra._arrays import Array
from clathra._device import DeviceLike, resolve
from clathra.errors import BreakdownError, InvalidInputError
from clathra.sparse._matrices import LinearMap, common_type
from clathra.sparse._preconditioners import BlockJacobi, Chebyshev, Multigrid
from clathra.sparse._solver import Callback, Pinned, Report, tolerance


class Problem:
    """The checked arguments. The matrix is ``A - shift * I``."""

    def __init__(self, A: Any, b: Any, x0: Any, M: Any, device: DeviceLike, shift: float = 0.0) -> None:
        self.system, self.b = LinearMap("A", A), _vector("b", b)
        self.system.require_square()
        self.size = self.system.shape[0]
        _arrays.require_shape("b", self.b, (self.size,))
        self.device, self.dtype = resolve(device, self.b), common_type(self.system.dtype, self.b.dtype)
        self.M = SimpleNamespace(shape=self.system.shape, matvec=A.psolve) if M is None and hasattr(A, "psolve") else M
        if shift != 0:
            self.system = self._shifted(shift)
        self.guess = self._guess(x0)
        self.report: Report | None = None

    def solve(
        self, method: str, rtol: Any, atol: Any, maxiter: int | None, callback: Callback | None, restart: int = 1
    ) -> tuple[Array, int]:
        """x, and SciPy's `info` in iterations."""
        system, dtype, M = self.system, self.dtype, self.M
        relative, _ = tolerance("rtol", rtol), tolerance("atol", atol)

        def solve(pinned: Pinned) -> tuple[Array, int]:
            x, (row,), failure = pinned.solve(self.b, self.guess, relative, atol, maxiter, callback)
            self.report = report = Report(*row)
            # The library does not count the rounding in rows with a penalty, but SciPy's test does.
            if failure is None and (report.relative_residual <= relative or report.residual <= atol):
                return x, 0
            return x, -1 if isinstance(failure, BreakdownError) else max(report.iterations, 1)

        def prepare(kept: Pinned | None) -> Pinned:
            if kept is not None and kept.matrix is not None and kept.matrix.equals(*system.csr(dtype)):
                return kept
            # Multigrid would keep the old matrix's aggregates, and the result must not depend on earlier calls.
            if kept is None or (M or "").lower() == "amg":
                return Pinned(self.device, system, dtype, "M", M, method, restart)
            kept.update(system)
            return kept

        if system.is_matrix and (M is None or isinstance(M, str)):
            return _cache.reuse(self.device, (Pinned, system.shape, dtype, M, method, restart), prepare, solve)
        return solve(prepare(None))

    def each_residual(self, function: Callable[[float], object]) -> Callback:
        """Passes on the relative residual, with the caller's own preconditioner applied to it as in SciPy."""
        inverse = self._own_preconditioner()
        if inverse is None:
            return Callback(lambda residual: function(np.float64(residual)), takes_x=False)
        b = self._host_b()
        return Callback(lambda x: function(np.float64(np.linalg.norm(inverse(b - self.system(x))) / np.linalg.norm(b))))

    def require_hermitian_operators(self) -> None:
        """Tries them on two random vectors."""
        u, v = np.random.default_rng(0).standard_normal((2, self.size)).astype(self.dtype)
        for own in filter(None, [None if self.system.is_matrix else self.system, self._own_preconditioner()]):
            image = own(v)
            if abs(np.vdot(u, image) - np.vdot(own(u), v)) > 1e-4 * np.linalg.norm(image):
                raise InvalidInputError(f"{own.name} must be symmetric or Hermitian, but is not")

    def _shifted(self, shift: float) -> LinearMap:
        system = self.system
        if not np.isfinite(shift):
            raise InvalidInputError(f"shift must be finite, but is {shift}")
        if not system.is_matrix:
            return LinearMap("A", SimpleNamespace(shape=system.shape, matvec=lambda x: system(x) - shift * x))
        identity = np.eye if isinstance(system.given, np.ndarray) else sys.modules["scipy.sparse"].eye
        return LinearMap("A", system.given - shift * identity(self.size))

    def _host_b(self) -> NDArray[Any]:
        return _arrays.host("b", self.b, self.dtype, self.b.shape)

    def _own_preconditioner(self) -> LinearMap | None:
        if self.M is None or isinstance(self.M, str | BlockJacobi | Chebyshev | Multigrid):
            return None
        inverse = LinearMap("M", self.M)
        inverse.require_square(self.size)
        return inverse

    def _guess(self, x0: Any) -> Any:
        if x0 is None:
            return None
        if not isinstance(x0, str):
            guess = _vector("x0", x0)
            _arrays.require_shape("x0", guess, self.b.shape)
            # As in SciPy, a guess of zeros costs no product.
            return None if isinstance(guess, np.ndarray) and not guess.any() else guess
        _arguments.choice("x0", x0, ("mb",))
        if self.M is None:
            return self.b
        if (inverse := self._own_preconditioner()) is None:
            raise InvalidInputError('x0="Mb" needs M as a matrix or an operator')
        return inverse(self._host_b())


def _vector(name: str, given: Any) -> Any:
    array = _arrays.numbers(name, given, 1, 2)
    return array.reshape(array.shape[0]) if array.shape[1:] == (1,) else array
