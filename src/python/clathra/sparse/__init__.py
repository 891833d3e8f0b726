"""Sparse solvers, as in `scipy.sparse.linalg` and PyAMG."""

from clathra.sparse._preconditioners import BlockJacobi, Chebyshev, Multigrid
from clathra.sparse._product import Product
from clathra.sparse._scipy import bicgstab, cg, gmres, minres
from clathra.sparse._solver import Report, Solver

__all__ = ["BlockJacobi", "Chebyshev", "Multigrid", "Product", "Report", "Solver", "bicgstab", "cg", "gmres", "minres"]
