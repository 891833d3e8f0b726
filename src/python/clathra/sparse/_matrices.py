"""Takes a linear map from a SciPy matrix, a dense array or a `LinearOperator`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clathra import _arguments, _arrays
from clathra._arrays import DType
from clathra._device import Device, is_on_device
from clathra._extension import core
from clathra.errors import InvalidInputError


def common_type(*dtypes: DType | None) -> DType:
    """The type that SciPy's solvers compute in: any but the four usual ones counts as double precision."""
    usual = [
        dtype.char if dtype.char in "fdFD" else "D" if dtype.kind == "c" else "d"
        for dtype in dtypes
        if dtype is not None
    ]
    return np.result_type(*usual or "d")


class LinearMap:
    """A matrix, or an operator with `shape` and `matvec`."""

    def __init__(self, name: str, given: Any) -> None:
        sparse = sys.modules.get("scipy.sparse")
        is_sparse = sparse is not None and sparse.issparse(given)
        self.name, self.is_matrix = name, is_sparse or not hasattr(given, "matvec")
        if self.is_matrix and not is_sparse:
            given = _arrays.numbers(name, given.get() if is_on_device(given) else given, 2)
        shape = _arguments.each(_arguments.integer, f"the shape of {name}", getattr(given, "shape", None))
        if len(shape) != 2:
            raise InvalidInputError(f"{name} has shape {given.shape}: expected 2-D")
        self.shape, self.given = (shape[0], shape[1]), given.tocsr() if is_sparse else given
        self.dtype = None if getattr(given, "dtype", None) is None else np.dtype(given.dtype)

    def __call__(self, x: NDArray[Any]) -> NDArray[Any]:
        """The product on the host."""
        return np.ravel(self.given @ x if self.is_matrix else self.given.matvec(x))

    def require_square(self, size: int | None = None) -> None:
        if self.shape != (wanted := self.shape[0] if size is None else size, wanted):
            raise InvalidInputError(f"{self.name} must have shape {(wanted, wanted)}, but has {self.shape}")

    def csr(self, dtype: DType) -> tuple[tuple[NDArray[Any], NDArray[Any]], NDArray[Any]]:
        """A matrix's row offsets and columns, and its values in this type."""
        if isinstance(self.given, np.ndarray):
            rows, columns = np.nonzero(self.given)
            offsets, values = np.searchsorted(rows, np.arange(self.shape[0] + 1)), self.given[rows, columns]
        else:
            offsets, count = self.given.indptr, self.given.nnz
            columns, values = self.given.indices[:count], self.given.data[:count]
        index = np.dtype(np.int32 if offsets.dtype == columns.dtype == np.int32 else np.int64)
        pattern = _arrays.host(self.name, offsets, index, (None,)), _arrays.host(self.name, columns, index, (None,))
        return pattern, _arrays.host(self.name, values, dtype, (None,))

    def matrix(self, dtype: DType) -> core.Matrix:
        if not self.is_matrix:
            raise _arguments.wrong_type(self.name, "a sparse or dense matrix", self.given)
        return core.Matrix(self.shape, *self.csr(dtype))

    def for_solver(self, dtype: DType) -> core.Matrix | Callable[[NDArray[Any]], NDArray[Any]]:
        if self.is_matrix:
            return self.matrix(dtype)
        name, matvec, size = f"the product of {self.name}", self.given.matvec, self.shape[0]
        return lambda x: _arrays.host(name, np.ravel(matvec(x)), dtype, (size,))


def as_rows(name: str, vectors: Any, size: int, dtype: DType, device: Device) -> Any:
    """What the extension module takes: one vector, or several columns as rows."""
    _arrays.require_shape(name, vectors, (size, None)[: max(vectors.ndim, 1)])
    is_one = vectors.ndim == 1 or vectors.shape[1] == 1
    if not is_one and is_on_device(vectors) and not vectors.flags.f_contiguous:
        raise InvalidInputError(f"{name} is a PyOpenCL array of several columns, so it must be in Fortran order")
    rows = _arrays.contiguous(name, vectors if is_one else vectors.T, dtype, device)
    return rows.reshape(size) if is_one else rows


def from_rows(rows: Any, like: Any) -> Any:
    """The inverse of `as_rows`, for a result."""
    return _arrays.finished(rows.reshape(rows.shape[0], *like.shape[1:]) if rows.ndim == 1 else rows.T, like)
