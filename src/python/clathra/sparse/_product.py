"""The product of a sparse matrix and vectors."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from clathra import _arrays
from clathra._arrays import Array
from clathra._device import DeviceLike, resolve
from clathra._extension import core
from clathra.sparse._matrices import LinearMap, as_rows, common_type, from_rows


class Product:
    """
    A matrix on the device, which multiplies vectors. SciPy takes it as a `LinearOperator`.

    Parameters
    ----------
    A : sparse array or array_like
        A matrix of any shape.
    device : Device, str or int, optional
        The device to run on.

    Attributes
    ----------
    shape : tuple of int
        The matrix's rows and columns.
    dtype : dtype
        The type of its entries, to which vectors are converted.
    """

    def __init__(self, A: Any, *, device: DeviceLike = None) -> None:
        matrix = LinearMap("A", A)
        self.shape, self.dtype, self._device = matrix.shape, common_type(matrix.dtype), resolve(device)
        self._pinned = core.Product(self._device._core, matrix.matrix(self.dtype))

    def matvec(self, x: ArrayLike) -> Array:
        """
        Compute ``A @ x``.

        Parameters
        ----------
        x : array_like
            A vector, or one in each column.

        Returns
        -------
        ndarray
            The product.
        """
        vectors = _arrays.numbers("x", x, 1, 2)
        if vectors.dtype.kind == "c" and self.dtype.kind != "c":
            return self.matvec(vectors.real) + 1j * self.matvec(vectors.imag)
        rows = as_rows("x", vectors, self.shape[1], self.dtype, self._device)
        result = _arrays.empty((*rows.shape[:-1], self.shape[0]), self.dtype, rows, self._device)
        self._pinned.run(rows, result)
        return from_rows(result, vectors)

    def __matmul__(self, x: ArrayLike) -> Array:
        return self.matvec(x)
